"""The cases of a diagnosis: every scored pose, and every annotation that is left without one."""

from __future__ import annotations

from dataclasses import replace
from typing import Any, Sequence

import numpy as np

from ...diagnosis.base import Diagnosis
from ...diagnosis.classes import CLASSES, GOOD
from ...diagnosis.definitions import POINT_CAUSES, largest_first
from ...diagnosis.oks import OKSDiagnosis
from ...diagnosis.unmatched import REASONS, nearest_poses
from ...explain.hypothesis import Conclusion
from ...render.pages.cases import Cases
from ...structures.file_names import without_home
from ...structures.findings import format_count
from ...structures.instances import positions
from ...structures.predictions import Predictions

# The kinds. From the last on, there is one for each of `REASONS`.
_ASSOCIATED, _DUPLICATE, _BACKGROUND, _IGNORED, _UNDETECTED = range(5)
_UNSCORED = [list(REASONS).index(reason) for reason in ('limit', 'nms')]


def of_diagnosis(
    diagnosis: Diagnosis, groups: dict[str, np.ndarray], conclusions: Sequence[Conclusion] = ()
) -> Cases:
    """They are the rows of the CSV. `groups` are of keypoints, beside the diagnosis' own."""
    annotations, poses, classes = diagnosis.annotations, diagnosis.predictions, diagnosis.classes
    roles, associated = diagnosis.roles, diagnosis.budget_classes.pairs
    # The cases are the judged poses, then the other poses, then the annotations without one.
    others = np.setdiff1d(np.arange(len(poses)), classes.pairs.prediction)
    lone = np.setdiff1d(np.flatnonzero(~annotations.ignored), classes.pairs.annotation)
    pose = np.r_[classes.pairs.prediction, others]
    annotation = np.r_[classes.pairs.annotation, roles.nearest[others], lone]
    kind = np.r_[_roles(diagnosis)[pose], _UNDETECTED + diagnosis.reason_undetected[lone].clip(0)]

    pose_on = np.full(len(annotations) + 1, -1)
    pose_on[associated.annotation] = associated.prediction
    other = np.where(kind == _DUPLICATE, pose_on[annotation], -1)
    drawn, other[len(pose) :], notes = _nearest_to(lone, diagnosis)
    overrated = np.bincount(associated.prediction, diagnosis.overrated, len(poses))[pose]
    cases = Cases(
        annotations,
        diagnosis.skeleton,
        drawn,
        annotation=annotation,
        pose=np.r_[pose, np.full(len(lone), -1)],
        other=other,
        kind=kind,
        weight=_losses(diagnosis, annotation, pose, kind),
        value=np.r_[classes.quality, np.full(len(others) + len(lone), np.nan)],
        value_name=diagnosis.similarity,
        kinds=[
            dict(label=''),
            dict(label='duplicate', other='Duplicated pose', isExtra=True),
            dict(label='background'),
            dict(label='background, which AP ignores'),
            *(dict(label=f'undetected, {each}', other='Nearest pose') for each in REASONS.values()),
        ],
        filters=_filters_by_cause(diagnosis, overrated),
        marks=classes.label,
        severity=diagnosis.severity,
        mark_names=CLASSES,
        notes={len(pose) + i: note for i, note in notes.items()},
        ranked=len(poses) if diagnosis.gains else 0,
        groups={**diagnosis.groups, **groups},
    )
    own = [_filter_of(each, cases) for each in conclusions if each.hypothesis.image_ids]
    return replace(cases, filters=[*own, *cases.filters])


def _filter_of(conclusion: Conclusion, cases: Cases) -> dict[str, Any]:
    """List the cases of the images that an explanation names, the costliest first."""
    images = positions(conclusion.hypothesis.image_ids, cases.annotations.catalogue.image_ids)
    rows = np.flatnonzero(np.isin(cases.image, images) & (cases.kind != _IGNORED))
    code, order = conclusion.detector.code, rows[np.argsort(-cases.weight[rows], kind='stable')]
    return dict(key=code, label=f'{code}: the images of that {conclusion.kind}', order=order)


