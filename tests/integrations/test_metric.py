"""What the metric refuses before inference, and what it survives after."""

import copy

import numpy as np
import pytest
from helpers import (
    STOCK_KEYS,
    annotation,
    build_metric,
    dataset,
    figure,
    load,
    meta_of,
    result,
    validate,
)
from simulate import as_samples, simulate

from oks_plugin import InputError
from oks_plugin.diagnosis import oks
from oks_plugin.diagnosis.oks import DIAGNOSIS_KEYS
from oks_plugin.structures.skeleton import COCO_PERSON

TRUTH, RESULTS = simulate(0, 14)
TRUTH['categories'][0]['keypoints'] = COCO_PERSON.names
KEYS = [f'coco/{key}' for key in (*STOCK_KEYS, *DIAGNOSIS_KEYS)]


def test_the_log_is_narrow_short_and_complete(save, log):
    metrics = validate(build_metric(ann_file=save(TRUTH)), as_samples(RESULTS))
    assert list(metrics) == KEYS
    assert sum(metrics[f'coco/{name}'] for name in DIAGNOSIS_KEYS[:5]) == pytest.approx(1)
    lines = log().splitlines()
    assert max(map(len, lines)) <= 100
    assert len(lines) <= 56
    assert log().isascii()
    assert 'IoU' not in log()
    for expected in (
        '95% interval',
        '14 images',
        "17 sigmas (0.025 to 0.107) from metainfo 'coco'",
        'detector boxes',
        'score mode bbox_keypoint',
        'preset mmpose',
        'by NMS',
        'total',
        'left_wrist',
        'Largest loss',
    ):
        assert expected in ' '.join(log().split())


def test_an_empty_band_is_minus_one_in_keys_and_not_available_in_tables(save, log):
    metric = build_metric(ann_file=save(dataset([annotation(figure(), 1)])))
    assert validate(metric, as_samples([result(figure())]))['coco/AP (M)'] == -1
    assert '100.0 100.0 100.0 n/a 100.0' in ' '.join(log().split())


@pytest.mark.parametrize(
    'arguments, message',
    [
        (dict(sigmas=[0.05] * 16), '16 sigmas .* 17 keypoints in the annotations.*`sigmas='),
        (
            dict(meta=meta_of('crowdpose')),
            "14 sigmas from metainfo 'crowdpose'.* 17 keypoints in the annotations",
        ),
        (dict(pred_converter=dict(num_keypoints=5, mapping=[])), '5 keypoints in the predictions'),
        (dict(gt_converter=dict(num_keypoints=5, mapping=[(20, 0)])), 'source index 20'),
        (dict(gt_converter=dict(mapping=[])), 'must be dict'),
        (dict(groups=dict(arm=['left_arm'])), "'left_arm'"),
        (dict(diagnosis=dict(rules='paper')), "not 'rules'"),
        (dict(diagnosis=dict(ks_limits=(0.9, 0.5))), 'two rising numbers'),
        (dict(score_mode='mean'), '`score_mode` must be one of'),
        (dict(max_dets=0), '`max_dets`'),
        (dict(format_only=True), '`outfile_prefix`'),
    ],
)
def test_a_bad_config_is_refused_before_inference(save, arguments, message):
    with pytest.raises(InputError, match=message):
        build_metric(ann_file=save(TRUTH), **arguments)


def test_annotations_are_checked_when_the_metric_is_built(save, log):
    truth = copy.deepcopy(TRUTH)
    for each in truth['annotations']:
        each['area'] = 90
    build_metric(ann_file=save(truth))
    assert '`area` is the same' in log()
    for each in truth['annotations']:
        del each['area']
    with pytest.raises(InputError, match=r'`area` is missing.*use_area=False'):
        build_metric(ann_file=save(truth))


def test_sigmas_feed_nms_and_ap_alike(save):
    samples, meta = as_samples(RESULTS), {**meta_of('coco'), 'sigmas': np.full(17, 0.2)}
    expected = validate(build_metric(meta, 'CocoMetric', ann_file=save(TRUTH)), samples)
    ours = validate(build_metric(ann_file=save(TRUTH), sigmas=0.2), samples)
    assert {key: ours[key] for key in expected} == pytest.approx(expected, abs=1e-9)


def change(field, new):
    def apply(sample):
        instances = sample['pred_instances']
        instances[field] = new(instances[field])

    return apply


def keep(rows, keypoints=slice(None)):
    def apply(sample):
        instances = sample['pred_instances']
        for field, values in instances.items():
            instances[field] = values[rows][:, keypoints] if 'keypoint' in field else values[rows]

    return apply


@pytest.mark.parametrize(
    'nms', [None, dict(type='OKSNMS', mode='gaussian', merge_thr=0.5, rescore=dict(score=1))]
)
@pytest.mark.parametrize(
    'spoil, message',
    [
        (change('keypoints', lambda v: v * np.nan), 'NaN or infinite keypoints'),
        (change('keypoints', lambda v: v + np.inf), 'NaN or infinite keypoints'),
        (change('keypoints', lambda v: v * 1e30 + 1e30), 'OKS diagnosis: AP 0.0'),
        (change('keypoint_scores', lambda v: v * np.nan), 'No keypoint score is above 0'),
        (change('keypoint_scores', lambda v: -v), 'No keypoint score is above 0'),
        (keep(slice(0)), 'There are no predictions'),
        (keep(slice(None), slice(5)), '5 keypoints in the predictions'),
        (lambda sample: sample.update(img_id=str(sample['img_id'])), "(str: '"),
        (lambda sample: sample.update(category_id=0), 'is not among the annotations'),
    ],
)
def test_faulty_predictions_give_every_key_and_a_message(save, log, spoil, message, nms):
    samples = as_samples(RESULTS)
    for sample in samples:
        spoil(sample)
    metrics = validate(build_metric(ann_file=save(TRUTH), nms=nms), samples)
    assert list(metrics) == KEYS
    assert np.isfinite(list(metrics.values())).all()
    assert metrics['coco/AP'] == metrics['coco/good'] == 0
    assert message in ' '.join(log().split())
    assert 'Could not' not in log()


