"""PCK, AUC and mean errors for one instance a sample, rounded as MMPose rounds them."""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np


@dataclass(frozen=True, eq=False)
class PCK:
    """Predicted keypoints against their labels.

    Attributes:
        labels: (N, K, 2), and `predictions` likewise, each in its own precision.
        labelled: (N, K).
        scale: (N,), which distances are divided by. A sample with 0 is left out.
        threshold: A keypoint is correct below this share of the scale.
        pooled: Whether every labelled point weighs the same, and not every kind of keypoint.
    """

    labels: np.ndarray
    predictions: np.ndarray
    labelled: np.ndarray
    scale: np.ndarray
    threshold: float
    pooled: bool

    @cached_property
    def judged(self) -> np.ndarray:
        return self.labelled & (self.scale != 0)[:, None]

    @cached_property
    def distance(self) -> np.ndarray:
        """(N, K), in scales."""
        return self.in_scales(self.predictions - self.labels, self.scale[:, None, None])

    @cached_property
    def weights(self) -> np.ndarray:
        """What each point adds to PCK if it is correct."""
        judged = self.judged.sum(axis=0)
        labelled = self.labelled.sum(axis=0)
        if self.pooled:
            # MPII's metric weighs a keypoint by all its labels, even those that have no scale.
            return self.judged * (self.keypoint_weights(labelled) * labelled / judged.clip(1))
        return self.judged * self.keypoint_weights(judged)

    @property
    def value(self) -> float:
        return float(self.weights[self.distance < self.threshold].sum())

    @property
    def mean_distance(self) -> float:
        """NME, or with a scale of 1, EPE."""
        distances = self.distance.T[self.judged.T]
        return float(distances.sum() / max(1, len(distances)))

    def take(self, rows: np.ndarray) -> PCK:
        names = 'labels', 'predictions', 'labelled', 'scale'
        return replace(self, **{name: getattr(self, name)[rows] for name in names})

    def area_under_curve(self, steps: int) -> float:
        return float(np.mean([replace(self, threshold=i / steps).value for i in range(steps)]))

    def keypoint_weights(self, counts: np.ndarray) -> np.ndarray:
        return point_weights(counts, self.pooled)

    @staticmethod
    def in_scales(offsets: np.ndarray, scale: np.ndarray) -> np.ndarray:
        with np.errstate(all='ignore'):
            divisor = np.where(scale <= 0, scale.dtype.type(1e6), scale)
            return np.linalg.norm(offsets / divisor, axis=-1).astype(np.float32)


def point_weights(counts: np.ndarray, pooled: bool) -> np.ndarray:
    """The weight of one point of each keypoint, given their counts along the last axis."""
    if pooled:
        return np.ones(counts.shape) / np.maximum(counts.sum(axis=-1, keepdims=True), 1)
    return 1 / np.maximum(counts * np.count_nonzero(counts, axis=-1, keepdims=True), 1)
