import sys

import numpy as np
import pytest
from helpers import SIGMAS, annotation, build_metric, dataset, figure, load, result, validate, words
from simulate import as_samples, simulate

from oks_plugin import InputError, diagnose

TRUTH, RESULTS = simulate(3, 24)
for image in TRUTH['images']:
    image.update({'camera': f'cam{image["id"] % 3 * 5}'} if image['id'] % 7 else {})
for each in TRUTH['annotations']:
    each['attributes'] = dict(age=[-1, 2.0, 10, None][each['id'] % 4])
REPORT = diagnose(TRUTH, RESULTS, sigmas=SIGMAS, slice_by=['camera', 'age'])


def test_the_frames_agree_with_the_report():
    assert REPORT.to_pandas('points')['class'].value_counts().to_dict() == REPORT.counts
    for table in ('instances', 'keypoints'):
        assert REPORT.to_pandas(table)[list(REPORT.counts)].sum().to_dict() == REPORT.counts
    budget = REPORT.to_pandas('budget').set_index('cause')
    assert budget.loss.to_dict() == REPORT.budget
    assert budget.loss.is_monotonic_decreasing
    assert budget.index[budget.in_verdict].tolist() == REPORT.verdict
    roles = REPORT.to_pandas('instances').role.value_counts()
    assert all(
        roles[role] == budget['count'][role] for role in ('duplicate', 'background', 'undetected')
    )


def test_a_point_knows_where_it_lies():
    point = REPORT.to_pandas('points').iloc[5]
    (label,) = [a for a in TRUTH['annotations'] if a['id'] == point.annotation_id]
    k = TRUTH['categories'][0]['keypoints'].index(point.keypoint)
    pose = RESULTS[point.prediction_index]['keypoints'][3 * k :]
    assert (point.dx, point.dy, point.keypoint_score) == pytest.approx(
        (pose[0] - label['keypoints'][3 * k], pose[1] - label['keypoints'][3 * k + 1], pose[2])
    )


@pytest.mark.parametrize(
    'kind, names',
    [('camera', ['cam0', 'cam5', 'cam10', '(none)']), ('age', ['-1', '2', '10', '(none)'])],
)
def test_a_fields_slices_cover_every_instance_and_loss_once_in_natural_order(kind, names):
    slices = REPORT.to_pandas('slices').query('kind == @kind')
    assert slices.name.tolist() == names
    assert f'{kind.capitalize()} Loss' in words(REPORT)
    assert slices['count'].sum() == sum(a['num_keypoints'] > 0 for a in TRUTH['annotations'])
    for cause in set(REPORT.budget) - {'background'}:
        assert slices[f'loss_{cause}'].sum() == pytest.approx(REPORT.budget[cause])


def test_a_slice_of_images_has_the_ap_of_those_images():
    ids = {image['id'] for image in TRUTH['images'] if image.get('camera') == 'cam5'}
    labels, poses = (
        [r for r in each if r['image_id'] in ids] for each in (TRUTH['annotations'], RESULTS)
    )
    alone = diagnose({**TRUTH, 'annotations': labels}, poses, sigmas=SIGMAS).metrics
    (part,) = [each for each in REPORT.to_dict()['slices'] if each['name'] == 'cam5']
    assert (part['ap'], part['ar']) == pytest.approx((alone['AP'], alone['AR']))


def test_the_command_and_the_metric_slice_too(cli, save, tmp_path):
    flags = '--sigmas', *SIGMAS, '--slice-by', 'camera', '--slice-by', 'age'
    assert (
        cli('diagnose', save(TRUTH), save(RESULTS), *flags)[2]['slices']
        == REPORT.to_dict()['slices']
    )
    validate(
        build_metric(ann_file=save(TRUTH), slice_by=['camera'], report_dir=tmp_path),
        as_samples(RESULTS),
    )
    assert (
        sum(each['kind'] == 'camera' for each in load(tmp_path / 'diagnosis.json')['slices']) == 4
    )


def test_misuse_is_explained(monkeypatch):
    with pytest.raises(
        InputError, match=r"names 'site', but the fields .*'camera'.*'attributes.age'"
    ):
        diagnose(TRUTH, RESULTS, sigmas=SIGMAS, slice_by='site')
    many = {**TRUTH, 'images': [dict(id=i, n=i) for i in range(1001)]}
    with pytest.raises(InputError, match='limit is 1,000'):
        diagnose(many, RESULTS, sigmas=SIGMAS, slice_by='n')
    with pytest.raises(InputError, match="one of 'instances'"):
        REPORT.to_pandas('poses')
    monkeypatch.setitem(sys.modules, 'pandas', None)
    with pytest.raises(InputError, match=r'pip install "\.\[pandas\]"'):
        REPORT.to_pandas('budget')


def test_the_log_shows_all_of_a_few_slices_and_the_worst_of_many():
    assert 'The worst' not in str(REPORT)
    many = diagnose(TRUTH, RESULTS, sigmas=SIGMAS, slice_by='file_name')
    assert 'The JSON and the page have all' in words(many)


def test_the_count_of_keypoints_can_be_sliced_by():
    slices = diagnose(TRUTH, RESULTS, sigmas=SIGMAS, slice_by='num_keypoints').to_pandas('slices')
    counts = {str(each['num_keypoints']) for each in TRUTH['annotations']}
    assert {'17'} < set(slices.query('kind == "num_keypoints"').name) <= counts


def test_a_keypoints_mean_ks_and_median_error_are_over_its_labels():
    labels = [annotation(figure(), i, i, v=[2 * (i < 3)] + [2] * 16) for i in (1, 2, 3)]
    poses = [result(figure(50 + i), image_id=i) for i in (1, 2, 3)]
    nose = diagnose(dataset(labels), poses).to_dict()['keypoints'][0]
    ks = np.exp(-np.array([1, 4]) / (2 * 10_000 * (2 * SIGMAS[0]) ** 2))
    assert (nose['mean_ks'], nose['median_error']) == pytest.approx((ks.mean(), 1.5))
