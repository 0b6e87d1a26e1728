"""Users' configs hold coefficients for these terms, so each is pinned by hand."""

import numpy as np
import pytest

from oks_plugin import OKSNMS, InputError

POINTS = np.array([[10.0, 20], [40, 80]])
# Weighted by the squares of these scores, the pose's centre is at (16, 32).
SCORES = [1, 0.5]
# Its centre is at (50, 200), and the root of its area is 200.
BOX = [0, 0, 100, 400]
MOVES = [[1, 0], [0, 1], [200, 0], [0, 200], POINTS - [16, 32], POINTS - [50, 200]]


def nudged(rows):
    nms = OKSNMS(nudge=rows)
    return nms([POINTS], [1], keypoint_scores=[SCORES], boxes=[BOX], sigmas=0.05).keypoints[0]


@pytest.mark.parametrize('term', range(6))
def test_what_each_coefficient_does(term):
    assert nudged([0.1 * np.eye(6)[term]]) == pytest.approx(POINTS + 0.1 * np.array(MOVES[term]))


def test_each_keypoint_may_have_a_row_of_its_own():
    assert nudged(np.eye(6)[:2]) == pytest.approx(POINTS + np.eye(2))
    with pytest.raises(InputError, match='3 rows, but the poses have 2'):
        nudged(np.eye(6)[:3])
