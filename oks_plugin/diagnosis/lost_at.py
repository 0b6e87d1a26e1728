"""Where on the way from the detector to the evaluation each undetected object was lost."""

from __future__ import annotations

import numpy as np

from ..metrics.evaluation import Evaluation
from ..metrics.matching import THRESHOLDS
from ..metrics.similarity import find_pairs
from ..model import geometry
from ..model.predictions import Predictions
from ..model.ragged import map_overlapping

STAGES = ('limit', 'nms', 'pose', 'box')
_BOX_IOU = 0.5


def stage_lost_at(
    evaluation: Evaluation, undetected: np.ndarray, before_nms: Predictions
) -> np.ndarray:
    """An index into `STAGES` for each annotation, and -1 for those that are not undetected."""
    lost, submitted = evaluation.annotations.take(undetected), evaluation.submitted

    def reached_by(poses: Predictions, rows: np.ndarray) -> np.ndarray:
        nearby = poses.take(rows[np.isin(poses.group[rows], lost.group)])
        pairs = find_pairs(nearby, lost, evaluation.skeleton.variances, THRESHOLDS[0])
        return np.isin(np.arange(len(lost)), pairs.annotation)

    nearby = before_nms.take(np.isin(before_nms.group, lost.group))
    boxes, true_boxes = nearby.box_or_own_bounds.astype(float), geometry.bounds_of_boxes(lost.box)

    def overlapping(pose: np.ndarray, row: np.ndarray) -> list[np.ndarray]:
        return [row[geometry.iou(boxes[:, pose], true_boxes[:, row]) >= _BOX_IOU]]

    holds = [
        reached_by(submitted, evaluation.over_limit),
        reached_by(nearby, np.flatnonzero(~np.isin(nearby.position, submitted.position))),
        np.isin(
            np.arange(len(lost)),
            map_overlapping(overlapping, (nearby.group, boxes), (lost.group, true_boxes))[0],
        ),
        np.ones(len(lost), bool),
    ]
    stage = np.full(len(undetected), -1)
    stage[undetected] = np.argmax(holds, axis=0)
    return stage
