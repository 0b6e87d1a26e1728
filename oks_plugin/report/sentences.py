"""The sentences that the log and the pages share."""

from __future__ import annotations

from dataclasses import asdict, replace

import numpy as np

from ..diagnosis.base import Diagnosis
from ..diagnosis.definitions import ErrorDefinitions
from ..diagnosis.unmatched import REASONS
from ..explain.explainer import NO_TIME
from ..explain.proof import NEAR_PERFECT
from ..inputs.origin import Origin
from ..postprocess.recipe import AS_GIVEN
from ..render.explanations import Explanation, in_words, some_of
from ..render.layout import interval_scope, listed, percent, percent_range, pixels, shorten
from ..structures.annotations import Annotations
from ..structures.findings import Finding, format_count
from ..structures.geometry import AREA_PER_BOX
from ..structures.sources import Conventions
from .content import ReportContent

# More would push the budget off the first screen. The JSON has all.
MOST_SHOWN = 3
_NOTES_ON_THE_LOSS = ('photos-other-size', 'photos-dark', 'photos-grey', 'differs-from-training')


def title(diagnosis: Diagnosis) -> str:
    return f'{diagnosis.similarity} diagnosis'


def headline(content: ReportContent) -> str:
    diagnosis = content.diagnosis
    if not content.origin.has_scores:
        recall, best = percent(content.official['AR']), percent(diagnosis.score)
        return f'AR {recall}. AP needs scores, and would be {best} at best'
    score, interval = f'{diagnosis.measure} {percent(diagnosis.score)}', diagnosis.interval
    # A tool's default sigma says nothing of these animals, and AP means little without it.
    if content.pixel_errors and diagnosis.skeleton.sigmas_are_default:
        score += f' at default sigma {diagnosis.skeleton.sigmas[0]:g}'
    if interval is None:
        return f'{score} (too few images for an interval)'
    if percent(interval[0]) == percent(interval[1]):
        return score
    return f'{score} (95% interval {percent_range(*interval)}{interval_scope(diagnosis.units)})'


def verdict(content: ReportContent) -> str:
    diagnosis = content.diagnosis
    causes, budget = diagnosis.verdict, diagnosis.budget
    in_pixels = ''
    is_wanted = diagnosis.score >= NEAR_PERFECT and not content.pixel_errors
    if is_wanted and (error := diagnosis.pixel_error()) >= 0.005:
        in_pixels = (
            f'Keypoints are {pixels(error, ".2f" if error < 10 else ".1f")} px off on average'
        )
    if not causes and in_pixels:
        return f'{in_pixels}, which is too little for {diagnosis.measure} to show.'
    if not causes:
        return f'Nothing is lost: {diagnosis.measure} is 100.'
    named = listed([f'{cause} ({percent(budget[cause])})' for cause in causes])
    if len(causes) > 1:
        named += ', about equal'
    text = f'Largest loss: {named}, of {percent(1 - diagnosis.score)} {diagnosis.measure} lost.'
    text = f'{in_pixels}. {text}' if in_pixels else text
    scores = {name: diagnosis.score_of_group(name) for name in diagnosis.groups}
    scores = {name: score for name, score in scores.items() if not np.isnan(score)}
    if not scores:
        return text
    weakest = min(scores, key=scores.__getitem__)
    return (
        f'{text} Weakest group: {shorten(weakest)} ({diagnosis.measure} '
        f'{percent(scores[weakest])}).'
    )


def checked(content: ReportContent) -> str:
    """Say that no cause was found, if so, and what could not be looked at."""
    kinds = {each.kind for each in content.conclusions}
    notes = [each.message for each in content.findings if each.code in _NOTES_ON_THE_LOSS]
    # Once a fault is known, only what a longer run would have tried is worth a word.
    skipped = [
        each for each in content.not_checked if 'fault' not in kinds or each.reason == NO_TIME
    ]
    if content.diagnosis.score >= NEAR_PERFECT or not (skipped or notes or 'fault' not in kinds):
        return ' '.join(notes)
    by_reason: dict[str, dict[str, None]] = {}
    for each in skipped:
        by_reason.setdefault(each.reason, {})[each.subject] = None
    lacking = '; '.join(f'{some_of(list(own))} ({reason})' for reason, own in by_reason.items())
    has_cause = {'fault', 'clue'} & kinds or any(
        each.level == 'warning' for each in content.findings
    )
    verdict = f'No {"other " if has_cause else ""}cause was found.'
    return ' '.join(filter(None, [verdict, *notes, lacking and f'Not checked: {lacking}.']))


def lost_at(diagnosis: Diagnosis) -> str:
    reasons = [f'{n:,} {REASONS[name]}' for name, n in diagnosis.undetected_by_reason.items() if n]
    return f'Undetected objects: {"; ".join(reasons)}.' if reasons else ''


