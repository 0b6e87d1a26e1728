"""The hook beside MMPose's own metrics, on the same samples."""

import copy

import numpy as np
import pytest
from helpers import load, meta_of, words
from mmengine.evaluator import Evaluator
from mmengine.logging import MessageHub
from mmengine.registry import DefaultScope
from mmpose.evaluation import CocoMetric
from mmpose.registry import EVALUATORS
from simulate import as_labelled_samples, as_samples, simulate
from survey_configs import evaluate_with_hook

from oks_plugin import DiagnosisHook, InputError, compare
from oks_plugin.formats import samples as samples_module
from oks_plugin.formats.metainfo import skeleton_of_dataset
from oks_plugin.integrations.mmpose import coco_feed, hook, pck_feed, publisher
from oks_plugin.structures.anatomy import usual_groups


def evaluator_of(metrics, dataset='coco'):
    with DefaultScope.overwrite_default_scope('mmpose'):
        evaluator = EVALUATORS.build(metrics) if 'datasets' in metrics else Evaluator(metrics)
    evaluator.dataset_meta = meta_of(dataset)
    return evaluator


def labelled(seed, keypoints=17):
    return as_labelled_samples(*simulate(seed, 12, keypoints, poses_per_object=(1, 1)))


def lost(values, prefix='diagnosis'):
    return sum(value for key, value in values.items() if key.startswith(f'{prefix}/loss_'))


PCK_RUNS = [
    (dict(type='PCKAccuracy', thr=0.1), 'coco', 'PCK'),
    (dict(type='PCKAccuracy', thr=0.3, norm_item='head', prefix='own'), 'coco', 'own/PCKh'),
    (dict(type='PCKAccuracy', thr=0.2, norm_item=['torso']), 'onehand10k', 'tPCK'),
    (dict(type='MpiiPCKAccuracy'), 'mpii', 'PCK'),
    (dict(type='JhmdbPCKAccuracy', thr=0.2, norm_item=['torso', 'bbox']), 'jhmdb', 'PCK'),
    (dict(type='JhmdbPCKAccuracy', thr=0.2, norm_item='torso'), 'jhmdb', 'tPCK'),
    (dict(type='AUC', norm_factor=20, num_thrs=7), 'onehand10k', 'AUC'),
    (dict(type='EPE'), 'onehand10k', 'EPE'),
    (dict(type='NME', norm_mode='keypoint_distance'), 'cofw', 'NME'),
    (dict(type='NME', norm_mode='keypoint_distance', keypoint_indices=[1, 4]), 'coco', 'NME'),
    (dict(type='NME', norm_mode='use_norm_item', norm_item='bbox_size'), 'aflw', 'NME'),
    (dict(type='NME', norm_mode='use_norm_item', norm_item='head_size'), 'coco', 'NME'),
]


@pytest.mark.parametrize('seed', range(3))
@pytest.mark.parametrize('metric, dataset, key', PCK_RUNS)
def test_our_number_is_the_stock_one(metric, dataset, key, seed, log, monkeypatch):
    runs = []
    monkeypatch.setattr(publisher, '_write', lambda run, *_: runs.append(run))
    samples = labelled(seed, meta_of(dataset)['num_keypoints'])
    for sample in samples:
        sample['gt_instances']['keypoints_visible'][0, 2] = 0
    samples[0]['gt_instances']['head_size'] *= 0
    samples[1]['gt_instances']['bboxes'] *= 0
    values = evaluate_with_hook(evaluator_of([metric], dataset), samples)
    stock = values[key] / (100 if dataset == 'mpii' else 1)
    assert runs[0].official[key.rpartition('/')[2]] == pytest.approx(stock, rel=1e-6)
    assert stock > 0
    assert runs[0].diagnosis.measure in ('PCK', 'PCKh', 'tPCK')
    assert runs[0].score_key in runs[0].official
    assert lost(values) == pytest.approx(1 - values['diagnosis/PCK'], abs=1e-9)
    assert 'PCK' not in key or values['diagnosis/PCK'] == pytest.approx(stock, abs=1e-9)


