"""`sure-and-wrong`: a weak model is unsure where it is wrong. If it is not, suspect the labels."""

from __future__ import annotations

from dataclasses import replace
from typing import Any, Iterator, NamedTuple

import numpy as np

from ...metrics.significance import is_share_above
from ...structures.anatomy import likely_mirror
from ..case import Case
from ..hypothesis import ANY_TOOL, RANKED_POSES, Detector, Hypothesis, with_points

# A pose is wrong below the lowest threshold of AP. Around it lie the poses of a weak model, and
# neither those of a good one nor those on spoiled labels.
_WRONG, _FAR_OFF, _GOOD = 0.5, 0.35, 0.65
# Of the surer half of the poses, up to 1.1% were wrong in six sound runs on real data.
_USUALLY_WRONG = 0.012
# Sound models take the front of a whole person for the back in up to 2% of the poses.
_USUALLY_RENUMBERED = 0.03
# Without scores, so many images must be wholly wrong, as a detector's slips make a few so.
_USUALLY_WHOLE, _NEARLY_ALL = 0.08, 0.8
# A detector is sure of a statue or a poster now and then.
_USUALLY_STRAY = 0.05
# As a share of the objects. Fewer good poses do not show that the model works.
_FEWEST_GOOD = 0.1
_FEWEST_OBJECTS, _MOST_CORNERS = 20, 12


class _Renumbering(NamedTuple):
    """`mends` is a mask of the pairs whose poses are good once their keypoints are in `order`."""

    words: str
    subject: str
    order: np.ndarray
    mends: np.ndarray


def _detect(case: Case) -> Iterator[Hypothesis]:
    if np.count_nonzero(~case.labels.ignored) < _FEWEST_OBJECTS:
        return
    wrong, paired = _sure_and_wrong(case), case.paired
    best = max(_renumberings(case), key=lambda each: each.mends.sum(), default=None)
    # A pose that is exact under another numbering needs no score to show that it is sure.
    if best and (
        case.is_share_above(best.mends, np.ones(len(paired)), _USUALLY_RENUMBERED)
        or np.isin(wrong, paired.poses.position[best.mends]).sum() > len(wrong) / 2
    ):
        yield _renumbered(case, best)
    elif len(wrong):
        yield _far_off(case, wrong)


def _sure_and_wrong(case: Case) -> np.ndarray:
    """Return the rows of such poses, or none if there are no more than a sound model has."""
    rows = np.flatnonzero(~np.isnan(case.pose_quality))
    if case.has_telling_scores:
        half = np.count_nonzero(~case.labels.ignored) // 2
        rows = rows[np.argsort(-case.poses.score[rows], kind='stable')[:half]]
    quality, image = case.pose_quality[rows], case.poses.image[rows]
    is_far, is_good, is_wrong = quality < _FAR_OFF, quality >= _GOOD, quality < _WRONG
    is_split = min(is_far.sum(), is_good.sum()) > np.sum(~is_far & ~is_good)
    is_split &= is_good.sum() > _FEWEST_GOOD * np.count_nonzero(~case.labels.ignored)
    in_lost, on_objects = is_wrong & _lost_images(case)[image], case.paired.poses.position
    usual = _USUALLY_WRONG
    if not case.has_telling_scores:
        is_split &= in_lost.sum() > _NEARLY_ALL * is_wrong.sum()
        is_wrong, usual = in_lost, _USUALLY_WHOLE
    elif (in_lost | is_wrong & np.isin(rows, on_objects)).sum() <= is_wrong.sum() / 2:
        usual = _USUALLY_STRAY
    return rows[is_wrong & is_split & is_share_above(is_wrong, 1, image, case.units, usual)]


def _lost_images(case: Case) -> np.ndarray:
    """(images,), a mask of those that have objects, but none with a right pose."""
    found = np.bincount(case.labels.image, case.quality >= _WRONG, len(case.all_images))
    return case.units.labelled & (found == 0)


def _far_off(case: Case, wrong: np.ndarray) -> Hypothesis:
    image = case.poses.image[wrong]
    if _lost_images(case)[image].mean() > 0.5:
        shared = 'Most are in whole images where no pose meets a label.'
    elif np.isin(wrong, case.paired.poses.position).mean() < 0.5:
        shared = 'Most are where nothing is labelled, as if on objects without a label.'
    else:
        shared = 'Most are on an object, but far from its labels.'
    which = "of the model's surest poses" if case.has_telling_scores else 'poses'
    return Hypothesis(
        'clue',
        f'{{count:,}} {which} fit no label, while its other poses are good. {shared}',
        {ANY_TOOL: 'See on the page whether those labels or those poses are right.'},
        dict(count=len(wrong)),
        **_leading_to(case, image),
    )


def _renumberings(case: Case) -> Iterator[_Renumbering]:
    paired, mirror = case.paired, likely_mirror(case.skeleton)
    own, before = np.arange(len(mirror)), case.judge.quality(paired)
    orders = []
    if not np.array_equal(mirror, own):
        orders.append(('with left and right exchanged', 'left and right', mirror))
    if 1 < len(own) <= _MOST_CORNERS:
        orders.append(('numbered from the other end', 'which end comes first', own[::-1]))
        for step in range(1, len(own)):
            words = f'with their order turned by {min(step, len(own) - step)}'
            orders.append((words, 'which keypoint comes first', np.roll(own, step)))
    for words, subject, order in orders:
        poses = paired.poses.with_points(paired.points[:, order])
        after = case.judge.quality(replace(paired, poses=poses))
        mends = (after >= _GOOD) & (after - before > _GOOD - _FAR_OFF)
        yield _Renumbering(words, subject, order, mends)


def _renumbered(case: Case, renumbering: _Renumbering) -> Hypothesis:
    (words, subject, order, mends), paired = renumbering, case.paired
    image, is_right = paired.objects.image, case.judge.quality(paired) >= _GOOD
    # Of each such pose's image, how many poses are like it and how many are right.
    alike, right = (np.bincount(image, each)[image[mends]] for each in (mends, is_right))
    where = ', in whole images' if (alike - 1).sum() > 3 * right.sum() + 2 else ''
    return Hypothesis(
        'clue',
        f'{{count:,}} of {{poses:,}} poses lie on their labels, but {words}{where}.',
        {ANY_TOOL: f'See on the page whether the labels follow one rule for {subject}.'},
        dict(count=mends.sum(), poses=len(paired), order=order.tolist()),
        remedy='Renumbering them',
        bound=with_points(case, np.where(mends[:, None], paired.points[:, order], np.nan)),
        **_leading_to(case, image[mends]),
    )


def _leading_to(case: Case, images: np.ndarray) -> dict[str, Any]:
    ids = [case.labels.catalogue.image_ids[i] for i in np.unique(images)]
    return dict(image_ids=ids, command='audit' if RANKED_POSES.is_met(case) else None)


SURE_AND_WRONG = Detector('sure-and-wrong', _detect, picture='quality')
