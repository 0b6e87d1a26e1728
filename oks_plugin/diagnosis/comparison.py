"""Paired differences between two models on the same annotations."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from ..metrics.bootstrap import interval
from ..metrics.matching import AT_75, holds_at
from .classes import CLASSES, UNLABELLED
from .result import Diagnosis


@dataclass(frozen=True)
class Difference:
    """One figure of both models, and the 95% interval of b - a over the same resampled images."""

    a: float
    b: float
    low: float
    high: float

    @property
    def delta(self) -> float:
        return self.b - self.a

    @property
    def is_clear(self) -> bool:
        return self.low > 0 or self.high < 0


@dataclass(frozen=True, eq=False)
class Comparison:
    """How model b differs from model a.

    Attributes:
        overall: AP, the class shares and the gains, under the metric's keys.
        keypoints: The mean ks of each.
        fixed: The annotations that b finds at OKS 0.75 and a does not.
        broken: The reverse.
    """

    a: Diagnosis
    b: Diagnosis
    overall: dict[str, Difference]
    keypoints: list[Difference]
    fixed: np.ndarray
    broken: np.ndarray


def compare(a: Diagnosis, b: Diagnosis) -> Comparison:
    (first, first_resampled), (second, second_resampled) = _figures(a), _figures(b)
    overall = {
        key: Difference(first[key], second[key], *interval(second_resampled[key] - values).tolist())
        for key, values in first_resampled.items()
    }
    intervals = interval(_resampled_mean_ks(b) - _resampled_mean_ks(a))
    keypoints = [Difference(*row) for row in np.c_[a.mean_ks, b.mean_ks, intervals].tolist()]
    in_a, in_b = (holds_at(model.evaluation.baseline.found, AT_75) for model in (a, b))
    return Comparison(
        a, b, overall, keypoints, np.flatnonzero(in_b > in_a), np.flatnonzero(in_a > in_b)
    )


def _figures(model: Diagnosis) -> tuple[dict[str, float], dict[str, np.ndarray]]:
    resampled = {'AP': model.resampled_ap, **dict(zip(CLASSES, model.resampled_shares.T))}
    resampled.update({f'gain_{step}': gains for step, gains in model.resampled_gains.items()})
    return {'AP': model.evaluation.baseline.curves.ap, **model.metrics}, resampled


def _resampled_mean_ks(model: Diagnosis) -> np.ndarray:
    classes = model.classes
    image = model.evaluation.annotations.image[classes.pairs.annotation]
    judged = classes.label != UNLABELLED
    total, count = (model.bootstrap.sums(image, each) for each in (classes.ks * judged, judged))
    return total / np.where(count, count, np.nan)
