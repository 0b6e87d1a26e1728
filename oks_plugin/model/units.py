"""What varies together. Every interval, test and fold draws whole units, such as videos."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property
from typing import Any, Sequence

import numpy as np

from .annotations import Annotations
from .findings import InputError, quote_first
from .frames import frame_number, videos_in_names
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
        """By the field that `resample_by` names; for 'auto', by video where anything tells it."""
        catalogue = annotations.catalogue
        names = [name or str(key) for name, key in zip(catalogue.file_names, catalogue.image_ids)]
        by, values = _field_of_images(annotations, names, resample_by)
        # An image without a value stands alone.
        keys = [image if value is None else value for image, value in enumerate(values)]
        counted = np.bincount(annotations.image, ~annotations.ignored, len(names))
        return cls(by, tabulate_ids(keys)[1], names, counted > 0)

    def on_images(self, chosen: np.ndarray) -> Units:
        """Of the images that a mask selects."""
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
    """Of a spread between units, given their (units, ...) sizes. NaN if only one is not empty.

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
