"""`diff` is a gate for releases: what it calls the same must be so for an application."""

import numpy as np
import planting as plant
import pytest
from helpers import inputs_of, words

from oks_plugin import diff
from oks_plugin.metrics.evaluation import evaluate

SOUND = plant.synthetic(200).planted((plant.duplicate, 0.3), (plant.blur_scores, 0.5))


def some(model, share, shape=None):
    return model.rng.random(shape or len(model.score)) < share


def scale_keypoint_scores(model, factor):
    model.confidence = model.confidence * factor


def lower_keypoint_scores(model, size):
    model.confidence = (model.confidence - size * some(model, size, model.confidence.shape)).clip(0)


def shuffle_keypoint_scores(model, share):
    rows = some(model, share)
    model.confidence[rows] = model.rng.random(model.confidence[rows].shape)


def change_category(model, share):
    model.category[some(model, share)] = 2


def lose_nose(model, share):
    model.points[some(model, share), 0] = np.nan


def zero_nose(model, share):
    rows = some(model, share)
    model.points[rows, 0], model.confidence[rows, 0] = 0, 0


def move_wrists(model, share):
    model.points[some(model, share), 9:11] += 60


def scatter_points(model, share):
    model.points[some(model, share / 5, model.confidence.shape)] += 25


def add_noise(model, size):
    model.points += model.rng.normal(0, 4 * size, model.points.shape)


def shift(model, size):
    model.points += 3 * size


def rescore_some(model, share):
    rows = some(model, share)
    model.score[rows] = model.rng.permutation(model.score[rows])


def round_scores(model, size):
    model.score = (model.score / size).round() * size


def keep(model, rows):
    for name in ('points', 'confidence', 'box', 'score', 'image', 'category', 'box_score'):
        setattr(model, name, getattr(model, name)[rows])


def drop_poses(model, share):
    keep(model, ~some(model, share / 2))


def raise_threshold(model, share):
    keep(model, model.score >= np.quantile(model.score, share / 2))


BREAKS = [
    *(lower_keypoint_scores, shuffle_keypoint_scores, lose_nose, zero_nose, move_wrists),
    *(scatter_points, add_noise, shift, rescore_some, round_scores, drop_poses, raise_threshold),
    plant.tie,
]


def ap_of(model):
    return evaluate(*inputs_of(model.truth, model.results)).baseline.ap


@pytest.mark.parametrize('seed', range(4))
def test_it_never_says_the_same_where_ap_or_the_drawn_keypoints_change(seed):
    rng = np.random.default_rng(seed)
    sound = plant.synthetic(100 + 20 * seed, seed).planted((plant.duplicate, 0.2 * seed))
    sound.confidence -= 0.1 * seed
    before, verdicts = ap_of(sound), []
    for fault in BREAKS * 3:
        broken = sound.planted((fault, 10 ** rng.uniform(-2.7, 0)))
        verdicts.append(diff(sound.results, broken.results).same)
        if verdicts[-1]:
            assert abs(ap_of(broken) - before) < 0.02, fault
        if verdicts[-1] and len(broken.score) == len(sound.score):
            drawn, now = (each.confidence >= 0.3 for each in (sound, broken))
            assert np.sum(drawn != now) < 0.1 * drawn.sum(), fault
    assert 0.15 < np.mean(verdicts) < 0.7


@pytest.mark.parametrize(
    'fault, size, said',
    [
        (scale_keypoint_scores, 0, 'Keypoint scores changed'),
        (scale_keypoint_scores, 1 / 255, 'Keypoint scores changed'),
        (scale_keypoint_scores, np.nan, 'Keypoint scores changed'),
        (change_category, 1, 'poses have another class'),
        (lose_nose, 0.45, 'have a position in only one file, in keypoint_0'),
        (zero_nose, 0.25, 'have a position in only one file, in keypoint_0'),
        (move_wrists, 0.4, 'by up to 85 px, in keypoint_'),
        (shift, 0.2, 'B is shifted by (+0.6, +0.6) px'),
        (plant.scale_image, 1, 'B is stretched by +100.0% in x and +100.0% in y'),
        (plant.letterbox, 320, 'by another amount in each image'),
        (plant.exchange_x_and_y, 0, 'x and y are exchanged'),
    ],
)
def test_a_broken_export_differs_and_loses_no_pose(fault, size, said):
    result = diff(SOUND.results, SOUND.planted((fault, size)).results)
    assert not result.same
    assert len(result.explanations) == 1
    assert said in words(result)
    assert result.to_dict()['unpaired'] == dict(a=0, b=0)


def test_coordinates_from_0_to_1_are_held_to_a_thousandth():
    normalised = SOUND.planted((plant.resize, 1))
    assert not diff(normalised.results, normalised.planted((plant.reorder, 3)).results).same
    assert not diff(normalised.results, normalised.planted((add_noise, 0.005)).results).same
    assert diff(normalised.results, normalised.planted((add_noise, 0.00002)).results).same


def test_one_huge_score_does_not_excuse_lost_poses():
    a = SOUND.results
    a[0]['score'] = 50
    assert 'Poses are lost' in words(diff(a, a[::2]))


def test_equal_poses_in_two_classes_may_come_in_any_order():
    a = [{**each, 'category_id': category} for each in SOUND.results for category in (1, 2)]
    assert diff(a, a[::-1]).same


def test_a_keypoint_far_off_neither_loses_its_pose_nor_hides_it():
    broken = SOUND.planted()
    broken.points[7, 3] += 5_000
    document = diff(SOUND.results, broken.results[:-1]).to_dict()
    assert document['unpaired'] == dict(a=1, b=0)
    far = next(each for each in document['images'] if each['largest_distance'] > 5_000)
    assert far['difference'] == pytest.approx(1 / 17, abs=1e-3)


def test_one_keypoint_of_a_long_skeleton_that_is_a_little_off_counts():
    points = np.random.default_rng(0).uniform(0, 300, (40, 133, 2))
    moved = points + 1.5 * (np.arange(133) == 5)[:, None]
    a, b = (
        [
            dict(image_id=i, score=1, keypoints=np.c_[p, [1] * 133].tolist())
            for i, p in enumerate(each)
        ]
        for each in (points, moved)
    )
    assert [each.code for each in diff(a, b).explanations] == ['keypoints-moved']


def test_thousands_of_overlapping_poses_are_paired():
    crowd = plant.synthetic(3_000, per_image=1)
    crowd.image[:] = 1
    result = diff(crowd.results, crowd.planted((add_noise, 0.05)).results[::-1])
    assert (result.same, result.to_dict()['paired']) == (True, 3_000)
