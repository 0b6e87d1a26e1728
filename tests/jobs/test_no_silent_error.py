"""Inputs on which a figure or a warning could mislead, with the right value for each."""

import csv
import json
import pickle
import re

import numpy as np
import planting as plant
import pytest
import writers
from helpers import annotation, codes, dataset, load, people, points_of, result, words

import oks_plugin
from oks_plugin import InputError, check, compare, diagnose, postprocess_results, thresholds, tune
from oks_plugin.formats.pickles import unpickle
from oks_plugin.formats.reports import move_aside


def stacked_objects():
    bar = np.array([[0, 60], [45, 0], [90, 60]]) + 50.0
    places = [(image, bar + np.array([0, 3 * k])) for image in range(1, 13) for k in range(8)]
    labels = [annotation(points, i, image) for i, (image, points) in enumerate(places)]
    poses = [result(points, 0.9 - i / 1e3, image) for i, (image, points) in enumerate(places)]
    return dataset(labels, 'abc'), poses


def test_nms_is_advised_only_where_it_wins():
    assert diagnose(*stacked_objects(), sigmas=0.1, nms='mmpose').metrics['AP'] < 0.5
    assert 'before-nms' not in codes(diagnose(*stacked_objects(), sigmas=0.1))
    model = plant.synthetic(60).planted((plant.duplicate, 0.5))
    with_nms = diagnose(model.truth, model.results, nms='mmpose').metrics['AP']
    assert f'AP is {100 * with_nms:.1f}' in words(diagnose(model.truth, model.results))


def test_keep_your_settings_applies_no_nms_that_the_poses_did_not_have():
    truth, poses = stacked_objects()
    tuned = tune(truth, poses, sigmas=0.1)
    assert (tuned.baseline_ap, 'Keep your settings' in words(tuned)) == (1, True)
    assert len(postprocess_results(poses, tuned).predictions) == len(poses)


def test_postprocessed_poses_remember_the_labels_that_they_were_tuned_on(tmp_path):
    model, other = (plant.synthetic(30, seed).planted((plant.shift, 4)) for seed in (0, 1))
    tuned = tune(model.truth, model.results)
    for each in (model, other):
        postprocess_results(each.results, tuned).write_results(tmp_path / 'out.json')
        said = f'held-out figure of `tune` ({100 * tuned.held_out_ap:.1f})'
        assert (said in words(diagnose(each.truth, tmp_path / 'out.json'))) == (each is model)


def test_poses_without_scores_get_no_ap(tmp_path, cli):
    labels, folder = writers.yolo(tmp_path)
    recall = diagnose(labels, folder).metrics['AR']
    for file in folder.glob('*.txt'):
        lines = [line.rpartition(' ')[0] for line in file.read_text().splitlines()]
        file.write_text('\n'.join([*lines, '0 .9 .9 .1 .1' + ' .9 .9 1' * 17]))
    report = diagnose(labels, folder)
    assert words(report).startswith(f'OKS diagnosis: AR {100 * recall:.1f}. AP needs scores')
    assert 'save_conf=True' in words(report)
    assert (report.metrics['AP'], report.interval, report.budget['background']) == (-1, None, 0)
    assert not {'score', 'scoring', 'background'} & {each.code for each in report.explanations}
    for command in (['tune', labels, folder], ['compare', labels, folder, folder]):
        assert cli(*command)[0] == 2
    assert 0 < diagnose(labels, folder, score_mode='keypoint').metrics['AP'] < recall


def test_with_two_numbers_a_yolo_label_at_0_0_counts_as_it_does_in_training(tmp_path):
    report = diagnose(*writers.yolo(tmp_path, width=2), metainfo='coco')
    assert sum(report.counts.values()) == 8 * 17
    assert 'do not let Ultralytics train on them' in words(report)


def test_yolo_lines_with_only_a_box_are_named(tmp_path):
    labels, _ = writers.yolo(tmp_path)
    (tmp_path / 'labels/val/0002.txt').write_text('0 .5 .5 .1 .1')
    (finding,) = (each for each in check(labels).findings if each.code == 'photos-skipped')
    assert (finding.level, finding.ids) == ('warning', ['0002.txt'])


def test_a_description_that_flatters_is_warned_of(tmp_path):
    labels, _ = writers.yolo(tmp_path)
    for file in tmp_path.glob('labels/val/*.txt'):
        file.write_text(' '.join(file.read_text().split()[:14]))
    labels.write_text('train: images/val\nval: images/val\nkpt_shape: [3, 3]\nnames: [dial]')
    assert {'sigmas-large', 'training-images'} <= set(codes(check(labels), 'warning'))
    assert 'training-images' not in codes(check(labels, split='train'))


@pytest.mark.parametrize('field', ['scores', 'keypoint_scores', 'keypoints_scores'])
@pytest.mark.parametrize('width', [2, 3])
def test_keypoint_scores_in_a_field_of_their_own_are_read(field, width):
    truth, poses = people(40, noise=6)
    apart = [
        {
            **each,
            'keypoints': np.c_[p[:, :2], [1] * 17][:, :width].tolist(),
            field: p[:, 2].tolist(),
        }
        for each, p in zip(poses, map(points_of, poses))
    ]
    found, expected = (thresholds(truth, each, precision=0.8).to_dict() for each in (apart, poses))
    assert found['keypoints'] == expected['keypoints']


