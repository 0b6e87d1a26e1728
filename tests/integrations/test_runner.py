"""Whole runs: MMPose's scripts and Runner, real networks, several processes."""

import json
import re
import socket
import sys
from pathlib import Path

import numpy as np
import pytest
from helpers import DEMO, ROOT, STOCK_KEYS, load, run_program
from mmengine.config import Config
from mmengine.registry import DefaultScope
from mmengine.runner import Runner
from mmpose.registry import EVALUATORS, MODELS

from oks_plugin import diagnose

TEST, TRAIN = ([sys.executable, ROOT / 'tools' / name] for name in ('test.py', 'train.py'))
FLAG = 'default_hooks.diagnosis.type=oks_plugin.DiagnosisHook'
RECIPE = re.search(
    r'```python\n(val_evaluator = .*?)```',
    (ROOT / 'docs/configuration.md').read_text('utf-8'),
    re.DOTALL,
)[1]
# MMEngine cannot remove a hook from a config, so an idle one takes its place.
NO_HOOK = {'default_hooks.diagnosis.type': 'EmptyCacheHook'}
RERUN = 'default_hooks.diagnosis.rerun'
STOCK_DEMO = f"_base_ = ['{DEMO}.py']\nval_evaluator = test_evaluator = dict(type='CocoMetric')\n"


def runner_of(config, work_dir, **options):
    config.merge_from_dict({'work_dir': str(work_dir), **options})
    # MMEngine keeps one visualizer for each name, and it writes where it first did.
    config.visualizer = {**config.get('visualizer', {'type': 'Visualizer'}), 'name': str(work_dir)}
    return Runner.from_cfg(config)


def final_metrics(work_dir):
    (path,) = Path(work_dir).glob('2*/2*.json')
    return {key: value for key, value in load(path).items() if '/' in key}


@pytest.mark.slow
def test_training_logs_tables_curves_and_reports_and_its_checkpoint_loads(
    scenes, tmp_path, monkeypatch, cli
):
    from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

    config = tmp_path / 'config.py'
    config.write_text(f"""
_base_ = ['{DEMO}.py']
load_from = '{DEMO}.pth'
train_cfg = dict(max_epochs=2)
optim_wrapper = dict(optimizer=dict(lr=1e-5))
val_evaluator = dict(report_dir='{tmp_path}/reports')
default_hooks = dict(diagnosis=dict(rerun=0))
visualizer = dict(vis_backends=[dict(type='LocalVisBackend'), dict(type='TensorboardVisBackend')])
""")
    run_program(*TRAIN, config, '--work-dir', tmp_path / 'train', cwd=scenes)
    (log,) = tmp_path.glob('train/*/*.log')
    assert log.read_text().count('Largest loss') == 2

    (events,) = tmp_path.glob('train/*/vis_data/events.*')
    board = EventAccumulator(str(events)).Reload()
    reports = [load(tmp_path / f'reports/epoch_{n}/diagnosis.json')['metrics'] for n in (1, 2)]
    for key in ('AP', 'jitter', 'gain_miss', 'loss_miss', 'loss_score'):
        curve = {event.step: event.value for event in board.Scalars(f'coco/{key}')}
        assert curve == pytest.approx({1: reports[0][key], 2: reports[1][key]}, abs=1e-6)
    assert [image.step for image in board.Images('coco_ap_waterfall')] == [1, 2]
    page = (tmp_path / 'reports/epoch_2/report.html').read_text()
    assert 'Photos are linked' in page
    assert 'data:image/jpeg' not in page

    assert list(tmp_path.glob('train/best_coco_AP_epoch_*.pth'))
    monkeypatch.chdir(scenes)
    runner = runner_of(
        Config.fromfile(config), tmp_path / 'test', load_from=str(tmp_path / 'train/epoch_2.pth')
    )
    assert runner.test()['coco/AP'] == pytest.approx(reports[1]['AP'], abs=1e-9)
    epochs = cli('compare', tmp_path / 'reports')[2]['models']
    assert [each['metrics'] for each in epochs] == reports


