"""Paired differences between models on the same annotations."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Protocol, Sequence

import numpy as np

from ...diagnosis.base import Diagnosis
from ...diagnosis.classes import CLASSES, UNLABELLED
from ...diagnosis.oks import OKSDiagnosis
from ...diagnosis.paper.gains import perfect_without_positives
from ...metrics.matching import AT_75, holds_at
from ...metrics.resampling import ERROR_RATE, Resampling, t_margin
from ...structures.findings import Finding
from ...structures.units import Units

# A budget is too costly to resample hundreds of times, so folds of the units are left out in turn.
_JACKKNIFE_FOLDS = 10
_ROUNDING = 1e-12


class Run(Protocol):
    """What a comparison needs of one evaluation: a `Diagnosis`, or the stored classes of one."""

    measure: str
    units: Units

    @property
    def resampling(self) -> Resampling: ...

    @property
    def resampled_score(self) -> np.ndarray: ...

    def budget_on(self, images: np.ndarray) -> dict[str, float]: ...

    def official_on(self, images: np.ndarray) -> dict[str, float]: ...


@dataclass(frozen=True)
class Difference:
    """A difference is one figure of two models, with the interval of b - a (NaN on few images)."""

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
    """A model has one or more training runs under one name.

    Attributes:
        figures: The metrics of each run.
        training_ap: Their mean AP on the training frames, if those were left out.
        key: That of the score among the metrics.
    """

    name: str
    runs: Sequence[Run]
    figures: Sequence[dict[str, float]]
    training_ap: float | None = None
    key: str = 'AP'

    @cached_property
    def metrics(self) -> dict[str, float]:
        return {key: float(np.mean(self.values(key))) for key in self.figures[0]}

    @property
    def budget(self) -> dict[str, float]:
        losses = (key for key in self.metrics if key.startswith('loss_'))
        return {key[len('loss_') :]: self.metrics[key] for key in losses}

    def values(self, key: str) -> list[float]:
        return [each[key] for each in self.figures]

    def spread(self, key: str) -> float:
        """The standard deviation between runs."""
        return float(np.std(self.values(key), ddof=1)) if len(self.runs) > 1 else np.nan

    @property
    def interval(self) -> np.ndarray | None:
        if not self.runs[0].units.allow_intervals:
            return None
        resampling, scores = self.resampled(self.key)
        return resampling.interval(self.metrics[self.key], scores).clip(0, 1)

    def resampled(self, key: str) -> tuple[Resampling, np.ndarray]:
        """A figure's (resamples,) values, as the mean of the runs. NaN if it has none."""
        if key == self.key:
            return self.runs[0].resampling, np.mean([run.resampled_score for run in self.runs], 0)
        by_run = self._losses_by_fold if key.startswith('loss_') else self._official_by_fold
        name = key[len('loss_') :] if key.startswith('loss_') else key
        return self._jackknife, np.mean([[f.get(name, np.nan) for f in run] for run in by_run], 0)

    @cached_property
    def _jackknife(self) -> Resampling:
        return Resampling.jackknife(self.runs[0].units, _JACKKNIFE_FOLDS)

    @cached_property
    def _losses_by_fold(self) -> list[list[dict[str, float]]]:
        return [list(map(run.budget_on, self._jackknife.image_draws > 0)) for run in self.runs]

    @cached_property
    def _official_by_fold(self) -> list[list[dict[str, float]]]:
        return [list(map(run.official_on, self._jackknife.image_draws > 0)) for run in self.runs]


def differences_from_first(models: Sequence[ModelRuns]) -> list[dict[str, Difference]]:
    """Each later model differs in its score and its losses, which share one error rate."""
    first, losses = models[0], [f'loss_{cause}' for cause in models[0].budget]
    rates = {first.key: ERROR_RATE, **dict.fromkeys(losses, ERROR_RATE / len(losses))}
    return [
        {key: difference(models, first, model, key, rate) for key, rate in rates.items()}
        for model in models[1:]
    ]


def ap_difference(models: Sequence[ModelRuns], model: ModelRuns) -> Difference:
    """This is how the score of one of `models` differs from that of the first."""
    return difference(models, models[0], model, model.key)


def between_later(models: Sequence[ModelRuns], a: ModelRuns, b: ModelRuns) -> Difference:
    """Two models after the first differ in their score by this, allowing for all pairs."""
    return difference(models, a, b, a.key, ERROR_RATE * 2 / len(models))


def leaders(models: Sequence[ModelRuns], key: str) -> list[ModelRuns]:
    """The best by one figure, and then those that cannot be told from it. Less loss is better."""
    sign = 1 if key.startswith('loss_') else -1
    best, *others = sorted(models, key=lambda model: sign * model.metrics[key])
    return [best, *(each for each in others if not difference(models, best, each, key).is_clear)]


def difference(
    models: Sequence[ModelRuns],
    base: ModelRuns,
    model: ModelRuns,
    key: str,
    error_rate: float = ERROR_RATE,
) -> Difference:
    """The interval covers units and runs, and Bonferroni's correction widens it for `models`."""
    a, b = base.metrics[key], model.metrics[key]
    if not base.runs[0].units.allow_intervals:
        return Difference(a, b)
    resampling, of_base = base.resampled(key)
    variance = float(resampling.variance(model.resampled(key)[1] - of_base))
    run_freedom = max(sum(len(each.runs) - 1 for each in models), 1)
    squares = sum(float(np.var(each.values(key))) * len(each.runs) for each in models)
    of_runs = squares / run_freedom * (1 / len(base.runs) + 1 / len(model.runs))
    if (total := variance + of_runs) <= _ROUNDING**2:
        return Difference(a, b, b - a, b - a)
    # Satterthwaite's degrees of freedom, for a sum of two estimated variances.
    freedom = total**2 / (variance**2 / resampling.freedom + of_runs**2 / run_freedom)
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
    """The mean ks differs by keypoint. Keypoints that both models have share the error rate."""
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


@dataclass(frozen=True, eq=False)
class Comparison:
    """Models in the order given.

    Attributes:
        differences: From the first model, for each later one.
        details: Only if there are two files, under AP.
        rule: Under PCK, the radius in words.
    """

    models: Sequence[ModelRuns]
    differences: Sequence[dict[str, Difference]]
    details: Details | None
    findings: Sequence[Finding]
    photos: Path | None
    rule: str = ''

    @property
    def units(self) -> Units:
        return self.models[0].runs[0].units

    @property
    def key(self) -> str:
        return self.models[0].key

    @property
    def measure(self) -> str:
        return self.models[0].runs[0].measure

    @property
    def diagnoses(self) -> list[Diagnosis]:
        """Each model has its first run's diagnosis, unless only stored classes were compared."""
        return [m.runs[0] for m in self.models if isinstance(m.runs[0], Diagnosis)]

    @cached_property
    def leaders(self) -> list[ModelRuns]:
        return leaders(self.models, self.key)

    def is_beyond_noise(self, later: int, key: str) -> bool:
        """A loss counts only where the score differs too, so that a table errs 1 time in 20."""
        differences = self.differences[later]
        return key in differences and differences[self.key].is_clear and differences[key].is_clear
