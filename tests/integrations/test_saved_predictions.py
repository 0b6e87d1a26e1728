"""A file that a run saved gives that run's AP, with no option."""

import json
import pickle

import numpy as np
import pytest
from helpers import (
    STOCK_KEYS,
    build_metric,
    codes,
    inputs_of,
    load,
    meta_of,
    reference_metrics,
    validate,
    words,
)
from simulate import as_samples, simulate

from oks_plugin import InputError, check, compare, diagnose, estimate_sigmas, postprocess_results
from oks_plugin.structures.skeleton import COCO_PERSON

TRUTH, RESULTS = simulate(0, 14, poses_per_object=(3, 5))
TRUTH['categories'][0]['keypoints'] = COCO_PERSON.names
for each in RESULTS[::2]:
    RESULTS.append({**each, 'bbox_score': each['bbox_score'] * 0.99})
REVERSED = dict(num_keypoints=12, mapping=[(16 - k, k) for k in range(12)])
RUNS = dict(
    stock={},
    no_nms=dict(nms_mode='none'),
    soft=dict(nms_mode='soft_oks_nms', score_mode='bbox_rle'),
    tuned=dict(nms=dict(mode='gaussian', merge_thr=0.5, area_ratio='dataset')),
    protocol=dict(sigmas=np.linspace(0.03, 0.1, 17), use_area=False, max_dets=3),
    crowdpose=dict(iou_type='keypoints_crowd', use_area=False),
    converted=dict(gt_converter=REVERSED, pred_converter=REVERSED),
    wholebody=dict(meta=meta_of('coco_wholebody')),
)


@pytest.fixture
def run(save, tmp_path, log, monkeypatch):
    """Validates, and returns the labels' file, the run's folder and its official numbers."""
    monkeypatch.setattr('oks_plugin.Report.write_html', lambda *_: None)

    def validated(name):
        truth, results = simulate(0, 5, 133) if name == 'wholebody' else (TRUTH, RESULTS)
        labels, folder = save(truth), tmp_path / name
        metric = build_metric(
            ann_file=labels, report_dir=folder, outfile_prefix=folder / 'kept', **RUNS[name]
        )
        values = list(validate(metric, as_samples(results)).items())[:9]
        return labels, folder, {key.partition('/')[2]: value for key, value in values}

    return validated


@pytest.mark.parametrize('file', ['predictions.json', 'kept.keypoints.json'])
@pytest.mark.parametrize('name', RUNS)
def test_diagnose_gives_the_numbers_of_the_log(run, name, file):
    labels, folder, logged = run(name)
    report = diagnose(labels, folder / file)
    assert {key: report.metrics[key] for key in logged} == pytest.approx(logged, abs=1e-9)


def test_the_other_commands_do_too(run):
    (labels, stock, logged), (_, tuned, other) = run('stock'), run('tuned')
    files = stock / 'predictions.json', tuned / 'predictions.json'
    aps = [each['AP'] for each in compare(labels, files).metrics.values()]
    assert aps == pytest.approx([logged['AP'], other['AP']], abs=1e-9)
    by_factor = estimate_sigmas(labels, predictions=files[0]).to_dict()['ap_by_factor']
    assert by_factor['1.0'] == pytest.approx(logged['AP'], abs=1e-9)
    assert 'before-nms' not in codes(check(labels, files[0]))


def test_postprocess_takes_the_sigmas_of_the_run(run):
    _, folder, _ = run('protocol')
    settings = dict(format_version=1, config=dict(nms=dict(type='OKSNMS', threshold=0.5)))

    def kept(**options):
        return len(
            postprocess_results(folder / 'predictions.json', settings, **options).predictions
        )

    assert kept() == kept(sigmas=RUNS['protocol']['sigmas'])
    assert kept() < kept(sigmas=0.001)


def test_other_tools_load_it_as_it_is_and_so_does_nms_none(run):
    labels, folder, logged = run('stock')
    expected = reference_metrics(TRUTH, load(folder / 'predictions.json'))
    assert expected['AP'] < logged['AP'] - 0.01
    report = diagnose(labels, folder / 'predictions.json', nms='none')
    assert {key: report.metrics[key] for key in STOCK_KEYS} == pytest.approx(expected, abs=1e-9)


def test_runs_that_measure_differently_need_a_choice(run):
    (labels, stock, logged), (_, other, _) = run('stock'), run('protocol')
    files = stock / 'predictions.json', other / 'predictions.json'
    with pytest.raises(InputError, match='differ in `sigmas` and `use_area` and `max_dets`'):
        compare(labels, files)
    chosen = compare(labels, files, metainfo='coco', use_area=True, max_dets=20).metrics
    assert chosen['protocol']['AP'] == pytest.approx(logged['AP'], abs=1e-9)


def test_a_file_of_an_earlier_release_gets_mmposes_nms_and_says_so(run):
    labels, folder, logged = run('stock')
    results = load(folder / 'predictions.json')
    del results[0]['oks_plugin']
    report = diagnose(labels, results)
    assert report.metrics['AP'] == pytest.approx(logged['AP'], abs=1e-9)
    assert 'before-nms' in codes(report, 'warning')


def test_damaged_settings_are_refused(run):
    labels, folder, _ = run('stock')
    results = load(folder / 'predictions.json')
    results[0]['oks_plugin']['mirror'][0] = 17
    with pytest.raises(InputError, match='must be of the same keypoints'):
        diagnose(labels, json.loads(json.dumps(results)))


def test_a_top_down_dump_gets_mmposes_nms(run, tmp_path):
    labels, _, logged = run('stock')
    (tmp_path / 'dump.pkl').write_bytes(pickle.dumps(as_samples(RESULTS)))
    ap = diagnose(labels, tmp_path / 'dump.pkl').metrics['AP']
    assert ap == pytest.approx(logged['AP'], abs=1e-9)


@pytest.mark.parametrize(
    'command', ['diagnose A P', 'compare A P P', 'check A P', 'sigmas A --predictions P']
)
def test_any_other_file_from_before_nms_says_so_at_the_top(cli, save, command):
    files = dict(A=save(TRUTH), P=save(RESULTS))
    _, text, _ = cli(*(files.get(word, word) for word in command.split()))
    assert 'seem to be from before NMS' in words(text)[:600]


def test_a_bottom_up_dump_is_taken_as_it_is(tmp_path):
    samples = [{**each, 'id': [i]} for i, each in enumerate(as_samples(RESULTS))]
    (tmp_path / 'dump.pkl').write_bytes(pickle.dumps(samples))
    assert diagnose(TRUTH, tmp_path / 'dump.pkl').to_dict()['inputs']['nms'] is None


def test_the_poses_come_back_in_the_precision_that_nms_rounded_in(run):
    labels, folder, _ = run('stock')
    poses = inputs_of(labels, folder / 'predictions.json')[1]
    assert poses.x.dtype == poses.crop_area.dtype == np.float32


def test_whole_body_poses_lose_their_boxes_as_in_the_run(run):
    labels, folder, _ = run('wholebody')
    assert inputs_of(labels, folder / 'predictions.json')[1].box is None
