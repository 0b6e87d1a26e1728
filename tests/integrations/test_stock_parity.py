"""The metric beside MMPose's own, on the same samples."""

import copy
import inspect

import numpy as np
import pytest
from helpers import STOCK_KEYS, build_metric, load, meta_of, validate
from mmpose.evaluation import CocoMetric
from simulate import as_samples, simulate

from oks_plugin import OKSDiagnosisMetric, diagnose
from oks_plugin.structures.protocol import WHOLEBODY_FIELDS, WHOLEBODY_PARTS


def assert_same(samples, meta=None, stock='CocoMetric', **arguments):
    expected = validate(build_metric(meta, stock, **arguments), samples)
    ours = validate(build_metric(meta, **arguments), samples)
    assert list(ours)[: len(expected)] == list(expected)
    assert {key: ours[key] for key in expected} == pytest.approx(expected, abs=1e-9)
    assert next(iter(expected.values())) > 0
    assert {type(value) for value in ours.values()} == {float}
    return ours


def by_image(samples, image_ids):
    """The same poses as a bottom-up model gives them."""
    whole = []
    for image_id in image_ids:
        own = [s['pred_instances'] for s in samples if s['img_id'] == image_id]
        empty = {field: values[:0] for field, values in samples[0]['pred_instances'].items()}
        instances = {
            field: np.concatenate([each[field] for each in [empty, *own]]) for field in empty
        }
        whole.append(
            dict(
                id=[image_id] * len(own), img_id=image_id, pred_instances=instances, gt_instances={}
            )
        )
    return whole


def with_boxes(results):
    """Real result files, with the boxes that samples need."""
    for i, each in enumerate(results):
        points = np.reshape(each['keypoints'], (-1, 3))[:, :2]
        each.update(bbox=[*points.min(axis=0), *np.ptp(points, axis=0)], bbox_score=1 - i / 1000)
    return results


def test_the_arguments_and_defaults_are_stocks():
    stock, ours = (
        inspect.signature(c).parameters.values() for c in (CocoMetric, OKSDiagnosisMetric)
    )
    assert [(p.name, p.default) for p in ours][: len(stock)] == [(p.name, p.default) for p in stock]


@pytest.mark.parametrize('score_mode', ['bbox', 'bbox_keypoint', 'bbox_rle', 'keypoint'])
@pytest.mark.parametrize('nms_mode', ['oks_nms', 'soft_oks_nms', 'none'])
def test_every_score_and_nms_mode(save, score_mode, nms_mode):
    truth, results = simulate(0, 8, objects=(0, 7), poses_per_object=(2, 9))
    samples = as_samples(results)
    shuffled = [samples[i] for i in np.random.default_rng(0).permutation(len(samples))]
    assert_same(
        shuffled + samples[:5],
        ann_file=save(truth),
        score_mode=score_mode,
        nms_mode=nms_mode,
        nms_thr=0.7,
        keypoint_score_thr=0.3,
    )


@pytest.mark.parametrize('keypoints, categories', [(17, 3), (1, 1), (133, 2)])
def test_other_skeletons_and_categories(save, keypoints, categories):
    truth, results = simulate(1, 10, keypoints, categories)
    sigmas = np.linspace(0.04, 0.1, keypoints, dtype=np.float32)
    meta = dict(dataset_name='custom', num_keypoints=keypoints, sigmas=sigmas)
    assert_same(as_samples(results), meta, ann_file=save(truth))


@pytest.mark.parametrize('fields', [(), ('bboxes',), ('bboxes', 'bbox_scores')])
def test_bottom_up_samples_with_many_instances_or_none(save, fields):
    truth, results = simulate(2, 12)
    samples = by_image(as_samples(results), range(1, 13))
    assert {0} < {len(sample['id']) for sample in samples}
    for sample in samples:
        for field in fields:
            del sample['pred_instances'][field]
    assert_same(samples, ann_file=save(truth), nms_thr=0.5)


@pytest.mark.parametrize('iou_type', ['keypoints', 'keypoints_crowd'])
def test_without_ann_file_the_samples_are_the_annotations(log, iou_type, tmp_path):
    truth, results = simulate(3, 15, poses_per_object=(1, 1))
    samples = as_samples(results)
    for sample, raw in zip(samples, truth['annotations']):
        sample.update(raw_ann_info=raw, ori_shape=(480, 640), crowd_index=raw['image_id'] / 16)
    meta = {**meta_of('coco'), 'CLASSES': truth['categories']}
    assert_same(samples, meta, iou_type=iou_type, outfile_prefix=str(tmp_path / 'out'))
    assert len(load(tmp_path / 'out.gt.json')['annotations']) == len(samples)
    assert 'ground-truth boxes' in log()


def test_without_ann_file_the_datasets_file_is_found(log, save):
    from mmengine.logging import MessageHub

    truth, results = simulate(4, 8)
    MessageHub.get_current_instance().update_info('coco_ann_file', save(truth))
    assert_same(as_samples(results))


