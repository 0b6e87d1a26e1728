"""Picks the worst cases of each error, and says what to draw for them."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Any, Iterator

import numpy as np

from ..diagnosis.classes import CLASSES
from ..diagnosis.comparison import Comparison
from ..diagnosis.gains import KEYPOINT_STEPS
from ..diagnosis.result import Diagnosis
from ..metrics.evaluation import Evaluation
from ..metrics.matching import AT_50, holds_at
from ..model.instances import Annotations, Instances
from .palette import COLOURS

CASES = 8
_TRUTH_COLOUR = '#ffffff'


@dataclass(frozen=True, eq=False)
class Pose:
    """Points as x + iy, NaN where there is none to draw."""

    points: np.ndarray
    colour: str


@dataclass(frozen=True, eq=False)
class Case:
    """One picture. With `faulty` keypoints, the first pose is the truth and the last the error."""

    image: int
    caption: str
    poses: list[Pose]
    faulty: np.ndarray = field(default_factory=lambda: np.empty(0, np.intp))


def worst_cases(diagnosis: Diagnosis) -> dict[str, list[Case]]:
    cases = {step: list(_keypoint_cases(diagnosis, step)) for step in KEYPOINT_STEPS}
    cases['score'] = list(_scoring_cases(diagnosis))
    for step in ('duplicate', 'background'):
        cases[step] = list(_false_positive_cases(diagnosis, step))
    truth = diagnosis.evaluation.annotations
    cases['undetected'] = [
        Case(truth.image[row], _name(truth, row), [_true(truth, row)])
        for row in _top(truth.area * truth.labelled_count, diagnosis.detection_errors.undetected)
    ]
    return cases


def changed_cases(comparison: Comparison) -> dict[str, list[Case]]:
    truth = comparison.a.evaluation.annotations

    def case(row: int) -> Case:
        poses, caption = [_true(truth, row)], _name(truth, row)
        for name, model, colour in (('A', comparison.a, 'inversion'), ('B', comparison.b, 'score')):
            pairs = model.evaluation.pairs.take(model.evaluation.pairs.annotation == row)
            caption += f', {name} OKS {pairs.oks.max():.2f}' if len(pairs) else f', {name} none'
            if len(pairs):
                poses.append(
                    _predicted(model.evaluation, pairs.prediction[pairs.oks.argmax()], colour)
                )
        return Case(truth.image[row], caption, poses)

    return {
        name: [case(row) for row in rows[_top(truth.area[rows], np.ones(len(rows), bool))]]
        for name, rows in (('fixed', comparison.fixed), ('broken', comparison.broken))
    }


def _keypoint_cases(diagnosis: Diagnosis, step: str) -> Iterator[Case]:
    evaluation, classes = diagnosis.evaluation, diagnosis.classes
    truth, pairs = evaluation.annotations, classes.pairs
    faulty = classes.label == CLASSES.index(step)
    # An error costs most AP in a pose that the model is sure of.
    rank = np.argsort(np.argsort(evaluation.predictions.score[pairs.prediction])) + 1
    for pair in _top(rank * ((1 - classes.ks) * faulty).sum(axis=1), faulty.any(axis=1)):
        row, keypoints = pairs.annotation[pair], np.flatnonzero(faulty[pair])
        names = [evaluation.skeleton.names[k] for k in keypoints]
        listed = ', '.join(names[:3]) + (f' and {len(names) - 3} more' if len(names) > 3 else '')
        poses = [_true(truth, row), _predicted(evaluation, pairs.prediction[pair], step)]
        caption = f'{_name(truth, row)}, OKS {pairs.oks[pair]:.2f}: {listed}'
        yield Case(truth.image[row], caption, poses, keypoints)


def _scoring_cases(diagnosis: Diagnosis) -> Iterator[Case]:
    evaluation, (first, best) = diagnosis.evaluation, diagnosis.misranked
    truth = evaluation.annotations
    for i in _top(best.oks - first.oks, np.ones(len(first), bool)):
        row = first.annotation[i]
        caption = f'{_name(truth, row)}: OKS {first.oks[i]:.2f} outranks {best.oks[i]:.2f} (green)'
        better, worse = best.prediction[i], first.prediction[i]
        poses = [_predicted(evaluation, better, 'good'), _predicted(evaluation, worse, 'score')]
        yield Case(truth.image[row], caption, [_true(truth, row), *poses])


def _false_positive_cases(diagnosis: Diagnosis, step: str) -> Iterator[Case]:
    evaluation = diagnosis.evaluation
    truth, poses, pairs = evaluation.annotations, evaluation.predictions, evaluation.pairs
    for row in _top(poses.score, holds_at(getattr(diagnosis.detection_errors, step), AT_50)):
        nearby = [_true(truth, other) for other in pairs.annotation[pairs.prediction == row][:5]]
        caption = (
            f'Image {truth.catalogue.image_ids[poses.image[row]]}, score {poses.score[row]:.3g}'
        )
        yield Case(poses.image[row], caption, [*nearby, _predicted(evaluation, row, step)])


def _top(severity: np.ndarray, eligible: np.ndarray) -> np.ndarray:
    rows = np.flatnonzero(eligible)
    return rows[np.argsort(-severity[rows], kind='stable')[:CASES]]


def _name(truth: Annotations, row: Any) -> str:
    return f'Image {truth.catalogue.image_ids[truth.image[row]]}, annotation {truth.ids[row]}'


def _true(truth: Annotations, row: Any) -> Pose:
    return Pose(_points(truth, row, truth.labelled[row]), _TRUTH_COLOUR)


def _predicted(evaluation: Evaluation, row: Any, colour: str) -> Pose:
    poses = evaluation.predictions
    return Pose(_points(poses, row, (poses.x[row] != 0) | (poses.y[row] != 0)), COLOURS[colour])


def _points(instances: Instances, row: Any, drawn: np.ndarray) -> np.ndarray:
    return np.where(drawn, instances.x[row].astype(float) + 1j * instances.y[row], np.nan)
