"""The result of a search for post-processing settings, as text with lines to paste."""

from __future__ import annotations

from typing import Any

from ..postprocess.tuning import Tuning
from ..structures.units import FEWEST_IMAGES
from .layout import Paragraph, Summary, percent, percent_range, signed_percent
from .sentences import interval_scope

_EVALUATORS = ('val_evaluator', 'test_evaluator')


def summarise_tuning(tuning: Tuning, baseline: str) -> Summary:
    change = signed_percent(tuning.held_out_ap - tuning.baseline_ap)
    if tuning.gain_interval is not None:
        change += f', 95% interval {percent_range(*tuning.gain_interval, "+.1f")}'
    figures = (
        f'AP of {baseline + ":":<38} {percent(tuning.baseline_ap, ".2f")}\n'
        f'AP of tuned settings on held-out images:     {percent(tuning.held_out_ap, ".2f")}'
        f'  ({change})'
    )
    method = Paragraph(
        f'Each of {tuning.folds} folds was tuned on the others'
        f'{interval_scope(tuning.units) or ", by image"}.'
    )
    if not tuning.beats_baseline:
        return [[figures, method], [Paragraph(f'{_why_not(tuning)} Keep your settings.')]]
    advice = (
        f'These lines, tuned on all images, give AP {percent(tuning.all_images_ap, ".2f")} on '
        'them. On new data of the same kind, expect the held-out gain.'
    )
    evaluator = _as_python({'type': 'oks_plugin.OKSDiagnosisMetric', **tuning.config})
    # Each evaluator keeps its other arguments, whether this file sets them or inherits them.
    lines = [f"{name} = {{**globals().get('{name}', {{}}), **tuned}}" for name in _EVALUATORS]
    return [[figures, method], [Paragraph(advice)], ['\n'.join([f'tuned = {evaluator}', *lines])]]


def _why_not(tuning: Tuning) -> str:
    if tuning.held_out_ap <= tuning.baseline_ap:
        return 'Nothing beats the default on held-out images.'
    if tuning.gain_interval is None:
        return f'There are too few labelled images (under {FEWEST_IMAGES}) to tell gain from noise.'
    return 'The gain is within noise: nothing clearly beats the default.'


def _as_python(value: Any, indent: str = '') -> str:
    inner = indent + '    '
    if isinstance(value, list) and isinstance(value[0], list):
        rows = ''.join(f'{inner}{row},\n' for row in value)
        return f'[\n{rows}{indent}]'
    if not isinstance(value, dict):
        return repr(value)
    items = ''.join(f'{inner}{key}={_as_python(item, inner)},\n' for key, item in value.items())
    return f'dict(\n{items}{indent})'
