import numpy as np
import pytest
from helpers import ROOT, meta_of
from simulate import simulate

from oks_plugin import InputError, diagnose
from oks_plugin.formats.metainfo import read_metainfo
from oks_plugin.structures.skeleton import COCO_PERSON


@pytest.mark.parametrize('name', ['coco', 'ap10k', 'crowdpose', 'aic', 'coco_wholebody', 'halpe'])
def test_a_name_gives_what_mmpose_reads(name):
    skeleton, meta = read_metainfo(name)[0], meta_of(name)
    assert list(skeleton.names) == list(meta['keypoint_id2name'].values())
    assert skeleton.mirror.tolist() == meta['flip_indices']
    assert skeleton.sigmas == pytest.approx(meta['sigmas'])


def test_a_users_own_file():
    skeleton, name = read_metainfo(ROOT / 'configs/_base_/datasets/lab_mouse.py')
    assert name == 'lab_mouse'
    assert ('left_hip', 'right_hip') in skeleton.mirror_pairs


def test_bad_metainfo_is_explained(tmp_path):
    with pytest.raises(InputError, match=r"neither a file nor a known name.*'ap10k'"):
        read_metainfo('ap10')
    (tmp_path / 'empty.py').touch()
    with pytest.raises(InputError, match='sets `dataset_info`'):
        read_metainfo(tmp_path / 'empty.py')


def test_cocos_sigmas_go_only_with_cocos_names():
    truth, results = simulate(0, 4)
    with pytest.raises(InputError, match='`sigmas='):
        diagnose(truth, results)
    truth['categories'][0]['keypoints'] = [
        n.replace('_', ' ').title() for n in COCO_PERSON.names[::-1]
    ]
    keypoints = diagnose(truth, results).to_dict()['keypoints']
    assert [each['sigma'] for each in keypoints] == COCO_PERSON.sigmas[::-1].tolist()


def test_metainfo_in_another_order_than_the_annotations_is_suspect():
    truth, results = simulate(0, 4)
    truth['categories'][0]['keypoints'] = COCO_PERSON.names[::-1]
    assert 'in different orders' in str(diagnose(truth, results, metainfo='coco'))


def test_without_mirror_pairs_inversion_is_not_available():
    truth, results = simulate(0, 10, 5)
    assert 'left_1/right_1' in str(diagnose(truth, results, sigmas=0.05))
    truth['categories'][0]['keypoints'] = list('12345')
    report = diagnose(truth, results, sigmas=0.05)
    assert 'Pairs:   none' in str(report)
    assert 'left and right confused' not in str(report)
    assert report.metrics['inversion'] == report.metrics['gain_inversion'] == 0


@pytest.mark.parametrize(
    'sigmas, warnings',
    [
        (COCO_PERSON.sigmas, []),
        (COCO_PERSON.sigmas * 10, ['ten times too large']),
        (np.full(17, 0.05), ['uniform']),
    ],
)
def test_suspect_sigmas(sigmas, warnings):
    messages = [
        f.message
        for f in diagnose(*simulate(0, 4), sigmas=sigmas).findings
        if 'sigmas' in f.message
    ]
    assert len(messages) == len(warnings)
    assert all(w in m for w, m in zip(warnings, messages))
