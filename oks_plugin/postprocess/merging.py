"""Averages a kept pose with its near-duplicates, whose errors partly cancel."""

from __future__ import annotations

import numpy as np

from ..metrics.pose_similarity import PoseSimilarity
from ..model.ragged import chunks, run_sizes, run_starts
from .settings import NMSSettings


def merge_duplicates(
    similarity: PoseSimilarity, group: np.ndarray, kept: np.ndarray, settings: NMSSettings
) -> tuple[np.ndarray, np.ndarray]:
    """The x and y of the `kept` rows, as means weighted by keypoint and box scores."""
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
