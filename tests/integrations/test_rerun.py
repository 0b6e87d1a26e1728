"""The hook runs real networks again, through MMPose's Runner."""

import argparse
import random
import re
import shlex
import shutil
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
import run_mistakes
import torch
from draw_scenes import write_scenes
from helpers import DEMO, load, words
from mmengine.config import Config, DictAction
from mmengine.runner import Runner
from mmpose.datasets import CocoDataset

from oks_plugin.explain import rerun
from oks_plugin.integrations.mmpose import lent_model

pytestmark = pytest.mark.slow
DS, PREPROCESSOR = 'test_dataloader.dataset.', 'model.data_preprocessor.'
LOOPS = 'val', 'test'
BGR = {f'{PREPROCESSOR}bgr_to_rgb': True}
# Far more than is needed, so that a busy machine changes nothing.
UNHURRIED = {'default_hooks.diagnosis.rerun': 3_000}


@pytest.fixture(scope='module')
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp('rerun')
    write_scenes(folder / 'data/synthetic/train', 20, 1)
    write_scenes(folder / 'data/synthetic/val', 32, 0)
    return folder


@pytest.fixture
def runner_with(folder, tmp_path, monkeypatch):
    monkeypatch.chdir(folder)
    monkeypatch.setattr('oks_plugin.Report.write_html', lambda *_: None)

    def build(options, path=f'{DEMO}.py'):
        name = f'{tmp_path.name}_{len(list(tmp_path.iterdir()))}'
        config = Config.fromfile(path)
        usual = dict(load_from=f'{DEMO}.pth', work_dir=str(tmp_path / name), experiment_name=name)
        config.merge_from_dict({**usual, **UNHURRIED, 'visualizer.name': name, **options})
        config.default_hooks = {key: hook for key, hook in config.default_hooks.items() if hook}
        return Runner.from_cfg(config)

    return build


def log_of(runner):
    return Path(runner.logger.log_file).read_text()


def report_of(runner):
    runner.test()
    assert 'Could not' not in log_of(runner)
    assert log_of(runner).count('Largest loss') == 1
    return load(Path(runner.log_dir, 'diagnosis.json'))


def faults_in(report):
    return [each for each in report['explanations'] if each['kind'] == 'fault']


@pytest.fixture(scope='module')
def demo(folder):
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(folder)
        model = run_mistakes.Model(DEMO, folder / 'mistakes', {})
        return model, model.test({})[0]


@pytest.mark.parametrize(
    'case',
    ['13', '25', '26', *(pytest.param(n, marks=pytest.mark.exhaustive) for n in ('19', '24'))],
)
def test_a_mistake_is_named_and_its_options_mend_it(demo, case, runner_with):
    model, sound = demo
    outcome = run_mistakes.try_mistake(model, run_mistakes.MISTAKES[case], rerun=3_000)
    assert outcome.is_right
    assert (outcome.ap_with_options is None) == (case in ('24', '26'))
    assert (outcome.ap_with_options or sound) - outcome.ap >= 0.8 * (sound - outcome.ap)


@pytest.mark.exhaustive
def test_two_gross_mistakes_are_both_undone(runner_with):
    both = {**BGR, f'{PREPROCESSOR}mean': [0] * 3, f'{PREPROCESSOR}std': [1] * 3}
    fixes = report_of(runner_with(both))['cfg_options']
    assert fixes[f'{PREPROCESSOR}bgr_to_rgb'] is False
    assert runner_with({**both, **fixes, 'default_hooks.diagnosis': None}).test()['coco/AP'] > 0.6


