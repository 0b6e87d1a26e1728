"""Finds the settings that a model was run wrongly with, by successive halving.

All variants run on a few objects, and those that do not clearly lose run on some more (Jamieson and
Talwalkar, 2016). The winner is then measured on images that did not choose it. It is applied, and
the search starts again.
"""

from __future__ import annotations

from contextlib import suppress
from dataclasses import replace
from typing import Sequence

import numpy as np

from .case import Case
from .hypothesis import Conclusion
from .proof import difference, measure_rerun
from .rerun import (
    CHOOSING,
    CONFIRMING,
    CONFIRMING_FURTHER,
    RUNS_DIFFER,
    SCREENING,
    SO_FAR,
    TEST_SETTING,
    Changes,
    OutOfTime,
    Rerun,
    Variant,
)

# These are in standard errors of the change in credit. They only save time, and prove nothing.
_CLEARLY_LOSES, _PROMISING = -1.5, 0.5
# So many variants go on from the screening, and so many of those may try to be confirmed.
_SURVIVORS, _FINALISTS = 6, 2
# Of two variants that win about the same, the likelier is taken.
_ABOUT_THE_SAME = 0.8
# What the settings themselves give reason to suspect needs less proof than one guess among many.
_ERROR_RATE_OF_SUSPECTS, _ERROR_RATE_OF_GUESSES = 0.2, 0.05
# A GPU's own rounding changes OKS by less than this, but for a pose here and there.
_ROUNDING, _SHARE_CHANGED_BY_CHANCE = 0.005, 0.25
_MOST_ROUNDS = 4
# The rest of the time is kept for confirming a winner.
_SHARE_OF_TIME_TO_SCREEN = 0.4


