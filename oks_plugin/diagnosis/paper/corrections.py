"""Moves faulty keypoints, and tells the OKS after any choice of those moves."""

from __future__ import annotations

from dataclasses import replace
from typing import Sequence

import numpy as np

from ...metrics.evaluation import Evaluation
from ...metrics.similarity import Pairs, distance_at, keypoints_counted
from ...structures.instances import as_complex
from ...structures.predictions import Predictions
from ..classes import GOOD, JITTER, MISS, UNLABELLED, OKSClassification
from ..definitions import RELATED, ErrorDefinitions
from ..moves import map_moved_pairs

# The class limits are AP thresholds too, so a point must land just inside them.
_MARGIN = 1e-9


class Corrections:
    """Every keypoint's correction, and what it adds to each pair that it touches."""

    def __init__(
        self, evaluation: Evaluation, classes: OKSClassification, definitions: ErrorDefinitions
    ) -> None:
        self._evaluation, self._classes = evaluation, classes
        annotations, rows = evaluation.annotations, classes.pairs.annotation
        moved = as_complex(annotations.x[rows], annotations.y[rows]) + _corrected_offsets(
            evaluation, classes, definitions
        )
        faulty = (classes.label != GOOD) & (classes.label != UNLABELLED)
        poses = evaluation.predictions
        self._x = np.where(faulty, moved.real, poses.x[classes.pairs.prediction])
        self._y = np.where(faulty, moved.imag, poses.y[classes.pairs.prediction])

        row, annotation, self._total, self._change = map_moved_pairs(
            lambda row, annotation, before, after: [row, annotation, before.sum(1), after - before],
            evaluation,
            classes.pairs.prediction,
            (self._x, self._y),
            RELATED,
        )
        self._label = classes.label[row]
        self._counted = keypoints_counted(annotations, annotation)

        pairs = evaluation.pairs
        untouched = pairs.take(~np.isin(pairs.prediction, classes.pairs.prediction))
        prediction = np.concatenate([classes.pairs.prediction[row], untouched.prediction])
        self._order = np.argsort(prediction, kind='stable')
        self._prediction = prediction[self._order]
        self._annotation = np.concatenate([annotation, untouched.annotation])[self._order]
        self._untouched_oks = untouched.oks

    def pairs_after(self, labels: Sequence[int]) -> Pairs:
        """The pairs once the keypoints of these classes have moved."""
        return self._pairs((self._change * _in_classes(self._label, labels)).sum(axis=1))

    def pairs_after_keypoint(self, keypoint: int) -> Pairs:
        """The pairs once every error of one keypoint is corrected."""
        return self._pairs(self._change[:, keypoint])

    def poses_after(self, labels: Sequence[int]) -> Predictions:
        poses, rows = self._evaluation.predictions, self._classes.pairs.prediction
        if not labels:
            return poses
        chosen = _in_classes(self._classes.label, labels)
        x, y = poses.x.astype(float), poses.y.astype(float)
        x[rows] = np.where(chosen, self._x, x[rows])
        y[rows] = np.where(chosen, self._y, y[rows])
        return replace(poses, x=x, y=y)

    def _pairs(self, change: np.ndarray) -> Pairs:
        oks = np.concatenate([(self._total + change) / self._counted, self._untouched_oks])
        return Pairs(self._prediction, self._annotation, oks[self._order])


def _corrected_offsets(
    evaluation: Evaluation, classes: OKSClassification, definitions: ErrorDefinitions
) -> np.ndarray:
    """The result says where each keypoint would go, relative to its label, as x + iy."""
    near, good = definitions.ks_limits
    variances = evaluation.skeleton.variances
    area = evaluation.annotations.area[classes.pairs.annotation, None]
    to_limit = (classes.label == JITTER) | (classes.label == MISS)
    limit = np.where(classes.label == JITTER, good, near)
    if definitions.rule == 'coco-analyze':
        # That tool takes σ where the similarity has 2σ, so it lands at half the distance.
        ks = np.where(to_limit, limit, classes.attractor_ks.clip(near))
        return distance_at(ks, variances, area) / 2 + 0j

    length = abs(classes.offset)
    has_direction = np.isfinite(length) & (length > 0)
    direction = np.divide(classes.offset, length, np.ones_like(classes.offset), where=has_direction)
    landing = direction * distance_at(limit + _MARGIN, variances, area)
    return np.where(to_limit, landing, classes.attractor_offset)


def _in_classes(label: np.ndarray, chosen: Sequence[int]) -> np.ndarray:
    return np.isin(np.arange(UNLABELLED + 1), chosen).take(label)
