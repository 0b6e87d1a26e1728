"""The pickle of MMPose's `tools/test.py --dump`: a data sample for each box or image."""

from __future__ import annotations

from numbers import Real
from pathlib import Path
from typing import Any

import numpy as np

from ..structures.findings import InputError
from ..structures.predictions import Predictions
from ..structures.sources import AnnotationFile, PredictionFile
from .files import FilePath
from .input_options import InputOptions
from .pickles import read_pickle
from .samples import collect_all, with_stock_areas

_USED = ('id', 'img_id', 'img_path', 'category_id', 'pred_instances', 'gt_instances')


def recognises(path: Path) -> bool:
    return path.suffix.lower() in ('.pkl', '.pickle')


def read_predictions(
    path: FilePath, annotation_file: AnnotationFile | None, options: InputOptions
) -> PredictionFile:
    samples = read_pickle(path, _fields_used)
    if not isinstance(samples, list) or not all(
        isinstance(each, dict) and 'pred_instances' in each for each in samples
    ):
        raise InputError(
            f'{path} is not a list of data samples with `pred_instances`. Write one with '
            "MMPose's `tools/test.py CONFIG CHECKPOINT --dump FILE.pkl`."
        )
    _require_alike(samples, path)
    collected = collect_all(samples)
    poses = collected.predictions
    if poses is None:
        poses = Predictions.empty(
            annotation_file.annotations.keypoint_count if annotation_file else 1
        )
    description = f'MMPose dump, {collected.kind}'
    return PredictionFile(
        str(path),
        with_stock_areas(poses),
        description,
        is_unscored=True,
        precedes_nms=collected.boxes in ('labelled', 'detected'),
        boxes=collected.boxes,
    )


def _require_alike(samples: list[dict[str, Any]], path: FilePath) -> None:
    """The samples of one model have as many keypoints in each pose, and one kind of id."""
    layouts = [_layout(each) for each in samples]
    usual = next((each for each in layouts if each and each[-1]), None)
    for place, layout in enumerate(layouts):
        if layout is None or (usual and layout not in (usual, (*usual[:-1], 0))):
            raise InputError(
                f"Sample {place} of {path} lacks a data sample's ids or arrays, or is unlike the "
                'others. Write the file again with `tools/test.py --dump`.'
            )


def _layout(sample: dict[str, Any]) -> tuple[bool, int] | None:
    """Whether it is of a whole image, and the keypoints of a pose, or 0. None if it is damaged."""
    predicted, given = sample['pred_instances'], sample.get('gt_instances', {})
    if not (isinstance(predicted, dict) and isinstance(given, dict) and 'keypoints' in predicted):
        return None
    keypoints, key = predicted['keypoints'], sample.get('id')
    is_of_image = isinstance(key, (list, np.ndarray))
    ids = [sample.get('img_id'), *_as_list(key), *_as_list(sample.get('category_id', 1))]
    if not all(isinstance(each, (str, Real)) for each in ids) or not _is_numbers(keypoints):
        return None
    if not len(keypoints):
        return is_of_image, 0
    if keypoints.ndim != 3 or keypoints.shape[1] < 1 or keypoints.shape[2] < 2:
        return None
    count, keypoint_count, _ = keypoints.shape
    fits = (
        _is_numbers(predicted.get('keypoint_scores'), (count, keypoint_count))
        and ('bboxes' not in predicted or _is_numbers(predicted['bboxes'], (count, 4)))
        and ('bbox_scores' not in predicted or _is_numbers(predicted['bbox_scores'], (count,)))
        and ('bbox_scales' not in given or _is_numbers(given['bbox_scales'], (None, 2)))
        and ('bbox_scores' not in given or _is_numbers(given['bbox_scores'], (None,)))
    )
    return (is_of_image, keypoint_count) if fits else None


def _as_list(value: Any) -> list[Any]:
    value = value.tolist() if isinstance(value, np.ndarray) else value
    return value if isinstance(value, list) else [value]


def _is_numbers(value: Any, shape: tuple[int | None, ...] | None = None) -> bool:
    if not isinstance(value, np.ndarray) or value.dtype.kind not in 'fiu' or not value.ndim:
        return False
    return shape is None or (
        value.ndim == len(shape) and all(n in (None, own) for n, own in zip(shape, value.shape))
    )


def _fields_used(samples: Any) -> Any:
    """Each sample also refers to its dataset's metainfo, which the pickle stores only once."""
    if not isinstance(samples, list):
        return None
    distinct = {id(each): each for each in samples if isinstance(each, dict)}
    used = {key: [sample.get(name) for name in _USED] for key, sample in distinct.items()}
    return [used.get(id(each)) for each in samples]
