import numpy as np
import pytest
from helpers import annotation, dataset, figure, inputs_of, load, result, run_of

from oks_plugin import diagnose
from oks_plugin.diagnosis.classes import classify
from oks_plugin.diagnosis.definitions import ErrorDefinitions
from oks_plugin.metrics.similarity import Pairs


def spell(labels):
    return [''.join(row) for row in np.array(list('gjism-'))[labels]]


@pytest.mark.parametrize('swap_scale', ['target', 'own'])
def test_placed_keypoints_come_back_in_their_classes(data, swap_scale):
    folder = data / 'stick_figures/classes'
    truth, poses = inputs_of(folder / 'annotations.json', folder / 'predictions.json')
    expected = load(folder / 'expected.json')
    rows = [truth.annotations.ids.tolist().index(each['annotation_id']) for each in expected]
    pairs = Pairs(np.arange(len(rows)), np.array(rows), np.zeros(len(rows)))
    classes = classify(
        poses, truth.annotations, pairs, truth.skeleton, ErrorDefinitions(swap_scale=swap_scale)
    )
    assert spell(classes.label) == [each['labels'] for each in expected]
    assert classes.counts.sum() == 2040


@pytest.mark.parametrize('swap_scale', ['target', 'own'])
def test_ap_after_each_correction(data, swap_scale):
    folder = data / 'stick_figures/corrections'
    expected = load(folder / 'expected.json')[swap_scale]
    files = folder / 'annotations.json', folder / 'predictions.json'
    report = diagnose(*files, association='best', oracle_nms=False, swap_scale=swap_scale)
    assert report.counts == expected['counts']
    assert report.baseline[[0, 5, 9]] == pytest.approx(expected['baseline'], abs=1e-9)
    for kind in ('alone', 'cumulative'):
        for step, ap in expected[kind].items():
            assert getattr(report, kind)[step][[0, 5, 9]] == pytest.approx(ap, abs=1e-9)


@pytest.mark.parametrize('keep_unconfident', [True, False])
def test_the_coco_analyze_rule_gives_that_tools_output(data, keep_unconfident):
    expected = load(data / 'coco538/rle_coco_analyze.json')
    results = load(data / 'coco538/rle_predictions.json')
    # That tool keeps 11 poses without a keypoint score above 0, which the official AP drops.
    # With them the curves are the same; without them the mean AP moves by less than 1e-6.
    for each in results if keep_unconfident else ():
        each['keypoints'][2] += 1
    report = diagnose(data / 'coco538/annotations.json', results, rule='coco-analyze')
    diagnosis = report._content.diagnosis

    pairs, evaluation = diagnosis.classes.pairs, diagnosis.evaluation
    found = zip(
        evaluation.predictions.position[pairs.prediction],
        evaluation.annotations.ids[pairs.annotation],
        spell(diagnosis.classes.label),
    )
    assert set(found) == {
        (p['index'], p['annotation_id'], p['labels']) for p in expected['predictions']
    }
    assert diagnosis.counts == expected['counts']
    curves = [(report.baseline, expected['baseline'])]
    for kind in ('alone', 'cumulative'):
        curves += [(getattr(report, kind)[step], ap) for step, ap in expected[kind].items()]
    for ours, theirs in curves:
        assert ours.mean() == pytest.approx(np.mean(theirs), abs=1e-6)
        assert not keep_unconfident or ours == pytest.approx(theirs, abs=1e-12)


def test_a_scene_with_a_duplicate_a_background_pose_and_an_undetected_person():
    a, b, c, nowhere = figure(0), figure(300), figure(600), figure(300, 600)
    truth = dataset([annotation(a, 1), annotation(b, 2), annotation(c, 3)])
    results = [result(nowhere, 0.9), result(a, 0.8), result(a, 0.7), result(b, 0.6)]
    report = diagnose(truth, results, oracle_nms=False)

    # Recall 1/3 covers 34 of the 101 points, and 2/3 another 33.
    baseline = 67 / 2 / 101
    alone = dict(
        miss=baseline,
        swap=baseline,
        inversion=baseline,
        jitter=baseline,
        score=(34 + 33 * 2 / 3) / 101,  # a, a, b, nowhere
        duplicate=67 * 2 / 3 / 101,  # nowhere, a, b
        background=(34 + 33 * 2 / 3) / 101,  # a, a, b
        undetected=1 / 2,
    )
    assert report.metrics['AP'] == pytest.approx(baseline)
    for step, ap in alone.items():
        assert report.metrics[f'gain_{step}'] == pytest.approx(ap - baseline)
    after = [ap.mean() for ap in report.cumulative.values()]
    assert after == pytest.approx([baseline] * 4 + [alone['score'], 67 / 101, 67 / 101, 1])
    assert baseline + np.diff([baseline, *after]).sum() + report.to_dict()[
        'remainder'
    ] == pytest.approx(1)
    assert report.to_dict()['instance_counts'] == dict(
        misranked_at_50=0, second_match_at_50=1, far_from_labels_at_50=1, far_from_poses_at_50=1
    )
    # Oracle NMS moves the duplicate behind b.
    assert diagnose(truth, results).alone['score'] == pytest.approx(67 / 101)


def test_a_scoring_error_is_a_better_pose_with_a_lower_score():
    truth = dataset([annotation(figure(), 1)])
    for scores, errors in (((0.9, 0.5), 0), ((0.5, 0.9), 1)):
        results = [result(figure(), scores[0]), result(figure(55), scores[1])]
        assert run_of(truth, results).diagnosis.gains.instance_counts['misranked_at_50'] == errors


def test_placeholders_are_counted_apart():
    pose = result(figure())
    pose['keypoints'][:6] = [0, 0, 0, 900, 900, 0]
    document = diagnose(dataset([annotation(figure(), 1)]), [pose]).to_dict()
    assert (document['counts']['miss'], document['placeholder_misses']) == (2, 1)
