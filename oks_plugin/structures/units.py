"""What varies together. Every interval, test and fold draws whole units, such as videos."""

from __future__ import annotations

import re
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Sequence

import numpy as np

from .annotations import Annotations
from .file_names import split_path, without_suffix
from .findings import InputError, quote_first
from .instances import tabulate_ids

VIDEO_FIELDS = ('video', 'video_id', 'vid_id')
# The values of `resample_by` that name no field.
AUTO, NONE = 'auto', 'none'
# With fewer labelled images, the spread between them is itself too unsure for an interval.
FEWEST_IMAGES = 10
# A video that holds this share of the labelled images has no others to be set against.
_ALONE = 0.9
# Neighbouring frames are alike, so blocks must be long, and therefore few.
_BLOCKS = 5
_SEED = 0
_VIDEO_WORD = re.compile(
    r'(?<![a-z])(frames?|clips?|vid|videos?|seq|sequences?|mp4|avi|mov|mkv|labeled-data)(?![a-z])'
)
_SPLIT_WORD = re.compile(r'(?<![a-z])(train|val|test|dev|images?|imgs?|photos?)')
_NUMBER_AFTER_FRAME = re.compile(r'(?<![a-z])frame[ _-]?(\d{1,18})')
_LAST_NUMBER = re.compile(r'(?<!\d)(\d{1,18})\D*$')
_ROBOFLOW_SUFFIX = re.compile(r'_[a-z]+\.rf\.[0-9a-z]+$')


@dataclass(frozen=True, eq=False)
class Units:
    """The images in sets that are independent of each other.

    Attributes:
        by: The field that makes a unit, or 'image'.
        source: (images,), the index of each image's video, or of its value of that field.
        names: Of the images, which tell the order of a video's frames.
        labelled: (images,), whether each has an annotation that counts.
    """

    by: str
    source: np.ndarray
    names: Sequence[str]
    labelled: np.ndarray

    @classmethod
    def choose(cls, annotations: Annotations, resample_by: str = AUTO) -> Units:
        """Units follow the field that `resample_by` names. 'auto' takes videos, where known."""
        catalogue = annotations.catalogue
        names = [name or str(key) for name, key in zip(catalogue.file_names, catalogue.image_ids)]
        by, values = _field_of_images(annotations, names, resample_by)
        # An image without a value stands alone.
        keys = [image if value is None else value for image, value in enumerate(values)]
        counted = np.bincount(annotations.image, ~annotations.ignored, len(names))
        return cls(by, tabulate_ids(keys)[1], names, counted > 0)

    def on_images(self, chosen: np.ndarray) -> Units:
        """The units are restricted to the images that a mask selects."""
        names = [self.names[i] for i in np.flatnonzero(chosen)]
        source = np.unique(self.source[chosen], return_inverse=True)[1]
        return Units(self.by, source, names, self.labelled[chosen])

    @cached_property
    def are_blocks(self) -> bool:
        """Whether there is one video, so that blocks of its consecutive frames have to serve."""
        sizes = np.bincount(self.source, self.labelled)
        return bool(sizes.max() > max(_ALONE * sizes.sum(), 1))

    @cached_property
    def unit(self) -> np.ndarray:
        """(images,), the index of each image's unit."""
        if not self.are_blocks:
            return self.source
        frames = np.array([frame_number(name) or 0 for name in self.names])
        order = np.lexsort((frames, self.source))
        labelled_before = (np.cumsum(self.labelled[order]) - 1).clip(0)
        total = int(self.labelled.sum())
        unit = np.empty(len(order), np.intp)
        unit[order] = labelled_before * min(_BLOCKS, total) // total
        return unit

    def __len__(self) -> int:
        return int(self.unit.max()) + 1

    @cached_property
    def sizes(self) -> np.ndarray:
        """(units,), the labelled images in each."""
        return np.bincount(self.unit, self.labelled)

    @property
    def labelled_count(self) -> int:
        return int(np.count_nonzero(self.sizes))

    @property
    def freedom(self) -> float:
        """The degrees of freedom of a spread between the units."""
        return float(np.nan_to_num(degrees_of_freedom(self.sizes), nan=1))

    @property
    def allow_intervals(self) -> bool:
        return bool(self.labelled.sum() >= FEWEST_IMAGES)

    def folds(self, most: int) -> np.ndarray:
        """(images,), each one's fold. A unit is never split, and every fold has a labelled one."""
        order = np.lexsort((np.random.default_rng(_SEED).random(len(self)), self.sizes))
        return (np.argsort(order) % min(most, max(self.labelled_count, 1)))[self.unit]


