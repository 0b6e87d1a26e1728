"""What MMPose's demos and AlphaPose write, and the files that lie beside the right ones."""

import gzip
import json

import json_tricks
import numpy as np
import pytest
import writers
from helpers import codes, people, points_of, words
from writers import NAMES, RESULTS, TRUTH, by_image, on_skeleton, write

from oks_plugin import InputError, check, diagnose

CLEAN = diagnose(TRUTH, RESULTS)


def instances(records):
    from mmengine.structures import InstanceData
    from mmpose.structures import split_instances

    triples = np.array([points_of(each) for each in records], np.float32)
    boxes = np.array([each['bbox'] for each in records], np.float32)
    fields = dict(keypoints=triples[..., :2], keypoint_scores=triples[..., 2])
    fields.update(bboxes=np.c_[boxes[:, :2], boxes[:, :2] + boxes[:, 2:]])
    return split_instances(InstanceData(**fields, bbox_scores=np.ones(len(records), np.float32)))


@pytest.mark.parametrize('is_demo', [False, True])
def test_mmposes_inferencer_and_demo(tmp_path, is_demo):
    import mmengine

    meta = dict(keypoint_id2name=dict(enumerate(NAMES)), sigmas=np.ones(17))

    def save(name, content):
        if is_demo:
            text = json_tricks.dumps(dict(meta_info=meta, instance_info=content), indent='\t')
            return write(tmp_path / f'out/results_{name}.json', text)
        text = mmengine.dump(content, file_format='json', indent='  ')
        return write(tmp_path / f'out/predictions/{name}.json', text)

    files = [save(image, instances(own)) for image, own in by_image(RESULTS).items()]
    write(files[0].with_name('labels.json'), TRUTH)
    save('nobody', [])
    report = diagnose(TRUTH, tmp_path / 'out')
    assert (report.metrics['AP'], report.counts) == (CLEAN.metrics['AP'], CLEAN.counts)
    assert '2 predictions' in words(diagnose(TRUTH, files[0]))
    with pytest.raises(InputError, match="holds a video's frames"):
        diagnose(TRUTH, save('walk', [dict(frame_id=1, instances=instances(RESULTS))]))


@pytest.mark.parametrize('count', [133, 136])
@pytest.mark.parametrize('fields', [{}, dict(idx=[0.0])])
def test_whole_body_models_are_judged_on_the_labels_keypoints(tmp_path, count, fields):
    records = [
        dict(
            image_id=f'{r["image_id"]}.jpg',
            score=r['score'],
            **fields,
            keypoints=r['keypoints'] + [5, 5, 1] * (count - 17),
        )
        for r in RESULTS
    ]
    assert diagnose(TRUTH, write(tmp_path / 'poses.json', records)).counts == CLEAN.counts


@pytest.mark.parametrize('keys', [('people', 'pose_keypoints_2d'), ('bodies', 'joints')])
def test_alphapose_in_openposes_layouts(tmp_path, keys):
    frames = {
        f'{image}.jpg': {
            'version': 'AlphaPose v0.3',
            keys[0]: [{keys[1]: on_skeleton(each, 'coco_18')} for each in records],
        }
        for image, records in by_image(RESULTS).items()
    }
    for name, frame in frames.items():
        write(tmp_path / 'sep-json' / name.replace('jpg', 'json'), frame)
    write(tmp_path / 'alphapose-results.json', frames)
    for source in (tmp_path, tmp_path / 'sep-json'):
        report = diagnose(TRUTH, source)
        assert report.counts == CLEAN.counts
        assert 'AlphaPose' in words(report)


def test_gzipped_json_is_read_within_the_limits(tmp_path):
    files = tmp_path / 'labels.json.gz', tmp_path / 'poses.json.gz'
    for path, content in zip(files, (TRUTH, RESULTS)):
        path.write_bytes(gzip.compress(json.dumps(content).encode()))
    assert diagnose(*files).metrics == CLEAN.metrics
    for content, message in (
        (files[1].read_bytes()[:200], 'not complete, valid gzip'),
        (gzip.compress(b' ' * 30_000_000), 'unpacks to more than the limit'),
    ):
        files[1].write_bytes(content)
        with pytest.raises(InputError, match=message):
            diagnose(*files)


@pytest.mark.parametrize(
    'name, message',
    [
        ('gt.mat', 'binary file of arrays'),
        ('poses.dat', 'binary or compressed'),
        ('poses.json', 'binary or compressed'),
        ('poses.csv.gz', 'Unpack it'),
        ('best.pt', 'is a model'),
        ('runDLC_resnet50_gait_full.pickle', '`_el.h5`'),
        ('DLC_resnet50_gait-results.csv', "DeepLabCut's own figures"),
        ('box.analysis.h5', 'Give the .slp'),
        ('metrics.val.npz', "SLEAP's own figures"),
    ],
)
def test_a_file_that_is_not_read_is_called_what_it_is(tmp_path, name, message):
    (tmp_path / name).write_bytes(b'MATLAB 5.0 MAT-file\x00\x01IM\x9c\xff')
    for files in ([TRUTH, tmp_path / name], [tmp_path / name]):
        with pytest.raises(InputError, match=message):
            check(*files)


@pytest.mark.parametrize('suffix', ['h5', 'csv'])
def test_sleaps_exports_are_known_under_any_name(tmp_path, suffix):
    labels, poses = writers.sleap(tmp_path)
    sio, path = pytest.importorskip('sleap_io'), str(tmp_path / f'tracks.{suffix}')
    (sio.save_csv if suffix == 'csv' else sio.save_analysis_h5)(sio.load_slp(str(poses)), path)
    with pytest.raises(InputError, match="SLEAP's analysis export"):
        diagnose(labels, path)


@pytest.mark.parametrize('shift', [0, 1])
def test_the_labels_own_boxes_are_noticed(shift):
    truth, results = people(12)
    for label, pose in zip(truth['annotations'], results):
        pose['bbox'] = [round(each + shift, 1) for each in label['bbox']]
    assert ("boxes are the labels' own" in words(diagnose(truth, results))) == (shift == 0)


def test_equal_scores_are_a_fault_even_if_no_other_score_helps():
    truth, results = people(20, noise=0.1)
    records = [
        {**each, 'score': 1, 'keypoints': (points_of(each) * [1, 1, 0] + [far, 0, 1]).tolist()}
        for each in results
        for far in (300, 0)
    ]
    report = diagnose(truth, records)
    assert [(each.code, each.gain) for each in report.explanations] == [('scoring', 0.5)]


def test_keypoints_that_are_labelled_at_the_origin():
    truth, results = people(12)
    for each in truth['annotations']:
        each['keypoints'][:2] = 0, 0
    assert 'labels-at-origin' in codes(check(truth, results), 'warning')
