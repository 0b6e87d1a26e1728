"""The error in pixels, as the users of DeepLabCut and SLEAP measure it."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from ..metrics.evaluation import Evaluation
from ..metrics.matching import accept_in_order
from ..metrics.similarity import FAINTEST, Cutoff, RowPairs, find_pairs
from ..structures.annotations import Annotations
from ..structures.predictions import Predictions
from ..structures.ragged import run_starts
from ..structures.sources import PixelPairing


@dataclass(frozen=True)
class PixelErrors:
    """The errors are those of labelled points with a predicted position, or NaN without any.

    Attributes:
        points: How many those are.
        cutoff: The score that the last two figures go by. None if every position is drawn.
        mean_at_cutoff: Of the points that reach it.
        unlabelled: How many reach it on a labelled animal, where that body part has no label.
    """

    points: int
    mean: float
    median: float
    percentile_95: float
    cutoff: Cutoff
    mean_at_cutoff: float
    unlabelled: int

    @classmethod
    def measure(
        cls,
        poses: Predictions,
        annotations: Annotations,
        pairs: RowPairs,
        cutoff: Cutoff,
    ) -> PixelErrors:
        poses = poses.take(pairs.prediction)
        points = poses.placed_points
        distance = abs(points - annotations.points[pairs.annotation])
        passes = ~np.isnan(points) & (cutoff is None or poses.confidence >= cutoff)
        every, passing = (distance[~np.isnan(distance) & each] for each in (True, passes))
        median, tail = np.percentile(every, [50, 95]) if len(every) else (np.nan, np.nan)
        unlabelled = int(np.sum(passes & ~annotations.labelled[pairs.annotation]))
        return cls(len(every), _mean(every), median, tail, cutoff, _mean(passing), unlabelled)


def measured_pairs(evaluation: Evaluation, associated: RowPairs, pairing: PixelPairing) -> RowPairs:
    """The poses and annotations that the error is taken between."""
    if pairing == 'associated':
        return associated
    return _by_image(evaluation) if pairing == 'image' else _with_leftovers(evaluation, associated)


def _by_image(evaluation: Evaluation) -> RowPairs:
    poses = evaluation.predictions
    best = run_starts(poses.group)
    groups = poses.group[best], evaluation.annotations.group
    _, pose, annotation = np.intersect1d(*groups, return_indices=True)
    return RowPairs(best[pose], annotation)


def _with_leftovers(evaluation: Evaluation, associated: RowPairs) -> RowPairs:
    """SLEAP pairs at any OKS above 0. Leaving those out would hide the worst poses."""
    poses, annotations = evaluation.predictions, evaluation.annotations
    pose = np.setdiff1d(np.arange(len(poses)), associated.prediction)
    label = np.setdiff1d(np.flatnonzero(~annotations.ignored), associated.annotation)
    variances = evaluation.skeleton.variances
    pairs = find_pairs(poses.take(pose), annotations.take(label), variances, FAINTEST)
    pairs = pairs.take(np.argsort(-pairs.oks, kind='stable'))
    pairs = pairs.take(accept_in_order(pairs.prediction, pairs.annotation, pairs.oks > 0))
    return RowPairs(
        np.append(associated.prediction, pose[pairs.prediction]),
        np.append(associated.annotation, label[pairs.annotation]),
    )


def _mean(values: np.ndarray) -> float:
    return float(values.mean()) if len(values) else np.nan
