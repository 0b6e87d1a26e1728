"""Stands in for a repair where the poses no longer hold what was lost."""

from __future__ import annotations

from dataclasses import replace
from typing import Any

import numpy as np

from .case import Case
from .hypothesis import Edit

# A bound wins whatever the cause, so a real repair that wins half as much is the better reason.
BOUND_DISCOUNT = 0.5
_SEED = 0


def with_points(case: Case, points: np.ndarray) -> Edit:
    """Gives the paired poses these (pairs, K) points, where they are not NaN."""
    every = np.full(case.poses.x.shape, np.nan, complex)
    every[case.paired.poses.position] = points
    poses = case.poses.with_points(every)
    # The poses that NMS removed have no labels to be mended by.
    return lambda case: replace(case, poses=poses, given=poses, edits=(), training=None)


def as_exact_as_the_rest(case: Case, faulty: np.ndarray) -> Edit:
    """Gives each `faulty` keypoint, (pairs, K), the error of a sound one of the same pose.

    Putting it right on its label would promise more than any model delivers.
    """
    paired, rng = case.paired, np.random.default_rng(_SEED)
    error = np.where(faulty, np.nan, paired.error / paired.tolerance)
    is_sound = ~np.isnan(error)
    sound_first = np.argsort(~is_sound, axis=1, kind='stable')
    pick = (rng.random(error.shape) * is_sound.sum(axis=1, keepdims=True)).astype(np.intp)
    borrowed = np.take_along_axis(error, np.take_along_axis(sound_first, pick, 1), 1)
    points = paired.labels + np.nan_to_num(borrowed) * paired.tolerance
    return with_points(case, np.where(faulty, points, np.nan))


def is_surely_above(count: Any, total: Any, share: float) -> np.ndarray:
    """Whether `count` of `total` is three standard errors above `share`. A bound needs that."""
    return np.asarray(count > total * share + 3 * np.sqrt(total * share * (1 - share)))
