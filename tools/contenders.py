"""What the benchmark times. Each function prepares a tool, and returns work that gives AP."""

from __future__ import annotations

import importlib
import pickle
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any, Callable, Iterator

import msgspec
import numpy as np

Work = Callable[[], float]
_BATCH_SIZE = 32


@dataclass(frozen=True)
class Data:
    """The files that all tools read. `samples` holds pickled lists of data samples."""

    annotations: Path
    results: Path
    samples: Path
    sigmas: np.ndarray


def metric(name: str, data: Data) -> Work:
    from mmpose.registry import METRICS

    importlib.import_module('oks_plugin')
    _order_ties_alike()
    instance = METRICS.build(dict(type=name, ann_file=str(data.annotations)))
    sigmas = data.sigmas.astype(np.float32)
    instance.dataset_meta = dict(dataset_name='benchmark', num_keypoints=len(sigmas), sigmas=sigmas)
    samples = [sample for part in _unpickle(data.samples) for sample in part]

    def work() -> float:
        for start in range(0, len(samples), _BATCH_SIZE):
            instance.process(None, samples[start : start + _BATCH_SIZE])
        return instance.evaluate(len(samples))['coco/AP']

    return work


def _order_ties_alike() -> None:
    """The stock NMS leaves equal scores to the processor's sort. A stable one gives our order."""
    module = importlib.import_module('mmpose.evaluation.metrics.coco_metric')
    stock = module.oks_nms

    def in_stable_order(poses: list[dict[str, Any]], *given: Any, **options: Any) -> Any:
        ranks = np.argsort([each['score'] for each in poses], kind='stable').argsort()
        return stock(
            [dict(each, score=rank) for each, rank in zip(poses, ranks)], *given, **options
        )

    vars(module)['oks_nms'] = in_stable_order


def evaluator(data: Data) -> Work:
    """It has the metric's job: the same poses, scores and NMS, in one dict for each image."""
    from oks_plugin import Evaluator

    truth, results = (
        msgspec.json.decode(each.read_bytes()) for each in (data.annotations, data.results)
    )
    for each in results:
        confidence = np.array(each['keypoints'][2::3], np.float32)
        sure = confidence[confidence > 0.2]
        each['score'] = each.get('bbox_score', each['score']) * (sure.mean() if len(sure) else 0)
    records: dict[Any, Any] = {each['id']: ([], []) for each in truth['images']}
    for side, listed in enumerate((results, truth['annotations'])):
        for each in listed:
            records[each['image_id']][side].append(each)

    def as_dict(own: list[Any], image_id: Any, **fields: str) -> dict[str, Any]:
        points = np.array([each['keypoints'] for each in own], np.float32)
        boxes = np.reshape([each['bbox'] for each in own], (-1, 4))
        return dict(
            image_id=image_id,
            keypoints=points.reshape(-1, len(data.sigmas), 3),
            boxes=np.c_[boxes[:, :2], boxes[:, :2] + boxes[:, 2:]],
            **{name: np.array([each[field] for each in own]) for name, field in fields.items()},
        )

    poses = [as_dict(own, key, scores='score') for key, (own, _) in records.items()]
    labels = [
        as_dict(own, key, area='area', iscrowd='iscrowd') for key, (_, own) in records.items()
    ]
    instance = Evaluator(
        [f'k{k}' for k in range(len(data.sigmas))], data.sigmas, max_dets=20, nms='mmpose'
    )
    del truth, results, records

    def work() -> float:
        for start in range(0, len(poses), _BATCH_SIZE):
            batch = slice(start, start + _BATCH_SIZE)
            instance.update(poses[batch], labels[batch])
        return instance.compute().metrics['AP']

    return work


def our_ap(data: Data) -> Work:
    from dataclasses import replace

    from oks_plugin.formats.input_options import InputOptions
    from oks_plugin.inputs.sequence import read_inputs
    from oks_plugin.metrics.evaluation import evaluate, official_metrics

    inputs = read_inputs(
        data.annotations, [data.results], InputOptions(sigmas=data.sigmas.tolist())
    )
    # Fresh copies hold none of the values that loading has cached.
    truth = replace(inputs.truth, annotations=replace(inputs.truth.annotations))
    poses = replace(inputs.predictions[0].poses)
    return lambda: official_metrics(evaluate(truth, poses))['AP']


def peer_ap(package: str, data: Data) -> Work:
    module = importlib.import_module(package)
    if package == 'xtcocotools':
        truth = importlib.import_module('xtcocotools.coco').COCO(str(data.annotations))
        evaluator = partial(
            importlib.import_module('xtcocotools.cocoeval').COCOeval, sigmas=data.sigmas
        )
    else:
        truth = module.COCO(str(data.annotations))
        evaluator = module.COCOeval if package == 'hotcoco' else module.COCOeval_faster
    results = truth.loadRes(str(data.results))

    def work() -> float:
        evaluation = evaluator(truth, results, 'keypoints')
        params = evaluation.params
        params.kpt_oks_sigmas = data.sigmas.tolist() if package == 'hotcoco' else data.sigmas
        evaluation.params = params
        evaluation.evaluate()
        evaluation.accumulate()
        evaluation.summarize()
        return float(evaluation.stats[0])

    return work


def our_command(data: Data) -> Work:
    import json

    from oks_plugin.cli import main

    for module in ('oks_plugin.cli.commands', 'tabulate', 'scipy.special', 'scipy.sparse.csgraph'):
        importlib.import_module(module)  # Imports are not timed.

    output = data.results.with_name('diagnosis.json')
    files = [str(data.annotations), str(data.results), '--json', str(output)]

    def work() -> float:
        main(['diagnose', *files, '--sigmas', *map(str, data.sigmas)])
        return json.loads(output.read_bytes())['metrics']['AP']

    return work


def _unpickle(path: Path) -> Iterator[list]:
    with path.open('rb') as file:
        while file.peek(1):
            yield pickle.load(file)


# Job, then tool: the package that it needs and how to prepare it. Ours comes first in each job.
CONTENDERS: dict[str, dict[str, tuple[str, Callable[[Data], Work]]]] = {
    'metric': {
        'OKSDiagnosisMetric': ('mmpose', partial(metric, 'OKSDiagnosisMetric')),
        'CocoMetric': ('mmpose', partial(metric, 'CocoMetric')),
    },
    'batches': {'Evaluator': ('oks_plugin', evaluator)},
    'ap': {
        'oks_plugin': ('oks_plugin', our_ap),
        **{
            package: (package, partial(peer_ap, package))
            for package in ('hotcoco', 'faster_coco_eval', 'xtcocotools')
        },
    },
    'files': {'oks-plugin diagnose': ('oks_plugin', our_command)},
}
