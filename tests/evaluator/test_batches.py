"""`Evaluator`, fed batch by batch."""

import pickle
import sys
from collections import defaultdict

import numpy as np
import planting as plant
import pytest
from helpers import codes, load, run_program
from simulate import simulate

from oks_plugin import Annotations, Evaluator, InputError, Predictions, diagnose
from oks_plugin.structures.skeleton import COCO_PERSON

TRUTH, RESULTS = simulate(0, 40, 17, 3)
NAMES = ['head', 'tail']
POSE = dict(keypoints=[[[10, 10], [90, 60]]])


def as_dicts(truth, results):
    """One prediction and one target for each image."""
    labels, poses = defaultdict(list), defaultdict(list)
    for records, by_image in ((truth['annotations'], labels), (results, poses)):
        for each in records:
            by_image[each['image_id']].append(each)

    def columns(records, image, **fields):
        boxes = np.reshape([each['bbox'] for each in records], (-1, 4))
        return dict(
            image_id=image['id'],
            keypoints=np.reshape([each['keypoints'] for each in records], (-1, 17, 3)),
            boxes=np.c_[boxes[:, :2], boxes[:, :2] + boxes[:, 2:]],
            labels=[each['category_id'] for each in records],
            **{name: [each.get(field, 0) for each in records] for name, field in fields.items()},
        )

    return [
        (
            columns(poses[each['id']], each, scores='score'),
            columns(labels[each['id']], each, area='area', iscrowd='iscrowd'),
        )
        for each in truth['images']
    ]


def computed(images, size=7, **options):
    evaluator = Evaluator(**options or dict(metainfo='coco'))
    for start in range(0, len(images), size):
        evaluator.update(*map(list, zip(*images[start : start + size])))
    return evaluator.compute()


def assert_as_the_files(report, truth=TRUTH, results=RESULTS):
    expected = diagnose(truth, results, sigmas=COCO_PERSON.sigmas)
    assert report.metrics == pytest.approx(expected.metrics, abs=1e-9, nan_ok=True)


@pytest.mark.parametrize('size', [1, 7, 40])
def test_any_batches_give_the_files_numbers(size):
    assert any(each['iscrowd'] for each in TRUTH['annotations'])
    images = as_dicts(TRUTH, RESULTS)
    np.random.default_rng(size).shuffle(images)
    assert_as_the_files(computed(images, size))


def test_real_data_gives_the_files_numbers(data):
    files = load(data / 'coco538/annotations.json'), load(data / 'coco538/rle_predictions.json')
    assert_as_the_files(computed(as_dicts(*files), 32), *files)


def test_with_annotations_it_takes_no_targets():
    evaluator = Evaluator(annotations=TRUTH, sigmas=COCO_PERSON.sigmas)
    evaluator.update([pose for pose, _ in as_dicts(TRUTH, RESULTS)])
    assert_as_the_files(evaluator.compute())
    with pytest.raises(InputError, match='needs an `image_id` of the annotations, not 12345'):
        evaluator.update([dict(keypoints=[], image_id=12345)])


def test_values_are_copied_and_reset_forgets_them():
    evaluator, points = Evaluator(NAMES, 0.05), np.array(POSE['keypoints'], float)
    evaluator.update([dict(keypoints=points)], [POSE])
    points += 500
    assert pickle.loads(pickle.dumps(evaluator)).compute().metrics['AP'] == pytest.approx(1)
    evaluator.reset()
    with pytest.raises(InputError, match='Call `update` first'):
        evaluator.compute()
    evaluator.update([dict(keypoints=points), dict(keypoints=[])], [POSE, POSE])
    assert evaluator.compute().metrics['AP'] == 0


def test_an_image_that_comes_again_counts_once_and_is_told():
    images = as_dicts(TRUTH, RESULTS)
    report = computed(images + images[:5])
    assert_as_the_files(report)
    assert 'images-repeated' in codes(report, 'warning')


def test_other_scalars_are_sliced_by():
    images = [(POSE, dict(POSE, camera=np.int64(i % 2), width=100, height=80)) for i in range(6)]
    slices = computed(images, names=NAMES, sigmas=0.05, slice_by=['camera']).to_dict()['slices']
    assert [(s['name'], s['count']) for s in slices if s['kind'] == 'camera'] == [
        ('0', 3),
        ('1', 3),
    ]


def test_scalars_are_plain_numbers_under_plain_keys():
    scalars = computed([(POSE, POSE)], names=NAMES, sigmas=0.05).scalars
    assert {'AP', 'AP_50', 'AP_75', 'loss_miss'} < set(scalars)
    assert all(key.isidentifier() and type(v) is float and v >= 0 for key, v in scalars.items())


