import numpy as np
import pytest
from helpers import load, words

from oks_plugin import InputError, diagnose_pck

NAMES = ['head', 'left_hand', 'right_hand']


def plain_classes(labels, predictions, radius, mirror, images):
    def near(n, k, other, label, factor=1):
        return np.linalg.norm(predictions[n, k] - labels[other, label]) < factor * radius[n]

    def class_of(n, k):
        others = [m for m in np.flatnonzero(images == images[n]) if m != n]
        holds = dict(
            good=near(n, k, n, k),
            inversion=near(n, k, n, mirror[k]),
            swap=any(near(n, k, m, side) for m in others for side in (k, mirror[k])),
            jitter=near(n, k, n, k, 2),
            miss=True,
        )
        return next(name for name, is_true in holds.items() if is_true)

    return [class_of(n, k) for n, k in zip(*np.nonzero(~np.isnan(labels[..., 0])))]


@pytest.mark.parametrize('seed, images', [(0, 20), (1, 50), (2, 1)])
def test_classes_and_losses_are_the_plain_ones(seed, images):
    rng = np.random.default_rng(seed)
    labels = rng.uniform(0, 60 if images > 1 else 150, (90, 3, 2))
    predictions, scale = labels + rng.normal(0, 12, labels.shape), rng.uniform(10, 30, 90)
    labels[rng.random((90, 3)) < 0.2] = np.nan
    image_ids = rng.integers(images, size=90)
    report = diagnose_pck(labels, predictions, scale, 0.5, NAMES, image_ids=image_ids)

    expected = plain_classes(labels, predictions, scale / 2, [0, 2, 1], image_ids)
    assert report.to_pandas('points')['class'].tolist() == expected
    assert len(set(expected)) == 5
    shares = {name: expected.count(name) / len(expected) for name in set(expected)}
    assert report.metrics['PCK'] == pytest.approx(shares.pop('good'))
    assert report.budget == pytest.approx(shares)
    assert report.verdict[0] == max(shares, key=shares.get)
    document = report.to_dict()
    assert sum(each['loss'] for each in document['keypoints']) == pytest.approx(
        1 - report.metrics['PCK']
    )
    assert (
        images == 1
        or document['interval']['PCK'][0] < report.metrics['PCK'] < document['interval']['PCK'][1]
    )


@pytest.fixture(scope='module')
def mpii(data):
    from scipy.io import loadmat

    stored = loadmat(data / 'mpii/mpii_gt_val.mat')
    labels = np.where(
        stored['jnt_missing'].T[..., None], np.nan, stored['pos_gt_src'].transpose(2, 0, 1)
    )
    labels[:, [6, 7]] = np.nan
    heads = 0.6 * np.linalg.norm(np.diff(stored['headboxes_src'], axis=0)[0], axis=0)
    return labels, heads, load(data / 'mpii/expected.json')['joints']


@pytest.mark.parametrize('model, pckh', [('hg_s8', 89.09), ('hg_s1', 85.08), ('tompson', 82.34)])
def test_published_mpii_models(data, mpii, model, pckh):
    (labels, heads, names), poses = mpii, np.load(data / f'mpii/{model}.npy')
    report = diagnose_pck(labels, poses, heads, 0.5, names)
    assert 100 * report.metrics['PCK'] == pytest.approx(pckh, abs=0.005)
    mirror = [5, 4, 3, 2, 1, 0, 6, 7, 8, 9, 15, 14, 13, 12, 11, 10]
    expected = plain_classes(labels, poses, heads / 2, mirror, np.arange(len(labels)))
    assert report.counts == {name: expected.count(name) for name in report.counts}


def test_the_offset_of_an_mpii_model(data, mpii):
    report = diagnose_pck(mpii[0], np.load(data / 'mpii/hg_s8.npy'), mpii[1], 0.1, mpii[2])
    before, gain = report.metrics['PCK'], report.to_dict()['offset']['gain']
    assert (100 * before, 100 * (before + gain)) == pytest.approx((24.5, 37.3), abs=0.3)


def test_a_hand_leads_with_its_fingers():
    fingers = ('thumb', 'forefinger', 'middle_finger', 'ring_finger', 'pinky_finger')
    names = ['wrist', *(f'{finger}{n}' for finger in fingers for n in range(1, 5))]
    labels = np.random.default_rng(0).uniform(0, 100, (12, 21, 2))
    predictions = labels + 50 * np.isin(np.arange(21), [17, 18])[:, None]
    text = words(diagnose_pck(labels, predictions, np.full(12, 10), 0.5, names))
    assert 'Weakest group: pinky_finger (PCK 50.0)' in text
    assert text.index('Group') < text.index('Keypoint Loss')


@pytest.mark.parametrize(
    'changes, message',
    [
        (dict(labels=np.ones((4, 3, 3))), r'`labels` must have the shape \(N, 3, 2\)'),
        (dict(predictions=np.ones((5, 3, 2))), r'shape \(4, 3, 2\), not \(5, 3, 2\)'),
        (dict(scale=3), r'`scale` must have the shape \(4,\)'),
        (dict(scale=[1, 1, np.nan, 1]), 'row 2 has nan'),
        (dict(scale=np.zeros(4)), 'PCK is undefined'),
    ],
)
def test_misuse_is_explained(changes, message):
    given = dict(
        labels=np.ones((4, 3, 2)), predictions=np.ones((4, 3, 2)), scale=np.ones(4), threshold=0.5
    )
    with pytest.raises(InputError, match=message):
        diagnose_pck(**{**given, **changes}, names=NAMES)


@pytest.mark.parametrize('grows', [False, True])
def test_an_offset_in_pixels_or_in_scales(grows):
    rng = np.random.default_rng(0)
    labels, scale = rng.uniform(0, 500, (300, 3, 2)), rng.uniform(20, 80, 300)
    shift = np.array([3, -2]) * (scale[:, None, None] / 50 if grows else 1)
    offset = diagnose_pck(
        labels, labels + shift + rng.normal(0, 1, labels.shape), scale, 0.08
    ).to_dict()['offset']
    typical = np.median(shift.reshape(-1, 2), axis=0)
    assert (offset['x'], offset['y']) == pytest.approx(typical, abs=0.15)
    assert offset.get('grows_with_scale', False) == grows
