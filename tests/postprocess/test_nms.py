import copy

import numpy as np
import pytest
from helpers import (
    DEMO,
    SIGMAS,
    annotation,
    build_metric,
    coco_nms,
    dataset,
    figure,
    load,
    meta_of,
    result,
    validate,
    xtcocotools,
)
from mmpose.evaluation.functional import oks_nms, soft_oks_nms
from mmpose.registry import TASK_UTILS
from simulate import as_samples, simulate

from oks_plugin import OKSNMS, InputError
from oks_plugin.structures.ragged import CHUNK


def corners(points):
    return np.r_[points.min(axis=0), points.max(axis=0)]


def similarity(kept, candidate, confidences=(1.0, 1.0), boxes=None, **options):
    """The OKS that NMS sees, found as the threshold above which it keeps both poses."""
    boxes = [corners(kept), corners(candidate)] if boxes is None else boxes
    confidences = [np.broadcast_to(each, 17) for each in confidences]
    low, high = 0.0, 1.0
    for _ in range(40):
        middle = (low + high) / 2
        nms = coco_nms(threshold=middle, **options)
        both = (
            len(nms([kept, candidate], [1, 0.5], keypoint_scores=confidences, boxes=boxes).indices)
            == 2
        )
        low, high = (low, middle) if both else (middle, high)
    return high


def oks(offset, area, keypoints=slice(None)):
    return np.exp(-(offset**2) / (2 * area * (2 * SIGMAS) ** 2))[keypoints].mean()


@pytest.mark.parametrize('seed', range(12))
def test_default_similarity_is_the_evaluations_with_the_kept_pose_as_annotation(seed):
    rng = np.random.default_rng(seed)
    kept = rng.uniform(0, 200, (17, 2))
    candidate = kept + rng.normal(0, 2 + 2 * seed, (17, 2))
    confidences = rng.random((2, 17)) * (rng.random((2, 17)) > 0.2 * (seed % 2))
    sizes = rng.uniform(50, 300, (2, 2))
    truth = dataset([annotation(kept, 1, v=confidences[0], bbox=[0, 0, *sizes[0]])])
    expected = xtcocotools(truth, [result(candidate)], use_area=False).ious[1, 1][0, 0]
    boxes = np.c_[np.zeros((2, 2)), sizes]
    assert similarity(kept, candidate, confidences, boxes) == pytest.approx(expected, abs=1e-9)


def test_quirk_crop_area():
    pair = figure(), figure(60)
    crop = (1.25 * 200) ** 2 * 0.75
    assert similarity(*pair, preset='mmpose') == pytest.approx(oks(10, crop), abs=1e-6)
    assert similarity(*pair) == pytest.approx(oks(10, 0.53 * 100 * 200))
    assert similarity(*pair, area='keypoints', area_ratio=1) == pytest.approx(oks(10, 100 * 200))


def test_quirk_mean_of_two_areas():
    pair, boxes = (figure(), figure(60)), [[0, 0, 100, 100], [0, 0, 300, 300]]
    old = similarity(*pair, boxes=boxes, preset='mmpose', crop_aspect=1)
    assert old == pytest.approx(oks(10, (125**2 + 375**2) / 2), abs=1e-6)
    assert similarity(*pair, boxes=boxes) == pytest.approx(oks(10, 0.53 * 100**2))


def test_quirk_one_sided_visibility_mask():
    index = np.arange(17)
    pair, confidences = (figure(), figure(60)), (0.1 + 0.8 * (index < 9), 0.1 + 0.8 * (index > 4))
    crop, both = (1.25 * 200) ** 2 * 0.75, slice(5, 9)
    for options, expected in (
        (dict(preset='hrnet'), oks(10, crop, slice(5, None))),
        (dict(preset='mmpose'), oks(10, crop, both)),
        (dict(), oks(10, 10600, both)),
        (dict(visibility='candidate'), oks(10, 10600, slice(5, None))),
    ):
        assert similarity(*pair, confidences, visibility_thr=0.2, **options) == pytest.approx(
            expected, abs=1e-6
        )
    assert similarity(*pair, confidences, preset='hrnet') == similarity(
        *pair, confidences, preset='mmpose'
    )


def test_poses_with_no_keypoint_visible_in_both_do_not_suppress_each_other():
    upper = 1.0 * (np.arange(17) < 9)
    assert similarity(figure(), figure(), (upper, 1 - upper), visibility_thr=0.2) < 1e-9


