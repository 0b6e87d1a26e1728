"""What the budget's edits act on: each instance's role, and the pairs that could ever match.

The budget matches 512 edited copies of the poses. Few pairs of a pose and an annotation reach
OKS 0.5 in any of them, so those *candidates* are found once, with their OKS split up by cause.

`edited` in `tests/diagnosis/test_budget.py` makes the same edits with plain loops.
"""

from __future__ import annotations

from dataclasses import dataclass, fields

import numpy as np

from ..metrics.evaluation import Evaluation
from ..metrics.matching import THRESHOLDS
from ..metrics.similarity import Pairs, RowPairs, keypoints_counted
from ..structures.ragged import first_best, run_starts, running_max
from .classes import CLASSES, UNLABELLED, Classification
from .definitions import POINT_CAUSES, RELATED
from .moves import map_moved_pairs

# The columns of a sum of ks: the class that each of `POINT_CAUSES` moves, then what never moves.
_COLUMN_CLASSES = [*(CLASSES.index(name) for name in POINT_CAUSES.values()), UNLABELLED]
_UNMOVED = len(POINT_CAUSES)
# A sum by columns may round to a threshold that the plain sum just misses.
_ROUNDING = 1e-9


@dataclass(frozen=True, eq=False)
class Roles:
    """What is left over once poses and annotations are associated one to one, at OKS 0.1.

    Attributes:
        duplicate: (poses,), whether it is left over, though it reaches an annotation that counts.
        background: (poses,), whether it reaches none.
        undetected: (annotations,), whether it counts and is left over.
        nearest: (poses,), the annotation that it is associated with or duplicates, or -1.
    """

    duplicate: np.ndarray
    background: np.ndarray
    undetected: np.ndarray
    nearest: np.ndarray

    @classmethod
    def from_association(cls, evaluation: Evaluation, associated: RowPairs) -> Roles:
        non_ignored, pairs = evaluation.baseline.non_ignored, evaluation.pairs
        related = pairs.take(non_ignored[pairs.annotation] & (pairs.oks >= RELATED))
        best = related.take(first_best(related.oks, run_starts(related.prediction)))
        nearest = np.full(len(evaluation.predictions), -1)
        nearest[best.prediction] = best.annotation
        nearest[associated.prediction] = associated.annotation

        duplicate = nearest >= 0
        duplicate[associated.prediction] = False
        undetected = non_ignored.copy()
        undetected[associated.annotation] = False
        return cls(duplicate, nearest < 0, undetected, nearest)

    @classmethod
    def one_to_one(cls, count: int) -> Roles:
        """Each of `count` poses belongs to the annotation in its own row."""
        none = np.zeros(count, bool)
        return cls(none, none, none, np.arange(count))


@dataclass(frozen=True, eq=False)
class Candidates:
    """The pairs that can match after some set of edits.

    They are in the order of the poses' ranking. Within a pose they go from the last annotation to
    the first, which breaks ties as COCO does: see `Pairs`.

    Attributes:
        pose: (pairs,), its row among the evaluation's predictions.
        annotation: (pairs,), its row among the annotations.
        is_associated: (pairs,), whether the pose's keypoints move onto this very annotation. Every
            associated pair is a candidate, since with all moves it has OKS 1.
        ks_before: (pairs, 6), the sum of ks over the pose's keypoints that each of the five
            `POINT_CAUSES` moves, and last over those that never move.
        ks_after: (pairs, 6), likewise once they are moved.
        keypoint_count: (pairs,), what a sum of ks is divided by to give OKS.
    """

    pose: np.ndarray
    annotation: np.ndarray
    is_associated: np.ndarray
    ks_before: np.ndarray
    ks_after: np.ndarray
    keypoint_count: np.ndarray

    def __len__(self) -> int:
        return len(self.pose)

    @classmethod
    def find(cls, evaluation: Evaluation, classes: Classification, roles: Roles) -> Candidates:
        columns = zip(_of_associated_poses(evaluation, classes), _of_other_poses(evaluation, roles))
        pairs = cls(*map(np.concatenate, columns))
        rank = np.argsort(evaluation.baseline.order)  # (poses,), each one's place in the ranking
        return pairs.take(np.argsort(rank[pairs.pose], kind='stable'))

    def take(self, rows: np.ndarray) -> Candidates:
        return Candidates(*(getattr(self, field.name)[rows] for field in fields(self)))

    def oks_after(self, moved: np.ndarray) -> np.ndarray:
        """(pairs,), given for each of `POINT_CAUSES` whether its keypoints are `moved`."""
        total = self.ks_before[:, _UNMOVED]
        for column, is_moved in enumerate(moved):
            total = total + (self.ks_after if is_moved else self.ks_before)[:, column]
        return total / self.keypoint_count


