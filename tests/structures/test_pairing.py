import numpy as np
import pytest
from simulate import simulate

from oks_plugin import audit, diagnose
from oks_plugin.metrics import suppression
from oks_plugin.structures import pairing
from oks_plugin.structures.geometry import bounds_of_points
from oks_plugin.structures.pairing import Places, map_overlapping, map_pairs


def boxes(rng, count):
    corner = rng.integers(0, 200, (2, count)).astype(float)
    bounds = np.r_[corner, corner + rng.integers(0, 30, (2, count))]
    bounds[:, ::17] = np.nan
    bounds[:, 5] = -np.inf, 50, np.inf, 60
    bounds[:, 6] += 1e12
    return Places(np.sort(rng.integers(3, size=count)), bounds)


def assert_skips_only_pairs_apart(left, right, meet):
    def keep(i, j):
        return [i[meet(i, j)], j[meet(i, j)], np.array([len(i)])]

    *found, tried = map_overlapping(keep, left, right, budget=500)
    *expected, all_tried = map_pairs(keep, left.key, right.key)
    assert np.array_equal(found, expected)
    assert 0 < len(found[0]) <= tried.sum() < all_tried.sum() / 10


@pytest.mark.parametrize('seed', range(4))
def test_the_grid_finds_the_overlapping_boxes_in_the_same_order(seed):
    rng = np.random.default_rng(seed)
    left, right = boxes(rng, 200), boxes(rng, 400)

    def touch(i, j):
        a, b = left.bounds[:, i], right.bounds[:, j]
        return ((a[:2] <= b[2:]) & (b[:2] <= a[2:])).all(axis=0)

    assert_skips_only_pairs_apart(left, right, touch)


@pytest.mark.parametrize('seed', range(4))
def test_the_grid_finds_the_boxes_that_hold_any_of_a_set_of_scattered_points(seed):
    rng = np.random.default_rng(seed)
    x, y = rng.integers(0, 230, (2, 200, 2)).astype(float)
    x[::13, 0] = np.nan
    left = Places(np.sort(rng.integers(3, size=200)), bounds_of_points(x, y), (x, y))
    right = boxes(rng, 1200)

    def holds(i, j):
        x0, y0, x1, y1 = right.bounds[:, j, None]
        return ((x0 <= x[i]) & (x[i] <= x1) & (y0 <= y[i]) & (y[i] <= y1)).any(axis=1)

    assert_skips_only_pairs_apart(left, right, holds)


@pytest.mark.parametrize('swaps_nearby', [False, True])
@pytest.mark.parametrize(
    'options',
    [
        dict(nms=dict(merge_thr=0.5, normalize='mean')),
        dict(nms=dict(mode='gaussian')),
        dict(swap_scale='own'),
    ],
)
def test_a_dense_scene_gives_the_same_report_without_its_shortcuts(
    monkeypatch, options, swaps_nearby
):
    files = simulate(
        0, 2, objects=(80, 90), poses_per_object=(0, 2), zoom=8, swaps_nearby=swaps_nearby
    )

    def reports(grid_from, lists_from):
        monkeypatch.setattr(pairing, 'LARGE_GROUP', grid_from)
        monkeypatch.setattr(suppression, '_LARGE_GROUP', lists_from)
        monkeypatch.setattr(suppression, '_DENSE', 1)
        diagnosis = diagnose(*files, sigmas=0.06, max_dets=200, **options)
        return diagnosis.to_dict(), audit(*files, sigmas=0.06).to_dict()

    assert reports(8, 8) == reports(10**6, 10**6)