@pytest.mark.parametrize(
    'predictions, targets, message',
    [
        (POSE, [POSE], '`predictions` must be a list with one dict for each image, not dict'),
        ([POSE], [POSE, POSE], '1 `predictions` and 2 `targets`'),
        ([POSE], None, 'Give either `targets`'),
        ([dict(points=1)], [POSE], r"`predictions\[0\]`, of image 1: .*the keys \['points'\]"),
        (
            [POSE, dict(keypoints=[[1, 2], [3, 4]])],
            [POSE] * 2,
            r'image 2: .*\(N, 2, 2 or 3\), not \(2, 2\)',
        ),
        ([dict(POSE, scores=[1, 2])], [POSE], r'`scores` must have the shape \(1,\)'),
        ([POSE], [dict(POSE, boxes=[[50, 50, 10, 10]])], r'`targets\[0\]`.*x1, y1, x2, y2'),
        ([dict(POSE, image_id=1)], [dict(POSE, image_id=2)], 'has the id 2, and `predictions` 1'),
        ([dict(POSE, image_id=7)], [POSE], 'Some images have an `image_id`, and others not'),
    ],
)
def test_bad_input_is_refused_by_the_update_that_brings_it(predictions, targets, message):
    evaluator = Evaluator(NAMES, 0.05)
    evaluator.update([POSE], [POSE])
    with pytest.raises(InputError, match=message):
        evaluator.update(predictions, targets)
    assert evaluator.compute().counts['good'] == 2


@pytest.mark.parametrize(
    'options, message',
    [({}, 'Give the `names='), (dict(names=NAMES, sigmas=[1, 2, 3]), '3 sigmas')],
)
def test_a_bad_skeleton_is_refused_at_once(options, message):
    with pytest.raises(InputError, match=message):
        Evaluator(**options)


def test_arrays_with_boxes_show_a_tight_crop():
    model = plant.synthetic(200).planted((plant.tighten, 0.6))
    labels = model.truth['annotations']
    truth = Annotations.from_arrays(
        np.reshape([each['keypoints'] for each in labels], (-1, 17, 3)),
        model.image,
        names=COCO_PERSON.names,
        boxes=[each['bbox'] for each in labels],
        image_sizes={each['id']: (each['width'], 480) for each in model.truth['images']},
    )
    poses = Predictions.from_arrays(model.points, model.image, scores=model.score, boxes=model.box)
    assert diagnose(truth, poses).explanations[0].code == 'outside-crop'


def test_keypoint_rcnn_is_taken_as_it_is():
    torch, detection = (
        pytest.importorskip('torch'),
        pytest.importorskip('torchvision.models.detection'),
    )
    torch.manual_seed(0)
    backbone = torch.nn.Conv2d(3, 8, 16, 16)
    backbone.out_channels = 8
    pool = detection.keypoint_rcnn.MultiScaleRoIAlign(['0'], 7, 2)
    model = detection.KeypointRCNN(
        backbone, 2, min_size=64, max_size=64, box_detections_per_img=2, box_score_thresh=0,
        rpn_anchor_generator=detection.rpn.AnchorGenerator(((32,),), ((1.0,),)),
        box_roi_pool=pool, keypoint_roi_pool=pool,
    ).eval()  # fmt: skip
    outputs = model([torch.rand(3, 64, 64)])
    outputs[0]['keypoints_scores'] = -outputs[0]['keypoints_scores'].abs()
    targets = [
        dict(
            {k: outputs[0][k] for k in ('keypoints', 'boxes', 'labels')}, image_id=torch.tensor([5])
        )
    ]
    evaluator = Evaluator(metainfo='coco')
    evaluator.update(outputs, targets)
    assert evaluator.compute().metrics['AP'] == pytest.approx(1)


RANKS = """
import pickle, sys, torch, torch.distributed as dist, oks_plugin

def work(rank):
    dist.init_process_group('gloo', f'file://{sys.argv[1]}.lock', rank=rank, world_size=2)
    images, evaluator = pickle.load(open(sys.argv[1], 'rb')), oks_plugin.Evaluator(metainfo='coco')
    for i in torch.utils.data.DistributedSampler(images):
        evaluator.update([images[i][0]], [images[i][1]])
    report = evaluator.compute()
    pickle.dump((report.metrics, report.findings), open(f'{sys.argv[1]}.{rank}', 'wb'))

torch.multiprocessing.start_processes(work, nprocs=2, start_method='fork')
"""


@pytest.mark.slow
def test_two_ranks_with_a_padding_sampler_give_the_same(tmp_path):
    images = as_dicts(TRUTH, RESULTS)[:39]
    (tmp_path / 'images').write_bytes(pickle.dumps(images))
    run_program(sys.executable, '-c', RANKS, tmp_path / 'images')
    alone = computed(images)
    for rank in (0, 1):
        metrics, findings = pickle.loads((tmp_path / f'images.{rank}').read_bytes())
        assert metrics == pytest.approx(alone.metrics, abs=1e-9, nan_ok=True)
        assert findings == alone.findings
