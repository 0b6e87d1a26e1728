import copy
import json
import os

import numpy as np
import pytest
from helpers import codes, load, people, points_of, words
from simulate import simulate

from oks_plugin import InputError, diagnose, postprocess_results, thresholds
from oks_plugin.jobs.thresholds.cutoffs import Scored, lowest_cutoff
from oks_plugin.structures.skeleton import COCO_PERSON

TRUTH, GOOD = people(120, 2, noise=0.5)
# Each keypoint's scores are on a scale of their own.
BORDERS = np.linspace(0.2, 0.8, 17)


def model(wrong_share=0.3, borders=BORDERS, seed=0):
    """Wrong points score below their keypoint's border, and right ones above it."""
    rng, results = np.random.default_rng(seed), copy.deepcopy(GOOD)
    for each in results:
        points, is_wrong = points_of(each), rng.random(17) < wrong_share
        is_wrong &= np.cumsum(is_wrong) < 8  # The pose as a whole stays right.
        points[is_wrong, 1] += 400
        points[:, 2] = borders + np.where(is_wrong, -1, 1) * rng.uniform(0.01, 0.15, 17)
        each['keypoints'] = points.ravel().tolist()
    return results


def rescored(results, change):
    def own(points):
        return np.c_[points[:, :2], change(points[:, 2])].ravel().tolist()

    return [{**each, 'keypoints': own(points_of(each))} for each in results]


@pytest.mark.parametrize('seed', range(20))
def test_the_cutoff_keeps_what_the_plain_search_keeps(seed):
    rng = np.random.default_rng(seed)
    score = rng.random(80).round(rng.integers(1, 6))
    is_right = rng.random(80) < score + 0.2
    reaching = [
        each
        for each in np.unique(score)
        if is_right[score >= each].mean() >= 0.9 + 0.3 / np.sum(score >= each) ** 0.5 - 1e-9
        and np.sum(score >= each) >= 10
    ]
    found = lowest_cutoff(Scored(score, is_right, ~is_right, ~score.astype(bool), score), 0.9)
    assert np.array_equal(score >= found, score >= min(reaching, default=np.nan))


def test_each_keypoint_gets_its_own_border():
    result = thresholds(TRUTH, model(), precision=1)
    assert list(result.keypoints) == list(COCO_PERSON.names)
    assert list(result.keypoints.values()) == pytest.approx(BORDERS, abs=0.025)
    document = result.to_dict()
    assert document['together']['recall'] > 0.97 > 0.4 > document['single']['recall']
    assert document['advised'] == 'together'
    assert words(result).startswith('For 100% precision, use a cut-off for each keypoint')


@pytest.mark.parametrize(
    'border, advised, start',
    [
        (0.3, 'usual', 'For 100% precision, keep the usual cut-off for keypoints (0.3)'),
        (0.6, 'single', 'For 100% precision, use one'),
    ],
)
def test_the_simplest_choice_is_advised(border, advised, start):
    result = thresholds(TRUTH, model(borders=border), precision=1)
    assert result.to_dict()['advised'] == advised
    assert words(result).startswith(start)
    (cutoff,) = set(result.keypoints.values())
    assert f'\ncutoffs = {cutoff}\n' in str(result)
    kept = postprocess_results(model(borders=border), result).predictions
    assert np.sum(kept.confidence > 0) == sum(
        np.sum(points_of(each)[:, 2] > border) for each in model(borders=border)
    )


def test_the_figures_are_held_out():
    """With scores by chance, the cut-offs reach the precision only where they were chosen."""
    rng = np.random.default_rng(0)
    result = thresholds(TRUTH, rescored(model(), lambda _: rng.random(17)), precision=0.78)
    assert not np.isnan(result._found.cutoffs.together.thresholds).all()
    assert result.to_dict()['advised'] != 'together'
    assert result.to_dict()['together']['precision'] < 0.74
    assert 'scores-uninformative' in codes(result, 'warning')


