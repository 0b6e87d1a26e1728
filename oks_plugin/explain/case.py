"""All that a detector may see."""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import cached_property, reduce
from typing import Callable

import numpy as np

from ..inputs.origin import Origin
from ..metrics.matching import THRESHOLDS, accept_in_order
from ..metrics.resampling import Resampling
from ..metrics.significance import is_share_above, mean_and_error
from ..metrics.similarity import Cutoff, RowPairs
from ..structures.annotations import Annotations
from ..structures.geometry import pairs_by_iou
from ..structures.predictions import Predictions
from ..structures.skeleton import Skeleton
from ..structures.units import Units
from .judges import CREDIT, PIXEL_ERROR, APJudge, Figure, Judge
from .paired import Paired

PoseEdit = Callable[[Predictions], Predictions]
# Below this score, poses are of no use. Up to the second, chance alone can give that much PCK.
_NEAR_ZERO, _WITHIN_CHANCE = 0.05, 0.3
# A blob in the middle of each box beats its own scrambled names by up to this factor.
_LEAD_OVER_CHANCE = 1.25
# A rank correlation of score and OKS. That of real models was seen to be 0.35 or more.
_TELLING = 0.2
_SAME_OBJECT_IOU = 0.5
_MOST_CREDIT = 0.1
_RESAMPLES = 200


