"""What the budget's edits act on: each instance's role, and the pairs that an edit can match."""

from __future__ import annotations

from dataclasses import dataclass, fields

import numpy as np

from ..metrics.evaluation import Evaluation
from ..metrics.matching import THRESHOLDS
from ..metrics.similarity import (
    RowPairs,
    keypoints_counted,
)
from ..model.ragged import first_best, run_starts
from .causes import POINT_CAUSES
from .classes import CLASSES, UNLABELLED, Classification
from .moves import map_moved_pairs
from .options import RELATED

_MOVED_CLASSES = [CLASSES.index(name) for name in POINT_CAUSES.values()]


@dataclass(frozen=True, eq=False)
class Roles:
    """What the greedy association leaves over.

    Attributes:
        duplicate: For each pose, and `background` likewise.
        undetected: For each annotation.
        nearest: For each pose, the annotation that it is associated with or duplicates, or -1.
    """

    duplicate: np.ndarray
    background: np.ndarray
    undetected: np.ndarray
    nearest: np.ndarray

    @classmethod
    def of(cls, evaluation: Evaluation, associated: RowPairs) -> Roles:
        non_ignored, pairs = evaluation.baseline.non_ignored, evaluation.pairs
        related = pairs.take(non_ignored[pairs.annotation] & (pairs.oks >= RELATED))
        best = related.take(first_best(related.oks, run_starts(related.prediction)))
        nearest = np.full(len(evaluation.predictions), -1)
        nearest[best.prediction] = best.annotation
        nearest[associated.prediction] = associated.annotation
        duplicate, undetected = nearest >= 0, non_ignored.copy()
        duplicate[associated.prediction] = undetected[associated.annotation] = False
        return cls(duplicate, nearest < 0, undetected, nearest)

    @classmethod
    def one_to_one(cls, count: int) -> Roles:
        """Where each of `count` poses belongs to the annotation in its own row."""
        none = np.zeros(count, bool)
        return cls(none, none, none, np.arange(count))


@dataclass(frozen=True, eq=False)
class Candidates:
    """Pairs of a pose and an annotation, from the last annotation to the first within a pose.

    Attributes:
        is_own: Whether it is an associated pair.
        before: For each of `POINT_CAUSES`, and then for the keypoints that never move, their sum
            of ks.
        after: Likewise once they lie on their labels.
        counted: What the sum of ks is divided by.
    """

    pose: np.ndarray
    annotation: np.ndarray
    is_own: np.ndarray
    before: np.ndarray
    after: np.ndarray
    counted: np.ndarray

    def __len__(self) -> int:
        return len(self.pose)

    @classmethod
    def find(cls, evaluation: Evaluation, classes: Classification, roles: Roles) -> Candidates:
        columns = zip(_movable(evaluation, classes), _fixed(evaluation, roles))
        pairs = cls(*map(np.concatenate, columns))
        place = np.argsort(evaluation.baseline.order)
        return pairs.take(np.argsort(place[pairs.pose], kind='stable'))

    def take(self, rows: np.ndarray) -> Candidates:
        return Candidates(*(getattr(self, field.name)[rows] for field in fields(self)))

    def oks_after(self, moved: np.ndarray) -> np.ndarray:
        """Given whether each of `POINT_CAUSES` is corrected."""
        parts = [
            (self.after if is_moved else self.before)[:, i] for i, is_moved in enumerate(moved)
        ]
        return sum(parts, self.before[:, -1]) / self.counted


def _movable(evaluation: Evaluation, classes: Classification) -> list[np.ndarray]:
    """The associated poses, with every annotation that some set of moves lets them match."""
    annotations, own = evaluation.annotations, classes.pairs
    poses = evaluation.predictions.take(own.prediction)
    judged = classes.label != UNLABELLED
    x, y = (
        np.where(judged, true[own.annotation], predicted)
        for true, predicted in ((annotations.x, poses.x), (annotations.y, poses.y))
    )

    def by_cause(
        row: np.ndarray, annotation: np.ndarray, before: np.ndarray, after: np.ndarray
    ) -> list[np.ndarray]:
        label = classes.label[row]
        sums = [
            np.stack([(ks * (label == c)).sum(axis=1) for c in (*_MOVED_CLASSES, UNLABELLED)], 1)
            for ks in (before, after)
        ]
        is_own = annotation == own.annotation[row]
        return [
            own.prediction[row],
            annotation,
            is_own,
            *sums,
            keypoints_counted(annotations, annotation),
        ]

    return map_moved_pairs(by_cause, evaluation, own.prediction, (x, y), THRESHOLDS[0] - 1e-9)


def _fixed(evaluation: Evaluation, roles: Roles) -> list[np.ndarray]:
    """The pairs of unassociated poses, without those that an earlier one always forestalls."""
    annotations, pairs = evaluation.annotations, evaluation.pairs
    unassociated = roles.duplicate | roles.background
    pairs = pairs.take(unassociated[pairs.prediction] & (pairs.oks >= THRESHOLDS[0]))
    level = np.searchsorted(THRESHOLDS, pairs.oks, 'right')
    preference = pairs.oks + evaluation.baseline.non_ignored[pairs.annotation]
    claim = np.zeros_like(level)
    first_choice = first_best(preference, run_starts(pairs.prediction))
    claim[first_choice] = level[first_choice] * ~annotations.crowd[pairs.annotation[first_choice]]

    # Once a pose has had its turn, its first choice is taken at every threshold that it reaches.
    # Poses of one role are deleted together and never change places, so that holds in every set.
    rivals = 2 * pairs.annotation + roles.duplicate[pairs.prediction]
    order = np.argsort(rivals, kind='stable')
    floor = (len(THRESHOLDS) + 1) * rivals[order]
    taken = np.append(0, np.maximum.accumulate(floor + claim[order]))[:-1] - floor
    pairs = pairs.take(np.sort(order[level[order] > taken]))

    sums = np.zeros((len(pairs), len(POINT_CAUSES) + 1))
    sums[:, -1] = pairs.oks
    is_own, counted = np.zeros(len(pairs), bool), np.ones(len(pairs))
    return [pairs.prediction, pairs.annotation, is_own, sums, sums, counted]
