"""Figures of how scores, false positives and false negatives are distributed, at OKS 0.5.

A figure that would be empty is left out.
"""

from __future__ import annotations

from typing import Mapping, Sequence

import numpy as np
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from ...diagnosis.paper.gains import (
    FAR_FROM_LABELS,
    FAR_FROM_POSES,
    SECOND_MATCH,
    Gains,
    perfect_without_positives,
)
from ...diagnosis.paper.scores import highest_oks
from ...diagnosis.slices import (
    CROWDING_EDGES,
    CROWDING_NAMES,
    SIZE_EDGES,
    count_overlaps,
    keypoint_bands,
)
from ...metrics.matching import AT_50, holds_at
from ...metrics.peaks import RECALLS
from ...render.layout import percent, signed_percent
from ...render.pages.charts import Layer, area_chart
from ...render.plots import COLOURS, INK, as_svg, canvas
from ...structures.geometry import area_of_bounds
from ...structures.ragged import evenly

_SMALL, _WIDER = (3.6, 2.8), (4.4, 3.3)
_SIZES = ('<32', '32-64', '64-96', '96-128', '>128')
_KEYS = {
    FAR_FROM_LABELS: ('far from labels', COLOURS['background']),
    SECOND_MATCH: ('second match', COLOURS['duplicate']),
    FAR_FROM_POSES: ('far from poses', COLOURS['undetected']),
    'imprecise': ('imprecise', COLOURS['imprecise']),
}
_SCORE_BINS, _DOTS = 5, 3000


def score_figures(gains: Gains) -> dict[str, Figure]:
    figures, misranked = {}, len(gains.misranked[0])
    if len(np.unique(gains.evaluation.predictions.score)) > 1:
        figures['Score against OKS: a good score rises with it'] = _calibration(gains)
    if misranked:
        caption = f'Objects whose best pose ranks below a worse one ({misranked:,})'
        figures[caption] = _scoring(gains)
    return figures


def false_positive_figures(gains: Gains) -> dict[str, str]:
    poses, annotations = gains.evaluation.predictions, gains.evaluation.annotations
    outcomes = gains.prediction_outcomes
    kinds = {kind: outcomes == kind for kind in (FAR_FROM_LABELS, SECOND_MATCH, 'imprecise')}
    if not np.any(list(kinds.values())):
        return {}
    edges = np.histogram_bin_edges(poses.score, _SCORE_BINS)
    scores = [f'{edge:.2g}' for edge in (edges[:-1] + edges[1:]) / 2]
    size = np.digitize(area_of_bounds(poses.bounds), SIZE_EDGES)
    crowding = np.digitize(count_overlaps(poses, poses.bounds, annotations), CROWDING_EDGES)
    return {
        'By score': _stacked(kinds, np.digitize(poses.score, edges[1:-1]), scores, 'Score'),
        'By size': _stacked(kinds, size, _SIZES, 'Root of keypoint extent, px'),
        'By crowding': _stacked(kinds, crowding, CROWDING_NAMES, 'With annotated boxes'),
    }


def false_negative_figures(gains: Gains) -> dict[str, str]:
    annotations, baseline = gains.evaluation.annotations, gains.evaluation.baseline
    missed = baseline.non_ignored & ~holds_at(baseline.found, AT_50)
    if not missed.any():
        return {}
    undetected = gains.errors.undetected
    kinds = {FAR_FROM_POSES: undetected, 'imprecise': missed & ~undetected}
    bands = keypoint_bands(annotations)
    band = np.argmax(list(bands.values()), axis=0)

    # Without an image's size, the furthest box edge of all stands in for it.
    size = annotations.catalogue.image_sizes[annotations.image]
    size = np.where(
        np.isnan(size), (annotations.box[:, :2] + annotations.box[:, 2:]).max(axis=0).clip(1), size
    )
    centre = ((annotations.box[:, :2] + annotations.box[:, 2:] / 2) / size)[missed].clip(0, 1)
    position, axes = canvas(*_SMALL, xlabel='x / width', ylabel='y / height')
    counts = np.histogram2d(centre[:, 0], centre[:, 1], bins=8, range=[(0, 1)] * 2)[0]
    image = axes.imshow(
        counts.T, cmap='Greys', vmin=0, extent=(0, 1, 1, 0), aspect='auto', interpolation='none'
    )
    position.colorbar(image, label='Instances')
    return {
        'By size': _stacked(
            kinds, np.digitize(annotations.area, SIZE_EDGES), _SIZES, 'Root of area, px'
        ),
        'By keypoint count': _stacked(kinds, band, list(bands), 'Labelled keypoints'),
        'By position': as_svg(position),
    }


