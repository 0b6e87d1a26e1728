"""The scores that a model should have given, and where its own put the wrong pose first."""

from __future__ import annotations

import numpy as np

from ...metrics.evaluation import Evaluation
from ...metrics.matching import THRESHOLDS
from ...metrics.pose_similarity import PoseSimilarity
from ...metrics.similarity import FAINTEST, Pairs, map_near_pairs, pair_similarity
from ...metrics.suppression import decay_scores, gaussian
from ...structures.annotations import Annotations
from ...structures.geometry import area_of_bounds
from ...structures.pairing import has_large_group
from ...structures.predictions import Predictions
from ...structures.ragged import first_best, run_starts

_ORACLE_DECAY = 0.5
# Among many objects, the search for each pose's best annotation widens only until it has one.
_FLOORS = (1e-3, 1e-24, FAINTEST)


def highest_oks(evaluation: Evaluation, poses: Predictions) -> np.ndarray:
    """Each pose gets its highest OKS with an annotation that is not ignored, however low."""
    annotations = evaluation.annotations.without(evaluation.annotations.ignored)
    variances = evaluation.skeleton.variances
    if not has_large_group(evaluation.annotations.group):
        return _highest_within_reach(poses, annotations, variances, FAINTEST)
    highest, rest = np.zeros(len(poses)), np.arange(len(poses))
    for floor in _FLOORS:
        highest[rest] = _highest_within_reach(poses.take(rest), annotations, variances, floor)
        rest = rest[highest[rest] < floor]
    return highest


def _highest_within_reach(
    poses: Predictions, annotations: Annotations, variances: np.ndarray, floor: float
) -> np.ndarray:
    def measure(pose: np.ndarray, annotation: np.ndarray) -> list[np.ndarray]:
        oks = pair_similarity(poses, annotations, pose, annotation, variances)
        starts = run_starts(pose)
        return [pose[starts], np.maximum.reduceat(oks, starts)]

    rows, values = map_near_pairs(measure, poses.places, annotations, variances, floor)
    highest = np.zeros(len(poses))
    highest[rows] = values
    return highest


def oracle_scores(evaluation: Evaluation, poses: Predictions, with_nms: bool) -> np.ndarray:
    scores = highest_oks(evaluation, poses)
    if not with_nms:
        return scores
    area = area_of_bounds(poses.bounds)
    similarity = PoseSimilarity(poses, evaluation.skeleton.variances, area, mean_area=True)
    # A score of 0 is picked last and cannot fall, so those poses need no comparing.
    order = np.flatnonzero(scores > 0)
    return decay_scores(similarity, order, poses.group, scores, gaussian(_ORACLE_DECAY))[1]


def scoring_errors(evaluation: Evaluation) -> tuple[Pairs, Pairs]:
    """The best-scored and the best-located nearby pose of each annotation where they differ."""
    pairs = evaluation.pairs
    pairs = pairs.take(
        (pairs.oks >= THRESHOLDS[0]) & ~evaluation.annotations.ignored[pairs.annotation]
    )
    pairs = pairs.take(np.argsort(pairs.annotation, kind='stable'))
    best_scored = run_starts(pairs.annotation)
    best_located = first_best(pairs.oks, best_scored)
    differ = best_scored != best_located
    return pairs.take(best_scored[differ]), pairs.take(best_located[differ])
