"""The result of a search for post-processing settings, as text with lines to paste."""

from __future__ import annotations

from typing import Any

from ..postprocess.tuning import FOLDS, Tuning
from .layout import gain, paragraph, points, sections, span


def format_tuning(tuning: Tuning) -> str:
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
        return sections(
            figures, 'Nothing beats the default on held-out images. Keep your settings.'
        )
    advice = (
        f'These lines, tuned on all images, give AP {points(tuning.all_images_ap, ".2f")} on them. '
        'On new images, expect the held-out gain.'
    )
    if low <= 0:
        advice = f'The gain is within noise: nothing clearly beats the default. {advice}'
    evaluator = _as_python({'type': 'OKSDiagnosisMetric', **tuning.config})
    lines = f'val_evaluator = {evaluator}\ntest_evaluator = val_evaluator'
    return sections(figures, paragraph(advice), lines)


def _as_python(value: Any, indent: str = '') -> str:
    if not isinstance(value, dict):
        return repr(value)
    inner = indent + '    '
    items = ''.join(f'{inner}{key}={_as_python(item, inner)},\n' for key, item in value.items())
    return f'dict(\n{items}{indent})'
