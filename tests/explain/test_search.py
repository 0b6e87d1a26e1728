"""The rules that all explanations share, and how they are shown."""

import json
import shlex
from dataclasses import asdict, replace

import numpy as np
import planting as plant
import pytest
from helpers import codes, inputs_of, words

from oks_plugin import diagnose, tune
from oks_plugin.cli import main
from oks_plugin.explain import search as attempts
from oks_plugin.explain.detectors import DETECTORS, crop_mapping, poses_alike
from oks_plugin.explain.hypothesis import Detector, Hypothesis
from oks_plugin.explain.proof import measure
from oks_plugin.explain.sampling import case_of_ap
from oks_plugin.explain.search import Search
from oks_plugin.formats.input_options import InputOptions
from oks_plugin.inputs.sequence import WITHOUT_NMS, read_inputs
from oks_plugin.metrics.significance import is_share_above

SOUND = plant.synthetic(120)


def case_of(model, **options):
    inputs = read_inputs(model.truth, [model.results], InputOptions(**options), WITHOUT_NMS)
    return case_of_ap(inputs.truth, inputs.predictions[0])


def in_videos(model, count):
    images = [{**each, 'video': each['id'] % count} for each in model.truth['images']]
    return replace(model, truth={**model.truth, 'images': images})


def test_a_repair_that_only_learns_its_images_by_heart_wins_nothing():
    def repair(case, images):
        paired = case.paired.on(images)
        points = case.poses.points
        points[paired.poses.position] = paired.labels
        return lambda case: replace(case, poses=case.poses.with_points(points))

    hypothesis = Hypothesis('gain', '', repair=repair, parameters=1)
    assert measure(case_of(SOUND), hypothesis, tried=1) is None
    assert measure(case_of(SOUND), replace(hypothesis, parameters=0), tried=1).proof.gain > 0.1


def test_the_more_hypotheses_are_tried_the_surer_one_must_be():
    case = case_of(SOUND.planted((plant.shift, 1)))
    (hypothesis,) = crop_mapping.CROP_MAPPING(case)
    hypothesis = replace(hypothesis, is_bias=False)
    assert measure(case, hypothesis, tried=1) is not None
    assert measure(case, hypothesis, tried=10**9) is None


def test_on_few_videos_a_large_gain_must_hurt_none():
    model = in_videos(SOUND, 3).planted((plant.shift, 6))
    assert model.diagnose().explanations[0].code == 'crop-mapping'
    of_one = model.image % 3 == 0
    model.points[of_one] = SOUND.points[of_one]
    assert 'crop-mapping' not in [each.code for each in model.diagnose().explanations]


def test_one_image_cannot_hold_anything_out():
    model = plant.synthetic(12, per_image=12).planted((plant.shift, 40))
    first = model.diagnose().explanations[0]
    assert (first.code, first.basis, first.interval) == ('crop-mapping', 'upper_bound', None)


@pytest.mark.parametrize('count, per_image', [(6_000, 2), (3_000, 600)])
def test_a_large_set_is_sampled_and_its_fault_still_found(count, per_image):
    model = plant.synthetic(count, per_image=per_image).planted((plant.shift, 4))
    case = case_of(model, max_dets=per_image)
    assert 500 <= len(case.labels) <= 1_600
    (found,) = (
        Search(case, attempts.Attempts())
        .run([each for each in DETECTORS if not each.is_costly])
        .conclusions
    )
    assert (found.detector.code, found.kind) == ('crop-mapping', 'fault')
    assert found.hypothesis.evidence['x'] == pytest.approx(4, abs=0.1)


def test_a_detector_that_fails_is_named_and_the_others_go_on(monkeypatch):
    monkeypatch.setattr(attempts, '_SURVIVED', (Exception,))
    monkeypatch.setitem(vars(poses_alike.POSES_ALIKE), 'detect', lambda case: 1 / 0)
    report = SOUND.planted((plant.shift, 4)).diagnose()
    assert words(report).count('Could not look for poses-alike (ZeroDivisionError') == 1
    assert 'explanation-failed' in codes(report)
    assert report.explanations[0].code == 'crop-mapping'


