"""The scores from which keypoints and poses can be trusted, and how well that holds out."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property
from typing import Any, Callable, Literal, NamedTuple, Sequence

import numpy as np

from ...diagnosis.classes import JITTER, MISS, UNLABELLED
from ...diagnosis.oks import OKSDiagnosis
from ...inputs.origin import Origin
from ...metrics.matching import AT_50, holds_at
from ...metrics.significance import CrossFitting
from ...structures.findings import Finding
from ...structures.ragged import ranks

# A keypoint with fewer points takes the cut-off that serves all.
FEWEST_POINTS = 30
# The first few of any ranking may all be right by luck.
_FEWEST_KEPT = 10
# The parts of the share that may be wrong which are tried for the poses alone.
_SHARES_FOR_POSES = (1, 0.5, 0.25)
_MOST_DIGITS = 12
PlanName = Literal['usual', 'single', 'together']

# More cut-offs, or a new one, are worth the trouble if they keep this much more.
_WORTH = 0.01
# A cut-off that just reaches the precision where it was chosen falls about this short elsewhere.
_SHORTFALL = 0.015


class Scored(NamedTuple):
    """Keypoints or poses. Each array is (N,).

    Attributes:
        pose: The row of the pose that each belongs to.
    """

    score: np.ndarray
    is_right: np.ndarray
    is_wrong: np.ndarray
    is_unlabelled: np.ndarray
    pose: np.ndarray

    def take(self, rows: np.ndarray) -> Scored:
        return Scored(*(column[rows] for column in self))

    @property
    def judged(self) -> int:
        return int(np.sum(self.is_right | self.is_wrong))


@dataclass(frozen=True)
class Outcome:
    """What passes a cut-off. A keypoint passes only if its pose does too.

    Attributes:
        threshold: Chosen on all images. NaN if the precision is out of reach.
        precision: The share of those that pass that is right. Held out, as the next two are.
        recall: The share of the right ones that passes.
        unlabelled: How many pass where there is no label.
        count: The number of right and wrong ones, whether they pass or not.
    """

    threshold: float
    precision: float
    recall: float
    unlabelled: int
    count: int

    @classmethod
    def of(cls, scored: Scored, threshold: float, passes: np.ndarray) -> Outcome:
        right, wrong = (np.sum(passes & each) for each in (scored.is_right, scored.is_wrong))
        return cls(
            threshold,
            right / (right + wrong) if right + wrong else np.nan,
            right / scored.is_right.sum() if scored.is_right.any() else np.nan,
            int(np.sum(passes & scored.is_unlabelled)),
            scored.judged,
        )


class _Choice(NamedTuple):
    """The cut-offs that some images chose: of poses, of all keypoints, and (K,) of each.

    `kept` is the number of right points that pass on those images.
    """

    pose: float
    single: float
    each: np.ndarray
    kept: int


class Plan(NamedTuple):
    """A plan is one way to cut keypoints off, with its outcome on all keypoints and on each."""

    overall: Outcome
    keypoints: list[Outcome]

    @property
    def thresholds(self) -> np.ndarray:
        return np.array([each.threshold for each in self.keypoints])


class Cutoffs:
    """The cut-offs that reach a `precision`. There must be two labelled units or more.

    Args:
        diagnosis: Tells which poses and keypoints are right.
        precision: The share of all that passes which must be right.
        unlabelled_is_wrong: Whether a keypoint is wrong where its object has no label for it.
        cuts_poses: Whether the user's tool can drop whole poses by their score.

    Attributes:
        points: Every keypoint with a position. Those of false poses are wrong.
        keypoint: (points,), the index of each.
        poses: Every pose. It is right if it matches at OKS 0.5.
        instance: The outcome for the poses. Without a threshold, all of them pass.
        single: The plan with one cut-off for all keypoints.
        together: The plan with a cut-off for each.
    """

    def __init__(
        self, diagnosis: OKSDiagnosis, precision: float, unlabelled_is_wrong: bool, cuts_poses: bool
    ) -> None:
        self.precision, self.unlabelled_is_wrong = precision, unlabelled_is_wrong
        self.skeleton, self.units = diagnosis.skeleton, diagnosis.units
        self.cuts_poses = cuts_poses
        self.poses = _poses(diagnosis)
        self.points, self.keypoint = _points(self.poses, diagnosis, unlabelled_is_wrong)

        folds, image = CrossFitting(self.units), diagnosis.predictions.image
        self._fold = folds.fold[image]
        self._chosen = self._choose(self._fold >= 0)
        self._held_out = folds.fit(lambda images: self._choose(images[image]))
        of_poses = np.take([each.pose for each in self._held_out], self._fold)
        self._pose_passes = ~(self.poses.score < of_poses)
        self.instance = Outcome.of(self.poses, self._chosen.pose, self._pose_passes)
        self.single = self._plan(lambda choice: choice.single)
        self.together = self._plan(lambda choice: choice.each)

    def at(self, cutoff: float) -> Plan:
        return self._plan(lambda _: cutoff)

    @property
    def of_kept_poses(self) -> np.ndarray:
        """(points,), whether the pose of each passes its cut-off."""
        return ~(self.poses.score < self._chosen.pose)[self.points.pose]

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

    def _choose(self, poses: np.ndarray) -> _Choice:
        """Choose on the poses that a mask selects: first their cut-off, then their keypoints'."""
        # The false poses that pass use up the share that may be wrong, so fewer may keep more.
        wrong = (1 - self.precision) * np.array(_SHARES_FOR_POSES if self.cuts_poses else ())
        cutoffs = [lowest_cutoff(self.poses.take(poses), 1 - share) for share in wrong]
        candidates = [each for each in dict.fromkeys(cutoffs) if not np.isnan(each)] or [np.nan]
        choices = [self._choose_for_keypoints(poses, each) for each in candidates]
        return max(choices, key=lambda choice: choice.kept)

    def _choose_for_keypoints(self, poses: np.ndarray, of_poses: float) -> _Choice:
        kept = (poses & ~(self.poses.score < of_poses))[self.points.pose]
        points, keypoint = self.points.take(kept), self.keypoint[kept]
        single = lowest_cutoff(points, self.precision)
        each = [
            lowest_cutoff(points.take(keypoint == k), self.precision) if is_common else single
            for k, is_common in enumerate(self._is_common)
        ]
        passing = (points.score >= cutoffs for cutoffs in (single, np.take(each, keypoint)))
        most = max(np.count_nonzero(passes & points.is_right) for passes in passing)
        return _Choice(of_poses, single, np.array(each), most)

    @cached_property
    def _is_common(self) -> np.ndarray:
        judged = self.points.is_right | self.points.is_wrong
        return np.bincount(self.keypoint, judged, len(self.skeleton)) >= FEWEST_POINTS

    def _plan(self, pick: Callable[[_Choice], Any]) -> Plan:
        """Hold each point to what `pick` takes from the choice that was made without its fold."""
        count, pose = len(self.skeleton), self.points.pose
        by_fold = np.array([np.broadcast_to(pick(each), count) for each in self._held_out])
        passes = self.points.score >= by_fold[self._fold[pose], self.keypoint]
        passes &= self._pose_passes[pose]
        chosen = pick(self._chosen)
        keypoints = [
            Outcome.of(self.points.take(self.keypoint == k), threshold, passes[self.keypoint == k])
            for k, threshold in enumerate(np.broadcast_to(chosen, count).tolist())
        ]
        return Plan(
            Outcome.of(self.points, np.nan if np.ndim(chosen) else chosen, passes), keypoints
        )


