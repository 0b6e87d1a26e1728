"""The whole diagnosis of one evaluation: the object that every report renders."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ..metrics.bootstrap import Bootstrap, interval
from ..metrics.evaluation import Evaluation, Outcome
from ..metrics.matching import AT_50, holds_at
from ..metrics.similarity import Pairs
from ..model.ragged import in_parallel
from .classes import CLASSES, MISS, UNLABELLED, Classification, associate, classify, shares_of
from .corrections import Corrections
from .detections import DetectionErrors, find_detection_errors
from .gains import STEPS, Gains, measure_gains
from .options import Options
from .scores import scoring_errors
from .slices import Slice, measure_slices

DIAGNOSIS_KEYS = (*CLASSES, *(f'gain_{step}' for step in STEPS))


@dataclass(frozen=True, eq=False)
class Diagnosis:
    """Why an evaluation loses AP. Arrays of AP have one value for each threshold.

    Attributes:
        misranked: The best-scored and best-located pose of each annotation with a scoring error.
        alone: AP after each step on its own.
        cumulative: AP after each step and those before it.
    """

    evaluation: Evaluation
    options: Options
    classes: Classification
    detection_errors: DetectionErrors
    misranked: tuple[Pairs, Pairs]
    gains: Gains
    alone: dict[str, np.ndarray]
    cumulative: dict[str, np.ndarray]
    slices: list[Slice]

    @classmethod
    def of(cls, evaluation: Evaluation, options: Options) -> Diagnosis:
        """Diagnose an evaluation that holds the pairs down to `options.RELATED`."""
        pairs = associate(evaluation, options.association)
        classes = classify(
            evaluation.predictions, evaluation.annotations, pairs, evaluation.skeleton, options
        )
        errors = find_detection_errors(evaluation.baseline, evaluation.pairs)
        gains = measure_gains(
            evaluation, Corrections(evaluation, classes, options), errors, options
        )
        return cls(
            evaluation,
            options,
            classes,
            errors,
            scoring_errors(evaluation),
            gains,
            _ap_by_step(gains.alone),
            _ap_by_step(gains.cumulative),
            measure_slices(evaluation, classes),
        )

    @property
    def baseline(self) -> np.ndarray:
        return self.evaluation.baseline.curves.ap_by_threshold

    @property
    def counts(self) -> dict[str, int]:
        return dict(zip(CLASSES, self.classes.counts.tolist()))

    @property
    def shares(self) -> dict[str, float]:
        return dict(zip(CLASSES, shares_of(self.classes.counts).tolist()))

    @property
    def gain_alone(self) -> dict[str, float]:
        return {step: float(np.mean(ap - self.baseline)) for step, ap in self.alone.items()}

    @property
    def remainder(self) -> float:
        return 1 - float(self.cumulative[STEPS[-1]].mean())

    @property
    def metrics(self) -> dict[str, float]:
        return dict(zip(DIAGNOSIS_KEYS, [*self.shares.values(), *self.gain_alone.values()]))

    @property
    def instance_counts(self) -> dict[str, int]:
        """How many instances each of the last four steps is about, at OKS 0.5."""
        errors = self.detection_errors
        return dict(
            score=len(self.misranked[0]),
            duplicate=int(holds_at(errors.duplicate, AT_50).sum()),
            background=int(holds_at(errors.background, AT_50).sum()),
            undetected=int(errors.undetected.sum()),
        )

    @property
    def placeholder_misses(self) -> int:
        """Misses where the model wrote `0, 0, 0` and so gave no position at all."""
        poses, rows = self.evaluation.predictions, self.classes.pairs.prediction
        blank = (poses.x[rows] == 0) & (poses.y[rows] == 0) & (poses.confidence[rows] == 0)
        return int(np.count_nonzero(blank & (self.classes.label == MISS)))

    @cached_property
    def mean_ks(self) -> np.ndarray:
        """For each keypoint; NaN for one that was never judged."""
        judged = self.classes.counts_by_keypoint.sum(axis=1)
        total = (self.classes.ks * (self.classes.label != UNLABELLED)).sum(axis=0)
        return total / np.where(judged, judged, np.nan)

    @cached_property
    def median_error(self) -> np.ndarray:
        """For each keypoint, in pixels."""
        distance = abs(self.classes.offset.T)
        usable = (self.classes.label.T != UNLABELLED) & ~np.isnan(distance)
        return np.array([np.median(d[u]) if u.any() else np.nan for d, u in zip(distance, usable)])

    @cached_property
    def bootstrap(self) -> Bootstrap:
        return Bootstrap(len(self.evaluation.annotations.catalogue.image_ids))

    @cached_property
    def resampled_ap(self) -> np.ndarray:
        return self.bootstrap.ap(self.evaluation.baseline)

    @cached_property
    def resampled_shares(self) -> np.ndarray:
        """(resamples, classes)."""
        image = self.evaluation.annotations.image[self.classes.pairs.annotation]
        return shares_of(self.bootstrap.sums(image, self.classes.counts_by_pair))

    @property
    def ap_interval(self) -> np.ndarray:
        return interval(self.resampled_ap)

    @property
    def share_intervals(self) -> dict[str, np.ndarray]:
        return dict(zip(CLASSES, interval(self.resampled_shares)))

    @cached_property
    def resampled_gains(self) -> dict[str, np.ndarray]:
        """Eight more bootstraps, which is why the log does not ask for them."""
        return {
            step: _perfect_if_nothing_owed(self.bootstrap.ap(outcome)) - self.resampled_ap
            for step, outcome in self.gains.alone.items()
        }

    def precision_after(self, step: str) -> np.ndarray:
        """(thresholds, recall points), after a step and those before it."""
        return _perfect_if_nothing_owed(self.gains.cumulative[step].curves.mean_precision)


def _ap_by_step(outcomes: dict[str, Outcome]) -> dict[str, np.ndarray]:
    curves = in_parallel(lambda outcome: outcome.curves, outcomes.values())
    return {
        step: _perfect_if_nothing_owed(each.ap_by_threshold) for step, each in zip(outcomes, curves)
    }


def _perfect_if_nothing_owed(values: np.ndarray) -> np.ndarray:
    """With every annotation undetected and then ignored, there is nothing left to lose."""
    return np.nan_to_num(values, nan=1.0)
