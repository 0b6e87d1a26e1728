"""The rescorer's terms are stored in users' settings, so each must keep its formula."""

import numpy as np
import pytest
from helpers import SIGMAS, coco_nms, figure

CONFIDENCE = np.linspace(0.2, 1, 17)
# The box cuts off the figure's right side: its odd keypoints.
BOX, INSIDE = [40, 40, 120, 360], np.arange(17) % 2 == 0
SIZE = np.log(np.sqrt(80 * 320) / 100)
ALONE = dict(
    bias=1,
    score=0.9,
    box_score=0.6,
    confidence=0.6,
    certainty=np.mean(CONFIDENCE**4),
    peak=1,
    sharpness=np.average(CONFIDENCE, weights=1 / SIGMAS),
    size=SIZE,
    size_squared=SIZE**2,
    fill=np.sqrt(100 * 200 / (80 * 320)),
    inside=CONFIDENCE[INSIDE].sum() / CONFIDENCE.sum(),
    confidence_inside=np.average(CONFIDENCE[INSIDE], weights=CONFIDENCE[INSIDE]),
    duplicates=0,
    agreement=0,
    consensus=0.8,
    outranked=0,
)
WITH_A_COPY = dict(duplicates=np.log(2), agreement=np.log(2), consensus=0.9, outranked=0)


def term_of(name, copies, threshold=0.9):
    kept = coco_nms(threshold, rescore={name: 1})(
        np.array([figure()] * copies),
        [0.9, 0.5][:copies],
        boxes=np.array([BOX] * copies),
        keypoint_scores=np.array([CONFIDENCE] * copies),
        box_scores=np.full(copies, 0.6),
    )
    return np.log(kept.scores / (1 - kept.scores)).tolist()


@pytest.mark.parametrize('name', ALONE)
def test_of_a_pose_alone(name):
    assert term_of(name, 1) == pytest.approx([ALONE[name]], abs=1e-5)


@pytest.mark.parametrize('name', WITH_A_COPY)
def test_of_a_pose_with_a_copy(name):
    assert term_of(name, 2) == pytest.approx([WITH_A_COPY[name]], abs=1e-5)


def test_only_the_later_of_two_kept_poses_is_outranked():
    assert sorted(term_of('outranked', 2, threshold=1)) == pytest.approx([0, 1], abs=1e-5)
