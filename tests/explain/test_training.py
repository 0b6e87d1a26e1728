"""Advice follows from what was measured."""

import copy

import numpy as np
import pytest
from helpers import codes, people, points_of, words

from oks_plugin import diagnose
from oks_plugin.diagnosis.definitions import CAUSES
from oks_plugin.explain.detectors.training import advise
from oks_plugin.explain.hypothesis import Conclusion
from oks_plugin.inputs.origin import Origin
from oks_plugin.render.explanations import in_words
from oks_plugin.structures.skeleton import COCO_PERSON

TRUTH, RESULTS = people(60, 2, noise=0.2)


def report_after(change, truth=TRUTH, **options):
    """Once `change(pose, its keypoints, its number)` has been made."""
    results = []
    for i, pose in enumerate(copy.deepcopy(RESULTS)):
        points = points_of(pose)
        copies = change(pose, points, i)
        results += [
            {**pose, 'keypoints': points.ravel().tolist(), **each}
            for each in ([{}] if copies is None else copies)
        ]
    return diagnose(truth, results, **options)


def advice(*arguments, **options):
    """The first screen."""
    return words(str(report_after(*arguments, **options)).split('\n\n')[0])


def advice_on(report, cause, **origin):
    """Whether or not the search would get to it."""
    diagnosis, origin = report._content.diagnosis, Origin('', **origin)
    (hypothesis,) = advise(diagnosis, origin, [cause])
    said = in_words(Conclusion(hypothesis, 'training'), origin, diagnosis.units, 'AP')
    return f'{said.message} {said.fix}'


def moved(keypoints, by, where=lambda i: True):
    def change(pose, points, i):
        points[keypoints] += np.multiply(by, [(-1) ** (i // 2), 1, 1]) * where(i)

    return change


def test_misses_name_their_keypoints_and_where_they_gather():
    far, some = [0, 600, 0], lambda i: i % 3 == 0
    text = advice(moved([9, 16], far, some))
    assert 'Worst in left_wrist and right_ankle.' in text
    assert "If the test's preprocessing is the training's, add training data" in text
    truth = copy.deepcopy(TRUTH)
    for each in truth['annotations']:
        each['keypoints'][29], each['site'] = 1, '{barn}' if each['id'] <= 20 else 'field'
    text = advice(moved([9], far, some), truth)
    assert '100% is on occluded keypoints (6% of all).' in text
    assert 'train with more occlusion' in text
    text = advice(moved([8], far, lambda i: i < 20), truth, slice_by='site')
    assert "100% is on site '{barn}' (33% of all)." in text
    assert 'label more data of that kind' in text


def test_misses_without_a_position_point_to_the_threshold():
    report = report_after(lambda pose, points, i: points[: 5 * (i % 2)].fill(0))
    assert '100% have no position' in words(report)
    assert 'Lower `peak_threshold`' in advice_on(report, 'miss', tool='sleap')


def test_inversions_tell_whole_poses_from_limbs():
    def exchange(keypoints):
        return lambda pose, points, i: points.__setitem__(
            keypoints, points[COCO_PERSON.mirror[keypoints]] if i % 3 == 0 else points[keypoints]
        )

    assert 'Mostly whole poses' in advice(exchange(np.arange(5, 17)))
    assert 'Mostly single limbs' in advice(exchange(np.arange(13, 17)))


def test_jitter_is_put_down_to_the_model_only_without_an_offset():
    assert 'Jitter:' not in advice(moved(slice(17), [0, 5, 0]))
    assert 'Jitter: Typically 11.' in advice(moved(slice(5, 11), [11, 0, 0]))


def test_undetected_objects_point_to_the_stage_that_lost_them():
    assert '15 of 15 are objects with a box, but a pose too far off' in advice(
        moved(slice(None), [0, 600, 0], lambda i: i % 4 == 0)
    )
    assert '30 of 30 are objects beyond the limit on poses' in advice(lambda *_: None, max_dets=1)


@pytest.mark.parametrize(
    'origin, fix',
    [
        (dict(tool='mmpose', boxes='detected'), "Lower the detector's score threshold"),
        (dict(tool='mmpose', boxes='none'), "Lower the model's score threshold"),
        (dict(tool='mmpose', boxes='labelled'), 'every labelled box'),
        (dict(tool='yolo', boxes='none'), 'Lower `conf`'),
        (dict(tool='sleap'), 'Lower `peak_threshold`'),
    ],
)
def test_only_a_model_with_a_detector_is_told_of_one(origin, fix):
    report = report_after(lambda pose, points, i: [] if i % 4 == 0 else None)
    text = advice_on(report, 'undetected', **origin)
    assert '15 of 15 are objects with no pose or box near' in text
    assert fix in text
    for cause in CAUSES if origin.get('boxes') != 'detected' else ():
        assert 'detector' not in advice_on(report, cause, **origin)


def test_duplicates_and_background_are_counted():
    report = report_after(lambda pose, points, i: [{}] * (1 + 2 * (i % 2)))
    assert 'Extra poses: 60, on 30 of the objects' in advice_on(report, 'duplicate')
    stray = dict(keypoints=[5000, 5000, 1] * 17, score=2)
    report = report_after(lambda pose, points, i: [{}, stray][: 1 + i % 2])
    assert '30 of them score above the typical' in advice_on(report, 'background')


def test_a_warning_that_may_explain_the_loss_replaces_the_advice():
    report = report_after(lambda pose, points, i: [] if i < 30 else None)
    assert codes(report, 'warning') == ['images-uncovered']
    assert report.explanations == []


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
    assert expected in advice_on(diagnose(truth, results), 'score')


def test_a_diverged_model_is_called_so():
    assert 'The model has diverged' in advice(lambda pose, points, i: points[:6, :2].fill(np.nan))


@pytest.mark.parametrize('share, is_box', [(1, True), (0.5, False)])
def test_an_area_that_is_the_box_is_told(share, is_box):
    labels = [{**a, 'area': share * a['bbox'][2] * a['bbox'][3]} for a in TRUTH['annotations']]
    text = words(diagnose({**TRUTH, 'annotations': labels}, RESULTS))
    assert ('`area` is the box itself' in text) == is_box


def test_poses_that_are_all_dropped_get_no_advice_to_train():
    report = report_after(lambda pose, points, i: points[:, 2].fill(0))
    assert [each.code for each in report.explanations] == ['no-signal']
