"""What one model says about each label, and how far it can be trusted."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from ...metrics.similarity import keypoint_similarity, map_near_pairs
from ...structures.annotations import Annotations
from ...structures.predictions import Predictions
from ...structures.ragged import CHUNK, evenly, rank_in_run
from ...structures.skeleton import Skeleton

_POSES_USED = 4
# A pose is on an annotation from this OKS, taken without regard to left and right.
_LIKENESS = 0.25
# A pose's weight is its likeness to this power, times the rank of its score plus this floor.
_LIKENESS_POWER, _SCORE_FLOOR = 4, 0.1
# Pairing must not hang on the user's sigmas, which may be a guess.
_PAIRING_VARIANCE = np.array((2 * 0.08) ** 2)
# Of Student's t. Pose errors have heavy tails, and a far-off keypoint must not prove much.
_FREEDOM = 2.0
# Added to an error, and to the scatter between poses, before their logarithms are taken.
_CLOSEST, _LEAST_SCATTER = 1e-3, 0.01
# A keypoint's usual error is drawn towards that of all, as if by so many more labels.
_PRIOR_LABELS = 3
_SCORES_SAMPLED = 10_000


@dataclass(frozen=True, eq=False)
class ModelEvidence:
    """A model's poses on each annotation, found without regard to left and right.

    Attributes:
        pose: (annotations, poses used), the most telling first, and -1 for none.
        weight: Likewise. They sum to 1, or to 0 where the model is silent.
        points: (annotations, poses used, K), in roots of the annotation's area.
        spread: Likewise, the error to expect of each.
        certainty: (annotations, K), from 0 to 1: the rank of the keypoint's score.
        likeness: How well the first pose fits.
    """

    pose: np.ndarray
    weight: np.ndarray
    points: np.ndarray
    spread: np.ndarray
    certainty: np.ndarray
    likeness: np.ndarray

    @classmethod
    def gather(
        cls, poses: Predictions, annotations: Annotations, skeleton: Skeleton
    ) -> ModelEvidence:
        row, pose, likeness = _side_blind_pairs(poses, annotations, skeleton.mirror)
        relevance = likeness**_LIKENESS_POWER * (_SCORE_FLOOR + _ranks(poses.score)[pose])
        order = np.lexsort((-relevance, row))
        rank = rank_in_run(row[order])
        is_used = rank < _POSES_USED
        used = order[is_used]
        place = row[used], rank[is_used]
        shape = len(annotations), _POSES_USED
        chosen = np.full(shape, -1)
        weight = np.zeros(shape)
        fit = np.zeros(shape)
        chosen[place], weight[place], fit[place] = pose[used], relevance[used], likeness[used]
        weight /= weight.sum(axis=1, keepdims=True).clip(1e-12)

        own = poses.take(pose[used])
        scale = np.sqrt(annotations.area)[row[used], None]
        is_placed = ~np.isnan(own.x) & ~own.placeholders & (abs(own.points) < 1e9)
        points = np.full((*shape, len(skeleton)), np.nan, complex)
        points[place] = np.where(is_placed, own.points, np.nan) / scale
        certainty, spread = np.zeros(points.shape), np.ones(points.shape)
        certainty[place] = _ranks(np.nan_to_num(own.confidence)) * is_placed
        error = abs(points[place] - annotations.points[row[used]] / scale)
        # How far the poses on one object disagree, and how well this one fits the label elsewhere.
        mean = np.nansum(points * weight[..., None], axis=1, keepdims=True)
        scatter = np.nansum(abs(points - mean) * weight[..., None], axis=1)[row[used]]
        hints = [
            np.log(scale),
            np.log(scatter + _LEAST_SCATTER),
            likeness[used, None],
            annotations.visibility[row[used]] == 1,
        ]
        spread[place] = _expected_error(error, certainty[place], hints)
        return cls(
            chosen, weight, points, spread, (weight[..., None] * certainty).sum(axis=1), fit[:, 0]
        )

    def log_density(self, labels: np.ndarray, keypoints: np.ndarray) -> np.ndarray:
        """How likely each label is, were it the predicted keypoint that `keypoints` gives for it.

        It is NaN where either is absent. `labels` are in roots of the area.
        """
        spread = self.spread[..., keypoints]
        z = abs(self.points[..., keypoints] - labels[:, None]) / spread
        density = (1 + z * z / _FREEDOM) ** (-1 - _FREEDOM / 2) / (2 * np.pi * spread**2)
        weight = self.weight[..., None] * ~np.isnan(density)
        total = weight.sum(axis=1)
        mean = (weight * np.log(np.nan_to_num(density, nan=1.0) + 1e-300)).sum(axis=1)
        return mean / np.where(total > 0, total, np.nan)


def _side_blind_pairs(
    poses: Predictions, annotations: Annotations, mirror: np.ndarray
) -> list[np.ndarray]:
    labels, points = annotations.points, poses.points

    def measure(pose: np.ndarray, row: np.ndarray) -> list[np.ndarray]:
        offsets = points[pose] - labels[row], points[pose][:, mirror] - labels[row]
        ks = [
            keypoint_similarity(d.real, d.imag, _PAIRING_VARIANCE, annotations.area[row, None])
            for d in offsets
        ]
        likeness = np.maximum(*ks).sum(axis=1) / annotations.labelled_count[row]
        return [each[likeness >= _LIKENESS] for each in (row, pose, likeness)]

    budget = CHUNK // len(mirror) + 1
    return map_near_pairs(measure, poses.places, annotations, _PAIRING_VARIANCE, _LIKENESS, budget)


def _expected_error(
    error: np.ndarray, certainty: np.ndarray, hints: list[np.ndarray]
) -> np.ndarray:
    """A regression of log error on the keypoint, its score, its pose's scores and `hints`."""
    known = ~np.isnan(error)
    if not known.any():
        return np.ones(error.shape)
    log_error = np.log(np.where(known, error, 1) + _CLOSEST)
    terms = [certainty, certainty**2, certainty.mean(axis=1, keepdims=True), *hints]
    columns = np.stack(np.broadcast_arrays(log_error, *terms), axis=2)
    # Each keypoint has a level of its own, drawn towards the common one where it is rare.
    overall = columns[known].mean(axis=0)
    totals = (columns * known[..., None]).sum(axis=0)
    level = (totals + _PRIOR_LABELS * overall) / (known.sum(axis=0) + _PRIOR_LABELS)[:, None]
    centred = columns - level
    y, x = centred[known][:, 0], centred[known][:, 1:]
    slopes = np.linalg.solve(x.T @ x + np.eye(len(terms)), x.T @ y)
    return np.exp(level[:, 0] + centred[..., 1:] @ slopes) / np.sqrt(2)


def _ranks(values: np.ndarray) -> np.ndarray:
    """Ranks run from 0 to 1, so that any scale of scores will do. Equal values share a rank."""
    ordered = np.sort(values.ravel()[evenly(values.size, _SCORES_SAMPLED)])
    places = np.searchsorted(ordered, values) + np.searchsorted(ordered, values, 'right')
    return places / max(2 * len(ordered), 1)
