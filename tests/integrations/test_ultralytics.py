"""The real Ultralytics, on a tiny model that is built here."""

import csv
import json
import pickle
import shutil

import numpy as np
import pytest
import torch
import yaml
from helpers import codes, load, words
from PIL import Image, ImageDraw
from tiny_yolo import tiny_yolo

from oks_plugin import InputError, add_yolo_callbacks, compare, diagnose, diff

ultralytics = pytest.importorskip('ultralytics')
pytestmark = pytest.mark.slow
QUICK = dict(imgsz=64, batch=4, workers=0, device='cpu', plots=False, verbose=False)


@pytest.fixture(scope='module')
def dataset(tmp_path_factory):
    root, rng = tmp_path_factory.mktemp('dots'), np.random.default_rng(0)
    for split, i in ((split, i) for split in ('train', 'val') for i in range(12)):
        size = (96, 64) if i % 2 else (64, 80)
        points = rng.uniform(0.4, 0.6, 2) + np.array([[0, -0.2], [-0.2, 0.2], [0.2, 0.2]])
        photo = Image.new('RGB', size)
        ImageDraw.Draw(photo).polygon((points * size).ravel().tolist(), 'orange')
        line = [0, points[0, 0], points[0, 1] + 0.2, 0.5, 0.5, *np.c_[points, [2] * 3].ravel()]
        for kind in ('images', 'labels'):
            (root / kind / split).mkdir(parents=True, exist_ok=True)
        photo.save(root / f'images/{split}/{split}{i}.png')
        (root / f'labels/{split}/{split}{i}.txt').write_text(' '.join(map(str, line)))
    description = dict(path=str(root), train='images/train', val='images/val', names={0: 'kite'})
    description.update(
        kpt_shape=[3, 3], flip_idx=[0, 1, 2], kpt_names={0: ['tip', 'left_wing', 'right_wing']}
    )
    (root / 'data.yaml').write_text(yaml.safe_dump(description))
    return root / 'data.yaml'


@pytest.fixture(scope='module')
def trainings(dataset, tmp_path_factory):
    """The folders of one training without the callbacks and with, and what the latter logged."""
    root, messages = tmp_path_factory.mktemp('runs'), []
    torch.manual_seed(0)
    start = tiny_yolo(3, sure=True)
    # Untrained batch norms would let nothing through, and all scores would tie.
    for module in start.model.modules():
        module.momentum = 1
    start.model.train()(torch.rand(4, 3, 64, 64))
    for branch in start.model.model[-1].cv3:
        branch[-1].bias.data[:] = 0
    start.save(root / 'start.pt')
    for name in ('plain', 'ours'):
        model = ultralytics.YOLO(root / 'start.pt')
        with pytest.MonkeyPatch.context() as patch:
            if name == 'ours':
                add_yolo_callbacks(add_yolo_callbacks(model), rerun=2)
                for level in ('info', 'warning'):
                    patch.setattr(ultralytics.utils.LOGGER, level, messages.append)
            model.train(data=dataset, epochs=2, project=root, name=name, amp=False, **QUICK)
    return root / 'plain', root / 'ours', words('\n'.join(map(str, messages)))


def rows_of(folder):
    return list(csv.DictReader((folder / 'results.csv').read_text().splitlines()))


def test_a_training_has_the_same_weights_figures_and_files(trainings):
    plain, ours, log = trainings
    assert 'Could not' not in log
    for name in ('last', 'best'):
        a, b = (
            ultralytics.YOLO(run / f'weights/{name}.pt').model.state_dict() for run in (plain, ours)
        )
        assert all(torch.equal(a[key], b[key]) for key in a)
    for a, b in zip(rows_of(plain), rows_of(ours)):
        assert dict(a, time=0).items() < dict(b, time=0).items()
    added = {each.name for each in ours.iterdir()} ^ {each.name for each in plain.iterdir()}
    assert added == {
        'epoch_1',
        'epoch_2',
        'diagnosis.json',
        'instances.csv',
        'predictions.json',
        'report.html',
    }


def test_the_losses_are_columns_and_a_history(trainings):
    history = compare(trainings[1]).metrics
    for row in rows_of(trainings[1]):
        own = {key[10:]: float(value) for key, value in row.items() if key.startswith('diagnosis/')}
        assert sum(own.values()) == pytest.approx(1, abs=1e-4)
        assert own == pytest.approx({key: history[int(row['epoch'])][key] for key in own}, abs=1e-5)


def test_the_set_up_is_checked_before_the_first_step_and_diagnosed_once(trainings):
    log = trainings[2]
    assert log.index('`flip_idx` pairs nothing') < log.index('epochs completed')
    assert log.count('OKS diagnosis') == 1
    assert '`kpt_oks_sigmas` in data.yaml' in log


def test_ultralytics_own_plot_does_not_get_our_columns(trainings):
    from oks_plugin.integrations.ultralytics.callbacks import _without_losses

    table, seen = trainings[1] / 'results.csv', []
    before = table.read_bytes()
    _without_losses(table, lambda: seen.extend(rows_of(trainings[1])))
    assert list(seen[0]) == list(rows_of(trainings[0])[0])
    assert table.read_bytes() == before


