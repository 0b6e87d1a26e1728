import copy
import csv

import numpy as np
import pytest
from helpers import annotation, inputs_of, load, people, points_of, result, words
from plant_faults import spoil

from oks_plugin import audit
from oks_plugin.jobs.audit.ranking import rank_suspects
from oks_plugin.jobs.audit.unclaimed import Unclaimed
from oks_plugin.structures.skeleton import COCO_PERSON

TRUTH, RESULTS = people(80, 2, noise=3)
LEGS = ['left_knee', 'right_knee', 'left_ankle', 'right_ankle']


def spoiled(truth):
    truth = copy.deepcopy(truth)
    labels = [points_of(each) for each in truth['annotations'][:6]]
    labels[0] = labels[0][COCO_PERSON.mirror]
    labels[1][13:] = labels[1][[14, 13, 16, 15]]
    labels[2][9, 1] -= 90
    labels[4] = labels[5] + [1, 1, 0]
    for each, points in zip(truth['annotations'], labels):
        each['keypoints'] = points.ravel().tolist()
    return truth


@pytest.mark.parametrize('count', [80, 10])
def test_each_fault_is_ranked_first_under_its_kind(count):
    truth, results = people(count, 2, noise=3)
    found = audit(spoiled(truth), [results])
    first = {each['annotation_id']: each for each in found.suspects[:4]}
    assert {key: each['kind'] for key, each in first.items()} == {
        1: 'mirrored',
        2: 'limbs exchanged',
        3: 'misplaced keypoint',
        5: 'on another object',
    }
    assert (first[2]['keypoints'], first[3]['keypoints']) == (LEGS, ['left_wrist'])
    scores = [each['score'] for each in found.suspects]
    assert len(scores) == count
    assert scores == sorted(scores, reverse=True)
    assert scores[4] < -3
    assert ('too few labels' in words(found)) == (count < 30)


def test_the_labels_alone_tell_where_the_model_is_silent():
    assert {each['annotation_id'] for each in audit(spoiled(TRUTH), RESULTS[6:]).suspects[:4]} == {
        1,
        2,
        3,
        5,
    }


def test_the_command_writes_a_list_and_leaves_the_labels(cli, save, tmp_path):
    path = save(spoiled(TRUTH))
    _, text, document = cli('audit', path, save(RESULTS), '--csv', tmp_path / 'list.csv')
    rows = list(csv.DictReader((tmp_path / 'list.csv').open(encoding='utf-8-sig')))
    assert [int(row['annotation_id']) for row in rows] == [
        each['annotation_id'] for each in document['suspects']
    ]
    (row,) = [row for row in rows if row['annotation_id'] == '2']
    assert (row['file_name'], row['kind'], row['keypoints']) == (
        '1.jpg',
        'limbs exchanged',
        ', '.join(LEGS),
    )
    assert load(path) == spoiled(TRUTH)
    assert 'held-out' in text
    assert 'flatters' in text
    likely = sum(each['score'] > 0 for each in document['suspects'])
    assert 0 < likely < 9
    assert f'; {likely} probably wrong' in text


def test_a_confident_pose_on_nothing_is_listed_once():
    stray = points_of(RESULTS[0])[:, :2] + [0, 500]
    extra = [
        result(stray, 0.99, 3),
        result(stray + 2, 0.9, 3),
        result(stray, 0.1, 4),
        result(stray, 0.99, 5),
    ]
    crowd = annotation(stray, 999, 5, v=0, iscrowd=1)
    found = audit(
        {**TRUTH, 'annotations': [*TRUTH['annotations'], crowd]},
        [RESULTS + extra, RESULTS + extra[1:]],
    )
    assert [(each['file_name'], each['prediction_index']) for each in found.unlabelled] == [
        ('3.jpg', 80)
    ]


def test_it_says_what_it_left_out():
    truth = spoiled(TRUTH)
    truth['categories'][0]['keypoints'] = list('abcdefghijkmnopqs')
    found = audit(
        truth, [{**each, 'keypoints': points_of(each)[:, :2].tolist()} for each in RESULTS]
    )
    assert 'no mirror pairs' in words(found)
    assert 'no keypoint scores' in words(found)
    assert {each['kind'] for each in found.suspects} == {'misplaced keypoint', 'on another object'}


def share_found(truth, models, seeds):
    shares = []
    for seed in seeds:
        labels, kinds = spoil(truth.annotations, truth.skeleton, seed)
        suspects = rank_suspects(
            labels, models, truth.skeleton, Unclaimed.find(labels, models, truth.skeleton)
        )
        shares.append(np.isin(suspects.row[: len(kinds)], list(kinds)).mean())
    return np.mean(shares)


def test_planted_faults_in_real_labels(data):
    files = data / 'coco538/annotations.json', data / 'coco538/rle_predictions.json'
    # A synthetic second model: the labels with noise, and a tenth of its legs exchanged.
    rng, second = np.random.default_rng(0), []
    for each in load(files[0])['annotations']:
        points = points_of(each)[
            [*range(13), 14, 13, 16, 15] if rng.random() < 0.1 else slice(None)
        ]
        noisy = points[:, :2] + rng.normal(0, 0.05 * np.sqrt(each['area']), (17, 2)) * (
            points[:, 2:] > 0
        )
        second.append(result(noisy, 1, each['image_id'], confidence=1.0 * (points[:, 2] > 0)))
    truth, *models = inputs_of(*files, second)
    alone = share_found(truth, models[:1], range(5))
    assert alone >= 0.75
    assert share_found(truth, models, range(2)) > alone + 0.04
