"""Where on the way from the detector to the evaluation each undetected object was lost."""

from __future__ import annotations

import numpy as np

from ..metrics.evaluation import Evaluation, Matches
from ..metrics.matching import THRESHOLDS, holds_at
from ..metrics.similarity import find_pairs, pair_similarity
from ..structures.annotations import Annotations
from ..structures.geometry import pairs_by_iou
from ..structures.pairing import map_pairs
from ..structures.predictions import Predictions
from ..structures.ragged import CHUNK, first_best, run_starts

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


def false_positive_costs(matches: Matches) -> np.ndarray:
    """(poses,), the AP that deleting each alone would add, but for the curves' interpolation.

    It lifts every hit below it by one place, from a precision of h / n to h / (n - 1).
    """
    costs, positives = np.zeros(len(matches.predictions)), matches.positives_by_category()
    category = matches.predictions.category[matches.order]
    for rows in np.split(matches.order, run_starts(category)[1:]) if len(category) else ():
        weight = len(THRESHOLDS) * np.count_nonzero(positives)
        weight *= positives[matches.predictions.category[rows[0]]]
        for threshold in range(len(THRESHOLDS)) if weight else ():
            hit = holds_at(matches.true_positive[rows], threshold)
            false = holds_at(matches.false_positive[rows], threshold)
            place = np.cumsum(hit | false)
            lifted = hit * np.cumsum(hit) / (place * (place - 1.0)).clip(1)
            costs[rows] += false * np.cumsum(lifted[::-1])[::-1] / weight
    return costs


def nearest_poses(
    objects: Annotations, poses: Predictions, variances: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Each object gets the row of the most similar pose in its image, or -1, and their OKS."""
    by_image = np.argsort(poses.image, kind='stable')

    def nearest(i: np.ndarray, j: np.ndarray) -> list[np.ndarray]:
        j = by_image[j]
        oks = pair_similarity(poses, objects, j, i, variances)
        gap = abs(poses.bounds[:, j] - objects.bounds[:, i]).sum(axis=0)
        # Where nothing is similar, the distance decides.
        best = first_best(np.where(oks > 0.01, oks, -np.nan_to_num(gap, nan=np.inf)), run_starts(i))
        return [i[best], j[best], oks[best]]

    row, oks = np.full(len(objects), -1), np.full(len(objects), np.nan)
    budget = CHUNK // objects.keypoint_count + 1
    found, pose, similarity = map_pairs(nearest, objects.image, poses.image[by_image], budget)
    row[found], oks[found] = pose, similarity
    return row, oks
