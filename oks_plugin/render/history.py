"""How each loss moved over a training run."""

from __future__ import annotations

from typing import Any

import numpy as np

from ..diagnosis.definitions import largest_causes
from ..results.comparison import History
from .exports import Export
from .layout import Paragraph, Summary, Table, listed, percent, signed_percent

_SHORT = dict(inversion='invers.', duplicate='dupl.', background='backgr.', undetected='undet.')


def history_columns(history: History) -> dict[str, Any]:
    keys = [history.measure, *(f'loss_{cause}' for cause in history.causes)]
    return {key: np.array([each.get(key, np.nan) for each in history.metrics]) for key in keys}


def history_table(history: History, short: bool = False) -> Table:
    causes = [_SHORT.get(cause, cause) if short else cause for cause in history.causes]
    rows = zip(
        map(str, history.steps), *(map(percent, c) for c in history_columns(history).values())
    )
    return Table([history.unit.capitalize(), history.measure, *causes], list(rows), ())


def trend(history: History) -> str:
    measured = [(s, each) for s, each in zip(history.steps, history.metrics) if 'loss_miss' in each]
    if not measured:
        return 'These reports are from a release without the budget, so they tell AP alone.'
    (start, first), (end, last) = measured[0], measured[-1]
    budget = {cause: last[f'loss_{cause}'] for cause in history.causes}
    now = (
        f'At {history.unit} {end}, the largest loss is {listed(largest_causes(budget)) or "none"}.'
    )
    if start == end:
        return now
    change = {cause: loss - first[f'loss_{cause}'] for cause, loss in budget.items()}
    most = max(change, key=lambda cause: abs(change[cause]))
    return (
        f'Since {history.unit} {start}, {history.measure} has changed by '
        f'{signed_percent(last[history.measure] - first[history.measure])}, and of the losses '
        f'{most} the most ({signed_percent(change[most])}). {now}'
    )


def summarise_history(history: History) -> Summary:
    return [[history_table(history, short=True)], [Paragraph(trend(history))]]


def history_export(history: History) -> Export:
    columns = {key: 100 * values for key, values in history_columns(history).items()}
    return Export({history.unit: history.steps, **columns}, history_table(history))
