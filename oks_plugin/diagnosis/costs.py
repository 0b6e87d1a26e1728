"""What each false pose costs, and which pose is nearest to an object that has none."""

from __future__ import annotations

import numpy as np

from ..metrics.evaluation import Matches
from ..metrics.matching import THRESHOLDS, holds_at
from ..metrics.similarity import pair_similarity
from ..structures.annotations import Annotations
from ..structures.pairing import map_pairs
from ..structures.predictions import Predictions
from ..structures.ragged import CHUNK, first_best, run_starts


def false_positive_costs(matches: Matches) -> np.ndarray:
    """(poses,), the AP that deleting each alone would add, but for the curves' interpolation.

    It lifts every hit below it by one place, from a precision of h / n to h / (n - 1).
    """
    costs, positives = np.zeros(len(matches.predictions)), matches.positives_by_category()
    category = matches.predictions.category[matches.order]
    for rows in np.split(matches.order, run_starts(category)[1:]) if len(category) else ():
        weight = len(THRESHOLDS) * np.count_nonzero(positives)
        weight *= positives[matches.predictions.category[rows[0]]]
        for threshold in range(len(THRESHOLDS)) if weight else ():
            hit = holds_at(matches.true_positive[rows], threshold)
            false = holds_at(matches.false_positive[rows], threshold)
            place = np.cumsum(hit | false)
            lifted = hit * np.cumsum(hit) / (place * (place - 1.0)).clip(1)
            costs[rows] += false * np.cumsum(lifted[::-1])[::-1] / weight
    return costs


def nearest_poses(
    objects: Annotations, poses: Predictions, variances: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Each (objects,): the row of the most similar pose in its image, or -1, and their OKS."""
    by_image = np.argsort(poses.image, kind='stable')

    def nearest(i: np.ndarray, j: np.ndarray) -> list[np.ndarray]:
        j = by_image[j]
        oks = pair_similarity(poses, objects, j, i, variances)
        gap = abs(poses.bounds[:, j] - objects.bounds[:, i]).sum(axis=0)
        # Where nothing is similar, the distance decides.
        best = first_best(np.where(oks > 0.01, oks, -np.nan_to_num(gap, nan=np.inf)), run_starts(i))
        return [i[best], j[best], oks[best]]

    row, oks = np.full(len(objects), -1), np.full(len(objects), np.nan)
    budget = CHUNK // objects.keypoint_count + 1
    found, pose, similarity = map_pairs(nearest, objects.image, poses.image[by_image], budget)
    row[found], oks[found] = pose, similarity
    return row, oks