def test_without_a_rerun_the_stored_config_still_tells(runner_with, tmp_path_factory):
    path = tmp_path_factory.mktemp('stored') / 'weights.pth'
    meta = dict(cfg=Config.fromfile(f'{DEMO}.py').pretty_text)
    torch.save({**torch.load(f'{DEMO}.pth'), 'meta': meta}, path)
    runner = runner_with({**BGR, 'load_from': str(path), 'default_hooks.diagnosis.rerun': 0})
    (fault,) = faults_in(report_of(runner))
    assert (fault['code'], fault['basis']) == ('config-mismatch', None)
    assert "`bgr_to_rgb` is True, but the checkpoint's training had False" in fault['message']
    assert f'\nTry:     --cfg-options {PREPROCESSOR}bgr_to_rgb=False\n' in log_of(runner)
    assert 'Trying other settings' not in log_of(runner)


def test_what_there_was_no_time_for_is_listed(runner_with):
    runner = runner_with({'default_hooks.diagnosis.rerun': 0.001})
    report = report_of(runner)
    assert re.search(
        r'Not checked: channel order, .*\(no time; raise `rerun`\)', words(log_of(runner))
    )
    assert not any(each['fix'] for each in report['explanations'] if each['kind'] == 'training')


@pytest.mark.exhaustive
def test_under_pck_and_mixed_precision_too(runner_with, monkeypatch):
    # A CPU is slow in bfloat16, so only the first setting is tried.
    keep_first_settings(monkeypatch, 1)
    options = {f'{DS}bbox_file': None, 'test_evaluator': dict(type='PCKAccuracy', _delete_=True)}
    seen = []
    runner = runner_with({**BGR, **options, 'test_cfg': dict(fp16=True)})
    # NumPy has no bfloat16, which is all that a CPU offers, so the head goes back to float32.
    runner.model.head.final_layer.register_forward_hook(
        lambda module, inputs, output: seen.append(output.dtype) or output.float()
    )
    first = report_of(runner)['explanations'][0]
    assert (first['measure'], first['basis']) == ('PCK', 'rerun')
    assert first['cfg_options'] == {f'{PREPROCESSOR}bgr_to_rgb': False}
    assert set(seen) == {torch.bfloat16}


SIMCC = dict(type='SimCCLabel', input_size=(96, 128), sigma=3.0)
EMBEDDING = dict(
    decode_keypoint_order=list(range(17)),
    type='AssociativeEmbedding',
    input_size=(128, 128),
    heatmap_size=(32, 32),
    sigma=2,
)
OTHER_MODELS = dict(
    simcc={
        'model.head': dict(
            _delete_=True,
            type='SimCCHead',
            in_channels=16,
            out_channels=17,
            input_size=(96, 128),
            in_featuremap_size=(24, 32),
            deconv_out_channels=None,
            decoder=SIMCC,
        )
    },
    bottom_up={
        'model.type': 'BottomupPoseEstimator',
        'model.head': dict(
            _delete_=True,
            type='AssociativeEmbeddingHead',
            in_channels=16,
            num_keypoints=17,
            deconv_out_channels=None,
            decoder=dict(EMBEDDING, decode_max_instances=1, decode_topk=1, decode_keypoint_thr=-1),
        ),
        'model.test_cfg.flip_test': True,  # MMPose's head runs in no other way.
        'test_dataloader.batch_size': 1,
        f'{DS}data_mode': 'bottomup',
        f'{DS}bbox_file': None,
        f'{DS}pipeline': [
            dict(type='LoadImage'),
            dict(type='BottomupResize', input_size=(128, 128)),
            dict(type='PackPoseInputs'),
        ],
    },
)


@pytest.mark.parametrize('kind', OTHER_MODELS)
def test_an_untrained_model_of_another_kind_is_run_again_and_no_setting_is_blamed(
    kind, runner_with, monkeypatch
):
    ran, run = [], rerun.Rerun.run
    monkeypatch.setattr(
        rerun.Rerun,
        'run',
        lambda self, changes, parts: ran.append(run(self, changes, parts)) or ran[-1],
    )
    report = report_of(runner_with({**OTHER_MODELS[kind], 'load_from': None}))
    assert [each['code'] for each in report['explanations']] in (['poses-alike'], ['no-signal'])
    assert sum(case is not None for case in ran) > 15