@pytest.mark.parametrize('seed', range(6))
@pytest.mark.parametrize('threshold', [0.3, 0.9])
@pytest.mark.parametrize('visibility_thr', [None, 0.4])
def test_preset_keeps_what_mmpose_keeps(seed, threshold, visibility_thr):
    _, results = simulate(seed, 1, objects=(4, 4), poses_per_object=(8, 14))
    samples = as_samples(results)
    points, confidences, boxes = (
        np.concatenate([each['pred_instances'][field] for each in samples])
        for field in ('keypoints', 'keypoint_scores', 'bboxes')
    )
    scores = [each['score'] for each in results]
    database = [
        dict(keypoints=np.c_[p, c], score=score, area=each['gt_instances']['bbox_scales'].prod())
        for p, c, score, each in zip(points, confidences, scores, samples)
    ]
    for mode, stock in (('hard', oks_nms), ('gaussian', soft_oks_nms)):
        nms = coco_nms(threshold, mode, preset='mmpose', visibility_thr=visibility_thr)
        kept = nms(points, scores, keypoint_scores=confidences, boxes=boxes)
        assert kept.indices.tolist() == stock(database, threshold, vis_thr=visibility_thr).tolist()
        assert kept.scores.tolist() == [scores[i] for i in kept.indices]


@pytest.mark.parametrize(
    'arguments, ap',
    [
        (dict(nms=dict(type='OKSNMS')), 1),
        (dict(nms=dict(type='OKSNMS', mode='gaussian')), 1),
        (dict(nms=dict(type='OKSNMS', mode='linear')), 1),
        (dict(nms=dict(type='OKSNMS', mode='gaussian', decay=50)), 0.835),
        (dict(nms_mode='soft_oks_nms'), 0.835),
        (dict(nms_mode='soft_oks_nms', type='CocoMetric'), 0.835),
    ],
)
def test_quirk_soft_scores_thrown_away(save, arguments, ap):
    truth = save(dataset([annotation(figure(), 1), annotation(figure(400), 2)]))
    samples = as_samples([result(figure(), 0.9), result(figure(), 0.8), result(figure(400), 0.7)])
    metric = build_metric(ann_file=truth, score_mode='bbox', **arguments)
    assert validate(metric, samples)['coco/AP'] == pytest.approx(ap, abs=1e-3)


@pytest.mark.parametrize(
    'nms, ap',
    [(dict(type='OKSNMS'), 1), (dict(type='OKSNMS', per_category=False), 0.5), (None, 0.5)],
)
def test_quirk_suppression_across_categories(save, nms, ap):
    truth = save(dataset([annotation(figure(), c, category_id=c) for c in (1, 2)]))
    samples = as_samples([result(figure(), c / 3, category_id=c) for c in (1, 2)])
    assert validate(build_metric(ann_file=truth, nms=nms), samples)['coco/AP'] == pytest.approx(ap)


def test_soft_modes_write_their_scores_back():
    poses, overlap = [figure(), figure(52)], oks(2, 10600)
    assert coco_nms(mode='gaussian')(poses, [1, 0.8]).scores == pytest.approx(
        [1, 0.8 * np.exp(-(overlap**2) / 2)]
    )
    assert coco_nms(mode='linear')(poses, [1, 0.8]).scores == pytest.approx(
        [1, 0.8 * (1 - overlap)]
    )
    assert coco_nms(0.999, 'linear')(poses, [1, 0.8]).scores == pytest.approx([1, 0.8])


def test_the_later_of_two_equal_scores_is_kept():
    assert coco_nms()([figure(), figure()], [0.5, 0.5]).indices.tolist() == [1]


def test_merging_weighs_by_confidence_squared_times_box_score():
    poses = np.array([figure(), figure(53), figure(500)])
    confidences = np.array([[1.0] * 17, [0.5] * 17, [1.0] * 17])
    confidences[:2, 0] = 0
    poses[1, 1] = np.nan
    inputs = dict(keypoint_scores=confidences, box_scores=np.array([0.5, 1, 1]))
    before = copy.deepcopy((poses, inputs))
    kept = coco_nms(0.7, merge_thr=0.7)(poses, [0.9, 0.8, 0.7], **inputs)
    assert kept.indices.tolist() == [0, 2]
    assert (kept.keypoints[0] - poses[0])[:, 0] == pytest.approx([0, 0] + [3 * 0.25 / 0.75] * 15)
    assert np.array_equal(kept.keypoints[1], poses[2])
    np.testing.assert_equal((poses, inputs), before)


def test_merging_more_pairs_than_fit_one_chunk():
    count = CHUNK // 17 + 50
    poses = np.array([figure(x) for x in (50, 52)] * count)
    kept = coco_nms(0.7, merge_thr=0.7)(
        poses, np.ones(2 * count), categories=np.arange(2 * count) // 2
    )
    assert kept.keypoints == pytest.approx(np.array([figure(51)] * count))