def test_the_first_screen_has_three_and_the_json_all(tmp_path):
    faults = (plant.shift, 3), (plant.exchange, [9, 10]), (plant.zero, [16]), (plant.tie, 1)
    report = plant.synthetic().planted(*faults).diagnose()
    assert [each.kind for each in report.explanations] == ['fault'] * 4
    assert str(report).count('Fault:') == 3
    as_json = json.loads(json.dumps([asdict(each) for each in report.explanations], default=float))
    assert report.to_dict()['explanations'] == as_json
    report.write_html(tmp_path / 'page.html')
    first, more = (tmp_path / 'page.html').read_text('utf-8').split('<summary>1 more</summary>')
    assert (first.count('<b>Fault.</b>'), more.count('<b>Fault.</b>')) == (3, 1)


def test_tune_warns_of_a_fault_that_it_would_patch():
    model = plant.synthetic(40).planted((plant.shift, 6))
    assert 'poses-shifted' in codes(tune(model.truth, model.results), 'warning')


def test_the_next_step_can_be_pasted_and_no_shared_output_has_its_paths(save, capsys, tmp_path):
    model = SOUND.planted((plant.duplicate, 0.5))
    files = save(model.truth, "it's labels.json"), save(model.results, '$poses.json')
    options = dict(sigmas=dict(nose=0.05), use_area=False, max_dets=30, cutoff=0.5)
    report = diagnose(*files, **options)
    (line,) = [each for each in str(report).splitlines() if each.startswith('Run:')]
    program, *arguments = shlex.split(line[len('Run:') :])
    assert (program, main(arguments)) == ('oks-plugin', 0)
    del options['cutoff']
    assert str(tune(*files, **options)) == capsys.readouterr().out.strip('\n')

    report.write_html(tmp_path / 'page.html')
    for text in (json.dumps(report.to_dict()), (tmp_path / 'page.html').read_text('utf-8')):
        assert 'oks-plugin tune ANN PRED' in text
        assert str(tmp_path) not in text


def test_a_fault_comes_before_any_tuning(save):
    model = SOUND.planted((plant.duplicate, 0.5), (plant.shift, 5))
    report = diagnose(save(model.truth), save(model.results))
    assert [each.code for each in report.explanations] == ['crop-mapping', 'postprocessing']
    assert 'oks-plugin tune' not in str(report)


@pytest.mark.parametrize('damage', [np.nan, np.inf, 1e300, 0, -1e12])
def test_damaged_numbers_stop_no_detector(damage):
    model = plant.synthetic(40)
    for values in (model.points, model.box, model.confidence):
        values[model.rng.random(values.shape) < 0.1] = damage
    assert 'explanation-failed' not in codes(model.diagnose())


def test_of_two_that_win_about_the_same_the_simpler_is_told():
    case = case_of(SOUND.planted((plant.shift, 4)))

    def undoing(pixels, parameters):
        def edit(case):
            return case.edited(lambda poses: poses.with_points(poses.points - pixels * (1 - 0.5j)))

        hypothesis = Hypothesis('fault', '', repair=lambda *_: edit, parameters=parameters)
        return Detector(f'{parameters} parameters', lambda _: [hypothesis])

    first = Search(case, attempts.Attempts()).run([undoing(4, 30), undoing(3.2, 2)]).conclusions[0]
    assert first.detector.code == '2 parameters'


def test_an_offset_that_the_score_cannot_show_is_proven_in_pixels():
    model = plant.synthetic(120, noise=0.002).planted((plant.shift, 0.5))
    (found,) = model.diagnose().explanations
    assert (found.code, found.measure) == ('crop-mapping', 'pixel_error')
    assert found.gain > 0.2


def test_an_offset_is_fitted_on_the_training_frames_where_there_are_any():
    case, training = (case_of(SOUND.planted((plant.shift, pixels))) for pixels in (4, -4))
    (hypothesis,) = crop_mapping.CROP_MAPPING(case)
    assert measure(replace(case, training=case), hypothesis, tried=1) is not None
    assert measure(replace(case, training=training), hypothesis, tried=1) is None


def test_one_videos_habit_is_no_law():
    truth = in_videos(SOUND, 4).truth
    units = inputs_of(truth)[0].units
    image, of_one = np.arange(60).repeat(17), np.arange(60).repeat(17) % 4 == 0
    assert not is_share_above(of_one, 1, image, units, 0.1)
    assert is_share_above(np.arange(60 * 17) % 4 == 0, 1, image, units, 0.1)
