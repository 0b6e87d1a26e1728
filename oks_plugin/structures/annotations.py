"""Annotations as flat arrays."""

from __future__ import annotations

from dataclasses import dataclass, field, replace
from functools import cached_property
from hashlib import blake2b
from typing import Any, Mapping, Sequence

import numpy as np
from numpy.typing import ArrayLike

from . import geometry
from .arrays import KeypointNames, as_ids, as_numbers
from .instances import Catalogue, Instances, as_complex, finite_or_nan, id_order, positions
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
        names: Of the keypoints, if they came with the arrays.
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
    ) -> Annotations:
        """Labels from NumPy arrays, tensors or lists. An annotation's id is its row.

        Args:
            keypoints: (N, K, 2) in pixels. NaN is unlabelled.
            image_ids: (N,) numbers or names.
            names: Of the K keypoints.
            areas: (N,), the scale of OKS. By default 0.53·w·h of the box.
            boxes: (N, 4) as x, y, w, h. By default the extent of the labelled keypoints.

        Returns:
            What any function takes as its annotations.

        Example:
            >>> Annotations.from_arrays(labels, np.arange(len(labels)), names=['head', 'tail'])
        """
        names = tuple(distinct('names', checked('names', names, KeypointNames)))
        points = as_numbers('keypoints', keypoints, ('N', len(names), 2))
        ids = as_ids('image_ids', image_ids, len(points))
        catalogue = Catalogue.of_images(sorted(set(ids), key=id_order))
        annotations = cls.build(
            catalogue,
            positions(ids, catalogue.image_ids),
            points,
            box=None if boxes is None else as_numbers('boxes', boxes, (len(points), 4)),
            area=None if areas is None else as_numbers('areas', areas, (len(points),)),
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
