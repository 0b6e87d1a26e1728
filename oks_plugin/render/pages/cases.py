"""What the browser of cases shows for a diagnosis, a comparison and an audit."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Any, Sequence

import numpy as np

from ...diagnosis.audit.ranking import KINDS, OF_SOME_KEYPOINTS
from ...diagnosis.base import Diagnosis
from ...diagnosis.causes import POINT_CAUSES, largest_first
from ...diagnosis.classes import CLASSES, GOOD, UNLABELLED
from ...diagnosis.comparison import fixed_and_broken
from ...diagnosis.lost_at import REASONS
from ...diagnosis.oks import OKSDiagnosis
from ...model.annotations import Annotations
from ...model.predictions import Predictions
from ...model.ragged import first_best, ranks, run_starts
from ...model.skeleton import Skeleton
from ...results.audit import Audit
from ...results.comparison import Comparison

# The kinds of a diagnosis' cases. From the last on, there is one for each of `REASONS`.
_ASSOCIATED, _DUPLICATE, _BACKGROUND, _UNDETECTED = range(4)
# The marks of an audit's keypoints.
_UNSUSPECTED, _SUSPECT = UNLABELLED, GOOD + 1
# A pose without a label costs more, the higher it is ranked: by this power of its rank, roughly.
_RANK_POWER = 4
# In log odds. Objects without a label come after the labels that look wrong, and before the rest.
_UNLABELLED_ODDS = -4


@dataclass(frozen=True, eq=False)
class Cases:
    """Arrays have one entry for each case, with -1 or NaN for none.

    Attributes:
        annotation: Its row in `annotations`.
        pose: Its row in `poses`, and `other` that of a second one to draw.
        kind: An index into `kinds`, each with its `label`, what to call the `other` pose, and
            whether it `isExtra` on an annotation that has a case of its own.
        weight: The heaviest is shown first.
        value: The figure called `value_name`, and `before` the other pose's.
        marks: For the first cases, each keypoint's index into `mark_names`, or past their end.
            All but `GOOD` are faults.
        severity: Likewise, how bad each keypoint is, from 0 to 1.
        filters: Each has a `key` and a `label`, and selects by `kinds`, by a `mark` or by a `rank`.
        orders_by_severity: Whether a selection of keypoints goes by that, and not by `weight`.
        rank: How far a pose is ranked too high.
    """

    annotations: Annotations
    skeleton: Skeleton
    poses: Predictions
    annotation: np.ndarray
    pose: np.ndarray
    other: np.ndarray
    kind: np.ndarray
    weight: np.ndarray
    value: np.ndarray
    value_name: str
    kinds: Sequence[dict[str, Any]]
    filters: Sequence[dict[str, Any]]
    marks: np.ndarray
    severity: np.ndarray
    mark_names: Sequence[str] = ()
    value_digits: int = 2
    orders_by_severity: bool = True
    before: np.ndarray = field(default_factory=lambda: np.empty(0))
    rank: np.ndarray = field(default_factory=lambda: np.empty(0))
    groups: dict[str, np.ndarray] = field(default_factory=dict)

    @property
    def image(self) -> np.ndarray:
        of_poses = np.append(self.poses.image, 0)[self.pose]
        return np.where(self.annotation >= 0, self.annotations.image[self.annotation], of_poses)


def of_diagnosis(diagnosis: Diagnosis) -> Cases:
    """Every scored pose, and every annotation that is left without one: the rows of the CSV."""
    annotations, poses, classes = diagnosis.annotations, diagnosis.predictions, diagnosis.classes
    roles, associated = diagnosis.roles, diagnosis.budget_classes.pairs
    # The cases are the judged poses, then the other poses, then the annotations without one.
    others = np.setdiff1d(np.arange(len(poses)), classes.pairs.prediction)
    lone = np.setdiff1d(np.flatnonzero(~annotations.ignored), classes.pairs.annotation)
    pose = np.r_[classes.pairs.prediction, others]
    annotation = np.r_[classes.pairs.annotation, roles.nearest[others], lone]
    role = np.select([roles.duplicate, roles.background], [_DUPLICATE, _BACKGROUND], _ASSOCIATED)
    kind = np.r_[role[pose], _UNDETECTED + diagnosis.reason_undetected[lone].clip(0)]

    pose_on = np.full(len(annotations) + 1, -1)
    pose_on[associated.annotation] = associated.prediction
    overrated = np.bincount(associated.prediction, diagnosis.overrated, len(poses))
    return Cases(
        annotations,
        diagnosis.skeleton,
        poses,
        annotation=annotation,
        pose=np.r_[pose, np.full(len(lone), -1)],
        other=np.where(kind == _DUPLICATE, pose_on[annotation], -1),
        kind=kind,
        weight=_losses(diagnosis, annotation, pose, kind),
        value=np.r_[classes.quality, np.full(len(others) + len(lone), np.nan)],
        value_name=diagnosis.similarity,
        kinds=[
            dict(label=''),
            dict(label='duplicate', other='The pose that it duplicates', isExtra=True),
            dict(label='background'),
            *(dict(label=f'undetected, {reason}') for reason in REASONS.values()),
        ],
        filters=_filters_by_cause(diagnosis),
        marks=classes.label,
        severity=diagnosis.severity,
        mark_names=CLASSES,
        rank=np.r_[overrated[pose], np.zeros(len(lone))],
        groups=diagnosis.groups,
    )


def _losses(
    diagnosis: Diagnosis, annotation: np.ndarray, pose: np.ndarray, kind: np.ndarray
) -> np.ndarray:
    """(cases,), each one's share of the budget. `pose` is of the first cases, which have one."""
    by_annotation = np.sum(list(diagnosis.instance_losses.values()), axis=0)
    losses = np.append(by_annotation, 0)[annotation]
    for number, cause in ((_DUPLICATE, 'duplicate'), (_BACKGROUND, 'background')):
        if len(chosen := np.flatnonzero(kind == number)):
            share = ranks(diagnosis.predictions.score)[pose[chosen]] ** _RANK_POWER
            losses[chosen] = abs(diagnosis.budget[cause]) * share / share.sum()
    return losses


