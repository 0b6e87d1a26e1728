"""The cases of a comparison: what each later model changed, in its first run."""

from __future__ import annotations

from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from ...diagnosis.base import Diagnosis
from ...diagnosis.classes import UNLABELLED
from ...diagnosis.definitions import CAUSES
from ...diagnosis.oks import OKSDiagnosis
from ...diagnosis.unmatched import nearest_poses
from ...formats.files import FilePath
from ...metrics.matching import AT_75, THRESHOLDS, holds_at, match
from ...render.pages import LinkedTable, link, render_page
from ...render.pages.cases import Cases, pack
from ...render.pages.photos import Photos
from ...structures.findings import InputError, option
from ...structures.predictions import Predictions
from ...structures.ragged import first_best, run_starts
from .differences import Comparison, fixed_and_broken
from .text import (
    KEYPOINT_NOTE,
    digits,
    keypoint_difference_table,
    model_table,
    note,
    overall_table,
    verdicts,
)

# Beside all that were fixed or broken, the largest changes of each cause and of each keypoint.
_OF_A_CAUSE, _OF_A_KEYPOINT = 200, 48
_SAME, _WORSE, _BETTER = range(3)
# In `severity`, as a ks or a share of the worst distance.
_CHANGED = 0.15
_FAINTEST_OKS = 0.01
_FIXED, _BROKEN, _CHANGE, _EXTRA_OF_LATER, _EXTRA_OF_FIRST = range(5)


def comparison_page(comparison: Comparison, images: Path | None, page: FilePath) -> str:
    photos = Photos.choose(comparison.photos, images)
    names = [model.name for model in comparison.models]
    details, causes = comparison.details, comparison.models[0].budget
    changes: list[dict[str, dict[str, Any]]] = [
        {
            cause: dict(
                change=each[f'loss_{cause}'].delta,
                star='*' * comparison.is_beyond_noise(later - 1, f'loss_{cause}'),
                key=filter_key(cause, later, comparison),
            )
            for cause in sorted(causes, key=lambda cause: -abs(each[f'loss_{cause}'].delta))
        }
        for later, each in enumerate(comparison.differences, 1)
    ]
    runs, keypoints = comparison.diagnoses, keypoint_difference_table(comparison, names)
    if images and not (runs and any(runs[0].annotations.catalogue.file_names)):
        raise InputError(
            f'These inputs do not tell where on which photo each pose is, so {option("images")} '
            'has no use. Leave it out, or compare files of labels and predictions.'
        )
    return render_page(
        'comparison.html',
        title='Comparison',
        headline=f'{", ".join(names[1:])} against {names[0]}',
        findings=comparison.findings,
        facts={},
        data=runs and pack(of_comparison(comparison), photos, page),
        names=names,
        measure=comparison.measure,
        digits=digits(comparison),
        verdicts=verdicts(comparison, names),
        models=LinkedTable(model_table(comparison, range(len(names)), names)),
        note=note(comparison),
        has_runs=any(len(model.runs) > 1 for model in comparison.models),
        keypoint_note=KEYPOINT_NOTE,
        changes=changes,
        meanings={c: runs[0].meaning(c) if runs else CAUSES[c].meaning for c in causes},
        largest=max(abs(cause['change']) for each in changes for cause in each.values()),
        keypoints=LinkedTable(
            keypoints, {(k, 0): link(keypoint=k) for k in range(len(keypoints.rows))}
        ),
        details=details and LinkedTable(overall_table(details, names)),
    )


class _Shown(NamedTuple):
    """Each annotation has a model's pose or -1, its quality, and its keypoints' (K,) errors."""

    pose: np.ndarray
    quality: np.ndarray
    severity: np.ndarray


def filter_key(name: str, later: int, comparison: Comparison) -> str:
    """`later` counts from 1."""
    return name if len(comparison.models) == 2 else f'{name}-{later}'