def test_it_says_what_is_wrong_with_the_scores():
    assert 'score' not in ' '.join(codes(thresholds(TRUTH, model())))
    assert 'scores of keypoints run from' in words(thresholds(TRUTH, rescored(model(), np.exp)))
    poses = [{**each, 'score': 2.85} for each in model()]
    assert 'scores of poses run from 2.85 to 2.85' in words(thresholds(TRUTH, poses))
    equal = thresholds(TRUTH, rescored(model(), np.ones_like))
    assert {'scores-uninformative', 'precision-out-of-reach'} <= set(codes(equal, 'warning'))
    assert set(equal.keypoints.values()) == {None}
    assert words(equal).startswith('No cut-off reaches 95% precision')
    assert 'cutoffs = ' not in str(equal)
    with pytest.raises(InputError, match='nothing would pass'):
        postprocess_results(model(), equal)


def test_a_rare_keypoint_shares_the_cutoff_and_unlabelled_points_are_counted_apart():
    truth = copy.deepcopy(TRUTH)
    for each in truth['annotations'][20:]:
        each['keypoints'][:3], each['num_keypoints'] = [0, 0, 0], 16
    poses = model(borders=np.r_[0.6, 0.6, [0.2] * 15])
    result = thresholds(truth, poses, precision=1)
    nose, single = result.to_dict()['keypoints'][0], result.to_dict()['single']
    assert [each.ids for each in result.findings if each.code == 'points-few'] == [['nose']]
    assert (nose['threshold'], nose['count']) == (single['threshold'], 20)
    assert nose['unlabelled'] == sum(each['keypoints'][2] > 0.6 for each in poses[20:])
    assert thresholds(truth, poses, unlabelled='wrong').keypoints['nose'] is None


def test_postprocess_and_cutoff_take_the_json(cli, save, tmp_path):
    labels, poses, stored = save(TRUTH), model(), tmp_path / 'cutoffs.json'
    result = thresholds(labels, poses, precision=1)
    result.write_json(stored)
    cutoffs = np.array(list(result.keypoints.values()))
    for flag in ('--settings', '--cutoff'):
        out = tmp_path / f'{flag[2:]}.json'
        assert cli('postprocess', save(poses), flag, stored, '--out', out)[0] == 0
        kept = {each['score']: points_of(each) for each in load(out)}
        assert set(kept) == {each['score'] for each in poses if each['score'] >= result.instance}
        for each in poses:
            points = points_of(each)
            expected = points * (points[:, 2] >= cutoffs)[:, None]
            assert kept.get(each['score'], expected) == pytest.approx(expected, abs=1e-3)
    assert len(postprocess_results(poses, result).predictions) == len(kept)

    assert diagnose(labels, poses).to_dict()['pixel_error'] > 100
    assert cli('diagnose', labels, save(poses), '--cutoff', stored)[2]['pixel_error'] < 1


def test_cutoffs_of_another_skeleton_are_refused():
    stored = thresholds(TRUTH, model()).to_dict()
    stored['keypoints'].pop()
    with pytest.raises(InputError, match='The cut-offs are of 16 keypoints'):
        diagnose(TRUTH, model(), cutoff=stored)


def test_the_points_of_false_poses_are_wrong():
    strays = [
        {**each, 'score': score, 'keypoints': (points_of(each) + np.array([0, 400, 0])).tolist()}
        for each, score in zip(GOOD, [0.1, 0.99] * 10)
    ]
    result = thresholds(TRUTH, GOOD + strays, precision=0.88)
    assert result.instance > 0.1
    assert result.to_dict()['usual']['precision'] == pytest.approx(120 / 130, abs=0.01)


def test_on_ten_images_nothing_is_promised_that_the_cutoffs_do_not_keep():
    for seed in range(20):
        truth, results = simulate(seed, 10, objects=(1, 2), poses_per_object=(1, 2))
        result = thresholds(truth, results, sigmas=0.05)
        document = result.to_dict()
        if advised := document['advised']:
            assert document[advised]['precision'] >= 0.935
            assert len(postprocess_results(results, result).predictions)
        else:
            assert set(result.keypoints.values()) == {None}


