"""Ridge logistic regression, for the small models that are fitted to a user's own data."""

from __future__ import annotations

import numpy as np

_NEWTON_STEPS = 12


def sigmoid(logit: np.ndarray) -> np.ndarray:
    from scipy.special import expit  # SciPy is slow to import.

    return expit(logit)


def fit_logistic(
    features: np.ndarray,
    hits: np.ndarray,
    trials: np.ndarray,
    penalty: np.ndarray,
    mislabelled: float = 0,
) -> np.ndarray:
    """The weights that best explain `hits` out of `trials`.

    Args:
        features: A row for each case.
        hits: Of each case.
        trials: Likewise.
        penalty: The ridge of each feature.
        mislabelled: The share of cases that may have the wrong outcome, and so should not pull.
    """
    weights = np.zeros(features.shape[1])
    for _ in range(_NEWTON_STEPS):
        predicted, trust = sigmoid(features @ weights), 1.0
        if mislabelled:
            fit = np.where(hits > trials / 2, predicted, 1 - predicted)
            trust = fit / (fit + mislabelled * (1 - fit))
        gradient = features.T @ (trust * (trials * predicted - hits)) + penalty * weights
        hessian = (features.T * (trust * trials * predicted * (1 - predicted))) @ features
        weights -= np.linalg.solve(hessian + np.diag(penalty), gradient)
    return weights
