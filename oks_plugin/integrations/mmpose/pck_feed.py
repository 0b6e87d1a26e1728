"""Feeds samples to an `Evaluator` for PCK, normalised as the stock metric does it."""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any, Mapping, Sequence

import numpy as np
from mmengine.fileio import get_local_path

from ...diagnosis.pck import PCK_CAUSES
from ...evaluator import Evaluator
from ...evaluator.measures import PCKSamples
from ...explain.case import Case
from ...formats.coco.fields import Record, read_image_records
from ...formats.input_options import InputOptions
from ...formats.metainfo import skeleton_of_dataset
from ...formats.samples import Sample
from ...inputs.origin import Origin
from ...metrics.pck import PCK
from ...report.content import ReportContent
from ...structures.anatomy import usual_groups
from ...structures.file_names import shared_folders, split_path
from ...structures.geometry import boxes_of_bounds
from ...structures.protocol import Protocol
from ...structures.skeleton import Skeleton
from ...structures.sources import Conventions
from .feed import Feed
from .runtime import registered_ann_file
from .stock import NotServed, Target

_KEYS = dict(bbox='PCK', head='PCKh', torso='tPCK')
_SCALES = dict(bbox="the box's longer side", head='the head size', torso='the torso size')
_MPII_LEFT_OUT = [6, 7]
# Beside metrics without a threshold. The last is the default of `PCKAccuracy`.
_NME_THRESHOLD, _AUC_THRESHOLD, _EPE_THRESHOLD = 0.1, 0.5, 0.05


class PCKFeed(Feed):
    """Takes samples that have one instance each."""

    keys = ('PCK', *(f'loss_{cause}' for cause in PCK_CAUSES))

    def __init__(self, target: Target, options: InputOptions) -> None:
        self._target, self._options = target, options

    def measure(self, samples: Sequence[Sample]) -> ReportContent:
        own = _as_pck_samples(self._target, samples, self._options, self._image_records)
        return Evaluator.of(self._options).measure(own)

    def case_of(self, samples: Sequence[Sample], is_training: bool) -> Case:
        if not is_training:
            return self.measure(samples).case()
        # The training set need not have the fields that are named for the validation.
        own = _as_pck_samples(self._target, samples, InputOptions(), {})
        return Evaluator.of(InputOptions()).measure(own).case()

    @cached_property
    def _image_records(self) -> dict[str, Record]:
        """Samples carry no fields of their images, such as the video, so the file gives them."""
        ann_file = registered_ann_file(self._target.meta.get('dataset_name'))
        if not ann_file or not str(ann_file).endswith('.json'):
            return {}
        with get_local_path(ann_file) as path:
            return read_image_records(path)


def _as_pck_samples(
    target: Target,
    samples: Sequence[Sample],
    input_options: InputOptions,
    image_records: Mapping[str, Record],
) -> PCKSamples:
    """`image_records` are those of the annotation file, by their id as text."""
    points = _Points.of(samples, target)
    pck, key, scale = points.rule(target.kind, target.metric)
    official = {key: pck.value}
    if 'AUC' in target.metrics:
        auc = target.metrics['AUC']
        official['AUC'] = points.rule('AUC', auc)[0].area_under_curve(auc.num_thrs)
    if 'EPE' in target.metrics:
        official['EPE'] = points.within(np.ones(len(samples), np.float32), 1).mean_distance
    if 'NME' in target.metrics:
        official['NME'] = points.rule('NME', target.metrics['NME'])[0].mean_distance

    skeleton = skeleton_of_dataset(target.meta, ())
    if len(skeleton) != pck.labels.shape[1]:
        skeleton = Skeleton.numbered(pck.labels.shape[1])
    named = Protocol(groups=input_options.protocol().groups or target.partitions).keypoint_groups(
        skeleton
    )
    # The datasets of a `CombinedDataset` may use the same ids.
    paths = [sample.get('img_path') for sample in samples]
    ids = [sample.get('img_id', i) for i, sample in enumerate(samples)]
    ids = paths if len(set(ids)) < len(set(paths)) else ids
    photos = {key: '/'.join(split_path(path)) for key, path in zip(ids, paths) if path}
    folder = ''.join(f'{name}/' for name in shared_folders(photos.values()))
    images = {key: dict(file_name=path[len(folder) :]) for key, path in photos.items()}
    for image_id, path, sample in zip(ids, paths, samples):
        record = image_records.get(str(sample.get('img_id')), {})
        # The record under this id may be another dataset's.
        if not path or str(path).endswith(str(record.get('file_name', ''))):
            images[image_id] = {**record, **images.get(image_id, {})}
    columns = points.annotation_columns()
    description = f'one instance a sample, beside {target.kind}'
    return PCKSamples(
        'PCKh' if target.kind == 'MpiiPCKAccuracy' else key,
        pck,
        official,
        skeleton,
        named or usual_groups(skeleton, target.meta.get('dataset_name')),
        ids,
        Conventions(str(target.meta.get('dataset_name', 'samples')), scale),
        Origin(description, tool='mmpose', boxes='labelled' if 'box' in columns else None),
        images,
        points.records,
        points.column('pred_instances', 'keypoint_scores', optional=True),
        columns,
        Path(folder) if photos else None,
    )


