"""Reading a config and a checkpoint, without running a model."""

import shlex
from argparse import ArgumentParser
from dataclasses import replace

import numpy as np
import pytest
import torch
from helpers import DEMO
from mmengine.config import Config, DictAction

from oks_plugin.integrations.mmpose.alternatives import alternatives
from oks_plugin.integrations.mmpose.before_training import check_skeleton
from oks_plugin.integrations.mmpose.checkpoint import Checkpoint
from oks_plugin.integrations.mmpose.config import LoopConfig, parse_config
from oks_plugin.integrations.mmpose.contradictions import contradictions
from oks_plugin.render.commands import cfg_options_line
from oks_plugin.structures.skeleton import COCO_PERSON

CONFIG = Config.fromfile(f'{DEMO}.py')
SOUND = LoopConfig(CONFIG.to_dict(), 'test')
CROP, DECODER = 'test_dataloader.dataset.pipeline.2.', 'model.head.decoder.'
FLIP, PREPROCESSOR = 'model.test_cfg.flip_test', 'model.data_preprocessor.'
UNPAIRED = replace(COCO_PERSON, mirror=np.arange(17))


@pytest.mark.parametrize(
    'mistake, fix, is_certain',
    [
        ({f'{CROP}input_size': (128, 160)}, {f'{CROP}input_size': (96, 128)}, True),
        ({f'{CROP}use_udp': False}, {f'{CROP}use_udp': True}, True),
        ({f'{DECODER}type': 'MSRAHeatmap'}, {f'{DECODER}type': 'UDPHeatmap'}, True),
        ({f'{DECODER}heatmap_size': (48, 64)}, {f'{DECODER}heatmap_size': (24, 32)}, False),
        ({FLIP: True}, {FLIP: False}, False),
        (
            {'test_dataloader.dataset.pipeline.1.padding': 1.0},
            {'test_dataloader.dataset.pipeline.1.padding': 1.25},
            False,
        ),
    ],
)
def test_a_contradiction_comes_with_the_options_that_end_it(mistake, fix, is_certain):
    assert contradictions(SOUND, COCO_PERSON) == []
    setup = SOUND.after(mistake)
    first = contradictions(setup, COCO_PERSON)[0]
    assert (first.cfg_options, first.is_certain) == (fix, is_certain)
    assert contradictions(setup.after(fix), COCO_PERSON) == []


def test_flipping_needs_the_pairs_that_the_names_tell():
    assert contradictions(SOUND, UNPAIRED) == []
    (found,) = contradictions(SOUND.after({FLIP: True}), UNPAIRED)
    assert (len(found.keypoints), found.is_certain) == (16, True)
    assert FLIP not in [
        key for each in alternatives(SOUND, UNPAIRED, SOUND, []) for key in each.changes
    ]


def test_the_checkpoints_config_is_the_one_to_agree_with():
    stored = LoopConfig(parse_config(CONFIG.pretty_text), 'train')
    assert contradictions(SOUND, COCO_PERSON, stored) == []
    setup = SOUND.after({f'{PREPROCESSOR}bgr_to_rgb': True, f'{PREPROCESSOR}std': [1, 1, 1]})
    assert [each.changes for each in contradictions(setup, COCO_PERSON, stored)] == [
        {f'{PREPROCESSOR}bgr_to_rgb': False},
        {f'{PREPROCESSOR}std': (64, 64, 64)},
    ]


def test_a_stored_config_is_never_executed(tmp_path):
    mark = tmp_path / 'mark'
    text = f"import os\nopen({str(mark)!r}, 'w')\na = dict(b=open({str(mark)!r}, 'w'), c=(1, -2))"
    assert parse_config(text) == dict(a=dict(b=None, c=[1, -2]))
    assert not mark.exists()


def test_every_setting_survives_a_shell_and_mmposes_parser():
    parser = ArgumentParser()
    parser.add_argument('--cfg-options', nargs='+', action=DictAction)
    settings = alternatives(SOUND, COCO_PERSON, SOUND, [np.full((8, 8, 3), 99, 'uint8')])
    assert len(settings) > 15
    for each in settings:
        words = shlex.split(cfg_options_line(each.cfg_options))
        assert parser.parse_args(words).cfg_options == each.cfg_options
        assert SOUND.after(each.cfg_options).config != SOUND.config


