"""Runs `DiagnosisHook` beside the evaluator of every 2D config that ships with MMPose.

Each evaluator gets made-up samples on its config's skeleton. A config is served if the hook's
losses and the stock metric's own number add up to 1. Exits with 1 if more than PoseTrack's are not,
or if reading a config's set-up finds a fault in it.
"""

from __future__ import annotations

import argparse
import contextlib
import copy
import io
import json
import logging
import re
import sys
import tempfile
from collections import Counter
from pathlib import Path
from types import SimpleNamespace
from typing import Any, Iterator
from warnings import filterwarnings

import mmpose
import numpy as np
from mmengine.config import Config
from mmengine.logging import MessageHub, MMLogger
from mmengine.registry import init_default_scope
from mmengine.runner import Runner
from mmengine.structures import InstanceData
from mmpose.datasets.datasets.utils import parse_pose_metainfo
from mmpose.registry import DATASETS
from mmpose.structures import PoseDataSample
from simulate import as_labelled_samples, simulate
from tqdm import tqdm

from oks_plugin import DiagnosisHook
from oks_plugin.formats.metainfo import skeleton_of_dataset
from oks_plugin.integrations.mmpose.before_training import check_skeleton
from oks_plugin.integrations.mmpose.config import LoopConfig
from oks_plugin.integrations.mmpose.contradictions import contradictions
from oks_plugin.structures.protocol import WHOLEBODY_FIELDS, WHOLEBODY_PARTS

CONFIGS = Path(mmpose.__file__).parent / '.mim' / 'configs'


def as_data_sample(sample: dict[str, Any]) -> PoseDataSample:
    parts = {name: InstanceData(**sample[name]) for name in ('gt_instances', 'pred_instances')}
    return PoseDataSample(metainfo={k: v for k, v in sample.items() if k not in parts}, **parts)


def evaluate_with_hook(
    evaluator: Any, samples: list[dict[str, Any]], hook: Any = None
) -> dict[str, float]:
    """What MMEngine's test loop does with an evaluator and a hook, without a model."""
    hook = hook or DiagnosisHook()
    outputs = list(map(as_data_sample, samples))
    runner = SimpleNamespace(
        test_evaluator=evaluator, test_dataloader=SimpleNamespace(dataset=samples)
    )
    hook.before_test_epoch(runner)
    evaluator.process(outputs, dict(inputs=samples, data_samples=samples))
    hook.after_test_iter(runner, 0, outputs=outputs)
    metrics = evaluator.evaluate(len(samples))
    hook.after_test_epoch(runner, metrics)
    hook.after_test(runner)
    return metrics


def load_config(path: Path, folder: Path) -> Config:
    source = path.read_text('utf-8')
    if 'read_base()' not in source:
        return Config.fromfile(path, import_custom_modules=False)
    # MMPose's wheel lacks the module of runtime defaults that this kind of config imports.
    patched = folder / path.name
    patched.write_text(
        re.sub(r'with read_base\(\):\n.*', 'default_hooks, train_cfg = {}, {}', source)
    )
    return Config(Config.fromfile(patched).to_dict())


def meta_of(dataset: dict[str, Any]) -> dict[str, Any]:
    if dataset['type'] == 'DeepFashionDataset':
        path = f'configs/_base_/datasets/deepfashion_{dataset["subset"]}.py'
        return parse_pose_metainfo(dict(from_file=path))
    return parse_pose_metainfo(dataset.get('metainfo') or DATASETS.get(dataset['type']).METAINFO)


def made_up(
    metrics: list[dict[str, Any]], meta: dict[str, Any], folder: Path
) -> list[dict[str, Any]]:
    """Samples for these metrics, which are pointed at an annotation file that fits them."""
    count, first = meta['num_keypoints'], metrics[0]
    converted = (first.get('gt_converter') or {}).get('num_keypoints', count)
    sources = [source for source, _ in (first.get('pred_converter') or {}).get('mapping', ())]
    truth, results = simulate(0, 4, count, objects=(2, 3), poses_per_object=(1, 1))
    samples = as_labelled_samples(truth, results)
    for sample in samples:
        columns = np.arange(max(sources) + 1 if sources else converted) % count
        for name in ('keypoints', 'keypoint_scores'):
            sample['pred_instances'][name] = sample['pred_instances'][name][:, columns]
        sample['dataset_name'] = meta['dataset_name']
    for each in truth['annotations'] if first['type'] == 'CocoWholeBodyMetric' else ():
        triples = np.reshape(each['keypoints'], (-1, 3))
        each.update(
            {WHOLEBODY_FIELDS[p]: triples[k].ravel().tolist() for p, k in WHOLEBODY_PARTS.items()}
        )

    path = folder / f'{meta["dataset_name"]}.json'
    path.write_text(json.dumps(truth))
    MessageHub.get_current_instance().update_info(f'{meta["dataset_name"]}_ann_file', str(path))
    for metric in metrics:
        metric.update({'ann_file': str(path)} if 'ann_file' in metric else {})
        metric.update({'outfile_prefix': str(folder / 'out')} if 'outfile_prefix' in metric else {})
    return samples