def curve(scored: Scored) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The curve counts the right and wrong points that reach each score, from the highest."""
    judged = scored.take(scored.is_right | scored.is_wrong)
    falling, place = np.unique(-judged.score, return_inverse=True)
    right, wrong = (
        np.bincount(place, each, len(falling)).cumsum()
        for each in (judged.is_right, judged.is_wrong)
    )
    return -falling, right, wrong


def lowest_cutoff(scored: Scored, precision: float) -> float:
    """Return the lowest cut-off that reaches the precision, in few digits. NaN if there is none."""
    score, right, wrong = curve(scored)
    kept = right + wrong
    # The lowest of many cut-offs owes something to luck, so it must pass by a standard error.
    needed = precision * kept + np.sqrt(precision * (1 - precision) * kept)
    reaching = np.flatnonzero((right >= needed - 1e-9) & (kept >= _FEWEST_KEPT))
    if not len(reaching):
        return np.nan
    last_kept, first_dropped = np.append(score, -np.inf)[reaching[-1] : reaching[-1] + 2]
    # It lies strictly between the two, since tools differ in whether an equal score passes.
    rounded = ((np.ceil(last_kept * 10**n - 1e-4) - 1) / 10**n for n in range(2, _MOST_DIGITS))
    return float(next((each for each in rounded if first_dropped < each < last_kept), last_kept))


def _poses(diagnosis: OKSDiagnosis) -> Scored:
    matches, score = diagnosis.evaluation.baseline, diagnosis.predictions.score.astype(float)
    is_right, is_wrong = (
        holds_at(each, AT_50).astype(bool)
        for each in (matches.true_positive, matches.false_positive)
    )
    return Scored(score, is_right, is_wrong, ~is_right & ~is_wrong, np.arange(len(score)))


def _points(
    poses: Scored, diagnosis: OKSDiagnosis, unlabelled_is_wrong: bool
) -> tuple[Scored, np.ndarray]:
    every = diagnosis.predictions
    # A pose on a crowd or on an object without labels is neither right nor wrong.
    classes = np.where(poses.is_unlabelled[:, None], UNLABELLED, np.full(every.x.shape, MISS))
    classes[diagnosis.budget_classes.pairs.prediction] = diagnosis.budget_classes.label
    pose, keypoint = np.nonzero(~np.isnan(every.placed_points) & np.isfinite(every.confidence))
    label = classes[pose, keypoint]
    is_right, is_unlabelled = label <= JITTER, label == UNLABELLED
    is_wrong = ~is_right & (unlabelled_is_wrong | ~is_unlabelled)
    score = every.confidence[pose, keypoint].astype(float)
    return Scored(score, is_right, is_wrong, is_unlabelled, pose), keypoint


@dataclass(frozen=True, eq=False)
class Thresholds:
    """`usual` is the plan with the cut-off that the user's tool draws by, if it has one."""

    cutoffs: Cutoffs
    usual: Plan | None
    origin: Origin
    findings: Sequence[Finding]

    @property
    def plans(self) -> dict[PlanName, Plan]:
        """The plans from the simplest."""
        usual: dict[PlanName, Plan] = {'usual': self.usual} if self.usual else {}
        return {**usual, 'single': self.cutoffs.single, 'together': self.cutoffs.together}

    @cached_property
    def advised(self) -> PlanName | None:
        """The simplest plan that holds on other images, and keeps about as much as any."""
        aim = self.cutoffs.precision
        recalls = {
            name: plan.overall.recall
            for name, plan in self.plans.items()
            if plan.overall.precision >= aim - _SHORTFALL * (name != 'usual')
            and not np.isnan(plan.thresholds).all()
        }
        enough = max(recalls.values(), default=0) - _WORTH
        return next((name for name, recall in recalls.items() if recall >= enough), None)

    @property
    def plan(self) -> Plan:
        """The advised plan. Without one, no keypoint passes."""
        return self.plans[self.advised] if self.advised else self.cutoffs.at(np.nan)

    @property
    def in_model_order(self) -> list[float]:
        """The plan's cut-offs for the model's own keypoints, which the labels may lack."""
        order = self.origin.label_of_keypoint or range(len(self.plan.keypoints))
        return np.append(self.plan.thresholds, self.plan.overall.threshold)[list(order)].tolist()
