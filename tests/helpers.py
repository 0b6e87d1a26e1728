"""Hand-made scenes, and the reference implementations that results are held against."""

import copy
import json
import os
import subprocess
import sys
from functools import partial
from pathlib import Path

import numpy as np
from xtcocotools.coco import COCO
from xtcocotools.cocoeval import COCOeval

from oks_plugin import OKSNMS, diagnose
from oks_plugin.formats.input_options import InputOptions
from oks_plugin.inputs.sequence import read_inputs
from oks_plugin.structures.skeleton import COCO_PERSON

ROOT = Path(__file__).resolve().parents[1]
DEMO = ROOT / 'configs/demo/hrnet-tiny_synthetic-128x96'
SIGMAS = COCO_PERSON.sigmas
STOCK_KEYS = [f'{m}{band}' for m in ('AP', 'AR') for band in ('', ' .5', ' .75', ' (M)', ' (L)')]


def load(path):
    return json.loads(Path(path).read_bytes())


def figure(x=50, y=50):
    """17 keypoints that fill a box of 100 by 200 at (x, y), left and right well apart."""
    rows = np.arange(1, 17)
    return np.r_[[[50, 0]], np.c_[100 * (rows % 2), 25 * ((rows + 1) // 2)]] + [x, y + 0.0]


def triples(points, third):
    return np.c_[points, np.broadcast_to(third, len(points))].ravel().tolist()


def box_of(points):
    return [*points.min(axis=0).tolist(), *np.ptp(points, axis=0).tolist()]


def annotation(points, id, image_id=1, v=2, **fields):
    record = dict(id=id, image_id=image_id, category_id=1, iscrowd=0, area=10_000)
    labelled = int(np.count_nonzero(np.broadcast_to(v, len(points))))
    record.update(keypoints=triples(points, v), num_keypoints=labelled, bbox=box_of(points))
    return {**record, **fields}


def result(points, score=0.9, image_id=1, confidence=0.9, **fields):
    record = dict(image_id=image_id, category_id=1, score=score, bbox=box_of(points))
    return {**record, 'keypoints': triples(points, confidence), **fields}


def dataset(annotations, names=COCO_PERSON.names, size=1000):
    images = dict.fromkeys(each['image_id'] for each in annotations)
    categories = dict.fromkeys(each['category_id'] for each in annotations)
    return dict(
        images=[dict(id=i, file_name=f'{i}.jpg', width=size, height=size) for i in images],
        annotations=annotations,
        categories=[dict(id=c, name=f'kind_{c}', keypoints=list(names)) for c in categories],
    )


def run_of(annotations, results, sigmas=SIGMAS, **options):
    return diagnose(annotations, results, sigmas=sigmas, **options)._content


def coco_nms(*ordered, **named):
    return partial(OKSNMS(*ordered, **named), sigmas='coco')


def inputs_of(annotations, *predictions, **options):
    """The ground truth, and the poses of each of the predictions."""
    inputs = read_inputs(annotations, predictions, InputOptions(**options))
    return (inputs.truth, *(each.poses for each in inputs.predictions))


def codes(result, level=None):
    return [each.code for each in result.findings if level in (None, each.level)]


def words(text):
    return ' '.join(str(text).split())


def points_of(record):
    return np.reshape(record['keypoints'], (-1, 3)).astype(float)


def people(count, per_image=1, seed=0, noise=1.5):
    """Well-apart figures of several shapes and sizes, and a good pose on each."""
    rng = np.random.default_rng(seed)
    annotations, results = [], []
    for i in range(count):
        size = rng.uniform(0.6, 1.4)
        points = (figure(0, 0) + rng.normal(0, 4, (17, 2))) * size + [
            60 + 300 * (i % per_image),
            60,
        ]
        box = [*(points.min(axis=0) - 8), *(np.ptp(points, axis=0) + 16)]
        place = dict(image_id=i // per_image + 1)
        annotations.append(annotation(points, i + 1, **place, area=10_000 * size**2, bbox=box))
        noisy = points + rng.normal(0, noise * size, (17, 2))
        results.append(
            result(noisy, rng.uniform(0.5, 1), **place, confidence=rng.uniform(0.5, 1, 17))
        )
    return json.loads(json.dumps([dataset(annotations, size=300 * per_image + 400), results]))


def coco_of(annotations):
    coco = COCO()
    coco.dataset, coco.anno_file = copy.deepcopy(annotations), []
    coco.createIndex()
    return coco


def xtcocotools(annotations, results, sigmas=SIGMAS, use_area=True, max_dets=20):
    truth = coco_of(annotations)
    poses = truth.loadRes(copy.deepcopy(results))
    evaluation = COCOeval(truth, poses, 'keypoints', np.asarray(sigmas), use_area)
    evaluation.params.maxDets = [max_dets]
    evaluation.evaluate()
    evaluation.accumulate()
    return evaluation


def reference_metrics(*arguments, **options):
    evaluation = xtcocotools(*arguments, **options)
    evaluation.summarize()
    return dict(zip(STOCK_KEYS, evaluation.stats))


def reference_ap(*arguments, **options):
    """By threshold."""
    precision = xtcocotools(*arguments, **options).eval['precision'][..., 0, 0]
    return precision[:, :, precision[0, 0] > -1].mean(axis=(1, 2))


def meta_of(name):
    from mmpose.datasets.datasets.utils import parse_pose_metainfo

    return parse_pose_metainfo(dict(from_file=f'configs/_base_/datasets/{name}.py'))


def build_metric(meta=None, type='OKSDiagnosisMetric', **arguments):
    from mmpose.registry import METRICS

    metric = METRICS.build(dict(type=type, **arguments))
    metric.dataset_meta = copy.deepcopy(meta or meta_of('coco'))
    return metric


def validate(metric, samples, batch_size=7):
    samples = copy.deepcopy(samples)
    for start in range(0, len(samples), batch_size):
        metric.process(None, samples[start : start + batch_size])
    return metric.evaluate(len(samples))


def run_program(*command, cwd=ROOT, **environment):
    """The output of a program that must succeed."""
    environment = {**os.environ, 'PYTHON': sys.executable, 'PYTHONPATH': str(ROOT), **environment}
    done = subprocess.run(
        list(map(str, command)), cwd=cwd, env=environment, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stdout[-3000:] + done.stderr[-3000:]
    return done.stdout