class VariantSearch:
    """Gathers conclusions about how one model was run.

    Attributes:
        changes: The changes of all conclusions so far.
        untried: The names of the variants that there was no time for.
        failed: By their names, why some variants could not be run.
        harmless: The known differences from the training that a re-run has cleared.
    """

    def __init__(self, rerun: Rerun) -> None:
        self.rerun = rerun
        self.conclusions: list[Conclusion] = []
        self.changes: Changes = {}
        self.untried: list[str] = []
        self.failed: dict[str, str] = {}
        self.harmless: list[Conclusion] = []
        self._settled: set[str] = set()

    def search(self) -> None:
        """Look for chance first, since two runs that differ make every comparison doubtful."""
        with suppress(OutOfTime):
            self.rule_out_chance()
        self.settle_suspects()
        self.try_alternatives()

    def rule_out_chance(self) -> None:
        runs = self.rerun.run_twice()
        if runs is None or (share := _share_changed(*runs)) < _SHARE_CHANGED_BY_CHANCE:
            return
        cause = self.rerun.model.without_chance(self.rerun.first_part)
        seen = f'Two runs on the same images differ in {{share:.0%}} of the poses. {cause.seen}'
        evidence = {**cause.evidence, 'share': share}
        cause = replace(cause, seen=seen.strip(), evidence=evidence, detector=RUNS_DIFFER)
        self._conclude(self._with_its_cost(replace(cause, is_last=not cause.changes)))

    def settle_suspects(self) -> None:
        """Prove or clear each fault that reading the settings finds."""
        while not self._is_over and (
            suspects := self._open(self.rerun.model.suspects(self.changes))
        ):
            if not suspects[0].changes:
                self._conclude(Conclusion(suspects[0], 'fault'))
                continue
            suspects = [each for each in suspects if each.changes]
            try:
                finalists = _best_first(self._credit_won(suspects, CHOOSING, _CLEARLY_LOSES))
                found = self._first_confirmed(finalists[: 2 * _FINALISTS], _ERROR_RATE_OF_SUSPECTS)
                # A re-run that shows no harm clears a suspect, but not a plain contradiction.
                unproven = [each for each in suspects if each.is_certain]
            except OutOfTime:
                found, unproven = None, suspects
            if found or unproven:
                self._conclude(found or self._with_its_cost(unproven[0]))
            else:
                self.harmless += [self._with_its_cost(each) for each in suspects if each.is_known]
                self._settled.update(each.name for each in suspects)

    def try_alternatives(self) -> None:
        """Try the other usual settings, until none wins or time is up."""
        worth_trying, error_rate = None, _ERROR_RATE_OF_GUESSES / _FINALISTS
        for _ in range(0 if self._is_over else _MOST_ROUNDS):
            variants = self._open(self.rerun.model.alternatives(self.changes))
            variants = [v for v in variants if worth_trying is None or v.name in worth_trying]
            self.untried = []
            try:
                finalists = self._race(variants)
                found = self._first_confirmed(finalists[:_FINALISTS], error_rate)
                if found is None and (pairs := self._pairs_with(finalists[:1])):
                    found = self._first_confirmed(self._race(pairs)[:_FINALISTS], error_rate)
            except OutOfTime:
                self.untried = [each.name for each in variants]
                return
            if found is None:
                return
            self._conclude(found)
            # A fault blurs all else. After a mere gain, what lost before would lose again.
            worth_trying = {each.name for each in finalists} if found.kind == 'gain' else None

    def _with_its_cost(self, fault: Variant) -> Conclusion:
        """A fault that needs no proof is measured all the same, if there is time."""
        with suppress(OutOfTime):
            control = self.rerun.run(self.changes, SO_FAR) if fault.changes else None
            changed = control and self.rerun.run(self._with(fault), SO_FAR)
            if control and changed:
                return Conclusion(fault, 'fault', difference(control, changed))
        return Conclusion(fault, 'fault')

    @property
    def _is_over(self) -> bool:
        return any(each.hypothesis.is_last for each in self.conclusions)

    def _open(self, variants: Sequence[Variant]) -> list[Variant]:
        return [each for each in variants if each.name not in self._settled]

    def _pairs_with(self, leaders: Sequence[Variant]) -> list[Variant]:
        """Variants are paired, since two gross mistakes each keep the score at 0 alone."""
        control = self.rerun.run(self.changes, CHOOSING) if leaders else None
        return [
            first.joined(second)
            for first in (leaders if control and not control.has_signal else ())
            for second in self.rerun.model.alternatives(self._with(first))
            if second.name != first.name
        ]

    def _race(self, variants: Sequence[Variant]) -> list[Variant]:
        """Return the variants that promise to win, the best first."""
        clock, won = self.rerun.clock, {}
        reserve = clock.seconds_left * (1 - _SHARE_OF_TIME_TO_SCREEN)
        for variant in variants:
            if clock.seconds_left < reserve:
                self.untried.append(variant.name)
            else:
                won.update(self._credit_won([variant], SCREENING, _CLEARLY_LOSES))
                # A guess at a config may be impossible, but the user has listed these settings.
                if variant.settings and (error := self.rerun.error_with(self._with(variant))):
                    self.failed[variant.name] = f'a value raised {type(error).__name__}'
        survivors = sorted(won, key=lambda each: -won[each])[:_SURVIVORS]
        in_order = [each for each in variants if each in survivors]
        won = self._credit_won(in_order, CHOOSING, _PROMISING)
        # No value of a setting is likelier than another, so only the best of them goes on.
        best = {frozenset(each.changes or ()): each for each in sorted(won, key=won.__getitem__)}
        return _best_first({each: won[each] for each in won if each in best.values()})

    def _credit_won(
        self, variants: Sequence[Variant], parts: range, least: float
    ) -> dict[Variant, float]:
        """Give the mean credit that each variant adds, if that is over `least` standard errors."""
        won = {}
        control = self.rerun.run(self.changes, parts) if variants else None
        for variant in variants:
            if control and (changed := self.rerun.run(self._with(variant), parts)):
                mean, error = control.mean_credit_added_by(changed)
                if mean > least * error:
                    won[variant] = float(changed.credit.mean() - control.credit.mean())
        return won

    def _first_confirmed(
        self, finalists: Sequence[Variant], error_rate: float
    ) -> Conclusion | None:
        """Look twice at each finalist if need be, which halves the error rate of each look."""
        for variant in finalists:
            for parts in (CONFIRMING, CONFIRMING_FURTHER):
                control: Case | None = self.rerun.run(self.changes, parts)
                changed = self.rerun.run(self._with(variant), parts)
                if control is None or changed is None:
                    break
                found = measure_rerun(control, changed, variant, error_rate / 2)
                # A mere guess has nothing but its figure to show for itself.
                if found and found.proof and variant.detector is TEST_SETTING:
                    found = found if found.proof.is_beyond_noise else None
                if found and (found.kind == 'fault' or parts == CONFIRMING_FURTHER):
                    return found
                if control.credit_added_by(changed).mean() <= 0:
                    break
        return None

    def _with(self, variant: Variant) -> Changes:
        return {**self.changes, **(variant.changes or {})}

    def _conclude(self, conclusion: Conclusion) -> None:
        variant = conclusion.hypothesis
        assert isinstance(variant, Variant)
        self.conclusions.append(conclusion)
        self.changes = self._with(variant)
        self._settled.add(variant.name)


def _share_changed(first: Case, second: Case) -> float:
    """Return the share of the objects with a pose whose OKS or PCK differs between two runs."""
    has_pose = (first.quality > 0) | (second.quality > 0)
    return float(np.sum(abs(first.quality - second.quality) > _ROUNDING) / max(has_pose.sum(), 1))


def _best_first(won: dict[Variant, float]) -> list[Variant]:
    enough = _ABOUT_THE_SAME * max(won.values(), default=0)
    return sorted(won, key=lambda each: -min(won[each], enough))
