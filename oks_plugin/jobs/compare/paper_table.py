"""A comparison with a row for each model, as papers have it."""

from __future__ import annotations

import re
from typing import Any, Sequence

import numpy as np

from ...metrics.evaluation import UNDEFINED
from ...render.exports import Export
from ...render.layout import Table, percent, percent_range
from ...structures.findings import InputError, quote_first
from .differences import Comparison, Difference, leaders
from .text import digits, mean_and_spread, note, score_interval

_INTERVAL, _DIFFERENCE = 'interval', 'difference'
_TITLES = {'AP .5': 'AP50', 'AP .75': 'AP75', 'AR .5': 'AR50', 'AR .75': 'AR75'}
_USUAL = ('AP .5', 'AP .75', 'AP (M)', 'AP (L)', 'AP(E)', 'AP(M)', 'AP(H)', 'AR')
_BOLD = 'Bold is the best of a column, if no other is within noise of it.'


def comparison_export(comparison: Comparison, columns: Sequence[str] | None = None) -> Export:
    """By default the text has the usual columns, and the numbers have the losses too."""
    first = comparison.models[0]
    usual = [
        comparison.key,
        _INTERVAL,
        _DIFFERENCE,
        *(key for key in _USUAL if key in first.metrics),
    ]
    keys = usual if columns is None else [_key_of(name, comparison) for name in columns]
    numbers: dict[str, Any] = dict(
        model=[model.name for model in comparison.models],
        runs=[len(model.runs) for model in comparison.models],
    )
    for key in _in_csv(comparison) if columns is None else keys:
        numbers.update(_numbers(comparison, key))

    cells = [
        [model.name for model in comparison.models],
        *(_cells(comparison, key) for key in keys),
    ]
    bold = {
        (comparison.models.index(best[0]), column)
        for column, key in enumerate(keys, 1)
        if key in first.metrics and len(best := leaders(comparison.models, key)) == 1
    }
    table = Table(['Model', *(_title(key, comparison) for key in keys)], list(zip(*cells)))
    return Export(numbers, table, bold, f'{_BOLD} {note(comparison)}')


def _in_csv(comparison: Comparison) -> list[str]:
    """Programs may read it by place, so what was added last stands last."""
    first = comparison.models[0]
    early = [comparison.key, 'AP .5', 'AP .75', 'AR', *(f'loss_{cause}' for cause in first.budget)]
    keys = dict.fromkeys([*early, _INTERVAL, _DIFFERENCE, *_USUAL])
    return [key for key in keys if key in (*first.metrics, _INTERVAL, _DIFFERENCE)]


def _key_of(name: str, comparison: Comparison) -> str:
    """`APM` and `ap (m)` stand for `AP (M)`, and a cause for its loss."""

    def plain(text: str) -> str:
        return re.sub(r'[\W_]', '', text).lower()

    first = comparison.models[0]
    named = {
        **{_TITLES.get(key, key): key for key in (*first.metrics, _INTERVAL, _DIFFERENCE)},
        **{cause: f'loss_{cause}' for cause in first.budget},
        comparison.measure: comparison.key,
    }
    known = {plain(text): key for text, key in (*zip(first.metrics, first.metrics), *named.items())}
    if plain(name) not in known:
        shown = [each for each in named if not each.startswith(('loss_', 'gain_'))]
        raise InputError(f'`columns` names {name!r}, but they are {quote_first(shown, 40)}.')
    return known[plain(name)]


def _title(key: str, comparison: Comparison) -> str:
    own = {
        comparison.key: comparison.measure,
        _INTERVAL: '95% interval',
        _DIFFERENCE: 'Difference (95% interval)',
    }
    return {**_TITLES, **own}.get(key, key.replace('loss_', 'Lost to '))


def _differences(comparison: Comparison) -> list[Difference]:
    return [Difference(np.nan, np.nan), *(each[comparison.key] for each in comparison.differences)]


def _cells(comparison: Comparison, key: str) -> list[str]:
    spec = digits(comparison)
    if key == _INTERVAL:
        return [score_interval(model, spec) for model in comparison.models]
    if key != _DIFFERENCE:
        return [mean_and_spread(model, key, spec, ' ± ') for model in comparison.models]
    signed = f'+{spec}'
    later = [
        f'{percent(d.delta, signed)}{"*" * d.is_clear} ({percent_range(d.low, d.high, signed)})'
        for d in _differences(comparison)[1:]
    ]
    return ['', *later]


def _numbers(comparison: Comparison, key: str) -> dict[str, Any]:
    """The numbers are in percent."""
    models, score = comparison.models, comparison.key
    if key == _INTERVAL:
        low, high = (
            100 * np.array([[np.nan] * 2 if m.interval is None else m.interval for m in models]).T
        )
        spread = [100 * model.spread(score) for model in models]
        return {f'{score}_low': low, f'{score}_high': high, f'{score}_spread': spread}
    if key == _DIFFERENCE:
        differences = _differences(comparison)
        delta, low, high = 100 * np.array([[d.delta, d.low, d.high] for d in differences]).T
        is_clear = [each.is_clear for each in differences]
        return dict(
            difference=delta, difference_low=low, difference_high=high, beyond_noise=is_clear
        )
    values = np.array([model.metrics[key] for model in models])
    return {_TITLES.get(key, key): np.where(values == UNDEFINED, np.nan, 100 * values)}
