"""The whole explanation of a diagnosis: the set-up first, then the poses, and training last."""

from __future__ import annotations

from contextlib import suppress
from dataclasses import replace
from typing import Sequence

from ..diagnosis.base import Diagnosis
from ..structures.findings import Finding
from .case import Case
from .detectors import DETECTORS, generalisation, training
from .detectors.no_signal import NO_SIGNAL
from .halving import VariantSearch
from .hypothesis import KINDS, Conclusion, Hypothesis
from .judges import PIXEL_ERROR
from .rerun import SO_FAR, OutOfTime, Rerun
from .search import Attempts, Search

# A warning with one of these codes is a fault that may be the cause of any loss.
_FAULTS_OF_THE_INPUT = (
    *('keypoints-unpredicted', 'metainfo-order', 'area-constant', 'area-zero', 'area-unlike-box'),
    *('category-unpredicted', 'category-unknown', 'image-unknown', 'images-uncovered'),
    *('no-predictions', 'keypoint-counts', 'keypoints-zeroed', 'labels-at-origin'),
)
_WORTH_ADVICE = 0.01
# A bias that costs this much is more likely a wrong setting than the model's own.
_SUSPECT_BIAS = 0.05


class Explainer:
    """Explains one diagnosis, given its case and the findings on its inputs.

    Attributes:
        attempts: With the detectors that failed.
        untried: What a re-run had no time for.
    """

    def __init__(
        self, diagnosis: Diagnosis, case: Case, findings: Sequence[Finding], rerun: Rerun | None
    ) -> None:
        self._diagnosis, self._case = diagnosis, case
        self._warnings = {each.code for each in findings if each.level != 'note'}
        self._settings = VariantSearch(rerun) if rerun else None
        self.attempts = Attempts()
        self.untried: list[str] = []

    def explain(self, is_thorough: bool) -> list[Conclusion]:
        """Faults in the order of their finding, then gains from the largest, then the rest.

        Unless it `is_thorough`, the costliest trials are left out.
        """
        found: list[Conclusion] = []
        if settings := self._settings:
            with self.attempts.looking_for('wrong settings'):
                settings.settle_suspects()
                settings.try_alternatives()
            self.untried += dict.fromkeys(settings.untried)
            found += settings.conclusions
        faults = [each for each in found if each.kind == 'fault']
        if case := self._after(faults):
            detectors = [
                each
                for each in DETECTORS
                if self._warnings.isdisjoint(each.yields_to)
                and (is_thorough or not each.is_costly)
                and not (faults and each.needs_many_objects)
            ]
            # A re-run has one box for each object, on which no gain from NMS can be proven.
            search = Search(case, self.attempts, seeks_gains=not faults)
            found += search.run(detectors).conclusions
            is_warned = not self._warnings.isdisjoint(_FAULTS_OF_THE_INPUT)
            if not is_warned and not any(map(_may_be_a_fault, found)):
                found += [Conclusion(each, each.kind) for each in self._advice(search.case, found)]
        return sorted(found, key=lambda c: (KINDS.index(c.kind), -c.share_won * (c.kind == 'gain')))

    def _after(self, faults: Sequence[Conclusion]) -> Case | None:
        """The poses without these faults of the set-up. Others would only show them again."""
        if not faults:
            return self._case
        if self._settings and all(each.proof for each in faults):
            with self.attempts.looking_for('further faults'), suppress(OutOfTime):
                return self._settings.rerun.run(self._settings.changes, SO_FAR)
        return None

    def _advice(self, case: Case, found: Sequence[Conclusion]) -> list[Hypothesis]:
        diagnosis = self._diagnosis
        covered = [cause for each in found for cause in each.detector.covers]
        if not case.origin.has_scores:
            covered += ['score', 'duplicate', 'background']
        causes = [
            cause
            for cause in diagnosis.verdict
            if cause not in covered and diagnosis.budget[cause] >= _WORTH_ADVICE
        ]
        is_set_up_right = bool(self._settings and self._settings.is_complete)
        origin = replace(case.origin, is_set_up_right=is_set_up_right)
        with self.attempts.looking_for('advice'):
            if unclear := NO_SIGNAL(case):
                return unclear
            fit = self._fit_to_training() if {'miss', 'jitter'} & set(causes) else None
            return list(training.advise(diagnosis, origin, causes, fit))
        return []

    def _fit_to_training(self) -> Hypothesis | None:
        seen: Case | None = self._case.training
        unseen: Case | None = self._case
        with self.attempts.looking_for('overfitting'):
            try:
                if settings := self._settings:
                    seen = settings.rerun.run_on_training(settings.changes)
                    unseen = seen and settings.rerun.run(settings.changes, SO_FAR)
            except OutOfTime:
                self.untried.append('the training set')
            else:
                return generalisation.compare(seen, unseen) if seen and unseen else None
        return None


def _may_be_a_fault(conclusion: Conclusion) -> bool:
    proof = conclusion.proof
    is_large = proof is not None and proof.measure != PIXEL_ERROR and proof.gain >= _SUSPECT_BIAS
    return conclusion.kind == 'fault' or (conclusion.hypothesis.is_bias and is_large)