@dataclass(frozen=True, eq=False)
class _Points:
    samples: Sequence[Sample]
    meta: Any
    labels: np.ndarray
    predictions: np.ndarray
    labelled: np.ndarray

    @classmethod
    def of(cls, samples: Sequence[Sample], target: Target) -> _Points:
        labels, predictions, visible = (
            np.concatenate([sample[part][name] for sample in samples])
            for part, name in (
                ('gt_instances', 'keypoints'),
                ('pred_instances', 'keypoints'),
                ('gt_instances', 'keypoints_visible'),
            )
        )
        if labels.shape != predictions.shape or labels.shape[::2] != (len(samples), 2):
            raise NotServed('PCK needs one 2D label and one 2D prediction in each sample')
        labelled = (visible[..., 0] if visible.ndim == 3 else visible).astype(bool)
        if target.partitions:
            labelled &= np.isin(
                np.arange(labels.shape[1]), np.concatenate(list(target.partitions.values()))
            )
        return cls(samples, target.meta, labels, predictions, labelled)

    def column(self, part: str, name: str, optional: bool = False) -> Any:
        if optional and not all(name in sample[part] for sample in self.samples):
            return None
        return np.concatenate([sample[part][name] for sample in self.samples])

    def within(self, scale: np.ndarray, threshold: float) -> PCK:
        return PCK(
            self.labels, self.predictions, self.labelled, scale.ravel(), threshold, pooled=False
        )

    def rule(self, kind: str, metric: Any) -> tuple[PCK, str, str]:
        """The PCK that goes with a stock metric, its key, and its scale in words."""
        if kind == 'AUC':
            scale = np.full(len(self.samples), metric.norm_factor)
            return self.within(scale, _AUC_THRESHOLD), 'PCK', f'{metric.norm_factor:g} px'
        if kind == 'EPE':
            return self.within(self._scale('bbox'), _EPE_THRESHOLD), 'PCK', _SCALES['bbox']
        if kind == 'NME':
            scale, words = self._nme_scale(metric)
            pck = self.within(scale, _NME_THRESHOLD)
            return replace(pck, labelled=pck.judged, pooled=True), 'PCK', words
        if kind == 'MpiiPCKAccuracy':
            counted = self.labelled & ~np.isin(np.arange(self.labelled.shape[1]), _MPII_LEFT_OUT)
            pck = self.within(self._scale('head'), metric.thr)
            # MPII's labels count pixels from 1.
            pck = replace(pck, predictions=self.predictions + 1.0, labelled=counted, pooled=True)
            return pck, 'PCK', _SCALES['head']
        item = next(item for item in ('bbox', 'head', 'torso') if item in metric.norm_item)
        return self.within(self._scale(item), metric.thr), _KEYS[item], _SCALES[item]

    @property
    def records(self) -> list[Record]:
        return [sample.get('raw_ann_info') or {} for sample in self.samples]

    def annotation_columns(self) -> dict[str, Any]:
        ids = [sample.get('id', i) for i, sample in enumerate(self.samples)]
        columns: dict[str, Any] = dict(ids=np.array(ids, object))
        if (boxes := self.column('gt_instances', 'bboxes', optional=True)) is not None:
            columns['box'] = boxes_of_bounds(boxes.T).astype(float)
        # MMPose keeps only whether a keypoint is labelled, and the record whether it is occluded.
        flags = [record.get('keypoints', ())[2::3] for record in self.records]
        if all(len(each) == self.labelled.shape[1] for each in flags):
            columns['visibility'] = (
                np.where(np.array(flags) == 1, 1.0, 2.0) if np.any(np.array(flags) == 2) else 2.0
            )
        return columns

    def _scale(self, item: str) -> np.ndarray:
        if item == 'bbox':
            boxes = self.column('gt_instances', 'bboxes')
            return (boxes[:, 2:] - boxes[:, :2]).max(axis=1)
        if item == 'head':
            return self.column('gt_instances', 'head_size')
        true, predicted = (
            np.array([np.linalg.norm(pose[4] - pose[5]) for pose in poses])
            for poses in (self.labels, self.predictions)
        )
        return np.where(true < 1, predicted, true)

    def _nme_scale(self, metric: Any) -> tuple[np.ndarray, str]:
        if metric.norm_mode == 'keypoint_distance':
            a, b = (
                metric.keypoint_indices
                or metric.DEFAULT_KEYPOINT_INDICES[self.meta['dataset_name']]
            )
            distance = np.linalg.norm(self.labels[:, a] - self.labels[:, b], axis=1)
            return distance, f'the distance of keypoints {a} and {b}'
        if metric.norm_item == 'bbox_size':
            return self._scale('bbox'), _SCALES['bbox']
        return self.column('gt_instances', metric.norm_item), f'`{metric.norm_item}`'
