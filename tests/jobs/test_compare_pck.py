import numpy as np
import pytest
from helpers import people, words

from oks_plugin import InputError, compare, diagnose, diagnose_pck

RNG = np.random.default_rng(0)
LABELS, SCALE = RNG.uniform(0, 200, (150, 5, 2)), RNG.uniform(8, 12, 150)
POSES = {
    name: LABELS + RNG.normal(0, noise, LABELS.shape)
    for name, noise in dict(poor=5, good=2, alike=2).items()
}


def pck(poses):
    return np.mean(np.linalg.norm(poses - LABELS, axis=2) < 0.5 * SCALE[:, None])


def test_arrays_files_and_reports_give_the_same(cli, tmp_path):
    result = compare(LABELS, POSES, threshold=0.5, scale=SCALE)
    models = result.to_dict()['models']
    assert [each['metrics']['PCK'] for each in models] == pytest.approx([*map(pck, POSES.values())])
    assert sorted([result.best, *result.tied_with_best]) == ['alike', 'good']
    assert f'{result.tied_with_best[0]} cannot be told from it' in words(result)

    for name, array in dict(POSES, labels=LABELS, scale=SCALE).items():
        np.save(tmp_path / name, array)
    files = [tmp_path / f'{name}.npy' for name in ('labels', *POSES)]
    stored = cli('compare', *files, '--threshold', 0.5, '--scale', tmp_path / 'scale.npy')[2]
    reports = {name: diagnose_pck(LABELS, each, SCALE, 0.5) for name, each in POSES.items()}
    assert stored['models'] == compare(reports).to_dict()['models'] == models


def test_the_interval_is_paired():
    nudged = POSES['poor'].copy()
    nudged[:15] = LABELS[:15]
    first, second = compare(LABELS, [POSES['poor'], nudged], threshold=0.5, scale=SCALE).to_dict()[
        'models'
    ]
    hits = [
        np.linalg.norm(p - LABELS, axis=2) < 0.5 * SCALE[:, None] for p in (POSES['poor'], nudged)
    ]
    change = hits[1].mean(axis=1) - hits[0].mean(axis=1)
    margin = 1.98 * change.std(ddof=1) / np.sqrt(len(change))
    assert second['interval']['PCK'] == pytest.approx(
        change.mean() + margin * np.array([-1, 1]), abs=0.006
    )
    assert first['pck_interval'][0] < pck(POSES['poor']) < first['pck_interval'][1]


def test_ordinary_files_are_compared_by_the_longer_side_of_the_box():
    truth, poses = people(40, noise=4)
    result = compare(truth, dict(all=poses, most=poses[:30]), threshold=0.03)

    def hits(label, pose):
        offset = np.reshape(pose['keypoints'], (-1, 3)) - np.reshape(label['keypoints'], (-1, 3))
        return np.hypot(*offset.T[:2]) < 0.03 * max(label['bbox'][2:])

    correct = np.array([*map(hits, truth['annotations'], poses)])
    assert [each['PCK'] for each in result.metrics.values()] == pytest.approx(
        [correct.mean(), correct[:30].sum() / correct.size]
    )


def test_reports_of_ap_are_as_their_files():
    (truth, a), b = people(30, noise=4), people(30, noise=6)[1]
    reports = [diagnose(truth, each) for each in (a, b)]
    assert compare(reports).to_dict()['models'] == compare(truth, [a, b]).to_dict()['models']
    with pytest.raises(InputError, match='The reports differ in their sigmas'):
        compare([reports[0], diagnose(truth, b, sigmas=0.1)])
    with pytest.raises(InputError, match='The reports differ in their labels'):
        compare([reports[0], diagnose(*people(31))])


@pytest.mark.parametrize(
    'poses, options, message',
    [
        (POSES, dict(threshold=0.5), 'needs `threshold=...` and `scale=...`'),
        ([LABELS, LABELS[:9]], dict(threshold=0.5, scale=9), r'An array: .*\(9, 5, 2\)'),
        (POSES, dict(threshold=0.5, scale=9, nms='mmpose'), 'With labels in an array'),
    ],
)
def test_bad_input_is_refused_by_name(poses, options, message):
    with pytest.raises(InputError, match=message):
        compare(LABELS, poses, **options)


def test_mpiis_three_models(cli, data):
    names = 'hg_s8', 'hg_s1', 'tompson'
    files = data / 'mpii/mpii_gt_val.mat', *(data / f'mpii/{name}.npy' for name in names)
    _, text, document = cli('compare', *files)
    assert 'PCKh 89.09 85.08 (-4.01*) 82.34 (-6.76*)' in text
    assert (document['best'], document['tied_with_best']) == ('hg_s8', [])