@pytest.mark.exhaustive
def test_mmengine_resumes_into_the_same_reports_and_a_new_training_does_not(
    scenes, tmp_path, monkeypatch
):
    def train(name, epochs, **options):
        options.update(NO_HOOK, **{'train_cfg.max_epochs': epochs})
        options['val_evaluator.report_dir'] = str(tmp_path / 'why')
        config = Config.fromfile(f'{DEMO}.py')
        runner_of(config, tmp_path / name, experiment_name=name, **options).train()
        return sorted(path.name for path in (tmp_path / 'why').iterdir())

    monkeypatch.chdir(scenes)
    monkeypatch.setattr('oks_plugin.Report.write_html', lambda *_: None)
    assert train('first', 2) == ['epoch_1', 'epoch_2']
    checkpoint = str(tmp_path / 'first/epoch_2.pth')
    resumed = train('resumed', 3, resume=True, load_from=checkpoint)
    assert resumed == ['epoch_1', 'epoch_2', 'epoch_3']
    assert train('other', 2) == ['earlier_1', 'epoch_1', 'epoch_2']


@pytest.mark.slow
def test_the_hook_at_each_validation_gives_curves_that_are_not_smoothed(
    scenes, tmp_path, monkeypatch
):
    monkeypatch.chdir(scenes)
    (tmp_path / 'config.py').write_text(STOCK_DEMO)
    options = {
        'load_from': f'{DEMO}.pth',
        'train_cfg.max_epochs': 2,
        'val_dataloader.dataset.indices': 40,
        'param_scheduler': None,
        'optim_wrapper.optimizer.lr': 3e-4,
        'default_hooks.diagnosis': dict(
            type='oks_plugin.DiagnosisHook', report_dir=str(tmp_path / 'reports'), rerun=0
        ),
    }
    runner_of(Config.fromfile(tmp_path / 'config.py'), tmp_path, **options).train()
    (scalars,) = tmp_path.glob('2*/vis_data/scalars.json')
    curve = [
        each for each in map(json.loads, scalars.read_text().splitlines()) if 'coco/AP' in each
    ]
    budgets = [load(tmp_path / f'reports/epoch_{n}/diagnosis.json')['budget'] for n in (1, 2)]
    assert budgets[0] != budgets[1]
    assert list(tmp_path.glob('best_coco_AP_epoch_*.pth'))
    for logged, budget in zip(curve, budgets):
        assert {cause: logged[f'diagnosis/loss_{cause}'] for cause in budget} == pytest.approx(
            budget
        )
        assert logged['coco/AP'] + sum(budget.values()) == pytest.approx(1)
    assert (
        len(list(tmp_path.glob('2*/vis_data/vis_image/diagnosis_ap_waterfall*'))) == len(curve) == 2
    )


@pytest.mark.slow
@pytest.mark.parametrize(
    'with_hook', [pytest.param(False, marks=pytest.mark.exhaustive), True], ids=['metric', 'hook']
)
def test_two_processes_give_the_numbers_of_one(scenes, tmp_path, monkeypatch, with_hook):
    count = len(load(scenes / 'data/synthetic/val/boxes.json'))
    odd = count - 1 + count % 2
    options = {
        'test_dataloader.dataset.indices': odd,
        'test_dataloader.sampler.round_up': True,
        'test_dataloader.batch_size': 1,
        **(
            {**dict([FLAG.split('=')]), 'test_evaluator.type': 'CocoMetric', RERUN: 2}
            if with_hook
            else NO_HOOK
        ),
    }
    with socket.socket() as probe:
        probe.bind(('127.0.0.1', 0))
        port = str(probe.getsockname()[1])
    environment = dict(cwd=scenes, OMP_NUM_THREADS='1', CUDA_VISIBLE_DEVICES='', PORT=port)
    # Both ranks write MMEngine's own JSON log at once, with their own timings, which can garble it.
    flags = ['--work-dir', tmp_path, '--out', tmp_path / 'two.json', '--cfg-options']
    flags += [f'{key}={value}' for key, value in options.items()]
    output = run_program(
        'bash', ROOT / 'tools/dist_test.sh', f'{DEMO}.py', f'{DEMO}.pth', 2, *flags, **environment
    )
    assert 'World size: 2' in output or 'GPU number: 2' in output
    assert output.count('Largest loss') == 1
    assert len(list(tmp_path.rglob('report.html'))) == 1
    assert ('Trying other settings' in output) == with_hook
    monkeypatch.chdir(scenes)
    one = runner_of(
        Config.fromfile(f'{DEMO}.py'), tmp_path, load_from=f'{DEMO}.pth', **options
    ).test()
    assert one['coco/AP'] > 0.4
    assert load(tmp_path / 'two.json') == pytest.approx(one, abs=1e-9)
    assert ('diagnosis/loss_miss' in one) == with_hook


