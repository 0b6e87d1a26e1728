"""The projects of DeepLabCut, Lightning Pose and SLEAP, and what their users read first."""

import shutil

import labs
import numpy as np
import pytest
from helpers import codes, load, words
from labs import mice, off_by, save, slp, slp_pair, table, tables, with_score
from writers import write

from oks_plugin import InputError, audit, check, diagnose

POINTS = mice(20)


def errors(report):
    return {name: each['mean'] for name, each in report.to_dict()['pixel_errors'].items()}


@pytest.mark.parametrize(
    'part', ['.', 'config.yaml', 'labeled-data', 'labeled-data/run0', 'training-datasets']
)
def test_a_project_gives_its_merged_labels_its_split_and_its_pcutoff(tmp_path, part):
    poses = labs.deeplabcut_project(tmp_path, percentages=(75, 95), pcutoff=0.4)
    for given in (poses, poses.parent, None):
        report = diagnose(tmp_path / part, given)
        assert errors(report) == pytest.approx(dict(test=5, train=1))
        assert report.pixel_error == pytest.approx(4)
    first, second = str(report).splitlines()[:2]
    assert first.startswith('Test error 5.00 px (median 4.0, 95% within 10.0); training 1.00')
    assert 'AP' in second
    assert 'default sigma 0.1' in second
    assert 'At the cut-off of 0.4, the error is 4.00 px (training 1.00)' in words(report)


def test_what_else_a_project_may_hold(tmp_path, cli):
    poses = labs.deeplabcut_project(tmp_path)
    with pytest.raises(InputError, match=r'merged labels: .*iteration-1.*CollectedData_ann\.h5'):
        diagnose(tmp_path / 'labeled-data/run0/CollectedData_ann.h5', poses)
    assert 'is an input' in cli('diagnose', tmp_path, '--csv', poses)[1]
    shutil.copy(poses, poses.with_name('later.h5'))
    with pytest.raises(InputError, match=r'one of them:\n.*snapshot-900.h5\n.*later.h5'):
        diagnose(tmp_path)
    shutil.rmtree(tmp_path / 'training-datasets')
    assert errors(diagnose(tmp_path, poses)) == pytest.approx(dict(all=2))


def three_mice():
    points = np.stack([mice(20, seed) + np.array([300 * seed, 0]) for seed in range(3)], axis=1)
    return points, with_score(off_by(points, 0.3))


def test_a_pose_is_scored_by_the_points_that_were_found(tmp_path):
    points, poses = three_mice()
    points[:, 1, :3] = poses[:, 1, :3] = points[:, 2] = np.nan
    poses[:, 2, :, 2] = 0.6
    assert diagnose(*tables(tmp_path, points, poses)).metrics['AP'] == 1


@pytest.mark.parametrize('padding', [(-1, -1, -1), (-2.5, -2.5, -1), (39, 11, -1), (0, 0, 0)])
def test_padding_is_no_animal(tmp_path, padding):
    points, poses = three_mice()
    points[:, 2], poses[:, 2] = np.nan, padding
    report = diagnose(*tables(tmp_path, points, poses))
    assert '40 predictions' in words(report)
    assert codes(report, 'warning') == []


@pytest.mark.parametrize('likelihood', [0, 0.9])
def test_points_at_the_origin_count_in_the_error_and_are_named(tmp_path, likelihood):
    poses = with_score(off_by(POINTS, 1))
    poses[:, 5] = 0, 0, likelihood
    report = diagnose(*tables(tmp_path, POINTS, poses))
    assert report.pixel_error == pytest.approx(
        np.linalg.norm(poses[..., :2] - POINTS, axis=2).mean()
    )
    (explanation,) = report.explanations
    assert 'puts tail at 0, 0' in explanation.message
    assert 'threshold' not in explanation.fix


def test_one_pose_for_every_frame(tmp_path):
    report = diagnose(*tables(tmp_path, POINTS, with_score(off_by(0 * POINTS + 8, 0.3), 0.01)))
    assert [each.code for each in report.explanations] == ['poses-alike']
    assert 'detector' not in words(report)


