"""What the browser of cases shows for a diagnosis, a comparison and an audit."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Any, Sequence

import numpy as np

from ...diagnosis.audit.ranking import KINDS
from ...diagnosis.base import Diagnosis
from ...diagnosis.causes import POINT_CAUSES, largest_first
from ...diagnosis.classes import CLASSES, UNLABELLED
from ...diagnosis.comparison import fixed_and_broken
from ...diagnosis.lost_at import STAGES
from ...diagnosis.oks import OKSDiagnosis
from ...diagnosis.pck import PCKDiagnosis
from ...model.annotations import Annotations
from ...model.predictions import Predictions
from ...model.ragged import first_best, ranks, run_starts
from ...model.skeleton import Skeleton
from ...results.audit import Audit
from ...results.comparison import Comparison
from ..advice import LOST_AT
from ..tables import meaning_of


@dataclass(frozen=True, eq=False)
class Cases:
    """Arrays have one entry for each case, with -1 or NaN for none.

    Attributes:
        annotation: Its row in `truth`.
        pose: Its row in `poses`, and `other` that of a second one to draw.
        kind: An index into `kinds`, each with its `label` and what to call the `other` pose.
        weight: The heaviest is shown first.
        value: The figure called `value_name`, and `before` the other pose's.
        marks: For the first cases, each keypoint's index into `mark_names`, or past their end.
        severity: Likewise, how bad each keypoint is, from 0 to 1.
        filters: Each has a `key` and a `label`, and selects by `kinds`, by a `mark` or by a `rank`.
        rank: How far a pose is ranked too high.
    """

    truth: Annotations
    skeleton: Skeleton
    poses: Predictions
    annotation: np.ndarray
    pose: np.ndarray
    other: np.ndarray
    kind: np.ndarray
    weight: np.ndarray
    value: np.ndarray
    value_name: str
    kinds: Sequence[dict[str, str]]
    filters: Sequence[dict[str, Any]]
    marks: np.ndarray
    severity: np.ndarray
    mark_names: Sequence[str] = ()
    before: np.ndarray = field(default_factory=lambda: np.empty(0))
    rank: np.ndarray = field(default_factory=lambda: np.empty(0))
    groups: dict[str, np.ndarray] = field(default_factory=dict)

    @property
    def image(self) -> np.ndarray:
        of_poses = np.append(self.poses.image, 0)[self.pose]
        return np.where(self.annotation >= 0, self.truth.image[self.annotation], of_poses)


def of_diagnosis(diagnosis: Diagnosis) -> Cases:
    """Every scored pose, and every annotation that is left without one: the rows of the CSV."""
    truth, poses, classes = diagnosis.annotations, diagnosis.predictions, diagnosis.classes
    unassociated = np.setdiff1d(np.arange(len(poses)), classes.pairs.prediction)
    pose = np.r_[classes.pairs.prediction, unassociated]
    lone = np.setdiff1d(np.flatnonzero(~truth.ignored), classes.pairs.annotation)
    count, judged = len(pose) + len(lone), len(classes.pairs)
    annotation, other = np.full((2, count), -1)
    annotation[:judged], annotation[len(pose) :] = classes.pairs.annotation, lone
    kind = np.zeros(count, int)
    rank = np.zeros(count)
    value = np.full(count, np.nan)
    value[:judged] = classes.pairs.oks
    weight = np.append(sum(diagnosis.instance_losses.values(), np.zeros(len(truth))), 0)[annotation]

    if isinstance(diagnosis, OKSDiagnosis):
        roles = diagnosis.roles
        pairs = diagnosis.budget_classes.pairs
        of_poses = slice(len(pose))
        annotation[judged : len(pose)] = roles.nearest[pose[judged:]]
        kind[of_poses] = (roles.duplicate + 2 * roles.background)[pose]
        kind[len(pose) :] = 3 + diagnosis.stage_lost_at[lone].clip(0)
        taken_by = np.full(len(truth) + 1, -1)
        taken_by[pairs.annotation] = pairs.prediction
        other[kind == 1] = taken_by[annotation[kind == 1]]
        rank[of_poses] = np.bincount(pairs.prediction, diagnosis.overrated, len(poses))[pose]
        # A stray pose costs more, the higher it is ranked.
        height = ranks(poses.score)[pose] ** 4
        for number, cause in ((1, 'duplicate'), (2, 'background')):
            share = height[kind[of_poses] == number]
            weight[kind == number] = abs(diagnosis.budget[cause]) * share / max(share.sum(), 1)
        severity = 1 - classes.ks
    else:
        assert isinstance(diagnosis, PCKDiagnosis)
        radii = diagnosis.pck.distance / diagnosis.pck.threshold
        severity = np.nan_to_num(radii / 8, nan=1).clip(0, 1)

    selectors: dict[str, dict[str, Any]] = dict(
        {cause: dict(mark=CLASSES.index(name)) for cause, name in POINT_CAUSES.items()},
        score=dict(rank=True),
        duplicate=dict(kinds=[1]),
        background=dict(kinds=[2]),
        undetected=dict(kinds=list(range(3, 3 + len(STAGES)))),
    )
    filters = [
        dict(key=cause, label=f'{cause}: {meaning_of(cause, diagnosis)}', **selectors[cause])
        for cause in largest_first(diagnosis.budget)
    ]
    if 'fine' not in diagnosis.budget:
        filters.append(dict(key='fine', label='good: within the radius', mark=0))
    kinds = [
        dict(label=''),
        dict(label='duplicate', other='The pose that it duplicates'),
        dict(label='background'),
    ]
    kinds += [dict(label=f'undetected, lost at {LOST_AT[stage][0]}') for stage in STAGES]
    value_name = 'OKS' if isinstance(diagnosis, OKSDiagnosis) else 'PCK'
    return Cases(
        truth,
        diagnosis.skeleton,
        poses,
        annotation,
        np.r_[pose, np.full(len(lone), -1)],
        other,
        kind,
        weight,
        value,
        value_name,
        kinds,
        filters,
        classes.label,
        severity,
        CLASSES,
        rank=rank,
        groups=diagnosis.groups,
    )


def of_comparison(comparison: Comparison) -> Cases:
    """What each later model fixed and broke at OKS 0.75. Of several runs, the first is shown."""
    runs = [model.runs[0] for model in comparison.models]
    names = [m.name for m in comparison.models]
    truth = runs[0].annotations
    starts = np.cumsum([0, *(len(run.predictions) for run in runs)])
    first_pose, first_oks = _best_poses(runs[0], 0)
    columns = []
    filters = []
    kinds: list[dict[str, str]] = []
    for run, name, start in zip(runs[1:], names[1:], starts[1:]):
        pose, oks = _best_poses(run, start)
        for change, rows in zip(('fixed', 'broken'), fixed_and_broken(runs[0], run)):
            key = change if len(runs) == 2 else f'{change}-{len(kinds) // 2 + 1}'
            filters.append(dict(key=key, label=f'{change} by {name}', kinds=[len(kinds)]))
            columns.append((rows, pose[rows], np.full(len(rows), len(kinds)), oks[rows]))
            kinds.append(dict(label=f'{change} by {name}', pose=name, other=names[0]))
    rows, pose, kind, oks = map(np.concatenate, zip(*columns))
    poses = Predictions.joined([run.predictions for run in runs])
    none = np.empty((0, truth.keypoint_count))
    return Cases(
        truth,
        runs[0].skeleton,
        poses,
        rows,
        pose,
        first_pose[rows],
        kind,
        abs(oks - first_oks[rows]),
        oks,
        'OKS',
        kinds,
        filters,
        none,
        none,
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
    labels = [*KINDS, 'may lack a label']
    return Cases(
        audit.truth.annotations,
        audit.truth.skeleton,
        Predictions.joined([*models, audit.unlabelled]),
        np.r_[suspects.row, np.full(extra, -1)],
        pose,
        np.full(len(pose), -1),
        np.r_[suspects.kind, np.full(extra, len(KINDS))],
        # They come after the labels that look wrong, and before those that look right.
        np.r_[suspects.score, audit.unlabelled.score - 4],
        np.r_[suspects.score, np.full(extra, np.nan)],
        'score',
        [dict(label=label) for label in labels],
        [
            dict(key=label.replace(' ', '-'), label=label, kinds=[i])
            for i, label in enumerate(labels)
        ],
        np.where(suspects.keypoints & np.isin(suspects.kind, (1, 2))[:, None], 1, UNLABELLED),
        1.0 * suspects.keypoints,
        ('', 'suspect'),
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
