"""The search for wrong settings, with a fake model in place of a network."""

import inspect
from dataclasses import replace

import numpy as np
import planting as plant
import pytest

from oks_plugin.evaluator import Evaluator, explain
from oks_plugin.explain import rerun as rerunning
from oks_plugin.explain.halving import VariantSearch
from oks_plugin.explain.rerun import (
    TEST_SETTING,
    Clock,
    LentModel,
    PhotoCache,
    Rerun,
    SampledImage,
    Variant,
)
from oks_plugin.explain.sampling import case_of_ap
from oks_plugin.formats.input_options import InputOptions
from oks_plugin.inputs.sequence import WITHOUT_NMS, read_inputs

INPUTS = read_inputs(
    (SOUND := plant.synthetic(400)).truth, [SOUND.results], InputOptions(), WITHOUT_NMS
)
TRUTH, (POSES,) = INPUTS.truth, INPUTS.predictions
NOISE = np.random.default_rng(0).normal(size=(400, 17, 2)) @ [1, 1j]


class FakeModel(LentModel):
    """`blur(changes, image)` is the pixels of noise that it adds under some settings."""

    def __init__(self, blur, names='abc', suspects=()):
        self.blur, self.names, self._suspects, self.runs = blur, names, suspects, []

    def suspects(self, changes):
        return [each for each in self._suspects if not each.changes.items() <= changes.items()]

    def alternatives(self, changes):
        return [variant(name) for name in self.names if name not in changes]

    def images(self, is_training, clock):
        return iter([SampledImage(2, image) for image in range(0 if is_training else 200)])

    def run(self, changes, images, clock):
        clock.check()
        self.runs.append((changes, len(inspect.stack(0))))
        return [(each.content, self.blur(changes, each.content)) for each in images]

    def case_of(self, outputs, is_training):
        blur = np.full(200, np.nan)
        blur[[image for image, _ in outputs]] = [pixels for _, pixels in outputs]
        poses = POSES.poses.with_points(POSES.poses.points + NOISE * blur[POSES.poses.image, None])
        truth = TRUTH.on_images(~np.isnan(blur))
        poses = poses.on_images(~np.isnan(blur), truth.annotations.catalogue)
        return case_of_ap(truth, replace(POSES, poses=poses, before_nms=poses))


def variant(name, **more):
    own = dict(name=name, changes={name: 1}, cfg_options={name: 1}, detector=TEST_SETTING)
    return Variant('fault', name, least_fault=0.02, **own, **more)


def search(model, seconds=1e5):
    found = VariantSearch(Rerun(model, Clock(seconds, print)))
    found.settle_suspects()
    found.try_alternatives()
    return found


def told(found):
    return [(each.hypothesis.name, each.kind) for each in found.conclusions]


def test_a_sound_model_gets_no_conclusion():
    found = search(FakeModel(lambda changes, _: len(changes)))
    assert (told(found), found.untried) == ([], [])


def test_two_mistakes_are_found_one_after_the_other():
    found = search(
        FakeModel(lambda changes, _: 6 * ('c' not in changes) + 3 * ('a' not in changes))
    )
    assert told(found) == [('c', 'fault'), ('a', 'fault')]


def test_two_gross_mistakes_that_hide_each_other_are_undone_together():
    found = search(
        FakeModel(lambda changes, _: {0: 60, 1: 30, 2: 0}[len({'a', 'b'} & set(changes))])
    )
    assert found.changes == dict(a=1, b=1)


def test_a_winner_is_confirmed_on_images_that_did_not_choose_it():
    # The first 32 images hold the 64 objects that choose.
    assert told(search(FakeModel(lambda changes, image: 5 * (image < 32 and not changes)))) == []


def test_a_variant_that_the_model_cannot_run_with_is_skipped():
    assert told(search(FakeModel(lambda c, _: 1 / 0 if 'a' in c else 5 * ('b' not in c)))) == [
        ('b', 'fault')
    ]
    with pytest.raises(ZeroDivisionError):
        search(FakeModel(lambda *_: 1 / 0))


def test_a_harmless_suspect_is_cleared_unless_it_is_a_plain_contradiction():
    suspects = [variant('x'), variant('y', is_certain=True)]
    assert told(search(FakeModel(lambda *_: 0, '', suspects))) == [('y', 'fault')]


def test_without_time_nothing_runs_and_all_is_listed():
    found = search(model := FakeModel(lambda *_: 0), seconds=0)
    assert (model.runs, found.untried) == ([], list('abc'))


def test_ctrl_c_keeps_what_was_found():
    def blur(changes, _):
        if len(changes) > 1:
            raise KeyboardInterrupt
        return 5 * ('b' not in changes)

    rerun = Rerun(model := FakeModel(blur), Clock(1e5, print))
    content = explain(Evaluator.of(InputOptions()).measure(INPUTS), rerun)
    assert (content.cfg_options, rerun.clock.was_interrupted) == (dict(b=1), True)
    assert max(depth for _, depth in model.runs) - len(inspect.stack(0)) < 10


def test_the_photos_that_are_kept_are_bounded_in_bytes(monkeypatch):
    monkeypatch.setattr(rerunning, '_PHOTO_BYTES_KEPT', 2_500)
    cache = PhotoCache()
    for name in 'abcdefab':
        cache.get(name, lambda _: np.zeros(1_000, np.uint8))[:] = 1
    assert list(cache.photos) == ['a', 'b', 'f']
    assert not any(each.any() for each in cache.photos.values())


def test_two_runs_that_differ_are_a_fault_that_ends_the_search():
    rng = np.random.default_rng(0)
    found = VariantSearch(Rerun(FakeModel(lambda *_: rng.uniform(0, 9)), Clock(1e5, print)))
    found.search()
    assert [(each.detector.code, each.kind) for each in found.conclusions] == [
        ('runs-differ', 'fault')
    ]
    assert [changes for changes, _ in found.rerun.model.runs] == [{}, {}]


def test_of_rival_values_the_best_is_told_and_not_the_first():
    model = FakeModel(lambda changes, image: {1: 2, 2: 0}.get(changes.get('a'), 25))
    model.alternatives = lambda _: [variant('a'), replace(variant('a'), changes=dict(a=2))]
    assert search(model).changes == dict(a=2)


def test_a_known_difference_is_told_with_its_cost_however_small():
    for flag in ('is_certain', 'is_known'):
        model = FakeModel(lambda *_: 0, '', [variant('s', **{flag: True})])
        found = search(model)
        (told,) = found.conclusions if flag == 'is_certain' else found.harmless
        assert (told.proof.gain, told.proof.basis) == (0, 'rerun')