@pytest.mark.parametrize(
    'metric, rule',
    [
        (
            dict(type='NME', norm_mode='keypoint_distance'),
            '0.1 x the distance of keypoints 60 and 72; every point',
        ),
        (dict(type='AUC'), '0.5 x 30 px'),
        (dict(type='EPE'), "0.05 x the box's longer side"),
    ],
)
def test_without_a_threshold_the_log_states_the_radius_and_a_face_its_parts(
    metric, rule, log, tmp_path
):
    evaluate_with_hook(
        evaluator_of([metric], 'wflw'), labelled(0, 98), DiagnosisHook(tmp_path, ['iscrowd'])
    )
    assert rule in words(log())
    assert 'Weakest group' in words(log())
    assert 'Could not' not in log()
    document = load(tmp_path / 'diagnosis.json')
    assert [each['name'] for each in document['groups']] == [
        'jaw',
        'brows',
        'nose',
        'eyes',
        'mouth',
    ]
    assert 'iscrowd' in [each['kind'] for each in document['slices']]
    assert (tmp_path / 'report.html').exists()


@pytest.mark.parametrize('name', ['300w', 'wflw', 'lapa', 'cofw', 'aflw', 'coco_wholebody_face'])
def test_a_part_of_a_face_is_its_own_mirror_image(name):
    skeleton = skeleton_of_dataset(meta_of(name), ())
    groups = usual_groups(skeleton, name)
    assert len(groups) == 5
    assert all(set(skeleton.mirror[k]) == set(k) for k in groups.values())


@pytest.mark.parametrize('model, pckh', [('hg_s8', 89.09), ('hg_s1', 85.08), ('tompson', 82.34)])
def test_published_mpii_models(data, model, pckh, log):
    from scipy.io import loadmat

    stored, poses = loadmat(data / 'mpii/mpii_gt_val.mat'), np.load(data / f'mpii/{model}.npy') - 1
    heads = 0.6 * np.linalg.norm(np.diff(stored['headboxes_src'], axis=0)[0], axis=0)
    labels = stored['pos_gt_src'].transpose(2, 0, 1).astype(np.float32)
    samples = [
        dict(
            id=i,
            img_id=i,
            pred_instances=dict(keypoints=poses[[i]]),
            gt_instances=dict(
                keypoints=labels[[i]],
                keypoints_visible=1 - stored['jnt_missing'].T[[i]],
                head_size=heads[i].reshape(1, 1),
            ),
        )
        for i in range(len(poses))
    ]
    values = evaluate_with_hook(evaluator_of([dict(type='MpiiPCKAccuracy')], 'mpii'), samples)
    assert (
        100 * (1 - lost(values))
        == pytest.approx(values['PCK'], abs=1e-9)
        == pytest.approx(pckh, abs=0.005)
    )
    assert f'PCK diagnosis: PCKh {pckh:.1f}' in log()
    # Its decoder's offset hardly shows within half a head.
    assert model != 'hg_s8' or 'larger objects. Undoing it takes the error from' in words(log())


EXCHANGE = dict(num_keypoints=17, mapping=[(k, 16 - k) for k in range(17)])


@pytest.mark.parametrize(
    'arguments',
    [
        dict(score_mode='bbox', nms_mode='soft_oks_nms', nms_thr=0.6),
        dict(
            use_area=False, iou_type='keypoints_crowd', prefix='crowdpose', keypoint_score_thr=0.5
        ),
        dict(gt_converter=EXCHANGE, pred_converter=EXCHANGE, nms_mode='none'),
    ],
)
def test_it_takes_the_settings_of_coco_metric_and_leaves_its_keys(save, arguments, log):
    truth, results = simulate(0, 8)
    metric = [dict(type='CocoMetric', ann_file=save(truth), **arguments)]
    alone = evaluator_of(copy.deepcopy(metric))
    alone.process(as_samples(results))
    expected = alone.evaluate(len(results))
    values = evaluate_with_hook(evaluator_of(metric), as_samples(results))
    assert list(values.items())[: len(expected)] == list(expected.items())
    assert len(values) == len(expected) + 9
    assert lost(values) == pytest.approx(1 - next(iter(expected.values())), abs=1e-9)


def hook_beside(metric, results):
    evaluator = Evaluator([metric])
    evaluator.dataset_meta = meta_of('coco')
    return evaluate_with_hook(evaluator, as_samples(results))


