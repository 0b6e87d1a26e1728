"""The functions, their results, and the commands that are their doors."""

import numpy as np
import pytest
from helpers import SIGMAS, codes, load, people, points_of, words
from simulate import simulate

import oks_plugin
from oks_plugin import Annotations, InputError, Predictions, compare, diagnose
from oks_plugin.structures.skeleton import COCO_PERSON

TRUTH, RESULTS = people(36, 3, noise=4)
SECOND = {
    **TRUTH,
    'annotations': [
        {**a, 'keypoints': r['keypoints']} for a, r in zip(TRUTH['annotations'], RESULTS)
    ],
}


@pytest.mark.parametrize(
    'command, function, more',
    [
        ('diagnose', 'diagnose', [RESULTS]),
        ('check', 'check', [RESULTS]),
        ('check', 'check', []),
        ('compare', 'compare', [RESULTS, RESULTS[3:]]),
        ('audit', 'audit', [RESULTS]),
        ('tune', 'tune', [RESULTS]),
        ('sigmas', 'estimate_sigmas', [SECOND]),
        ('sigmas', 'estimate_sigmas', []),
    ],
)
def test_a_function_gives_what_its_command_does(cli, save, tmp_path, command, function, more):
    first, *files = map(save, [TRUTH, *more])
    _, text, document = cli(command, first, *files)
    result = getattr(oks_plugin, function)(
        first, *([files] if command in ('compare', 'audit') else files)
    )
    result.write_json(tmp_path / 'again.json')
    assert result.to_dict() == document == load(tmp_path / 'again.json')
    assert text.startswith(words(result))
    assert repr(result) == str(result)
    assert ('<table>' in result._repr_html_()) == ('-----' in text)
    assert '<p>' in result._repr_html_()


def test_users_text_stays_text_in_a_notebook():
    html = diagnose(TRUTH, RESULTS, groups={'<b>x': [0]})._repr_html_()
    assert '&lt;b&gt;x' in html
    assert '<b>x' not in html


def as_arrays(truth, results, convert=np.array):
    kept = [a for a in truth['annotations'] if a['num_keypoints'] and not a['iscrowd']]
    labels, poses = (np.array(list(map(points_of, each))) for each in (kept, results))
    annotations = Annotations.from_arrays(
        convert(np.where(labels[..., 2:] > 0, labels[..., :2], np.nan)),
        convert([a['image_id'] for a in kept]),
        names=COCO_PERSON.names,
        areas=convert([a['area'] for a in kept]),
        boxes=[a['bbox'] for a in kept],
    )
    predictions = Predictions.from_arrays(
        convert(poses[..., :2]),
        convert([r['image_id'] for r in results]),
        scores=convert([r['score'] for r in results]),
        keypoint_scores=convert(poses[..., 2]),
    )
    return {**truth, 'annotations': kept}, annotations, predictions


def as_tensor(values):
    import torch

    tensor = torch.from_numpy(np.array(values))
    return tensor.requires_grad_(tensor.is_floating_point())


@pytest.mark.parametrize('convert', [np.array, as_tensor])
def test_arrays_and_tensors_give_the_ap_of_files(convert):
    truth, results = simulate(1, 25, objects=(0, 3))
    truth['annotations'] = [
        a for a in truth['annotations'] if a['image_id'] != results[0]['image_id']
    ]
    truth, *arrays = as_arrays(truth, results, convert)
    expected = diagnose(truth, results, sigmas=SIGMAS).metrics['AP']
    assert diagnose(*arrays).metrics['AP'] == pytest.approx(expected, abs=1e-12)
    assert diagnose(truth, arrays[1], sigmas=SIGMAS).metrics['AP'] == pytest.approx(
        expected, abs=1e-12
    )


def test_real_arrays_give_the_ap_of_files(data):
    results = load(data / 'coco538/rle_predictions.json')
    truth, *arrays = as_arrays(load(data / 'coco538/annotations.json'), results)
    report = diagnose(*arrays)
    assert report.metrics['AP'] == pytest.approx(diagnose(truth, results).metrics['AP'], abs=1e-9)
    assert report.to_pandas('points')['class'].value_counts().to_dict() == report.counts


def test_the_least_that_arrays_need():
    points = np.random.default_rng(0).uniform(0, 100, (2, 3, 2))
    labels = Annotations.from_arrays(points, ['a', 'b'], names=['x', 'y', 'z'])
    assert labels.area == pytest.approx(0.53 * np.ptp(points, axis=1).prod(axis=1))
    points[0, 0] = np.nan
    report = diagnose(labels, Predictions.from_arrays(points, ['a', 'b']))
    assert report.counts['miss'] == 1
    assert codes(report, 'warning') == ['sigmas-unknown']
    with pytest.raises(InputError, match=r"int: 0, 1.*str: 'a', 'b'"):
        diagnose(labels, Predictions.from_arrays(points, [0, 1]))
    with pytest.raises(InputError, match='order of the arguments'):
        diagnose(Predictions.from_arrays(points, [0, 1]), labels)


