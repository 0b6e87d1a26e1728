"""A comparison of models as tables, sentences and JSON."""

from __future__ import annotations

from typing import Any, Collection, Iterable

import numpy as np

from ..diagnosis.causes import CAUSES
from ..diagnosis.comparison import LOSS_KEYS, Details, Difference, ModelRuns
from ..model.findings import format_count, quote_first
from ..model.units import FEWEST_IMAGES
from ..results.comparison import Comparison
from .documents import document, resampling_document
from .exports import Export
from .layout import (
    Paragraph,
    Summary,
    Table,
    listed,
    percent,
    percent_range,
    remarks_in,
    shorten,
    signed_percent,
    warnings_in,
)
from .sentences import interval_scope, name_units

SCORES = {'AP': 'AP', 'AP .5': 'AP50', 'AP .75': 'AP75', 'AR': 'AR'}
KEYPOINT_NOTE = 'These intervals allow for the number of keypoints.'
_KEYPOINTS_SHOWN = 26
_MODELS_ACROSS = 4


def short_names(comparison: Comparison) -> list[str]:
    """What sentences call the models."""
    return (
        ['A', 'B'] if comparison.details else [shorten(model.name) for model in comparison.models]
    )


def verdicts(comparison: Comparison, names: list[str]) -> list[str]:
    """For each later model, whether it is better than the first, and in what respect."""
    units = comparison.units
    if not units.allow_intervals:
        return [f'There are too few labelled images (under {FEWEST_IMAGES}) to tell them apart.']
    sentences = []
    for name, differences in zip(names[1:], comparison.differences):
        ap = differences['AP']
        interval = percent_range(ap.low, ap.high, '+.1f') + interval_scope(units)
        figures = f'{signed_percent(ap.delta)} AP, 95% interval {interval}'
        if not ap.is_clear:
            sentences.append(
                f'The difference is within noise ({figures}): '
                f'these images cannot tell {names[0]} from {name}.'
            )
            continue
        saved = {cause: -np.sign(ap.delta) * differences[f'loss_{cause}'].delta for cause in CAUSES}
        main = [
            c for c in sorted(saved, key=lambda c: -saved[c])[:3] if saved[c] > abs(ap.delta) / 5
        ]
        quality, amount = ('better', 'less') if ap.delta > 0 else ('worse', 'more')
        respect = listed([f'{percent(saved[cause])} {amount} to {cause}' for cause in main])
        sentence = f'{name} is {quality} than {names[0]} ({figures})'
        sentences.append(f'{sentence}: it loses {respect}.' if main else f'{sentence}.')
    return sentences


def note(comparison: Comparison) -> str:
    later = len(comparison.differences)
    has_runs = any(len(m.runs) > 1 for m in comparison.models)
    sources = f'the choice of these {name_units(comparison.units)}'
    sources += ' and the spread between runs' if has_runs else ''
    allowing = f', allowing for {later} comparisons' if later > 1 else ''
    spread = ' Runs of one model show their mean and standard deviation.' if has_runs else ''
    return (
        f'A star marks a difference from the first model that is beyond {sources}{allowing}. '
        f'Only AP is tested, and then the losses if AP differs.{spread}'
    )


def changes(comparison: Comparison) -> str:
    if comparison.details is None:
        return ''
    ids = comparison.models[0].runs[0].annotations.ids
    fixed, broken = (
        f'{len(rows):,}'
        + (f' (annotation ids {quote_first(ids[rows].tolist())})' if len(rows) else '')
        for rows in (comparison.details.fixed, comparison.details.broken)
    )
    return f'Instances at OKS 0.75: B fixed {fixed} and has broken {broken}.'


def model_table(comparison: Comparison, shown: Iterable[int], names: list[str]) -> Table:
    """A column for each model in `shown`, each later one with its differences from the first."""
    first, columns = comparison.models[0], []
    for i in shown:
        model = comparison.models[i]
        cells = [_mean_and_spread(model, key, ' +- ') for key in (*SCORES, *LOSS_KEYS)]
        for row, key in enumerate((*SCORES, *LOSS_KEYS) if i else ()):
            is_clear = comparison.is_beyond_noise(i - 1, key)
            cells[row] += f' ({_starred(model.metrics[key] - first.metrics[key], is_clear)})'
        columns.append([cells[0], _interval(model), *cells[1:]])
    figures = ['AP', '95% interval', *list(SCORES.values())[1:], *(f'lost to {c}' for c in CAUSES)]
    rows = list(zip(figures, *columns))
    if training := [ap for i in shown if (ap := comparison.models[i].training_ap) is not None]:
        rows.append(('AP on train frames', *map(percent, training)))
    return Table(['', *(names[i] for i in shown)], rows)


def keypoint_difference_table(comparison: Comparison, limit: int | None = None) -> Table:
    """In the skeleton's order, or if there are more than `limit`, the largest changes."""
    differences = comparison.details.keypoints if comparison.details else []
    named = list(zip(comparison.models[0].runs[0].skeleton.names, differences))
    if limit and len(named) > limit:
        named = sorted(named, key=lambda item: -np.nan_to_num(abs(item[1].delta)))[:limit]
    return difference_table('Mean ks of keypoint', named)


def overall_table(details: Details) -> Table:
    """The share of each class and each of the paper's gains. All but the good share are costs."""
    return difference_table(
        'Figure', details.overall.items(), costs=set(details.overall) - {'good'}
    )


