"""The pickle of MMPose's `tools/test.py --dump`: a data sample for each box or image."""

from __future__ import annotations

from pathlib import Path
from typing import Any

from ..model.findings import InputError
from ..model.predictions import Predictions
from ..model.sources import LabelFile, PredictionFile
from .files import FilePath, reading_as
from .pickles import read_pickle
from .reading import Reading
from .samples import collect_all, with_stock_areas

_USED = ('id', 'img_id', 'img_path', 'category_id', 'pred_instances', 'gt_instances')


def recognises(path: Path) -> bool:
    return path.suffix.lower() in ('.pkl', '.pickle')


def read_predictions(path: FilePath, labels: LabelFile | None, reading: Reading) -> PredictionFile:
    with reading_as('output of `tools/test.py --dump`', path):
        samples = read_pickle(path, _fields_used)
        if not isinstance(samples, list) or not all(
            isinstance(s, dict) and 'pred_instances' in s for s in samples
        ):
            raise InputError(
                f'{path} is not a list of data samples with `pred_instances`. Write one with '
                "MMPose's `tools/test.py CONFIG CHECKPOINT --dump FILE.pkl`."
            )
        collected = collect_all(samples)
        poses = collected.predictions
        if poses is not None and poses.confidence.shape != poses.x.shape:
            raise ValueError('`keypoint_scores` does not fit `keypoints`')
    if poses is None:
        poses = Predictions.empty(labels.annotations.keypoint_count if labels else 1)
    description = f'MMPose dump, {collected.kind}'
    return PredictionFile(
        str(path),
        with_stock_areas(poses),
        description,
        is_unscored=True,
        precedes_nms=collected.is_top_down,
    )


def _fields_used(samples: Any) -> Any:
    """Each sample also refers to its dataset's metainfo, which the pickle stores only once."""
    if not isinstance(samples, list):
        return None
    distinct = {id(each): each for each in samples if isinstance(each, dict)}
    used = {key: [sample.get(name) for name in _USED] for key, sample in distinct.items()}
    return [used.get(id(each)) for each in samples]
