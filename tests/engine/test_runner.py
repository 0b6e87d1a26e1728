"""Whole runs: MMPose's scripts and Runner, real networks, several processes."""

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

TEST, TRAIN = ([sys.executable, ROOT / 'tools' / name] for name in ('test.py', 'train.py'))
THREE_LINES = """
custom_imports = dict(imports=['oks_plugin'])
val_evaluator = dict(type='OKSDiagnosisMetric')
test_evaluator = val_evaluator
"""


def final_metrics(work_dir):
    (path,) = Path(work_dir).glob('2*/2*.json')
    return {key: value for key, value in load(path).items() if '/' in key}


def test_training_logs_tables_curves_and_reports_and_its_checkpoint_loads(scenes, tmp_path):
    from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

    config = tmp_path / 'config.py'
    config.write_text(f"""
_base_ = ['{DEMO}.py']
load_from = '{DEMO}.pth'
train_cfg = dict(max_epochs=2)
optim_wrapper = dict(optimizer=dict(lr=1e-5))
val_evaluator = dict(report_dir='{tmp_path}/reports')
visualizer = dict(vis_backends=[dict(type='LocalVisBackend'), dict(type='TensorboardVisBackend')])
""")
    run_program(*TRAIN, config, '--work-dir', tmp_path / 'train', cwd=scenes)
    (log,) = tmp_path.glob('train/*/*.log')
    assert log.read_text().count('Largest loss') == 2

    (events,) = tmp_path.glob('train/*/vis_data/events.*')
    board = EventAccumulator(str(events)).Reload()
    reports = [load(tmp_path / f'reports/epoch_{n}/diagnosis.json')['metrics'] for n in (1, 2)]
    for key in ('AP', 'jitter', 'gain_miss'):
        curve = {event.step: event.value for event in board.Scalars(f'coco/{key}')}
        assert curve == pytest.approx({1: reports[0][key], 2: reports[1][key]}, abs=1e-6)
    assert [image.step for image in board.Images('coco_ap_waterfall')] == [1, 2]
    assert 'data:image/jpeg' in (tmp_path / 'reports/epoch_2/report.html').read_text()

    assert list(tmp_path.glob('train/best_coco_AP_epoch_*.pth'))
    output = run_program(
        *TEST, config, tmp_path / 'train/epoch_2.pth', '--work-dir', tmp_path / 'test', cwd=scenes
    )
    assert output.count('Largest loss') == 1
    assert final_metrics(tmp_path / 'test')['coco/AP'] == pytest.approx(reports[1]['AP'], abs=1e-9)


def test_two_processes_give_the_numbers_of_one(scenes, tmp_path):
    count = len(load(scenes / 'data/synthetic/val/boxes.json'))
    odd = count - 1 + count % 2
    options = [
        '--cfg-options',
        f'test_dataloader.dataset.indices={odd}',
        'test_dataloader.sampler.round_up=True',
        'test_dataloader.batch_size=1',
    ]
    model = f'{DEMO}.py', f'{DEMO}.pth'
    with socket.socket() as probe:
        probe.bind(('127.0.0.1', 0))
        port = str(probe.getsockname()[1])
    environment = dict(cwd=scenes, OMP_NUM_THREADS='1', CUDA_VISIBLE_DEVICES='', PORT=port)
    # Both ranks write MMEngine's own JSON log at once, with their own timings, which can garble it.
    one, two = tmp_path / 'one.json', tmp_path / 'two.json'
    options = ['--work-dir', tmp_path, *options]
    run_program(*TEST, *model, '--out', one, *options, **environment)
    script = ROOT / 'tools/dist_test.sh'
    output = run_program('bash', script, *model, 2, '--out', two, *options, **environment)
    assert 'World size: 2' in output or 'GPU number: 2' in output
    assert output.count('Largest loss') == 1
    assert load(one)['coco/AP'] > 0.4 and load(two) == load(one)


def test_real_photos_beside_the_stock_metric(data, tmp_path):
    folder = data / 'coco100'
    config = Config.fromfile(folder / 'mobilenetv2_rle.py')
    stock = config.test_evaluator
    config.test_evaluator = [{**stock, 'type': 'OKSDiagnosisMetric'}, {**stock, 'prefix': 'stock'}]
    config.custom_imports = dict(imports=['oks_plugin'])
    config.dump(str(tmp_path / 'config.py'))
    output = run_program(
        *TEST, tmp_path / 'config.py', folder / 'mobilenetv2_rle.pth', '--work-dir', tmp_path
    )
    assert 'OKS diagnosis: AP 47.5' in output
    metrics = final_metrics(tmp_path)
    for key in STOCK_KEYS:
        assert metrics[f'coco/{key}'] == pytest.approx(metrics[f'stock/{key}'], abs=1e-9)


@pytest.mark.parametrize('score_thr, message', [(0.0, 'by NMS'), (1.1, 'There are no predictions')])
def test_a_one_stage_model_with_random_weights(scenes, tmp_path, score_thr, message):
    path = tmp_path / 'config.py'
    base = 'mmpose::body_2d_keypoint/yoloxpose/coco/yoloxpose_tiny_4xb64-300e_coco-416.py'
    path.write_text(f'_base_ = [{base!r}]{THREE_LINES}')
    config, folder = Config.fromfile(path), f'{scenes}/data/synthetic/val/'
    config.merge_from_dict(
        {
            'work_dir': str(tmp_path),
            'custom_hooks': [],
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
    assert 0 <= metrics['coco/AP'] < 0.1 and 'coco/gain_miss' in metrics
    log = next(tmp_path.glob('*/*.log')).read_text()
    assert message in log and 'one-stage' in log and 'Could not' not in log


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
    assert max(map(len, log().splitlines()[1:])) <= 100 and len(log().splitlines()) < 80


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
