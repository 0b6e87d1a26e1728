"""The result of a search for post-processing settings, as text with lines to paste."""

from __future__ import annotations

from typing import Any

from ..postprocess.tuning import FOLDS, Tuning
from .layout import Paragraph, Summary, gain, points, span

_EVALUATORS = ('val_evaluator', 'test_evaluator')


def summarise_tuning(tuning: Tuning) -> Summary:
    low, high = tuning.gain_interval
    change = (
        f'{gain(tuning.held_out_ap - tuning.baseline_ap)}, 95% interval {span(low, high, "+.1f")}'
    )
    figures = (
        f"AP of the file's scores under MMPose's NMS:  {points(tuning.baseline_ap, '.2f')}\n"
        f'AP of tuned settings on held-out images:     {points(tuning.held_out_ap, ".2f")}'
        f'  ({change})\nEach of {FOLDS} folds was tuned on the images of the others.'
    )
    if not tuning.beats_baseline:
        return [[figures], ['Nothing beats the default on held-out images. Keep your settings.']]
    advice = (
        f'These lines, tuned on all images, give AP {points(tuning.all_images_ap, ".2f")} on them. '
        'On new images, expect the held-out gain.'
    )
    if low <= 0:
        advice = f'The gain is within noise: nothing clearly beats the default. {advice}'
    evaluator = _as_python({'type': 'oks_plugin.OKSDiagnosisMetric', **tuning.config})
    # Each evaluator keeps its other arguments, whether this file sets them or inherits them.
    lines = [f"{name} = {{**globals().get('{name}', {{}}), **tuned}}" for name in _EVALUATORS]
    return [[figures], [Paragraph(advice)], ['\n'.join([f'tuned = {evaluator}', *lines])]]


def _as_python(value: Any, indent: str = '') -> str:
    inner = indent + '    '
    if isinstance(value, list) and isinstance(value[0], list):
        rows = ''.join(f'{inner}{row},\n' for row in value)
        return f'[\n{rows}{indent}]'
    if not isinstance(value, dict):
        return repr(value)
    items = ''.join(f'{inner}{key}={_as_python(item, inner)},\n' for key, item in value.items())
    return f'dict(\n{items}{indent})'
