"""`keypoint-unlearned`: a keypoint is never placed, or does not follow its label."""

from __future__ import annotations

from typing import Any, Iterator

import numpy as np

from ...model.geometry import bounds_of_boxes
from ..bounds import BOUND_DISCOUNT, as_exact_as_the_rest, is_surely_above
from ..case import Case
from ..crops import frame_of
from ..hypothesis import ANY_TOOL, Hypothesis
from ..paired import Paired, median_by_column, median_point

# A keypoint must be wrong in this share of the poses, and the sound ones right in this share.
_MOSTLY_WRONG, _MOSTLY_RIGHT = 0.7, 0.5
# Its errors must scatter at least this much, as a share of how its label moves within the box.
_NO_BETTER_THAN_A_GUESS = 0.8
# And this many times as much as the others', or else it is only held to a stricter sigma.
_FAR_WORSE = 2.5

_ABSENT_FIXES: dict[Any, str] = {
    'sleap': 'Lower `peak_threshold`, and check that the training frames label them.',
    ANY_TOOL: "Lower the model's keypoint threshold, and check that the training set labels them.",
}
_ASTRAY_FIXES: dict[Any, str] = {
    'mmpose': 'Check that the training set labels them, and their `joint_weights` in the metainfo.',
    ANY_TOOL: 'Check that the training set labels them, and that the loss gives them weight.',
}


def detect(case: Case) -> Iterator[Hypothesis]:
    paired = case.paired
    # NaN with a score is a sign of divergence, which has a warning of its own.
    labelled = ~np.isnan(paired.labels) & (paired.poses.placeholders | ~np.isnan(paired.poses.x))
    count, right = labelled.sum(axis=0), paired.is_near.sum(axis=0)
    is_wrong = is_surely_above(count - right, count, _MOSTLY_WRONG)
    if not is_wrong.any() or right[~is_wrong].sum() <= _MOSTLY_RIGHT * count[~is_wrong].sum():
        return

    # Some tools leave a score with a keypoint that they put at 0, 0.
    is_blank = labelled & ~(abs(paired.points) > 0)
    absent = is_wrong & (is_blank.sum(axis=0) > count / 2)
    unlearned = absent | (is_wrong & _is_astray(paired, sound=~is_wrong))
    if not unlearned.any():
        return
    is_absent = absent.sum() >= unlearned.sum() / 2
    faulty = is_blank if is_absent else labelled & ~paired.is_near
    yield Hypothesis(
        'keypoint-unlearned',
        'fault',
        'The model gives no position for {keypoints} in {share:.0%} of the poses.'
        if is_absent
        else 'The model does not follow the labels of {keypoints}: it misses {share:.0%} of them.',
        _ABSENT_FIXES if is_absent else _ASTRAY_FIXES,
        dict(share=faulty[:, unlearned].sum() / count[unlearned].sum()),
        [case.skeleton.names[k] for k in np.flatnonzero(unlearned)],
        remedy='Placing them',
        bound=as_exact_as_the_rest(case, labelled & unlearned),
        discount=BOUND_DISCOUNT,
    )


def _is_astray(paired: Paired, sound: np.ndarray) -> np.ndarray:
    """(K,), whether each does no better than one place in every box would, but for an offset."""
    centre, size = frame_of(bounds_of_boxes(paired.objects.box))
    error, label = (
        median_by_column(abs(each - median_point(each)))
        for each in (paired.error / size, (paired.labels - centre) / size)
    )
    usual = median_by_column(error[sound, None])
    return (error > _NO_BETTER_THAN_A_GUESS * label) & (error > _FAR_WORSE * usual)