def _filters_by_cause(diagnosis: Diagnosis) -> list[dict[str, Any]]:
    selectors: dict[str, dict[str, Any]] = dict(
        {cause: dict(mark=CLASSES.index(name)) for cause, name in POINT_CAUSES.items()},
        score=dict(rank=True),
        duplicate=dict(kinds=[_DUPLICATE]),
        background=dict(kinds=[_BACKGROUND]),
        undetected=dict(kinds=[_UNDETECTED + reason for reason in range(len(REASONS))]),
    )
    filters = [
        dict(key=cause, label=f'{cause}: {diagnosis.meaning(cause)}', **selectors[cause])
        for cause in largest_first(diagnosis.budget)
    ]
    if 'fine' not in diagnosis.budget:
        filters.append(dict(key='fine', label='good: within the radius', mark=GOOD))
    return filters


def of_comparison(comparison: Comparison) -> Cases:
    """What each later model fixed and broke at OKS 0.75. Of several runs, the first is shown."""
    runs = [model.runs[0] for model in comparison.models]
    names = [m.name for m in comparison.models]
    annotations = runs[0].annotations
    starts = np.cumsum([0, *(len(run.predictions) for run in runs)])
    first_pose, first_oks = _best_poses(runs[0], 0)
    columns = []
    filters = []
    kinds: list[dict[str, Any]] = []
    for run, name, start in zip(runs[1:], names[1:], starts[1:]):
        pose, oks = _best_poses(run, start)
        for change, rows in zip(('fixed', 'broken'), fixed_and_broken(runs[0], run)):
            key = change if len(runs) == 2 else f'{change}-{len(kinds) // 2 + 1}'
            filters.append(dict(key=key, label=f'{change} by {name}', kinds=[len(kinds)]))
            columns.append((rows, pose[rows], np.full(len(rows), len(kinds)), oks[rows]))
            kinds.append(dict(label=f'{change} by {name}', pose=name, other=names[0]))
    rows, pose, kind, oks = map(np.concatenate, zip(*columns))
    poses = Predictions.joined([run.predictions for run in runs])
    none = np.empty((0, annotations.keypoint_count))
    return Cases(
        annotations,
        runs[0].skeleton,
        poses,
        annotation=rows,
        pose=pose,
        other=first_pose[rows],
        kind=kind,
        weight=abs(oks - first_oks[rows]),
        value=oks,
        value_name='OKS',
        kinds=kinds,
        filters=filters,
        marks=none,
        severity=none,
        before=first_oks[rows],
    )


def of_audit(audit: Audit) -> Cases:
    """The suspects, each with the first pose found on it, and then the unlabelled objects."""
    suspects = audit.suspects
    models = list(audit.models.values())
    extra = len(audit.unlabelled)
    starts = np.cumsum([0, *map(len, models)])
    model = (suspects.pose >= 0).argmax(axis=1)
    pose = suspects.pose[np.arange(len(suspects)), model]
    pose = np.r_[np.where(pose >= 0, pose + starts[model], -1), starts[-1] + np.arange(extra)]
    is_marked = suspects.keypoints & np.isin(suspects.kind, OF_SOME_KEYPOINTS)[:, None]
    labels = [*KINDS, 'may lack a label']
    return Cases(
        audit.truth.annotations,
        audit.truth.skeleton,
        Predictions.joined([*models, audit.unlabelled]),
        annotation=np.r_[suspects.row, np.full(extra, -1)],
        pose=pose,
        other=np.full(len(pose), -1),
        kind=np.r_[suspects.kind, np.full(extra, len(KINDS))],
        weight=np.r_[suspects.score, audit.unlabelled.score + _UNLABELLED_ODDS],
        value=np.r_[suspects.score, np.full(extra, np.nan)],
        value_name='score',
        kinds=[dict(label=label) for label in labels],
        filters=[
            dict(key=label.replace(' ', '-'), label=label, kinds=[i])
            for i, label in enumerate(labels)
        ],
        marks=np.where(is_marked, _SUSPECT, _UNSUSPECTED),
        severity=1.0 * suspects.keypoints,
        mark_names=('', 'suspect'),
        value_digits=1,
        orders_by_severity=False,
    )


def _best_poses(run: OKSDiagnosis, start: int) -> tuple[np.ndarray, np.ndarray]:
    """For each annotation, the row from `start` of its most similar pose, and their OKS."""
    pairs = run.evaluation.pairs.take(np.argsort(run.evaluation.pairs.annotation, kind='stable'))
    best = pairs.take(first_best(pairs.oks, run_starts(pairs.annotation)))
    pose = np.full(len(run.annotations), -1)
    oks = np.zeros(len(run.annotations))
    pose[best.annotation] = best.prediction + start
    oks[best.annotation] = best.oks
    return pose, oks
