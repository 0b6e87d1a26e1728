"""The part of the image that a network saw for each pose, as far as the pose tells it."""

from __future__ import annotations

import numpy as np

from ..structures.geometry import bounds_of_boxes, bounds_of_points
from ..structures.predictions import Predictions
from .paired import FARTHEST


def crop_frame(poses: Predictions) -> tuple[np.ndarray, np.ndarray]:
    """Each crop's centre as x + iy, and its size, (poses, 1). Without a box, the pose's own."""
    bounds = np.full((4, len(poses)), np.nan) if poses.box is None else bounds_of_boxes(poses.box)
    if not (has_box := np.isfinite(bounds).all(axis=0)).all():
        bounds = np.where(has_box, bounds, bounds_of_points(poses.x, poses.y, ~poses.placeholders))
    centre, size = frame_of(bounds)
    if poses.crop_area is not None:
        size = np.sqrt(np.nan_to_num(poses.crop_area).clip(0, FARTHEST**2))[:, None]
    return centre, size.clip(1e-6)


def frame_of(bounds: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The centre as x + iy and the longer side, each (N, 1), of (4, N) bounds."""
    left, top, right, bottom = np.nan_to_num(bounds.astype(float)).clip(-FARTHEST, FARTHEST)
    centre = (left + right + 1j * (top + bottom)) / 2
    return centre[:, None], np.maximum(right - left, bottom - top).clip(1e-6)[:, None]