def test_a_file_of_the_last_release_applies_what_it_advised():
    stored = thresholds(TRUTH, model(borders=0.6), precision=1).to_dict()
    expected = postprocess_results(model(), stored).predictions.confidence
    del stored['in_model_order']
    stored['keypoints'][2]['threshold'] = None
    assert np.array_equal(postprocess_results(model(), stored).predictions.confidence, expected)


@pytest.mark.parametrize(
    'labels, poses, flags, message',
    [
        (TRUTH, GOOD, ['--precision', 95], '`precision` must be above 0 and up to 1'),
        (TRUTH, GOOD, ['--unlabelled', 'no'], "`unlabelled` must be one of 'wrong'"),
        (TRUTH, GOOD, ['--figure', 'a.jpg'], '.pdf, .svg or .png'),
        (TRUTH, [], [], 'No pose lies on a labelled object'),
        (*people(2, 2), [], 'Label two or more'),
    ],
)
def test_bad_input_is_refused_by_name(cli, save, labels, poses, flags, message):
    status, text, _ = cli('thresholds', save(labels), save(poses), *flags)
    assert status == 2
    assert message in text


def test_real_cutoffs_hold_on_the_other_half(data):
    truth, poses = (
        load(data / 'coco538/annotations.json'),
        load(data / 'coco538/rle_predictions.json'),
    )

    def half(start):
        images = truth['images'][start::2]
        ids = {each['id'] for each in images}
        labels, own = (
            [r for r in rows if r['image_id'] in ids] for rows in (truth['annotations'], poses)
        )
        labels = {**truth, 'images': images, 'annotations': labels}
        return thresholds(labels, own, nms='mmpose', crop_aspect=1)

    chosen, other = half(0), half(1)._found.cutoffs
    points, document = other.points, chosen.to_dict()
    passes = points.score >= np.array(list(chosen.keypoints.values()), float)[other.keypoint]
    passes &= other.poses.score[points.pose] >= chosen.instance
    right, wrong = np.sum(passes & points.is_right), np.sum(passes & points.is_wrong)
    assert right / (right + wrong) >= 0.93
    assert right / (right + wrong) == pytest.approx(0.95, abs=0.015)
    assert right / points.is_right.sum() == pytest.approx(
        document[document['advised']]['recall'], abs=0.08
    )


@pytest.mark.parametrize('of_tune', [True, False])
def test_postprocess_takes_either_kind_of_settings_from_a_pipe(of_tune):
    tuned = dict(config=dict(nms=dict(type='OKSNMS')), sigmas=[0.05] * 17)
    settings = tuned if of_tune else thresholds(TRUTH, model()).to_dict()
    reading, writing = os.pipe()
    os.write(writing, json.dumps(settings).encode())
    os.close(writing)
    piped = postprocess_results(model(), f'/dev/fd/{reading}')
    os.close(reading)
    assert str(piped) == str(postprocess_results(model(), settings))


def test_keypoints_of_one_name_keep_their_own_cutoffs(tmp_path):
    truth = copy.deepcopy(TRUTH)
    truth['categories'][0]['keypoints'][:4] = ['corner'] * 4
    thresholds(truth, model(), sigmas=COCO_PERSON.sigmas).write_json(tmp_path / 'cutoffs.json')
    stored = load(tmp_path / 'cutoffs.json')['keypoints'][:4]
    assert [each['name'] for each in stored] == ['corner', 'corner_2', 'corner_3', 'corner_4']
    assert [each['threshold'] for each in stored] == pytest.approx(BORDERS[:4], abs=0.03)
    report = diagnose(truth, model(), sigmas=COCO_PERSON.sigmas, cutoff=tmp_path / 'cutoffs.json')
    assert len(set(report.to_dict()['settings']['cutoff'][:4])) == 4