@pytest.mark.parametrize('filler', ['0', '-1', '0.0', 'NA', 'nan', None])
def test_empty_cells_that_were_filled_or_dropped(tmp_path, filler):
    points = POINTS.copy()
    points[::2, 4:] = np.nan
    labels, poses = tables(tmp_path, points, with_score(off_by(POINTS, 0.3)))
    text = table(points).to_csv(na_rep=filler or '')
    write(labels, text if filler else '\n'.join(line.rstrip(',') for line in text.splitlines()))
    report = diagnose(labels, poses)
    assert report.metrics['AP'] == 1
    assert '100 points' in words(report)
    assert 'where there is no label: 20 points' in words(report)
    assert codes(report, 'warning') == ['labels-at-origin'] * (filler in ('0', '-1', '0.0'))


@pytest.mark.parametrize(
    'row, message', [(1, 'differ in length'), (2, 'differ in length'), (-1, 'cut short')]
)
def test_a_row_that_lost_a_cell(tmp_path, row, message):
    lines = table(POINTS).to_csv().splitlines()
    lines[row] = lines[row].rpartition(',')[0]
    with pytest.raises(InputError, match=message):
        check(write(tmp_path / 'CollectedData.csv', '\n'.join(lines)))


@pytest.mark.parametrize('last', ['test', 'unused'])
def test_lightning_poses_sets(tmp_path, last):
    sets = np.repeat(['train', 'validation', last], [10, 5, 5])
    frame = table(with_score(off_by(POINTS, np.repeat([1, 2, 4], [10, 5, 5])[:, None, None])))
    save(tmp_path / 'model/predictions.csv', frame.assign(set=sets))
    labels = save(tmp_path / 'CollectedData.csv', table(POINTS))
    report = diagnose(labels, tmp_path / 'model')
    expected = (
        dict(test=4, train=1, validation=2) if last == 'test' else {'held-out': 3, 'train': 1}
    )
    assert errors(report) == pytest.approx(expected)
    slices = {
        s['name']: s['pixel_error'] for s in report.to_dict()['slices'] if s['kind'] == 'split'
    }
    assert slices == pytest.approx({'train': 1, 'validation': 2, last: 4})
    assert 'Lightning Pose' in words(report)
    assert diagnose(labels, tmp_path / 'model', split='validation').pixel_error == pytest.approx(2)


def test_an_audit_shows_each_frames_video(tmp_path):
    labels = POINTS.copy()
    labels[0, ..., 0, :] += 300
    text = str(audit(*tables(tmp_path, labels, with_score(off_by(POINTS, 1)))))
    assert '\nrun0/img0' in text
    assert '...' not in text


@pytest.mark.parametrize('suffix', ['.slp', '.0.slp'])
def test_a_sleap_models_folder_has_the_training_error_too(tmp_path, suffix):
    for word, first, error in (('train', 0, 1), ('val', 10, 2)):
        points = POINTS[first : first + 10]
        slp(tmp_path / f'model/labels_gt.{word}{suffix}', {'a.mp4': points}, first=first)
        poses = {'a.mp4': off_by(points, error)}
        predicted = slp(tmp_path / f'model/labels_pr.{word}{suffix}', poses, True, first)
    project = slp(tmp_path / 'labels.slp', {'a.mp4': POINTS})
    for files in ([tmp_path / 'model'], [project, tmp_path / 'model']):
        assert errors(diagnose(*files)) == pytest.approx(dict(validation=2, train=1))
    assert errors(diagnose(tmp_path / 'model', predicted)) == pytest.approx(dict(validation=2))


def test_frames_that_are_marked_as_empty_are_labelled(tmp_path):
    report = diagnose(*slp_pair(tmp_path, POINTS[:16], off_by(POINTS, 0.1), empty=4))
    assert report.metrics['AP'] == pytest.approx(0.8)
    assert report.verdict == ['background']


