"""Each kind of run prints the log in `tests/logs`, so that a change of wording is seen in review.

After a change that is meant, `UPDATE_LOGS=1` writes the files anew. All inputs are synthetic.
"""

import os
from pathlib import Path

import numpy as np
import planting as plant
import pytest
import writers
from helpers import meta_of, people
from mmengine.evaluator import Evaluator
from mmengine.registry import DefaultScope
from simulate import as_labelled_samples, as_samples, simulate
from survey_configs import evaluate_with_hook

from oks_plugin.cli import main
from oks_plugin.structures.protocol import WHOLEBODY_FIELDS, WHOLEBODY_PARTS

SOUND = plant.synthetic(60).planted((plant.duplicate, 0.3))


def assert_log_is(name, text):
    path = Path(__file__).with_name('logs') / f'{name}.txt'
    if os.environ.get('UPDATE_LOGS'):
        path.write_text(f'{text.strip()}\n', 'utf-8')
    assert text.strip() == path.read_text('utf-8').strip()


def top_down(save):
    metric = dict(type='CocoMetric', ann_file=save(SOUND.truth, 'val.json'))
    return metric, 'coco', as_samples(SOUND.results)


def bottom_up(save):
    metric, dataset, samples = top_down(save)
    images = []
    for image in range(1, 31):
        own = [each['pred_instances'] for each in samples if each['img_id'] == image]
        names = ('keypoints', 'keypoint_scores')
        poses = {name: np.concatenate([each[name] for each in own]) for name in names}
        images.append(dict(id=[image], img_id=image, pred_instances=poses, gt_instances={}))
    return {**metric, 'nms_mode': 'none', 'score_mode': 'keypoint'}, dataset, images


def whole_body(save):
    truth, results = simulate(0, 14, 133, poses_per_object=(1, 1))
    truth['categories'][0]['keypoints'] = list(meta_of('coco')['keypoint_name2id'])
    for each in truth['annotations']:
        triples = np.reshape(each['keypoints'], (-1, 3))
        for part, members in WHOLEBODY_PARTS.items():
            each[WHOLEBODY_FIELDS[part]] = triples[members].ravel().tolist()
        each['num_keypoints'] = int(np.count_nonzero(triples[:17, 2]))
    metric = dict(type='OKSDiagnosisMetric', ann_file=save(truth, 'val.json'))
    return metric, 'coco_wholebody', as_samples(results)


def by_pck(metric, dataset, keypoints):
    samples = as_labelled_samples(*simulate(0, 24, keypoints, poses_per_object=(1, 1)))
    for each in samples:
        each['img_path'] = f'photos/{each["img_id"]}.jpg'
    return lambda save: (metric, dataset, samples)


RUNS = dict(
    ap=top_down,
    bottom_up=bottom_up,
    whole_body=whole_body,
    pck=by_pck(dict(type='PCKAccuracy', thr=0.1), 'onehand10k', 21),
    mpii=by_pck(dict(type='MpiiPCKAccuracy'), 'mpii', 16),
)


@pytest.mark.parametrize('name', RUNS)
def test_the_hooks_log(name, save, log):
    metric, dataset, samples = RUNS[name](save)
    with DefaultScope.overwrite_default_scope('mmpose'):
        evaluator = Evaluator([metric])
    evaluator.dataset_meta = meta_of(dataset)
    evaluate_with_hook(evaluator, samples)
    assert_log_is(f'hook_{name}', log()[log().index(' diagnosis: ') - len('OKS') :])


@pytest.mark.parametrize('tool', ['yolo', 'deeplabcut', 'sleap'])
def test_the_log_of_another_tools_files(tool, tmp_path, capsys):
    assert main(['diagnose', *map(str, getattr(writers, tool)(tmp_path))]) == 0
    assert_log_is(tool, capsys.readouterr().out.replace(f'{tmp_path}/', ''))


COMMANDS = dict(
    diagnose='diagnose val.json a.json',
    fault='diagnose val.json b.json --nms none',
    check='check val.json b.json',
    compare='compare val.json a.json b.json --nms mmpose',
    compare_pck='compare val.json a.json b.json --nms mmpose --threshold 0.05',
    thresholds='thresholds val.json a.json --nms none --precision 0.9',
    diff='diff a.json b.json',
    audit='audit val.json a.json',
    tune='tune val.json a.json',
    postprocess='postprocess a.json --settings tune.json --out out.json',
    sigmas='sigmas val.json --predictions a.json',
    sigmas_of_two='sigmas first.json second.json',
)


@pytest.mark.parametrize('name', COMMANDS)
def test_the_log_of_a_command(name, save, tmp_path, monkeypatch, capsys):
    first, poses = people(40)
    again = [{**a, 'keypoints': p['keypoints']} for a, p in zip(first['annotations'], poses)]
    files = dict(val=SOUND.truth, a=SOUND.results, b=SOUND.planted((plant.shift, 4)).results)
    files.update(first=first, second={**first, 'annotations': again})
    files.update(tune=dict(config=dict(nms=dict(threshold=0.8)), sigmas=[0.05] * 17))
    for stem, content in files.items():
        save(content, f'{stem}.json')
    monkeypatch.chdir(tmp_path)
    assert main(COMMANDS[name].split()) == (name == 'diff')
    assert_log_is(name, capsys.readouterr().out)
