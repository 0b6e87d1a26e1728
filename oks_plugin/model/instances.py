"""Annotations and predictions as flat arrays: one row an instance, one column a keypoint."""

from __future__ import annotations

from dataclasses import dataclass, field, fields, replace
from functools import cached_property
from itertools import repeat
from typing import Any, Iterable, Mapping, Sequence, TypeVar, Union

import numpy as np

from . import geometry
from .ragged import CHUNK, in_parallel

Id = Union[int, float, str]
Rows = TypeVar('Rows', bound='Instances')


@dataclass(frozen=True, eq=False)
class Catalogue:
    """The images and categories that instances refer to by position.

    Attributes:
        image_ids: Those of annotations are sorted, which decides ties between scores.
        image_sizes: (images, 2) width and height, NaN where unknown.
        crowd_index: CrowdPose's measure of crowding for each image, NaN where unknown.
    """

    image_ids: Sequence[Id]
    category_ids: Sequence[Id]
    category_names: Sequence[str] = ()
    file_names: Sequence[str] = ()
    image_sizes: np.ndarray = field(default_factory=lambda: np.empty((0, 2)))
    crowd_index: np.ndarray = field(default_factory=lambda: np.empty(0))


def positions(ids: Iterable[Any], table: Sequence[Any]) -> np.ndarray:
    """Where each id stands in `table`, or -1."""
    position = {key: i for i, key in enumerate(table)}
    return np.fromiter(map(position.get, ids, repeat(-1)), np.intp)


def tabulate_ids(ids: Sequence[Any]) -> tuple[list[Any], np.ndarray]:
    """The distinct ids in order of appearance, and the position of each id among them."""
    table = list(dict.fromkeys(ids))
    return table, positions(ids, table)