@pytest.mark.exhaustive
def test_real_photos_beside_the_stock_metric_and_from_their_dump(data, tmp_path):
    folder = data / 'coco100'
    config = Config.fromfile(folder / 'mobilenetv2_rle.py')
    stock, dump = config.test_evaluator, tmp_path / 'dump.pkl'
    config.test_evaluator = [
        {**stock, 'type': 'OKSDiagnosisMetric', 'report_dir': str(tmp_path / 'why')},
        {**stock, 'prefix': 'stock'},
        dict(type='CocoMetric', ann_file=stock.ann_file, nms_mode='none', prefix='raw'),
    ]
    config.custom_imports = dict(imports=['oks_plugin'])
    config.dump(str(tmp_path / 'config.py'))
    flags = '--work-dir', tmp_path, '--dump', dump
    output = run_program(*TEST, tmp_path / 'config.py', folder / 'mobilenetv2_rle.pth', *flags)
    assert 'OKS diagnosis: AP 47.5' in output
    metrics = final_metrics(tmp_path)
    for key in STOCK_KEYS:
        assert metrics[f'coco/{key}'] == pytest.approx(metrics[f'stock/{key}'], abs=1e-9)
    assert diagnose(stock.ann_file, dump, nms='none').metrics['AP'] == pytest.approx(
        metrics['raw/AP'], abs=1e-9
    )
    saved = diagnose(stock.ann_file, tmp_path / 'why/predictions.json')
    assert saved.metrics['AP'] == pytest.approx(metrics['stock/AP'], abs=1e-9)
    again = diagnose(stock.ann_file, dump, score_mode='bbox_rle')
    assert again.metrics['AP'] == pytest.approx(metrics['stock/AP'], abs=1e-9)


@pytest.mark.slow
def test_the_flag_on_real_photos_with_labelled_boxes(data, tmp_path):
    options = {
        'load_from': str(data / 'coco100/mobilenetv2_rle.pth'),
        'test_dataloader.dataset.bbox_file': None,
    }
    options.update([FLAG.split('='), (RERUN, 0)])
    on_pck = [dict(type='PCKAccuracy', thr=0.1), dict(type='AUC'), dict(type='EPE')]
    for changes, key in (({}, 'coco/AP'), (dict(test_evaluator=on_pck), 'PCK')):
        config = Config.fromfile(data / 'coco100/mobilenetv2_rle.py')
        config.update(changes)
        metrics = runner_of(config, tmp_path / key, **options).test()
        losses = [value for name, value in metrics.items() if name.startswith('diagnosis/loss_')]
        assert metrics[key] + sum(losses) == pytest.approx(1, abs=1e-9)
        assert len(losses) in (4, 9)
    assert metrics['PCK'] == pytest.approx(0.8359, abs=5e-5)


@pytest.mark.parametrize('inherits', [True, False])
def test_the_recipe_keeps_the_evaluators_own_arguments_and_imports(tmp_path, inherits):
    own = (
        "custom_imports = dict(imports=['colorsys'])\n"
        "val_evaluator = dict(type='CocoMetric', use_area=False, score_mode='bbox')\n"
        "test_evaluator = dict(type='CocoMetric', nms_mode='none')\n"
    )
    (tmp_path / 'base.py').write_text(own)
    (tmp_path / 'config.py').write_text(("_base_ = ['base.py']\n" if inherits else own) + RECIPE)
    config, ours = Config.fromfile(tmp_path / 'config.py'), 'oks_plugin.OKSDiagnosisMetric'
    assert config.val_evaluator == dict(type=ours, use_area=False, score_mode='bbox')
    assert config.test_evaluator == dict(type=ours, nms_mode='none')
    assert config.custom_imports.imports == ['colorsys']


@pytest.mark.exhaustive
def test_a_sample_of_the_bundled_configs_is_served():
    output = run_program(sys.executable, ROOT / 'tools/survey_configs.py', '--every', 12)
    assert int(re.search(r'Served: (\d+) of 33', output)[1]) >= 32


