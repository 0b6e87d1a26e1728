"""Moves keypoints back by the bias that a model was measured to have."""

from __future__ import annotations

from dataclasses import replace
from typing import Any, Sequence

import numpy as np

from ..structures.findings import InputError
from ..structures.predictions import Predictions
from .overlap import box_area

# How many labelled points' worth of doubt draws the common row to 0, and each keypoint's to it.
_COMMON_DOUBT, _OWN_DOUBT = 20, 150
_ROUNDS = 3
# A larger skeleton gets one row for all, or its config would be pages long.
_MOST_ROWS = 30


def nudge_terms(poses: Predictions) -> np.ndarray:
    """(poses, K, 6) as x + iy: the moves that one row of coefficients weighs."""
    terms, is_placed = _terms(poses)
    return np.stack([term * is_placed for term in terms], axis=2)


def _terms(poses: Predictions) -> tuple[list[Any], np.ndarray]:
    """The six moves, and the (poses, K) keypoints that they apply to.

    They are a pixel in x and in y, the box's size in x and in y, and the way out from the centre of
    the pose and from that of its box. Users' configs hold coefficients for these: never change one.
    """
    is_placed = ~poses.placeholders & ~np.isnan(poses.x)
    points = np.where(is_placed, poses.points, 0).astype(complex, copy=False)
    confidence = np.nan_to_num(poses.confidence.astype(float), posinf=0).clip(0)
    weight = confidence**2 * is_placed
    centre = (points * weight).sum(axis=1) / weight.sum(axis=1).clip(1e-12)
    left, top, right, bottom = poses.box_or_own_bounds.astype(float)
    box_centre = centre if poses.box is None else (left + right + 1j * (top + bottom)) / 2
    size, centre, box_centre = (
        np.nan_to_num(each)[:, None] for each in (np.sqrt(box_area(poses)), centre, box_centre)
    )
    return [1 + 0j, 1j, size, 1j * size, points - centre, points - box_centre], is_placed


def nudge(poses: Predictions, rows: Sequence[Sequence[float]]) -> Predictions:
    if len(rows) not in (1, poses.keypoint_count):
        raise InputError(
            f'`nudge` has {len(rows)} rows, but the poses have {poses.keypoint_count} keypoints. '
            'Use settings that were tuned on this skeleton.'
        )
    terms, is_placed = _terms(poses)
    move = is_placed * sum(term * column for term, column in zip(terms, np.transpose(rows)))
    return replace(poses, x=poses.x + move.real, y=poses.y + move.imag)


def fit_nudge(terms: np.ndarray, wanted: np.ndarray, tolerance: np.ndarray) -> list[list[float]]:
    """The rows that raise the sum of ks most, rounded as a config will hold them.

    Args:
        terms: From `nudge_terms`, of poses that have a label.
        wanted: The label less the prediction, and NaN without either.
        tolerance: The squared distance at which ks is 1/√e.
    """
    known, wanted = ~np.isnan(wanted), np.nan_to_num(wanted)
    count, width = terms.shape[1:]
    rows = np.zeros((count, width))
    for _ in range(_ROUNDS):
        # Least squares with these weights climbs ks, and so is blind to gross errors.
        error = abs(wanted - (terms * rows).sum(axis=2)).clip(max=1e9) ** 2
        weighted = terms.conj() * (known * np.exp(-error / (2 * tolerance)) / tolerance)[..., None]
        gram = np.einsum('nki,nkj->kij', weighted, terms).real
        pull = np.einsum('nki,nk->ki', weighted, wanted).real
        per_point = np.diag(gram.sum(axis=0).diagonal() / max(known.sum(), 1) + 1e-12)
        common = np.linalg.solve(gram.sum(axis=0) + _COMMON_DOUBT * per_point, pull.sum(axis=0))
        rows = common[None]
        if count <= _MOST_ROWS:
            rest = (pull - gram @ common)[..., None]
            rows = common + np.linalg.solve(gram + _OWN_DOUBT * per_point, rest)[..., 0]
    return [[round(value, 4) for value in row] for row in rows.tolist()]
