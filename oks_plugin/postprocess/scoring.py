"""MMPose's four ways to score a pose, in its precision so that poses rank the same."""

from __future__ import annotations

from typing import Literal, get_args

import numpy as np

from ..structures.ragged import row_chunks

ScoreMode = Literal['bbox_keypoint', 'bbox', 'bbox_rle', 'keypoint']
SCORE_MODES = get_args(ScoreMode)
KEYPOINT_SCORE_THR = 0.2


def score_poses(
    confidence: np.ndarray,
    box_score: np.ndarray,
    score_mode: str,
    keypoint_score_thr: float = KEYPOINT_SCORE_THR,
) -> np.ndarray:
    with np.errstate(all='ignore'):
        if score_mode == 'bbox':
            return box_score
        if score_mode == 'keypoint':
            return confidence.mean(axis=1)
        if score_mode == 'bbox_rle':
            return (box_score + confidence.mean(axis=1) + confidence.max(axis=1)).astype(float)
        means = [
            _mean_above(confidence[rows].astype(float), keypoint_score_thr)
            for rows in row_chunks(*confidence.shape)
        ]
        return box_score * np.concatenate(means)


def _mean_above(values: np.ndarray, threshold: float) -> np.ndarray:
    above = values > threshold
    return np.where(above, values, 0).sum(axis=1) / above.sum(axis=1).clip(1)
