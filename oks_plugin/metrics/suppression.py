"""Similarity between predictions, and greedy suppression, in all images at once."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Callable

import numpy as np

from ..model.predictions import Predictions
from ..model.ragged import (
    chunks,
    first_best,
    in_parallel,
    map_overlapping,
    row_chunks,
    run_sizes,
    run_starts,
)
from .similarity import EPSILON, keypoint_similarity, may_reach, widened

# Below this OKS a Gaussian decay rounds to exactly 1.
NEGLIGIBLE = 1e-9
_POSES_PER_CHUNK = 1 << 15


@dataclass(frozen=True, eq=False)
class PoseSimilarity:
    """The OKS of a candidate pose with a kept one.

    Attributes:
        area: The scale of each pose.
        mean_area: Whether to use the mean of both areas, and not the kept pose's.
        kept_mask: Which keypoints count, or how much, when a pose is the kept one. None is all.
        candidate_mask: Likewise when it is the candidate.
        stored_as: The precision that results are rounded to.
    """

    poses: Predictions
    variances: np.ndarray
    area: np.ndarray
    mean_area: bool = False
    kept_mask: np.ndarray | None = None
    candidate_mask: np.ndarray | None = None
    stored_as: type = np.float64

    def __call__(self, kept: np.ndarray, candidate: np.ndarray, floor: float = 0) -> np.ndarray:
        """The OKS of each pair of rows. One below `floor` may be given as 0."""
        area = self.area[kept]
        if self.mean_area:
            area = area / 2 + self.area[candidate] / 2
        a, b = self.poses.bounds.take(kept, axis=1), self.poses.bounds.take(candidate, axis=1)
        near = np.flatnonzero(may_reach(floor, a, b, self.variances, area))
        oks: np.ndarray = np.zeros(len(kept), self.stored_as)
        for part in row_chunks(len(near), len(self.variances)):
            pairs = near[part]
            oks[pairs] = self._measure(kept[pairs], candidate[pairs], area[pairs])
        return oks

    def _measure(self, kept: np.ndarray, candidate: np.ndarray, area: np.ndarray) -> np.ndarray:
        dx, dy = self.poses.x.take(candidate, axis=0), self.poses.y.take(candidate, axis=0)
        dx -= self.poses.x.take(kept, axis=0)
        dy -= self.poses.y.take(kept, axis=0)
        ks = keypoint_similarity(dx, dy, self.variances, area[:, None])
        masks = [
            mask.take(rows, axis=0)
            for mask, rows in ((self.kept_mask, kept), (self.candidate_mask, candidate))
            if mask is not None
        ]
        if not masks:
            return ks.sum(axis=1) / ks.shape[1]
        weight = masks[0] if len(masks) == 1 else masks[0] * masks[1]
        return (ks * weight).sum(axis=1) / np.maximum(weight.sum(axis=1), EPSILON)

    def neighbours(self, group: np.ndarray, kept: np.ndarray, above: float) -> list[np.ndarray]:
        """Position in `kept`, row and OKS of the other poses that are more similar than `above`."""
        by_group = np.argsort(group, kind='stable')

        def measure(left: np.ndarray, right: np.ndarray) -> list[np.ndarray]:
            pose, other = kept[left], by_group[right]
            oks = self(pose, other, above)
            close = np.flatnonzero((oks > above) & (pose != other))
            return [left[close], other[close], oks[close]]

        # The mean of two areas reaches no further than both of them together.
        bounds = widened(self.poses.bounds, above, self.variances, self.area)
        others = bounds if self.mean_area else self.poses.bounds
        return map_overlapping(
            measure, (group[kept], bounds[:, kept]), (group[by_group], others[:, by_group])
        )


def suppress(
    similarity: PoseSimilarity, order: np.ndarray, group: np.ndarray, threshold: float
) -> np.ndarray:
    """Hard NMS: the rows that are kept. `order` lists all rows by group and then by priority."""

    def run(alive: np.ndarray) -> list[np.ndarray]:
        picks = []
        while len(alive):
            starts = run_starts(group[alive])
            picks.append(alive[starts])
            leaders = np.repeat(picks[-1], run_sizes(starts, len(alive)) - 1)
            alive = np.delete(alive, starts)
            alive = alive[similarity(leaders, alive, threshold) <= threshold]
        return picks

    return _pick_in_chunks(run, order, group)


def decay_scores(
    similarity: PoseSimilarity,
    order: np.ndarray,
    group: np.ndarray,
    scores: np.ndarray,
    factor: Callable[[np.ndarray], np.ndarray],
    floor: float = NEGLIGIBLE,
    limit: float = np.inf,
) -> tuple[np.ndarray, np.ndarray]:
    """Soft NMS: up to `limit` rows a group in the order of their picking, and all rows' scores.

    `order` lists all rows by group, and decides ties. `factor` is 1 for an OKS below `floor`.
    """
    scores = scores.copy()

    def run(alive: np.ndarray) -> list[np.ndarray]:
        picks: list[np.ndarray] = []
        while len(alive) and len(picks) < limit:
            starts = run_starts(group[alive])
            best = first_best(scores[alive], starts)
            picks.append(alive[best])
            leaders = np.repeat(picks[-1], run_sizes(starts, len(alive)) - 1)
            alive = np.delete(alive, best)
            scores[alive] *= factor(similarity(leaders, alive, floor))
        return picks

    return _pick_in_chunks(run, order, group), scores


def gaussian(decay: float) -> Callable[[np.ndarray], np.ndarray]:
    return lambda oks: np.exp(-(oks**2) / decay)


def _pick_in_chunks(
    run: Callable[[np.ndarray], list[np.ndarray]], order: np.ndarray, group: np.ndarray
) -> np.ndarray:
    """Call `run` on chunks of whole groups, and sort what it picks in each step by group."""
    edges = np.append(run_starts(group[order]), len(order))
    parts = [
        order[edges[part.start] : edges[part.stop]]
        for part in chunks(np.diff(edges), _POSES_PER_CHUNK)
    ]
    steps = [step for picks in in_parallel(run, parts) for step in picks]
    picked = np.concatenate([order[:0], *steps])
    return picked[np.argsort(group[picked], kind='stable')]