def degrees_of_freedom(sizes: np.ndarray) -> np.ndarray:
    """A spread between units of these (units, ...) sizes has so many, or NaN for one unit.

    It is their number less 1, unless a few large ones outweigh the rest. Then it is the number of
    equal units that they are worth, by Kish's formula.
    """
    count = np.count_nonzero(sizes, axis=0)
    worth = sizes.sum(axis=0) ** 2 / np.maximum((sizes**2).sum(axis=0), 1)
    return np.where(count > 1, np.minimum(count - 1, worth), np.nan)


def _field_of_images(
    annotations: Annotations, names: Sequence[str], resample_by: str
) -> tuple[str, Sequence[Any]]:
    """The name of what makes a unit, and each image's value of it or None."""
    fields = annotations.catalogue.fields
    if resample_by in fields:
        return resample_by, fields[resample_by].tolist()
    if resample_by in annotations.fields:
        return resample_by, _shared_within_images(annotations, resample_by)
    if resample_by == AUTO:
        for name in VIDEO_FIELDS:
            if any(fields.get(name, ())):
                return name, fields[name].tolist()
        videos = videos_in_names(names)
        frames = list(filter(None, videos))
        if len(set(frames)) < len(frames):
            return 'video', videos
    return 'image', [None] * len(names)


def _shared_within_images(annotations: Annotations, name: str) -> list[Any]:
    values: list[Any] = [None] * len(annotations.catalogue.image_ids)
    for image, value in zip(annotations.image.tolist(), annotations.fields[name]):
        if value is not None and values[image] not in (None, value):
            image_id = annotations.catalogue.image_ids[image]
            raise InputError(
                f'`resample_by` names {name!r}, but image {image_id!r} has annotations with '
                f'{quote_first([values[image], value])}. Whole images are resampled, so name a '
                'field that has one value in each.'
            )
        values[image] = value or values[image]
    return values


def videos_in_names(file_names: Sequence[str]) -> list[str | None]:
    """The video of each image that is plainly a frame, and None for the others.

    A frame has a number, and either a path that speaks of video, as `clip_03_frame17.png` does, or
    no more than that number in one of several numbered folders, as `walk2/000017.jpg` has. Numbered
    photos in one folder, or in folders such as `cat` and `train2017`, are not frames.
    """
    numbered = [_without_frame_number(name) for name in file_names]
    distinct = {(folder, stem) for folder, stem, number in numbered if number is not None}
    videos = {each for each in distinct if _VIDEO_WORD.search(_last_parts(*each))}
    bare = {
        (folder, stem)
        for folder, stem in distinct
        if re.search(r'\d', folder.rpartition('/')[2])
        and stem in ('', 'img')
        and not _SPLIT_WORD.search(folder.rpartition('/')[2])
    }
    if len(bare) > 1:
        videos |= bare
    return [
        f'{folder}/{stem}' if number is not None and (folder, stem) in videos else None
        for folder, stem, number in numbered
    ]


def frame_number(file_name: str) -> int | None:
    return _without_frame_number(file_name)[2]


def _without_frame_number(file_name: str) -> tuple[str, str, int | None]:
    """The folder, the stem less its frame number, and that number."""
    *folders, name = split_path(file_name.lower())
    folder, stem = '/'.join(folders), _ROBOFLOW_SUFFIX.sub('', without_suffix(name))
    found = _NUMBER_AFTER_FRAME.search(stem) or _LAST_NUMBER.search(stem)
    if found is None:
        return folder, stem, None
    return folder, stem[: found.start(1)] + stem[found.end(1) :], int(found[1])


def _last_parts(folder: str, stem: str) -> str:
    """Folders further up tell where the data is kept, and not what it is."""
    return '/'.join([*folder.split('/')[-2:], stem])
