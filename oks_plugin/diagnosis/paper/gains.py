"""The paper's gains: AP after each correction, alone and after all those before it."""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from ...metrics.evaluation import Evaluation, Matches
from ...metrics.matching import AT_50, holds_at, thresholds_reached
from ...metrics.similarity import Pairs
from ...structures.ragged import in_parallel, run_starts
from ..classes import CLASSES, OKSClassification
from ..definitions import RELATED, ErrorDefinitions
from .corrections import Corrections
from .scores import oracle_scores, scoring_errors

# What reports call these errors at OKS 0.5. The budget's causes of the same names are decided once,
# at OKS 0.1, and are counted differently, so they keep those names to themselves.
SECOND_MATCH = 'second_match_at_50'
FAR_FROM_LABELS = 'far_from_labels_at_50'
FAR_FROM_POSES = 'far_from_poses_at_50'
KEYPOINT_STEPS = ('miss', 'swap', 'inversion', 'jitter')
DETECTION_STEPS = ('duplicate', 'background', 'undetected')
STEPS = (*KEYPOINT_STEPS, 'score', *DETECTION_STEPS)
_LABELS = [CLASSES.index(step) for step in KEYPOINT_STEPS]


@dataclass(frozen=True, eq=False)
class DetectionErrors:
    """The false positives and negatives that are more than imprecise.

    Attributes:
        duplicate: For each prediction, the thresholds at which it is one.
        background: Likewise. A duplicate is never also background.
        undetected: For each annotation, whether it is.
    """

    duplicate: np.ndarray
    background: np.ndarray
    undetected: np.ndarray

    def ignore(self, step: str, matches: Matches) -> Matches:
        """The outcome without one kind of error. None of them took part in a match."""
        if step == 'undetected':
            return replace(matches, non_ignored=matches.non_ignored & ~self.undetected)
        forgiven = self.duplicate if step == 'duplicate' else self.background
        return replace(matches, false_positive=matches.false_positive & ~forgiven)


def find_detection_errors(matches: Matches, pairs: Pairs) -> DetectionErrors:
    """Classify an outcome's errors, given the pairs that it was matched on."""
    highest = np.zeros(len(matches.predictions))
    starts = run_starts(pairs.prediction)
    highest[pairs.prediction[starts]] = np.maximum.reduceat(pairs.oks, starts)
    # Had any annotation that it reaches been free, the prediction would have taken it.
    duplicate = matches.false_positive & thresholds_reached(highest)

    related = pairs.take((pairs.oks >= RELATED) & matches.non_ignored[pairs.annotation])
    background = matches.false_positive & ~duplicate
    background[related.prediction] = 0
    undetected = matches.non_ignored.copy()
    undetected[related.annotation] = False
    return DetectionErrors(duplicate, background, undetected)


class Gains:
    """The outcome of each step, measured on first use."""

    def __init__(
        self, evaluation: Evaluation, classes: OKSClassification, definitions: ErrorDefinitions
    ) -> None:
        self.evaluation = evaluation
        self._with_nms = bool(definitions.oracle_nms)
        self._corrections = Corrections(evaluation, classes, definitions)
        self.errors = find_detection_errors(evaluation.baseline, evaluation.pairs)

    @cached_property
    def alone(self) -> dict[str, Matches]:
        by_step = self._corrected([[label] for label in _LABELS], oracle_after=[])
        baseline = self.evaluation.baseline
        return {
            **by_step,
            **{step: self.errors.ignore(step, baseline) for step in DETECTION_STEPS},
        }

    @cached_property
    def cumulative(self) -> dict[str, Matches]:
        by_step = self._corrected([_LABELS[: i + 1] for i in range(len(_LABELS))], _LABELS)
        latest = by_step['score']
        remaining = find_detection_errors(latest, self._corrections.pairs_after(_LABELS))
        for step in DETECTION_STEPS:
            by_step[step] = latest = remaining.ignore(step, latest)
        return by_step

    @cached_property
    def gain_alone(self) -> dict[str, float]:
        baseline = self.evaluation.baseline.curves.ap_by_threshold
        return {step: float(np.mean(ap - baseline)) for step, ap in ap_by_step(self.alone).items()}

    @cached_property
    def by_keypoint(self) -> np.ndarray:
        """The AP that correcting each keypoint's errors adds."""
        evaluation = self.evaluation

        def ap_after(keypoint: int) -> float:
            return evaluation.matches(self._corrections.pairs_after_keypoint(keypoint)).ap

        return (
            np.array(in_parallel(ap_after, range(len(evaluation.skeleton))))
            - evaluation.baseline.ap
        )

    @cached_property
    def misranked(self) -> tuple[Pairs, Pairs]:
        """The best-scored and the best-placed pose of each annotation with a scoring error."""
        return scoring_errors(self.evaluation)

    @property
    def instance_counts(self) -> dict[str, int]:
        """How many instances each of the last four steps is about, at OKS 0.5."""
        return {
            'misranked_at_50': len(self.misranked[0]),
            SECOND_MATCH: int(holds_at(self.errors.duplicate, AT_50).sum()),
            FAR_FROM_LABELS: int(holds_at(self.errors.background, AT_50).sum()),
            FAR_FROM_POSES: int(self.errors.undetected.sum()),
        }

    @property
    def prediction_outcomes(self) -> np.ndarray:
        """(predictions,), what became of each at OKS 0.5, in a word."""
        baseline = self.evaluation.baseline
        outcomes = [
            ('matched', baseline.true_positive),
            (SECOND_MATCH, self.errors.duplicate),
            (FAR_FROM_LABELS, self.errors.background),
            ('imprecise', baseline.false_positive),
        ]
        holds = [holds_at(bits, AT_50) for _, bits in outcomes]
        return np.select(holds, [name for name, _ in outcomes], 'ignored')

    @property
    def remainder(self) -> float:
        return 1 - float(perfect_without_positives(self.cumulative[STEPS[-1]].curves.ap))

    def _corrected(self, labels: list[list[int]], oracle_after: list[int]) -> dict[str, Matches]:
        evaluation, corrections = self.evaluation, self._corrections
        by_step = in_parallel(
            lambda each: evaluation.matches(corrections.pairs_after(each)), labels
        )
        poses = corrections.poses_after(oracle_after)
        scores = oracle_scores(evaluation, poses, self._with_nms)
        rescored = evaluation.matches(corrections.pairs_after(oracle_after), scores)
        return {**dict(zip(KEYPOINT_STEPS, by_step)), 'score': rescored}


def ap_by_step(by_step: dict[str, Matches]) -> dict[str, np.ndarray]:
    """Each step has one AP for each threshold."""
    curves = in_parallel(lambda matches: matches.curves, by_step.values())
    return {step: perfect_without_positives(c.ap_by_threshold) for step, c in zip(by_step, curves)}


def perfect_without_positives(values: np.ndarray | float) -> np.ndarray:
    """Once every annotation is undetected and then ignored, nothing is left to lose."""
    return np.nan_to_num(np.asarray(values), nan=1.0)
