"""Advice follows from what was measured."""

import copy

import numpy as np
import pytest
from helpers import people, points_of, words
from oks_plugin.render.advice import _on_score

from oks_plugin import diagnose
from oks_plugin.model.skeleton import COCO_PERSON

TRUTH, RESULTS = people(60, 2, noise=0.2)


def advice(change, truth=TRUTH, **options):
    """What the log says to try, once `change(pose, its keypoints, its number)` has been made."""
    results = []
    for i, pose in enumerate(copy.deepcopy(RESULTS)):
        points = points_of(pose)
        copies = change(pose, points, i)
        results += [
            {**pose, 'keypoints': points.ravel().tolist(), **each}
            for each in ([{}] if copies is None else copies)
        ]
    return words(str(diagnose(truth, results, **options)).split('\n\n')[0])


def moved(keypoints, by, where=lambda i: True):
    def change(pose, points, i):
        points[keypoints] += np.multiply(by, [(-1) ** (i // 2), 1, 1]) * where(i)

    return change


def test_misses_name_their_keypoints_and_where_they_gather():
    far = [0, 600, 0]
    assert 'Worst in left_wrist and right_ankle. Add training data' in advice(moved([9, 16], far))
    truth = copy.deepcopy(TRUTH)
    for each in truth['annotations']:
        each['keypoints'][29], each['site'] = 1, 'barn' if each['id'] <= 20 else 'field'
    assert '100% is on occluded keypoints (6% of all). Add occlusion' in advice(
        moved([9], far), truth
    )
    text = advice(moved([8], far, lambda i: i < 20), truth, slice_by='site')
    assert "100% is on site 'barn' (33% of all). Label more data of that kind." in text


def test_misses_without_a_position_point_to_the_threshold():
    assert '100% have no position at all' in advice(lambda pose, points, i: points[:5].fill(0))


def test_inversions_tell_whole_poses_from_limbs():
    def exchange(keypoints):
        return lambda pose, points, i: points.__setitem__(
            keypoints, points[COCO_PERSON.mirror[keypoints]] if i % 3 == 0 else points[keypoints]
        )

    assert 'Mostly whole poses' in advice(exchange(np.arange(5, 17)))
    assert 'Mostly single limbs' in advice(exchange(np.arange(13, 17)))


def test_jitter_points_to_an_offset_only_if_there_is_one():
    assert 'Take off the offset first' in advice(moved(slice(17), [0, 5, 0]))
    assert 'Typically 11.' in advice(moved(slice(5, 11), [11, 0, 0]))


def test_undetected_objects_point_to_the_stage_that_lost_them():
    assert '15 of 15 were lost at the detector' in advice(
        lambda pose, points, i: [] if i % 4 == 0 else None
    )
    assert '15 of 15 were lost at the network' in advice(
        moved(slice(None), [0, 600, 0], lambda i: i % 4 == 0)
    )
    assert '30 of 30 were lost at the detection limit' in advice(lambda *_: None, max_dets=1)


def test_duplicates_and_background_are_counted():
    assert '60 extra poses on 30 objects' in advice(
        lambda pose, points, i: [{}] * (1 + 2 * (i % 2))
    )
    stray = dict(keypoints=[5000, 5000, 1] * 17, score=2)
    assert '30 of them score above the typical' in advice(
        lambda pose, points, i: [{}, stray][: 1 + i % 2]
    )


def test_a_warning_that_explains_the_loss_comes_first_and_replaces_the_advice():
    text = advice(
        lambda pose, points, i: points.__setitem__(slice(None), np.roll(points, 3, axis=0))
    )
    assert (
        text.index("order of the predictions' keypoints")
        < text.index('Largest loss')
        < text.index('The warning above')
    )


@pytest.mark.parametrize(
    'score_of_worse, expected',
    [(0.9, 'at a rank correlation of -0.'), (0.5, 'All poses have one score')],
)
def test_scores_are_held_against_the_poses_quality(score_of_worse, expected):
    truth, results = people(60, 2, noise=0.2)
    rng = np.random.default_rng(0)
    for i, pose in enumerate(results):
        points, is_worse = points_of(pose), i < 20
        points[:, :2] += rng.normal(0, 6, (17, 2)) * is_worse
        pose.update(keypoints=points.ravel().tolist(), score=score_of_worse if is_worse else 0.5)
    assert expected in _on_score(diagnose(truth, results)._content.diagnosis)


def test_a_diverged_model_is_called_so():
    assert 'the model has diverged' in advice(lambda pose, points, i: points[:6, :2].fill(np.nan))


@pytest.mark.parametrize('share, is_box', [(1, True), (0.5, False)])
def test_an_area_that_is_the_box_is_told(share, is_box):
    labels = [{**a, 'area': share * a['bbox'][2] * a['bbox'][3]} for a in TRUTH['annotations']]
    text = words(diagnose({**TRUTH, 'annotations': labels}, RESULTS))
    assert ('`area` is the box itself' in text) == is_box
