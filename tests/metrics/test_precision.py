"""The three ways to AP, against COCO's definition as a loop."""

import numpy as np
import pytest

from oks_plugin.metrics.matching import BITS, EVERY_THRESHOLD
from oks_plugin.metrics.peaks import Peaks
from oks_plugin.metrics.precision import Ranking
from oks_plugin.structures.ragged import order_by, rank_in_run, running_max

CATEGORIES = 4


def plain_ap(hit, false, category, positives):
    """Poses are in the order of their ranking. `hit` and `false` have a bit for each threshold."""
    precisions = []
    for threshold in range(10):
        for wanted in np.flatnonzero(positives):
            true_count = false_count = 0
            curve = []
            for pose in np.flatnonzero(category == wanted):
                true_count += int(hit[pose]) >> threshold & 1
                false_count += int(false[pose]) >> threshold & 1
                recall = true_count / positives[wanted]
                curve.append((recall, true_count / max(true_count + false_count, 1)))
            for point in np.linspace(0, 1, 101):
                precisions.append(max([p for recall, p in curve if recall >= point], default=0))
    return np.mean(precisions)


def random_ranking(rng):
    count = rng.integers(1, 40)
    hit = (rng.integers(1024, size=count) * (rng.random(count) < 0.6)).astype(BITS)
    ignored = (rng.integers(1024, size=count) * (rng.random(count) < 0.2)).astype(BITS) & ~hit
    category = np.sort(rng.choice([0, 2, 3], count))
    return hit, EVERY_THRESHOLD ^ (hit | ignored), category


@pytest.mark.parametrize('seed', range(10))
def test_peaks_from_the_matches_alone(seed):
    hit, false, category = random_ranking(np.random.default_rng(seed))
    positives = np.bincount(category, minlength=CATEGORIES) + np.array([0, 2, 0, 1])
    rows, ignored = false != EVERY_THRESHOLD, EVERY_THRESHOLD ^ (hit | false)
    rank = rank_in_run(category) + 1
    peaks = Peaks.from_matches(hit[rows], ignored[rows], rank[rows], category[rows], CATEGORIES)
    assert peaks.ap(positives) == pytest.approx(plain_ap(hit, false, category, positives))


@pytest.mark.parametrize('seed', range(10))
def test_a_weight_is_a_pose_repeated(seed):
    rng = np.random.default_rng(seed)
    columns = random_ranking(rng)
    weights = rng.integers(3, size=len(columns[0]))
    positives = np.bincount(columns[2], weights, CATEGORIES) + np.array([0, 2, 0, 1])
    expected = plain_ap(*(np.repeat(each, weights) for each in columns), positives)
    ranking = Ranking(*columns, CATEGORIES)
    assert ranking.ap(positives, weights) == pytest.approx(expected)
    assert ranking.curves(positives, weights).ap == pytest.approx(expected)


def test_the_order_by_two_keys_is_stable():
    key, falling = np.random.default_rng(0).integers(4, size=(2, 50))
    assert order_by(key, falling).tolist() == sorted(range(50), key=lambda i: (key[i], -falling[i]))


def test_the_running_maximum_starts_anew_with_each_key():
    found = running_max(np.array([1, 3, 2, 0, 2, 1]), np.array([0, 0, 0, 4, 4, 5]), above_all=4)
    assert found.tolist() == [1, 3, 3, 0, 2, 1]