@pytest.mark.parametrize('format_only', [False, True])
def test_the_result_file_is_stocks(save, tmp_path, format_only):
    truth, results = simulate(5, 6)
    ann_file = save({**truth, 'annotations': []} if format_only else truth)
    written = []
    for name in ('CocoMetric', 'OKSDiagnosisMetric'):
        arguments = dict(
            ann_file=ann_file, format_only=format_only, outfile_prefix=str(tmp_path / name)
        )
        assert (
            bool(validate(build_metric(type=name, **arguments), as_samples(results))) != format_only
        )
        written.append(load(tmp_path / f'{name}.keypoints.json'))
    assert written[0] == written[1]


def test_converters_and_three_validations_in_a_row(save):
    truth, results = simulate(6, 8)
    exchange = dict(num_keypoints=17, mapping=[(k, 16 - k) for k in range(17)])
    for each in results:
        each['keypoints'] = np.reshape(each['keypoints'], (-1, 3))[::-1].ravel().tolist()
    samples = as_samples(results)
    for name in ('pred_converter', 'gt_converter'):
        first = assert_same(samples, ann_file=save(truth), **{name: exchange})
        metric = build_metric(ann_file=save(truth), **{name: exchange})
        assert [validate(metric, samples) for _ in range(3)] == [first] * 3

    wider = dict(num_keypoints=17, mapping=[(k, k) for k in range(14)])
    narrow_truth, _ = simulate(6, 8)
    for each in narrow_truth['annotations']:
        each['keypoints'] = each['keypoints'][:42]
    assert_same(
        as_samples(simulate(6, 8)[1]),
        meta_of('crowdpose'),
        ann_file=save(narrow_truth),
        gt_converter=wider,
    )


def test_generated_wholebody(save):
    truth, results = simulate(7, 6, 133)
    for each in truth['annotations']:
        triples = np.reshape(each['keypoints'], (-1, 3))
        each.update(
            {
                WHOLEBODY_FIELDS[p]: triples[rows].ravel().tolist()
                for p, rows in WHOLEBODY_PARTS.items()
            }
        )
    ours = assert_same(
        as_samples(results), meta_of('coco_wholebody'), 'CocoWholeBodyMetric', ann_file=save(truth)
    )
    assert ours['coco-wholebody/AP_face'] > 0


def test_aic_has_no_areas(save):
    truth, results = simulate(8, 8, 14)
    for each in truth['annotations']:
        del each['area']
    assert_same(as_samples(results), meta_of('aic'), ann_file=save(truth), use_area=False)


@pytest.mark.parametrize(
    'name, arguments',
    [
        ('coco', {}),
        ('crowdpose', dict(use_area=False, iou_type='keypoints_crowd', prefix='crowdpose')),
    ],
)
def test_real_files(data, name, arguments):
    samples = as_samples(with_boxes(load(data / f'xtcocotools/{name}_predictions.json')))
    assert_same(
        samples,
        meta_of(name),
        ann_file=str(data / f'xtcocotools/{name}_annotations.json'),
        **arguments,
    )


def test_real_wholebody_and_its_parts(data, tmp_path):
    from xtcocotools.coco import COCO
    from xtcocotools.cocoeval import COCOeval

    ann_file, meta = str(data / 'xtcocotools/wholebody_annotations.json'), meta_of('coco_wholebody')
    results = load(data / 'xtcocotools/wholebody_predictions.json')
    joined = [
        {**r, 'keypoints': [n for f in WHOLEBODY_FIELDS.values() for n in r[f]]} for r in results
    ]
    prefix = str(tmp_path / 'out')
    ours = assert_same(
        as_samples(with_boxes(joined)),
        meta,
        'CocoWholeBodyMetric',
        ann_file=ann_file,
        outfile_prefix=prefix,
    )

    written = load(f'{prefix}.keypoints.json')
    rescored = [{**r, 'face_score': i % 5, 'wholebody_score': i % 3} for i, r in enumerate(results)]
    from_file = diagnose(ann_file, rescored, iou_type='keypoints_wholebody').metrics
    for metrics, start, poses in ((ours, 'coco-wholebody/', written), (from_file, '', rescored)):
        for part, rows in {**WHOLEBODY_PARTS, 'wholebody': range(133)}.items():
            truth = COCO(ann_file)
            evaluation = COCOeval(
                truth,
                truth.loadRes(copy.deepcopy(poses)),
                f'keypoints_{part}',
                meta['sigmas'][rows],
            )
            evaluation.evaluate(), evaluation.accumulate(), evaluation.summarize()
            keys = STOCK_KEYS if part == 'wholebody' else [f'AP_{part}']
            assert [metrics[start + key] for key in keys] == pytest.approx(
                evaluation.stats[: len(keys)], abs=1e-9
            )
