"""A small logistic model of how much AP a pose earns, used as its score."""

from __future__ import annotations

from dataclasses import replace
from typing import Any, Mapping

import numpy as np

from ..metrics.evaluation import Matches
from ..metrics.logistic import fit_logistic, sigmoid
from ..metrics.matching import share_of_thresholds
from ..structures.predictions import Predictions
from .overlap import box_area, keypoint_extent, pose_similarity
from .settings import RESCORE_TERMS, NMSSettings

_DUPLICATE = 0.5
_CONSENSUS_ALONE = 0.8
_RIDGE = 3.0


def pose_features(
    poses: Predictions, kept: np.ndarray, scores: np.ndarray, variances: np.ndarray
) -> np.ndarray:
    """The matrix has one row for each kept pose, and one column for each of `RESCORE_TERMS`.

    Users' configs hold coefficients for these formulas: add terms, and never change one.

    Args:
        poses: All poses, before NMS.
        kept: The rows that NMS kept, in the order of their picking.
        scores: Their scores after NMS.
        variances: Of the keypoints.
    """
    confidence = np.nan_to_num(poses.confidence.astype(float), posinf=0, neginf=0)
    similarity = pose_similarity(poses, variances, NMSSettings())
    pose, other, oks = similarity.neighbours(poses.group, kept, _DUPLICATE)
    # Duplicates rarely agree on hidden keypoints, so the confident ones are what tells.
    weighted = replace(similarity, kept_mask=confidence**2)(kept[pose], other)

    def per_pose(values: np.ndarray | None = None) -> np.ndarray:
        return np.bincount(pose, values, len(kept))

    rank = np.full(len(poses), len(kept))
    rank[kept] = np.arange(len(kept))
    outranked = np.zeros(len(kept))
    np.maximum.at(outranked, pose, oks * (rank[other] < pose))
    features = dict(
        bias=np.ones(len(kept)),
        score=scores,
        box_score=poses.box_or_own_score[kept],
        duplicates=np.log1p(per_pose()),
        agreement=np.log1p(per_pose(weighted**16)),
        consensus=(per_pose(weighted) + _CONSENSUS_ALONE) / (per_pose() + 1),
        outranked=outranked,
        **_of_pose_alone(poses.take(kept), confidence[kept], variances),
    )
    columns = np.stack([features[term] for term in RESCORE_TERMS], axis=1)
    return np.nan_to_num(columns, posinf=0, neginf=0)


def _of_pose_alone(
    poses: Predictions, confidence: np.ndarray, variances: np.ndarray
) -> dict[str, np.ndarray]:
    area = box_area(poses).clip(1)
    left, top, right, bottom = poses.box_or_own_bounds[..., None]
    size = np.log(area / 100**2) / 2
    sharp = 1 / np.sqrt(variances.astype(float))
    weight = confidence.clip(0)
    inside = weight * (
        (left <= poses.x) & (poses.x <= right) & (top <= poses.y) & (poses.y <= bottom)
    )
    return dict(
        confidence=confidence.mean(axis=1),
        certainty=(confidence**4).mean(axis=1),
        peak=confidence.max(axis=1),
        sharpness=(confidence * sharp).sum(axis=1) / sharp.sum(),
        size=size,
        size_squared=size**2,
        fill=np.sqrt(keypoint_extent(poses) / area).clip(max=2),
        inside=inside.sum(axis=1) / weight.sum(axis=1).clip(1e-6),
        confidence_inside=(inside * weight).sum(axis=1) / inside.sum(axis=1).clip(1e-6),
    )


def rescore(features: np.ndarray, coefficients: Mapping[Any, float]) -> np.ndarray:
    return sigmoid((features * [coefficients.get(term, 0.0) for term in RESCORE_TERMS]).sum(axis=1))


def fit_to_matches(
    features: np.ndarray, matches: Matches, images: np.ndarray
) -> dict[str, float] | None:
    """The coefficients for these images, or None if their poses are all right or all wrong.

    A pose's `position` must be its row in `features`.
    """
    hits = share_of_thresholds(matches.true_positive)
    judged = share_of_thresholds(matches.true_positive | matches.false_positive)
    seen = images[matches.predictions.image] & (judged > 0)
    if not 0 < hits[seen].sum() < judged[seen].sum():
        return None
    return fit_rescorer(features[matches.predictions.position[seen]], hits[seen], judged[seen])


def fit_rescorer(features: np.ndarray, hits: np.ndarray, trials: np.ndarray) -> dict[str, float]:
    """Ridge logistic regression of `hits` out of `trials`, rounded as a config will hold it."""
    weights = fit_logistic(features, hits, trials, _RIDGE * (features.var(axis=0) + 1e-6))
    return {term: float(f'{weight:.4g}') for term, weight in zip(RESCORE_TERMS, weights)}
