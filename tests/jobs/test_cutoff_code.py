"""The lines that `thresholds` prints are run in each tool, and keep what was measured."""

import re

import numpy as np
import pytest
import writers
import yaml
from draw_scenes import write_scenes
from helpers import DEMO, load, people, points_of
from tiny_yolo import tiny_yolo

from oks_plugin import postprocess_results, thresholds
from oks_plugin.formats.metainfo import OUTPUT_NAMES
from oks_plugin.structures.skeleton import COCO_PERSON

BORDERS = np.linspace(0.2, 0.8, 17)


def paste(result, **names):
    exec(str(result)[str(result).index('import numpy') :], names)
    return names


def spoiled(count, seed):
    """Wrong points score below their keypoint's border, and false poses score low."""
    (truth, results), rng = people(count, 2, seed, noise=0.5), np.random.default_rng(seed)
    for each in results:
        points, is_false = points_of(each), rng.random() < 0.15
        is_wrong = rng.random(17) < 0.15
        points[is_wrong | is_false, 1] += 400
        points[:, 2] = BORDERS + np.where(is_wrong, -0.05, 0.05) + rng.normal(0, 0.04, 17)
        each.update(keypoints=points.ravel().tolist(), score=each['score'] - 0.3 * is_false)
        each['is_right'] = (~(is_wrong | is_false)).tolist()
    return truth, results


def as_arrays(results):
    scores = np.array([each['score'] for each in results])
    return dict(scores=scores, keypoint_scores=np.array([points_of(r)[:, 2] for r in results]))


def test_on_new_images_the_lines_give_the_promised_precision():
    result, new = thresholds(*spoiled(2_000, 0)), spoiled(2_000, 1)[1]
    keep = paste(result, **as_arrays(new))['keep']
    document, is_right = result.to_dict(), np.array([each['is_right'] for each in new])
    promised = document[document['advised']]
    assert is_right[keep].mean() == pytest.approx(promised['precision'], abs=0.015)
    assert keep[is_right].mean() == pytest.approx(promised['recall'], abs=0.05)
    assert keep.sum() == np.count_nonzero(postprocess_results(new, result).predictions.confidence)


def test_the_list_is_in_the_order_of_a_model_that_was_mapped_by_name():
    truth, results = spoiled(200, 0)
    own = [{**each, 'keypoints': writers.on_skeleton(each, 'body_25')} for each in results]
    result = thresholds(truth, own, prediction_metainfo='body_25')
    names, cutoffs = OUTPUT_NAMES['body_25'], paste(result, **as_arrays(own))['cutoffs']
    assert cutoffs.tolist() == [result.keypoints.get(name) or np.inf for name in names]
    kept = postprocess_results(own, result).predictions.confidence > 0
    assert kept.sum() == paste(result, **as_arrays(own))['keep'].sum()


def test_equal_keypoint_scores_need_no_cutoff():
    truth, results = people(40)
    pairs = [{**each, 'keypoints': points_of(each)[:, :2].tolist()} for each in results]
    keep = paste(thresholds(truth, pairs), scores=as_arrays(results)['scores'])['keep']
    assert (keep.shape, keep.all()) == ((40, 17), True)


def test_sleaps_lines_run(tmp_path):
    files = writers.sleap(tmp_path)
    import sleap_io

    result, frame = thresholds(*files, precision=0.5), sleap_io.load_slp(files[1])[0]
    scores = as_arrays(writers.RESULTS[:2])['keypoint_scores']
    assert np.array_equal(paste(result, frame=frame)['keep'], scores >= result.keypoints['nose'])
    assert 'peak_threshold' not in str(result)


@pytest.mark.parametrize('borders', [BORDERS, 0.8])
def test_deeplabcut_gets_its_shuffle_and_no_cutoff_for_poses(tmp_path, borders):
    import pandas

    rng = np.random.default_rng(0)
    labels, is_wrong = rng.uniform(0, 300, (80, 17, 2)), rng.random((80, 17)) < 0.3
    likelihood = borders + np.where(is_wrong, -0.1, 0.1)
    tables = dict(
        CollectedData_me=labels,
        aDLC_shuffle3_9=np.dstack([labels + 500 * is_wrong[..., None], likelihood]),
    )
    for name, values in tables.items():
        levels = dict(scorer=['me'], bodyparts=COCO_PERSON.names, coords=['x', 'y', 'likelihood'])
        levels['coords'] = levels['coords'][: values.shape[2]]
        columns = pandas.MultiIndex.from_product(levels.values(), names=list(levels))
        rows = [f'labeled-data/{i % 8}/img{i}.png' for i in range(80)]
        pandas.DataFrame(values.reshape(80, -1), rows, columns).to_csv(tmp_path / f'{name}.csv')
    result = thresholds(*(tmp_path / f'{name}.csv' for name in tables))
    code = str(result).rpartition('\n\n')[2]
    assert result.instance is None
    if np.ndim(borders):
        # DeepLabCut needs an older pandas than these tests have, so a stand-in takes the call.
        calls = []
        stand_in = type('', (), dict(evaluate_network=lambda *a, **k: calls.append((a, k))))
        exec(code, dict(deeplabcut=stand_in, config='config.yaml'))
        assert calls == [(('config.yaml', [3]), dict(pcutoff=result.keypoints))]
    else:
        assert yaml.safe_load(code) == dict(pcutoff=result.keypoints['nose'])


@pytest.mark.slow
@pytest.mark.parametrize('has_scores', [True, False])
def test_ultralytics_lines_run(tmp_path, has_scores):
    labels, predicted = writers.yolo(tmp_path)
    for file in () if has_scores else predicted.glob('*.txt'):
        file.write_text(re.sub(r' \S+$', '', file.read_text(), flags=re.MULTILINE))
    result = thresholds(labels, predicted, precision=0.5)
    assert result.to_dict()['usual']['threshold'] == 0.25
    assert ('conf=' in str(result)) == has_scores
    names = paste(result, model=tiny_yolo(17, sure=True), image=np.zeros((64, 64, 3), np.uint8))
    assert names['keep'].shape == (len(names['result']), 17)
    assert len(names['result'])


@pytest.mark.slow
def test_mmposes_lines_keep_what_postprocess_keeps(tmp_path, monkeypatch):
    from mmengine.config import Config
    from mmengine.runner import Runner
    from mmpose.apis import inference_topdown, init_model

    monkeypatch.chdir(tmp_path)
    write_scenes(tmp_path / 'data/synthetic/val', 20, 0)
    config = Config.fromfile(f'{DEMO}.py')
    config.merge_from_dict({'test_evaluator.report_dir': 'out', 'default_hooks.diagnosis.rerun': 0})
    config.update(load_from=f'{DEMO}.pth', work_dir='work', experiment_name=tmp_path.name)
    Runner.from_cfg(config).test()
    result = thresholds('data/synthetic/val/annotations.json', 'out', precision=0.9)
    expected, model = (
        postprocess_results('out', result).predictions,
        init_model(config, f'{DEMO}.pth', 'cpu'),
    )
    kept, boxes = 0, load('data/synthetic/val/boxes.json')
    for image in {each['image_id'] for each in boxes}:
        own = [each for each in boxes if each['image_id'] == image]
        photo = f'data/synthetic/val/images/{image:06}.jpg'
        samples = inference_topdown(model, photo, np.array([b['bbox'] for b in own]), 'xywh')
        scores = [each['score'] for each in own]
        kept += paste(result, model=model, samples=samples, detector_scores=scores)['keep'].sum()
    assert kept == pytest.approx(np.count_nonzero(expected.confidence), abs=2)