def test_no_samples_at_all_and_an_empty_report(save, log, tmp_path):
    metrics = build_metric(ann_file=save(TRUTH), report_dir=str(tmp_path)).evaluate(0)
    assert list(metrics) == KEYS
    assert metrics['coco/gain_undetected'] == 1
    assert 'Could not' not in log()
    assert (tmp_path / 'report.html').exists()


def test_scores_that_are_not_finite_rank_last(save, log):
    samples = as_samples([result(figure(400), np.nan), result(figure(), 0.1)])
    metric = build_metric(ann_file=save(dataset([annotation(figure(), 1)])))
    assert validate(metric, samples)['coco/AP'] == pytest.approx(1)
    assert 'they rank last' in ' '.join(log().split())
    assert '2 predictions, 2 scored' in log()
    assert 'dropped' not in log()


def test_an_image_with_too_many_poses_keeps_its_best(save, log):
    scores = np.linspace(0.1, 1, 5001)
    samples = as_samples([result(figure(400 - 350 * (score == 1)), score) for score in scores])
    metric = build_metric(ann_file=save(dataset([annotation(figure(), 1)])))
    assert validate(metric, samples)['coco/AP'] == pytest.approx(1)
    assert 'Warning: Image 1 has 5,001 predictions' in log()


def test_a_report_that_cannot_be_written_costs_only_a_warning(save, log):
    ann_file = save(TRUTH)
    expected = validate(build_metric(ann_file=ann_file), as_samples(RESULTS))
    metric = build_metric(
        ann_file=ann_file, report_dir=f'{ann_file}/x', outfile_prefix=f'{ann_file}/y'
    )
    assert validate(metric, as_samples(RESULTS)) == expected
    assert 'Could not write report.html' in log()


def test_a_fault_in_the_diagnosis_costs_only_its_own_keys(save, log, monkeypatch):
    metric = build_metric(ann_file=save(TRUTH))
    expected = validate(metric, as_samples(RESULTS))
    monkeypatch.setattr(oks, 'ap_after_edits', lambda *_: 1 / 0)
    metrics = validate(metric, as_samples(RESULTS))
    assert list(metrics) == KEYS
    assert list(metrics.values())[:10] == list(expected.values())[:10]
    assert np.isnan(list(metrics.values())[10:]).all()
    assert 'ZeroDivisionError' in log()


def test_padding_is_cut_by_count(save):
    samples, metric = as_samples(RESULTS), build_metric(ann_file=save(TRUTH))
    expected = validate(metric, samples[:-9])
    metric.process(None, samples)
    assert metric.evaluate(len(samples) - 9) == expected != validate(metric, samples)


def test_two_datasets_in_one_evaluator(save, log):
    from mmpose.registry import EVALUATORS

    sets = dict(coco=(TRUTH, RESULTS), aic=simulate(1, 8, 14))
    configs = {name: dict(ann_file=save(truth), prefix=name) for name, (truth, _) in sets.items()}
    evaluator = EVALUATORS.build(
        dict(
            type='MultiDatasetEvaluator',
            metrics=[
                dict(type='mmpose.OKSDiagnosisMetric', **config) for config in configs.values()
            ],
            datasets=[dict(type='CocoDataset'), dict(type='AicDataset')],
        )
    )
    evaluator.dataset_meta = meta_of('coco')
    samples = [{**s, 'dataset_name': name} for name, (_, r) in sets.items() for s in as_samples(r)]
    evaluator.process(samples, dict(inputs=samples, data_samples=samples))
    expected = {}
    for name, config in configs.items():
        expected.update(validate(build_metric(meta_of(name), **config), as_samples(sets[name][1])))
    assert evaluator.evaluate(len(samples)) == expected


def test_a_second_evaluation_keeps_the_first_report(save, tmp_path):
    metric = build_metric(ann_file=save(TRUTH), report_dir=str(tmp_path))
    samples = as_samples(RESULTS)
    expected = [validate(metric, each)['coco/AP'] for each in (samples, samples[::2])]
    paths = tmp_path / 'diagnosis.json', tmp_path / 'evaluation_2/diagnosis.json'
    assert [load(path)['metrics']['AP'] for path in paths] == expected


def test_format_only_writes_no_file_for_the_wrong_skeleton(tmp_path):
    metric = build_metric(meta_of('aic'), format_only=True, outfile_prefix=str(tmp_path / 'out'))
    with pytest.raises(InputError, match='17 keypoints in the predictions'):
        validate(metric, as_samples(RESULTS))
    assert not list(tmp_path.iterdir())


def test_poses_of_an_unknown_image_are_counted_as_dropped(save, log):
    samples = as_samples([result(figure()), result(figure(), image_id=7)])
    validate(build_metric(ann_file=save(dataset([annotation(figure(), 1)]))), samples)
    assert '2 predictions, 1 scored; dropped 1 of unknown image' in ' '.join(log().split())
