"""Where on the way from the detector to the evaluation each undetected object was lost."""

from __future__ import annotations

import numpy as np

from ..metrics.evaluation import Evaluation
from ..metrics.matching import THRESHOLDS
from ..metrics.similarity import find_pairs, pair_similarity
from ..structures.annotations import Annotations
from ..structures.geometry import pairs_by_iou
from ..structures.predictions import Predictions

STAGES = ('limit', 'nms', 'pose', 'box')
# What users are told. The last two come before any stage, as a scored pose fits the object.
REASONS = dict(
    limit='beyond the limit on poses',
    nms='lost at NMS',
    pose='with a box, but a pose too far off',
    box='with no pose or box near',
    category='with a good pose of another class',
    taken='whose pose a neighbour took',
)
_BOX_IOU, _SAME_BOX_IOU = 0.5, 0.7


def stage_lost_at(
    evaluation: Evaluation, undetected: np.ndarray, before_nms: Predictions
) -> np.ndarray:
    """An index into `STAGES` for each annotation, and -1 for those that are not undetected."""
    lost = evaluation.annotations.take(undetected)
    submitted = evaluation.submitted
    nearby = before_nms.take(np.isin(before_nms.group, lost.group))
    over_limit = evaluation.over_limit[np.isin(submitted.group[evaluation.over_limit], lost.group)]
    suppressed = ~np.isin(nearby.position, submitted.position)
    _, boxed = pairs_by_iou(nearby.box_places, lost.box_places, _BOX_IOU)

    variances = evaluation.skeleton.variances
    holds = [
        _is_reached(lost, submitted.take(over_limit), variances),
        _is_reached(lost, nearby.take(suppressed), variances),
        np.isin(np.arange(len(lost)), boxed),
        np.ones(len(lost), bool),
    ]
    stage = np.full(len(undetected), -1)
    stage[undetected] = np.argmax(holds, axis=0)
    return stage


def reason_undetected(evaluation: Evaluation, stage: np.ndarray) -> np.ndarray:
    """(annotations,), an index into `REASONS`, given each one's `stage_lost_at`."""
    reason, rows, pairs = stage.copy(), np.flatnonzero(stage >= 0), evaluation.pairs
    lost, poses = evaluation.annotations.take(rows), evaluation.predictions
    if len(lost) and len(poses.catalogue.category_ids) > 1:
        poses = poses.take(np.isin(poses.image, lost.image))
        variances = evaluation.skeleton.variances
        is_reached = _is_reached(lost.without_categories(), poses.without_categories(), variances)
        reason[rows[is_reached]] = list(REASONS).index('category')
    taken = np.intersect1d(rows, pairs.annotation[pairs.oks >= THRESHOLDS[0]])
    reason[taken] = list(REASONS).index('taken')
    return reason


def _is_reached(annotations: Annotations, poses: Predictions, variances: np.ndarray) -> np.ndarray:
    """Whether some pose could match each annotation."""
    # Among many objects, the few poses in nearly the same box settle most, and spare the search.
    pose, row = pairs_by_iou(poses.box_places, annotations.box_places, _SAME_BOX_IOU)
    reached = np.zeros(len(annotations), bool)
    reached[row[pair_similarity(poses, annotations, pose, row, variances) >= THRESHOLDS[0]]] = True
    rest = np.flatnonzero(~reached)
    reached[
        rest[find_pairs(poses, annotations.take(rest), variances, THRESHOLDS[0]).annotation]
    ] = True
    return reached