@dataclass(frozen=True, eq=False)
class Case:
    """A model's poses on a bounded sample of the images, with the repairs so far.

    Attributes:
        poses: As they are scored. Each one's `position` is its row.
        given: The poses from before NMS, as they were before `edits`.
        cutoff: The lowest keypoint score that counts in the error in pixels.
        training: The same model on its training frames, if there are such predictions.
    """

    judge: Judge
    units: Units
    origin: Origin
    poses: Predictions
    given: Predictions
    edits: tuple[PoseEdit, ...] = ()
    cutoff: Cutoff = None
    training: Case | None = None

    @property
    def labels(self) -> Annotations:
        return self.judge.labels

    @property
    def ap_judge(self) -> APJudge:
        """The judge, for a detector that needs `RANKED_POSES`."""
        assert isinstance(self.judge, APJudge)
        return self.judge

    @property
    def skeleton(self) -> Skeleton:
        return self.judge.skeleton

    @property
    def all_images(self) -> np.ndarray:
        """(images,), a mask of them all."""
        return np.ones(len(self.labels.catalogue.image_ids), bool)

    @cached_property
    def before_nms(self) -> Predictions:
        return reduce(lambda poses, edit: edit(poses), self.edits, self.given)

    def with_poses(self, poses: Predictions) -> Case:
        return replace(self, poses=replace(poses, position=np.arange(len(poses))))

    def edited(self, edit: PoseEdit) -> Case:
        """The new case is as if the model had given other poses, before NMS and in training too."""
        training = self.training and self.training.edited(edit)
        return replace(self, poses=edit(self.poses), edits=(*self.edits, edit), training=training)

    @cached_property
    def _judged(self) -> tuple[Figure, RowPairs]:
        return self.judge.judge(self.poses)

    @property
    def score(self) -> Figure:
        return self._judged[0]

    def figure(self, measure: str, other: Case | None = None) -> Figure:
        """The figure is that of these poses or the `other`'s.

        Pixels always use this case's pairs.
        """
        other = other or self
        if measure == PIXEL_ERROR:
            return self.judge.pixel_error(other.poses, self.associated, self.cutoff)
        if measure == CREDIT:
            added = self.credit_added_by(other)[:, None]
            image, ones = self.labels.image[~self.labels.ignored], np.ones_like(added)
            return Figure(
                added.mean(), lambda resampling: resampling.means(image, added, ones)[:, 0]
            )
        return other.score

    @cached_property
    def credit(self) -> np.ndarray:
        """(objects that count,), a smooth stand-in for what each adds to the score, from 0 to 1."""
        paired, credit = self.paired, np.zeros(len(self.labels))
        # A score rewards the good poses, and hardly tells the poor from the useless.
        credit[self._pairs.annotation] = paired.mean_by_pair(paired.closeness(paired.points)) ** 3
        return credit[~self.labels.ignored]

    @cached_property
    def quality(self) -> np.ndarray:
        """(labels,), the OKS or PCK of the pose on each, and 0 without one."""
        return np.bincount(
            self._pairs.annotation, self.judge.quality(self.paired), len(self.labels)
        )

    @cached_property
    def pose_quality(self) -> np.ndarray:
        """(poses,), the OKS or PCK of each on the label that it fits best. NaN if it is ignored."""
        return self.judge.best_quality(self.poses)

    @cached_property
    def has_telling_scores(self) -> bool:
        """Whether better poses score higher. The wrong ones may be so by no fault of the model."""
        is_right = self.pose_quality >= THRESHOLDS[0]
        both = self.poses.score[is_right], self.pose_quality[is_right]
        ranks = [np.searchsorted(np.sort(each), each) for each in both]
        if not (self.origin.has_scores and all(each.any() for each in ranks)):
            return False
        return bool(np.corrcoef(ranks)[0, 1] > max(_TELLING, 3 / np.sqrt(is_right.sum())))

    def credit_added_by(self, other: Case) -> np.ndarray:
        """It is bounded, as any change makes a few poses jump to another object or side."""
        return (other.credit - self.credit).clip(-_MOST_CREDIT, _MOST_CREDIT)

    def is_share_above(self, hits: np.ndarray, tried: np.ndarray, share: float) -> np.ndarray:
        """Tell whether a share is surely exceeded, given masks with a row for each of `paired`."""
        return is_share_above(hits, tried, self.paired.objects.image, self.units, share)

    def mean_credit_added_by(self, other: Case) -> tuple[float, float]:
        """Return the mean of `credit_added_by`, and its standard error."""
        image = self.labels.image[~self.labels.ignored]
        mean, error = mean_and_error(self.credit_added_by(other), 1, image, self.units)
        return float(mean), float(error)

    @cached_property
    def resampling(self) -> Resampling:
        return Resampling.of(self.units, _RESAMPLES)

    @property
    def associated(self) -> RowPairs:
        return self._judged[1]

    @cached_property
    def paired(self) -> Paired:
        return self.pair(self._pairs)

    @cached_property
    def _pairs(self) -> RowPairs:
        """The associated pairs, and then each object that is left with a pose in its box."""
        pairs = self.associated
        poses = np.setdiff1d(np.arange(len(self.poses)), pairs.prediction)
        poses = poses[np.argsort(-self.poses.score[poses], kind='stable')]
        objects = np.setdiff1d(np.flatnonzero(~self.labels.ignored), pairs.annotation)
        if len(poses) and len(objects):
            places = self.poses.box_places.take(poses), self.labels.box_places.take(objects)
            i, j = pairs_by_iou(*places, _SAME_OBJECT_IOU)
            accepted = accept_in_order(i, j, np.ones(len(i), bool))
            pairs = RowPairs(
                np.append(pairs.prediction, poses[i[accepted]]),
                np.append(pairs.annotation, objects[j[accepted]]),
            )
        return pairs

    def pair(self, pairs: RowPairs) -> Paired:
        rows = pairs.annotation
        poses = self.poses.take(pairs.prediction)
        return Paired(poses, self.labels.take(rows), self.judge.tolerance[rows])

    @property
    def has_signal(self) -> bool:
        """Whether the poses are good enough for their errors to tell anything."""
        score = self.score.value
        return score >= _WITHIN_CHANCE or (score >= _NEAR_ZERO and not self.is_random)

    @cached_property
    def is_random(self) -> bool:
        """Whether the keypoints would fit about as well under each other's names."""
        paired, count = self.paired, len(self.skeleton)
        if count < 3:
            return False
        scrambled = [np.roll(paired.points, step, axis=1) for step in (count // 3, count // 2)]
        by_chance = np.mean([paired.closeness(each).sum(axis=1) for each in scrambled], axis=0)
        lead = paired.closeness(paired.points).sum(axis=1) - _LEAD_OVER_CHANCE * by_chance
        mean, error = mean_and_error(lead, 1, paired.objects.image, self.units)
        return bool(mean <= 2 * error)
