"""A comparison of models as tables, sentences and JSON."""

from __future__ import annotations

from itertools import combinations
from typing import Any, Collection, Iterable, Iterator, Sequence

import numpy as np

from ...metrics.evaluation import UNDEFINED
from ...render.layout import (
    NOT_AVAILABLE,
    Paragraph,
    Summary,
    Table,
    interval_scope,
    listed,
    name_units,
    percent,
    percent_range,
    remarks_in,
    shorten,
    signed_percent,
    warnings_in,
)
from ...render.result import document, resampling_document
from ...structures.file_names import without_home
from ...structures.findings import format_count, quote_first
from ...structures.units import FEWEST_IMAGES
from .differences import Comparison, Details, Difference, ModelRuns, between_later

_OTHER_SCORES = {'AP .5': 'AP50', 'AP .75': 'AP75', 'AR': 'AR'}
KEYPOINT_NOTE = 'These intervals allow for the number of keypoints.'
_KEYPOINTS_SHOWN = 26
_MODELS_ACROSS = 4


def short_names(comparison: Comparison) -> list[str]:
    """What sentences call the models."""
    return (
        ['A', 'B'] if comparison.details else [shorten(model.name) for model in comparison.models]
    )


def verdicts(comparison: Comparison, names: list[str]) -> list[str]:
    """The verdicts say which model is best, and whether and how each beats the first."""
    units, spec = comparison.units, f'+{digits(comparison)}'
    if not units.allow_intervals:
        return [f'There are too few labelled images (under {FEWEST_IMAGES}) to tell them apart.']
    sentences = [_standing(comparison, names)] if len(names) > 2 else []
    for later, (name, differences) in enumerate(zip(names[1:], comparison.differences)):
        score = differences[comparison.key]
        interval = percent_range(score.low, score.high, spec) + interval_scope(units)
        figures = f'{percent(score.delta, spec)} {comparison.measure}, 95% interval {interval}'
        if not score.is_clear:
            sentences.append(
                f'The difference is within noise ({figures}): '
                f'these images cannot tell {names[0]} from {name}.'
            )
            continue
        starred = {
            cause: differences[f'loss_{cause}'].delta
            for cause in comparison.models[0].budget
            if comparison.is_beyond_noise(later, f'loss_{cause}')
        }
        changes = [
            f'{percent(abs(change), spec[1:])} {"more" if change > 0 else "less"} to {cause}'
            for cause, change in sorted(starred.items(), key=lambda each: -abs(each[1]))
        ]
        sentence = (
            f'{name} is {"better" if score.delta > 0 else "worse"} than {names[0]} ({figures})'
        )
        how = f': it loses {listed(changes)}' if changes else '; no single cause is beyond noise'
        sentences.append(f'{sentence}{how}.')
    return sentences + list(_among_the_later(comparison, names))


def _among_the_later(comparison: Comparison, names: list[str]) -> Iterator[str]:
    """Each later model is held against the next best of them. The JSON has all pairs."""
    key, spec, models = comparison.key, f'+{digits(comparison)}', comparison.models
    ranked = sorted(range(1, len(models)), key=lambda i: -models[i].metrics[key])
    for better, worse in zip(ranked, ranked[1:]):
        score = between_later(models, models[worse], models[better])
        figures = (
            f'{percent(score.delta, spec)} {comparison.measure}, '
            f'95% interval {percent_range(score.low, score.high, spec)}'
        )
        relation = 'is better than' if score.is_clear else 'cannot be told from'
        yield f'{names[better]} {relation} {names[worse]} ({figures}).'


def _standing(comparison: Comparison, names: list[str]) -> str:
    best, *tied = (names[comparison.models.index(each)] for each in comparison.leaders)
    if not tied:
        return f'{best} is the best, beyond noise.'
    return (
        f'{best} has the highest {comparison.measure}, but {listed(tied)} cannot be told from it.'
    )


def digits(comparison: Comparison) -> str:
    """A figure has as many digits as papers give it."""
    return '.1f' if comparison.key == 'AP' else '.2f'


def note(comparison: Comparison) -> str:
    later, measure = len(comparison.differences), comparison.measure
    has_runs = any(len(m.runs) > 1 for m in comparison.models)
    sources = f'the choice of these {name_units(comparison.units)}'
    sources += ' and the spread between runs' if has_runs else ''
    allowing = f', allowing for {later} comparisons' if later > 1 else ''
    spread = ' Runs of one model show their mean and standard deviation.' if has_runs else ''
    rule = comparison.rule and f'{measure} counts a keypoint as right within {comparison.rule}. '
    return (
        f'{rule}A star marks a difference from the first model that is beyond {sources}{allowing}. '
        f'Only {measure} is tested, and then the losses if {measure} differs.{spread}'
    )


def changes(comparison: Comparison) -> str:
    if comparison.details is None:
        return ''
    ids = comparison.diagnoses[0].annotations.ids
    fixed, broken = (
        f'{len(rows):,}'
        + (f' (annotation ids {quote_first(ids[rows].tolist())})' if len(rows) else '')
        for rows in (comparison.details.fixed, comparison.details.broken)
    )
    return f'Instances at OKS 0.75: B fixed {fixed} and has broken {broken}.'


