"""Pairs the poses of two files, of which neither is the truth."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property
from typing import Callable, Tuple

import numpy as np

from ...metrics.matching import accept_in_order
from ...structures.geometry import bounds_of_points, iou
from ...structures.instances import as_complex
from ...structures.pairing import Places, map_overlapping
from ...structures.predictions import Predictions
from ...structures.ragged import row_chunks

# These are in pixels. A pose of one keypoint has no size.
_SMALLEST_SIZE, _FARTHEST = 32, 1e7
# A point this share of its pose's size away has a similarity of 0.5: about that of COCO's hips.
_HALF_WAY = 0.12
# From this OKS, or this overlap, two poses can be of one object.
_LEAST_OKS, _LEAST_IOU = 0.3, 0.6
# Between near copies, these weights let the class and then the score choose the partner.
_CLASS_WEIGHT, _SCORE_WEIGHT = 0.02, 1e-3
# A score that has not changed at all tells a pose's partner better than its place does.
_SAME_SCORE, _SAME_SCORE_BONUS = 1e-5, 2
# From this OKS, no other partner could fit better in any way that matters.
_CERTAIN_OKS = 0.9999
# In an image with more poses than this, each is held only against its nearest neighbours.
_CROWDED, _NEIGHBOURS = 200, 16

Rows = Tuple[np.ndarray, np.ndarray]


@dataclass(frozen=True, eq=False)
class Side:
    """A side is one file's poses that have a point, sorted by image, in a shared catalogue.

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
        """(poses,), the longer side of each pose's extent."""
        return np.fmax((self.extent[2:] - self.extent[:2]).max(axis=0), _SMALLEST_SIZE)

    @cached_property
    def places(self) -> Places:
        margin = _HALF_WAY * self.size * np.array([-1, -1, 1, 1])[:, None]
        return Places(self.poses.image, self.extent + margin)

    @cached_property
    def extent(self) -> np.ndarray:
        return bounds_of_points(self.points.real, self.points.imag)

    @property
    def per_image(self) -> np.ndarray:
        """(images,), the number of poses in each."""
        return np.bincount(self.poses.image, minlength=len(self.poses.catalogue.image_ids))


def pair_size(a: Side, b: Side, in_a: np.ndarray, in_b: np.ndarray) -> np.ndarray:
    """(pairs, 1), the smaller size of the two poses, since a stray keypoint inflates the other."""
    return np.minimum(a.size[in_a], b.size[in_b])[:, None]


def closeness(distance: np.ndarray, size: np.ndarray) -> np.ndarray:
    """Return the similarity of two points at this distance. It is 0 for NaN."""
    return np.exp2(-(np.fmin(distance / (_HALF_WAY * size), 8) ** 2))


def similarity(a: Side, b: Side, in_a: np.ndarray, in_b: np.ndarray) -> np.ndarray:
    """(pairs,), an OKS that is the same both ways, over the points that both poses have."""
    distance = abs(b.points[in_b] - a.points[in_a])
    count = np.count_nonzero(~np.isnan(distance), axis=1)
    return closeness(distance, pair_size(a, b, in_a, in_b)).sum(axis=1) / count.clip(1)


def pair_poses(a: Side, b: Side) -> Rows:
    """Return the rows of both files in the order of A: one to one, and the most alike first."""
    i = j = np.empty(0, np.intp)
    stages: list[Callable[[Side, Side], Rows]] = [_unchanged, _alike, _displaced]
    for stage in stages:
        rest_a, rest_b = (
            np.setdiff1d(np.arange(len(side.poses)), rows, True) for side, rows in ((a, i), (b, j))
        )
        in_a, in_b = stage(a.take(rest_a), b.take(rest_b)) if len(i) else stage(a, b)
        i, j = np.r_[i, rest_a[in_a]], np.r_[j, rest_b[in_b]]
    order = np.argsort(i)
    return i[order], j[order]


