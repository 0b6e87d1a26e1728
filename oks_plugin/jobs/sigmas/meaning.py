"""What a set of sigmas asks of a model: in pixels, in AP, and against a human labeller."""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np

from ...diagnosis.classes import associate
from ...diagnosis.definitions import RELATED, ErrorDefinitions
from ...metrics.evaluation import Evaluation
from ...metrics.labeller import second_labeller_ap
from ...metrics.similarity import distance_at
from ...structures.predictions import Predictions
from ...structures.sources import GroundTruth

SIZE_PERCENTILES = {'small': 10, 'median': 50, 'large': 90}
KS_LEVELS = ErrorDefinitions().ks_limits[::-1]


@dataclass(frozen=True, eq=False)
class SigmaMeaning:
    """The sigmas in use, explained.

    Attributes:
        areas: Of a small, a median and a large instance.
        tolerance: (keypoints, those sizes, `KS_LEVELS`) in pixels.
        labeller_oks: The mean OKS of a second labeller under the Gaussian model.
        labeller_ap: And the AP, with scores that say nothing about quality.
        ap_by_factor: A model's AP with all sigmas multiplied by each factor.
        spread: For each keypoint, the model's error as a multiple of the labeller's.
    """

    areas: np.ndarray
    tolerance: np.ndarray
    labeller_oks: float
    labeller_ap: float
    ap_by_factor: dict[float, float] | None = None
    spread: np.ndarray | None = None


def expected_ks(spread: float, sigma: float, area: float) -> float:
    """The mean ks under Gaussian error with this standard deviation on each axis."""
    return 1 / (1 + spread**2 / (area * (2 * sigma) ** 2))


def explain_sigmas(truth: GroundTruth, predictions: Predictions | None) -> SigmaMeaning:
    annotations, skeleton = truth.annotations, truth.skeleton
    areas = np.percentile(annotations.area[~annotations.ignored], list(SIZE_PERCENTILES.values()))
    meaning = SigmaMeaning(
        areas,
        distance_at(np.array(KS_LEVELS), skeleton.variances[:, None, None], areas[:, None]),
        # σ² = E[d² / area] is the sum over two axes.
        expected_ks(spread=np.sqrt(1 / 2), sigma=1, area=1),
        second_labeller_ap(annotations, skeleton, truth.protocol),
    )
    if predictions is None:
        return meaning
    ap_by_factor = {f: _evaluate(truth, predictions, f).baseline.curves.ap for f in (0.5, 1.0, 2.0)}
    return replace(
        meaning, ap_by_factor=ap_by_factor, spread=_spread(_evaluate(truth, predictions))
    )


def _evaluate(truth: GroundTruth, predictions: Predictions, factor: float = 1) -> Evaluation:
    skeleton = replace(truth.skeleton, sigmas=truth.skeleton.sigmas * factor)
    return Evaluation(truth.annotations, predictions, skeleton, truth.protocol, RELATED)


def _spread(evaluation: Evaluation) -> np.ndarray:
    """The spread rests on medians, as a few gross misses would swamp a mean."""
    pairs = associate(evaluation, 'greedy')
    poses = evaluation.predictions.take(pairs.prediction)
    annotations = evaluation.annotations.take(pairs.annotation)
    error = (
        np.hypot(poses.x - annotations.x, poses.y - annotations.y)
        / np.sqrt(annotations.area.clip(1e-12))[:, None]
    )
    usable = annotations.labelled & ~np.isnan(error)
    medians = [np.median(e[u]) if u.any() else np.nan for e, u in zip(error.T, usable.T)]
    return np.array(medians) / (evaluation.skeleton.sigmas * np.sqrt(np.log(2)))
