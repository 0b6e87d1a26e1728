"""The paper's gains: AP after each correction, alone and after all those before it."""

from __future__ import annotations

from functools import cached_property

import numpy as np

from ..metrics.evaluation import Evaluation, Outcome
from ..model.ragged import in_parallel
from .classes import CLASSES, Classification
from .corrections import Corrections
from .detections import find_detection_errors
from .options import Rules
from .scores import oracle_scores

KEYPOINT_STEPS = ('miss', 'swap', 'inversion', 'jitter')
DETECTION_STEPS = ('duplicate', 'background', 'undetected')
STEPS = (*KEYPOINT_STEPS, 'score', *DETECTION_STEPS)
_LABELS = [CLASSES.index(step) for step in KEYPOINT_STEPS]


class Gains:
    """The outcome of each step, measured on first use."""

    def __init__(self, evaluation: Evaluation, classes: Classification, rules: Rules) -> None:
        self._evaluation = evaluation
        self._with_nms = bool(rules.oracle_nms)
        self._corrections = Corrections(evaluation, classes, rules)
        self.errors = find_detection_errors(evaluation.baseline, evaluation.pairs)

    @cached_property
    def alone(self) -> dict[str, Outcome]:
        outcomes = self._corrected([[label] for label in _LABELS], oracle_after=[])
        baseline = self._evaluation.baseline
        return {
            **outcomes,
            **{step: self.errors.ignore(step, baseline) for step in DETECTION_STEPS},
        }

    @cached_property
    def cumulative(self) -> dict[str, Outcome]:
        outcomes = self._corrected([_LABELS[: i + 1] for i in range(len(_LABELS))], _LABELS)
        latest = outcomes['score']
        remaining = find_detection_errors(latest, self._corrections.pairs_after(_LABELS))
        for step in DETECTION_STEPS:
            outcomes[step] = latest = remaining.ignore(step, latest)
        return outcomes

    @cached_property
    def gain_alone(self) -> dict[str, float]:
        baseline = self._evaluation.baseline.curves.ap_by_threshold
        return {step: float(np.mean(ap - baseline)) for step, ap in ap_by_step(self.alone).items()}

    @cached_property
    def by_keypoint(self) -> np.ndarray:
        """The AP that correcting each keypoint's errors adds."""
        evaluation = self._evaluation

        def ap_after(keypoint: int) -> float:
            return evaluation.outcome(self._corrections.pairs_after_keypoint(keypoint)).ap

        return (
            np.array(in_parallel(ap_after, range(len(evaluation.skeleton))))
            - evaluation.baseline.ap
        )

    @property
    def remainder(self) -> float:
        return 1 - float(perfect_if_nothing_owed(self.cumulative[STEPS[-1]].curves.ap))

    def _corrected(self, labels: list[list[int]], oracle_after: list[int]) -> dict[str, Outcome]:
        evaluation, corrections = self._evaluation, self._corrections
        outcomes = in_parallel(
            lambda each: evaluation.outcome(corrections.pairs_after(each)), labels
        )
        poses = corrections.poses_after(oracle_after)
        scores = oracle_scores(evaluation, poses, self._with_nms)
        rescored = evaluation.outcome(corrections.pairs_after(oracle_after), scores)
        return {**dict(zip(KEYPOINT_STEPS, outcomes)), 'score': rescored}


def ap_by_step(outcomes: dict[str, Outcome]) -> dict[str, np.ndarray]:
    """By threshold."""
    curves = in_parallel(lambda outcome: outcome.curves, outcomes.values())
    return {step: perfect_if_nothing_owed(c.ap_by_threshold) for step, c in zip(outcomes, curves)}


def perfect_if_nothing_owed(values: np.ndarray | float) -> np.ndarray:
    """With every annotation undetected and then ignored, there is nothing left to lose."""
    return np.nan_to_num(np.asarray(values), nan=1.0)
