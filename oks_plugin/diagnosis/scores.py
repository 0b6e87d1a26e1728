"""The scores that a model should have given, and where its own put the wrong pose first."""

from __future__ import annotations

import numpy as np

from ..metrics.evaluation import Evaluation
from ..metrics.matching import THRESHOLDS
from ..metrics.similarity import Pairs, pair_similarity, within_reach
from ..metrics.suppression import PoseSimilarity, decay_scores, gaussian
from ..model.geometry import area_of_bounds
from ..model.predictions import Predictions
from ..model.ragged import first_best, map_overlapping, run_starts

_ORACLE_DECAY = 0.5
# In a crowd, an OKS below this may be taken as 0.
_FAINTEST = 1e-12
_PLAIN = 1e-3


def highest_oks(evaluation: Evaluation, poses: Predictions) -> np.ndarray:
    """Each pose's highest OKS with an annotation that is not ignored, however low."""
    highest = _highest_within_reach(evaluation, poses, _PLAIN)
    # In a crowd, the reach of the faintest OKS takes in most of the image.
    rest = np.flatnonzero(highest < _PLAIN)
    highest[rest] = _highest_within_reach(evaluation, poses.take(rest), _FAINTEST)
    return highest


def _highest_within_reach(evaluation: Evaluation, poses: Predictions, floor: float) -> np.ndarray:
    truth = evaluation.annotations
    owed = np.flatnonzero(~truth.ignored)

    def measure(pose: np.ndarray, candidate: np.ndarray) -> list[np.ndarray]:
        oks = pair_similarity(poses, truth, pose, owed[candidate], evaluation.skeleton.variances)
        starts = run_starts(pose)
        return [pose[starts], np.maximum.reduceat(oks, starts)]

    group, bounds = within_reach(truth, floor, evaluation.skeleton.variances)
    rows, values = map_overlapping(
        measure, (poses.group, poses.bounds), (group[owed], bounds[:, owed])
    )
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
