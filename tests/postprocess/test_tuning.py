import re

import pytest
from helpers import (
    annotation,
    build_metric,
    codes,
    dataset,
    figure,
    inputs_of,
    load,
    result,
    validate,
)
from simulate import as_samples, simulate

from oks_plugin import diagnose, tune
from oks_plugin.cli import main
from oks_plugin.metrics.significance import CrossFitting
from oks_plugin.postprocess import tuning


def paste_and_validate(capsys, tmp_path, annotations, results, samples, *options):
    assert (
        main(['tune', annotations, results, '--json', str(tmp_path / 'tune.json'), *options]) == 0
    )
    output = capsys.readouterr()
    assert 'Tuning: 100%' in output.err
    config = {}
    exec(re.search(r'tuned = .*', output.out, re.DOTALL)[0], config)
    assert config['tuned']['nms'].endswith('tune.json')
    document = load(tmp_path / 'tune.json')
    ap = validate(build_metric(ann_file=annotations, **config['test_evaluator']), samples, 64)[
        'coco/AP'
    ]
    assert ap == pytest.approx(document['all_images_ap'], abs=1e-6)
    assert f'give AP {100 * ap:.2f}' in output.out
    return document


def test_from_the_metrics_saved_predictions_back_to_the_metric(capsys, tmp_path, save):
    truth, results = simulate(1, 40)
    annotations, samples = save(truth), as_samples(results)
    stock = validate(build_metric(ann_file=annotations, report_dir=str(tmp_path)), samples)
    saved = tmp_path / 'predictions.json'
    assert len(load(saved)) == len(results)
    document = paste_and_validate(
        capsys, tmp_path, annotations, str(saved), samples, '--metainfo', 'coco'
    )
    assert document['baseline_ap'] == pytest.approx(stock['coco/AP'], abs=1e-9)


@pytest.mark.exhaustive
def test_held_out_gain_on_real_predictions(capsys, tmp_path, data):
    files = str(data / 'coco538/annotations.json'), str(data / 'coco538/rle_predictions.json')
    document = paste_and_validate(
        capsys, tmp_path, *files, as_samples(load(files[1])), '--crop-aspect', '1'
    )
    assert document['baseline_ap'] == pytest.approx(0.4976, abs=5e-5)
    assert document['held_out_ap'] >= document['baseline_ap'] + 0.012
    assert document['gain_interval'][0] > 0


def test_a_fold_is_processed_without_its_own_labels(monkeypatch):
    annotations, results = simulate(2, 25, objects=(2, 5))
    seen = []
    pooled = CrossFitting.pooled
    monkeypatch.setattr(
        CrossFitting,
        'pooled',
        lambda self, poses: seen.append((poses, self.fold)) or pooled(self, poses),
    )
    for _ in range(2):
        truth, poses = inputs_of(annotations, results, metainfo='coco')
        tuning.tune(truth, poses, dict(nms={}))
        fold_of = dict(zip(truth.annotations.catalogue.image_ids, seen[-1][1]))
        for each in annotations['annotations']:
            each['keypoints'][0::3] = [
                x + 4 * (fold_of[each['image_id']] == 0) for x in each['keypoints'][0::3]
            ]
    (before, _), (after, _) = seen
    assert before[0].score.tolist() == after[0].score.tolist()
    assert any(a.score.tolist() != b.score.tolist() for a, b in zip(before[1:], after[1:]))


def test_it_says_when_nothing_beats_the_default(cli, save):
    truth = save(dataset([annotation(figure(), i, i) for i in range(6)]))
    status, text, document = cli('tune', truth, save([result(figure(), 0.9, i) for i in range(6)]))
    assert status == 0
    assert not document['beats_baseline']
    assert 'Nothing beats the default' in text
    assert 'val_evaluator' not in text
    assert 'no `bbox_score`' in text


def test_too_few_images_are_refused(cli, save):
    status, text, _ = cli(
        'tune', save(dataset([annotation(figure(), 1)])), save([result(figure())])
    )
    assert status == 2
    assert 'at least 5 labelled images' in text


def test_the_baseline_is_the_run_that_saved_the_poses(tmp_path, save, log):
    truth, results = simulate(1, 6)
    nms = dict(mode='gaussian', area_ratio='dataset')
    metric = build_metric(ann_file=save(truth), report_dir=tmp_path / 'why', nms=nms)
    logged = validate(metric, as_samples(results))['coco/AP']
    files = truth, tmp_path / 'why/predictions.json'
    tuned = tune(*files)
    assert tuned.baseline_ap == pytest.approx(logged, abs=1e-9)
    # Six images cannot show a gain, so nothing that was fitted is handed on.
    again = diagnose(*files, nms=tuned)
    assert again.metrics['AP'] == pytest.approx(logged, abs=1e-9)
    assert 'tuned-on-these' not in codes(again)
