"""A small logistic model of how much AP a pose earns, used as its score."""

from __future__ import annotations

from dataclasses import replace
from typing import Mapping

import numpy as np

from ..model.instances import Predictions
from .overlap import box_area, pose_similarity
from .settings import RESCORE_TERMS, NMSSettings

_DUPLICATE = 0.5
_CONSENSUS_ALONE = 0.8
_RIDGE = 3.0
_NEWTON_STEPS = 12


def pose_features(
    poses: Predictions, kept: np.ndarray, scores: np.ndarray, variances: np.ndarray
) -> np.ndarray:
    """One row for each kept pose, one column for each of `RESCORE_TERMS`.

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

    turn = np.full(len(poses), len(kept))
    turn[kept] = np.arange(len(kept))
    outranked = np.zeros(len(kept))
    np.maximum.at(outranked, pose, oks * (turn[other] < pose))
    features = dict(
        bias=np.ones(len(kept)),
        score=scores,
        box_score=(poses.score if poses.box_score is None else poses.box_score)[kept],
        confidence=confidence[kept].mean(axis=1),
        certainty=(confidence[kept] ** 4).mean(axis=1),
        size=np.log(box_area(poses)[kept].clip(1) / 100**2) / 2,
        duplicates=np.log1p(per_pose()),
        agreement=np.log1p(per_pose(weighted**16)),
        consensus=(per_pose(weighted) + _CONSENSUS_ALONE) / (per_pose() + 1),
        outranked=outranked,
    )
    columns = np.stack([features[term] for term in RESCORE_TERMS], axis=1)
    return np.nan_to_num(columns, posinf=0, neginf=0)


def rescore(features: np.ndarray, coefficients: Mapping[str, float]) -> np.ndarray:
    return _sigmoid(
        (features * [coefficients.get(term, 0.0) for term in RESCORE_TERMS]).sum(axis=1)
    )


def fit_rescorer(features: np.ndarray, hits: np.ndarray, trials: np.ndarray) -> dict[str, float]:
    """Ridge logistic regression of `hits` out of `trials`, rounded as a config will hold it."""
    penalty = _RIDGE * np.diag(features.var(axis=0) + 1e-6)
    weights = np.zeros(features.shape[1])
    for _ in range(_NEWTON_STEPS):
        predicted = _sigmoid(features @ weights)
        gradient = features.T @ (trials * predicted - hits) + penalty @ weights
        hessian = (features.T * (trials * predicted * (1 - predicted))) @ features + penalty
        weights -= np.linalg.solve(hessian, gradient)
    return {term: float(f'{weight:.4g}') for term, weight in zip(RESCORE_TERMS, weights)}


def _sigmoid(logit: np.ndarray) -> np.ndarray:
    return np.exp(-np.logaddexp(0, -logit))
