"""The scores that a model should have given, and where its own put the wrong pose first."""

from __future__ import annotations

import numpy as np

from ..metrics.evaluation import Evaluation
from ..metrics.matching import THRESHOLDS
from ..metrics.similarity import Pairs, pair_similarity
from ..metrics.suppression import PoseSimilarity, decay_scores, gaussian
from ..model.geometry import area_of_bounds
from ..model.instances import Predictions
from ..model.ragged import first_best, map_pairs, run_starts

_ORACLE_DECAY = 0.5


def highest_oks(evaluation: Evaluation, poses: Predictions) -> np.ndarray:
    """Each pose's highest OKS with an annotation that is not ignored, however low."""
    truth = evaluation.annotations
    owed = np.flatnonzero(~truth.ignored)

    def measure(pose: np.ndarray, candidate: np.ndarray) -> list[np.ndarray]:
        oks = pair_similarity(poses, truth, pose, owed[candidate], evaluation.skeleton.variances)
        starts = run_starts(pose)
        return [pose[starts], np.maximum.reduceat(oks, starts)]

    rows, values = map_pairs(measure, poses.group, truth.group[owed])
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