def state_of(runner):
    weights = {name: each.clone() for name, each in runner.model.state_dict().items()}
    return weights, (random.random(), np.random.rand(), torch.rand(1).item())


def test_a_training_is_the_same_bit_for_bit(runner_with, few_settings):
    options = {
        'train_cfg.max_epochs': 2,
        'optim_wrapper.optimizer.lr': 1e-5,
        'param_scheduler': None,
    }
    without = runner_with({**options, 'default_hooks.diagnosis': None})
    without.train()
    expected = state_of(without)
    runner = runner_with(options)
    before = runner.cfg.pretty_text
    runner.train()
    weights, draws = state_of(runner)

    assert all(torch.equal(weights[name], each) for name, each in expected[0].items())
    assert (draws, runner.cfg.pretty_text) == (expected[1], before)
    log = log_of(runner)
    assert 'Could not' not in log
    assert 'In the set-up' not in log
    assert log.count('Largest loss') == 2
    assert log.index('Largest loss') < log.index('Trying other settings')


def test_a_model_that_does_no_better_on_its_training_set_is_underfit(
    runner_with, tmp_path, few_settings
):
    # It has never seen these, so that is the truth.
    for name, seed in dict(train=1, val=0).items():
        write_scenes(tmp_path / f'data/synthetic/{name}', 100, seed)
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(tmp_path)
        found = {
            each['code']: each['evidence'] for each in report_of(runner_with({}))['explanations']
        }
    assert found['underfit']['seen'] == pytest.approx(found['underfit']['unseen'], abs=0.04)
    assert 'boxes' in found


def test_faults_of_a_training_are_told_before_its_first_step(runner_with, folder, save):
    shutil.copytree(folder / 'data/synthetic/val', folder / 'data/copy', dirs_exist_ok=True)
    labels = load('data/copy/annotations.json')
    for each in labels['annotations']:
        each['keypoints'][-3:] = 0, 0, 0
    runner = runner_with(
        {
            'train_cfg.max_epochs': 1,
            'train_dataloader.dataset.data_root': 'data/copy',
            'train_dataloader.dataset.ann_file': save(labels),
            'val_dataloader.dataset.pipeline.2.use_udp': False,
            'default_hooks.logger.interval': 1,
            'default_hooks.diagnosis.rerun': 0,
        }
    )
    runner.train()
    early = words(log_of(runner).split('Epoch(train)')[0])
    assert 'In validation: `use_udp` is False, but training has True.' in early
    assert "labels 'right_ankle' in none of its" in early
    assert 'of the validation images, such as' in early
    assert 'The warm-up takes 100 steps, but the training has only' in early


def test_a_failure_is_one_warning_and_costs_nothing_else(runner_with, monkeypatch):
    expected = runner_with({'default_hooks.diagnosis': None}).test()
    monkeypatch.setattr('oks_plugin.explain.search._SURVIVED', (Exception,))
    monkeypatch.setattr(lent_model, 'pseudo_collate', lambda *_: 1 / 0)
    runner = runner_with({'train_dataloader.dataset.ann_file': 'none.json'})
    assert expected.items() <= runner.test().items()
    assert log_of(runner).count('Could not look for wrong settings (ZeroDivisionError') == 1
    assert log_of(runner).count('Largest loss') == 1


def test_boxes_that_are_beside_the_objects_are_not_patched_by_padding(runner_with, save):
    boxes = load('data/synthetic/val/boxes.json')
    scaled = [{**each, 'bbox': [0.8 * value for value in each['bbox']]} for each in boxes]
    (fault,) = report_of(runner_with({f'{DS}bbox_file': save(scaled, 'boxes.json')}))[
        'explanations'
    ]
    assert 'The boxes in `bbox_file` fit only' in fault['message']


