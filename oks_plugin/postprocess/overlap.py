"""How OKS-NMS measures two poses against each other under given settings."""

from __future__ import annotations

import numpy as np

from ..metrics.pose_similarity import PoseSimilarity
from ..structures import geometry
from ..structures.predictions import Predictions
from .settings import NMSSettings

_CROP_PADDING = 1.25


def pose_similarity(
    poses: Predictions, variances: np.ndarray, settings: NMSSettings
) -> PoseSimilarity:
    kept_mask = candidate_mask = None
    if settings.visibility_thr is not None:
        candidate_mask = poses.confidence > settings.visibility_thr
        kept_mask = candidate_mask if settings.visibility == 'both' else None
    elif not settings.preset and not np.all(poses.confidence > 0):
        kept_mask = placed_keypoints(poses)
    return PoseSimilarity(
        poses,
        variances,
        _area(poses, settings),
        mean_area=settings.normalize == 'mean',
        kept_mask=kept_mask,
        candidate_mask=candidate_mask,
        stored_as=np.float32 if settings.preset else np.float64,
    )


def placed_keypoints(poses: Predictions) -> np.ndarray:
    """A keypoint is placed if an annotation would label it. If none is, all count."""
    placed = poses.confidence > 0
    return placed | ~placed.any(axis=1, keepdims=True)


def keypoint_extent(poses: Predictions) -> np.ndarray:
    """The area that the placed keypoints span. A placeholder at (0, 0) would stretch it."""
    bounds = geometry.bounds_of_points(poses.x, poses.y, placed_keypoints(poses))
    return geometry.area_of_bounds(bounds)


def box_area(poses: Predictions) -> np.ndarray:
    """w·h, or the keypoints' extent where there is no box."""
    if poses.box is None:
        return keypoint_extent(poses)
    area = geometry.area_of_boxes(poses.box.astype(float))
    usable = np.isfinite(area) & (area > 0)
    return area if usable.all() else np.where(usable, area, keypoint_extent(poses))


def _area(poses: Predictions, settings: NMSSettings) -> np.ndarray:
    if settings.area != 'crop':
        extent = box_area(poses) if settings.area == 'box' else keypoint_extent(poses)
        return extent * float(settings.area_ratio)
    if poses.crop_area is not None:
        return poses.crop_area
    if poses.box is None:
        return geometry.area_of_bounds(poses.bounds)
    width = np.maximum(poses.box[:, 2], poses.box[:, 3] * settings.crop_aspect) * _CROP_PADDING
    return np.nan_to_num(width * width / settings.crop_aspect)