def _of_associated_poses(evaluation: Evaluation, classes: Classification) -> list[np.ndarray]:
    """The fields of `Candidates`. A pose that moves may come to match a neighbour too."""
    annotations, associated = evaluation.annotations, classes.pairs
    poses = evaluation.predictions
    # (associated poses, K): after all moves, every keypoint that has a label lies on it.
    has_label = classes.label != UNLABELLED
    x = np.where(has_label, annotations.x[associated.annotation], poses.x[associated.prediction])
    y = np.where(has_label, annotations.y[associated.annotation], poses.y[associated.prediction])

    def by_cause(
        row: np.ndarray, annotation: np.ndarray, before: np.ndarray, after: np.ndarray
    ) -> list[np.ndarray]:
        """`row` is the position of each pair's pose in `associated`, and the ks are (pairs, K)."""
        label = classes.label[row]
        before, after = (
            np.stack([(ks * (label == each)).sum(axis=1) for each in _COLUMN_CLASSES], axis=1)
            for ks in (before, after)
        )
        is_associated = annotation == associated.annotation[row]
        count = keypoints_counted(annotations, annotation)
        return [associated.prediction[row], annotation, is_associated, before, after, count]

    floor = THRESHOLDS[0] - _ROUNDING
    return map_moved_pairs(by_cause, evaluation, associated.prediction, (x, y), floor)


def _of_other_poses(evaluation: Evaluation, roles: Roles) -> list[np.ndarray]:
    """The fields of `Candidates`. Duplicates and background poses never move."""
    pairs = evaluation.pairs
    is_left_over = (roles.duplicate | roles.background)[pairs.prediction]
    pairs = pairs.take(is_left_over & (pairs.oks >= THRESHOLDS[0]))
    pairs = pairs.take(~_is_always_too_late(evaluation, pairs, roles))

    # Their whole OKS stands in the column of what never moves, and is divided by 1.
    ks = np.zeros((len(pairs), len(_COLUMN_CLASSES)))
    ks[:, _UNMOVED] = pairs.oks
    is_associated = np.zeros(len(pairs), bool)
    return [pairs.prediction, pairs.annotation, is_associated, ks, ks, np.ones(len(pairs))]


def _is_always_too_late(evaluation: Evaluation, pairs: Pairs, roles: Roles) -> np.ndarray:
    """(pairs,), whether its annotation is taken before its pose chooses, whatever the edits.

    Once a pose has chosen, its first choice is taken at every threshold that the two reach: by it,
    or by an earlier pose. Poses of one role are deleted together and never change places. So a
    later pose of that role can get the annotation only at a higher threshold. Before NMS, that
    rules out most duplicates.
    """
    # (pairs,), how many thresholds each reaches, and at how many it leaves its annotation taken.
    reached = np.searchsorted(THRESHOLDS, pairs.oks, 'right')
    taken = np.zeros_like(reached)
    # A pose prefers any annotation that counts to an ignored one. A crowd is never used up.
    preference = pairs.oks + evaluation.baseline.non_ignored[pairs.annotation]
    first_choice = first_best(preference, run_starts(pairs.prediction))
    is_crowd = evaluation.annotations.crowd[pairs.annotation[first_choice]]
    taken[first_choice] = reached[first_choice] * ~is_crowd

    # Pairs with the same annotation and role stand together in `order`, by falling score.
    annotation_and_role = 2 * pairs.annotation + roles.duplicate[pairs.prediction]
    order = np.argsort(annotation_and_role, kind='stable')
    key = annotation_and_role[order]
    taken_so_far = running_max(taken[order], key, above_all=len(THRESHOLDS) + 1)
    is_too_late = np.zeros(len(pairs), bool)
    is_too_late[order[1:]] = (key[1:] == key[:-1]) & (reached[order[1:]] <= taken_so_far[:-1])
    return is_too_late
