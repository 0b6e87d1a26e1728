"""The scores from which keypoints and poses can be trusted, and how well that holds out."""

from __future__ import annotations

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from ..metrics.matching import AT_50, holds_at
from ..model.ragged import ranks
from .classes import JITTER, UNLABELLED
from .oks import OKSDiagnosis

# A keypoint with fewer points takes the cut-off that serves all.
FEWEST_POINTS = 30
# The first few of any ranking may all be right by luck.
_FEWEST_KEPT = 10
_FOLDS = 5
_MOST_DIGITS = 12


class Scored(NamedTuple):
    """Keypoints or poses. Each array is (N,)."""

    score: np.ndarray
    is_right: np.ndarray
    is_wrong: np.ndarray
    is_unlabelled: np.ndarray
    fold: np.ndarray

    def take(self, rows: np.ndarray) -> Scored:
        return Scored(*(column[rows] for column in self))

    @property
    def judged(self) -> int:
        return int(np.sum(self.is_right | self.is_wrong))


@dataclass(frozen=True)
class Outcome:
    """What passes a cut-off.

    Attributes:
        threshold: Chosen on all images. NaN if the precision is out of reach, so nothing passes.
        precision: The share of those that pass that is right. Held out, as the next two are.
        recall: The share of the right ones that passes.
        unlabelled: How many pass where there is no label.
        count: Of the right and the wrong ones, whether they pass or not.
    """

    threshold: float
    precision: float
    recall: float
    unlabelled: int
    count: int

    @classmethod
    def of(cls, scored: Scored, threshold: float, cutoffs: np.ndarray | float) -> Outcome:
        """`cutoffs` are those that each of the `scored` has to reach."""
        passes = scored.score >= cutoffs
        right, wrong = (np.sum(passes & each) for each in (scored.is_right, scored.is_wrong))
        return cls(
            threshold,
            right / (right + wrong) if right + wrong else np.nan,
            right / scored.is_right.sum() if scored.is_right.any() else np.nan,
            int(np.sum(passes & scored.is_unlabelled)),
            scored.judged,
        )


class Cutoffs:
    """Those that reach a `precision`. There must be two labelled units or more.

    Attributes:
        points: Every keypoint with a position, of a pose that is associated with a label.
        keypoint: (points,), the index of each.
        poses: Every pose.
        keypoints: The outcome for each keypoint, and `together` that of them all.
        single: That of one cut-off for all keypoints.
        instance: That of the poses, which are right if they match at OKS 0.5.
    """

    def __init__(
        self, diagnosis: OKSDiagnosis, precision: float, unlabelled_is_wrong: bool
    ) -> None:
        self.precision, self.unlabelled_is_wrong = precision, unlabelled_is_wrong
        self.skeleton, self.units = diagnosis.skeleton, diagnosis.units
        fold = self.units.folds(_FOLDS)
        self.points, self.keypoint = _points(diagnosis, fold, unlabelled_is_wrong)

        single, single_held_out = self._choose(self.points)
        held_out, self.keypoints = single_held_out.copy(), []
        for k in range(len(self.skeleton)):
            own, threshold = self.points.take(self.keypoint == k), single
            if own.judged >= FEWEST_POINTS:
                threshold, held_out[self.keypoint == k] = self._choose(own)
            self.keypoints.append(Outcome.of(own, threshold, held_out[self.keypoint == k]))
        self.single = Outcome.of(self.points, single, single_held_out)
        self.together = Outcome.of(self.points, np.nan, held_out)
        self.poses = _poses(diagnosis, fold)
        self.instance = Outcome.of(self.poses, *self._choose(self.poses))

    def at(self, cutoff: float) -> Outcome:
        return Outcome.of(self.points, cutoff, cutoff)

    @property
    def separation(self) -> float:
        """How often a right point outscores a wrong one of the same keypoint. Chance gives 0.5."""
        won = pairs = 0.0
        for k in range(len(self.skeleton)):
            own = self.points.take(
                (self.keypoint == k) & (self.points.is_right | self.points.is_wrong)
            )
            right, wrong = own.is_right.sum(), own.is_wrong.sum()
            if right and wrong:
                won += ranks(own.score, 'average')[own.is_right].sum() - right * (right + 1) / 2
                pairs += right * wrong
        return won / pairs if pairs else np.nan

    def _choose(self, scored: Scored) -> tuple[float, np.ndarray]:
        """The cut-off of all; and for each of them, that which was chosen without its fold."""
        without = [
            lowest_cutoff(scored.take(scored.fold != k), self.precision) for k in range(_FOLDS)
        ]
        return lowest_cutoff(scored, self.precision), np.take(without, scored.fold)


def curve(scored: Scored) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Each distinct score from the highest, and how many right and wrong ones reach it."""
    judged = scored.take(scored.is_right | scored.is_wrong)
    falling, place = np.unique(-judged.score, return_inverse=True)
    right, wrong = (
        np.bincount(place, each, len(falling)).cumsum()
        for each in (judged.is_right, judged.is_wrong)
    )
    return -falling, right, wrong


def lowest_cutoff(scored: Scored, precision: float) -> float:
    """That reaches the precision, with no more digits than it needs. NaN if there is none."""
    score, right, wrong = curve(scored)
    kept = right + wrong
    reaching = np.flatnonzero((right >= precision * kept - 1e-9) & (kept >= _FEWEST_KEPT))
    if not len(reaching):
        return np.nan
    last_kept, first_dropped = np.append(score, -np.inf)[reaching[-1] : reaching[-1] + 2]
    rounded = (np.floor(last_kept * 10**n) / 10**n for n in range(2, _MOST_DIGITS))
    return float(next((each for each in rounded if first_dropped < each <= last_kept), last_kept))


def _points(
    diagnosis: OKSDiagnosis, fold: np.ndarray, unlabelled_is_wrong: bool
) -> tuple[Scored, np.ndarray]:
    classes = diagnosis.budget_classes
    poses = diagnosis.predictions.take(classes.pairs.prediction)
    pose, keypoint = np.nonzero(~np.isnan(poses.placed_points) & np.isfinite(poses.confidence))
    label = classes.label[pose, keypoint]
    is_right, is_unlabelled = label <= JITTER, label == UNLABELLED
    is_wrong = ~is_right & (unlabelled_is_wrong | ~is_unlabelled)
    score = poses.confidence[pose, keypoint].astype(float)
    return Scored(score, is_right, is_wrong, is_unlabelled, fold[poses.image[pose]]), keypoint


def _poses(diagnosis: OKSDiagnosis, fold: np.ndarray) -> Scored:
    matches, poses = diagnosis.evaluation.baseline, diagnosis.predictions
    is_right, is_wrong = (
        holds_at(each, AT_50).astype(bool)
        for each in (matches.true_positive, matches.false_positive)
    )
    score = poses.score.astype(float)
    return Scored(score, is_right, is_wrong, ~is_right & ~is_wrong, fold[poses.image])