def test_it_serves_a_coco_metric_without_converters(save, log):
    class BeforeConverters(CocoMetric):
        """As in MMPose 1.1 and its forks, the instance has neither attribute."""

        gt_converter = pred_converter = None

    truth, results = simulate(0, 6)
    metric = BeforeConverters(save(truth))
    del metric.gt_converter, metric.pred_converter
    values = hook_beside(metric, results)
    assert lost(values) == pytest.approx(1 - values['coco/AP'])
    assert 'gives AP' not in log()


def test_it_says_when_a_subclass_has_an_ap_of_its_own(save, log):
    class BestPoseOnly(CocoMetric):
        def results2json(self, keypoints, outfile_prefix):
            best = {image: poses[:1] for image, poses in keypoints.items()}
            return super().results2json(best, outfile_prefix)

    truth, results = simulate(0, 6)
    values = hook_beside(BestPoseOnly(save(truth)), results)
    assert f'Warning: BestPoseOnly gives AP {100 * values["coco/AP"]:.1f}, but' in log()


def test_ap_is_explained_before_pck_and_without_a_file_from_the_samples(log):
    evaluator = evaluator_of([dict(type='PCKAccuracy'), dict(type='CocoMetric')])
    evaluator.metrics[1].dataset_meta['CLASSES'] = [dict(id=1, name='person')]
    values = evaluate_with_hook(evaluator, labelled(0))
    assert lost(values) == pytest.approx(1 - values['coco/AP'], abs=1e-9)


def test_beside_the_metric_it_diagnoses_once_and_lends_its_report_dir(save, log, tmp_path):
    truth, results = simulate(0, 6)
    evaluator = evaluator_of(
        [dict(type=t, ann_file=save(truth), prefix=t) for t in ('CocoMetric', 'OKSDiagnosisMetric')]
    )
    values = evaluate_with_hook(
        evaluator, as_samples(results), DiagnosisHook(report_dir=tmp_path / 'out')
    )
    assert log().count('Largest loss') == 1
    assert values['diagnosis/loss_miss'] == values['OKSDiagnosisMetric/loss_miss']
    assert load(tmp_path / 'out/diagnosis.json')['budget']['miss'] == values['diagnosis/loss_miss']


def test_partitions_become_groups(log, tmp_path):
    partitions = dict(top=range(5), legs=[13, 14, 15, 16])
    metric = dict(
        type='KeypointPartitionMetric',
        metric=dict(type='PCKAccuracy', thr=0.1),
        partitions=partitions,
    )
    values = evaluate_with_hook(
        evaluator_of([metric]), labelled(0), DiagnosisHook(report_dir=tmp_path)
    )
    groups = {each['name']: each['score'] for each in load(tmp_path / 'diagnosis.json')['groups']}
    assert groups == pytest.approx({name: values[f'{name}/PCK'] for name in partitions})


def test_each_of_several_datasets_has_its_keys_and_its_folder(save, log, tmp_path):
    truth, results = simulate(0, 6)
    metrics = [dict(type='CocoMetric', ann_file=save(truth)), dict(type='MpiiPCKAccuracy')]
    datasets = [dict(type='CocoDataset'), dict(type='MpiiDataset')]
    evaluator = evaluator_of(dict(type='MultiDatasetEvaluator', metrics=metrics, datasets=datasets))
    samples = as_samples(results) + [
        {**sample, 'dataset_name': 'mpii'} for sample in labelled(1, 16)
    ]
    values = evaluate_with_hook(evaluator, samples, DiagnosisHook(report_dir=tmp_path))
    assert lost(values, 'diagnosis/coco') == pytest.approx(1 - values['coco/AP'])
    assert lost(values, 'diagnosis/mpii') == pytest.approx(1 - values['PCK'] / 100)
    assert (tmp_path / 'coco/predictions.json').exists()
    assert (tmp_path / 'mpii/diagnosis.json').exists()


