"""`points-at-origin`: points that have a score are written at 0, 0, and so count as misses."""

from __future__ import annotations

from typing import Iterator

import numpy as np

from ..case import Case
from ..hypothesis import ANY_TOOL, Detector, Hypothesis

# Of the labelled points. A model that clips its points to the image puts a few in its corner.
_SHARE_AT_ORIGIN = 0.02
_ALWAYS = 0.95


def _detect(case: Case) -> Iterator[Hypothesis]:
    poses, labelled = case.paired.poses, ~np.isnan(case.paired.labels)
    at_origin = labelled & (poses.points == 0) & ~poses.placeholders
    # A keypoint that is always there has a detector of its own.
    at_origin &= at_origin.sum(axis=0) < _ALWAYS * labelled.sum(axis=0)
    if case.is_share_above(at_origin.sum(axis=1), labelled.sum(axis=1), _SHARE_AT_ORIGIN):
        yield Hypothesis(
            'fault',
            '{share:.0%} of the labelled keypoints are predicted at exactly 0, 0, though they have '
            'a score (up to {highest:.2f}). Each is a miss.',
            {ANY_TOOL: "Save every keypoint's position, however low its score."},
            dict(share=at_origin.sum() / labelled.sum(), highest=poses.confidence[at_origin].max()),
        )


POINTS_AT_ORIGIN = Detector(
    'points-at-origin', _detect, yields_to=['keypoints-zeroed'], shown_by='miss', picture='errors'
)