def test_dataset_area_ratio_is_the_annotations_median(save):
    truth = save(
        dataset([annotation(figure(), 1, area=20_000), annotation(figure(55), 2, area=20_000)])
    )
    samples = as_samples([result(figure(), 0.9), result(figure(55), 0.8)])
    assert oks(5, 10600) < 0.9 < oks(5, 20000)
    for ratio, recall in ((0.53, 1), ('dataset', 0.5)):
        metric = build_metric(ann_file=truth, nms=dict(type='OKSNMS', area_ratio=ratio))
        assert validate(metric, samples)['coco/AR'] == recall


@pytest.mark.parametrize('mode', ['hard', 'gaussian', 'linear'])
def test_one_keypoint_zero_extent_and_no_poses(mode):
    nms = coco_nms(mode=mode, merge_thr=0.5, rescore=dict(score=1, size=1, consensus=1))
    kept = nms([[[5, 5]], [[5, 5]], [[9, 9]]], [0.9, 0.8, 0.7], sigmas=0.05)
    assert kept.indices.tolist() == ([0, 2] if mode == 'hard' else [0, 2, 1])
    assert np.isfinite(kept.keypoints).all()
    assert np.isfinite(kept.scores).all()
    assert len(nms(np.empty((0, 17, 2)), []).indices) == 0
    assert nms([]) == []


@pytest.mark.parametrize(
    'call, message',
    [
        (lambda: OKSNMS(mode='soft'), "`mode` must be one of 'hard'"),
        (lambda: OKSNMS(threshold=90), 'from 0 to 1'),
        (lambda: OKSNMS(decay=0), '`decay` must be a number above 0'),
        (lambda: OKSNMS(rescore=dict(luck=1)), "one of 'bias'.*not {'luck'"),
        (lambda: coco_nms()(np.ones((2, 5, 2)), [1, 1]), '5 keypoints, but there are 17 sigmas'),
        (lambda: OKSNMS()([figure()], [1, 1]), '`scores` must have the shape'),
        (lambda: OKSNMS()([figure()]), 'Pass `scores`'),
        (lambda: coco_nms(area_ratio='dataset')([figure()], [1]), 'needs annotations'),
    ],
)
def test_misuse_is_explained(call, message):
    with pytest.raises(InputError, match=message):
        call()


def test_on_the_samples_of_inference_topdown(scenes):
    from mmpose.apis import inference_topdown, init_model

    folder = scenes / 'data/synthetic/val'
    truth = load(folder / 'annotations.json')
    first = truth['annotations'][0]
    name = next(each['file_name'] for each in truth['images'] if each['id'] == first['image_id'])
    boxes = np.array([first['bbox'], np.add(first['bbox'], 1), [0, 0, 30, 30]], np.float32)
    model = init_model(f'{DEMO}.py', f'{DEMO}.pth', device='cpu')
    samples = inference_topdown(model, str(folder / 'images' / name), boxes, bbox_format='xywh')
    before = [sample.pred_instances.keypoints.copy() for sample in samples]

    kept = TASK_UTILS.build(dict(type='OKSNMS', threshold=0.5, merge_thr=0.5))(samples)
    assert [type(sample) for sample in kept] == [type(samples[0])] * 2
    assert kept[0].pred_instances.scores[0] > kept[1].pred_instances.scores[0]
    merged = kept[0].pred_instances.keypoints
    assert np.all(np.minimum(*before[:2]) - 1e-3 <= merged)
    assert np.all(merged <= np.maximum(*before[:2]) + 1e-3)
    assert not any(np.array_equal(merged, each) for each in before)
    np.testing.assert_equal([sample.pred_instances.keypoints for sample in samples], before)


def test_gains_on_real_predictions(data, tmp_path):
    samples = as_samples(load(data / 'coco538/rle_predictions.json'), crop_aspect=1)
    common = dict(ann_file=str(data / 'coco538/annotations.json'), score_mode='bbox_rle')
    stock, default, merged = (
        validate(
            build_metric(**common, nms=nms, outfile_prefix=str(tmp_path / 'out')), samples, 64
        )['coco/AP']
        for nms in (None, dict(type='OKSNMS'), dict(type='OKSNMS', threshold=0.7, merge_thr=0.7))
    )
    assert stock == pytest.approx(0.4976, abs=5e-5)
    assert default >= stock
    assert merged >= stock + 0.009
    assert np.isfinite([each['keypoints'] for each in load(tmp_path / 'out.keypoints.json')]).all()


def test_17_keypoints_are_not_taken_for_cocos():
    poses, scores = np.stack([figure(), figure(54)]), [0.9, 0.8]
    with pytest.raises(InputError, match='No sigmas are known'):
        OKSNMS()(poses, scores)
    for name in ('coco', 'ap10k'):
        by_name, by_value = (
            OKSNMS(mode='gaussian')(poses, scores, sigmas=sigmas).scores
            for sigmas in (name, meta_of(name)['sigmas'])
        )
        assert by_name == pytest.approx(by_value)