def _roles(diagnosis: Diagnosis) -> np.ndarray:
    """(poses,), the kind of each."""
    roles, is_ignored = diagnosis.roles, np.zeros(len(diagnosis.predictions), bool)
    if isinstance(diagnosis, OKSDiagnosis):
        is_ignored = diagnosis.evaluation.baseline.false_positive == 0
    holds = [roles.duplicate, roles.background & is_ignored, roles.background]
    return np.select(holds, [_DUPLICATE, _IGNORED, _BACKGROUND], _ASSOCIATED)


def _nearest_to(
    lone: np.ndarray, diagnosis: Diagnosis
) -> tuple[Predictions, np.ndarray, dict[int, str]]:
    """The poses to draw, the row among them of the nearest to each, and what became of that."""
    poses, annotations = diagnosis.predictions, diagnosis.annotations
    if not isinstance(diagnosis, OKSDiagnosis) or not len(lone):
        return poses, np.full(len(lone), -1), {}
    variances, is_unscored = (
        diagnosis.skeleton.variances,
        np.isin(diagnosis.reason_undetected[lone], _UNSCORED),
    )
    row, oks = nearest_poses(annotations.take(lone), poses, variances)
    dropped = diagnosis.before_nms.without(np.isin(diagnosis.before_nms.position, poses.position))
    found, oks[is_unscored] = nearest_poses(annotations.take(lone[is_unscored]), dropped, variances)
    row[is_unscored] = np.where(found >= 0, len(poses) + np.cumsum(found >= 0) - 1, -1)

    notes, roles = {}, diagnosis.roles
    for i in np.flatnonzero(row >= 0).tolist():
        notes[i] = f'The nearest pose has OKS {oks[i]:.2f} with it'
        if is_unscored[i]:
            notes[i] += ', and was not scored.'
        elif (taker := roles.nearest[row[i]]) >= 0:
            points = format_count(annotations.labelled_count[taker], 'labelled point')
            (name,) = without_home([str(annotations.ids[taker])])
            notes[i] += f', and went to annotation {name} ({points}).'
        else:
            notes[i] += '.'
    return Predictions.joined([poses, dropped.take(found[found >= 0])]), row, notes


def _losses(
    diagnosis: Diagnosis, annotation: np.ndarray, pose: np.ndarray, kind: np.ndarray
) -> np.ndarray:
    """(cases,), each one's share of the budget. `pose` is of the first cases, which have one."""
    own = [each for cause, each in diagnosis.instance_losses.items() if cause != 'duplicate']
    losses = np.append(np.sum(own, axis=0), 0)[annotation]
    for number, cause in ((_DUPLICATE, 'duplicate'), (_BACKGROUND, 'background')):
        if len(chosen := np.flatnonzero(kind == number)):
            costs = diagnosis.pose_costs[pose[chosen]]
            losses[chosen] = max(diagnosis.budget[cause], 1e-6) * costs / (costs.sum() or 1)
    return np.where(kind == _IGNORED, -1, losses)


def _filters_by_cause(diagnosis: Diagnosis, overrated: np.ndarray) -> list[dict[str, Any]]:
    selectors: dict[str, dict[str, Any]] = dict(
        {cause: dict(mark=CLASSES.index(name)) for cause, name in POINT_CAUSES.items()},
        score=dict(order=np.argsort(-overrated, kind='stable')[: np.count_nonzero(overrated)]),
        duplicate=dict(kinds=[_DUPLICATE]),
        background=dict(kinds=[_BACKGROUND, _IGNORED]),
        undetected=dict(kinds=[_UNDETECTED + reason for reason in range(len(REASONS))]),
    )
    filters = [
        dict(key=cause, label=f'{cause}: {diagnosis.meaning(cause)}', **selectors[cause])
        for cause in largest_first(diagnosis.budget)
    ]
    if 'fine' not in diagnosis.budget:
        filters.append(dict(key='fine', label='good: within the radius', mark=GOOD))
    return filters
