"""The budget against its definition, written as plain loops with xtcocotools for AP."""

import copy
import math
from itertools import permutations

import numpy as np
import pytest
from helpers import (
    SIGMAS,
    annotation,
    dataset,
    figure,
    load,
    people,
    points_of,
    reference_ap,
    result,
    run_of,
    words,
)
from simulate import simulate

from oks_plugin import diagnose
from oks_plugin.diagnosis.budget import ap_after_edits, shapley_values
from oks_plugin.diagnosis.definitions import CAUSES, largest_causes
from oks_plugin.structures.skeleton import COCO_PERSON

CLASS_OF = dict(miss='miss', swap='swap', inversion='inversion', jitter='jitter', fine='good')


def every_ap(diagnosis):
    return ap_after_edits(diagnosis.evaluation, diagnosis.candidates, diagnosis.roles)


def oks(pose, truth):
    labelled = points_of(truth)[:, 2] > 0
    squared = ((points_of(pose) - points_of(truth))[:, :2] ** 2).sum(axis=1)
    ks = np.exp(-squared / (2 * truth['area'] * (2 * SIGMAS) ** 2))[labelled]
    return math.fsum(ks) / len(ks)


def place(record):
    return record['image_id'], record['category_id']


def edited(truth, results, classes, causes):
    """The files after these edits. `classes` has the letters of each associated result."""
    counted = [a for a in truth['annotations'] if a['num_keypoints'] and not a['iscrowd']]
    order = sorted(
        range(len(results)), key=lambda i: (-results[i]['score'], results[i]['image_id'])
    )
    order = [
        i
        for n, i in enumerate(order)
        if sum(place(results[j]) == place(results[i]) for j in order[:n]) < 20
    ]
    poses = {
        i: {**copy.deepcopy(results[i]), 'score': -float(rank)} for rank, i in enumerate(order)
    }

    partner, roles = {}, {}
    for i, pose in poses.items():
        near = [(oks(pose, a), n) for n, a in enumerate(counted) if place(a) == place(pose)]
        near = [each for each in near if each[0] >= 0.1]
        free = [each for each in near if each[1] not in partner.values()]
        partner.update({i: max(free)[1]} if free else {})
        roles[i] = None if free else 'duplicate' if near else 'background'
    assert set(partner) == set(classes)

    letters = [CLASS_OF[cause][0] for cause in causes if cause in CLASS_OF]
    for i, n in partner.items():
        points, moved = points_of(poses[i]), np.isin(list(classes[i]), letters)
        points[moved, :2] = points_of(counted[n])[moved, :2]
        poses[i]['keypoints'] = points.ravel().tolist()
    for category in {pose['category_id'] for pose in poses.values()} if 'score' in causes else ():
        own = [i for i in partner if poses[i]['category_id'] == category]
        best_first = sorted(own, key=lambda i: -oks(poses[i], counted[partner[i]]))
        for i, score in zip(best_first, [poses[i]['score'] for i in own]):
            poses[i]['score'] = score
    gone = [
        a for n, a in enumerate(counted) if 'undetected' in causes and n not in partner.values()
    ]
    kept = [a for a in truth['annotations'] if a not in gone]
    return {**truth, 'annotations': kept}, [p for i, p in poses.items() if roles[i] not in causes]