@pytest.mark.parametrize('shown', [[0], [0, 5]])
def test_labels_that_span_no_area_get_the_usual_one(tmp_path, shown):
    points = POINTS.copy()
    points[:3, :, 0] = 150
    points[:3, np.setdiff1d(range(6), shown)] = np.nan
    report = diagnose(*slp_pair(tmp_path, points, off_by(points, 0.1)))
    assert (report.metrics['AP'], codes(report, 'warning')) == (1, [])


@pytest.mark.parametrize('points', [POINTS[:, :1], three_mice()[0][:, :, :1]], ids=['one', 'three'])
@pytest.mark.parametrize('error', [0.5, 12])
def test_a_skeleton_of_one_node(tmp_path, points, error):
    report = diagnose(*slp_pair(tmp_path, points, off_by(points, error)))
    assert report.pixel_error == pytest.approx(error)


@pytest.mark.parametrize('error', [0.1, 6])
def test_a_node_that_is_never_found(tmp_path, error):
    poses = off_by(POINTS[:, :2], error)
    poses[:, 1] = np.nan
    report = diagnose(*slp_pair(tmp_path, POINTS[:, :2], poses))
    assert report.explanations[0].message.startswith('The model never predicts left_ear.')
    assert 'detector' not in words(report)


def test_an_offset_that_brings_nothing_back_is_no_fault(tmp_path):
    points = POINTS[:, :2]
    poses = off_by(points + np.array([9, 0]), np.array([[1], [30]]))
    report = diagnose(*slp_pair(tmp_path, points, poses))
    assert [each.kind for each in report.explanations] == ['training']


@pytest.mark.parametrize('predicted', ['/lab/b/top.mp4', 'E:\\moved\\b\\top.mp4'])
def test_videos_of_one_name_are_told_apart_by_their_folders(tmp_path, predicted):
    videos = {f'/lab/{day}/top.mp4': mice(10, seed) for seed, day in enumerate('ab')}
    labels = slp(tmp_path / 'labels.slp', videos)
    poses = {predicted: off_by(videos['/lab/b/top.mp4'], 0.2), '/lab/c/top.mp4': POINTS}
    report = diagnose(labels, slp(tmp_path / 'poses.slp', poses, True))
    assert report.pixel_error == pytest.approx(0.2)
    assert report.metrics['AR'] == 0.5


def test_real_projects_give_their_tools_own_figures(data):
    pytest.importorskip('sleap_io')
    stored = load(data / 'sleap/expected.json')['stored']
    report = diagnose(data / 'sleap')
    own = report.to_dict()['pixel_errors']['validation']
    figures = [own[key] for key in ('mean', 'median', 'percentile_95', 'points', 'unlabelled')]
    keys = ('dist.avg', 'dist.p50', 'dist.p95', 'vis.tp', 'vis.fp')
    assert figures == pytest.approx([stored[key] for key in keys])
    assert '137 of the 287 misses' in words(report)

    everything = diagnose(data / 'deeplabcut/config.yaml', split='all')
    assert everything.pixel_error == pytest.approx(2.1622, abs=5e-5)
    assert 'no label: 199 points' in words(everything)
    for text in map(str, (report, everything)):
        assert not [word for word in ('MMPose', 'metainfo', 'NMS', 'detector') if word in text]


def test_a_column_of_the_users_own_is_passed_over(tmp_path):
    lines = table(POINTS).to_csv().splitlines()
    labels = write(tmp_path / 'CollectedData.csv', ''.join(f'{line},seen\n' for line in lines))
    assert '120 points' in words(check(labels))


def test_a_table_of_some_body_parts_is_measured_on_those(tmp_path):
    poses = table(with_score(off_by(POINTS, 2)))
    poses = poses.loc[:, poses.columns.get_level_values('bodyparts').isin(labs.PARTS[::5])]
    labels = save(tmp_path / 'CollectedData.csv', table(POINTS))
    report = diagnose(labels, save(tmp_path / 'poses.csv', poses))
    assert (report.pixel_error, report.counts['miss']) == (pytest.approx(2), 0)
    assert codes(report, 'warning') == ['keypoints-left-out']


