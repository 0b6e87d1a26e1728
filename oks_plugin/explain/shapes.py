"""Pairs poses with objects by their shapes, for poses that lie nowhere near their labels."""

from __future__ import annotations

import numpy as np

from ..metrics.similarity import RowPairs
from ..structures.pairing import map_pairs
from ..structures.ragged import CHUNK, first_best, run_starts
from .case import Case
from .paired import within_reach

_MOST_OBJECTS, _COMPARISONS = 300, 300_000
_TINY = 1e-30


def sample_objects(case: Case, cost: int, budget: int) -> np.ndarray:
    """The rows of as many objects as can be held against their images' poses, at `cost` a pair."""
    labels = case.labels
    rows = np.random.default_rng(0).permutation(np.flatnonzero(~labels.ignored))[:_MOST_OBJECTS]
    poses = np.bincount(case.poses.group, minlength=labels.group.max() + 1)[labels.group[rows]]
    return np.sort(rows[(np.cumsum(poses) - poses) * cost < budget])


def pairs_by_shape(case: Case) -> RowPairs:
    """Each object gets the pose that is most like it, but for a shift and a scale in x and y."""
    objects = sample_objects(case, len(case.skeleton), _COMPARISONS)
    by_group = np.argsort(case.poses.group, kind='stable')
    labels, points = within_reach(case.labels.points), within_reach(case.poses.placed_points)

    def most_alike(i: np.ndarray, j: np.ndarray) -> list[np.ndarray]:
        annotation, pose = objects[i], by_group[j]
        best = first_best(abs_correlation(labels[annotation], points[pose]), run_starts(i))
        return [pose[best], annotation[best]]

    groups = case.labels.group[objects], case.poses.group[by_group]
    return RowPairs(*map_pairs(most_alike, *groups, CHUNK // len(case.skeleton) + 1))


def abs_correlation(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    """(rows,), the mean over x and y of two (rows, points) sets, in the points that both have."""
    shared = ~np.isnan(a + b)
    a, b = (np.where(shared, np.stack([each.real, each.imag]), 0) for each in (a, b))
    count = shared.sum(axis=1, keepdims=True).clip(1)
    a, b = (shared * (each - each.sum(axis=2, keepdims=True) / count) for each in (a, b))
    aa, ab, bb = ((p * q).sum(axis=2) for p, q in ((a, a), (a, b), (b, b)))
    return abs(ab / np.sqrt(aa * bb).clip(_TINY)).mean(axis=0)
