"""Explanations in words: what was seen, what that costs, and what to do."""

from __future__ import annotations

from dataclasses import dataclass, field
from string import Formatter
from typing import Any, Iterable, Mapping, Sequence

from ..explain.hypothesis import ANY_TOOL, Conclusion, Proof
from ..explain.judges import PIXEL_ERROR
from ..inputs.origin import Origin
from ..structures.file_names import without_home
from ..structures.findings import Finding
from ..structures.units import Units
from .commands import as_keywords, name_options
from .layout import interval_scope, listed, percent_range, pixels, shorten, signed_percent

_NAMES_SHOWN = 4


@dataclass(frozen=True)
class Explanation:
    """Why points are lost, and what brings them back.

    Attributes:
        code: Names the explanation. It never changes, so a program can match on it.
        kind: 'fault' if something is wrong, 'clue' if the loss is not that of a weak model, 'gain'
            if a change wins without retraining, or 'training' for where the rest lies.
        message: What was seen, and what the fix wins.
        fix: What to do. It is empty where nothing was measured that would help.
        measure: 'AP', 'PCK' or 'pixel_error'.
        gain: What comes back, from 0 to 1 or in pixels. None where that cannot be measured.
        interval: Its 95% interval, or None.
        basis: 'held_out', 'rerun', 'upper_bound' if the repair looked at the labels, or None.
        keypoints: The names of those concerned.
        cfg_options: The keys and values of an MMPose config that apply the fix.
        evidence: The numbers behind `message`. Its keys may change.
        settings: The keywords of a model's function, or of Ultralytics, that apply the fix.
        snippet: Python code that applies the fix, or ''.
        part: None, or the `by`, `value` and `image_ids` of the only images that it holds for.
    """

    code: str
    kind: str
    message: str
    fix: str
    measure: str
    gain: float | None
    interval: tuple[float, float] | None
    basis: str | None
    keypoints: Sequence[str]
    cfg_options: Mapping[str, Any]
    evidence: Mapping[str, Any]
    settings: Mapping[str, Any] = field(default_factory=dict)
    snippet: str = ''
    part: Mapping[str, Any] | None = None


def in_words(
    conclusion: Conclusion, origin: Origin, units: Units | None, measure: str
) -> Explanation:
    """`units` are those that a proof was measured over."""
    hypothesis, proof, part = conclusion.hypothesis, conclusion.proof, conclusion.hypothesis.part
    units = None if part else units  # A part has units of its own.
    fix = hypothesis.fixes.get(origin.tool, hypothesis.fixes.get(ANY_TOOL, ''))
    named = dict(
        keypoints=some_names(hypothesis.keypoints),
        options=name_options(hypothesis.cfg_options) or f'`{as_keywords(hypothesis.settings)}`',
    )
    seen, fix = (
        _Words().format(text, **hypothesis.evidence, **named) for text in (hypothesis.seen, fix)
    )
    if proof and proof.basis == 'rerun' and conclusion.kind == 'gain':
        fix += ' It was chosen on this set.'
    return Explanation(
        hypothesis.detector.code,
        conclusion.kind,
        f'{seen} {_what_it_wins(hypothesis.remedy, proof, units) if proof else ""}'.strip(),
        fix,
        PIXEL_ERROR if proof and proof.measure == PIXEL_ERROR else measure,
        proof.gain if proof else None,
        proof.interval if proof else None,
        proof.basis if proof else None,
        list(hypothesis.keypoints),
        dict(hypothesis.cfg_options),
        dict(hypothesis.evidence),
        dict(hypothesis.settings),
        hypothesis.snippet,
        dict(part._asdict(), image_ids=without_home(part.image_ids)) if part else None,
    )


def as_findings(conclusions: Iterable[Conclusion], origin: Origin, units: Units) -> list[Finding]:
    """The faults that have a code among the findings too."""
    findings = []
    for each in conclusions:
        if each.kind == 'fault' and (code := each.hypothesis.finding):
            words = in_words(each, origin, units, 'AP')
            ids = words.evidence.get('order', ())
            findings.append(Finding('warning', code, f'{words.message} {words.fix}', ids))
    return findings


def label_of(conclusion: Conclusion) -> str:
    is_labelled = conclusion.kind == 'training' and conclusion.detector.label
    return conclusion.detector.label if is_labelled else conclusion.kind.capitalize()


def _what_it_wins(remedy: str, proof: Proof, units: Units | None) -> str:
    if proof.measure == PIXEL_ERROR:
        spec = '.2f' if proof.before < 10 else '.1f'
        before, after = pixels(proof.before, spec), pixels(proof.before - proof.gain, spec)
        outcome = f'the error from {before} to {after} px'
        verb = 'would at best take' if proof.basis == 'upper_bound' else 'takes'
        interval = proof.interval and 'by {:.1f} to {:.1f}'.format(*proof.interval)
    else:
        outcome = f'{signed_percent(proof.gain)} {proof.measure}'
        verb = 'would win at most' if proof.basis == 'upper_bound' else 'wins'
        interval = proof.interval and percent_range(*proof.interval)
    if proof.basis == 'upper_bound':
        return f'{remedy} {verb} {outcome}.'
    scope = (
        interval + (interval_scope(units) if units else '')
        if interval
        else 'too few images for an interval'
    )
    remedy = f'On {proof.objects:,} objects, {remedy}' if proof.basis == 'rerun' else remedy
    return f'{remedy} {verb} {outcome} ({scope}).'


def some_names(names: Sequence[str]) -> str:
    return some_of([shorten(name) for name in names])


def some_of(words: Sequence[str]) -> str:
    shown = list(words)
    if len(shown) > _NAMES_SHOWN:
        shown[_NAMES_SHOWN - 1 :] = [f'{len(shown) - _NAMES_SHOWN + 1} more']
    return listed(shown)


class _Words(Formatter):
    """`{field:name}` is a name from the user's files, which may be of any length."""

    def format_field(self, value: Any, format_spec: str) -> str:
        return shorten(value) if format_spec == 'name' else format(value, format_spec)
