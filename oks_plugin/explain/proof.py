"""Measures what a repair brings back, and decides whether that is more than noise."""

from __future__ import annotations

from dataclasses import replace
from functools import cached_property

import numpy as np

from ..metrics.resampling import ERROR_RATE
from ..metrics.significance import CrossFitting
from .case import Case
from .hypothesis import Basis, Conclusion, Edit, Hypothesis, Proof, Repair
from .judges import CREDIT, PIXEL_ERROR, share_won

# From this score on, it cannot show what is left, and pixels do.
NEAR_PERFECT = 0.95
# A smaller gain in the score may also be a large one in pixels.
_SMALLEST_VISIBLE_GAIN = 0.01
# Less is not worth a line: of the score, of the error in pixels, and in pixels.
_SMALLEST, _SMALLEST_SHARE, _SMALLEST_PIXELS = 0.003, 0.05, 0.1
# On fewer objects, a fitted offset is the offset of those objects.
_FEWEST_FOR_PIXELS = 20
_FEW_UNITS = 10
# A large gain, as a share. On few objects luck wins more, so it is also at least 1/√objects.
_LARGE_GAIN = 0.05
# A bound guesses how exact the mended keypoints would be, and so may be off by this share.
_GUESSWORK = 0.25
_ROUNDING = 1e-9


def measure(case: Case, hypothesis: Hypothesis, tried: int) -> Conclusion | None:
    """What `hypothesis` wins, or None if that may be noise, given how many were `tried`."""
    trial = _Trial(case, hypothesis)
    proof = trial.prove(case.judge.measure, ERROR_RATE / tried)
    is_shown = proof and proof.gain >= _SMALLEST_VISIBLE_GAIN and case.score.value < NEAR_PERFECT
    if not is_shown and hypothesis.is_bias and trial.objects >= _FEWEST_FOR_PIXELS:
        proof = trial.prove(PIXEL_ERROR, ERROR_RATE / tried) or proof
    return trial.conclude(proof)


def measure_rerun(
    control: Case, changed: Case, hypothesis: Hypothesis, error_rate: float
) -> Conclusion | None:
    """A re-run is measured as a repair is, on images that did not choose it."""
    trial = _Trial(control, replace(hypothesis, repair=lambda *_: lambda _: changed), 'rerun')
    return trial.conclude(trial.prove(control.judge.measure, error_rate))


def difference(control: Case, changed: Case) -> Proof:
    """Give what a re-run wins, which may be nothing."""
    as_changed = Hypothesis('gain', '', repair=lambda *_: lambda _: changed)
    return _Trial(control, as_changed, 'rerun').figures(control.judge.measure)


def upper_bound(case: Case, oracle: Edit) -> Proof:
    """Give what an oracle wins. No real change can win more, so an interval would mislead."""
    before, objects = case.score.value, np.count_nonzero(~case.labels.ignored)
    gain = oracle(case).score.value - before
    return Proof(case.judge.measure, float(before), float(gain), None, 'upper_bound', objects)


def repaired(case: Case, hypothesis: Hypothesis) -> Case:
    """The case gets the repair that is fitted on all images."""
    edit = hypothesis.repair(case, case.all_images) if hypothesis.repair else hypothesis.bound
    return edit(case) if edit else case


def fitted(case: Case, hypothesis: Hypothesis) -> Hypothesis:
    """The repair is fitted once on this case, whichever case it is then applied to."""
    assert hypothesis.repair is not None
    edit = hypothesis.repair(case, case.all_images)
    return replace(hypothesis, repair=lambda *_: edit)


