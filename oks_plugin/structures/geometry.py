"""Boxes are rows of x, y, w, h. Bounds are four arrays: left, top, right, bottom."""

from __future__ import annotations

import numpy as np

from .pairing import Places, map_overlapping
from .ragged import in_parallel, row_chunks

# The share of its box that a COCO person covers: the official area where there is no segment.
AREA_PER_BOX = 0.53


def bounds_of_points(x: np.ndarray, y: np.ndarray, mask: np.ndarray | None = None) -> np.ndarray:
    """The (4, N) bounds of N poses, leaving out NaN and the keypoints outside `mask`."""
    bounds = np.empty((4, len(x)), x.dtype)

    def fill(rows: slice) -> None:
        for axis, values in enumerate((x[rows], y[rows])):
            if mask is not None:
                values = np.where(mask[rows], values, np.nan)
            # NumPy reduces across long rows much faster than along short ones.
            by_keypoint = np.ascontiguousarray(values.T)
            bounds[axis, rows] = np.fmin.reduce(by_keypoint)
            bounds[axis + 2, rows] = np.fmax.reduce(by_keypoint)

    in_parallel(fill, row_chunks(*x.shape))
    return bounds


def bounds_of_boxes(boxes: np.ndarray, margin: float = 0) -> np.ndarray:
    """The bounds of boxes that are widened on each side by `margin` times their size."""
    corner, size = boxes[:, :2].T, boxes[:, 2:].T
    return np.concatenate([corner - size * margin, corner + size * (1 + margin)])


def boxes_of_bounds(bounds: np.ndarray) -> np.ndarray:
    return np.concatenate([bounds[:2], bounds[2:] - bounds[:2]]).T


def area_of_bounds(bounds: np.ndarray) -> np.ndarray:
    """0 where there are no bounds."""
    with np.errstate(over='ignore'):
        return np.nan_to_num((bounds[2] - bounds[0]) * (bounds[3] - bounds[1]))


def area_of_boxes(boxes: np.ndarray) -> np.ndarray:
    return boxes[:, 2] * boxes[:, 3]


def areas_with_stand_ins(boxes: np.ndarray, is_sized: np.ndarray, sigma: float) -> np.ndarray:
    """(N,), of the boxes around labelled points. The median stands in where one tells no size."""
    area = area_of_boxes(boxes)
    is_sized = is_sized & (area > 0)
    # With one or two keypoints, the box's longer side is all that tells a size. A lone point
    # gets the one at which it is near its label within 2.4 px.
    sizes = area[is_sized] if is_sized.any() else boxes[:, 2:].max(axis=1, initial=1 / sigma) ** 2
    return np.where(is_sized, area, np.median(sizes) if len(sizes) else 0)


def squared_gap(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    """The squared distance between two bounds: 0 if they overlap, NaN if one is missing."""
    gap = np.maximum(a[:2] - b[2:], b[:2] - a[2:])
    np.maximum(gap, 0, out=gap)
    gap *= gap
    return gap[0] + gap[1]


def iou(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    """Intersection over union of two bounds."""
    with np.errstate(over='ignore', invalid='ignore'):
        overlap = (np.minimum(a[2:], b[2:]) - np.maximum(a[:2], b[:2])).clip(0).prod(axis=0)
        return overlap / np.maximum(area_of_bounds(a) + area_of_bounds(b) - overlap, 1e-12)


def pairs_by_iou(left: Places, right: Places, least: float) -> list[np.ndarray]:
    """The left and right rows of the pairs whose IoU is at least `least`."""

    def overlapping(i: np.ndarray, j: np.ndarray) -> list[np.ndarray]:
        enough = iou(left.bounds.take(i, axis=1), right.bounds.take(j, axis=1)) >= least
        return [i[enough], j[enough]]

    return map_overlapping(overlapping, left, right)