def of_comparison(comparison: Comparison) -> Cases:
    runs, names = comparison.diagnoses, [model.name for model in comparison.models]
    first, starts = runs[0], np.cumsum([0, *(len(run.predictions) for run in runs)])
    objects: list[dict[str, Any]] = []
    extras: list[dict[str, Any]] = []
    kinds: list[dict[str, Any]] = []
    # For each filter, the list that its cases are in, and their places there.
    selections: dict[tuple[str, str], tuple[list[dict[str, Any]], np.ndarray]] = {}
    filters: list[dict[str, Any]] = []
    for later, (run, name) in enumerate(zip(runs[1:], names[1:]), 1):
        base, both = len(kinds), dict(pose=name, other=names[0])
        kinds += [
            dict(label=f'{change} by {name}', **both) for change in ('fixed', 'broken', 'changed')
        ]
        kinds += [dict(label=f'extra pose of {each}', pose=each) for each in (name, names[0])]
        for kind, change in ((_FIXED, 'fixed'), (_BROKEN, 'broken')):
            key = filter_key(change, later, comparison)
            filters.append(dict(key=key, label=f'{change} by {name}', kinds=[base + kind]))

        by_cause = _largest_changes(first, run)
        columns = _changed_objects(first, run, [*by_cause.values()])
        columns.update(kind=columns['kind'] + base, pose=_moved(columns['pose'], starts[later]))
        for cause in run.budget:
            title = filter_key(cause, later, comparison), f'{cause}: changed by {name}'
            if cause in by_cause:
                places = np.searchsorted(columns['annotation'], by_cause[cause])
                selections[title] = objects, _count(objects) + places
                continue
            is_later = run.budget[cause] >= first.budget[cause]
            own = _extra_poses(run if is_later else first, cause)
            own['pose'] = own['pose'] + starts[later] * is_later
            own['kind'] = np.full(len(own['pose']), base + _EXTRA_OF_FIRST - is_later)
            selections[title] = extras, _count(extras) + np.arange(len(own['pose']))
            extras.append(own)
        objects.append(columns)

    def column(name: str, otherwise: float = np.nan) -> np.ndarray:
        parts = (part.get(name, np.full(len(part['pose']), otherwise)) for part in objects + extras)
        return np.concatenate(list(parts))

    filters += [
        dict(key=key, label=label, order=places + _count(objects) * (among is extras))
        for (key, label), (among, places) in selections.items()
    ]
    change = np.concatenate([part['change'] for part in objects])
    marks = np.select(
        [np.isnan(change), change > _CHANGED, change < -_CHANGED],
        [UNLABELLED, _WORSE, _BETTER],
        _SAME,
    )
    return Cases(
        first.annotations,
        first.skeleton,
        Predictions.joined([run.predictions for run in runs]),
        annotation=column('annotation'),
        pose=column('pose'),
        other=column('other', -1),
        kind=column('kind'),
        weight=np.nan_to_num(abs(column('value') - column('before')), nan=-1),
        value=column('value'),
        value_name=first.similarity,
        kinds=kinds,
        filters=filters,
        marks=marks,
        severity=np.nan_to_num(abs(change)),
        mark_names=('same', 'worse', 'better'),
        before=column('before'),
        groups=first.groups,
    )


def _count(parts: list[dict[str, Any]]) -> int:
    return sum(len(part['pose']) for part in parts)


def _moved(rows: np.ndarray, start: int) -> np.ndarray:
    return np.where(rows >= 0, rows + start, -1)


def _largest_changes(first: Diagnosis, later: Diagnosis) -> dict[str, np.ndarray]:
    """Each cause lists the annotations that went furthest the way that its loss did."""
    largest, worsening = {}, _associated(first).quality - _associated(later).quality
    for cause in later.instance_losses.keys() - {'duplicate'}:
        sign = 1 if later.budget[cause] >= first.budget[cause] else -1
        change = sign * (later.instance_losses[cause] - first.instance_losses[cause])
        # An object that is newly found adds to the misses, but is not why they are worse.
        if cause != 'score':
            change *= sign * worsening >= 0
        rows = np.argsort(-change, kind='stable')[:_OF_A_CAUSE]
        largest[cause] = rows[change[rows] > 1e-12]
    return largest


