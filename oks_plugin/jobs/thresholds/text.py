"""Cut-offs as text, with the lines that apply them in the user's tool."""

from __future__ import annotations

import math

from ...render.layout import (
    Paragraph,
    Summary,
    Table,
    all_findings,
    name_units,
    percent,
    warnings_in,
)
from ...report.log import LONG_SKELETON
from .code import lines_to_paste
from .cutoffs import Outcome, Thresholds

_ROWS_SHOWN = 12
_OWN_NOTES = ('scores-not-probabilities', 'points-few')
_PLANS = dict(together='each its own', single='one for all', usual='the usual')


def summarise_thresholds(found: Thresholds) -> Summary:
    cutoffs, findings = found.cutoffs, found.findings
    named = list(zip(cutoffs.skeleton.names, found.plan.keypoints)) if found.advised else []
    unlabelled = 'wrong' if cutoffs.unlabelled_is_wrong else 'neither right nor wrong'
    note = (
        f'In %, held out over {name_units(cutoffs.units)}. Right is good or jitter, and for a pose '
        'OKS 0.5. The keypoints of a false pose are wrong. Recall is the share of the right ones '
        f'that pass. "No label" counts those that pass without one; they count as {unlabelled}.'
    )
    if len(named) > LONG_SKELETON:
        note = f'The {_ROWS_SHOWN} of {len(named)} with the least recall. {note}'
        named = sorted(named, key=lambda each: each[1].recall)[:_ROWS_SHOWN]
    rows = [_row(*each) for each in named]
    for name, plan in reversed(found.plans.items()):
        rows.append(_row(_PLANS[name], plan.overall, '' if name == 'together' else 'none'))
    rows += [_row('whole poses', cutoffs.instance, 'all pass')] if cutoffs.cuts_poses else []
    return [
        [
            Paragraph(headline(found)),
            *warnings_in(findings),
            *all_findings(each for each in findings if each.code in _OWN_NOTES),
        ],
        [
            Table(['Keypoint', 'Cut-off', 'Precision', 'Recall', 'Count', 'No label'], rows),
            Paragraph(note),
        ],
        [lines_to_paste(found) if found.advised else ''],
    ]


def headline(found: Thresholds) -> str:
    cutoffs, outcome = found.cutoffs, found.plan.overall
    aim = f'{100 * cutoffs.precision:g}% precision'
    if found.advised is None:
        return f'No cut-off reaches {aim} on images that did not choose it.'
    advice = dict(
        usual=f'keep the usual cut-off for keypoints ({outcome.threshold:g})',
        single=f'use one cut-off for all keypoints ({outcome.threshold:.12g})',
        together='use a cut-off for each keypoint',
    )[found.advised]
    if not math.isnan(cutoffs.instance.threshold):
        advice += f', and {cutoffs.instance.threshold:.12g} for poses'
    return (
        f'For {aim}, {advice}. On other images, {percent(outcome.precision)}% of the points that '
        f'pass are right, and {percent(outcome.recall, ".0f")}% of the right ones pass.'
    )


def _row(name: str, outcome: Outcome, without: str = 'none') -> list[str]:
    cutoff = without if math.isnan(outcome.threshold) else f'{outcome.threshold:.12g}'
    figures = percent(outcome.precision), percent(outcome.recall)
    return [name, cutoff, *figures, f'{outcome.count:,}', f'{outcome.unlabelled:,}']
