"""Confident poses that no label accounts for."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import Sequence

import numpy as np

from ...diagnosis.definitions import RELATED
from ...metrics.pose_similarity import PoseSimilarity
from ...metrics.similarity import find_pairs
from ...metrics.suppression import suppress
from ...structures.annotations import Annotations
from ...structures.geometry import area_of_bounds
from ...structures.predictions import Predictions
from ...structures.skeleton import Skeleton

# The OKS from which a pose has found a label, and from which two poses are on one object.
_FOUND, _SAME_OBJECT = 0.5, 0.3
# A pose is confident if it outranks this share of the poses that found a label.
_CONFIDENT = 0.2


@dataclass(frozen=True, eq=False)
class Unclaimed:
    """The confident poses of all models that reach no label.

    Attributes:
        poses: Each is scored by the share of its model's true poses that it outranks.
        model: Of each.
        is_apart: Whether it lies on nothing labelled at all, nor on a crowd or an unlabelled box.
    """

    poses: Predictions
    model: np.ndarray
    is_apart: np.ndarray

    @classmethod
    def find(
        cls, annotations: Annotations, models: Sequence[Predictions], skeleton: Skeleton
    ) -> Unclaimed:
        parts, apart = zip(*(_of_model(annotations, poses, skeleton) for poses in models))
        model = np.repeat(np.arange(len(parts)), list(map(len, parts)))
        return cls(Predictions.joined(parts), model, np.concatenate(apart))

    def objects(self, skeleton: Skeleton) -> np.ndarray:
        """The row of one pose for each object that may lack a label, the most confident first."""
        rows = np.flatnonzero(self.is_apart)
        poses = self.poses.take(rows)
        similarity = PoseSimilarity(
            poses, skeleton.variances, area_of_bounds(poses.box_or_own_bounds)
        )
        kept = suppress(
            similarity, np.lexsort((-poses.score, poses.group)), poses.group, _SAME_OBJECT
        )
        return rows[kept[np.argsort(-poses.score[kept], kind='stable')]]


def _of_model(
    annotations: Annotations, poses: Predictions, skeleton: Skeleton
) -> tuple[Predictions, np.ndarray]:
    pairs = find_pairs(poses, annotations, skeleton.variances, RELATED)
    found = pairs.take((pairs.oks >= _FOUND) & ~annotations.ignored[pairs.annotation])
    best = np.full(len(annotations), -np.inf)
    np.maximum.at(best, found.annotation, poses.score[found.prediction])
    true_scores = np.sort(best[np.isfinite(best)])
    rank = np.searchsorted(true_scores, poses.score, 'right') / max(len(true_scores), 1)
    rank[found.prediction] = 0
    rows = np.flatnonzero((rank >= _CONFIDENT) & ~poses.unconfident)
    return replace(poses, score=rank).take(rows), ~np.isin(rows, pairs.prediction)
