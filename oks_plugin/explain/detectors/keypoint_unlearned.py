"""`keypoint-unlearned`: a keypoint is never placed, or does not follow its label."""

from __future__ import annotations

from dataclasses import replace
from typing import Any, Iterator

import numpy as np

from ...structures.geometry import bounds_of_boxes
from ..case import Case
from ..hypothesis import ANY_TOOL, Detector, Hypothesis, as_exact_as_the_rest
from ..paired import Paired, frame_of, median_by_column, median_point

# A keypoint must be wrong in this share of the poses, and the sound ones right in this share.
_MOSTLY_WRONG, _MOSTLY_RIGHT = 0.7, 0.5
# Its errors must scatter at least this much, as a share of how its label moves within the box.
_NO_BETTER_THAN_A_GUESS = 0.8
# And this many times as much as the others', or else it is only held to a stricter sigma.
_FAR_WORSE = 2.5
_FEWEST_ABSENT = 10

_ABSENT_FIXES: dict[Any, str] = {
    'sleap': 'Lower `peak_threshold`, and check that the training frames label them.',
    ANY_TOOL: "Lower the model's keypoint threshold, and check that the training set labels them.",
}
_ASTRAY_FIXES: dict[Any, str] = {
    'mmpose': 'Check that the training set labels them, and their `joint_weights` in the metainfo.',
    **dict.fromkeys(
        ('deeplabcut', 'lightning', 'sleap', 'yolo'),
        'Check that the training images label them, always at the same place. Then train longer.',
    ),
    ANY_TOOL: 'Check that the training set labels them, and that the loss gives them weight.',
}


def _detect(case: Case) -> Iterator[Hypothesis]:
    paired = case.paired
    # NaN with a score is a sign of divergence, which has a warning of its own.
    labelled = ~np.isnan(paired.labels) & (paired.poses.placeholders | ~np.isnan(paired.poses.x))
    count, right = labelled.sum(axis=0), paired.is_near.sum(axis=0)
    is_blank = labelled & np.isnan(paired.points)
    never = (is_blank.sum(axis=0) == count) & (count >= _FEWEST_ABSENT)
    is_wrong = never | case.is_share_above(labelled & ~paired.is_near, labelled, _MOSTLY_WRONG)
    if not is_wrong.any():
        return
    absent = is_wrong & (is_blank.sum(axis=0) > count / 2)
    if right[~is_wrong].sum() <= _MOSTLY_RIGHT * count[~is_wrong].sum():
        # With the rest wrong too, nothing shows what they cost. That they are absent is plain.
        if never.any() and not np.isnan(paired.points).all():
            yield _absent(case, never, is_blank, count)
        return

    unlearned = absent | (is_wrong & _is_astray(paired, sound=~is_wrong))
    if not unlearned.any():
        return
    if absent.sum() >= unlearned.sum() / 2:
        hypothesis = _absent(case, unlearned, is_blank, count)
    else:
        seen = 'The model does not follow the labels of {keypoints}: it misses {share:.0%} of them.'
        share = (labelled & ~paired.is_near)[:, unlearned].sum() / count[unlearned].sum()
        hypothesis = _hypothesis(case, unlearned, seen, _ASTRAY_FIXES, share)
    bound = as_exact_as_the_rest(case, labelled & unlearned)
    yield replace(hypothesis, remedy='Placing them', bound=bound)


def _absent(case: Case, chosen: np.ndarray, is_blank: np.ndarray, count: np.ndarray) -> Hypothesis:
    """The (K,) `chosen` keypoints are labelled `count` times, and the model never places them."""
    poses, blank = case.paired.poses, is_blank[:, chosen].sum()
    share = blank / count[chosen].sum()
    # With a score of 0, that is how COCO's results say "absent".
    if (is_blank & ~poses.placeholders)[:, chosen].sum() > blank / 2:
        seen = 'The model puts {keypoints} at 0, 0 in {share:.0%} of the poses.'
        return _hypothesis(case, chosen, seen, _ASTRAY_FIXES, share)
    seen = 'The model gives no position for {keypoints} in {share:.0%} of the poses.'
    seen = 'The model never predicts {keypoints}.' if share == 1 else seen
    return _hypothesis(case, chosen, seen, _ABSENT_FIXES, share)


def _hypothesis(
    case: Case, chosen: np.ndarray, seen: str, fixes: dict[Any, str], share: float
) -> Hypothesis:
    names = [case.skeleton.names[k] for k in np.flatnonzero(chosen)]
    return Hypothesis('fault', seen, fixes, dict(share=share), names)


def _is_astray(paired: Paired, sound: np.ndarray) -> np.ndarray:
    """(K,), whether each does no better than one place in every box would, but for an offset."""
    centre, size = frame_of(bounds_of_boxes(paired.objects.box))
    error, label = (
        median_by_column(abs(each - median_point(each)))
        for each in (paired.error / size, (paired.labels - centre) / size)
    )
    usual = median_by_column(error[sound, None])
    return (error > _NO_BETTER_THAN_A_GUESS * label) & (error > _FAR_WORSE * usual)


KEYPOINT_UNLEARNED = Detector(
    'keypoint-unlearned',
    _detect,
    yields_to=['keypoints-unpredicted', 'keypoints-zeroed'],
    picture='errors',
)