@pytest.mark.parametrize(
    'metric, reason',
    [
        (
            dict(type='CocoMetric', format_only=True, outfile_prefix='out'),
            '`format_only` saves results',
        ),
        (
            dict(type='DumpResults', out_file_path='out.pkl'),
            'DumpResults measures neither OKS nor PCK in 2D',
        ),
    ],
)
def test_a_run_that_cannot_be_served_gets_one_line(metric, reason, log, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    evaluator = evaluator_of([metric])
    evaluator.dataset_meta['CLASSES'] = [dict(id=1, name='person')]
    assert evaluate_with_hook(evaluator, labelled(0)) == {}
    assert [reason in line for line in log().splitlines() if 'diagnosis' in line] == [True]


@pytest.mark.parametrize(
    'module, name',
    [
        (hook, 'find_target'),
        (samples_module, 'np'),
        (hook, 'collect_results'),
        (pck_feed, '_as_pck_samples'),
        (hook, 'broadcast_object_list'),
    ],
)
def test_a_fault_anywhere_is_a_warning(module, name, log, monkeypatch):
    monkeypatch.setattr(module, name, lambda *_: 1 / 0)
    values = evaluate_with_hook(evaluator_of([dict(type='PCKAccuracy')]), labelled(0))
    assert values['PCK'] > 0
    assert 'Could not' in log()


@pytest.mark.parametrize(
    'metric, step',
    [('PCKAccuracy', (pck_feed, '_as_pck_samples')), ('CocoMetric', (coco_feed, 'collect_all'))],
)
def test_a_failed_diagnosis_has_every_key_and_no_number(metric, step, log, monkeypatch):
    def keys():
        evaluator = evaluator_of([dict(type=metric)])
        evaluator.dataset_meta['CLASSES'] = [dict(id=1, name='person')]
        values = evaluate_with_hook(evaluator, labelled(0))
        return {key: value for key, value in values.items() if key.startswith('diagnosis/')}

    expected = keys()
    monkeypatch.setattr(*step, lambda *_: 1 / 0)
    failed = keys()
    assert list(failed) == list(expected)
    assert np.isnan(list(failed.values())).all()


def test_labels_that_the_diagnosis_refuses_cost_only_a_warning(save, log):
    truth, results = simulate(0, 4)
    for each in truth['annotations']:
        each['area'] = 0
    values = evaluate_with_hook(
        evaluator_of([dict(type='CocoMetric', ann_file=save(truth))]), as_samples(results)
    )
    assert np.isfinite(list(values.values())).sum() == 10
    assert '`area` is 0' in log()


def pck_document(tmp_path, samples, **arguments):
    hook = DiagnosisHook(report_dir=tmp_path / 'why', **arguments)
    evaluate_with_hook(evaluator_of([dict(type='PCKAccuracy')]), samples, hook)
    return load(tmp_path / 'why/diagnosis.json')


def test_beside_pck_a_nested_field_is_sliced_by(log, tmp_path):
    samples = labelled(0)
    for i, sample in enumerate(samples):
        sample['raw_ann_info']['attributes'] = dict(age=('young', 'old')[i % 2])
    slices = pck_document(tmp_path, samples, slice_by=['attributes.age'])['slices']
    assert [s['name'] for s in slices if s['kind'] == 'attributes.age'] == ['old', 'young']


@pytest.mark.parametrize('field, resample_by', [('video', 'auto'), ('animal', 'animal')])
def test_beside_pck_the_images_fields_come_from_the_file(log, save, tmp_path, field, resample_by):
    images = [dict(id=i, **{field: i % 3}) for i in range(13)]
    MessageHub.get_current_instance().update_info('coco_ann_file', save(dict(images=images)))
    document = pck_document(tmp_path, labelled(0), resample_by=resample_by)
    assert document['resampling'] == dict(by=field, units=3)


def test_the_folders_of_runs_under_pck_are_compared(log, tmp_path):
    good, poor = labelled(0), labelled(0)
    for each in poor:
        each['pred_instances']['keypoints'][:, :5] += 500
    runs = dict(good=good, poor=poor, other=labelled(1))
    scores = [pck_document(tmp_path / name, own)['metrics']['PCK'] for name, own in runs.items()]
    document = compare(tmp_path / 'good/why', [tmp_path / 'poor/why']).to_dict()
    assert [each['metrics']['PCK'] for each in document['models']] == scores[:2]
    assert (document['best'], document['tied_with_best']) == ('good', [])
    low, high = document['models'][1]['interval']['PCK']
    assert low < scores[1] - scores[0] < high < 0
    with pytest.raises(InputError, match='is not of the samples of'):
        compare(tmp_path / 'good/why', [tmp_path / 'other/why'])
