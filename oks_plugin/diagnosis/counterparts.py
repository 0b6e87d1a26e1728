"""Pairs the poses of two files, of which neither is the truth."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ..metrics.matching import accept_in_order
from ..model.geometry import bounds_of_points, iou
from ..model.instances import as_complex
from ..model.pairing import Places, map_overlapping
from ..model.predictions import Predictions

# In pixels. A pose of one keypoint has no size.
_SMALLEST, _FARTHEST = 32, 1e7
# A point this share of its pose's size away has a similarity of 0.5: about that of COCO's hips.
_HALF_WAY = 0.12
# From this OKS, or this overlap, two poses can be of one object.
_LEAST_OKS, _LEAST_IOU = 0.3, 0.6
_SCORE_WEIGHT = 1e-3
# From this OKS, no other partner could fit better in any way that matters.
_CERTAIN = 0.9999


@dataclass(frozen=True, eq=False)
class Side:
    """One file's poses, sorted by image and each with a point. Both files share a catalogue.

    Attributes:
        points: (poses, K) as x + iy in single precision, and NaN where there is none. A repair
            changes these, and leaves `poses` as they were read.
    """

    poses: Predictions
    points: np.ndarray

    @classmethod
    def of(cls, poses: Predictions) -> Side:
        with np.errstate(over='ignore'):
            points = as_complex(poses.x.astype(np.float32), poses.y.astype(np.float32))
        points[(points == 0) | ~(abs(points) < _FARTHEST)] = complex(np.nan, np.nan)
        rows = np.flatnonzero(~np.isnan(points).all(axis=1))
        rows = rows[np.argsort(poses.image[rows], kind='stable')]
        side = cls(poses, points)
        return side if np.array_equal(rows, np.arange(len(poses))) else side.take(rows)

    def take(self, rows: np.ndarray) -> Side:
        return Side(self.poses.take(rows), self.points[rows])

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
        return bounds_of_points(self.points.real, self.points.imag)


def similarity(a: Side, b: Side, in_a: np.ndarray, in_b: np.ndarray) -> np.ndarray:
    """(pairs,), an OKS that is the same both ways, over the points that both have."""
    offset = b.points[in_b] - a.points[in_a]
    squared = offset.real**2 + offset.imag**2
    squared /= (_HALF_WAY**2 * a.size[in_a] * b.size[in_b])[:, None]
    count = np.count_nonzero(~np.isnan(squared), axis=1)
    return np.exp2(-np.fmin(squared, 60)).sum(axis=1) / count.clip(1)


def pair_poses(a: Side, b: Side) -> tuple[np.ndarray, np.ndarray]:
    """The rows of both in the order of A: one to one, and the most alike first."""
    certain = _unchanged(a, b)
    rest = [np.setdiff1d(np.arange(len(s.poses)), rows, True) for s, rows in zip((a, b), certain)]
    found = _search(a.take(rest[0]), b.take(rest[1]))
    i, j = (np.r_[own, rows[more]] for own, rows, more in zip(certain, rest, found))
    order = np.argsort(i)
    return i[order], j[order]


def _unchanged(a: Side, b: Side) -> tuple[np.ndarray, np.ndarray]:
    """After a good export, most poses have their partner at the same rank from the left."""
    count = len(a.poses.catalogue.image_ids)
    is_even = np.equal(*(np.bincount(side.poses.image, minlength=count) for side in (a, b)))
    orders = (np.lexsort((s.poses.score, s.places.bounds[0], s.poses.image)) for s in (a, b))
    i, j = (rows[is_even[side.poses.image[rows]]] for side, rows in zip((a, b), orders))
    is_certain = similarity(a, b, i, j) >= _CERTAIN
    return i[is_certain], j[is_certain]


def _search(a: Side, b: Side) -> tuple[np.ndarray, np.ndarray]:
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
    accepted = order[accept_in_order(i[order], j[order], np.ones(len(order), bool))]
    return i[accepted], j[accepted]