def test_a_config_in_a_code_page_still_gives_its_cutoff(tmp_path):
    save(tmp_path / 'labeled-data/run0/CollectedData_ann.csv', table(POINTS))
    save(tmp_path / 'DLC_poses.csv', table(with_score(off_by(POINTS, 2))))
    (tmp_path / 'config.yaml').write_bytes(
        'Task: a\nproject_path: Données\npcutoff: 0.25'.encode('cp1252')
    )
    assert 'cut-off of 0.25' in words(diagnose(tmp_path))


def test_a_lone_keypoint_has_an_assumed_size_and_no_advice(tmp_path):
    frames = (
        each.iloc[:, :n]
        for each, n in ((table(POINTS), 2), (table(with_score(off_by(POINTS, 3))), 3))
    )
    report = diagnose(
        *(
            save(tmp_path / f'{name}.csv', each)
            for name, each in zip(('CollectedData', 'p'), frames)
        )
    )
    assert 'size-assumed' in codes(report, 'warning')
    assert 'training' not in [each.kind for each in report.explanations]


def test_a_few_test_frames_show_an_absent_keypoint_with_the_training_frames(tmp_path):
    poses = with_score(off_by(POINTS, 1))
    poses[:, 2, :2] = 0
    frame = table(poses).assign(set=['train'] * 17 + ['test'] * 3)
    files = save(tmp_path / 'CollectedData.csv', table(POINTS)), save(tmp_path / 'p.csv', frame)
    (fault,) = diagnose(*files).explanations
    assert 'at 0, 0 in 100% of the poses, on its training frames too' in fault.message


@pytest.mark.parametrize('inner', ['', 'image_preds'])
def test_lightning_poses_folder_has_predictions_for_each_file_of_labels(tmp_path, inner):
    (tmp_path / 'labeled-data').mkdir()
    model, pixels = tmp_path / 'models/first', {'': 1, '_test': 2, '_top': 3, '_top_test': 4}
    for ending, error in pixels.items():
        name = f'CollectedData{ending}.csv'
        for folder in (tmp_path, model):
            save(folder / name, table(POINTS))
        path = f'{inner}/{name}/predictions.csv' if inner else f'predictions{ending}.csv'
        save(model / path, table(with_score(off_by(POINTS, error)), 'heatmap_tracker'))
    for ending, error in pixels.items():
        name = f'CollectedData{ending}.csv'
        assert diagnose(tmp_path / name, model).pixel_error == pytest.approx(error)
        assert diagnose(model / name).pixel_error == pytest.approx(error)
    assert diagnose(model).pixel_error == diagnose(tmp_path, model).pixel_error == pytest.approx(1)


def test_the_folder_of_an_early_sleap_nn_opens(tmp_path):
    for word, first, error in (('train', 0, 1), ('val', 100, 3)):
        slp(tmp_path / f'labels_{word}_gt_0.slp', {'box.mp4': POINTS}, first=first)
        slp(tmp_path / f'pred_{word}_0.slp', {'box.mp4': off_by(POINTS, error)}, True, first)
    assert errors(diagnose(tmp_path)) == pytest.approx(dict(validation=3, train=1))


@pytest.mark.parametrize(
    'name, config',
    [
        ('json', '{"heads": {"centroid": {"sigma": 2}, "centered_instance": null}}'),
        ('yaml', 'head_configs:\n    centroid:\n      confmaps:\n        sigma: 2'),
    ],
)
def test_a_centroid_model_points_to_its_other_half(tmp_path, name, config):
    for model in ('a.centroid', 'a.centered_instance'):
        slp(tmp_path / model / 'labels_gt.val.slp', {'box.mp4': POINTS})
        slp(tmp_path / model / 'labels_pr.val.slp', {'box.mp4': POINTS}, True)
    write(tmp_path / f'a.centroid/training_config.{name}', config)
    write(tmp_path / 'a.centered_instance/training_config.json', '{"heads": {"centroid": null}}')
    with pytest.raises(InputError, match=r'centroid model.*such as a\.centered_instance'):
        diagnose(tmp_path / 'a.centroid')
    assert diagnose(tmp_path / 'a.centered_instance').pixel_error == 0
