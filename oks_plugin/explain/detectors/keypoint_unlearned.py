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

_FIXES: dict[Any, str] = {
    'mmpose': 'Check that the training set labels them, and their `joint_weights` in the metainfo.',
    **dict.fromkeys(
        ('deeplabcut', 'lightning', 'sleap', 'yolo'),
        'Check that the training images label them, always at the same place.',
    ),
    ANY_TOOL: 'Check that the training set labels them, and that the loss gives them weight.',
}


def _detect(case: Case) -> Iterator[Hypothesis]:
    yield from _absent(case)
    paired = case.paired
    labelled = _judged(paired)
    count, right = labelled.sum(axis=0), paired.is_near.sum(axis=0)
    is_wrong = case.is_share_above(labelled & ~paired.is_near, labelled, _MOSTLY_WRONG)
    if not is_wrong.any() or right[~is_wrong].sum() <= _MOSTLY_RIGHT * count[~is_wrong].sum():
        return
    if (unlearned := is_wrong & _is_astray(paired, sound=~is_wrong)).any():
        seen = 'The model does not follow the labels of {keypoints}: it misses {share:.0%} of them.'
        share = (labelled & ~paired.is_near)[:, unlearned].sum() / count[unlearned].sum()
        hypothesis = _hypothesis(case, unlearned, seen, share)
        bound = as_exact_as_the_rest(case, labelled & unlearned)
        yield replace(hypothesis, remedy='Placing them', bound=bound)


def _judged(paired: Paired) -> np.ndarray:
    """(pairs, K). NaN with a score is a sign of divergence, which has a warning of its own."""
    return ~np.isnan(paired.labels) & (paired.poses.placeholders | ~np.isnan(paired.poses.x))


def _absent(case: Case) -> Iterator[Hypothesis]:
    """An absent keypoint is plain at any sigma. Only sound others can tell what it costs."""
    # A few test frames cannot show it, but the training frames can.
    pairs = [each.paired for each in (case, case.training) if each]
    labelled = np.vstack(list(map(_judged, pairs)))
    is_blank = labelled & np.isnan(np.vstack([each.points for each in pairs]))
    count, blank = labelled.sum(axis=0), is_blank.sum(axis=0)
    own = slice(len(case.paired))
    is_absent = (blank == count) & (count >= _FEWEST_ABSENT) & labelled[own].any(axis=0)
    is_absent |= case.is_share_above(is_blank[own], labelled[own], _MOSTLY_WRONG)
    if not is_absent.any() or blank.sum() == count.sum():
        return
    share = blank[is_absent].sum() / count[is_absent].sum()
    # With a score of 0, a point at 0, 0 is how COCO's results say "absent".
    has_score = is_blank & ~np.vstack([each.poses.placeholders for each in pairs])
    seen = 'The model gives no position for {keypoints} in {share:.0%} of the poses'
    if has_score[:, is_absent].sum() > blank[is_absent].sum() / 2:
        seen = 'The model puts {keypoints} at 0, 0 in {share:.0%} of the poses'
    elif share == 1:
        seen = 'The model never predicts {keypoints}'
    seen += ', on its training frames too.' if case.training else '.'
    hypothesis, paired = _hypothesis(case, is_absent, seen, share), case.paired
    others = labelled[own] & ~is_absent
    # A point without coordinates was found and held back, so it is worse than the others.
    is_withheld = np.isnan(paired.poses.x[:, is_absent]).any()
    if (
        is_withheld
        or len(paired) < 2 * _FEWEST_ABSENT
        or paired.is_near[others].sum() <= _MOSTLY_RIGHT * others.sum()
    ):
        yield hypothesis
    else:
        bound = as_exact_as_the_rest(case, labelled[own] & is_absent)
        yield replace(hypothesis, remedy='Placing them', bound=bound)


def _hypothesis(case: Case, chosen: np.ndarray, seen: str, share: float) -> Hypothesis:
    names = [case.skeleton.names[k] for k in np.flatnonzero(chosen)]
    return Hypothesis('fault', seen, _FIXES, dict(share=share), names)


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