def _calibration(gains: Gains) -> Figure:
    evaluation = gains.evaluation
    judged = gains.prediction_outcomes != 'ignored'
    score = evaluation.predictions.score[judged]
    oks = highest_oks(evaluation, evaluation.predictions)[judged]
    figure, axes = canvas(*_WIDER, xlabel='Score', ylabel='Highest OKS', ylim=(0, 1))
    _fix_margins(figure)
    shown = evenly(len(score), _DOTS)
    axes.plot(
        score[shown], oks[shown], '.', ms=3, alpha=0.3, color=COLOURS['score'], rasterized=True
    )
    tenths = [rows for rows in np.array_split(np.argsort(score), 10) if len(rows)]
    means = [[values[rows].mean() for rows in tenths] for values in (score, oks)]
    axes.plot(*means, 'o-', color=INK, label='mean of each tenth')
    axes.legend(loc='lower right')
    return figure


def _scoring(gains: Gains) -> Figure:
    best_scored, best_located = gains.misranked
    figure, axes = canvas(
        *_WIDER, xlabel='OKS of the best pose less that of the best-scored', ylabel='Instances'
    )
    _fix_margins(figure)
    counts, edges = np.histogram(best_located.oks - best_scored.oks, 25, (0, 0.5))
    axes.stairs(counts, edges, fill=True, color=COLOURS['score'])
    return figure


def _fix_margins(figure: Figure) -> None:
    """Spare Matplotlib the pass in which it measures the labels, which halves the time."""
    figure.set_layout_engine(None)
    figure.subplots_adjust(left=0.16, right=0.96, bottom=0.15, top=0.97)


def _stacked(
    kinds: Mapping[str, np.ndarray], bins: np.ndarray, names: Sequence[str], x_label: str
) -> str:
    """Draw a bar for each of the `names`, with the members of each kind on top of each other."""
    heights = np.cumsum([np.bincount(bins[own], minlength=len(names)) for own in kinds.values()], 0)
    ticks = MaxNLocator(4, integer=True).tick_values(0, max(heights.max(), 1))
    middles = (np.arange(len(names)) + 0.5) / len(names)
    x = (middles[:, None] + np.array([-0.4, -0.4, 0.4, 0.4]) / len(names)).ravel()
    layers = [
        Layer(*_KEYS[kind], x, np.outer(height / ticks[-1], [0, 1, 1, 0]).ravel())
        for kind, height in zip(kinds, heights)
    ]
    y_ticks = {each / ticks[-1]: f'{each:,.0f}' for each in ticks}
    return area_chart(layers, x_label, 'Instances', dict(zip(middles, names)), y_ticks)


def precision_recall(gains: Gains, threshold: int) -> str:
    """Draw the curve before any correction and after each, with the AP that each adds."""
    layers, before = [], None
    for name, matches in {'baseline': gains.evaluation.baseline, **gains.cumulative}.items():
        precision = perfect_without_positives(matches.curves.mean_precision[threshold])
        ap = precision.mean()
        figure, before = percent(ap) if before is None else signed_percent(ap - before), ap
        layers.append(Layer(f'{name} {figure}', COLOURS[name], RECALLS, precision))
    return area_chart(layers, 'Recall', 'Precision')
