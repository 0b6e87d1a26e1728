"""Recognises boxes that are not written as COCO's x, y, w, h."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from ...structures.annotations import Annotations
from ...structures.geometry import bounds_of_boxes, pairs_by_iou
from ...structures.pairing import Places
from ...structures.predictions import Predictions
from ...structures.ragged import evenly

_SAME_BOX_IOU = 0.6
# In pixels, which allows for rounding to one decimal.
_SAME_EDGE = 0.11
_FEWEST_BOXES, _BOXES_SAMPLED, _GROUPS_SAMPLED = 5, 500, 100


def other_layouts(boxes: np.ndarray) -> dict[str, np.ndarray]:
    """The (4, N) bounds of (N, 4) boxes, if they are written in each of the other ways."""
    return {
        'x1, y1, x2, y2': boxes.T,
        'centre x, centre y, w, h': bounds_of_boxes(boxes) - np.tile(boxes[:, 2:].T / 2, (2, 1)),
    }


def are_boxed(annotations: Annotations, group: np.ndarray, bounds: np.ndarray) -> np.ndarray:
    """(annotations,), whether one of the (4, N) `bounds` in its group is the box of each."""
    places = Places(group, bounds.astype(float))
    rows = pairs_by_iou(places, annotations.box_places, _SAME_BOX_IOU)[1]
    return np.isin(np.arange(len(annotations)), rows)


def has_labels_boxes(poses: Predictions, annotations: Annotations) -> bool:
    """Whether most poses have the very box of a label. MMPose cuts some at the image's edge."""
    if poses.box is None or len(poses) < _FEWEST_BOXES:
        return False
    sample = poses.take(np.arange(len(poses))[evenly(len(poses), _BOXES_SAMPLED)])
    own, labelled = sample.box_places, annotations.box_places
    pose, label = pairs_by_iou(own, labelled, 0.9)
    is_labels = abs(own.bounds[:, pose] - labelled.bounds[:, label]).max(axis=0) < _SAME_EDGE
    # A box that is only the extent of its pose was not given to the model.
    is_own = abs(own.bounds - sample.bounds).max(axis=0) < _SAME_EDGE
    return len(np.unique(pose[is_labels & ~is_own[pose]])) > len(sample) / 2


class Layout(NamedTuple):
    """The share of the objects that have a box if they are read in `layout`, and `as_read`."""

    layout: str
    fit: float
    as_read: float


def better_layout(annotations: Annotations, group: np.ndarray, boxes: np.ndarray) -> Layout | None:
    """The other layout in which (N, 4) boxes fit far more of the annotations, if there is one."""
    as_read = are_boxed(annotations, group, bounds_of_boxes(boxes))
    for layout, bounds in other_layouts(boxes).items():
        boxed = are_boxed(annotations, group, bounds)
        if boxed.sum() - as_read.sum() > 0.3 * len(annotations) + 2:
            return Layout(layout, boxed.mean(), as_read.mean())
    return None


def layout_of_poses(poses: Predictions, annotations: Annotations) -> str | None:
    """Name the other layout that the poses' own boxes are written in, judged on some images."""
    groups = np.unique(poses.group)
    groups = groups[evenly(len(groups), _GROUPS_SAMPLED)]
    sample = poses.take(np.isin(poses.group, groups))
    labels = annotations.take(np.isin(annotations.group, groups) & ~annotations.ignored)
    found = None if sample.box is None else better_layout(labels, sample.group, sample.box)
    return found.layout if found else None


def likely_layout(boxes: np.ndarray, contents: np.ndarray) -> str | None:
    """The other layout that puts boxes around the bounds of their `contents`, if one does."""
    usable = np.isfinite(boxes).all(axis=1) & (contents[2:] > contents[:2]).all(axis=0)
    if not usable.any():
        return None
    boxes, contents = boxes[usable], contents[:, usable]
    misfit = _misfit(bounds_of_boxes(boxes), contents)
    misfits = {layout: _misfit(bounds, contents) for layout, bounds in other_layouts(boxes).items()}
    best = min(misfits, key=misfits.__getitem__)
    return best if misfit > 0.25 and misfits[best] < misfit / 2 else None


def _misfit(bounds: np.ndarray, contents: np.ndarray) -> float:
    """The typical distance between the two centres, in sizes of the contents."""
    offset = np.hypot(*(bounds[:2] + bounds[2:] - contents[:2] - contents[2:])) / 2
    size = (contents[2:] - contents[:2]).max(axis=0)
    return float(np.median(np.where((bounds[2:] > bounds[:2]).all(axis=0), offset / size, np.inf)))
