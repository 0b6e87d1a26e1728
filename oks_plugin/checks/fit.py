"""How well poses fit the labels, on a sample of images."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from ..metrics.similarity import find_pairs
from ..structures import geometry
from ..structures.annotations import Annotations
from ..structures.predictions import Predictions
from ..structures.ragged import evenly, rank_in_run
from ..structures.skeleton import Skeleton

_GROUPS_SAMPLED = 60
_POSES_PER_GROUP = 50


def mean_fit(predictions: Predictions, annotations: Annotations, skeleton: Skeleton) -> float:
    """The mean of each annotation's best OKS, on a sample."""
    poses, sample = _sample(predictions, annotations)
    if not len(poses) or not len(sample):
        return 0.0
    pairs = find_pairs(poses, sample, skeleton.variances, 0.01)
    best = np.zeros(len(sample))
    np.maximum.at(best, pairs.annotation, pairs.oks)
    return float(best.mean())


def _sample(predictions: Predictions, annotations: Annotations) -> tuple[Predictions, Annotations]:
    non_ignored = ~annotations.ignored
    groups = np.intersect1d(annotations.group[non_ignored], predictions.group)
    groups = groups[evenly(len(groups), _GROUPS_SAMPLED)]
    rows = np.flatnonzero(non_ignored & np.isin(annotations.group, groups))
    sample = annotations.take(rows[rank_in_run(annotations.group[rows]) < _POSES_PER_GROUP])
    poses = predictions.best_in_groups(groups, _POSES_PER_GROUP)
    # `area` may be the very thing that is wrong, so the boxes give the scale.
    area = geometry.area_of_boxes(sample.box) * geometry.AREA_PER_BOX
    return poses, replace(sample, area=np.where(area > 0, area, sample.area))