def finite_or_nan(x: np.ndarray, y: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Contiguous floats, both NaN where either is not finite."""
    x, y = (np.ascontiguousarray(values, np.result_type(values, np.float32)) for values in (x, y))
    finite = np.isfinite(x) & np.isfinite(y)
    return (x, y) if finite.all() else (np.where(finite, x, np.nan), np.where(finite, y, np.nan))


@dataclass(frozen=True, eq=False)
class Instances:
    """Poses in images. Every array attribute has one row for each."""

    catalogue: Catalogue
    image: np.ndarray
    category: np.ndarray
    x: np.ndarray
    y: np.ndarray

    def __len__(self) -> int:
        return len(self.x)

    @property
    def keypoint_count(self) -> int:
        return self.x.shape[1]

    @cached_property
    def group(self) -> np.ndarray:
        """One key for each image and category. Instances compete only within a group."""
        return self.image * len(self.catalogue.category_ids) + self.category

    def take(self: Rows, rows: np.ndarray) -> Rows:
        """The instances that an index array or a mask selects."""
        rows = np.flatnonzero(rows) if rows.dtype == bool else rows

        def select(value: Any) -> Any:
            if isinstance(value, dict):
                return {name: select(column) for name, column in value.items()}
            return value.take(rows, axis=0) if isinstance(value, np.ndarray) else value

        names = [each.name for each in fields(self)]
        is_large = len(rows) * self.keypoint_count > CHUNK
        values = (in_parallel if is_large else map)(select, [getattr(self, n) for n in names])
        return replace(self, **dict(zip(names, values)))

    def without(self: Rows, mask: np.ndarray) -> Rows:
        return self.take(~mask) if mask.any() else self


@dataclass(frozen=True, eq=False)
class Annotations(Instances):
    """Ground truth, sorted by group.

    Attributes:
        visibility: COCO's `v`. A keypoint is labelled where it is above 0.
        area: The scale of OKS, after `use_area` has been applied.
        crowd: Whether any number of predictions may match it.
        ignored: Whether it is neither owed nor rewarded.
    """

    ids: np.ndarray
    visibility: np.ndarray
    box: np.ndarray
    area: np.ndarray
    crowd: np.ndarray
    ignored: np.ndarray

    @cached_property
    def labelled(self) -> np.ndarray:
        return self.visibility > 0

    @cached_property
    def labelled_count(self) -> np.ndarray:
        return np.count_nonzero(self.labelled, axis=1)

    @cached_property
    def bounds(self) -> np.ndarray:
        """Those of the labelled keypoints. Without any, COCO accepts a widened box."""
        points = geometry.bounds_of_points(self.x, self.y, self.labelled)
        return np.where(self.labelled_count > 0, points, geometry.bounds_of_boxes(self.box, 1))

    @cached_property
    def area_per_box(self) -> float:
        """The median ratio of `area` to w·h."""
        box_area = geometry.area_of_boxes(self.box)
        usable = ~self.ignored & (box_area > 0)
        if not usable.any():
            return geometry.AREA_PER_BOX
        return float(np.median(self.area[usable] / box_area[usable]))

    def with_keypoints(self, x: np.ndarray, y: np.ndarray, visibility: np.ndarray) -> Annotations:
        """The same instances on another skeleton. Those left without a label are ignored."""
        ignored = self.ignored | ~(visibility > 0).any(axis=1)
        return replace(self, x=x, y=y, visibility=visibility, ignored=ignored)


@dataclass(frozen=True, eq=False)
class Predictions(Instances):
    """A model's poses, in the precision that it gave them. A keypoint is finite or NaN.

    Attributes:
        confidence: The score of each keypoint.
        position: Where each pose stood in its input, to name it by.
        box: NaN rows stand for poses without one.
        crop_area: The area of the crop that a top-down network saw.
        part_scores: Whole-body results may score each part on its own.
    """

    confidence: np.ndarray
    score: np.ndarray
    position: np.ndarray
    box: np.ndarray | None = None
    box_score: np.ndarray | None = None
    crop_area: np.ndarray | None = None
    part_scores: Mapping[str, np.ndarray] = field(default_factory=dict)

    @classmethod
    def build(
        cls,
        image_ids: Sequence[Id],
        category_ids: Sequence[Id],
        x: np.ndarray,
        y: np.ndarray,
        **columns: Any,
    ) -> Predictions:
        """Predictions with a catalogue of their own, from each pose's ids."""
        images, image = tabulate_ids(image_ids)
        categories, category = tabulate_ids(category_ids)
        x, y = finite_or_nan(x, y)
        catalogue = Catalogue(images, categories)
        return cls(catalogue, image, category, x, y, position=np.arange(len(x)), **columns)

    @classmethod
    def empty(cls, keypoint_count: int) -> Predictions:
        points = np.empty((0, keypoint_count))
        return cls.build([], [], points, points, confidence=points, score=np.empty(0))

    @cached_property
    def bounds(self) -> np.ndarray:
        return geometry.bounds_of_points(self.x, self.y)

    @cached_property
    def unconfident(self) -> np.ndarray:
        """The poses with no keypoint score above 0, which the official evaluation drops."""
        return ~(self.confidence > 0).any(axis=1)

    def with_keypoints(self, x: np.ndarray, y: np.ndarray, confidence: np.ndarray) -> Predictions:
        return replace(self, x=x, y=y, confidence=confidence)

    def with_finite_scores(self) -> Predictions:
        """Poses with a NaN or infinite score get one below all others."""
        finite = np.isfinite(self.score)
        if finite.all():
            return self
        last = self.score[finite].min(initial=0) - 1
        parts = {part: np.nan_to_num(score, nan=last) for part, score in self.part_scores.items()}
        return replace(self, score=np.where(finite, self.score, last), part_scores=parts)

    def in_one_category(self, category_id: Id) -> Predictions:
        catalogue = replace(self.catalogue, category_ids=[category_id])
        return replace(self, catalogue=catalogue, category=np.zeros_like(self.category))

    def in_catalogue(self, catalogue: Catalogue) -> Predictions:
        """Refer to another catalogue, with -1 for the images and categories that it lacks."""
        image = positions(self.catalogue.image_ids, catalogue.image_ids)[self.image]
        category = positions(self.catalogue.category_ids, catalogue.category_ids)[self.category]
        return replace(self, catalogue=catalogue, image=image, category=category)
