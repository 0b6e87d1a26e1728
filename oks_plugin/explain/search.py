"""Takes the best hypothesis, applies its repair, and asks again.

So one cause is told once, and a fitted patch cannot hide a fault that explains more.
"""

from __future__ import annotations

from contextlib import contextmanager, suppress
from dataclasses import replace
from typing import Iterator, Mapping, Sequence

import numpy as np

from ..diagnosis.base import Diagnosis
from ..model.findings import Finding
from .case import Case
from .detectors import (
    class_confused,
    coarse_output,
    crop_mapping,
    generalisation,
    keypoint_bias,
    keypoint_unlearned,
    no_signal,
    outside_crop,
    pairs_collapsed,
    pairs_exchanged,
    poses_alike,
    postprocessing,
    scoring,
    training,
)
from .hypothesis import KINDS, Conclusion, Detector, Hypothesis
from .judges import PIXEL_ERROR
from .proof import fitted, measure, repaired, share_won
from .rerun import CONFIRMING, Changes, OutOfTime, Rerun
from .settings import SettingSearch

# What is wrong with the poses. It is mended before the ranking is looked at.
ON_POSES: dict[str, Detector] = {
    'poses-alike': poses_alike.detect,
    'crop-mapping': crop_mapping.detect,
    'keypoint-bias': keypoint_bias.detect,
    'pairs-exchanged': pairs_exchanged.detect,
    'pairs-collapsed': pairs_collapsed.detect,
    'keypoint-unlearned': keypoint_unlearned.detect,
    'coarse-output': coarse_output.detect,
    'outside-crop': outside_crop.detect,
    'class-confused': class_confused.detect,
    'scoring': scoring.detect_ties,
}
# These run NMS again, and so cost the most.
ON_RANKING: dict[str, Detector] = {
    'scoring': scoring.detect,
    'postprocessing': postprocessing.detect,
}
# Those whose faults have a code among the findings too.
WITH_FINDINGS = {code: ON_POSES[code] for code in ('crop-mapping', 'pairs-exchanged')}

# Of two that win about the same, the one with fewer fitted numbers is told.
_ABOUT_THE_SAME = 0.8
# A warning with one of these codes is a fault that may be the cause of any loss.
_FAULTS_OF_THE_INPUT = (
    *('keypoints-unpredicted', 'metainfo-order', 'area-constant', 'area-zero', 'area-unlike-box'),
    *('category-unpredicted', 'category-unknown', 'image-unknown', 'images-uncovered'),
    *('no-predictions', 'keypoint-counts'),
)
# The causes of the budget that each explanation has told already.
_COVERS = {'scoring': ['score'], 'postprocessing': ['score', 'duplicate']}
_WORTH_ADVICE = 0.01
# A bias that costs this much is more likely a wrong setting than the model's own.
_SUSPECT_BIAS = 0.05
_SURVIVED: tuple[type[Exception], ...] = (Exception,)


