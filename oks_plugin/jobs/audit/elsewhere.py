"""Labels whose keypoints are on another object than their box."""

from __future__ import annotations

import numpy as np

from ...metrics.similarity import keypoint_similarity
from ...structures.annotations import Annotations
from ...structures.geometry import bounds_of_boxes, iou, pairs_by_iou
from ...structures.pairing import Places, map_overlapping
from ...structures.predictions import Predictions
from ...structures.ragged import CHUNK
from .strays import outside_box

_FEWEST_POINTS = 3
_VARIANCE = np.array((2 * 0.05) ** 2)
# These two are rules and not fitted: such faults are too rare to learn, and plain when they occur.
# The odds are even at this OKS with a neighbour, or at this share of keypoints outside the box.
_SAME_POINTS, _MOSTLY_OUTSIDE = 0.5, 0.4
_STEEPNESS = 30
# A rule's odds are not measured, so they are capped: higher if a model finds the box's own object.
RULE_ALONE, _WITH_MODEL = 2.5, 4.5
# And highest if the box is repeated too, from this IoU.
_TWICE, _SAME_BOX = 7.0, 0.7
# The IoU from which a pose fills a box, and the distance from which a label is outside its own.
_FILLS, _OUTSIDE = 0.5, 0.1


def elsewhere_odds(
    annotations: Annotations, labels: np.ndarray, unclaimed: Predictions
) -> tuple[np.ndarray, np.ndarray]:
    """The log odds that each label repeats a neighbour's keypoints or misses its own box.

    Returns:
        Those odds; and for each label the row of one whose box it repeats too, or -1.
    """
    points = annotations.points
    fit = iou(annotations.bounds, bounds_of_boxes(annotations.box))

    def measure(row: np.ndarray, other: np.ndarray) -> list[np.ndarray]:
        # Of two labels with the same keypoints, the one whose box they fit worse is to blame.
        blamed = (fit[row] < fit[other]) | ((fit[row] == fit[other]) & (row > other))
        row, other = row[blamed], other[blamed]
        offset = points[row] - points[other]
        area = np.minimum(annotations.area[row], annotations.area[other])
        ks = keypoint_similarity(offset.real, offset.imag, _VARIANCE, area[:, None])
        return [
            row,
            other,
            ks.sum(axis=1) / annotations.labelled_count[row].clip(_FEWEST_POINTS + 1),
        ]

    places = Places(annotations.group, annotations.bounds)
    repeated = np.zeros(len(annotations))
    rows, others, likeness = map_overlapping(measure, places, places, CHUNK // labels.shape[1] + 1)
    np.maximum.at(repeated, rows, likeness)
    boxes, twin = bounds_of_boxes(annotations.box), np.full(len(annotations), -1)
    is_twice = (likeness > _SAME_POINTS) & (iou(boxes[:, rows], boxes[:, others]) >= _SAME_BOX)
    twin[rows[is_twice]] = others[is_twice]
    points_outside = (outside_box(annotations, labels) > _OUTSIDE).sum(axis=1)
    outside = points_outside / annotations.labelled_count.clip(_FEWEST_POINTS)
    excess = np.maximum(repeated - _SAME_POINTS, outside - _MOSTLY_OUTSIDE)
    is_filled = np.isin(
        np.arange(len(annotations)),
        pairs_by_iou(unclaimed.box_places, annotations.box_places, _FILLS)[1],
    )
    surest = np.select([twin >= 0, is_filled], [_TWICE, _WITH_MODEL], RULE_ALONE)
    return surest - np.logaddexp(0, surest - _STEEPNESS * excess), twin
