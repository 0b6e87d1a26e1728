"""What annotations and predictions share: one row an instance, one column a keypoint."""

from __future__ import annotations

from dataclasses import dataclass, field, fields, replace
from functools import cached_property
from itertools import repeat
from typing import Any, Iterable, Mapping, Sequence, TypeVar, Union

import numpy as np

from .ragged import CHUNK, in_parallel

Id = Union[int, float, str]
ANY_CATEGORY = '(any)'
Rows = TypeVar('Rows', bound='Instances')


@dataclass(frozen=True, eq=False)
class Catalogue:
    """The images and categories that instances refer to by position.

    Attributes:
        image_ids: Those of annotations are sorted, which decides ties between scores.
        image_sizes: (images, 2) width and height, NaN where unknown.
        crowd_index: CrowdPose's measure of crowding for each image, NaN where unknown.
        fields: The user's own fields to slice by: text for each image, or None.
    """

    image_ids: Sequence[Id]
    category_ids: Sequence[Id]
    category_names: Sequence[str] = ()
    file_names: Sequence[str] = ()
    image_sizes: np.ndarray = field(default_factory=lambda: np.empty((0, 2)))
    crowd_index: np.ndarray = field(default_factory=lambda: np.empty(0))
    fields: Mapping[str, np.ndarray] = field(default_factory=dict)

    @classmethod
    def of_images(
        cls, image_ids: Sequence[Id], file_names: Sequence[str] | None = None, **known: Any
    ) -> Catalogue:
        """A source with only a list of images has one category, unless told otherwise."""
        count = len(image_ids)
        defaults: dict[str, Any] = dict(
            category_ids=[1],
            category_names=['1'],
            file_names=[''] * count if file_names is None else file_names,
            image_sizes=np.full((count, 2), np.nan),
            crowd_index=np.full(count, np.nan),
        )
        return cls(image_ids, **{**defaults, **known})

    def take(self, images: np.ndarray) -> Catalogue:
        """The result has only the images at these positions."""
        return replace(
            self,
            image_ids=[self.image_ids[i] for i in images],
            file_names=[self.file_names[i] for i in images],
            image_sizes=self.image_sizes[images],
            crowd_index=self.crowd_index[images],
            fields={name: values[images] for name, values in self.fields.items()},
        )

    def with_images(self, image_ids: Sequence[Id]) -> Catalogue:
        """The result has these images, of which the new ones have nothing but their id."""
        known = positions(image_ids, self.image_ids)  # The -1 of a new one picks the added row.
        padded = replace(
            self,
            image_ids=[*self.image_ids, ''],
            file_names=[*self.file_names, ''],
            image_sizes=np.vstack([self.image_sizes, [np.nan, np.nan]]),
            crowd_index=np.append(self.crowd_index, np.nan),
            fields={
                name: np.array([*values, None], object) for name, values in self.fields.items()
            },
        )
        return replace(padded.take(known), image_ids=image_ids)


def id_order(value: Id) -> tuple[int, Any]:
    # Ids that are numbers in quotes keep their numbers' order, and so break ties the same way.
    if isinstance(value, str):
        return (0, int(value)) if value.isdecimal() else (1, value)
    return 0, value


def positions(ids: Iterable[Any], table: Sequence[Any]) -> np.ndarray:
    """Each id gets its position in `table`, or -1."""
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


def as_complex(x: np.ndarray, y: np.ndarray) -> np.ndarray:
    """x + iy, without the copies that the arithmetic would make."""
    points = np.empty(x.shape, np.result_type(x, y, np.complex64))
    points.real, points.imag = x, y
    return points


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
        """Each image and category has one key. Instances compete only within a group."""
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

    @property
    def points(self) -> np.ndarray:
        """Points are x + iy."""
        return as_complex(self.x, self.y)

    def on_images(self: Rows, chosen: np.ndarray, catalogue: Catalogue | None = None) -> Rows:
        """The result has the instances of the masked images, in a `catalogue` of these alone."""
        kept = self.take(chosen[self.image])
        catalogue = catalogue or self.catalogue.take(np.flatnonzero(chosen))
        return replace(kept, catalogue=catalogue, image=(np.cumsum(chosen) - 1)[kept.image])

    def without_categories(self: Rows) -> Rows:
        """All instances move to the first category, so that an image is one group."""
        return replace(self, category=np.zeros_like(self.category))

    def without(self: Rows, mask: np.ndarray) -> Rows:
        return self.take(~mask) if mask.any() else self
