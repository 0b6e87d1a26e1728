"""Finds a part of the data on which a model does far worse than on the rest, whatever the cause.

Every part is a stretch of the images in some order: sorted by a field, or as the file lists them.
The worst of all stretches is held against the worst that shuffled images give, as in a scan
statistic (Kulldorff, 1997). So the test pays for every place that it looked in.
"""

from __future__ import annotations

from dataclasses import dataclass
from typing import Iterator, Mapping, NamedTuple, Sequence

import numpy as np

from ..diagnosis.slices import NO_VALUE, Part, overlap_band
from ..structures.annotations import Annotations
from ..structures.file_names import shared_folders, split_path
from ..structures.instances import tabulate_ids
from ..structures.ragged import run_starts
from ..structures.sources import FILE_ORDER, Fields
from ..structures.units import Units, videos_in_names

ORDER = 'order'
# A part has at least so many images and this share of all. So has the rest.
_FEWEST_IMAGES, _SMALLEST_SHARE = 4, 0.03
# Real videos always differ: on four of a cyclist, the odds of OKS did by a factor of up to 1.9.
_ODDS_RATIO, _SMALLEST_DIFFERENCE = 2.5, 0.05
# Where the rest is no better than this, the whole fails, and no part of it.
_WORKING_QUALITY = 0.3
# A part must be worse than the worst of so many shuffles, which is an error rate of 0.005.
_SHUFFLES = 199
# In standard errors. The worst of many shuffles is always beyond this.
_WORTH_A_TEST = 3
# Runs are sought between so many places, and the worst one is then fitted exactly.
_PLACES = 60
# A field says more than a run does, and so is preferred if it is nearly as sure.
_ABOUT_THE_SAME = 0.8
_SEED = 0


