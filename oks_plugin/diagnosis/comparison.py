"""Paired differences between models on the same annotations."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property
from typing import Sequence

import numpy as np

from ..metrics.matching import AT_75, holds_at
from ..metrics.resampling import ERROR_RATE, Resampling, t_margin
from .causes import CAUSES
from .classes import CLASSES, UNLABELLED
from .gains import perfect_without_positives
from .oks import OKSDiagnosis

LOSS_KEYS = [f'loss_{cause}' for cause in CAUSES]
# A budget is too costly to resample hundreds of times, so folds of the units are left out in turn.
_JACKKNIFE_FOLDS = 10
_ROUNDING = 1e-12


@dataclass(frozen=True)
class Difference:
    """One figure of two models, and the interval of b - a. It is NaN on too few images."""

    a: float
    b: float
    low: float = np.nan
    high: float = np.nan

    @property
    def delta(self) -> float:
        return self.b - self.a

    @property
    def is_clear(self) -> bool:
        return bool(self.low > _ROUNDING or self.high < -_ROUNDING)


@dataclass(frozen=True, eq=False)
class ModelRuns:
    """One or more training runs under one name.

    Attributes:
        figures: The metrics of each run.
        training_ap: Their mean AP on the training frames, if those were left out.
    """

    name: str
    runs: Sequence[OKSDiagnosis]
    figures: Sequence[dict[str, float]]
    training_ap: float | None = None

    @cached_property
    def metrics(self) -> dict[str, float]:
        return {key: float(np.mean(self.values(key))) for key in self.figures[0]}

    def values(self, key: str) -> list[float]:
        return [each[key] for each in self.figures]

    def spread(self, key: str) -> float:
        """The standard deviation between runs."""
        return float(np.std(self.values(key), ddof=1)) if len(self.runs) > 1 else np.nan

    @cached_property
    def resampled_ap(self) -> np.ndarray:
        return np.mean([run.resampled_score for run in self.runs], axis=0)

    @property
    def interval(self) -> np.ndarray | None:
        first = self.runs[0]
        if not first.units.allow_intervals:
            return None
        return first.resampling.interval(self.metrics['AP'], self.resampled_ap).clip(0, 1)

    @cached_property
    def jackknife(self) -> Resampling:
        return Resampling.jackknife(self.runs[0].units, _JACKKNIFE_FOLDS)

    @cached_property
    def jackknifed_losses(self) -> np.ndarray:
        """(folds, causes), each without one fold."""
        budgets = [
            [run.budget_on(drawn > 0) for drawn in self.jackknife.image_draws] for run in self.runs
        ]
        losses = [[[budget[cause] for cause in CAUSES] for budget in run] for run in budgets]
        return np.mean(losses, axis=0)


def differences_from_first(models: Sequence[ModelRuns]) -> list[dict[str, Difference]]:
    """For each later model, AP and the losses. Intervals widen with the number of models."""
    return [
        {'AP': ap_difference(models, model), **_loss_differences(models, model)}
        for model in models[1:]
    ]


def ap_difference(models: Sequence[ModelRuns], model: ModelRuns) -> Difference:
    """Of one of `models` from the first."""
    resampling = model.runs[0].resampling
    variance = float(resampling.variance(model.resampled_ap - models[0].resampled_ap))
    return _difference(models, model, 'AP', variance, resampling.freedom, ERROR_RATE)


def _loss_differences(models: Sequence[ModelRuns], model: ModelRuns) -> dict[str, Difference]:
    variances = np.full(len(LOSS_KEYS), np.nan)
    if model.jackknife.units.allow_intervals:
        variances = model.jackknife.variance(model.jackknifed_losses - models[0].jackknifed_losses)
    error_rate = ERROR_RATE / len(LOSS_KEYS)
    return {
        key: _difference(models, model, key, variance, model.jackknife.freedom, error_rate)
        for key, variance in zip(LOSS_KEYS, variances)
    }


def _difference(
    models: Sequence[ModelRuns],
    model: ModelRuns,
    key: str,
    variance: float,
    freedom: float,
    error_rate: float,
) -> Difference:
    """`variance` and `freedom` are those over units. The spread between runs is added here."""
    first = models[0]
    a, b = first.metrics[key], model.metrics[key]
    if not first.runs[0].units.allow_intervals:
        return Difference(a, b)
    run_freedom = max(sum(len(each.runs) - 1 for each in models), 1)
    squares = sum(float(np.var(each.values(key))) * len(each.runs) for each in models)
    of_runs = squares / run_freedom * (1 / len(first.runs) + 1 / len(model.runs))
    if (total := variance + of_runs) <= _ROUNDING**2:
        return Difference(a, b, b - a, b - a)
    # Satterthwaite's degrees of freedom, for a sum of two estimated variances.
    freedom = total**2 / (variance**2 / freedom + of_runs**2 / run_freedom)
    margin = float(t_margin(total, freedom, error_rate / (len(models) - 1)))
    return Difference(a, b, b - a - margin, b - a + margin)


@dataclass(frozen=True, eq=False)
class Details:
    """What is told of two files only.

    Attributes:
        overall: The class shares and the gains, under the metric's keys.
        keypoints: The mean ks of each.
        fixed: The annotations that b finds at OKS 0.75 and a does not.
        broken: The reverse.
    """

    overall: dict[str, Difference]
    keypoints: list[Difference]
    fixed: np.ndarray
    broken: np.ndarray


def compare_in_detail(a: OKSDiagnosis, b: OKSDiagnosis) -> Details:
    return Details(_overall_differences(a, b), keypoint_differences(a, b), *fixed_and_broken(a, b))


def fixed_and_broken(a: OKSDiagnosis, b: OKSDiagnosis) -> tuple[np.ndarray, np.ndarray]:
    in_a, in_b = (holds_at(run.evaluation.baseline.found, AT_75) for run in (a, b))
    return np.flatnonzero(in_b > in_a), np.flatnonzero(in_a > in_b)


def _overall_differences(a: OKSDiagnosis, b: OKSDiagnosis) -> dict[str, Difference]:
    """The error rate is shared among them, so that all intervals hold together."""
    first, second = _resampled_figures(a), _resampled_figures(b)
    differences = {}
    for key in first:
        figures = a.metrics[key], b.metrics[key]
        interval = a.resampling.interval(
            figures[1] - figures[0], second[key] - first[key], ERROR_RATE / len(first)
        )
        differences[key] = Difference(*figures, *interval.tolist())
    return differences


def keypoint_differences(a: OKSDiagnosis, b: OKSDiagnosis) -> list[Difference]:
    """Of the mean ks. The keypoints that both models were judged on share the error rate."""
    (first, freedom_a), (second, freedom_b) = _resampled_mean_ks(a), _resampled_mean_ks(b)
    freedom = np.minimum(freedom_a, freedom_b)
    error_rate = ERROR_RATE / max(np.count_nonzero(~np.isnan(freedom)), 1)
    intervals = a.resampling.interval(b.mean_ks - a.mean_ks, second - first, error_rate, freedom)
    return [Difference(*row) for row in np.c_[a.mean_ks, b.mean_ks, intervals].tolist()]


def _resampled_figures(run: OKSDiagnosis) -> dict[str, np.ndarray]:
    gains = {
        f'gain_{step}': perfect_without_positives(run.resampling.ap(matches)) - run.resampled_score
        for step, matches in run.gains.alone.items()
    }
    return {**dict(zip(CLASSES, run.resampled_shares.T)), **gains}


def _resampled_mean_ks(run: OKSDiagnosis) -> tuple[np.ndarray, np.ndarray]:
    """(resamples, K), and each keypoint's degrees of freedom."""
    classes, resampling = run.classes, run.resampling
    image = run.annotations.image[classes.pairs.annotation]
    judged = classes.label != UNLABELLED
    means = resampling.means(image, classes.ks * judged, judged)
    return means, resampling.freedom_by_column(image, judged)
