"""MMPose's data samples, packed into arrays batch by batch and joined at the end."""

from __future__ import annotations

import sys
from dataclasses import dataclass, field, replace
from itertools import compress
from typing import Any, Iterator, Mapping, Sequence

import numpy as np

from ..structures.findings import InputError
from ..structures.geometry import area_of_bounds, boxes_of_bounds
from ..structures.instances import Catalogue, finite_or_nan, tabulate_ids
from ..structures.predictions import Predictions
from ..structures.ragged import expand, run_starts
from ..structures.run_settings import Boxes

Sample = Mapping[str, Any]
_ANNOTATION_KEYS = ('img_id', 'ori_shape', 'crowd_index', 'raw_ann_info')
_META_KEYS = ('id', 'img_id', 'img_path', 'category_id', 'dataset_name', 'ori_shape', 'crowd_index')
_KINDS = {
    'labelled': 'top-down on ground-truth boxes',
    'detected': 'top-down on detector boxes',
    'none': 'whole images (bottom-up or one-stage)',
    None: 'no samples',
}


class Batch:
    """What the metric keeps of one batch of samples."""

    def __init__(self, samples: Sequence[Sample], keep_annotations: bool, keep_paths: bool) -> None:
        try:
            instances = [sample['pred_instances'] for sample in samples]
        except KeyError as error:
            raise InputError(
                'The model must give `pred_instances` in every data sample.'
            ) from error
        self.sizes = [len(each['keypoints']) for each in instances]
        self.ids = [sample['id'] for sample in samples]
        self.image_ids = [sample['img_id'] for sample in samples]
        self.category_ids = [sample.get('category_id', 1) for sample in samples]
        if set(map(type, self.category_ids)) != {int}:
            self.category_ids = list(map(_category, self.category_ids))
        self.from_annotations = 'raw_ann_info' in samples[0]
        self.paths = [sample.get('img_path') for sample in samples] if keep_paths else []
        self.annotation_records = (
            [{k: s[k] for k in _ANNOTATION_KEYS if k in s} for s in samples]
            if keep_annotations
            else []
        )

        instances = list(compress(instances, self.sizes))
        given = [sample.get('gt_instances', {}) for sample in compress(samples, self.sizes)]
        names = ('keypoints', 'keypoint_scores', 'bboxes', 'bbox_scores')
        self.arrays = {name: _join(instances, name) for name in names}
        self.arrays['bbox_scales'] = _join(given, 'bbox_scales', sum(self.sizes))
        if instances and self.arrays['bbox_scores'] is None:
            self.arrays['bbox_scores'] = np.concatenate(list(map(_box_scores, instances, given)))


@dataclass(frozen=True, eq=False)
class CollectedSamples:
    """This holds all samples of one evaluation.

    Attributes:
        predictions: Scored by their boxes for now, with their positions among all poses as they
            came. None if there are none.
        repeated: How many poses were dropped because their sample came twice.
        boxes: None without samples.
        photos: The path of each image id, if kept.
        annotation_records: What each sample says about its annotations, if kept.
    """

    predictions: Predictions | None
    repeated: int
    boxes: Boxes | None
    photos: dict[Any, str]
    annotation_records: list[Sample]

    @property
    def kind(self) -> str:
        """The kind of model and boxes, in words."""
        return _KINDS[self.boxes]


@dataclass
class Share:
    """The batches of one process.

    Attributes:
        real: How many of their samples count. The rest pad it to the length of the others.
    """

    batches: list[Batch] = field(default_factory=list)
    real: int = sys.maxsize

    def real_counts(self) -> Iterator[tuple[Batch, int]]:
        left = self.real
        for batch in self.batches:
            if left > 0:
                yield batch, min(left, len(batch.ids))
            left -= len(batch.ids)


def collect(shares: Sequence[Share]) -> CollectedSamples:
    """Join the batches, with each image's samples sorted by id and repeats dropped."""
    real = {batch: count for share in shares for batch, count in share.real_counts()}
    if not real:
        return CollectedSamples(None, 0, None, {}, [])

    def per_sample(name: str) -> list[Any]:
        values: list[Any] = []
        for batch, count in real.items():
            values += getattr(batch, name)[:count]
        return values

    ids, sizes = per_sample('ids'), np.array(per_sample('sizes'))
    image_ids, image = tabulate_ids(per_sample('image_ids'))
    boxes: Boxes
    if np.ndim(ids[0]):
        boxes = 'none'
        rank = tabulate_ids(list(map(tuple, ids)))[1]
    else:
        boxes = 'labelled' if next(iter(real)).from_annotations else 'detected'
        rank = np.unique(ids, return_inverse=True)[1]
    key = image * len(ids) + rank
    order = np.argsort(key, kind='stable')
    kept = order[run_starts(key[order])]

    annotation_records = per_sample('annotation_records')
    predictions = None
    if sizes[kept].any():
        rows = expand((np.cumsum(sizes) - sizes)[kept], sizes[kept])
        owner = np.repeat(kept, sizes[kept])
        category_ids, category = tabulate_ids(per_sample('category_ids'))
        place = Catalogue(image_ids, category_ids), image[owner], category[owner]
        predictions = _predictions(real, rows, place)
    return CollectedSamples(
        predictions,
        repeated=int(sizes.sum() - sizes[kept].sum()),
        boxes=boxes,
        photos={image_ids[i]: str(path) for i, path in zip(image, per_sample('paths')) if path},
        annotation_records=[annotation_records[i] for i in kept] if annotation_records else [],
    )


