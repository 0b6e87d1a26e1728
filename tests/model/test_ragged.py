import numpy as np
import pytest
from simulate import simulate

from oks_plugin import audit, diagnose
from oks_plugin.model import ragged


@pytest.mark.parametrize('seed', range(4))
def test_a_sweep_finds_the_overlapping_pairs_in_the_same_order(seed):
    rng = np.random.default_rng(seed)

    def boxes(count):
        corner = rng.integers(0, 200, (2, count)).astype(float)
        bounds = np.r_[corner, corner + rng.integers(0, 30, (2, count))]
        bounds[:, ::17] = np.nan
        return np.sort(rng.integers(3, size=count)), bounds

    (left_keys, a), (right_keys, b) = sides = boxes(200), boxes(400)

    def touching(i, j):
        touch = (a[:2, i] <= b[2:, j]).all(axis=0) & (b[:2, j] <= a[2:, i]).all(axis=0)
        return [i[touch], j[touch], np.array([len(i)])]

    *swept, tried = ragged.map_overlapping(touching, *sides, budget=500)
    *plain, all_tried = ragged.map_pairs(touching, left_keys, right_keys)
    assert np.array_equal(swept, plain) and 0 < len(plain[0]) <= tried.sum() < all_tried.sum() / 20


@pytest.mark.parametrize(
    'options', [dict(nms=dict(merge_thr=0.5, normalize='mean')), dict(swap_scale='own')]
)
def test_a_crowd_gives_the_same_report_with_and_without_the_sweep(monkeypatch, options):
    files = simulate(0, 2, objects=(80, 90), poses_per_object=(0, 2), zoom=2)

    def reports():
        return diagnose(*files, sigmas=0.06, max_dets=200, **options).to_dict(), audit(
            *files, sigmas=0.06
        ).to_dict()

    swept = reports()
    monkeypatch.setattr(ragged, '_LARGE_GROUP', 10**6)
    assert reports() == swept