def difference_table(
    subject: str, differences: Iterable[tuple[str, Difference]], costs: Collection[str] = ()
) -> Table:
    """Of the figures named in `costs`, less is better. Of all others, more is."""
    rows = []
    for name, each in differences:
        is_better = each.delta < 0 if name in costs else each.delta > 0
        judgement = ('better' if is_better else 'worse') if each.is_clear else 'within noise'
        cells = (
            percent(each.a),
            percent(each.b),
            signed_percent(each.delta),
            percent_range(each.low, each.high, '+.1f'),
        )
        rows.append([name, *cells, '' if np.isnan(each.low) else judgement])
    return Table([subject, 'A', 'B', 'B - A', '95% interval', 'B is'], rows)


def summarise_comparison(comparison: Comparison) -> Summary:
    models, names = comparison.models, short_names(comparison)
    legend = [
        f'{label}: {model.name}' for label, model in zip(names, models) if label != model.name
    ]
    legend += [
        f'{name}: {format_count(len(m.runs), "run")}'
        for name, m in zip(names, models)
        if len(m.runs) > 1
    ]
    across = [
        range(len(models))[i : i + _MODELS_ACROSS] for i in range(0, len(models), _MODELS_ACROSS)
    ]
    return [
        [*legend, *warnings_in(comparison.findings)],
        *([model_table(comparison, shown, names)] for shown in across),
        [Paragraph(note(comparison)), *remarks_in(comparison.findings)],
        [
            keypoint_difference_table(comparison, _KEYPOINTS_SHOWN),
            KEYPOINT_NOTE if comparison.details else '',
        ],
        [Paragraph(changes(comparison)), *map(Paragraph, verdicts(comparison, names))],
    ]


def comparison_export(comparison: Comparison) -> Export:
    """A row for each model, as papers have it."""
    models, keys = comparison.models, [*SCORES, *LOSS_KEYS]
    ap = [Difference(np.nan, np.nan), *(each['AP'] for each in comparison.differences)]
    intervals = np.array([[np.nan] * 2 if m.interval is None else m.interval for m in models])
    columns = dict(
        model=[model.name for model in models],
        runs=[len(model.runs) for model in models],
        **{SCORES.get(key, key): [100 * model.metrics[key] for model in models] for key in keys},
        AP_low=100 * intervals[:, 0],
        AP_high=100 * intervals[:, 1],
        AP_spread=[100 * model.spread('AP') for model in models],
        **{
            f'difference{suffix}': [100 * getattr(each, part) for each in ap]
            for suffix, part in (('', 'delta'), ('_low', 'low'), ('_high', 'high'))
        },
        beyond_noise=[each.is_clear for each in ap],
    )
    rows, bold = [], set()
    for i, model in enumerate(models):
        first, *rest = (_mean_and_spread(model, key, ' ± ') for key in keys)
        difference = _starred(ap[i].delta, ap[i].is_clear) if i else ''
        rows.append([model.name, first, _interval(model), difference, *rest])
        for column, key in zip([1, *range(4, len(rows[-1]))], keys):
            best = (max if key in SCORES else min)(each.metrics[key] for each in models)
            bold |= {(i, column)} if percent(model.metrics[key]) == percent(best) else set()
    headers = ['Model', 'AP', '95% interval', 'Difference', *list(SCORES.values())[1:], *CAUSES]
    return Export(columns, Table(headers, rows), bold, f'From miss on, AP lost. {note(comparison)}')


def comparison_document(comparison: Comparison, inputs: dict[str, Any]) -> dict[str, Any]:
    models = [_model_document(comparison, i) for i in range(len(comparison.models))]
    resampling = resampling_document(comparison.units)
    if (details := comparison.details) is None:
        return document(
            models=models, resampling=resampling, inputs=inputs, findings=comparison.findings
        )
    first = comparison.models[0].runs[0]
    keypoints = {f'ks_{name}': each for name, each in zip(first.skeleton.names, details.keypoints)}
    figures = {**comparison.differences[0], **details.overall, **keypoints}
    figures = {key: each for key, each in figures.items() if not np.isnan(each.delta)}
    return document(
        a={key: each.a for key, each in figures.items()},
        b={key: each.b for key, each in figures.items()},
        **_deltas(figures),
        fixed=first.annotations.ids[details.fixed],
        broken=first.annotations.ids[details.broken],
        models=models,
        resampling=resampling,
        inputs=inputs,
        findings=comparison.findings,
    )


def _model_document(comparison: Comparison, i: int) -> dict[str, Any]:
    model = comparison.models[i]
    differences = comparison.differences[i - 1] if i else {}
    return dict(
        name=model.name,
        metrics=model.metrics,
        ap_interval=model.interval,
        training_ap=model.training_ap,
        runs=model.figures,
        spread={key: model.spread(key) for key in model.metrics} if len(model.runs) > 1 else None,
        **_deltas(differences),
        beyond_noise=[key for key in differences if comparison.is_beyond_noise(i - 1, key)],
    )


def _deltas(figures: dict[str, Difference]) -> dict[str, Any]:
    return dict(
        delta={key: each.delta for key, each in figures.items()},
        interval={key: None if np.isnan(d.low) else [d.low, d.high] for key, d in figures.items()},
    )


def _mean_and_spread(model: ModelRuns, key: str, between: str) -> str:
    mean = percent(model.metrics[key])
    if key == 'AP' and len(model.runs) > 1:
        return f'{mean}{between}{percent(model.spread(key))}'
    return mean


def _starred(delta: float, is_clear: bool) -> str:
    return signed_percent(delta) + ('*' if is_clear else '')


def _interval(model: ModelRuns) -> str:
    return (
        percent_range(np.nan, np.nan) if model.interval is None else percent_range(*model.interval)
    )