def poses_of_inference(samples: Sequence[Any]) -> Predictions | None:
    """The `PoseDataSample`s of `inference_topdown` or of an inferencer have no ids."""
    records = [
        dict(
            id=place,
            img_id=str((sample.get('img_id'), sample.get('img_path'))),
            category_id=sample.get('category_id', 1),
            pred_instances={'keypoints': (), **dict(sample.pred_instances.items())},
            gt_instances=dict(sample.get('gt_instances', {}).items()),
        )
        for place, sample in enumerate(samples)
    ]
    return collect_all(records).predictions


def with_stock_areas(poses: Predictions) -> Predictions:
    """MMPose's NMS takes the keypoints' extent where there is no crop, even if there is a box."""
    return (
        replace(poses, crop_area=area_of_bounds(poses.bounds)) if poses.crop_area is None else poses
    )


def collect_all(samples: Sequence[Sample], keep_annotations: bool = False) -> CollectedSamples:
    return collect([Share([Batch(samples, keep_annotations, keep_paths=True)])] if samples else [])


def coco_of_samples(samples: Sequence[Sample], meta: Mapping[str, Any]) -> dict[str, Any]:
    """The annotation file that the samples' `raw_ann_info` make up."""
    images: dict[Any, Sample] = {}
    annotations: list[Sample] = []
    for sample in samples:
        if 'raw_ann_info' not in sample:
            raise InputError(
                'The samples carry no annotations (`raw_ann_info`), as with detector boxes. '
                'Set `ann_file` in the evaluator.'
            )
        height, width = sample.get('ori_shape', (None, None))[:2]
        image = dict(id=sample['img_id'], width=width, height=height)
        if 'crowd_index' in sample:
            image.update(crowdIndex=sample['crowd_index'])
        images[sample['img_id']] = image
        raw = sample['raw_ann_info']
        annotations += filter(None, raw if isinstance(raw, list) else [raw])
    used = dict.fromkeys(annotation.get('category_id', 1) for annotation in annotations)
    categories = meta.get('CLASSES') or [dict(id=category_id) for category_id in used]
    return dict(images=list(images.values()), annotations=annotations, categories=categories)


def _predictions(
    real: Mapping[Batch, int], rows: np.ndarray, place: tuple[Catalogue, np.ndarray, np.ndarray]
) -> Predictions:
    counts = {batch: count for batch, n in real.items() if (count := sum(batch.sizes[:n]))}
    is_in_order = np.array_equal(rows, np.arange(sum(counts.values())))

    def column(name: str, part: Any = ...) -> Any:
        if any(batch.arrays[name] is None for batch in counts):
            return None
        joined = np.concatenate([batch.arrays[name][:n][part] for batch, n in counts.items()])
        return joined if is_in_order else joined.take(rows, 0)

    boxes = column('bboxes')
    crops = column('bbox_scales')
    box_score = column('bbox_scores') * 1.0
    return Predictions(
        *place,
        *finite_or_nan(column('keypoints', (..., 0)), column('keypoints', (..., 1))),
        confidence=column('keypoint_scores'),
        score=box_score,
        position=rows,
        box=None if boxes is None else boxes_of_bounds(boxes[:, :4].T),
        box_score=box_score,
        crop_area=None if crops is None else crops[:, 0] * crops[:, 1],
    )


def _join(parts: Sequence[Sample], name: str, length: int | None = None) -> Any:
    """One field of all parts is joined, or is None unless all have it in the right length."""
    try:
        arrays = [part[name] for part in parts]
    except KeyError:
        return None
    joined = np.concatenate(arrays) if arrays else None
    return joined if joined is not None and length in (None, len(joined)) else None


def _box_scores(predicted: Sample, given: Sample) -> np.ndarray:
    count = len(predicted['keypoints'])
    scores = predicted.get('bbox_scores', given.get('bbox_scores', ()))
    return scores if len(scores) == count else np.ones(count)


def _category(value: Any) -> Any:
    """A bottom-up sample lists the categories of its annotations, and not those of its poses."""
    distinct = set(np.ravel(value).tolist())
    return distinct.pop() if len(distinct) == 1 else 1


def slim(sample: Any, keeps_record: bool) -> Sample:
    """What the diagnosis reads of a data sample. A fault waits until the end, to be told once."""
    try:
        kept = {key: sample.get(key) for key in _META_KEYS if key in sample}
        if 'raw_ann_info' in sample:
            kept['raw_ann_info'] = sample.get('raw_ann_info') if keeps_record else None
        for part in ('pred_instances', 'gt_instances'):
            fields = sample.get(part, {}).items()
            kept[part] = {name: value for name, value in fields if isinstance(value, np.ndarray)}
        return kept
    except Exception as error:
        return dict(fault=f'{type(error).__name__}: {error}')
