"""OKS between two predictions, as NMS measures it."""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np

from ..structures.pairing import Places, map_overlapping
from ..structures.predictions import Predictions
from ..structures.ragged import row_chunks
from .similarity import EPSILON, keypoint_similarity, may_reach, widened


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
        near = np.flatnonzero(self.may_reach(kept, candidate, floor))
        oks: np.ndarray = np.zeros(len(kept), self.stored_as)
        for part in row_chunks(len(near), len(self.variances)):
            pairs = near[part]
            oks[pairs] = self._measure(kept[pairs], candidate[pairs])
        return oks

    def take(self, rows: np.ndarray) -> PoseSimilarity:
        """The same measure among some of the poses."""
        masks = [None if m is None else m[rows] for m in (self.kept_mask, self.candidate_mask)]
        poses, area = self.poses.take(rows), self.area[rows]
        return replace(self, poses=poses, area=area, kept_mask=masks[0], candidate_mask=masks[1])

    def may_reach(self, kept: np.ndarray, candidate: np.ndarray, floor: float) -> np.ndarray:
        a = self.poses.bounds.take(kept, axis=1)
        b = self.poses.bounds.take(candidate, axis=1)
        return may_reach(floor, a, b, self.variances, self._pair_area(kept, candidate))

    def _pair_area(self, kept: np.ndarray, candidate: np.ndarray) -> np.ndarray:
        if self.mean_area:
            return self.area[kept] / 2 + self.area[candidate] / 2
        return self.area[kept]

    def _measure(self, kept: np.ndarray, candidate: np.ndarray) -> np.ndarray:
        dx = self.poses.x.take(candidate, axis=0)
        dy = self.poses.y.take(candidate, axis=0)
        dx -= self.poses.x.take(kept, axis=0)
        dy -= self.poses.y.take(kept, axis=0)
        ks = keypoint_similarity(dx, dy, self.variances, self._pair_area(kept, candidate)[:, None])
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
        left = Places(group, bounds).take(kept)
        right = Places(group, others).take(by_group)
        return map_overlapping(measure, left, right)
