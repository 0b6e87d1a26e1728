"""Cut-offs as text, with the lines that apply them in the user's tool."""

from __future__ import annotations

import math
from typing import Any

from ..diagnosis.cutoffs import Outcome
from ..results.thresholds import Thresholds
from .layout import WIDTH, Paragraph, Summary, Table, all_findings, percent, warnings_in
from .log import LONG_SKELETON
from .sentences import name_units

_ROWS_SHOWN = 12
_OWN_NOTES = ('scores-not-probabilities', 'points-few')
_AS_ARRAY = 'list(cutoffs.values())'
# How each tool applies `cutoffs`, and a cut-off for whole poses.
_USES: dict[Any, tuple[str, str]] = {
    'deeplabcut': ('deeplabcut.evaluate_network(config, pcutoff=cutoffs)  # DeepLabCut 3', ''),
    'yolo': (
        f'keep = result.keypoints.conf.cpu() >= torch.tensor({_AS_ARRAY})',
        'model.predict(source, conf={})',
    ),
    'mmpose': (f'keep = sample.pred_instances.keypoint_scores >= np.array({_AS_ARRAY})', ''),
    'sleap': (
        'keep = {node.name: instance[node]["score"] >= cutoffs[node.name] for node in skeleton}',
        'is_kept = instance.score >= {}',
    ),
}
# The one setting by which each tool draws or keeps a point.
_SINGLE: dict[Any, str] = dict(
    deeplabcut='`pcutoff: {}` in config.yaml', mmpose='`kpt_thr={}`', sleap='`peak_threshold` {}'
)


def summarise_thresholds(found: Thresholds) -> Summary:
    cutoffs, findings = found.cutoffs, found.findings
    overall = {'each its own': cutoffs.together, 'one for all': cutoffs.single}
    overall.update({'the usual': found.usual} if found.usual else {})
    named = list(zip(cutoffs.skeleton.names, cutoffs.keypoints))
    unlabelled = 'wrong' if cutoffs.unlabelled_is_wrong else 'neither right nor wrong'
    note = (
        f'In %, held out over {name_units(cutoffs.units)}. Right is good or jitter, and for a pose '
        'OKS 0.5. Recall is the share of the right ones that pass. "No label" counts those that '
        f'pass without one; such keypoints count as {unlabelled}.'
    )
    if len(named) > LONG_SKELETON:
        note = f'The {_ROWS_SHOWN} of {len(named)} with the least recall. {note}'
        named = sorted(named, key=lambda each: each[1].recall)[:_ROWS_SHOWN]
    rows = [_row(*each) for each in (*named, *overall.items(), ('whole poses', cutoffs.instance))]
    rows[len(named)][1] = ''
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
        ['\n'.join(_lines_to_paste(found)) if cutoffs.together.recall > 0 else ''],
    ]


def headline(found: Thresholds) -> str:
    cutoffs, usual = found.cutoffs, found.usual
    aim = f'{100 * cutoffs.precision:g}% precision'
    each, single = (percent(own.recall, '.0f') for own in (cutoffs.together, cutoffs.single))
    setting = _SINGLE.get(found.tool, '{}').format
    if found.advised is None:
        return f'No cut-off reaches {aim}.'
    if usual and found.advised == 'usual':
        return (
            f'Keep the usual cut-off ({setting(usual.threshold)}). It reaches {aim} already, and '
            f'keeps {percent(usual.recall)}% of the right points.'
        )
    if found.advised == 'single':
        return (
            f'For {aim}, one cut-off for all keypoints ({setting(cutoffs.single.threshold)}) keeps '
            f'{single}% of the right points. To hold every keypoint to that precision, give each '
            f'its own, which keeps {each}%.'
        )
    text = f'For {aim}, a cut-off for each keypoint keeps {each}% of the right points.'
    if math.isnan(cutoffs.single.threshold):
        return f'{text} No single cut-off reaches it.'
    return f'{text} One for all ({setting(cutoffs.single.threshold)}) keeps {single}%.'


def _row(name: str, outcome: Outcome) -> list[str]:
    cutoff = 'none' if math.isnan(outcome.threshold) else f'{outcome.threshold:.12g}'
    figures = percent(outcome.precision), percent(outcome.recall)
    return [name, cutoff, *figures, f'{outcome.count:,}', f'{outcome.unlabelled:,}']


def _lines_to_paste(found: Thresholds) -> list[str]:
    cutoffs = found.cutoffs
    lines = ['cutoffs = {', '   ']
    for name, each in zip(cutoffs.skeleton.names, cutoffs.keypoints):
        value = "float('inf')" if math.isnan(each.threshold) else each.threshold
        item = f' {name!r}: {value},'
        if len(lines[-1] + item) > WIDTH:
            lines.append('   ')
        lines[-1] += item
    of_points, of_poses = _USES.get(found.tool, ('', ''))
    is_reached = not math.isnan(cutoffs.instance.threshold)
    uses = of_points, of_poses.format(cutoffs.instance.threshold) if is_reached else ''
    return [*lines, '}', *filter(None, uses)]
