"""A lab's first lines: the error in pixels, and the points that it leaves out."""

from __future__ import annotations

import numpy as np

from ..diagnosis.pixels import PixelErrors
from ..render.layout import pixels, shorten
from ..structures.findings import format_count
from ..structures.sources import ALL, TRAIN
from .content import ReportContent


def headline(content: ReportContent) -> str:
    """The headline gives the diagnosed frames' errors, and then the training frames'."""
    figures = [
        f'{_name(split)}{"" if place else "error "}{_mean(each.mean)} px '
        f'(median {pixels(each.median)}, 95% within {pixels(each.percentile_95)})'
        for place, (split, each) in enumerate(_shown(content).items())
    ]
    text = '; '.join(figures)
    return text[:1].upper() + text[1:]


def left_out(content: ReportContent) -> str:
    """What the cut-off changes, and the points that have only a label or only a position."""
    if not (shown := _shown(content)):
        return ''
    own, training = next(iter(shown.values())), list(shown.values())[1:]
    sentences = []
    if own.cutoff is not None:
        cutoff = 'the cut-offs' if np.ndim(own.cutoff) else f'the cut-off of {own.cutoff:g}'
        beside = ''.join(f' (training {_mean(each.mean_at_cutoff)})' for each in training)
        error = f'At {cutoff}, the error is {_mean(own.mean_at_cutoff)} px{beside}.'
        sentences.append(f'None reaches {cutoff}.' if np.isnan(own.mean_at_cutoff) else error)
    if any(each.unlabelled for each in shown.values()):
        beside = ''.join(f' (training {each.unlabelled:,})' for each in training)
        how = 'Predicted' if own.cutoff is None else 'Above it'
        count = format_count(own.unlabelled, 'point')
        sentences.append(f'{how} where there is no label: {count}{beside}.')
    if unpredicted := content.diagnosis.placeholder_misses:
        misses = content.diagnosis.counts['miss']
        sentences.append(
            f'Never predicted, and so not in the error: {unpredicted:,} of the {misses:,} misses.'
        )
    return ' '.join(sentences)


def _shown(content: ReportContent) -> dict[str, PixelErrors]:
    errors = content.pixel_errors
    return {name: errors[name] for place, name in enumerate(errors) if not place or name == TRAIN}


def _name(split: str) -> str:
    return {ALL: '', TRAIN: 'training '}.get(split, f'{shorten(split)} ')


def _mean(value: float) -> str:
    return pixels(value, '.2f')