def survey(config: Config, mode: str, folder: Path) -> tuple[str, str | None]:
    """The stock metrics of one loop, and why it is not served, if it is not."""
    settings = copy.deepcopy(config[f'{mode}_evaluator'])
    meta = meta_of(config[f'{mode}_dataloader'].dataset)
    datasets = settings['datasets'] if isinstance(settings, dict) and 'datasets' in settings else []
    if datasets:
        metrics = settings['metrics']
        samples = [
            s
            for m, d in zip(metrics, datasets)
            for s in made_up([m], meta_of(dict(type=d['type'])), folder)
        ]
    else:
        metrics = settings if isinstance(settings, list) else [settings]
        samples = made_up(metrics, meta, folder)
    kinds = ', '.join(dict.fromkeys(metric['type'].rpartition('.')[2] for metric in metrics))
    if meta['dataset_name'] == '300wlp':
        kinds += ', given the `keypoint_indices` without which the stock metric fails on 300W-LP'
        metrics[0]['keypoint_indices'] = [36, 45]
    with _warnings() as warnings:
        if kinds == 'PoseTrack18Metric':
            # It cannot be built without poseval, and only its class matters to the hook.
            stock = mmpose.evaluation.PoseTrack18Metric
            evaluator = SimpleNamespace(metrics=[stock.__new__(stock)])
            DiagnosisHook().before_test_epoch(SimpleNamespace(test_evaluator=evaluator))
            return kinds, warnings[0]
        evaluator = Runner.build_evaluator(None, settings)
        evaluator.dataset_meta = meta
        values = evaluate_with_hook(evaluator, samples)

    prefixes = {key.rpartition('/')[0] for key in values if '/loss_' in key}
    faults = [text for text in warnings if text.startswith(('Could not', 'No diagnosis'))]
    if faults or len(prefixes) != max(len(datasets), 1):
        return kinds, next(iter(faults), 'keys are missing')
    stock = [
        v for k, v in values.items() if not k.startswith('diagnosis') or 'PCKAccuracy' not in kinds
    ]
    for prefix in prefixes:
        score = 1 - sum(value for key, value in values.items() if key.startswith(f'{prefix}/loss_'))
        if not any(min(abs(score - value), abs(score - value / 100)) < 1e-6 for value in stock):
            return kinds, f'the losses leave {score:.6f}, which is no stock number'
    return kinds, None


def faults_read(config: Config) -> set[str]:
    """What the hook finds in the config alone."""
    faults = set()
    for loop in ('train', 'val', 'test'):
        setup = LoopConfig(config.to_dict(), loop)
        skeleton = skeleton_of_dataset(meta_of(setup.dataset.values), ())
        if loop == 'train':
            faults |= {each.code for each in check_skeleton(setup, skeleton)}
        else:
            faults |= {each.name for each in contradictions(setup, skeleton)}
    return faults


@contextlib.contextmanager
def _warnings() -> Iterator[list[str]]:
    messages: list[str] = []
    logger = MMLogger.get_current_instance()
    handler = logging.Handler(logging.WARNING)
    handler.emit = lambda record: messages.append(record.getMessage())  # type: ignore[method-assign]
    handlers, logger.handlers = logger.handlers, [handler]
    try:
        with contextlib.redirect_stdout(io.StringIO()):
            yield messages
    finally:
        logger.handlers = handlers


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument('--every', type=int, default=1, help='take only every Nth config')
    paths = sorted(CONFIGS.glob('*_2d_keypoint/**/*.py'))[:: parser.parse_args().every]
    init_default_scope('mmpose')
    filterwarnings('ignore', 'The metainfo config file')
    served: Counter[str] = Counter()
    exceptions = {}
    with tempfile.TemporaryDirectory() as folder:
        for path in tqdm(paths, unit='config', mininterval=10):
            config = load_config(path, Path(folder))
            is_same = all(
                config[f'val_{p}'] == config[f'test_{p}'] for p in ('evaluator', 'dataloader')
            )
            loops = [survey(config, mode, Path(folder)) for mode in ('test', 'val')[: 2 - is_same]]
            if faults := faults_read(config):
                exceptions[path.relative_to(CONFIGS)] = f'faults in the set-up: {sorted(faults)}'
            elif reason := next((reason for _, reason in loops if reason), None):
                exceptions[path.relative_to(CONFIGS)] = reason
            else:
                served[loops[0][0]] += 1
    for kinds, count in served.most_common():
        print(f'{count:4} with {kinds}')
    for path, reason in exceptions.items():
        print(f'{path}\n     {reason}')
    print(f'Served: {len(paths) - len(exceptions)} of {len(paths)}.')
    return int(any('PoseTrack' not in reason for reason in exceptions.values()))


if __name__ == '__main__':
    sys.exit(main())