def interrupt_the_rerun(monkeypatch, after_runs):
    runs, run = [], lent_model.RunnerModel.run

    def interrupted(*arguments):
        runs.append(1)
        if len(runs) == after_runs:
            raise KeyboardInterrupt
        return run(*arguments)

    monkeypatch.setattr(lent_model.RunnerModel, 'run', interrupted)


def test_ctrl_c_in_the_rerun_costs_neither_the_checkpoint_nor_the_log(runner_with, monkeypatch):
    interrupt_the_rerun(monkeypatch, after_runs=3)
    runner = runner_with({'train_cfg.max_epochs': 1})
    with pytest.raises(KeyboardInterrupt):
        runner.train()
    log = log_of(runner)
    assert list(Path(runner.work_dir).glob('best_coco_AP_*.pth'))
    assert log.index('coco/AP: ') < log.index('is saved to best') < log.index('Trying other')
    assert log.index('Interrupted') < log.index('Largest loss')


def keep_first_settings(monkeypatch, count):
    every = lent_model.RunnerModel.alternatives
    monkeypatch.setattr(
        lent_model.RunnerModel, 'alternatives', lambda *given: every(*given)[:count]
    )


@pytest.fixture
def few_settings(monkeypatch):
    keep_first_settings(monkeypatch, 3)


def test_a_quantisers_observers_learn_nothing_from_the_rerun(runner_with, few_settings):
    def state_after_test(options):
        runner = runner_with(options)
        runner.model.backbone.quantiser = quantiser = torch.ao.quantization.FakeQuantize()
        runner.model.backbone.register_forward_pre_hook(lambda _, inputs: quantiser(*inputs))
        runner.test()
        return quantiser.state_dict()

    expected, state = state_after_test({'default_hooks.diagnosis': None}), state_after_test({})
    assert all(torch.equal(state[name], each) for name, each in expected.items())


def test_the_rerun_has_the_averaged_weights_and_gives_back_the_others(runner_with, monkeypatch):
    seen = []
    monkeypatch.setattr(
        rerun.Clock,
        'check',
        lambda _: seen.append(runner.model.head.final_layer.bias.clone()),
    )
    keep_first_settings(monkeypatch, 1)
    runner = runner_with({'train_cfg.max_epochs': 2, 'custom_hooks': [dict(type='EMAHook')]})
    runner.train()
    (averaged,) = (each.ema_model.module for each in runner.hooks if hasattr(each, 'ema_model'))
    assert torch.equal(seen[0], averaged.head.final_layer.bias)
    assert not torch.equal(seen[0], runner.model.head.final_layer.bias)


def test_building_the_training_set_stops_when_time_is_up(runner_with, monkeypatch):
    parsed, parse = [], CocoDataset.parse_data_info
    clock = SimpleNamespace(monotonic=lambda: 1_000 * len(parsed))
    keep_first_settings(monkeypatch, 0)
    monkeypatch.setattr(rerun, 'time', clock)
    monkeypatch.setattr(
        CocoDataset, 'parse_data_info', lambda *given: parsed.append(1) or parse(*given)
    )
    runner = runner_with({})
    report_of(runner)
    assert len(parsed) == 3
    assert re.search(r'Not checked: .*the training set.* \(no time', words(log_of(runner)))


def test_a_trainings_options_mend_its_test_too(runner_with, few_settings):
    wrong = {f'{loop}_dataloader.dataset.pipeline.2.input_size': (128, 160) for loop in LOOPS}
    runner = runner_with({**wrong, 'train_cfg.max_epochs': 1, 'optim_wrapper.optimizer.lr': 0})
    runner.train()
    (line,) = re.findall(r'^Try: +(.*)', log_of(runner), re.MULTILINE)
    assert "'" not in line  # Windows' shell would pass a single quote on.
    parser = argparse.ArgumentParser()
    parser.add_argument('--cfg-options', nargs='+', action=DictAction)
    fixes = parser.parse_args(shlex.split(line)).cfg_options
    assert fixes == dict.fromkeys(wrong, (96, 128))


