"""Poses beside the labels that they are meant for, row by row."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike

from ..structures.annotations import Annotations
from ..structures.geometry import bounds_of_boxes, bounds_of_points
from ..structures.predictions import Predictions

# In pixels. The squares of coordinates from a damaged file would overflow.
FARTHEST = 1e9
_WORTH_A_TRIAL = 0.004


@dataclass(frozen=True, eq=False)
class Paired:
    """All arrays are (pairs, K). Points are x + iy, and NaN where there is none.

    Attributes:
        tolerance: The distance within which a keypoint is near its label.
    """

    poses: Predictions
    objects: Annotations
    tolerance: np.ndarray

    def __len__(self) -> int:
        return len(self.poses)

    def take(self, rows: np.ndarray) -> Paired:
        return Paired(self.poses.take(rows), self.objects.take(rows), self.tolerance[rows])

    def on(self, images: np.ndarray) -> Paired:
        """Only the pairs of the images that a mask selects are kept."""
        return self if images.all() else self.take(images[self.objects.image])

    @cached_property
    def points(self) -> np.ndarray:
        # Some tools leave a score with a keypoint that they put at 0, 0.
        return within_reach(np.where(self.poses.points == 0, np.nan, self.poses.points))

    @cached_property
    def labels(self) -> np.ndarray:
        return within_reach(self.objects.points)

    @cached_property
    def error(self) -> np.ndarray:
        return self.points - self.labels

    @cached_property
    def is_near(self) -> np.ndarray:
        return abs(self.error) < self.tolerance

    def closeness(self, points: np.ndarray) -> np.ndarray:
        """1 on the label, 0.5 at the tolerance, and 0 without either point. Under AP it is ks."""
        return np.exp2(-(np.fmin(abs(points - self.labels) / self.tolerance, 10) ** 2))

    def mean_by_pair(self, values: np.ndarray) -> np.ndarray:
        """(pairs,), over the labelled keypoints, of values that are 0 for the others."""
        return values.sum(axis=1) / self.objects.labelled_count.clip(1)

    @cached_property
    def own_closeness(self) -> np.ndarray:
        """(K,), the total of each keypoint."""
        return self.closeness(self.points).sum(axis=0)

    def won_by(self, points: np.ndarray) -> np.ndarray:
        """(K,), the closeness that other points would add."""
        return self.closeness(points).sum(axis=0) - self.own_closeness

    def is_worth_a_trial(self, won: np.ndarray) -> bool:
        """Whether so much closeness is enough of what is lacking to show in any measure."""
        lacking = np.count_nonzero(~np.isnan(self.error)) - self.own_closeness.sum()
        return bool(won.sum() > _WORTH_A_TRIAL * lacking)


def within_reach(points: np.ndarray) -> np.ndarray:
    return np.where(abs(points) < FARTHEST, points, np.nan).astype(complex, copy=False)


def are_normalised(points: np.ndarray) -> bool:
    """Tell whether most points lie within 0..1, where no point in pixels does."""
    placed = points[~np.isnan(points) & (points != 0)]
    return len(placed) > 0 and bool(np.mean(abs(placed) < 1.5) > 0.5)


def median_by_column(values: np.ndarray) -> np.ndarray:
    """(columns,), leaving out NaN. NaN for a column that has nothing else."""
    ordered = np.sort(np.vstack([values, np.full(values.shape[1], np.nan)]), axis=0)
    count = (~np.isnan(values)).sum(axis=0)
    return np.take_along_axis(ordered, np.stack([(count - 1) // 2, count // 2]), 0).mean(axis=0)


def median_of_all(values: ArrayLike) -> float:
    """NaN is left out, and is the result if there is nothing else."""
    return float(median_by_column(np.reshape(values, (-1, 1)))[0])


def median_point(points: np.ndarray) -> np.ndarray:
    """(columns,), the median of x and of y."""
    points = np.where(np.isnan(points), complex(np.nan, np.nan), points)
    return median_by_column(points.real) + 1j * median_by_column(points.imag)


def crop_frame(poses: Predictions) -> tuple[np.ndarray, np.ndarray]:
    """A crop has a centre as x + iy and a size, (poses, 1). A pose's bounds stand in for a box."""
    bounds = np.full((4, len(poses)), np.nan) if poses.box is None else bounds_of_boxes(poses.box)
    if not (has_box := np.isfinite(bounds).all(axis=0)).all():
        bounds = np.where(has_box, bounds, bounds_of_points(poses.x, poses.y, ~poses.placeholders))
    centre, size = frame_of(bounds)
    if poses.crop_area is not None:
        size = np.sqrt(np.nan_to_num(poses.crop_area).clip(0, FARTHEST**2))[:, None]
    return centre, size.clip(1e-6)


def own_size(poses: Predictions) -> np.ndarray:
    """(poses, 1), the longer side of the box around each pose's keypoints."""
    return frame_of(bounds_of_points(poses.x, poses.y, ~poses.placeholders))[1]


def frame_of(bounds: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The centre as x + iy and the longer side, each (N, 1), of (4, N) bounds."""
    left, top, right, bottom = np.nan_to_num(bounds.astype(float)).clip(-FARTHEST, FARTHEST)
    centre = (left + right + 1j * (top + bottom)) / 2
    return centre[:, None], np.maximum(right - left, bottom - top).clip(1e-6)[:, None]
