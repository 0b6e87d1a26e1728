"""Suppresses, merges, rescores and nudges the predictions of any number of images."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from ..metrics.pose_similarity import PoseSimilarity
from ..metrics.suppression import decay_scores, gaussian, suppress
from ..structures.predictions import Predictions
from ..structures.ragged import chunks, order_by, run_sizes, run_starts
from .nudging import nudge
from .overlap import pose_similarity
from .rescoring import pose_features, rescore
from .settings import NMSSettings

_PRESET_SOFT_LIMIT = 20


def apply_nms(poses: Predictions, variances: np.ndarray, settings: NMSSettings) -> Predictions:
    """The poses that remain, group by group in the order of their picking.

    `settings.area_ratio` must be a number by now. The input is left as it is.
    """
    result, kept = suppress_and_merge(poses, variances, settings)
    if settings.rescore is not None:
        features = pose_features(poses, kept, result.score, variances)
        result = replace(result, score=rescore(features, settings.rescore))
    return result if settings.nudge is None else nudge(result, settings.nudge)


def suppress_and_merge(
    poses: Predictions, variances: np.ndarray, settings: NMSSettings
) -> tuple[Predictions, np.ndarray]:
    """What remains before rescoring, and its rows in `poses`."""
    if not settings.preset:
        # The presets round as their originals do. All else is the same from a network or a file.
        poses = replace(
            poses, x=poses.x.astype(float, copy=False), y=poses.y.astype(float, copy=False)
        )
    group = poses.group if settings.per_category else poses.image
    similarity = pose_similarity(poses, variances, settings)
    kept, scores = _select(similarity, group, poses.score, settings)
    result = replace(poses, score=scores).take(kept)
    if settings.merge_thr is not None:
        x, y = merge_duplicates(similarity, group, kept, settings)
        result = replace(result, x=x, y=y)
    return result, kept


def _select(
    similarity: PoseSimilarity, group: np.ndarray, scores: np.ndarray, settings: NMSSettings
) -> tuple[np.ndarray, np.ndarray]:
    # Reversed, so that the later of two equal scores comes first, as in MMPose.
    order = order_by(-group, -scores)[::-1]
    threshold = settings.threshold
    if settings.mode == 'hard':
        return suppress(similarity, order, group, threshold), scores

    def linear(oks: np.ndarray) -> np.ndarray:
        return 1 - oks * (oks >= threshold if settings.preset else oks > threshold)

    limit = _PRESET_SOFT_LIMIT if settings.preset else np.inf
    if settings.mode == 'linear':
        kept, decayed = decay_scores(similarity, order, group, scores, linear, threshold, limit)
    else:
        factor = gaussian(settings.decay or 0)
        kept, decayed = decay_scores(similarity, order, group, scores, factor, limit=limit)
    return kept, scores if settings.preset else decayed


def merge_duplicates(
    similarity: PoseSimilarity, group: np.ndarray, kept: np.ndarray, settings: NMSSettings
) -> tuple[np.ndarray, np.ndarray]:
    """The x and y of the `kept` rows, averaged with their duplicates, whose errors cancel."""
    poses = similarity.poses
    box_score = poses.box_or_own_score
    confidence_power, box_power = settings.merge_powers
    weight = poses.confidence.clip(0).astype(float) ** confidence_power
    weight *= box_score.clip(0).astype(float)[:, None] ** box_power
    weight[~np.isfinite(weight) | np.isnan(poses.x)] = 0
    weighted = [np.where(weight > 0, values, 0) * weight for values in (poses.x, poses.y)]

    owner, duplicate, _ = similarity.neighbours(group, kept, settings.merge_thr or 0)
    x, y = poses.x[kept], poses.y[kept]
    edges = np.append(run_starts(owner), len(owner))
    for part in chunks(run_sizes(edges[:-1], len(owner)) * poses.keypoint_count):
        pairs = slice(edges[part.start], edges[part.stop])
        merged, starts = owner[edges[part]], edges[part] - pairs.start
        total, *sums = (
            values[kept[merged]] + np.add.reduceat(values[duplicate[pairs]], starts)
            for values in (weight, *weighted)
        )
        # A keypoint that nobody has confidence in stays where it is.
        for values, summed in zip((x, y), sums):
            values[merged] = np.divide(summed, total, values[merged].astype(float), where=total > 0)
    return x, y
