"""Paired differences between models on the same annotations."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property
from typing import Sequence

import numpy as np

from ..metrics.bootstrap import interval
from ..metrics.matching import AT_75, holds_at
from .causes import CAUSES
from .classes import CLASSES, UNLABELLED
from .gains import perfect_if_nothing_owed
from .oks import OKSDiagnosis

LOSS_KEYS = [f'loss_{cause}' for cause in CAUSES]
_ERROR_RATE = 0.05
# A budget is too costly to resample hundreds of times, so parts of the images are left out in turn.
_JACKKNIFE_PARTS = 10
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
class Model:
    """One or more training runs under one name. `figures` has a dict of metrics for each."""

    name: str
    runs: Sequence[OKSDiagnosis]
    figures: Sequence[dict[str, float]]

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
        return interval(self.resampled_ap) if self.runs[0].has_enough_images else None

    @cached_property
    def jackknifed_losses(self) -> np.ndarray:
        """(parts, causes), each without one part of the images."""
        truth = self.runs[0].annotations
        labelled = np.bincount(truth.image, ~truth.ignored, len(truth.catalogue.image_ids)) > 0
        part = np.argsort(np.argsort(labelled, kind='stable')) % _JACKKNIFE_PARTS
        budgets = [
            [list(run.budget_on(part != i).values()) for i in range(_JACKKNIFE_PARTS)]
            for run in self.runs
        ]
        return np.mean(budgets, axis=0)


def differences_from_first(models: Sequence[Model]) -> list[dict[str, Difference]]:
    """For each later model, AP and the losses. Intervals widen with the number of models."""
    first, error_rate = models[0], _ERROR_RATE / (len(models) - 1)
    run_freedom = sum(len(model.runs) - 1 for model in models)

    def difference(model: Model, key: str, variance: float, freedom: float) -> Difference:
        from scipy.special import stdtrit  # SciPy is slow to import.

        a, b = first.metrics[key], model.metrics[key]
        squares = sum(float(np.var(m.values(key))) * len(m.runs) for m in models)
        of_runs = squares / max(run_freedom, 1) * (1 / len(first.runs) + 1 / len(model.runs))
        if (total := variance + of_runs) <= _ROUNDING**2:
            return Difference(a, b, b - a, b - a)
        # Satterthwaite's degrees of freedom, for a sum of two estimated variances.
        freedom = total**2 / (variance**2 / freedom + of_runs**2 / max(run_freedom, 1))
        rate = error_rate if key == 'AP' else error_rate / len(LOSS_KEYS)
        margin = stdtrit(freedom, 1 - rate / 2) * np.sqrt(total)
        return Difference(a, b, b - a - margin, b - a + margin)

    def against_first(model: Model) -> dict[str, Difference]:
        if not first.runs[0].has_enough_images:
            return {k: Difference(first.metrics[k], model.metrics[k]) for k in ('AP', *LOSS_KEYS)}
        resampled = model.resampled_ap - first.resampled_ap
        if len(models) == 2 and not run_freedom:
            ap = Difference(first.metrics['AP'], model.metrics['AP'], *interval(resampled).tolist())
        else:
            images = len(first.runs[0].annotations.catalogue.image_ids)
            ap = difference(model, 'AP', np.nanvar(resampled), images - 1)
        freedom = _JACKKNIFE_PARTS - 1
        variances = freedom * np.var(model.jackknifed_losses - first.jackknifed_losses, axis=0)
        return {
            'AP': ap,
            **{k: difference(model, k, v, freedom) for k, v in zip(LOSS_KEYS, variances)},
        }

    return [against_first(model) for model in models[1:]]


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


def details_of(a: OKSDiagnosis, b: OKSDiagnosis) -> Details:
    def between(resampled: np.ndarray) -> np.ndarray:
        return interval(resampled) + (0 if a.has_enough_images else np.nan)

    first, second = _resampled_figures(a), _resampled_figures(b)
    overall = {
        key: Difference(a.metrics[key], b.metrics[key], *between(second[key] - first[key]).tolist())
        for key in first
    }
    intervals = between(_resampled_mean_ks(b) - _resampled_mean_ks(a))
    keypoints = [Difference(*row) for row in np.c_[a.mean_ks, b.mean_ks, intervals].tolist()]
    return Details(overall, keypoints, *fixed_and_broken(a, b))


def fixed_and_broken(a: OKSDiagnosis, b: OKSDiagnosis) -> tuple[np.ndarray, np.ndarray]:
    in_a, in_b = (holds_at(run.evaluation.baseline.found, AT_75) for run in (a, b))
    return np.flatnonzero(in_b > in_a), np.flatnonzero(in_a > in_b)


def _resampled_figures(run: OKSDiagnosis) -> dict[str, np.ndarray]:
    gains = {
        f'gain_{step}': perfect_if_nothing_owed(run.bootstrap.ap(outcome)) - run.resampled_score
        for step, outcome in run.gains.alone.items()
    }
    return {**dict(zip(CLASSES, run.resampled_shares.T)), **gains}


def _resampled_mean_ks(run: OKSDiagnosis) -> np.ndarray:
    classes = run.classes
    image = run.annotations.image[classes.pairs.annotation]
    judged = classes.label != UNLABELLED
    total, count = (run.bootstrap.sums(image, each) for each in (classes.ks * judged, judged))
    return total / np.where(count, count, np.nan)