@pytest.mark.parametrize('save_json', [False, True])
def test_all_ways_in_give_the_numbers_of_the_saved_file(trainings, dataset, tmp_path, save_json):
    weights = trainings[0] / 'weights/last.pt'
    options = dict(QUICK, data=dataset, project=tmp_path, batch=16)
    plain = ultralytics.YOLO(weights).val(name='plain', save_json=True, **options)
    model = add_yolo_callbacks(ultralytics.YOLO(weights), rerun=0)
    assert model.val(name='ours', save_json=save_json, **options).results_dict == plain.results_dict
    expected = diagnose(dataset, tmp_path / 'plain')
    assert expected.metrics['AP'] > 0
    run = diagnose(dataset, model=weights, rerun=0)
    ours = load(tmp_path / 'ours/diagnosis.json')
    for metrics in (ours['metrics'], run.metrics, diagnose(dataset, tmp_path / 'ours').metrics):
        assert (metrics['AP'], metrics['AR']) == pytest.approx(
            (expected.metrics['AP'], expected.metrics['AR'])
        )
    own = f'mAP50-95 is {100 * plain.pose.map:.1f}.'
    assert own in words(run)
    assert own in json.dumps(ours)
    files = [(tmp_path / name / 'predictions.json').read_bytes() for name in ('plain', 'ours')]
    assert (files[0] == files[1]) == save_json


def test_a_fault_in_the_diagnosis_costs_the_validation_nothing(
    trainings, dataset, tmp_path, monkeypatch
):
    monkeypatch.setattr('oks_plugin.integrations.ultralytics.callbacks.poses_in', lambda *_: 1 / 0)
    monkeypatch.setattr('oks_plugin.integrations.ultralytics.callbacks.explain', lambda *_: 1 / 0)
    model = add_yolo_callbacks(ultralytics.YOLO(trainings[0] / 'weights/last.pt'))
    assert model.val(data=dataset, project=tmp_path, **QUICK).pose.map > 0
    assert pickle.loads(pickle.dumps(model.callbacks['on_val_end'][-1])).__name__ == 'on_val_end'


def test_a_model_is_run_without_a_trace_in_the_dataset(trainings, dataset, tmp_path, cli):
    copy = shutil.copytree(
        dataset.parent, tmp_path / 'data', ignore=shutil.ignore_patterns('*.cache')
    )
    (copy / 'data.yaml').write_text(dataset.read_text().replace(str(dataset.parent), '.'))
    before = sorted(copy.rglob('*'))
    options = '--model', trainings[0] / 'weights/last.pt', '--settings', 'imgsz=96', '--rerun', 1
    status, text, _ = cli('diagnose', copy / 'data.yaml', *options)
    assert (status, sorted(copy.rglob('*'))) == (0, before)
    assert 'Ultralytics, at imgsz 96' in text


def test_a_model_and_its_export_are_the_same_and_their_files_name_rect(
    trainings, dataset, tmp_path
):
    weights = shutil.copy(trainings[0] / 'weights/last.pt', tmp_path)
    exported = ultralytics.YOLO(weights).export(format='torchscript', imgsz=96)
    result = diff(weights, exported, images=dataset.parent / 'images/val')
    assert result.same
    assert result.to_dict()['paired'] > 12
    for rect in (True, False):
        options = dict(QUICK, data=dataset, project=tmp_path, save_json=True)
        ultralytics.YOLO(weights).val(name=str(rect), rect=rect, **options)
    assert 'rect' in codes(diff(tmp_path / 'True', tmp_path / 'False'))


def test_what_a_newcomer_gets_wrong_is_named(trainings, dataset, tmp_path):
    weights = trainings[0] / 'weights/last.pt'
    (tmp_path / 'notes.pt').write_text('no model')
    (tmp_path / 'val').mkdir()
    for message, call in {
        r'is a model.*`model=\.\.\.`': lambda: diagnose(dataset, weights),
        'only with `save_json=True`': lambda: diagnose(dataset, tmp_path / 'val'),
        'no model at yolov8n-pose.pt': lambda: diagnose(dataset, model='yolov8n-pose.pt'),
        'cannot load': lambda: diagnose(dataset, model=tmp_path / 'notes.pt'),
        "no argument 'size'": lambda: diagnose(dataset, model=weights, settings=dict(size=1)),
        'the photos to run it on': lambda: diff(weights, weights),
        "task is 'pose'": lambda: add_yolo_callbacks('best.pt'),
    }.items():
        with pytest.raises(InputError, match=message):
            call()


@pytest.mark.exhaustive
def test_a_real_models_wrong_argument_is_proven(data):
    truth = load(data / 'coco100/annotations.json')
    options = dict(model=data / 'yolo/yolov8n-pose.pt', images=data / 'coco100/images')
    report = diagnose(truth, settings=dict(imgsz=160, max_det=1), **options)
    assert report.explanations[0].kind == 'fault'
    assert report.explanations[0].settings in (dict(imgsz=640), dict(max_det=300))
