"""A planted fault is the first explanation, and wins what undoing it really does."""

from functools import lru_cache

import numpy as np
import planting as plant
import pytest
from helpers import load, words

from oks_plugin import check, diagnose_pck
from oks_plugin.formats.input_options import InputOptions
from oks_plugin.inputs.sequence import read_inputs
from oks_plugin.postprocess.choice import Postprocessing
from oks_plugin.structures.skeleton import COCO_PERSON

ALL, WRISTS, LEGS = slice(None), [9, 10], slice(11, 17)
# Each fault, its code and kind, and its mild and its strong size.
FAULTS = [
    (plant.shift, 'crop-mapping', 'fault', 2, 30),
    (plant.shift_in_crop, 'crop-mapping', 'fault', 0.01, 0.05),
    (plant.stretch_from_corner, 'crop-mapping', 'fault', 0.02, 0.1),
    (plant.stretch_from_centre, 'crop-mapping', 'fault', 0.08, -0.4),
    (plant.scale_image, 'crop-mapping', 'fault', 0.008, 0.5),
    (plant.bias, 'keypoint-bias', 'gain', 0.04, 0.1),
    (plant.collapse, 'pairs-collapsed', 'fault', WRISTS, ALL),
    (plant.exchange, 'pairs-exchanged', 'fault', WRISTS, ALL),
    (plant.zero, 'keypoint-unlearned', 'fault', [9], LEGS),
    (plant.unlearn, 'keypoint-unlearned', 'fault', [9], LEGS),
    (plant.heatmap, 'coarse-output', 'fault', 32, 12),
    (plant.round_to, 'coarse-output', 'fault', 4, 12),
    (plant.tighten, 'outside-crop', 'fault', 0.6, 0.4),
    (plant.tie, 'scoring', 'fault', 0.85, 1),
    (plant.blur_scores, 'scoring', 'gain', 1, 10),
    (plant.duplicate, 'postprocessing', 'gain', 0.2, 1),
]
GROSS = [
    (plant.resize, 1, 'poses-normalised', 'normalised to 0..1'),
    (plant.resize, 256, 'poses-scaled', 'resized to 256 x 256'),
    (plant.letterbox, 320, 'poses-scaled', 'letterboxed to 320 x 320'),
    (plant.leave_in_crop, 192, 'poses-scaled', 'were not mapped back'),
    (plant.mirror_image, None, 'poses-scaled', 'mirrored image'),
    (plant.exchange_x_and_y, None, 'xy-exchanged', 'x and y exchanged'),
    (plant.reorder, 3, 'keypoint-order', 'keypoints[[3, 4, 5'),
]


@lru_cache
def real_model(folder):
    """It has the poses that AP counts. Any lower limit on them would be a fault of its own."""
    truth, results = (load(folder / name) for name in ('annotations.json', 'rle_predictions.json'))
    inputs = read_inputs(truth, [results], InputOptions(), Postprocessing('mmpose'))
    kept = inputs.predictions[0].poses.best_in_groups(None, 20).position
    return plant.Model.of(truth, [results[i] for i in kept])


@pytest.fixture(
    scope='module', params=['synthetic', pytest.param('coco538', marks=pytest.mark.exhaustive)]
)
def sound(request):
    """A model without a fault, and its AP."""
    is_real = request.param == 'coco538'
    model = (
        real_model(request.getfixturevalue('data') / 'coco538') if is_real else plant.synthetic()
    )
    return model, model.diagnose().metrics['AP']


def assert_first(report, code, kind, sound_score, key='AP'):
    first = report.explanations[0]
    assert (first.code, first.kind, first.measure) == (code, kind, key)
    assert first.interval[0] <= sound_score - report.metrics[key] <= first.interval[1]


@pytest.mark.parametrize(
    'fault, code, kind, size',
    [
        pytest.param(fault, code, kind, size, id=f'{fault.__name__}-{name}')
        for fault, code, kind, *sizes in FAULTS
        for name, size in zip(('mild', 'strong'), sizes)
    ],
)
def test_a_fault_comes_first_with_its_true_gain(sound, fault, code, kind, size):
    report = sound[0].planted((fault, size)).diagnose()
    assert_first(report, code, kind, sound[1])
    assert [each.kind for each in report.explanations[1:]].count('fault') == 0
    assert kind != 'fault' or 'training' not in [each.kind for each in report.explanations]


@pytest.mark.parametrize('fault, size, finding, seen', GROSS, ids=[each[3] for each in GROSS])
def test_a_gross_fault_is_named_once_and_keeps_its_finding(sound, fault, size, finding, seen):
    model = sound[0].planted((fault, size))
    report = model.diagnose()
    code = 'pairs-exchanged' if fault is plant.reorder else 'crop-mapping'
    assert_first(report, code, 'fault', sound[1])
    assert words(report).count(seen) == 1
    for result in (report, check(model.truth, model.results)):
        assert seen in next(each.message for each in result.findings if each.code == finding)


