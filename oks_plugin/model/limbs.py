"""Limbs and sides for a skeleton that states none."""

from __future__ import annotations

import numpy as np

from .annotations import Annotations
from .ragged import evenly
from .skeleton import Skeleton

LEFT, MIDDLE, RIGHT = -1, 0, 1
_DISTANCES_SAMPLED = 1_000_000
# Beyond this, keypoints outline a shape, and a tree through them would only mislead.
_LARGEST_TREE = 40


def typical_distances(truth: Annotations) -> np.ndarray:
    """(K, K), the mean in roots of the area. Infinite for keypoints never labelled together."""
    rows = np.flatnonzero(~truth.ignored & (truth.area > 0))
    sample = truth.take(rows[evenly(len(rows) * truth.keypoint_count**2, _DISTANCES_SAMPLED)])
    points = sample.points / np.sqrt(sample.area)[:, None]
    distance = abs(points[:, :, None] - points[:, None])
    count = (~np.isnan(distance)).sum(axis=0)
    return np.where(count > 0, np.nansum(distance, axis=0) / count.clip(1), np.inf)


def limbs_of(skeleton: Skeleton, truth: Annotations) -> list[tuple[int, int]]:
    """The skeleton's own, or else the shortest tree through the labels."""
    if skeleton.limbs or len(skeleton) > _LARGEST_TREE:
        return list(skeleton.limbs)
    from scipy.sparse.csgraph import minimum_spanning_tree  # SciPy is slow to import.

    distance, side = typical_distances(truth), sides_of(skeleton)
    can_join = np.isfinite(distance) & (side[:, None] * side >= 0)
    # To SciPy, 0 is no edge. Adding 1 to all lengths leaves the shortest tree as it is.
    ends = minimum_spanning_tree(np.where(can_join, distance + 1, 0)).nonzero()
    return list(zip(*(each.tolist() for each in ends)))


def sides_of(skeleton: Skeleton) -> np.ndarray:
    """(K,), `LEFT`, `MIDDLE` or `RIGHT`. Unless names tell, a pair's first is left."""
    sides = np.sign(np.arange(len(skeleton)) - skeleton.mirror)
    for k, (name, other) in enumerate(
        zip(skeleton.names, np.take(skeleton.names, skeleton.mirror))
    ):
        letters = next((a + b for a, b in zip(name.lower(), other.lower()) if a != b), '')
        sides[k] = dict(lr=LEFT, rl=RIGHT).get(letters, sides[k])
    return sides