class _Trial:
    def __init__(self, case: Case, hypothesis: Hypothesis, basis: Basis = 'held_out') -> None:
        self.case, self.hypothesis = case, hypothesis
        self.has_few_units = case.units.labelled_count < _FEW_UNITS
        self.objects = np.count_nonzero(~case.labels.ignored)
        self.large = max(_LARGE_GAIN, max(self.objects, 1) ** -0.5)
        self._resampled: dict[str, np.ndarray] = {}
        self.training = case.training if hypothesis.is_bias else None
        is_alone = case.units.labelled_count < 2 and not self.training and hypothesis.parameters > 0
        self.basis: Basis = 'upper_bound' if hypothesis.bound or is_alone else basis

    @cached_property
    def fitted_on_all(self) -> Case:
        return repaired(self.case, self.hypothesis)

    @cached_property
    def held_out(self) -> Case:
        case, repair = self.case, self.hypothesis.repair
        if repair is None or self.basis == 'upper_bound' or not self.hypothesis.parameters:
            return self.fitted_on_all
        if self.training:
            return repair(self.training, self.training.all_images)(case)
        return _cross_fitted(case, repair)

    def prove(self, measure: str, error_rate: float) -> Proof | None:
        case, before = self.case, self.case.figure(measure)

        def share(after: Case) -> float:
            return share_won(
                measure, before.value, case.figure(measure, after).value - before.value
            )

        smallest = _SMALLEST
        if measure == PIXEL_ERROR:
            smallest = max(_SMALLEST_SHARE, share_won(measure, before.value, _SMALLEST_PIXELS))
        # What does not win on the images that it was fitted on needs no second look.
        if not (share(self.fitted_on_all) >= smallest and share(self.held_out) >= smallest):
            return None
        if not self.held_out.has_signal:
            return None  # Between two ways of being useless, the better one proves nothing.

        # A re-run has too few objects for the steps of a score.
        is_sure = self._rises(CREDIT if self.basis == 'rerun' else measure, error_rate)[1][0] > 0
        is_large = self.has_few_units and share(self.held_out) >= self.large
        if not (is_sure or (is_large and self._hurts_none(measure))):
            return None
        return self.figures(measure)

    def figures(self, measure: str) -> Proof:
        """Give the gain and its interval, whether or not they prove anything."""
        before = self.case.figure(measure).value
        gain, ends = self._rises(measure, ERROR_RATE)
        low, high = ends.tolist()
        if self.hypothesis.bound:
            low, high = low - _GUESSWORK * gain, min(high + _GUESSWORK * gain, 1 - before)
        interval = None if np.isnan(low) else (low, high)
        return Proof(measure, abs(float(before)), gain, interval, self.basis, self.objects)

    def conclude(self, proof: Proof | None) -> Conclusion | None:
        hypothesis = self.hypothesis
        if proof is None:
            return None
        is_small = hypothesis.least_fault > 0 and not self._wins(hypothesis.least_fault)
        kind = 'gain' if is_small and hypothesis.kind == 'fault' else hypothesis.kind
        # A gain has nothing but its figure to show for itself. An oracle's is no gain at all.
        if kind == 'gain' and not proof.is_beyond_noise:
            return None
        if kind == 'gain' and hypothesis.bound:
            return Conclusion(replace(hypothesis, fixes={}), 'training', proof)
        return Conclusion(hypothesis, kind, proof)

    def _rises(self, measure: str, error_rate: float) -> tuple[float, np.ndarray]:
        """The gain in a measure, and its interval."""
        before, after = self.case.figure(measure), self.case.figure(measure, self.held_out)
        resampling, gain = self.case.resampling, after.value - before.value
        if measure not in self._resampled:
            self._resampled[measure] = after.on(resampling) - before.on(resampling)
        return float(gain), resampling.interval(gain, self._resampled[measure], error_rate)

    def _wins(self, least: float) -> bool:
        """Whether the score rises by that much; on few units, by a large amount."""
        gain = self.held_out.score.value - self.case.score.value
        return gain >= (max(least, self.large) if self.has_few_units else least)

    def _hurts_none(self, measure: str) -> bool:
        before, after = self.case.figure(measure), self.case.figure(measure, self.held_out)
        units = self.case.units
        each_alone = replace(
            self.case.resampling,
            part=np.where(units.sizes > 0, np.cumsum(units.sizes > 0) - 1, 0)[units.unit],
            draws=np.eye(units.labelled_count, dtype=np.uint8),
        )
        return not np.any(after.on(each_alone) < before.on(each_alone) - _ROUNDING)


def _cross_fitted(case: Case, repair: Repair) -> Case:
    """Each image's poses get a repair that was fitted without the image's unit."""
    folds = CrossFitting(case.units)
    pooled = folds.pooled(folds.fit(lambda images: repair(case, images)(case).poses))
    return case.with_poses(pooled.take(np.argsort(pooled.position, kind='stable')))