def huddle(seed):
    """Objects so close together that every deletion changes who matches whom."""
    rng = np.random.default_rng(seed)

    def near():
        return figure() + rng.normal(0, 4, 2) + rng.normal(0, 2, (17, 2))

    truth = [
        annotation(near(), i, i % 6, v=2 * (i % 5 > 0), iscrowd=int(i == 25)) for i in range(1, 31)
    ]
    shifts = [
        rng.choice([0, 0, 0, 70]) * (rng.random((17, 1)) < rng.choice([0.2, 1])) for _ in range(36)
    ]
    return dataset(truth), [
        result(near() + s, rng.integers(9) / 8, i % 6 // 2 * 2 + (i > 29))
        for i, s in enumerate(shifts)
    ]


@pytest.mark.parametrize('seed', range(8))
def test_edited_files_get_the_same_ap_from_xtcocotools(seed):
    truth, results = (
        huddle(seed) if seed % 2 else simulate(seed, 5, 17, 1 + seed % 3, (4, 9), (0, 14), 1)
    )
    diagnosis = run_of(truth, results).diagnosis
    assert len(diagnosis.evaluation.over_limit) or seed not in (0, 6)
    assert sum(diagnosis.budget.values()) == pytest.approx(1 - diagnosis.score, abs=1e-9)

    rows = diagnosis.predictions.position[diagnosis.classes.pairs.prediction].tolist()
    classes = dict(zip(rows, np.array(list('gjism.'))[diagnosis.classes.label]))
    ap = every_ap(diagnosis)
    for chosen in np.random.default_rng(seed).integers(2, size=(9, 9)):
        causes = [cause for cause, is_in in zip(CAUSES, chosen) if is_in]
        expected = reference_ap(*edited(truth, results, classes, causes)).mean()
        assert ap[tuple(chosen)] == pytest.approx(expected, abs=1e-9), causes


def test_a_shapley_value_is_the_mean_over_all_orders():
    worth, added = np.random.default_rng(0).random((2,) * 4), np.zeros(4)
    for order in permutations(range(4)):
        joined = [0] * 4
        for axis in order:
            before, joined[axis] = worth[tuple(joined)], 1
            added[axis] += (worth[tuple(joined)] - before) / 24
    assert shapley_values(worth) == pytest.approx(added)


def test_real_results_have_the_reference_budget(data):
    expected = load(data / 'coco538/rle_budget.json')
    diagnosis = run_of(
        data / 'coco538/annotations.json', data / 'coco538/rle_predictions.json'
    ).diagnosis
    assert diagnosis.budget == pytest.approx(expected['budget'], abs=1e-9)
    assert diagnosis.lost_at == expected['lost_at']
    assert diagnosis.verdict == ['miss']
    ap = every_ap(diagnosis)
    assert len(expected['ap_after']) == ap.size
    for key, value in expected['ap_after'].items():
        causes = key.replace('good', 'fine').split('+')
        assert ap[tuple(int(cause in causes) for cause in CAUSES)] == pytest.approx(value, abs=1e-9)


@pytest.fixture(scope='module', params=['synthetic', 'coco538'])
def labels(request):
    if request.param == 'synthetic':
        truth = people(200, 2)[0]
        for each in truth['annotations']:
            # With both sides of the face this close, a mirrored pose still finds its label.
            each['keypoints'][3:15] = (
                (points_of(each)[0] + np.array([[1, 0, 0], [-1, 0, 0]] * 2)).ravel().tolist()
            )
        return truth
    return load(request.getfixturevalue('data') / 'coco538/annotations.json')


def planted(
    truth, miss=0.0, inversion=0.0, background=0.0, undetected=0.0, shift=(0, 0), noise=0.004
):
    rng, results = np.random.default_rng(0), []
    for each in truth['annotations']:
        if not each['num_keypoints'] or each['iscrowd']:
            continue
        points, size = points_of(each), np.sqrt(each['area'])
        labelled = points[:, 2:] > 0
        points = np.where(
            labelled, points[:, :2], np.add(each['bbox'][:2], np.divide(each['bbox'][2:], 2))
        )
        points = points + rng.normal(0, noise * size, (17, 2)) + shift
        points[rng.random(17) < miss] += 3 * size
        if rng.random() < inversion:
            points = np.where(
                labelled & labelled[COCO_PERSON.mirror], points[COCO_PERSON.mirror], points
            )
        for offset, chance in ((0, 1 - undetected), (5000, background)):
            if rng.random() < chance:
                results.append(result(points + offset, rng.random(), each['image_id']))
    return diagnose(truth, results)


@pytest.mark.parametrize(
    'cause, rate', [('miss', 0.1), ('inversion', 0.2), ('background', 0.3), ('undetected', 0.2)]
)
def test_one_planted_fault_is_the_verdict(labels, cause, rate):
    report = planted(labels, **{cause: rate})
    assert report.verdict == [cause]
    assert f'Largest loss: {cause} (' in str(report)


@pytest.mark.parametrize(
    'background, undetected, verdict',
    [
        (0.6, 0.1, {'background'}),
        (0.1, 0.4, {'undetected'}),
        (0.26, 0.22, {'background', 'undetected'}),
    ],
)
def test_of_two_faults_the_verdict_names_the_costlier_or_both(
    labels, background, undetected, verdict
):
    report = planted(labels, background=background, undetected=undetected)
    assert set(report.verdict) == verdict
    assert ('about equal' in str(report)) == (len(verdict) > 1)


def test_the_verdict_reaches_down_to_four_fifths_of_the_largest():
    assert largest_causes(dict(a=0.079, b=0.081, c=0.1, d=-0.2)) == ['c', 'b']


def test_an_offset_is_named_and_noise_is_not(labels):
    report = planted(labels, shift=(1.5, -1), noise=0.025)
    offset, unbiased = report.to_dict()['offset'], planted(labels, noise=0.025)
    assert (offset['x'], offset['y']) == pytest.approx((1.5, -1), abs=0.3)
    assert offset['gain'] == pytest.approx(unbiased.metrics['AP'] - report.metrics['AP'], abs=0.005)
    assert f'({offset["x"]:+.1f}, {offset["y"]:+.1f}) px' in words(report)
    assert unbiased.to_dict()['offset'] is None
    assert 'offset' not in str(unbiased)
    assert planted(labels, shift=(0.05, 0), noise=0).to_dict()['offset'] is None


def test_each_stage_loses_its_object():
    objects = [figure(300 * i) for i in range(5)]
    truth = dataset(
        [annotation(points, i) for i, points in enumerate(objects)]
        + [annotation(objects[0] + 6, 5)],
        size=2000,
    )
    results = [
        result(objects[0], 0.9),
        result(objects[0] + 6, 0.8),  # NMS takes it for a copy of the first.
        result(objects[1] + [0, 700], 0.7, bbox=truth['annotations'][1]['bbox']),
        result(objects[2], 0.6),
        result(objects[3], 0.5),  # Beyond the limit of 3.
    ]
    report = diagnose(truth, results, max_dets=3, nms=dict(threshold=0.5))
    assert report.to_dict()['lost_at'] == dict(limit=1, nms=1, pose=1, box=1)
    rows = report.to_pandas('instances').dropna(subset='lost_at')
    assert dict(zip(rows.annotation_id, rows.lost_at)) == {
        1: 'pose',
        3: 'limit',
        4: 'box',
        5: 'nms',
    }


def test_a_keypoints_loss_is_in_proportion_to_the_oks_that_it_lost():
    poses = [figure(), figure()]
    poses[0][[3, 9]] += 900
    poses[1][9] += 900
    truth = dataset([annotation(figure(), i, i) for i in range(2)])
    document = diagnose(truth, [result(pose, 0.9, i) for i, pose in enumerate(poses)]).to_dict()
    expected = np.bincount([3, 9, 9], minlength=17) * document['budget']['miss'] / 3
    assert [each['loss'] for each in document['keypoints']] == pytest.approx(expected)
    assert expected.any()


@pytest.mark.parametrize('options', [dict(association='best'), dict(oracle_nms=False)])
def test_the_papers_options_leave_the_budget_alone(options):
    files = simulate(1, 6)
    assert run_of(*files, **options).diagnosis.budget == run_of(*files).diagnosis.budget


@pytest.mark.parametrize(
    'poses, verdict, sentence',
    [
        ([result(figure())], [], 'Nothing is lost: AP is 100.'),
        ([], ['undetected'], 'There are no predictions to score'),
        ([result(figure() * np.nan)], ['undetected'], 'may have diverged'),
    ],
)
def test_the_extremes_give_every_key_and_a_sentence(poses, verdict, sentence):
    report = diagnose(dataset([annotation(figure(), 1)]), poses)
    assert report.verdict == verdict
    assert sentence in words(report)
    assert 'too few images' in words(report)
    assert sum(report.metrics[f'loss_{cause}'] for cause in CAUSES) == pytest.approx(len(verdict))
    assert report.to_dict()['interval']['AP'] is None


def test_the_manuals_worked_example():
    truth = dataset([annotation(figure(), 1), annotation(figure(400), 2)])
    report = diagnose(truth, [result(figure(), 0.8), result(figure(800, 700), 0.9)])
    none, background, undetected = 51 / 101 / 2, 51 / 101, 1 / 2
    assert report.metrics['AP'] == pytest.approx(none)
    expected = dict(
        dict.fromkeys(CAUSES, 0),
        background=(background - none + 1 - undetected) / 2,
        undetected=(undetected - none + 1 - background) / 2,
    )
    assert report.budget == pytest.approx(expected, abs=1e-9)
    assert f'{100 * expected["background"]:.1f} {100 * expected["undetected"]:.1f}' == '37.6 37.1'


def test_a_pose_that_moves_onto_an_undetected_object_gives_it_up_with_its_deletion():
    upper = np.arange(17) < 8
    truth = dataset([annotation(figure(), 1), annotation(figure(), 2, v=2 * upper)])
    # The upper keypoints are misses, and the rest are jitter at ks 0.7.
    pose = (
        figure() + np.c_[np.where(upper, 500, 200 * SIGMAS * np.sqrt(-2 * np.log(0.7))), [0] * 17]
    )
    ap = every_ap(run_of(truth, [result(pose)]).diagnosis)

    def after(*causes):
        return ap[tuple(int(cause in causes) for cause in CAUSES)]

    # With the misses mended it has OKS 1 with the second object, and 0.84 with its own.
    assert after('miss') == pytest.approx(51 / 101)
    assert after('miss', 'undetected') == pytest.approx(7 / 10)


def test_the_score_loss_goes_to_the_pose_that_ranks_too_high():
    truth = dataset(
        [annotation(figure(), i, i, rank=name) for i, name in enumerate(['high', 'low'])]
    )
    poses = [result(figure(60), 0.9, 0), result(figure(), 0.8, 1)]
    report = diagnose(truth, poses, slice_by='rank')
    losses = report.to_pandas('slices').query('kind == "rank"').set_index('name').loss_score
    assert report.budget['score'] > 0.01
    assert losses.to_dict() == pytest.approx(dict(high=report.budget['score'], low=0))


@pytest.mark.parametrize('iou, stage', [(0.45, 'box'), (0.55, 'pose')])
def test_an_object_had_a_box_from_iou_one_half(iou, stage):
    truth = dataset([annotation(figure(), 1)])
    far_off = result(figure(700, 700), bbox=[50, 50, 100, 200 * iou])
    assert diagnose(truth, [far_off]).lost_at[stage] == 1
