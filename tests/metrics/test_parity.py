"""AP and AR against xtcocotools."""

import numpy as np
import pytest
from helpers import (
    STOCK_KEYS,
    annotation,
    dataset,
    figure,
    load,
    reference_ap,
    reference_metrics,
    result,
    run_of,
)
from simulate import simulate

from oks_plugin import diagnose
from oks_plugin.metrics import suppression
from oks_plugin.structures import ragged


def stock(metrics):
    return {key: metrics[key] for key in STOCK_KEYS}


@pytest.mark.parametrize('seed', range(24))
def test_generated_scenes(seed):
    keypoints = (17, 1, 4, 133)[seed % 4]
    truth, results = simulate(
        seed, 10, keypoints, 1 + seed % 3, (0, 9), (0, 9), score_decimals=(1, 12)[seed % 5 > 1]
    )
    for each in results[::13]:
        each['keypoints'][2::3] = [0] * keypoints
    if seed % 7 < 3:
        results = [{k: v for k, v in each.items() if k != 'bbox'} for each in results]
    options = dict(sigmas=np.linspace(0.03, 0.12, keypoints), use_area=seed % 6 != 1)
    expected = reference_metrics(truth, results, **options)
    assert 0 < expected['AP'] < 1
    assert stock(diagnose(truth, results, **options).metrics) == pytest.approx(expected, abs=1e-9)


@pytest.mark.parametrize('seed', range(8))
def test_tied_similarities_and_contested_annotations(seed):
    rng = np.random.default_rng(seed)

    def near():
        return figure(*rng.integers(0, 3, 2) * 5)

    areas = (32**2, 96**2, 5000, 20000)
    truth = dataset(
        [
            annotation(near(), i, i % 3, area=int(rng.choice(areas)), iscrowd=int(i % 11 == 10))
            for i in range(18)
        ]
    )
    results = [result(near(), rng.integers(3) / 2, i % 3) for i in range(75)]
    assert stock(diagnose(truth, results).metrics) == pytest.approx(
        reference_metrics(truth, results), abs=1e-9
    )


@pytest.mark.parametrize(
    'folder, name',
    [('coco538', 'rle_predictions'), ('bottom_up', 'model_a'), ('bottom_up', 'model_b')],
)
def test_real_results(data, folder, name):
    files = data / folder / 'annotations.json', data / folder / f'{name}.json'
    expected = reference_metrics(*map(load, files))
    assert stock(diagnose(*files).metrics) == pytest.approx(expected, abs=1e-9)


def test_a_higher_detection_limit_lets_thirty_perfect_poses_score_one():
    figures = [figure(150 * (i % 6), 210 * (i // 6)) for i in range(30)]
    truth = dataset([annotation(points, i) for i, points in enumerate(figures)], size=1100)
    results = [result(points, 1 - i / 100) for i, points in enumerate(figures)]
    limited, raised = diagnose(truth, results), diagnose(truth, results, max_dets=30)
    assert limited.metrics['AP'] == pytest.approx(0.663, abs=1e-3)
    assert 'max_dets=30' in str(limited)
    assert raised.metrics['AP'] == pytest.approx(1)
    assert 'max_dets' not in str(raised)


def test_a_group_is_scored_as_a_skeleton_of_its_own():
    truth, results = simulate(3)
    metrics = diagnose(truth, results, sigmas=0.07, groups=dict(top=['head', 1, 'right_1'])).metrics
    for each in truth['annotations'] + results:
        each['keypoints'] = each['keypoints'][:9]
    assert metrics['AP_top'] == pytest.approx(
        reference_ap(truth, results, [0.07] * 3).mean(), abs=1e-9
    )


def test_chunk_sizes_change_nothing(monkeypatch):
    truth, results = simulate(5, images=40, categories=2)
    whole = diagnose(truth, results, sigmas=0.07).to_dict()
    chunks = ragged.chunks
    monkeypatch.setattr(ragged, 'CHUNK', 100)
    for module in (ragged, suppression):
        monkeypatch.setattr(module, 'chunks', lambda costs, budget: chunks(costs, 9))
    assert diagnose(truth, results, sigmas=0.07).to_dict() == whole


@pytest.mark.parametrize('value', [np.nan, np.inf, -np.inf])
def test_a_keypoint_that_is_not_finite_scores_zero(value, save):
    truth = dataset([annotation(figure(), 1), annotation(figure(300), 2, v=0)])
    partly, wholly = result(figure()), result(figure())
    partly['keypoints'][0] = value
    wholly['keypoints'] = [value, value, 1] * 17

    run = run_of(truth, save([partly]))
    assert run.diagnosis.evaluation.pairs.oks.tolist() == [16 / 17]
    assert run.diagnosis.counts['miss'] == 1
    assert run.metrics['gain_miss'] == pytest.approx(0.1)
    report = diagnose(truth, [wholly])
    assert report.metrics['AP'] == 0
    assert 'NaN or infinite keypoints: 17' in str(report)