@pytest.mark.parametrize(
    'evaluator, key',
    [
        (dict(type='CocoMetric'), 'test_evaluator'),
        ([dict(type='EPE'), dict(type='mmpose.CocoMetric')], 'test_evaluator.1'),
        (dict(type='Many', metrics=[dict(type='CocoMetric')]), 'test_evaluator.metrics.0'),
    ],
)
def test_an_evaluators_key_is_where_the_config_has_it(evaluator, key):
    assert LoopConfig(dict(test_evaluator=evaluator), 'test').evaluator_key('CocoMetric') == key


def test_a_training_is_held_against_its_skeleton():
    def codes(changes, skeleton):
        return [each.code for each in check_skeleton(SOUND.after(changes).of('train'), skeleton)]

    flipping = {'train_dataloader.dataset.pipeline.2.type': 'RandomFlip'}
    assert codes(flipping, COCO_PERSON) == codes({}, UNPAIRED) == []
    assert codes(flipping, UNPAIRED) == ['flip-pairs']
    assert codes({'model.head.out_channels': 16}, COCO_PERSON) == ['head-size']
    assert codes({}, replace(COCO_PERSON, sigmas=np.ones(3))) == ['keypoint-counts']


def network(outputs=3):
    parts = dict(backbone=torch.nn.Linear(4, 5), head=torch.nn.Linear(5, outputs))
    return torch.nn.ModuleDict(parts)


def missing_after_loading(weights, model):
    checkpoint, own = Checkpoint(dict(state_dict=weights), model), model.state_dict()
    fitting = {k: v for k, v in weights.items() if k in own and v.shape == own[k].shape}
    model.load_state_dict(fitting, strict=False)
    return [each.evidence for each in checkpoint.weights_missing(model)]


def test_weights_that_did_not_load_are_named_with_the_likely_cause():
    weights = network().state_dict()
    assert missing_after_loading(weights, network()) == []
    assert missing_after_loading({k: v.half() for k, v in weights.items()}, network()) == []
    (renamed,) = missing_after_loading({f'model.{k}': v for k, v in weights.items()}, network())
    assert (renamed['unset'], renamed['stored'], renamed['own']) == (4, 'model.', '')
    (resized,) = missing_after_loading(weights, network(outputs=7))
    assert (resized['first'], resized['stored'], resized['own']) == ('head.weight', (3, 5), (7, 5))


def test_a_normalisations_statistics_count_as_weights():
    model = torch.nn.Sequential(torch.nn.BatchNorm1d(4))
    weights = {'0.weight': torch.rand(4), '0.bias': torch.rand(4)}
    assert missing_after_loading(weights, model)[0]['first'] == '0.running_mean'


def test_a_fix_is_repeated_only_where_the_other_loop_agrees():
    crop = dict(type='TopdownAffine', use_udp=False)
    config = dict(
        val_dataloader=dict(dataset=dict(pipeline=[crop])),
        test_dataloader=dict(dataset=dict(pipeline=[dict(type='LoadImage'), dict(crop)])),
    )
    fix = {'val_dataloader.dataset.pipeline.0.use_udp': True}
    twin = {'test_dataloader.dataset.pipeline.1.use_udp': True}
    assert LoopConfig(config, 'val').with_twins(fix) == {**fix, **twin}
    assert LoopConfig(config, 'test').with_twins(twin) == twin
    crop['use_udp'] = None
    assert LoopConfig(config, 'val').with_twins(fix) == fix


def test_the_flip_shift_goes_with_the_codec_that_needs_it():
    def shift_for(codec):
        config = SOUND.after({f'{DECODER}type': codec})
        variants = alternatives(config, COCO_PERSON, config, [])
        (flipping,) = (v for v in variants if v.name == 'flip testing')
        return flipping.changes.get('model.test_cfg.shift_heatmap', False)

    assert (shift_for('MSRAHeatmap'), shift_for('UDPHeatmap')) == (True, False)
    flipped = SOUND.after({FLIP: True})
    assert flipped.with_codec('MSRAHeatmap')['model.test_cfg.shift_heatmap'] is True


def test_weights_that_equal_the_checkpoints_before_loading_are_not_unset():
    model = network()
    checkpoint = Checkpoint(dict(state_dict=model.state_dict()), model)
    assert list(checkpoint.weights_missing(model)) == []


def test_of_two_input_sizes_the_trainings_is_advised_first():
    for key in (f'{DECODER}input_size', 'test_dataloader.dataset.pipeline.2.input_size'):
        first = contradictions(SOUND.after({key: (192, 256)}), COCO_PERSON)[0]
        assert first.changes[key] == (96, 128)