@pytest.mark.parametrize(
    'score_thr, message', [(0.0, 'NMS: none'), (1.1, 'There are no predictions')]
)
def test_a_one_stage_model_with_random_weights(scenes, tmp_path, score_thr, message):
    path = tmp_path / 'config.py'
    base = 'mmpose::body_2d_keypoint/yoloxpose/coco/yoloxpose_tiny_4xb64-300e_coco-416.py'
    path.write_text(f'_base_ = [{base!r}]\n{RECIPE}')
    config, folder = Config.fromfile(path), f'{scenes}/data/synthetic/val/'
    config.merge_from_dict(
        {
            'work_dir': str(tmp_path),
            'custom_hooks': [],
            'randomness': dict(seed=0),
            'model.backbone.init_cfg': None,
            'model.test_cfg.score_thr': score_thr,
            'test_evaluator.ann_file': f'{folder}annotations.json',
            'test_dataloader': dict(num_workers=0, persistent_workers=False, pin_memory=False),
            'test_dataloader.dataset': dict(
                data_root=folder,
                ann_file='annotations.json',
                indices=2,
                data_prefix=dict(img='images/'),
            ),
        }
    )
    metrics = Runner.from_cfg(config).test()
    assert 0 <= metrics['coco/AP'] < 0.1
    assert 'coco/gain_miss' in metrics
    log = next(tmp_path.glob('*/*.log')).read_text()
    assert message in log
    assert 'one-stage' in log
    assert 'Could not' not in log


@pytest.mark.parametrize(
    'path', sorted(ROOT.glob('configs/[a-z]*/*.py')), ids=lambda path: path.stem
)
def test_every_config_builds_its_model_and_evaluator(path, save, monkeypatch, log):
    from mmpose.datasets.datasets.utils import parse_pose_metainfo
    from mmpose.registry import DATASETS
    from simulate import as_samples, simulate

    monkeypatch.chdir(ROOT)
    config = Config.fromfile(path)
    dataset = config.test_dataloader.dataset
    meta = parse_pose_metainfo(dataset.get('metainfo') or DATASETS.get(dataset.type).METAINFO)
    truth, results = simulate(0, 4, meta['num_keypoints'])
    with DefaultScope.overwrite_default_scope('mmpose'):
        assert MODELS.build(config.model).head.out_channels == meta['num_keypoints']
        metric = {**config.test_evaluator, 'ann_file': save(truth)}
        evaluator = EVALUATORS.build(dict(type='mmengine.Evaluator', metrics=[metric]))
    evaluator.dataset_meta = meta
    evaluator.process(as_samples(results))
    metrics = evaluator.evaluate(len(results))
    assert config.default_hooks.checkpoint.save_best == next(iter(metrics))
    assert np.isfinite(list(metrics.values())).all()
    assert max(map(len, log().splitlines()[1:])) <= 100
    assert len(log().splitlines()) < 80


def test_a_checkpoint_cannot_reach_other_attributes(tmp_path):
    import torch
    from mmengine.logging import HistoryBuffer
    from mmengine.utils import digit_version

    if digit_version(torch.__version__) < digit_version('2.6.0'):
        pytest.skip('This torch loads any checkpoint, so there is no allow-list.')

    class AsksForAnotherAttribute:
        def __reduce__(self):
            return getattr, (HistoryBuffer, '__init__')

    torch.save(AsksForAnotherAttribute(), tmp_path / 'other.pth')
    with pytest.raises(RuntimeError, match='Refused to load'):
        torch.load(tmp_path / 'other.pth')


def demo_test(work_dir, **options):
    """The metrics, the log and the log's folder."""
    options = {'load_from': f'{DEMO}.pth', 'experiment_name': work_dir.name, **options}
    runner = runner_of(Config.fromfile(f'{DEMO}.py'), work_dir, **options)
    return runner.test(), Path(runner.logger.log_file).read_text(), Path(runner.log_dir)


@pytest.mark.slow
@pytest.mark.parametrize('by_hook', [False, True])
def test_a_test_reports_into_its_log_folder_unless_told_not_to(
    scenes, tmp_path, monkeypatch, by_hook
):
    monkeypatch.chdir(scenes)
    options, key = NO_HOOK, 'test_evaluator.report_dir'
    if by_hook:
        options = {'test_evaluator.type': 'CocoMetric', RERUN: 0}
        key = 'default_hooks.diagnosis.report_dir'
    metrics, log, folder = demo_test(tmp_path / f'default_{by_hook}', **options)
    assert f'Report: {folder / "report.html"}' in log
    saved = diagnose('data/synthetic/val/annotations.json', folder / 'predictions.json')
    assert saved.metrics['AP'] == pytest.approx(metrics['coco/AP'])
    assert saved.to_dict()['explanations'] == load(folder / 'diagnosis.json')['explanations']

    demo_test(tmp_path / f'none_{by_hook}', **options, **{key: False})
    assert not list((tmp_path / f'none_{by_hook}').rglob('diagnosis.json'))
