"""Figures for a paper: one column wide, with real text, and as clear in grey as in colour."""

from __future__ import annotations

import io
import warnings
from itertools import cycle
from typing import Any, Mapping

import numpy as np
from matplotlib import rc_context, style
from matplotlib.figure import Figure

from ..diagnosis.definitions import largest_first
from .layout import percent, shorten
from .plots import INK, canvas

COLUMN = 3.25  # inches
PAPER: Any = ['default', {'font.size': 8, 'legend.frameon': False, 'hatch.linewidth': 0.5}]
# From Okabe and Ito's set. Neighbours differ in lightness, and from the fourth on in pattern.
_FILLS = [
    *(('#003f66', ''), ('#e69f00', ''), ('#cfe8f7', '')),
    *(('#ffffff', '//////'), ('#009e73', '....'), ('#f0e442', 'xxxx'), ('#cc79a7', '||||')),
]


def as_file(figure: Figure, suffix: str) -> bytes:
    content = io.BytesIO()
    # Publishers refuse Matplotlib's usual Type 3 fonts, and its SVG has outlines for text.
    as_text: Any = {'pdf.fonttype': 42, 'svg.fonttype': 'none', 'svg.hashsalt': 'oks'}
    undated = dict(pdf={'CreationDate': None}, svg={'Date': None}).get(suffix)
    with style.context(PAPER), rc_context(as_text), warnings.catch_warnings():
        if suffix == 'svg':  # Its reader draws the scripts that Matplotlib's font lacks.
            warnings.filterwarnings('ignore', 'Glyph|Matplotlib currently does not support')
        figure.savefig(content, format=suffix, dpi=300, metadata=undated)
    return content.getvalue()


@style.context(PAPER)
def budgets(measure: str, by_model: Mapping[str, Mapping[str, float]]) -> Figure:
    """A bar for each cause and model. A single model needs no name."""
    first, count = next(iter(by_model.values())), len(by_model)
    causes = largest_first(
        {cause: sum(each[cause] for each in by_model.values()) for cause in first}
    )
    height = 0.5 + len(causes) * (0.06 + 0.115 * count) + 0.15 * count * (count > 1)
    figure, axes = canvas(COLUMN, height, xlabel=f'{measure} lost, in points')
    bars, labels, thickness = [], [], 0.8 / count
    for i, ((name, budget), (colour, hatch)) in enumerate(zip(by_model.items(), cycle(_FILLS))):
        losses = np.array([budget[cause] for cause in causes])
        rows = np.arange(len(causes)) + (i - (count - 1) / 2) * thickness
        bars.append(
            axes.barh(rows, 100 * losses, thickness, color=colour, hatch=hatch, ec=INK, lw=0.4)
        )
        for row, loss in zip(rows, losses):
            end = 100 * max(loss, 0), row
            axes.annotate(
                percent(loss), end, (2, 0), textcoords='offset points', va='center_baseline', size=7
            )
        labels.append(f'{shorten(name, 32)} ({measure} {percent(1 - sum(budget.values()))})')
    axes.set_yticks(range(len(causes)), causes)
    axes.tick_params(axis='y', length=0)
    axes.set(ylim=(len(causes) - 0.5, -0.5), xmargin=0.14)
    if count == 1:
        axes.set_xlabel(f'Points lost, from 100 to {measure} {percent(1 - sum(first.values()))}')
    else:
        legend = axes.legend(
            bars, labels, loc='lower left', bbox_to_anchor=(0, 1), borderpad=0, labelspacing=0.3
        )
        for text in legend.get_texts():
            text.set_parse_math(False)
    return figure
