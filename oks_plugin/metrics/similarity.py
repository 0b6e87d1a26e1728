"""Keypoint similarity (ks) and its mean over a pose (OKS), between predictions and annotations."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any, Sequence, Union

import numpy as np

from ..structures.annotations import Annotations
from ..structures.geometry import squared_gap
from ..structures.pairing import PAIRS_PER_CHUNK, PairWork, Places, map_overlapping
from ..structures.predictions import Predictions
from ..structures.ragged import row_chunks

# The lowest keypoint score that counts: one for all, one for each keypoint, or none.
Cutoff = Union[float, Sequence[float], None]
EPSILON = float(np.spacing(1))
# Results that underflow make `exp` several times slower, so it is cut off just before them.
_LOWEST_EXPONENT = -700
FAINTEST = float(np.exp(_LOWEST_EXPONENT))


def keypoint_similarity(
    dx: np.ndarray, dy: np.ndarray, variances: np.ndarray, area: np.ndarray
) -> np.ndarray:
    """`exp(-d² / (2·area·(2σ)²))`, and 0 for NaN, in the reference's order of operations."""
    with np.errstate(all='ignore'):
        exponent = dx * dx
        exponent += dy * dy
        exponent = exponent / variances
        exponent /= (area + EPSILON).astype(exponent.dtype)
        exponent *= -0.5
        ks = np.exp(np.fmax(exponent, _LOWEST_EXPONENT, out=exponent), out=exponent)
        ks -= np.exp(ks.dtype.type(_LOWEST_EXPONENT))
    return ks


def distance_at(ks: Any, variances: Any, area: Any) -> np.ndarray:
    """The distance at which the similarity has fallen to `ks`."""
    return np.sqrt(-2 * np.log(ks) * (area + EPSILON) * np.asarray(variances, float))


def widened(
    bounds: np.ndarray, floor: float, variances: np.ndarray, area: np.ndarray
) -> np.ndarray:
    """Bounds outside which no keypoint reaches the similarity `floor` with one inside."""
    with np.errstate(all='ignore'):
        reach = distance_at(floor * 0.999, variances.max(), area)
        return np.concatenate([bounds[:2] - reach, bounds[2:] + reach])


def may_reach(
    floor: float, a: np.ndarray, b: np.ndarray, variances: np.ndarray, area: np.ndarray
) -> np.ndarray:
    """False where two poses' bounds are so far apart that no keypoint can reach `floor`."""
    if floor <= 0:
        return np.ones(len(area), bool)
    # The margin covers rounding, float32's included.
    limit = float(distance_at(floor * 0.999, variances.max(), 1)) ** 2
    with np.errstate(all='ignore'):
        return squared_gap(a, b) <= limit * (area + EPSILON)


def similarity_to_annotations(
    x: np.ndarray, y: np.ndarray, annotations: Annotations, rows: np.ndarray, variances: np.ndarray
) -> np.ndarray:
    """The ks of each pose with the annotation in `rows`; 0 for keypoints that do not count."""
    true_x = annotations.x.take(rows, axis=0)
    true_y = annotations.y.take(rows, axis=0)
    counted = annotations.labelled.take(rows, axis=0)

    # An annotation without labels stands for its whole region, and all keypoints count.
    regions = np.flatnonzero(annotations.labelled_count[rows] == 0)
    left, top, right, bottom = annotations.bounds[:, rows[regions], None]
    true_x[regions] = np.minimum(np.maximum(x[regions], left), right)
    true_y[regions] = np.minimum(np.maximum(y[regions], top), bottom)
    counted[regions] = True

    ks = keypoint_similarity(x - true_x, y - true_y, variances, annotations.area[rows, None])
    ks *= counted
    return ks


def keypoints_counted(annotations: Annotations, rows: np.ndarray) -> np.ndarray:
    """What a sum of `similarity_to_annotations` is divided by to give OKS."""
    labelled = annotations.labelled_count[rows]
    return np.where(labelled > 0, labelled, annotations.keypoint_count)


@dataclass(frozen=True, eq=False)
class RowPairs:
    """The row of a prediction and that of an annotation, each (pairs,)."""

    prediction: np.ndarray
    annotation: np.ndarray

    def __len__(self) -> int:
        return len(self.prediction)


@dataclass(frozen=True, eq=False)
class Pairs(RowPairs):
    """A sparse OKS matrix, ordered by prediction and then from the last annotation to the first.

    Of two annotations with equal OKS, COCO matches the later. In this order a stable sort, or the
    first of several maxima, does the same.
    """

    oks: np.ndarray

    def take(self, rows: np.ndarray) -> Pairs:
        rows = np.flatnonzero(rows) if rows.dtype == bool else rows
        return Pairs(self.prediction[rows], self.annotation[rows], self.oks[rows])


def pair_similarity(
    predictions: Predictions,
    annotations: Annotations,
    prediction: np.ndarray,
    annotation: np.ndarray,
    variances: np.ndarray,
) -> np.ndarray:
    """The OKS of each pair of rows."""
    total = np.empty(len(prediction))
    for part in row_chunks(len(prediction), len(variances)):
        x, y = (values.take(prediction[part], axis=0) for values in (predictions.x, predictions.y))
        ks = similarity_to_annotations(x, y, annotations, annotation[part], variances)
        total[part] = ks.sum(axis=1)
    return total / keypoints_counted(annotations, annotation)


def map_near_pairs(
    work: PairWork,
    poses: Places,
    annotations: Annotations,
    variances: np.ndarray,
    floor: float,
    budget: int = PAIRS_PER_CHUNK,
) -> list[np.ndarray]:
    """`map_pairs` over poses and annotations, less the pairs too far apart to reach OKS `floor`."""

    def on_near(pose: np.ndarray, annotation: np.ndarray) -> Sequence[np.ndarray]:
        a, b = poses.bounds.take(pose, axis=1), annotations.bounds.take(annotation, axis=1)
        near = np.flatnonzero(may_reach(floor, a, b, variances, annotations.area[annotation]))
        return work(pose[near], annotation[near])

    reach = widened(annotations.bounds, floor, variances, annotations.area)
    return map_overlapping(on_near, poses, Places(annotations.group, reach), budget)


def find_pairs(
    predictions: Predictions, annotations: Annotations, variances: np.ndarray, floor: float
) -> Pairs:
    """Every prediction and annotation of one group whose OKS is at least `floor`."""

    def measure(prediction: np.ndarray, annotation: np.ndarray) -> list[np.ndarray]:
        oks = pair_similarity(predictions, annotations, prediction, annotation, variances)
        close = np.flatnonzero(oks >= floor)
        return [prediction[close], annotation[close], oks[close]]

    return Pairs(*map_near_pairs(measure, predictions.places, annotations, variances, floor))


def pixel_sums(
    predictions: Predictions, annotations: Annotations, pairs: RowPairs, cutoff: Cutoff
) -> tuple[np.ndarray, np.ndarray]:
    """(pairs,), the total distance and the number of placed keypoints that pass the cutoff."""
    poses = predictions.take(pairs.prediction)
    distance = abs(poses.placed_points - annotations.points[pairs.annotation])
    usable = ~np.isnan(distance) & (cutoff is None or poses.confidence >= cutoff)
    return np.where(usable, distance, 0).sum(axis=1), usable.sum(axis=1)