def contents(annotations: Annotations, conventions: Conventions) -> str:
    text = (
        f'{conventions.format}: {format_count(len(annotations.catalogue.image_ids), "image")}, '
        f'{format_count((~annotations.ignored).sum(), "instance")}, '
        f'{format_count(annotations.labelled_count[~annotations.ignored].sum(), "point")}'
    )
    if annotations.ignored.any():
        text += f'; {annotations.ignored.sum():,} ignored (crowd or unlabelled)'
    return text


def describe_origin(origin: Origin) -> str:
    text = f'{origin.file_name} ({origin.description})' if origin.file_name else origin.description
    # Other tools have suppressed their duplicates already, so "no NMS" would mislead.
    is_worth_telling = origin.recipe and (origin.may_be_mmposes or origin.recipe != AS_GIVEN)
    return f'{text}; {origin.recipe}' if is_worth_telling else text


def facts(content: ReportContent) -> dict[str, str]:
    """What was measured, by topic. A topic with nothing unusual to tell is empty."""
    diagnosis = content.diagnosis
    skeleton, settings = diagnosis.skeleton, diagnosis.settings
    data = contents(diagnosis.annotations, content.conventions)
    if settings.get('iou_type', 'keypoints') != 'keypoints':
        data += f'; protocol {settings["iou_type"]}'
    changed = [
        name
        for name, usual in asdict(ErrorDefinitions()).items()
        if settings.get(name, usual) != usual
    ]
    return {
        'Data': data,
        diagnosis.similarity: dict(OKS=_oks, PCK=_pck)[diagnosis.similarity](content),
        'Pairs': skeleton.describe_mirror() if skeleton.mirror_is_inferred else '',
        'Model': describe_origin(content.origin),
        'Poses': _poses(content) if content.dropped else '',
        'Rule': ', '.join(f'{name} {_setting(settings[name])}' for name in changed),
    }


def _setting(value: object) -> str:
    return 'by keypoint' if isinstance(value, list) else str(value)


def _pck(content: ReportContent) -> str:
    settings = content.diagnosis.settings
    weights = 'every point' if settings['pooled'] else 'every kind of keypoint'
    radius = f'{settings["threshold"]:g} x {content.conventions.area}'
    return f'correct within {radius}; {weights} weighs the same'


def _oks(content: ReportContent) -> str:
    skeleton = content.diagnosis.skeleton
    sigmas = ' to '.join(dict.fromkeys(f'{end(skeleton.sigmas):.3g}' for end in (min, max)))
    count = format_count(len(skeleton), 'sigma')
    return f'{count} ({sigmas}) from {skeleton.source}; area is {_area(content)}'


def _poses(content: ReportContent) -> str:
    scored = len(content.diagnosis.predictions)
    dropped = {why: n for why, n in content.dropped.items() if n}
    text = f'{format_count(scored + sum(dropped.values()), "prediction")}, {scored:,} scored'
    if dropped:
        text += '; dropped ' + ', '.join(f'{n:,} {why}' for why, n in dropped.items())
    return text


def _area(content: ReportContent) -> str:
    diagnosis = content.diagnosis
    if not diagnosis.settings['use_area']:
        return f'{AREA_PER_BOX} x w x h of the box (use_area=False)'
    if any(each.code == 'size-assumed' for each in content.findings):
        return f'assumed to be {diagnosis.annotations.area[0]:.0f} square pixels'
    if content.conventions.area:
        return content.conventions.area
    ratio = diagnosis.annotations.area_per_box
    text = f'as stated (median {ratio:.2f} x w x h of the box)'
    if abs(ratio - 1) < 0.02:
        text += ", so `area` is the box itself and OKS is looser than with COCO's segments"
    return text


def explanations_of(content: ReportContent, with_commands: bool = True) -> list[Explanation]:
    """Commands name no paths here, since the JSON and the page are shared."""
    diagnosis = content.diagnosis
    explanations = []
    for each in content.conclusions:
        words = in_words(each, content.origin, diagnosis.units, diagnosis.family)
        if (command := each.hypothesis.command) and content.has_fault and each.kind == 'gain':
            words = replace(words, fix='Fix the fault first, and test again.')
        elif command and with_commands:
            # Inputs that are in no file came from Python, unless MMPose's loop gave them.
            is_from_python = content.files is None and content.origin.tool != 'mmpose'
            call = f'oks_plugin.{command}(annotations, predictions)'
            line = call if is_from_python else f'oks-plugin {command} ANN PRED'
            words = replace(words, fix=f'{words.fix} Run `{line}`.')
        explanations.append(words)
    return explanations


def other_findings(content: ReportContent) -> list[Finding]:
    """These are the findings that no explanation tells."""
    faults = [each.hypothesis for each in content.conclusions if each.kind == 'fault']
    told = {code for each in faults for code in (each.finding, *each.detector.replaces)}
    # Ultralytics' own figure comes with the reason why it differs.
    told |= {'convention' for each in content.findings if each.code == 'ultralytics-map'}
    return [each for each in content.findings if each.code not in told]
