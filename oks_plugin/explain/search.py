"""Takes the best hypothesis about the poses, applies its repair, and asks again.

So one cause is told once, and a fitted patch cannot hide a fault that explains more.
"""

from __future__ import annotations

from contextlib import contextmanager
from dataclasses import replace
from typing import Iterator, Sequence

import numpy as np

from ..structures.findings import Finding
from .case import Case
from .detectors import GROSS
from .hypothesis import Conclusion, Detector, Hypothesis
from .proof import fitted, measure, repaired

_SURVIVED: tuple[type[Exception], ...] = (Exception,)
# Of two that win about the same, the one with fewer fitted numbers is told.
_ABOUT_THE_SAME = 0.8


class Attempts:
    """`failures` has a warning for each thing that could not be looked for."""

    def __init__(self) -> None:
        self.failures: list[Finding] = []

    @contextmanager
    def looking_for(self, code: str) -> Iterator[None]:
        try:
            # Damaged files hold numbers that overflow. They become NaN, which shows nothing.
            with np.errstate(over='ignore', invalid='ignore'):
                yield
        except _SURVIVED as error:
            message = f'Could not look for {code} ({type(error).__name__}: {error}).'
            finding = Finding('warning', 'explanation-failed', message, [code])
            self.failures += [] if finding in self.failures else [finding]


class Search:
    """Gathers conclusions about one case.

    Args:
        case: It is replaced as its poses are repaired.
        attempts: Is told of the detectors that fail.
        seeks_gains: If not, only faults are looked for.
    """

    def __init__(self, case: Case, attempts: Attempts, seeks_gains: bool = True) -> None:
        self.case, self._attempts, self._seeks_gains = case, attempts, seeks_gains
        self.conclusions: list[Conclusion] = []

    def run(self, detectors: Sequence[Detector]) -> Search:
        """Search with these detectors. The costly ones wait until no more faults are found."""
        while best := self._next(detectors):
            self.conclusions.append(best)
            if best.hypothesis.is_last:
                break
            # What only the labels could mend stays as it is, unless it would mislead the others.
            if best.kind == 'fault' or best.hypothesis.repair:
                self.case = repaired(self.case, best.hypothesis)
                # No gain can be proven on poses that a bound made up.
                self._seeks_gains &= best.hypothesis.bound is None
        return self

    def _next(self, detectors: Sequence[Detector]) -> Conclusion | None:
        hypotheses = self._propose(self.case, [each for each in detectors if not each.is_costly])
        proven = self._prove(self.case, hypotheses)
        if faults := [each for each in proven if each.kind == 'fault']:
            return _best(faults)
        if not self.case.has_signal and (hidden := self._behind_another(hypotheses)):
            return hidden
        if not self._seeks_gains:
            return None
        costly = self._propose(self.case, [each for each in detectors if each.is_costly])
        return _best(proven + self._prove(self.case, costly))

    def _propose(self, case: Case, detectors: Sequence[Detector]) -> list[Hypothesis]:
        told = {each.detector.code for each in self.conclusions}
        hypotheses: list[Hypothesis] = []
        for detector in detectors if len(case.poses) else ():
            with self._attempts.looking_for(detector.code):
                hypotheses += () if detector.code in told else detector(case)
        # What a repair leaves wrong in its own keypoints is no second cause.
        moved = {name for each in self.conclusions for name in each.hypothesis.keypoints}
        return [each for each in hypotheses if not (each.bound and moved & set(each.keypoints))]

    def _prove(self, case: Case, hypotheses: Sequence[Hypothesis]) -> list[Conclusion]:
        if evident := [each for each in hypotheses if not (each.repair or each.bound)]:
            return [Conclusion(evident[0], evident[0].kind)]
        tried = sum(each.chosen_from for each in hypotheses)
        proven: list[Conclusion] = []
        for each in hypotheses:
            with self._attempts.looking_for(each.detector.code):
                proven += filter(None, [measure(case, each, tried)])
        # Where all fails, some keypoint always fails most, but even an oracle wins little.
        return [each for each in proven if not (each.hypothesis.bound and each.leaves_useless)]

    def _behind_another(self, hypotheses: Sequence[Hypothesis]) -> Conclusion | None:
        """Repairs are paired, since two gross faults each keep the score at 0 alone."""
        for first in (each for each in hypotheses if each.detector.is_gross):
            case = repaired(self.case, first)
            others = [each for each in GROSS if each is not first.detector]
            best = _best(self._prove(case, self._propose(case, others)))
            if best and best.kind == 'fault':
                return replace(best, hypothesis=fitted(case, best.hypothesis))
        return None


def _best(proven: Sequence[Conclusion]) -> Conclusion | None:
    worth = {each: each.share_won * each.hypothesis.discount for each in proven}
    best = [each for each in proven if worth[each] >= _ABOUT_THE_SAME * max(worth.values())]
    return min(best, key=lambda each: (each.hypothesis.parameters, -worth[each]), default=None)