@pytest.mark.parametrize(
    'make, message',
    [
        (
            lambda: Annotations.from_arrays(np.ones((2, 6)), [1, 2], names=list('abc')),
            r'\(N, 3, 2 or 3\), not \(2, 6\)',
        ),
        (
            lambda: Annotations.from_arrays(np.ones((2, 1, 2)), [1], names=['a']),
            r'`image_ids`.* \(2,\)',
        ),
        (
            lambda: Annotations.from_arrays(np.ones((1, 1, 2)), [0.5], names=['a']),
            'whole numbers or names',
        ),
        (
            lambda: Annotations.from_arrays(np.ones((1, 1, 2)), [1], names=['a'], boxes=[1]),
            r'\(1, 4\)',
        ),
        (
            lambda: Predictions.from_arrays(np.ones((2, 3, 4)), [1, 2]),
            r'\(N, K, 2 or 3\), not \(2, 3, 4\)',
        ),
        (
            lambda: Predictions.from_arrays([[[1, 2]], []], [1, 2]),
            r'numbers in the shape \(N, K, 2 or 3\)',
        ),
        (
            lambda: Predictions.from_arrays(np.ones((2, 3, 2)), [1, 2], keypoint_scores=[1, 1]),
            r'\(2, 3\)',
        ),
    ],
)
def test_a_wrong_shape_is_told_the_right_one(make, message):
    with pytest.raises(InputError, match=message):
        make()


def test_it_warns_that_saved_predictions_are_from_before_nms():
    doubled = RESULTS + [{**each, 'score': each['score'] * 0.99} for each in RESULTS]
    assert 'before-nms' in codes(diagnose(TRUTH, doubled), 'warning')
    assert 'before-nms' not in codes(diagnose(TRUTH, doubled, nms='none'))
    for report in (diagnose(TRUTH, RESULTS), diagnose(TRUTH, doubled, nms='default')):
        assert 'before-nms' not in codes(report)
    assert 'dropped 36 by NMS' in words(report)


def test_real_predictions_under_mmposes_nms(cli, data):
    files = data / 'coco538/annotations.json', data / 'coco538/rle_predictions.json'
    document = cli('diagnose', *files, '--nms', 'mmpose', '--crop-aspect', 1)[2]
    assert document['metrics']['AP'] == pytest.approx(0.4976, abs=5e-5)
    assert document['lost_at']['nms']


def test_it_always_says_how_many_labelled_images_have_no_prediction():
    truth, results = people(20)
    for result in (diagnose(truth, results[1:]), compare(truth, [results, results[1:]])):
        assert 'no prediction in 1 of 20 labelled images' in words(result)
    assert 'images-uncovered' not in codes(diagnose(truth, results))


def test_a_report_has_the_figures_of_its_json():
    truth, results = people(40)
    for each in results:
        each['keypoints'] = (points_of(each) + np.array([3, 0, 0])).ravel().tolist()
    report = diagnose(truth, results[1:])
    document = report.to_dict()
    assert list(report.interval) == document['interval']['AP']
    assert report.offset == document['offset']
    assert report.offset['x'] == pytest.approx(3, abs=0.3)
    assert report.lost_at == dict(limit=0, nms=0, pose=0, box=1)
    assert report.pixel_error == document['pixel_error']


def test_the_json_tells_what_made_it(save):
    files = save(TRUTH, 'val.json'), save(RESULTS, 'poses.json')
    document = diagnose(*files, nms='mmpose', score_mode='keypoint').to_dict()
    assert document['version'] == oks_plugin.__version__
    assert document['inputs'] == dict(
        annotations='val.json',
        predictions='poses.json',
        score_mode='keypoint',
        nms=dict(preset='mmpose', mode='hard', threshold=0.9),
    )
    several = compare(TRUTH, [files[1], RESULTS]).to_dict()['inputs']
    assert (several['annotations'], several['predictions']) == (None, ['poses.json', None])


def test_a_comparison_is_a_data_frame():
    result = compare(TRUTH, dict(all=RESULTS, half=RESULTS[::2]))
    aps = result.to_pandas().set_index('model')['AP']
    assert aps.to_dict() == {name: 100 * each['AP'] for name, each in result.metrics.items()}


def test_keypoints_may_come_with_their_scores():
    triples, images = np.array(list(map(points_of, RESULTS))), [r['image_id'] for r in RESULTS]
    joined = Predictions.from_arrays(triples, images)
    apart = Predictions.from_arrays(triples[..., :2], images, keypoint_scores=triples[..., 2])
    assert diagnose(TRUTH, joined).to_dict() == diagnose(TRUTH, apart).to_dict()
    with pytest.raises(InputError, match='has scores already'):
        Predictions.from_arrays(triples, images, keypoint_scores=triples[..., 2])
