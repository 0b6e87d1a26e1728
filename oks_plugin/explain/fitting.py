"""Fits a linear repair of the poses that gross errors, and even wrong pairs, do not pull."""

from __future__ import annotations

import numpy as np

_GUESSES, _POINTS_PER_GUESS = 48, 600
_ROUNDS = 6
_SEED = 0


def fit_robustly(
    terms: np.ndarray, at_labels: np.ndarray, wanted: np.ndarray, tolerance: np.ndarray
) -> np.ndarray:
    """(J,), the real coefficients with which the `terms` add up to the `wanted` moves.

    Plain regression would shrink any noisy pose, as that is the better bet, and so find a stretch
    where there is none. So each error is weighed against the terms at its label, which has no such
    noise: they are instrumental variables.

    Args:
        terms: (pairs, K, J) as x + iy, at the predicted points.
        at_labels: The same terms at the labels.
        wanted: (pairs, K), and NaN where a point is missing.
        tolerance: (pairs, K), the unit that errors are counted in.
    """
    pair, keypoint = np.nonzero(~np.isnan(wanted + terms.sum(axis=2) + at_labels.sum(axis=2)))
    if not len(pair) or not terms.shape[2]:
        return np.zeros(terms.shape[2])
    unit = tolerance[pair, keypoint]
    # (points, J), and (points,)
    terms, at_labels = (each[pair, keypoint] / unit[:, None] for each in (terms, at_labels))
    wanted = wanted[pair, keypoint] / unit
    # (points, J, J + 1), each point's part of the equations.
    parts = (at_labels.conj()[:, :, None] * np.c_[terms, wanted][:, None]).real

    coefficients = _best_guess(parts, pair, terms, wanted)
    for _ in range(_ROUNDS):
        weight = robust_weights(abs(wanted - terms @ coefficients))
        coefficients = _solve(np.tensordot(weight, parts, 1))
    return coefficients


def robust_weights(error: np.ndarray) -> np.ndarray:
    """A weight falls off beyond the typical error or one tolerance. Errors are in tolerances."""
    scale = np.clip(2.5 * np.median(error), 1e-6, 1)
    return 1 / (1 + (error / scale).clip(max=1e6) ** 2) ** 2


def _best_guess(
    parts: np.ndarray, pair: np.ndarray, terms: np.ndarray, wanted: np.ndarray
) -> np.ndarray:
    """RANSAC picks, of the fits to all poses and to one or two, the one with most inliers."""
    rng = np.random.default_rng(_SEED)
    by_pair = np.add.reduceat(parts, np.unique(pair, return_index=True)[1])
    first, second = by_pair[rng.integers(len(by_pair), size=(2, _GUESSES))]
    second[::3] = 0
    guesses = _solve(np.concatenate([by_pair.sum(axis=0)[None], first + second]))
    guesses = np.vstack([np.zeros(terms.shape[1]), guesses])
    voters = rng.integers(len(wanted), size=_POINTS_PER_GUESS)
    error = abs(wanted[voters, None] - terms[voters] @ guesses.T).clip(max=1e6)
    return guesses[(1 / (1 + error**2)).sum(axis=0).argmax()]


def _solve(equations: np.ndarray) -> np.ndarray:
    """(..., J), given (..., J, J + 1) with the right side last. What they leave open is 0."""
    left, right = equations[..., :-1], equations[..., -1:]
    # Terms may differ by many orders of magnitude.
    size = np.sqrt(abs(np.diagonal(left, axis1=-2, axis2=-1)))[..., None] + 1e-30
    inverse = np.linalg.pinv(left / size / size.swapaxes(-1, -2), 1e-10)
    return (inverse @ (right / size) / size)[..., 0]
