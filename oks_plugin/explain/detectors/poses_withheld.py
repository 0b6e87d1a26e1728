"""`pose-limit` and `score-threshold`: the model found objects whose poses it did not give out."""

from __future__ import annotations

from typing import Iterator

import numpy as np

from ..case import Case
from ..hypothesis import ANY_TOOL, RANKED_POSES, SCORES, Detector, Hypothesis

# A limit must cost this share of the objects, in so many images. Most of those must be at it.
_SHARE_BEYOND_LIMIT, _FEWEST_IMAGES, _SHARE_AT_LIMIT = 0.05, 5, 0.8
# Up to the default for predicting, 0.25, a threshold drops only what an application would.
_USUAL_THRESHOLD = 0.3
# A threshold is a multiple of this, and the lowest score lies within so many steps of it.
_ROUND, _STEPS_TO_ROUND = 0.05, 4
# Scores fade out if their lowest tenth is spread so much wider than the next.
_FADING = 1.8
# Sound models leave up to a tenth of COCO's people without a pose.
_SHARE_WITHOUT_POSE = 0.15
_FEWEST_POSES, _SHARE_FOUND = 30, 0.1


def _detect_limit(case: Case) -> Iterator[Hypothesis]:
    labels, count = case.labels, len(case.all_images)
    poses = np.bincount(case.before_nms.image, minlength=count)
    objects, limit = np.bincount(labels.image, ~labels.ignored, count), poses.max()
    is_fuller = objects > limit
    lost = (objects - limit)[is_fuller].sum()
    if is_fuller.sum() < _FEWEST_IMAGES or lost < _SHARE_BEYOND_LIMIT * objects.sum():
        return
    # More poses would be of no use from a model whose first ones find nothing.
    finds_objects = np.count_nonzero(case.quality >= 0.5) > _SHARE_FOUND * len(case.poses)
    if finds_objects and np.mean(poses[is_fuller] == limit) >= _SHARE_AT_LIMIT:
        fix = "Raise the model's limit on poses."
        if limit == 1:
            fix = (
                "If the model is for one object, run it on a detector's crops. Else raise its "
                'limit.'
            )
        yield Hypothesis(
            'fault',
            f'No image has more than {"one pose" if limit == 1 else "{limit} poses"}, while '
            '{images:,} have more labels. That leaves {lost:,.0f} objects without one.',
            {'yolo': 'Raise `max_det`.', ANY_TOOL: fix},
            dict(limit=limit, images=is_fuller.sum(), lost=lost),
        )


def _detect_threshold(case: Case) -> Iterator[Hypothesis]:
    score, objects = np.sort(case.before_nms.score), np.count_nonzero(~case.labels.ignored)
    lost = 1 - len(case.paired) / objects
    if len(score) < _FEWEST_POSES or lost < _SHARE_WITHOUT_POSE or not case.has_signal:
        return
    if any(_detect_limit(case)):
        return
    # A model's own scores fade out at their low end. A threshold ends them at a round number.
    threshold = np.floor(score[0] / _ROUND + 1e-6) * _ROUND
    lowest, following = np.diff(np.percentile(score, [0, 10, 20]))
    is_round = score[0] - threshold < _STEPS_TO_ROUND * lowest / (len(score) / 10)
    is_cut = is_round and score[0] < score[2] and lowest < _FADING * following
    if is_cut and _USUAL_THRESHOLD <= threshold < 1 and case.has_telling_scores:
        yield Hypothesis(
            'fault',
            'No pose scores under {threshold:.2f}, and {lost:.0%} of the objects have none.',
            {
                'yolo': 'AP counts on the unsure poses too, so validate with `conf=0.001`.',
                ANY_TOOL: 'AP counts on the unsure poses too, so save them without a threshold.',
            },
            dict(threshold=threshold, lost=lost),
        )


POSE_LIMIT = Detector(
    'pose-limit',
    _detect_limit,
    [RANKED_POSES],
    shown_by='undetected',
    picture='reasons',
    needs_many_objects=True,
)
SCORE_THRESHOLD = Detector(
    'score-threshold',
    _detect_threshold,
    [RANKED_POSES, SCORES],
    shown_by='undetected',
    picture='reasons',
    replaces=['images-uncovered'],
    needs_many_objects=True,
)