def in_pure_python(text):
    """Such a config imports its classes, and has no scope in which to look up a bare name."""
    imports = """
from mmengine.visualization import Visualizer
from mmengine.dataset import DefaultSampler
from mmpose.codecs import UDPHeatmap
from mmpose.datasets import CocoDataset, GetBBoxCenterScale, LoadImage, PackPoseInputs
from mmpose.datasets import TopdownAffine
from mmpose.models import HeatmapHead, HRNet, KeypointMSELoss, PoseDataPreprocessor
from mmpose.models import TopdownPoseEstimator
from oks_plugin import DiagnosisHook, OKSDiagnosisMetric
default_scope = None
val_cfg = test_cfg = dict()
visualizer = dict(type=Visualizer)
"""
    text = re.sub(r'^(_base_|custom_imports) = .*|checkpoint=.*?\), ', '', text, flags=re.MULTILINE)
    return imports + re.sub(
        r"type='(\w+)'", lambda m: f'type={m[1]}' if m[1] in imports else m[0], text
    )


def concatenated(text):
    halves = '[dict(val_dataloader["dataset"], indices=list(range(n, n + 50))) for n in (0, 50)]'
    dataset = f'dict(type="ConcatDataset", datasets={halves})'
    return f'{text}\ntest_dataloader = dict(val_dataloader, dataset={dataset})'


@pytest.mark.parametrize('rewrite', [concatenated, in_pure_python])
def test_other_kinds_of_config_are_run_again(runner_with, rewrite, few_settings, tmp_path):
    path = tmp_path / 'config.py'
    path.write_text(rewrite(Path(f'{DEMO}.py').read_text()))
    report = report_of(runner_with(BGR, path))
    assert report['explanations'][0]['cfg_options'] == {f'{PREPROCESSOR}bgr_to_rgb': False}


def test_a_random_step_in_the_test_is_named(runner_with, few_settings):
    pipeline = Config.fromfile(f'{DEMO}.py').test_dataloader.dataset.pipeline
    pipeline.insert(2, dict(type='RandomBBoxTransform', rotate_prob=1))
    first = report_of(runner_with({f'{DS}pipeline': pipeline}))['explanations'][0]
    assert first['kind'] == 'fault'
    assert 'RandomBBoxTransform' in first['message'] + first['fix']


def test_photos_that_lie_on_their_side_are_named(demo, folder, monkeypatch):
    monkeypatch.chdir(folder)
    monkeypatch.setattr(lent_model, 'alternatives', lambda *_: [])
    turned = run_mistakes.MISTAKES['turned']._replace(options={f'{DS}bbox_file': None})
    assert run_mistakes.try_mistake(demo[0], turned, rerun=3_000).is_right


def test_a_setting_that_leaves_the_model_useless_is_only_a_clue(demo, folder, monkeypatch):
    monkeypatch.chdir(folder)
    keep_first_settings(monkeypatch, 1)

    def negatives(data):
        data.change_photos(np.invert)

    model = demo[0]
    report = model.test(model.spoiled(negatives), type='oks_plugin.DiagnosisHook', rerun=3_000)[1]
    assert [each['kind'] for each in report['explanations']] == ['clue']
    assert not report['cfg_options']


def test_a_small_difference_from_the_training_is_said_with_its_cost(
    runner_with, tmp_path_factory, monkeypatch
):
    keep_first_settings(monkeypatch, 0)
    path = tmp_path_factory.mktemp('stored') / 'weights.pth'
    meta = dict(cfg=Config.fromfile(f'{DEMO}.py').pretty_text)
    torch.save({**torch.load(f'{DEMO}.pth'), 'meta': meta}, path)
    runner = runner_with({f'{PREPROCESSOR}mean': [123, 116, 104], 'load_from': str(path)})
    (fault,) = faults_in(report_of(runner))
    assert "but the checkpoint's training had" in fault['message']
    assert fault['interval'][0] < 0 < fault['interval'][1]