@pytest.mark.parametrize('pcutoff, outcome', [('"0.7"', 'cut-off of 0.7'), ('high', 'one number')])
def test_a_pcutoff_in_quotes_is_read(tmp_path, cli, pcutoff, outcome):
    writers.deeplabcut(tmp_path)
    (tmp_path / 'config.yaml').write_text(f'Task: walk\npcutoff: {pcutoff}')
    assert outcome in cli('diagnose', tmp_path / 'config.yaml')[1]


def test_a_training_run_is_not_compared_against_labels_that_it_ignores(tmp_path, cli):
    diagnose(*people(4)).write_json(tmp_path / 'run/epoch_1/diagnosis.json')
    assert cli('compare', tmp_path / 'run')[0] == 0
    status, text, _ = cli('compare', tmp_path / 'none.json', tmp_path / 'run')
    assert (status, 'alone, without labels' in text) == (2, True)


def test_a_comparison_by_pck_keeps_ids_and_scores():
    truth, poses = people(12)
    for each in truth['annotations']:
        each['id'] += 700
    compared = compare(truth, dict(a=poses, b=poses[1:]), threshold=0.05)._comparison.diagnoses[1]
    assert compared.annotations.ids.tolist() == list(range(701, 713))
    assert compared.annotations.catalogue.image_ids == list(range(1, 13))
    assert compared.predictions.score[1:] == pytest.approx([each['score'] for each in poses[1:]])


def test_no_output_overwrites_a_file_that_was_read(tmp_path, cli, save):
    writers.deeplabcut(tmp_path)
    split = tmp_path / 'split.json'
    split.write_text(json.dumps(dict(train=['walk/img001.png'], test=['walk/img002.png'])))
    before = split.read_bytes()
    assert oks_plugin.cli.main(['diagnose', str(tmp_path), '--json', str(split)]) == 2
    with pytest.raises(InputError, match='is an input'):
        diagnose(tmp_path).write_json(split)
    files = tuple(map(save, people(12)))
    writes = [diagnose(*files).write_csv, diagnose(*files).write_html, check(*files).write_json]
    for write in (
        *writes,
        oks_plugin.audit(*files).write_csv,
        oks_plugin.diff(files[1], files[1]).write_json,
    ):
        with pytest.raises(InputError, match='is an input'):
            write(files[1])
    assert (split.read_bytes(), load(files[1])) == (before, people(12)[1])


def test_no_shared_output_has_an_absolute_folder(tmp_path):
    truth, poses = people(12, noise=5)
    for record, key in [(each, 'id') for each in truth['images']] + [
        (each, 'image_id') for each in truth['annotations'] + poses
    ]:
        record[key] = f'/home/secret/photos/{record[key]}.jpg'
    for image in truth['images']:
        image['file_name'] = image['id']
    results = (
        diagnose(truth, poses[2:]),
        oks_plugin.audit(truth, poses),
        oks_plugin.diff(poses, poses[2:]),
    )
    for each in results:
        for write in (each.write_json, each.write_csv, each.write_html):
            write(tmp_path / 'out')
            assert 'secret' not in (tmp_path / 'out').read_text('utf-8') + str(each)
    results[0].write_csv(tmp_path / 'out')
    assert '3.jpg' in [
        row['file_name'] for row in csv.DictReader((tmp_path / 'out').open(encoding='utf-8-sig'))
    ]


def test_a_name_cannot_command_the_terminal(cli, save):
    truth, poses = people(12, noise=5)
    truth['categories'][0]['keypoints'] = [
        f'\x1b[2J{side}\x9b{k // 2}' for k, side in enumerate(('left', 'right') * 9)
    ][:17]
    for command in ('diagnose', 'check', 'thresholds', 'audit'):
        text = cli(command, save(truth), save(poses), '--sigmas', 0.05)[1]
        assert not re.search('[\x1b\x9b]', text)
    assert '\x1b' not in cli('diagnose', '\x1b[2J.json', save(poses))[1]


@pytest.mark.parametrize(
    'content',
    [
        b'\x80\x02Nr\x00\x00\x00\x06.',
        b'Np100000000\n.',
        b'\x80\x05\x96' + (1 << 31).to_bytes(8, 'little'),
    ],
)
def test_a_pickle_cannot_claim_more_memory_than_its_size_allows(content):
    with pytest.raises(InputError, match=r'declares|expected \d+ bytes'):
        unpickle(content, 'dump')


@pytest.mark.parametrize('protocol', range(6))
def test_a_sound_pickle_of_any_protocol_passes(protocol):
    content = [dict(id=i, name='r' * i, values=list(map(float, range(i % 5)))) for i in range(400)]
    assert unpickle(pickle.dumps(content, protocol), 'dump') == content


def test_a_page_that_is_moved_aside_keeps_its_photos(tmp_path):
    page = tmp_path / 'reports/epoch_1/report.html'
    diagnose(*writers.yolo(tmp_path / 'set')).write_html(page)
    moved = move_aside(tmp_path / 'reports', [page.parent]) / 'epoch_1/report.html'
    photos = json.loads(re.search(r'id="data">(.*?)</script>', moved.read_text('utf-8'))[1])[
        'photos'
    ]
    assert (moved.parent / photos['folder'] / photos['paths'][0]).is_file()