def _changed_objects(
    first: Diagnosis, later: Diagnosis, wanted: list[np.ndarray]
) -> dict[str, Any]:
    a, b = _associated(first), _associated(later)
    change = np.where(first.annotations.labelled, b.severity - a.severity, np.nan)
    fixed, broken = np.flatnonzero(b.quality > a.quality), np.flatnonzero(b.quality < a.quality)
    if isinstance(first, OKSDiagnosis) and isinstance(later, OKSDiagnosis):
        fixed, broken = fixed_and_broken(first, later)
        for shown, run in ((a, first), (b, later)):
            _show_match_at_75(shown, run, np.r_[fixed, broken])
    size = np.nan_to_num(abs(change))
    most = np.argsort(-size, axis=0, kind='stable')[:_OF_A_KEYPOINT]
    of_keypoints = most[np.take_along_axis(size, most, 0) > 0.01]
    rows = np.unique(np.concatenate([fixed, broken, of_keypoints, *wanted]))
    _show_nearest(a, first, rows[a.pose[rows] < 0])
    _show_nearest(b, later, rows[b.pose[rows] < 0])
    return dict(
        annotation=rows,
        pose=b.pose[rows],
        other=a.pose[rows],
        kind=np.select([np.isin(rows, fixed), np.isin(rows, broken)], [_FIXED, _BROKEN], _CHANGE),
        value=b.quality[rows],
        before=a.quality[rows],
        change=change[rows],
    )


def _associated(run: Diagnosis) -> _Shown:
    classes, count = run.classes, len(run.annotations)
    shown = _Shown(np.full(count, -1), np.zeros(count), np.ones(run.annotations.x.shape))
    # Where several poses are judged on one annotation, the best-scored stands.
    for column, values in zip(shown, (classes.pairs.prediction, classes.quality, run.severity)):
        column[classes.pairs.annotation[::-1]] = values[::-1]
    return shown


def _show_match_at_75(shown: _Shown, run: OKSDiagnosis, rows: np.ndarray) -> None:
    """Give these annotations their match, or else the best pose that no neighbour took."""
    pairs, annotations = run.evaluation.pairs, run.annotations
    is_match = holds_at(match(pairs, annotations.ignored, annotations.crowd), AT_75)
    pairs = pairs.take(
        np.isin(pairs.annotation, rows) & (is_match | (pairs.oks < THRESHOLDS[AT_75]))
    )
    pairs = pairs.take(np.argsort(pairs.annotation, kind='stable'))
    best = pairs.take(first_best(pairs.oks, run_starts(pairs.annotation)))
    shown.pose[rows], shown.quality[rows] = -1, 0
    shown.pose[best.annotation], shown.quality[best.annotation] = best.prediction, best.oks


def _show_nearest(shown: _Shown, run: Diagnosis, rows: np.ndarray) -> None:
    """A pose may be too far off to be judged on its object, and is then the one to look at."""
    if not len(rows):
        return
    pose, oks = nearest_poses(run.annotations.take(rows), run.predictions, run.skeleton.variances)
    is_free = (pose >= 0) & ~np.isin(pose, run.budget_classes.pairs.prediction)
    is_own = (is_free | (oks > _FAINTEST_OKS)) & (oks < THRESHOLDS[AT_75])
    shown.pose[rows[is_own]], shown.quality[rows[is_own]] = pose[is_own], oks[is_own]


def _extra_poses(run: Diagnosis, cause: str) -> dict[str, Any]:
    """The costliest duplicates, or background poses."""
    costs = run.pose_costs * (run.roles.duplicate if cause == 'duplicate' else run.roles.background)
    rows = np.argsort(-costs, kind='stable')[: min(_OF_A_CAUSE, np.count_nonzero(costs))]
    return dict(pose=rows, annotation=run.roles.nearest[rows])
