"""Pairs the poses of two files, of which neither is the truth."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ..metrics.matching import accept_in_order
from ..model.geometry import bounds_of_points, iou
from ..model.pairing import Places, map_overlapping
from ..model.predictions import Predictions

# In pixels. A pose of one keypoint has no size.
_SMALLEST = 32
# A point this share of its pose's size away has a similarity of 0.5: about that of COCO's hips.
_HALF_WAY = 0.12
# From this OKS, or this overlap, two poses can be of one object.
_LEAST_OKS, _LEAST_IOU = 0.3, 0.6
_SCORE_WEIGHT = 1e-3


@dataclass(frozen=True, eq=False)
class Side:
    """One file's poses, each with at least one point. Both files share a catalogue."""

    poses: Predictions

    @cached_property
    def points(self) -> np.ndarray:
        """(poses, K) as x + iy, and NaN where there is none."""
        points = self.poses.placed_points
        return np.where((points != 0) & (abs(points) < 1e7), points, np.nan)

    @cached_property
    def single(self) -> np.ndarray:
        return self.points.astype(np.complex64)

    @cached_property
    def size(self) -> np.ndarray:
        """(poses,), the longer side of each one's extent."""
        return np.fmax((self._extent[2:] - self._extent[:2]).max(axis=0), _SMALLEST)

    @cached_property
    def places(self) -> Places:
        margin = _HALF_WAY * self.size * np.array([-1, -1, 1, 1])[:, None]
        return Places(self.poses.image, self._extent + margin)

    @cached_property
    def _extent(self) -> np.ndarray:
        return bounds_of_points(self.single.real, self.single.imag, ~np.isnan(self.single))


def similarity(a: Side, b: Side, in_a: np.ndarray, in_b: np.ndarray) -> np.ndarray:
    """(pairs,), an OKS that is the same both ways, over the points that both have."""
    offset = b.single[in_b] - a.single[in_a]
    squared = offset.real**2 + offset.imag**2
    squared /= (_HALF_WAY**2 * a.size[in_a] * b.size[in_b])[:, None]
    count = np.count_nonzero(~np.isnan(squared), axis=1)
    return np.exp2(-np.fmin(squared, 60)).sum(axis=1) / count.clip(1)


def pair_poses(a: Side, b: Side) -> tuple[np.ndarray, np.ndarray]:
    """The rows of both, one to one and the most alike first. Both are sorted by image."""

    def alike(i: np.ndarray, j: np.ndarray) -> list[np.ndarray]:
        overlap = iou(a.places.bounds.take(i, axis=1), b.places.bounds.take(j, axis=1))
        i, j, overlap = (each[overlap > 0.2] for each in (i, j, overlap))
        oks = similarity(a, b, i, j)
        # The overlap finds a pose whose keypoints are in another order. Scores settle copies.
        gap = np.tanh(abs(a.poses.score[i] - b.poses.score[j]))
        merit = oks + overlap - _SCORE_WEIGHT * gap
        return [each[(oks >= _LEAST_OKS) | (overlap >= _LEAST_IOU)] for each in (i, j, merit)]

    budget = (1 << 20) // a.poses.keypoint_count + 1
    i, j, merit = map_overlapping(alike, a.places, b.places, budget)
    order = np.argsort(-merit, kind='stable')
    accepted = np.sort(order[accept_in_order(i[order], j[order], np.ones(len(order), bool))])
    return i[accepted], j[accepted]
