"""Where the rest of the loss lies. Nothing is prescribed for it."""

import copy

import numpy as np
import planting as plant
import pytest
from helpers import codes, people, points_of, words

from oks_plugin import diagnose
from oks_plugin.explain.detectors.training import describe
from oks_plugin.explain.explainer import in_order
from oks_plugin.explain.hypothesis import Conclusion, Hypothesis, Proof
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


def told(report, cause):
    """Whether or not the search would get to it."""
    content = report._content
    (found,) = describe(content.diagnosis, content.case(), [cause])
    return in_words(found, Origin(''), content.diagnosis.units, 'AP')


def moved(keypoints, by, where=lambda i: True):
    def change(pose, points, i):
        points[keypoints] += np.multiply(by, [(-1) ** (i // 2), 1, 1]) * where(i)

    return change


@pytest.mark.parametrize('noise', [0.03, 0.08, 0.15])
def test_a_weak_model_is_prescribed_nothing(noise):
    report = plant.synthetic(200, noise=noise).diagnose()
    rest = [each for each in report.explanations if each.kind == 'training']
    assert rest
    assert not any(each.fix or each.cfg_options for each in rest)
    assert 'Checked: No cause was found.' in words(report)


def test_a_loss_that_gathers_has_a_bound_that_perfect_keypoints_reach():
    truth, change = copy.deepcopy(TRUTH), moved([9], [0, 600, 0], lambda i: i % 3 == 0)
    for each in truth['annotations']:
        each['keypoints'][29] = 1
    report = report_after(change, truth)
    miss = told(report, 'miss')
    assert '100% of the loss is on occluded keypoints (6% of all).' in miss.message
    assert 'would win at most' in miss.message
    assert miss.keypoints == ['left_wrist']
    assert miss.gain == pytest.approx(1 - report.metrics['AP'])


def test_a_users_field_can_be_where_the_loss_gathers():
    truth = copy.deepcopy(TRUTH)
    for each in truth['annotations']:
        each['site'] = '{barn}' if each['id'] <= 20 else 'field'
    report = report_after(moved([8], [0, 600, 0], lambda i: i < 20), truth, slice_by='site')
    assert "100% of the loss is on site '{barn}' (33% of all)." in told(report, 'miss').message


def test_misses_without_a_position_are_counted():
    report = report_after(lambda pose, points, i: points[: 5 * (i % 2)].fill(0))
    assert '100% of those have no position' in told(report, 'miss').message


@pytest.mark.parametrize('first, kind', [(5, 'whole poses'), (13, 'single limbs')])
def test_inversions_tell_whole_poses_from_limbs(first, kind):
    def exchange(pose, points, i):
        points[first:] = points[COCO_PERSON.mirror[first:]] if i % 3 == 0 else points[first:]

    assert f'mostly in {kind}' in told(report_after(exchange), 'inversion').message


def test_jitter_is_put_down_to_the_model_only_without_an_offset():
    assert 'Jitter:' not in words(report_after(moved(slice(17), [0, 5, 0])))
    assert 'typically 11.' in words(report_after(moved(slice(5, 11), [11, 0, 0])))


def test_undetected_objects_point_to_the_stage_that_lost_them():
    for reason, report in {
        '15 of 15 are objects with a box, but a pose too far off': report_after(
            moved(slice(None), [0, 600, 0], lambda i: i % 4 == 0)
        ),
        '30 of 30 are objects beyond the limit': report_after(lambda *_: None, max_dets=1),
        '15 of 15 are objects with no pose or box near': report_after(
            lambda pose, points, i: [] if i % 4 == 0 else None
        ),
    }.items():
        assert reason in told(report, 'undetected').message


def test_duplicates_and_background_are_counted():
    report = report_after(lambda pose, points, i: [{}] * (1 + 2 * (i % 2)))
    assert 'Extra poses: 60, on 30 of the objects' in told(report, 'duplicate').message
    stray = dict(keypoints=[5000, 5000, 1] * 17, score=2)
    report = report_after(lambda pose, points, i: [{}, stray][: 1 + i % 2])
    assert '30 such poses score above the typical' in told(report, 'background').message


def test_a_warning_that_may_explain_the_loss_replaces_the_rest():
    report = report_after(lambda pose, points, i: [] if i % 6 < 2 else None)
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
    assert expected in told(diagnose(truth, results), 'score').message


def test_a_diverged_model_is_called_so():
    report = report_after(lambda pose, points, i: points[:6, :2].fill(np.nan))
    assert 'The model may have diverged' in words(report)
    assert report.explanations == []


@pytest.mark.parametrize('share, is_box', [(1, True), (0.5, False)])
def test_an_area_that_is_the_box_is_told(share, is_box):
    labels = [{**a, 'area': share * a['bbox'][2] * a['bbox'][3]} for a in TRUTH['annotations']]
    text = words(diagnose({**TRUTH, 'annotations': labels}, RESULTS))
    assert ('`area` is the box itself' in text) == is_box


def test_poses_that_we_dropped_are_not_the_models_errors():
    report = report_after(lambda pose, points, i: points[:, 2].fill(0))
    assert report.explanations == []
    assert 'Kept, as by pycocotools, they give AP 100.0.' in words(report)


def test_the_ceiling_is_told_only_for_sigmas_that_were_measured():
    model = plant.synthetic(200, noise=0.08)
    (ceiling,) = (each for each in model.diagnose().explanations if each.code == 'ceiling')
    assert 75 < ceiling.evidence['ceiling'] < 85
    assert 'ceiling' not in [each.code for each in model.diagnose(sigmas=0.07).explanations]


@pytest.mark.parametrize(
    'loss, expected',
    [
        (0.2, ['fault', 'large', 'small', 'miss', 'ceiling']),
        (0.5, ['fault', 'large', 'miss', 'small', 'ceiling']),
    ],
)
def test_gains_go_from_the_largest_and_a_small_one_not_above_a_large_loss(loss, expected):
    def found(name, kind, gain=0):
        return Conclusion(Hypothesis(kind, name), kind, Proof('AP', 0.5, gain, None, 'rerun', 9))

    given = [found('small', 'gain', 0.02), found('miss', 'training'), found('large', 'gain', 0.1)]
    given += [found('ceiling', 'training'), found('fault', 'fault')]
    assert [each.hypothesis.seen for each in in_order(given, loss)] == expected
