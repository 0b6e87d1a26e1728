"""The figure and the page of a training run."""

from __future__ import annotations

import numpy as np
from matplotlib import style
from matplotlib.figure import Figure

from ...diagnosis.definitions import CAUSES
from ...render import plots
from ...render.figures import COLUMN, PAPER
from ...render.pages import LinkedTable, render_page
from ...render.plots import COLOURS, canvas
from .history import History, history_table, trend


@style.context(PAPER)
def losses_over_training(history: History, width: float = COLUMN) -> Figure:
    figure, axes = canvas(
        width, 3, xlabel=history.unit.capitalize(), ylabel=f'{history.measure} lost'
    )
    for cause, marker in zip(history.causes, 'osv^Dx+<>'):
        losses = [100 * each.get(f'loss_{cause}', np.nan) for each in history.metrics]
        look = dict(marker=marker, markevery=len(losses) // 10 + 1, ms=3.5, lw=1)
        axes.plot(history.steps, losses, color=COLOURS[cause], label=cause, **look)
    axes.xaxis.get_major_locator().set_params(integer=True)
    if history.causes:
        place = dict(loc='lower right', bbox_to_anchor=(1, 1), borderpad=0)
        axes.legend(**place, ncol=3, columnspacing=0.8, handlelength=1.4, handletextpad=0.4)
    return figure


@style.context('default')
def history_page(history: History) -> str:
    return render_page(
        'history.html',
        title='Training',
        headline=f'{history.measure} lost to each cause, by {history.unit}',
        findings=(),
        facts={},
        data=None,
        trend=trend(history),
        measure=history.measure,
        meanings={cause: CAUSES[cause].meaning for cause in history.causes if cause in CAUSES},
        chart=history.causes and plots.as_svg(losses_over_training(history, width=4.4)),
        losses=LinkedTable(history_table(history)),
    )