class Search:
    """Gathers conclusions about one case.

    Attributes:
        case: With the repairs of all conclusions so far.
        failures: A warning for each detector that failed. The others go on.
        untried: What a re-run had no time for.
    """

    def __init__(self, case: Case, findings: Sequence[Finding] = ()) -> None:
        self.case = case
        self._warnings = {each.code for each in findings if each.level != 'note'}
        self.failures: list[Finding] = []
        self.untried: list[str] = []
        self._found: list[Conclusion] = []
        self._changes: Changes = {}
        self._is_set_up_right = False
        # No gain can be proven on poses that a bound made up, or on a re-run's one box an object.
        self._has_real_poses = True

    @property
    def conclusions(self) -> list[Conclusion]:
        """Faults in the order of their finding, then gains from the largest, then the rest."""
        return sorted(
            self._found,
            key=lambda each: (KINDS.index(each.kind), -_won(each) * (each.kind == 'gain')),
        )

    def run(self, first: Mapping[str, Detector], then: Mapping[str, Detector] = {}) -> Search:
        """The detectors `then` are asked only once the `first` find no more faults."""
        if self.case.rerun and not self._try_settings(self.case.rerun):
            return self
        while best := self._next(first, then):
            self._found.append(best)
            if best.hypothesis.is_last:
                break
            # What only the labels could mend stays as it is, unless it would mislead the others.
            if best.kind == 'fault' or best.hypothesis.repair:
                self.case = repaired(self.case, best.hypothesis)
                self._has_real_poses &= best.hypothesis.bound is None
        return self

    def advise(self, diagnosis: Diagnosis) -> Search:
        """Last, and only where no fault could be the cause."""
        is_warned = not self._warnings.isdisjoint(_FAULTS_OF_THE_INPUT)
        if is_warned or any(map(_may_be_a_fault, self._found)):
            return self
        hypotheses = self._propose(self.case, {'no-signal': no_signal.detect})
        if not hypotheses:
            covered = [c for each in self._found for c in _COVERS.get(each.hypothesis.code, ())]
            causes = [
                cause
                for cause in diagnosis.verdict
                if cause not in covered and diagnosis.budget[cause] >= _WORTH_ADVICE
            ]
            fit = self._compare_with_training() if {'miss', 'jitter'} & set(causes) else None
            origin = replace(self.case.origin, is_set_up_right=self._is_set_up_right)
            with self._surviving('the advice'):
                hypotheses = list(training.advise(diagnosis, origin, causes, fit))
        self._found += [Conclusion(each, each.kind) for each in hypotheses]
        return self

    def _try_settings(self, rerun: Rerun) -> bool:
        """Whether the poses are still worth a look: not if they only show a known fault again."""
        settings = SettingSearch(rerun)
        with self._surviving('wrong settings'):
            settings.run()
            self._is_set_up_right = not settings.untried
        self._found += settings.conclusions
        self._changes, self.untried = settings.changes, list(dict.fromkeys(settings.untried))
        faults = [each for each in settings.conclusions if each.kind == 'fault']
        if not faults:
            return True
        self._has_real_poses = False
        if all(each.proof for each in faults):
            with self._surviving('further faults'), suppress(OutOfTime):
                if case := rerun.run(settings.changes, CONFIRMING):
                    self.case = case
                    return True
        return False

    def _compare_with_training(self) -> Hypothesis | None:
        training, validation = self.case.training, self.case
        with self._surviving('overfitting'):
            try:
                if rerun := self.case.rerun:
                    training = rerun.run_on_training(self._changes)
                    validation = (training and rerun.run(self._changes, CONFIRMING)) or validation
            except OutOfTime:
                self.untried.append('the training set')
                return None
            return next(generalisation.compare(training, validation), None) if training else None
        return None

    def _next(
        self, first: Mapping[str, Detector], then: Mapping[str, Detector]
    ) -> Conclusion | None:
        hypotheses = self._propose(self.case, first)
        proven = self._prove(self.case, hypotheses)
        if faults := [each for each in proven if each.kind == 'fault']:
            return _best(faults)
        if not self._has_real_poses:
            return None
        if not self.case.has_signal and (hidden := self._behind_another(hypotheses)):
            return hidden
        return _best(proven + self._prove(self.case, self._propose(self.case, then)))

    def _propose(self, case: Case, detectors: Mapping[str, Detector]) -> list[Hypothesis]:
        told = {each.hypothesis.code for each in self._found}
        if 'keypoints-unpredicted' in self._warnings:
            told.add('keypoint-unlearned')  # The model's skeleton lacks them.
        hypotheses: list[Hypothesis] = []
        for code in detectors if len(case.poses) else ():
            with self._surviving(code):
                hypotheses += () if code in told else detectors[code](case)
        return hypotheses

    def _prove(self, case: Case, hypotheses: Sequence[Hypothesis]) -> list[Conclusion]:
        if evident := [each for each in hypotheses if not (each.repair or each.bound)]:
            return [Conclusion(evident[0], evident[0].kind)]
        tried = sum(each.chosen_from for each in hypotheses)
        proven: list[Conclusion] = []
        for each in hypotheses:
            with self._surviving(each.code):
                proven += filter(None, [measure(case, each, tried)])
        return proven

    def _behind_another(self, hypotheses: Sequence[Hypothesis]) -> Conclusion | None:
        """Of two gross faults, each keeps the score at 0 until the other is repaired too."""
        for first in (each for each in hypotheses if each.code in WITH_FINDINGS):
            case = repaired(self.case, first)
            others = {code: detect for code, detect in WITH_FINDINGS.items() if code != first.code}
            best = _best(self._prove(case, self._propose(case, others)))
            if best and best.kind == 'fault':
                return replace(best, hypothesis=fitted(case, best.hypothesis))
        return None

    @contextmanager
    def _surviving(self, code: str) -> Iterator[None]:
        try:
            # Damaged files hold numbers that overflow. They become NaN, which shows nothing.
            with np.errstate(over='ignore', invalid='ignore'):
                yield
        except _SURVIVED as error:
            message = f'Could not look for {code} ({type(error).__name__}: {error}).'
            finding = Finding('warning', 'explanation-failed', message, [code])
            self.failures += [] if finding in self.failures else [finding]


def _best(proven: Sequence[Conclusion]) -> Conclusion | None:
    worth = {each: _won(each) * each.hypothesis.discount for each in proven}
    best = [each for each in proven if worth[each] >= _ABOUT_THE_SAME * max(worth.values())]
    return min(best, key=lambda each: (each.hypothesis.numbers, -worth[each]), default=None)


def _won(conclusion: Conclusion) -> float:
    proof = conclusion.proof
    return share_won(proof.measure, proof.before, proof.gain) if proof else 0


def _may_be_a_fault(conclusion: Conclusion) -> bool:
    proof = conclusion.proof
    is_large = proof is not None and proof.measure != PIXEL_ERROR and proof.gain >= _SUSPECT_BIAS
    return conclusion.kind == 'fault' or (conclusion.hypothesis.is_bias and is_large)
