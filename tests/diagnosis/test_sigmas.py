import numpy as np
import pytest
from helpers import SIGMAS, annotation, dataset, figure, result

from oks_plugin.jobs.sigmas.meaning import expected_ks
from oks_plugin.metrics.similarity import keypoint_similarity
from oks_plugin.structures.skeleton import COCO_PERSON


def two_labellings(count, confusions=0.0, whole_poses=False, factor=1):
    """The second differs in its ids, its order and its folder, like another person's export."""
    rng = np.random.default_rng(0)
    first, second = [], []
    for i in range(count):
        size = rng.uniform(0.5, 1.5)
        points, area = (
            (figure() + rng.normal(0, 15, (17, 2))) * size + [400 * (i % 2), 50],
            10_000 * size**2,
        )
        other = points + rng.normal(0, factor * SIGMAS[:, None] * np.sqrt(area / 2), (17, 2))
        confused = np.repeat(rng.random(9) < confusions, 2)[1:]
        other = np.where(
            confused[0] if whole_poses else confused[:, None], other[COCO_PERSON.mirror], other
        )
        first.append(annotation(points, i, i // 2, area=area))
        second.append(annotation(other, i, 5000 - i // 2, area=area))
    a, b = dataset(first), dataset(second[::-1])
    for image in b['images']:
        image['file_name'] = f'export\\{5000 - image["id"]}.jpg'
    return a, b


@pytest.mark.parametrize(
    'confusions, whole_poses, tolerance', [(0, False, 0.05), (0.02, False, 0.1), (0.02, True, 0.1)]
)
def test_sigmas_are_recovered(cli, save, confusions, whole_poses, tolerance):
    _, text, document = cli('sigmas', *map(save, two_labellings(2000, confusions, whole_poses)))
    assert document['pairs'] == 2000
    assert 'Too few' not in text
    assert document['sigmas'] == pytest.approx(SIGMAS, rel=tolerance)
    assert sum(document['confused']) / (2000 * 16) == pytest.approx(confusions, abs=0.006)
    low, high = np.transpose(document['interval'])
    assert np.sum((low < SIGMAS) & (high > SIGMAS)) >= 14
    assert np.all(high / low < 1.06)


def test_the_metainfo_file_loads_in_mmpose(cli, save, tmp_path):
    from mmpose.datasets.datasets.utils import parse_pose_metainfo

    a, b = two_labellings(10)
    for each in (a, b):
        each['categories'][0]['keypoints'][0] = "l'œil\n"
    for each in b['annotations']:
        each['keypoints'][2] = 0
    _, text, document = cli('sigmas', save(a), save(b), '--out', tmp_path / 'mine.py')
    assert 'Too few pairs' in text
    assert 'No estimate for' in text
    assert document['sigmas'][0] is None
    meta = parse_pose_metainfo(dict(from_file=str(tmp_path / 'mine.py')))
    assert meta['sigmas'][1:] == pytest.approx(document['sigmas'][1:], rel=1e-3)
    assert meta['sigmas'][0] > 0
    assert meta['keypoint_id2name'][0] == "l'œil\n"
    assert meta['flip_indices'] == COCO_PERSON.mirror.tolist()


def test_keypoints_are_paired_by_name(cli, save):
    a, b = two_labellings(10)
    expected = cli('sigmas', save(a), save(b))[2]
    b['categories'][0]['keypoints'].reverse()
    for each in b['annotations']:
        each['keypoints'] = np.reshape(each['keypoints'], (-1, 3))[::-1].ravel().tolist()
    assert cli('sigmas', save(a), save(b))[2] == expected


def test_labellings_that_tell_nothing_are_refused(cli, save):
    a, b = two_labellings(4)
    assert 'identical' in cli('sigmas', save(a), save(a))[1]
    for image in b['images']:
        image['file_name'] += '.png'
    assert 'share no image' in cli('sigmas', save(a), save(b))[1]


def test_real_labellings(cli, data):
    status, text, document = cli(
        'sigmas', data / 'labelled_twice/a.json', data / 'labelled_twice/b.json'
    )
    assert status == 0
    assert 'Too few pairs' in text
    assert document['images'] == 19
    assert 20 <= document['pairs'] <= 25
    assert all(0.005 < sigma < 0.3 for sigma in document['sigmas'])


@pytest.mark.parametrize('spread', [1, 5, 20])
def test_expected_ks_agrees_with_monte_carlo(spread):
    dx, dy = np.random.default_rng(0).normal(0, spread, (2, 200_000))
    simulated = keypoint_similarity(dx, dy, np.array(0.1**2), np.array(4000.0)).mean()
    assert expected_ks(spread, 0.05, 4000) == pytest.approx(simulated, abs=0.002)


def test_sigmas_in_use_are_explained(cli, save):
    a, b = two_labellings(600, factor=2)
    results = [
        result(np.reshape(each['keypoints'], (-1, 3))[:, :2], image_id=5000 - each['image_id'])
        for each in b['annotations']
    ]
    _, text, document = cli('sigmas', save(a), '--predictions', save(results))
    assert document['sigmas'] == SIGMAS.tolist()
    assert 'at half sigma' in text
    nose_on_median = document['tolerance'][0][1]
    assert np.exp(
        -np.square(nose_on_median) / (2 * document['areas'][1] * 0.052**2)
    ) == pytest.approx([0.85, 0.5])
    assert document['labeller_oks'] == pytest.approx(8 / 9)
    assert np.median(document['spread']) == pytest.approx(2, rel=0.05)
    # Twice the error under twice the sigma is the labeller again.
    half, same, double = document['ap_by_factor'].values()
    assert half < same < double == pytest.approx(document['labeller_ap'], abs=0.02)
