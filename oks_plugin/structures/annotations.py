"""Annotations as flat arrays."""

from __future__ import annotations

from dataclasses import dataclass, field, replace
from functools import cached_property
from hashlib import blake2b
from typing import Any, Mapping, Sequence

import numpy as np
from numpy.typing import ArrayLike

from . import geometry
from .arrays import KeypointNames, as_ids, as_numbers, as_points
from .file_names import without_suffix
from .findings import InputError
from .instances import Catalogue, Id, Instances, as_complex, finite_or_nan, id_order, positions
from .options import checked, distinct
from .pairing import Places
from .protocol import COCO_MAX_DETS


@dataclass(frozen=True, eq=False)
class Annotations(Instances):
    """Labelled poses. `from_arrays` makes them; the attributes are internal.

    Attributes:
        visibility: COCO's `v`. A keypoint is labelled where it is above 0.
        area: The scale of OKS, after `use_area` has been applied.
        crowd: Whether any number of predictions may match it.
        ignored: Whether a match with it, or the lack of one, counts for nothing.
        names: The keypoints' names, if they came with the arrays.
        fields: The user's own fields to slice by: text for each annotation, or None.
    """

    ids: np.ndarray
    visibility: np.ndarray
    box: np.ndarray
    area: np.ndarray
    crowd: np.ndarray
    ignored: np.ndarray
    names: tuple[str, ...] = ()
    fields: Mapping[str, np.ndarray] = field(default_factory=dict)

    @classmethod
    def from_arrays(
        cls,
        keypoints: ArrayLike,
        image_ids: ArrayLike,
        *,
        names: Sequence[str],
        areas: ArrayLike | None = None,
        boxes: ArrayLike | None = None,
        visibility: ArrayLike | None = None,
        categories: ArrayLike | None = None,
        crowds: ArrayLike | None = None,
        image_sizes: Mapping[Any, Sequence[float]] | ArrayLike | None = None,
    ) -> Annotations:
        """Make labels from NumPy arrays, tensors or lists. An annotation's id is its row.

        Args:
            keypoints: (N, K, 2) in pixels, or (N, K, 3) with `visibility`. NaN is unlabelled.
            image_ids: (N,) numbers or names.
            names: The names of the K keypoints.
            areas: (N,), the scale of OKS. By default 0.53·w·h of the box.
            boxes: (N, 4) as x, y, w, h. By default the extent of the labelled keypoints.
            visibility: (N, K), COCO's v: 0 is unlabelled, 1 occluded and 2 visible.
            categories: (N,) numbers or names. By default there is one.
            crowds: (N,), whether each is a crowd, on which no pose counts.
            image_sizes: (N, 2) width and height; or a mapping from image ids to those, which may
                list images without a label too.

        Returns:
            What any function takes as its annotations.

        Example:
            >>> Annotations.from_arrays(labels, np.arange(len(labels)), names=['head', 'tail'])
        """
        names = tuple(distinct('names', checked('names', names, KeypointNames)))
        points = as_points('keypoints', keypoints, len(names))
        count, columns = len(points), {}
        ids = as_ids('image_ids', image_ids, count)
        if points.shape[2] == 3 and visibility is not None:
            raise InputError('`keypoints` has the visibility already. Leave out `visibility`.')
        if (flags := points[..., 2] if points.shape[2] == 3 else visibility) is not None:
            flags = np.nan_to_num(as_numbers('visibility', flags, points.shape[:2]))
            columns['visibility'] = flags * np.isfinite(points[..., :2]).all(axis=2)
        if crowds is not None:
            columns['crowd'] = as_numbers('crowds', crowds, (count,)) > 0
        own = [1] * count if categories is None else as_ids('categories', categories, count)
        catalogue = _catalogue_of(ids, own, image_sizes)
        annotations = cls.build(
            catalogue,
            positions(ids, catalogue.image_ids),
            points,
            box=None if boxes is None else as_numbers('boxes', boxes, (count, 4)).astype(float),
            area=None if areas is None else as_numbers('areas', areas, (count,)).astype(float),
            category=positions(own, catalogue.category_ids),
            **columns,
        )
        return replace(annotations, names=names)

    @classmethod
    def build(
        cls,
        catalogue: Catalogue,
        image: np.ndarray,
        points: np.ndarray,
        box: np.ndarray | None = None,
        area: np.ndarray | None = None,
        **columns: Any,
    ) -> Annotations:
        """The (N, K, 2) points have NaN where unlabelled. Whatever else is absent is derived."""
        x, y = finite_or_nan(points[..., 0].astype(float), points[..., 1].astype(float))
        visibility = columns.pop('visibility', 2.0 * ~np.isnan(x))
        labelled, count = visibility > 0, len(x)
        extent = np.nan_to_num(geometry.boxes_of_bounds(geometry.bounds_of_points(x, y, labelled)))
        box = extent if box is None else np.where(np.isfinite(box).all(1)[:, None], box, extent)
        by_box = geometry.area_of_boxes(box) * geometry.AREA_PER_BOX
        columns = {
            'category': np.zeros(count, np.intp),
            'ids': np.arange(count).astype(object),
            'crowd': np.zeros(count, bool),
            **columns,
        }
        columns['ignored'] = columns.get('ignored', False) | columns['crowd'] | ~labelled.any(1)
        return cls(
            catalogue,
            image,
            x=np.where(labelled, x, 0),
            y=np.where(labelled, y, 0),
            visibility=visibility,
            box=box,
            area=(by_box if area is None else np.where(np.isfinite(area), area, by_box)).clip(0),
            **columns,
        )

    @cached_property
    def points(self) -> np.ndarray:
        """Points are x + iy, and NaN where unlabelled."""
        points = as_complex(self.x, self.y)
        points[~self.labelled] = np.nan
        return points

    @cached_property
    def labelled(self) -> np.ndarray:
        return self.visibility > 0

    @property
    def visible(self) -> np.ndarray:
        return self.visibility >= 2

    @cached_property
    def occluded(self) -> np.ndarray:
        """Whole-body faces (v is 1 by convention) and hands (a fraction) are not occluded."""
        # One stray 2 in a large set does not make all its other labels occluded.
        is_hidden = self.visible.sum(axis=0) < 0.05 * self.labelled.sum(axis=0)
        # A few that are always 1 really are hidden, as the far side is in a side view.
        is_convention = is_hidden.sum() >= min(20, self.labelled.any(axis=0).sum() / 2)
        return (self.visibility == 1) & ~(is_hidden & is_convention)

    @cached_property
    def labelled_count(self) -> np.ndarray:
        return np.count_nonzero(self.labelled, axis=1)

    @cached_property
    def bounds(self) -> np.ndarray:
        """The bounds are those of the labelled keypoints.

        Without any, COCO accepts a widened box.
        """
        points = geometry.bounds_of_points(self.x, self.y, self.labelled)
        return np.where(self.labelled_count > 0, points, geometry.bounds_of_boxes(self.box, 1))

    @property
    def box_places(self) -> Places:
        return Places(self.group, geometry.bounds_of_boxes(self.box))

    @cached_property
    def area_per_box(self) -> float:
        """The median ratio of `area` to w·h."""
        box_area = geometry.area_of_boxes(self.box)
        usable = ~self.ignored & (box_area > 0)
        if not usable.any():
            return geometry.AREA_PER_BOX
        return float(np.median(self.area[usable] / box_area[usable]))

    @property
    def max_dets_needed(self) -> int:
        """COCO's limit on predictions, or more if an image has more objects of one category."""
        in_group = np.unique(self.group[~self.ignored], return_counts=True)[1]
        return int(in_group.max(initial=COCO_MAX_DETS))

    @property
    def digests(self) -> set[str]:
        """Recognise the annotations that count by their keypoints, under any id, name or order."""
        points = np.nan_to_num(np.dstack([self.x, self.y])[~self.ignored])
        pixels = points.clip(-1e9, 1e9).round().astype('<i4')
        return {blake2b(each.tobytes(), digest_size=6).hexdigest() for each in pixels}

    def with_keypoints(self, x: np.ndarray, y: np.ndarray, visibility: np.ndarray) -> Annotations:
        """The same instances on another skeleton. Those left without a label are ignored."""
        ignored = self.ignored | ~(visibility > 0).any(axis=1)
        return replace(self, x=x, y=y, visibility=visibility, ignored=ignored)


def _catalogue_of(image_ids: Sequence[Id], categories: Sequence[Id], sizes: Any) -> Catalogue:
    listed = list(image_ids)
    if isinstance(sizes, Mapping):
        listed, sizes = as_ids('image_sizes', list(sizes), len(sizes)), list(sizes.values())
    images, used = (sorted(set(each), key=id_order) for each in ([*image_ids, *listed], categories))
    known = np.full((len(images), 2), np.nan)
    if sizes is not None:
        known[positions(listed, images)] = as_numbers('image_sizes', sizes, (len(listed), 2))
    used = used or [1]
    # Ids that look like the names of photos are those, and so the photos can be found.
    names = [
        each if isinstance(each, str) and each != without_suffix(each) else '' for each in images
    ]
    return Catalogue.of_images(
        images, names, category_ids=used, category_names=list(map(str, used)), image_sizes=known
    )