def _unchanged(a: Side, b: Side) -> Rows:
    """A good export has most poses at the same rank from the left as their partners."""
    i, j = _by_rank(a, b, lambda side: (side.poses.score, side.poses.category, side.extent[0]))
    is_certain = similarity(a, b, i, j) >= _CERTAIN_OKS
    is_certain &= a.poses.category[i] == b.poses.category[j]
    is_certain &= np.isclose(a.poses.score[i], b.poses.score[j], rtol=0.01)
    return i[is_certain], j[is_certain]


def _displaced(a: Side, b: Side) -> Rows:
    """If both files have as many poses left in an image, those have moved and are not lost."""
    return _by_rank(a, b, lambda side: (side.extent[0], side.poses.score))


def _by_rank(a: Side, b: Side, keys: Callable[[Side], tuple[np.ndarray, ...]]) -> Rows:
    """Pair by rank within the images that have as many poses in both. The last key leads."""
    is_even = a.per_image == b.per_image
    orders = (np.lexsort((*keys(side), side.poses.image)) for side in (a, b))
    i, j = (rows[is_even[side.poses.image[rows]]] for side, rows in zip((a, b), orders))
    return i, j


def _alike(a: Side, b: Side) -> Rows:
    def rate(i: np.ndarray, j: np.ndarray) -> list[np.ndarray]:
        overlap = iou(a.places.bounds.take(i, axis=1), b.places.bounds.take(j, axis=1))
        # A stray keypoint spoils the overlap, but leaves one extent within the other.
        sizes = a.size[i], b.size[j]
        may_fit = overlap > 0.2 * (np.minimum(*sizes) / np.maximum(*sizes)) ** 4
        i, j, overlap = i[may_fit], j[may_fit], overlap[may_fit]
        oks = similarity(a, b, i, j)
        # The overlap finds a pose whose keypoints are in another order.
        merit = oks + overlap - _CLASS_WEIGHT * (a.poses.category[i] != b.poses.category[j])
        gap = np.tanh(abs(a.poses.score[i] - b.poses.score[j]))
        merit += _SAME_SCORE_BONUS * np.exp(-gap / _SAME_SCORE) - _SCORE_WEIGHT * gap
        return [each[(oks >= _LEAST_OKS) | (overlap >= _LEAST_IOU)] for each in (i, j, merit)]

    is_crowded = np.minimum(a.per_image, b.per_image) > _CROWDED
    # No pose of B has the key -1, so the search passes over the crowded images.
    places = a.places._replace(key=np.where(is_crowded[a.poses.image], -1, a.poses.image))
    found = [map_overlapping(rate, places, b.places, (1 << 20) // a.poses.keypoint_count + 1)]
    found += [rate(*_nearest_in(image, a, b)) for image in np.flatnonzero(is_crowded)]
    i, j, merit = map(np.concatenate, zip(*found))
    order = np.argsort(-merit, kind='stable')
    accepted = order[accept_in_order(i[order], j[order], np.ones(len(order), bool))]
    return i[accepted], j[accepted]


def _nearest_in(image: int, a: Side, b: Side) -> Rows:
    """List each pose of A in one image with the poses of B whose points are nearest to its own."""
    i, j = (np.flatnonzero(side.poses.image == image) for side in (a, b))
    p, q = (
        np.where(np.isnan(each), np.nanmean(each, 1, keepdims=True), each).astype(complex)
        for each in (a.points[i], b.points[j])
    )
    p, q = (np.c_[each.real, each.imag] for each in (p, q))
    # The squared distance, less a term that is the same for all of a row.
    nearest = [
        np.argpartition((q**2).sum(axis=1) - 2 * p[rows] @ q.T, _NEIGHBOURS)[:, :_NEIGHBOURS]
        for rows in row_chunks(len(p), len(q) // 8)
    ]
    return np.repeat(i, _NEIGHBOURS), j[np.concatenate(nearest).ravel()]