class _Ordering(NamedTuple):
    """The images in one order, and the stretches of them that are parts.

    Attributes:
        cell: (objects,), the place of each. An image has one for each value among its objects.
        quality: (places,), the mean of each.
        values: The value of each stretch, or None for runs.
    """

    by: str
    cell: np.ndarray
    quality: np.ndarray
    starts: np.ndarray
    ends: np.ndarray
    values: Sequence[str] | None

    def means(self, quality: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return the (..., stretches) means within and outside, given (..., places) values."""
        total = np.cumsum(np.insert(quality, 0, 0, axis=-1), axis=-1)
        inside, count = total[..., self.ends] - total[..., self.starts], self.ends - self.starts
        return inside / count, (total[..., -1:] - inside) / (len(self.quality) - count)

    def shortfall(self, quality: np.ndarray) -> np.ndarray:
        """Return how far each stretch lies below the rest, in standard errors."""
        (inside, outside), count = self.means(quality), self.ends - self.starts
        variance = self.quality.var() * (1 / count + 1 / (len(self.quality) - count))
        return (outside - inside) / np.sqrt(variance).clip(1e-9)

    def with_stretches(self, starts: np.ndarray, ends: np.ndarray) -> _Ordering:
        """Keep those of these stretches that are neither too short nor too long."""
        starts, ends = np.broadcast_arrays(starts, ends)
        fewest = max(_FEWEST_IMAGES, _SMALLEST_SHARE * len(self.quality))
        fits = (ends - starts >= fewest) & (len(self.quality) - (ends - starts) >= fewest)
        values = self.values and [each for each, is_kept in zip(self.values, fits) if is_kept]
        return self._replace(starts=starts[fits], ends=ends[fits], values=values)


def is_far_worse(quality: np.ndarray | float, rest: np.ndarray | float) -> np.ndarray:
    """Tell whether a mean OKS or PCK is below the rest's by more than parts usually differ."""
    quality, rest = np.clip(quality, 1e-3, 0.999), np.clip(rest, 1e-3, 0.999)
    is_large = rest / (1 - rest) >= _ODDS_RATIO * quality / (1 - quality)
    return is_large & (rest - quality >= _SMALLEST_DIFFERENCE) & (rest >= _WORKING_QUALITY)


@dataclass(frozen=True, eq=False)
class PartSearch:
    """Holds the `quality` of each of the `labels` against all that is known of them."""

    labels: Annotations
    quality: np.ndarray
    units: Units
    fields: Fields

    def worst_part(self) -> Part | None:
        orderings = [each for each in self._orderings() if len(each.starts)]
        found = []
        for ordering in orderings:
            inside, outside = ordering.means(ordering.quality)
            is_large = is_far_worse(inside, outside)
            if ordering.by == ORDER and self.units.by != 'image':
                is_large &= inside < outside / 2  # Every video has a hard stretch.
            shortfall = ordering.shortfall(ordering.quality) * is_large
            found.append((shortfall.max(), ordering, int(shortfall.argmax())))
        most = max((shortfall for shortfall, _, _ in found), default=0)
        if most < _WORTH_A_TEST or most <= _worst_by_chance(orderings):
            return None
        _, ordering, stretch = next(each for each in found if each[0] >= _ABOUT_THE_SAME * most)
        return self._part(ordering, stretch)

    def _orderings(self) -> Iterator[_Ordering]:
        labels = self.labels.without(self.labels.ignored)
        quality = _as_if_equally_hard(self.quality[~self.labels.ignored], labels)
        image_count = len(labels.catalogue.image_ids)

        def ordering(by: str, key: np.ndarray, values: Sequence[str] | None) -> _Ordering:
            keys, cell = np.unique(key * image_count + labels.image, return_inverse=True)
            means = np.bincount(cell, quality) / np.bincount(cell)
            starts = run_starts(keys // image_count)
            if values is None:
                places = np.unique(np.linspace(0, len(keys), _PLACES).round().astype(int))
                starts, ends = places[:, None], places
            else:
                ends = np.append(starts[1:], len(keys))
            return _Ordering(by, cell, means, starts, ends, values).with_stretches(starts, ends)

        of_objects = {by: each[~self.labels.ignored] for by, each in self._of_labels().items()}
        of_images = {by: each[labels.image] for by, each in self._of_images().items()}
        for by, column in {**of_images, **of_objects}.items():
            values, key = tabulate_ids(column.tolist())
            yield ordering(by, key, [each or NO_VALUE for each in values])
        yield ordering(ORDER, self._places()[labels.image], None)

    def _of_images(self) -> Mapping[str, np.ndarray]:
        catalogue = self.labels.catalogue
        names = self.units.names
        skipped = len(shared_folders(names))
        folders = ['/'.join(split_path(name)[skipped:-1]) for name in names]
        columns: dict[str, Sequence[str | None]] = {}
        if self.units.by == 'video':
            in_folders = len(set(folders)) == self.units.source.max() + 1
            columns['video'] = folders if in_folders else videos_in_names(names)
        columns['folder'] = folders
        columns['size'] = [f'{w:.0f} x {h:.0f}' for w, h in catalogue.image_sizes.tolist()]
        own = {**self.fields.of_images, **catalogue.fields}
        # A model that does worse on its test frames than on its training frames is only overfit.
        named = {by: each for by, each in own.items() if by not in ('split', FILE_ORDER)}
        return {**named, **{by: np.array(v, object) for by, v in columns.items() if by not in own}}

    def _of_labels(self) -> Mapping[str, np.ndarray]:
        categories = np.array(self.labels.catalogue.category_names, object)[self.labels.category]
        return {**self.fields.of_annotations, **self.labels.fields, 'category': categories}

    def _places(self) -> np.ndarray:
        """(images,), where each stands in its file."""
        return self.fields.of_images.get(FILE_ORDER, np.arange(len(self.units.names)))

    def _part(self, ordering: _Ordering, stretch: int) -> Part:
        labels, by = self.labels, ordering.by
        if ordering.values is None:
            start, end = _fitted_exactly(ordering, stretch)
            places = self._places()
            in_run = places[labels.image[~labels.ignored]][
                (start <= ordering.cell) & (ordering.cell < end)
            ]
            images = (in_run.min() <= places) & (places <= in_run.max())
            name = f'{in_run.min() + 1:,} to {in_run.max() + 1:,}'
            return Part(by, name, images[labels.image], images)
        name = ordering.values[stretch]
        value = None if name == NO_VALUE else name
        if by in self._of_labels():
            members = self._of_labels()[by] == value
            category = int(labels.category[members][0]) if by == 'category' else None
            return Part(by, name, members, category=category)
        column = self._of_images()[by]
        images = np.array([(each or None) == value for each in column.tolist()])
        return Part(by, name, images[labels.image], images)


def _as_if_equally_hard(quality: np.ndarray, labels: Annotations) -> np.ndarray:
    """Give back to small, crowded and hidden objects what such objects lose on the whole."""
    size = np.log(labels.area.clip(1))
    hardness = np.column_stack(
        [
            (np.median(size) - size).clip(0),
            overlap_band(labels),
            labels.occluded.sum(axis=1) / labels.labelled_count,
            1 - labels.labelled_count / labels.keypoint_count,
        ]
    )
    hardness -= hardness.mean(axis=0)
    slopes = np.linalg.lstsq(hardness, quality - quality.mean(), rcond=None)[0]
    return quality - hardness @ slopes.clip(max=0)


def _worst_by_chance(orderings: Sequence[_Ordering]) -> float:
    rng = np.random.default_rng(_SEED)
    shuffled = (
        (each, rng.permuted(np.tile(each.quality, (_SHUFFLES, 1)), axis=1)) for each in orderings
    )
    return max(each.shortfall(quality).max() for each, quality in shuffled)


def _fitted_exactly(runs: _Ordering, stretch: int) -> tuple[int, int]:
    """Move the start and then the end of a run to where it falls furthest short."""
    every, end = np.arange(len(runs.quality) + 1), runs.ends[stretch]
    tried = runs.with_stretches(every, end)
    start = tried.starts[tried.shortfall(runs.quality).argmax()]
    tried = runs.with_stretches(start, every)
    return int(start), int(tried.ends[tried.shortfall(runs.quality).argmax()])
