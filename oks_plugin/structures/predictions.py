"""A model's output as flat arrays."""

from __future__ import annotations

from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, Mapping, Sequence

import numpy as np
from numpy.typing import ArrayLike

from . import geometry
from .arrays import as_ids, as_numbers, as_points
from .findings import InputError
from .instances import (
    ANY_CATEGORY,
    Catalogue,
    Id,
    Instances,
    finite_or_nan,
    positions,
    tabulate_ids,
)
from .pairing import Places
from .ragged import order_by, rank_in_run

# For a keypoint that has a position and a score of 0, as that score means "absent" here.
LEAST_SCORE = 1e-6


@dataclass(frozen=True, eq=False)
class Predictions(Instances):
    """A model's poses. `from_arrays` makes them; the attributes are internal.

    Numbers keep the precision that the model gave them. A keypoint is finite or NaN.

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
    def from_arrays(
        cls,
        keypoints: ArrayLike,
        image_ids: ArrayLike,
        *,
        scores: ArrayLike | None = None,
        keypoint_scores: ArrayLike | None = None,
        boxes: ArrayLike | None = None,
        categories: ArrayLike | None = None,
    ) -> Predictions:
        """Make poses from NumPy arrays, tensors or lists.

        Args:
            keypoints: (N, K, 2) in pixels, or (N, K, 3) with each one's score. NaN is a keypoint
                that was not predicted.
            image_ids: (N,), as in the annotations.
            scores: (N,). By default the mean of the keypoint scores.
            keypoint_scores: (N, K), if `keypoints` has none. By default 1.
            boxes: (N, 4) as x, y, w, h: those that a top-down model was given, or its own.
            categories: (N,), as in the annotations. They need none if those have only one.

        Returns:
            What any function takes as its predictions.

        Example:
            >>> Predictions.from_arrays(poses, np.arange(len(poses)))
        """
        points = as_points('keypoints', keypoints)
        confidence = (~np.isnan(points[..., :2]).any(axis=2)).astype(float)
        if points.shape[2] == 3:
            if keypoint_scores is not None:
                raise InputError('`keypoints` has scores already. Leave out `keypoint_scores`.')
            keypoint_scores = points[..., 2]
        if keypoint_scores is not None:
            confidence = as_numbers('keypoint_scores', keypoint_scores, confidence.shape)
        count = len(points)
        poses = cls.of_points(
            as_ids('image_ids', image_ids, count),
            points,
            confidence,
            None if scores is None else as_numbers('scores', scores, (count,)),
        )
        if categories is not None:
            used, category = tabulate_ids(as_ids('categories', categories, count))
            catalogue = replace(poses.catalogue, category_ids=used)
            poses = replace(poses, catalogue=catalogue, category=category)
        return (
            poses if boxes is None else replace(poses, box=as_numbers('boxes', boxes, (count, 4)))
        )

    @classmethod
    def of_points(
        cls,
        image_ids: Sequence[Id],
        points: np.ndarray,
        confidence: np.ndarray,
        score: np.ndarray | None = None,
    ) -> Predictions:
        """The poses take the annotations' category, as the source names none."""
        score = np.nan_to_num(confidence).mean(axis=1) if score is None else score
        x = points[..., 0]
        y = points[..., 1]
        categories = [ANY_CATEGORY] * len(points)
        return cls.build(image_ids, categories, x, y, confidence=confidence, score=score)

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
    def joined(cls, parts: Sequence[Predictions]) -> Predictions:
        """Several sets in one catalogue, with their boxes but no more of what is optional."""
        names = ('image', 'category', 'x', 'y', 'confidence', 'score', 'position')
        columns: dict[str, Any] = {n: np.concatenate([getattr(p, n) for p in parts]) for n in names}
        boxes = [np.full((len(p), 4), np.nan) if p.box is None else p.box for p in parts]
        return cls(parts[0].catalogue, **columns, box=np.concatenate(boxes))

    @classmethod
    def empty(cls, keypoint_count: int) -> Predictions:
        points = np.empty((0, keypoint_count))
        return cls.build([], [], points, points, confidence=points, score=np.empty(0))

    @cached_property
    def bounds(self) -> np.ndarray:
        return geometry.bounds_of_points(self.x, self.y)

    @property
    def places(self) -> Places:
        return Places(self.group, self.bounds, (self.x, self.y))

    @cached_property
    def unconfident(self) -> np.ndarray:
        """The poses with no keypoint score above 0, which xtcocotools drops."""
        return ~(self.confidence > 0).any(axis=1)

    @property
    def placeholders(self) -> np.ndarray:
        """The keypoints that the model did not place: `0, 0, 0`, or NaN with a score of 0."""
        return ((self.x == 0) & (self.y == 0) | np.isnan(self.x)) & (self.confidence == 0)

    @property
    def placed_points(self) -> np.ndarray:
        """Points are x + iy, and NaN for `placeholders`."""
        return np.where(self.placeholders, np.nan, self.points)

    @property
    def box_or_own_score(self) -> np.ndarray:
        return self.score if self.box_score is None else self.box_score

    @property
    def box_or_own_bounds(self) -> np.ndarray:
        """The bounds of each pose's box, or else of its keypoints."""
        if self.box is None:
            return self.bounds
        bounds = geometry.bounds_of_boxes(self.box)
        return np.where(np.isfinite(bounds).all(axis=0), bounds, self.bounds)

    @property
    def box_places(self) -> Places:
        return Places(self.group, self.box_or_own_bounds.astype(float))

    def best_in_groups(self, groups: np.ndarray | None, most: int) -> Predictions:
        """The `most` best-scored of each of these groups, or of all, by group and falling score."""
        rows = (
            np.arange(len(self)) if groups is None else np.flatnonzero(np.isin(self.group, groups))
        )
        rows = rows[order_by(self.group[rows], self.score[rows])]
        return self.take(rows[rank_in_run(self.group[rows]) < most])

    def with_keypoints(self, x: np.ndarray, y: np.ndarray, confidence: np.ndarray) -> Predictions:
        return replace(self, x=x, y=y, confidence=confidence)

    def with_points(self, points: np.ndarray) -> Predictions:
        """The keypoints move to these (N, K) points, as x + iy. NaN leaves a keypoint as it is."""
        is_new = np.isfinite(points)
        x, y = np.where(is_new, points.real, self.x), np.where(is_new, points.imag, self.y)
        return replace(self, x=x, y=y)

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

    def in_catalogue(self, catalogue: Catalogue, images: np.ndarray | None = None) -> Predictions:
        """Refer to another catalogue, with -1 for the images and categories that it lacks.

        `images` is the position there of each of these poses' images, if not found by id.
        """
        if images is None:
            images = positions(self.catalogue.image_ids, catalogue.image_ids)
        category = positions(self.catalogue.category_ids, catalogue.category_ids)[self.category]
        return replace(self, catalogue=catalogue, image=images[self.image], category=category)
