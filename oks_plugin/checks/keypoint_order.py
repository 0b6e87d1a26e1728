"""Recognises predictions whose keypoints are in another order than the labels'."""

from __future__ import annotations

import numpy as np

from ..metrics.matching import accept_in_order
from ..metrics.similarity import keypoint_similarity
from ..model.annotations import Annotations
from ..model.findings import Finding, quote_first
from ..model.pairing import map_pairs
from ..model.predictions import Predictions
from ..model.ragged import CHUNK, first_best, run_starts
from ..model.skeleton import Skeleton

# Every label is compared with every predicted keypoint, so the sample shrinks with their square.
_COMPARISONS = 2_000_000
_FEWEST_INSTANCES = 4
_BLUR = 0.03


def likely_order(poses: Predictions, annotations: Annotations, skeleton: Skeleton) -> np.ndarray:
    """For each keypoint of the labels, the predicted one that lies on it. Mostly itself."""
    count, unchanged = len(skeleton), np.arange(len(skeleton))
    poses_in_image = np.bincount(poses.group, minlength=annotations.group.max() + 1)[
        annotations.group
    ]
    annotations = annotations.take(np.cumsum(poses_in_image) * count**2 <= _COMPARISONS)
    if len(annotations) < _FEWEST_INSTANCES:
        return unchanged
    labels, points = annotations.points, poses.points

    def compare(row: np.ndarray, pose: np.ndarray) -> list[np.ndarray]:
        offset = labels[row, :, None] - points[pose, None]
        area = annotations.area[row, None, None]
        ks = keypoint_similarity(offset.real, offset.imag, np.array((2 * _BLUR) ** 2), area)
        # The pose that has some keypoint on most labels is found whatever the order.
        best = first_best(ks.max(axis=2).sum(axis=1), run_starts(row))
        return [ks[best]]

    (ks,) = map_pairs(compare, annotations.group, poses.group, CHUNK // count**2 + 1)
    met = ks.sum(axis=0)
    own = np.diag(met)
    if not np.any(met > 2 * np.maximum(own[:, None], own) + 2):
        return unchanged
    # The best-fitting pairs first, with a keypoint's own place counting double.
    label, predicted = np.unravel_index(np.argsort(-(met + np.diag(own)), None), met.shape)
    chosen = accept_in_order(label, predicted, np.ones(len(label), bool))
    return predicted[chosen][np.argsort(label[chosen])]


def describe_order(order: np.ndarray, skeleton: Skeleton, before: float, after: float) -> Finding:
    predicted = [skeleton.names[k] for k in np.argsort(order)]
    message = (
        "The order of the predictions' keypoints differs from the labels', which makes them "
        f'misses: reordering lifts the mean OKS of a sample from {before:.2f} to {after:.2f}. The '
        f'order that fits is keypoints[{order.tolist()}], so the predictions seem to be '
        f'{quote_first(predicted, 30)}. Reorder them, or name their skeleton with '
        '`prediction_metainfo=...`.'
    )
    return Finding('warning', 'keypoint-order', message, order.tolist())