@pytest.mark.parametrize(
    'faults, codes',
    [
        ([(plant.shift, 40), (plant.exchange, ALL)], {'crop-mapping', 'pairs-exchanged'}),
        ([(plant.shift, 3), (plant.zero, [9])], {'crop-mapping', 'keypoint-unlearned'}),
        ([(plant.shift, 3), (plant.bias, 0.06)], {'crop-mapping', 'keypoint-bias'}),
        ([(plant.collapse, WRISTS), (plant.tie, 1)], {'pairs-collapsed', 'scoring'}),
        ([(plant.heatmap, 20), (plant.shift_in_crop, 0.02)], {'coarse-output', 'crop-mapping'}),
    ],
)
def test_two_faults_are_both_told(sound, faults, codes):
    assert {each.code for each in sound[0].planted(*faults).diagnose().explanations[:2]} == codes


@pytest.mark.parametrize(
    'fault, size, code',
    [
        (plant.one_pose, 0, 'poses-alike'),
        (plant.one_pose, 0.01, 'poses-alike'),
        (plant.randomise, None, 'no-signal'),
    ],
)
def test_useless_poses_get_no_other_reason(sound, fault, size, code):
    report = sound[0].planted((fault, size)).diagnose()
    assert [(each.code, each.kind, each.gain) for each in report.explanations] == [
        (code, 'fault', None)
    ]
    assert [each.code for each in report.findings if each.level != 'note'] == []


def with_categories(model):
    """Three, by the image, so that a sound model has them all right."""
    labels = [{**a, 'category_id': a['image_id'] % 3 + 1} for a in model.truth['annotations']]
    categories = [{**model.truth['categories'][0], 'id': c, 'name': f'{{{c}}}'} for c in (1, 2, 3)]
    model = model.planted()
    model.truth = {**model.truth, 'annotations': labels, 'categories': categories}
    model.category = model.image % 3 + 1
    return model


@pytest.mark.parametrize('count', [2, 3])
def test_categories_that_are_numbered_otherwise_are_a_fault(sound, count):
    model = with_categories(sound[0])
    report = model.planted((plant.renumber, count)).diagnose()
    assert_first(report, 'class-confused', 'fault', model.diagnose().metrics['AP'])
    assert "most often '{" in report.explanations[0].message


def test_categories_that_are_confused_now_and_then_need_training(sound):
    model = with_categories(sound[0])
    report = model.planted((plant.confuse, 0.2)).diagnose()
    (confused,) = [each for each in report.explanations if each.code == 'class-confused']
    assert (confused.kind, confused.basis) == ('training', 'upper_bound')
    lost = model.diagnose().metrics['AP'] - report.metrics['AP']
    assert confused.interval[0] <= lost <= confused.interval[1]


def as_corners(model):
    model.box[:, 2:] += model.box[:, :2]


def test_boxes_in_another_layout_are_a_fault_only_if_the_crops_were_cut_by_them(sound):
    miswritten = sound[0].planted()
    as_corners(miswritten)
    report = miswritten.diagnose()
    assert 'fault' not in [each.kind for each in report.explanations]
    assert '`bbox` looks like x1, y1, x2, y2' in words(report)

    misread = miswritten.planted((plant.randomise, None)).diagnose()
    assert [each.code for each in misread.explanations] == ['outside-crop']
    assert words(misread).count('x1, y1, x2, y2') == 1


def under_pck(model):
    labels = [each['keypoints'] for each in model.truth['annotations']]
    labels = np.reshape(labels, (-1, 17, 3))[..., :2]
    return diagnose_pck(labels, model.points, model.crop.ravel(), 0.05, COCO_PERSON.names)


@pytest.mark.parametrize(
    'fault, size, code, kind',
    [
        (plant.shift, 5, 'crop-mapping', 'fault'),
        (plant.shift, 300, 'crop-mapping', 'fault'),
        (plant.stretch_from_corner, 0.05, 'crop-mapping', 'fault'),
        (plant.bias, 0.05, 'keypoint-bias', 'gain'),
        (plant.collapse, WRISTS, 'pairs-collapsed', 'fault'),
        (plant.exchange, ALL, 'pairs-exchanged', 'fault'),
        (plant.unlearn, [9], 'keypoint-unlearned', 'fault'),
        (plant.heatmap, 12, 'coarse-output', 'fault'),
    ],
)
def test_the_same_holds_under_pck(fault, size, code, kind):
    model = plant.synthetic(noise=0.05)
    report = under_pck(model.planted((fault, size)))
    assert_first(report, code, kind, under_pck(model).metrics['PCK'], 'PCK')


@pytest.mark.parametrize('threshold', [0.05, 0.2])
def test_what_chance_gives_under_pck_is_no_signal(threshold):
    model = plant.synthetic().planted((plant.randomise, None))
    labels = np.reshape([each['keypoints'] for each in model.truth['annotations']], (-1, 17, 3))
    report = diagnose_pck(labels[..., :2], model.points, model.crop.ravel(), threshold)
    assert [each.code for each in report.explanations] == ['no-signal']