def model_table(comparison: Comparison, shown: Iterable[int], names: list[str]) -> Table:
    """A column for each model in `shown`, each later one with its differences from the first."""
    first, spec, columns = comparison.models[0], digits(comparison), []
    titles = {
        comparison.key: comparison.measure,
        **{key: title for key, title in _OTHER_SCORES.items() if key in first.metrics},
        **{f'loss_{cause}': f'lost to {cause}' for cause in first.budget},
    }
    for i in shown:
        model = comparison.models[i]
        cells = [mean_and_spread(model, key, spec, ' +- ') for key in titles]
        for row, key in enumerate(titles if i else ()):
            star = '*' * comparison.is_beyond_noise(i - 1, key)
            cells[row] += f' ({percent(model.metrics[key] - first.metrics[key], f"+{spec}")}{star})'
        columns.append([cells[0], score_interval(model, spec), *cells[1:]])
    measure, *others = titles.values()
    rows = list(zip([measure, '95% interval', *others], *columns))
    if training := [ap for i in shown if (ap := comparison.models[i].training_ap) is not None]:
        rows.append(('AP on train frames', *map(percent, training)))
    return Table(['', *(names[i] for i in shown)], rows)


def keypoint_difference_table(
    comparison: Comparison, names: Sequence[str], limit: int | None = None
) -> Table:
    """The rows follow the skeleton, or are the largest changes if there are more than `limit`."""
    details = comparison.details
    named = list(zip(comparison.diagnoses[0].skeleton.names, details.keypoints)) if details else []
    if limit and len(named) > limit:
        named = sorted(named, key=lambda item: -np.nan_to_num(abs(item[1].delta)))[:limit]
    return difference_table('Mean ks of keypoint', named, names)


def overall_table(details: Details, names: Sequence[str]) -> Table:
    """The share of each class and each of the paper's gains. All but the good share are costs."""
    return difference_table(
        'Figure', details.overall.items(), names, costs=set(details.overall) - {'good'}
    )


def difference_table(
    subject: str,
    differences: Iterable[tuple[str, Difference]],
    names: Sequence[str],
    costs: Collection[str] = (),
) -> Table:
    """Less is better for the figures named in `costs`, and more is better for all others."""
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
    a, b = map(shorten, names[:2])
    return Table([subject, a, b, f'{b} - {a}', '95% interval', f'{b} is'], rows)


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
            keypoint_difference_table(comparison, names, _KEYPOINTS_SHOWN),
            KEYPOINT_NOTE if comparison.details else '',
        ],
        [Paragraph(changes(comparison)), *map(Paragraph, verdicts(comparison, names))],
    ]


def comparison_document(comparison: Comparison, inputs: dict[str, Any]) -> dict[str, Any]:
    best, *tied = (model.name for model in comparison.leaders)
    shared = dict(
        models=[_model_document(comparison, i) for i in range(len(comparison.models))],
        pairs=[
            dict(
                a=a.name,
                b=b.name,
                **_deltas({comparison.key: between_later(comparison.models, a, b)}),
            )
            for a, b in combinations(comparison.models[1:], 2)
        ],
        best=best,
        tied_with_best=tied,
        resampling=resampling_document(comparison.units),
        inputs=inputs,
        findings=comparison.findings,
    )
    if (details := comparison.details) is None:
        return document(**shared)
    first = comparison.diagnoses[0]
    ids: np.ndarray = np.array(without_home(first.annotations.ids), dtype=np.object_)
    keypoints = {f'ks_{name}': each for name, each in zip(first.skeleton.names, details.keypoints)}
    figures = {**comparison.differences[0], **details.overall, **keypoints}
    figures = {key: each for key, each in figures.items() if not np.isnan(each.delta)}
    return document(
        a={key: each.a for key, each in figures.items()},
        b={key: each.b for key, each in figures.items()},
        **_deltas(figures),
        fixed=ids[details.fixed],
        broken=ids[details.broken],
        **shared,
    )


def _model_document(comparison: Comparison, i: int) -> dict[str, Any]:
    model = comparison.models[i]
    differences = comparison.differences[i - 1] if i else {}
    return dict(
        name=model.name,
        metrics=model.metrics,
        **{'ap_interval' if comparison.key == 'AP' else 'pck_interval': model.interval},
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


def mean_and_spread(model: ModelRuns, key: str, spec: str, between: str) -> str:
    if model.metrics[key] == UNDEFINED:
        return NOT_AVAILABLE
    mean = percent(model.metrics[key], spec)
    if key == model.key and len(model.runs) > 1:
        return f'{mean}{between}{percent(model.spread(key), spec)}'
    return mean


def score_interval(model: ModelRuns, spec: str) -> str:
    low, high = (np.nan, np.nan) if model.interval is None else model.interval
    return percent_range(low, high, spec)
