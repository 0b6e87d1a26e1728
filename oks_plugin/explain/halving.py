"""`config-mismatch`, `weights-missing` and `test-setting`: the model is run again another way.

The settings race: all run on a few objects, those that do not clearly lose on some more, and the
winner is measured on images that did not choose it. It is then applied, and the race starts again.
"""

from __future__ import annotations

from typing import Sequence

import numpy as np

from .case import Case
from .hypothesis import Conclusion
from .proof import measure_rerun
from .rerun import (
    CHOOSING,
    CONFIRMING,
    CONFIRMING_FURTHER,
    SCREENING,
    Changes,
    OutOfTime,
    Rerun,
    Setting,
)

# In standard errors of the change in credit, over objects.
_CLEARLY_LOSES, _PROMISING = -1.5, 0.5
# How many go on from the screening, and then to be confirmed, until one is.
_SURVIVORS, _FINALISTS = 6, 2
# Of two that win about the same, the likelier is taken.
_ABOUT_THE_SAME = 0.8
# What the config itself gives reason to suspect needs less proof than one guess among many.
_ERROR_RATE_OF_SUSPECTS, _ERROR_RATE_OF_GUESSES = 0.2, 0.05
_MOST_ROUNDS = 4
_SHARE_TO_SCREEN = 0.4


class SettingSearch:
    """Gathers conclusions about how one model was run.

    Attributes:
        changes: Those of all conclusions so far.
        untried: The names of the settings that there was no time for.
        is_complete: Whether all the usual settings were tried, and nothing more was found.
    """

    def __init__(self, rerun: Rerun) -> None:
        self.rerun = rerun
        self.conclusions: list[Conclusion] = []
        self.changes: Changes = {}
        self.untried: list[str] = []
        self.is_complete = False
        self._settled: set[str] = set()

    def run(self) -> SettingSearch:
        while suspects := self._open(self.rerun.suspects(self.changes)):
            self._settle(suspects)
            if any(each.hypothesis.is_last for each in self.conclusions):
                return self
        self._try_alternatives()
        return self

    def _open(self, suspects: Sequence[Setting]) -> list[Setting]:
        return [each for each in suspects if each.name not in self._settled]

    def _settle(self, suspects: Sequence[Setting]) -> None:
        """Conclude on one of them, or on none, and so close its name or all."""
        first = suspects[0]
        if not first.changes:
            return self._conclude(Conclusion(first, 'fault'))
        suspects = [each for each in suspects if each.changes]
        try:
            for finalist in self._race(suspects, is_screened=False)[: 2 * _FINALISTS]:
                if found := self._confirm(finalist, _ERROR_RATE_OF_SUSPECTS):
                    return self._conclude(found)
            # A re-run that shows no harm clears a suspect, but not a plain contradiction.
            unproven = [each for each in suspects if each.is_certain]
        except OutOfTime:
            unproven = suspects
        if unproven:
            return self._conclude(Conclusion(unproven[0], 'fault'))
        self._settled.update(each.name for each in suspects)

    def _try_alternatives(self) -> None:
        worth_trying = None
        for _ in range(_MOST_ROUNDS):
            settings = self._open(self.rerun.alternatives(self.changes))
            settings = [s for s in settings if worth_trying is None or s.name in worth_trying]
            self.untried = []
            try:
                finalists = self._race(settings)
                found = self._first_confirmed(finalists) or self._behind(finalists)
            except OutOfTime:
                self.untried = [each.name for each in settings]
                return
            if found is None:
                self.is_complete = not self.untried
                return
            self._conclude(found)
            # A fault blurs all else. After a mere gain, what lost before would lose again.
            worth_trying = {each.name for each in finalists} if found.kind == 'gain' else None

    def _first_confirmed(self, finalists: Sequence[Setting]) -> Conclusion | None:
        error_rate = _ERROR_RATE_OF_GUESSES / _FINALISTS
        confirmed = (self._confirm(each, error_rate) for each in finalists[:_FINALISTS])
        return next(filter(None, confirmed), None)

    def _behind(self, finalists: Sequence[Setting]) -> Conclusion | None:
        """Of two gross mistakes, each keeps the score at 0 until the other is undone too."""
        control = self.rerun.run(self.changes, CHOOSING)
        if not finalists or control is None or control.has_signal:
            return None
        first = finalists[0]
        others = self.rerun.alternatives({**self.changes, **(first.changes or {})})
        both = [first.joined(each) for each in others if each.name != first.name]
        return self._first_confirmed(self._race(both))

    def _race(self, settings: Sequence[Setting], is_screened: bool = True) -> list[Setting]:
        """Those that promise to win, the best first."""
        if is_screened:
            won = self._screen(settings)
            survivors = sorted(won, key=lambda each: -won[each])[:_SURVIVORS]
            settings = [each for each in settings if each in survivors]
        won = self._won_by(settings, CHOOSING, _PROMISING if is_screened else _CLEARLY_LOSES)
        enough = _ABOUT_THE_SAME * max(won.values(), default=0)
        return sorted(won, key=lambda each: -min(won[each], enough))

    def _screen(self, settings: Sequence[Setting]) -> dict[Setting, float]:
        """As many as leave the time to confirm one."""
        reserve, won = self.rerun.seconds_left * (1 - _SHARE_TO_SCREEN), {}
        for setting in settings:
            if self.rerun.seconds_left < reserve:
                self.untried.append(setting.name)
            else:
                won.update(self._won_by([setting], SCREENING, _CLEARLY_LOSES))
        return won

    def _won_by(
        self, settings: Sequence[Setting], parts: range, least: float
    ) -> dict[Setting, float]:
        """The mean credit that each adds, if it does better than `least` standard errors."""
        won = {}
        control = self.rerun.run(self.changes, parts) if settings else None
        for setting in settings:
            if control and (changed := self._run_with(setting, parts)):
                added = control.credit_added_by(changed)
                if added.mean() > least * added.std() / np.sqrt(len(added)):
                    won[setting] = float(changed.credit.mean() - control.credit.mean())
        return won

    def _confirm(self, setting: Setting, error_rate: float) -> Conclusion | None:
        """On more images only if the first leave it open, which halves each look's error rate."""
        for parts in (CONFIRMING, CONFIRMING_FURTHER):
            control, changed = self.rerun.run(self.changes, parts), self._run_with(setting, parts)
            if control is None or changed is None:
                return None
            found = measure_rerun(control, changed, setting, error_rate / 2)
            is_final = parts == CONFIRMING_FURTHER
            if found and (is_final or found.kind == 'fault'):
                return found
            if control.credit_added_by(changed).mean() <= 0:
                return None
        return None

    def _run_with(self, setting: Setting, parts: range) -> Case | None:
        return self.rerun.run({**self.changes, **(setting.changes or {})}, parts)

    def _conclude(self, conclusion: Conclusion) -> None:
        setting = conclusion.hypothesis
        assert isinstance(setting, Setting)
        self.conclusions.append(conclusion)
        self.changes = {**self.changes, **(setting.changes or {})}
        self._settled.add(setting.name)
