"""The AP budget: AP after every set of edits, and each cause's Shapley value."""

from __future__ import annotations

from itertools import product
from math import factorial

import numpy as np

from ..metrics.evaluation import Evaluation
from ..structures.ragged import in_parallel
from .candidates import Candidates, Roles
from .definitions import CAUSES, POINT_CAUSES
from .edits import Edits


def ap_after_edits(
    evaluation: Evaluation, pairs: Candidates, roles: Roles, images: np.ndarray | None = None
) -> np.ndarray:
    """The official AP after each set of edits, with an axis of length 2 for each of `CAUSES`.

    Args:
        evaluation: The baseline.
        pairs: What its poses can match.
        roles: Of its instances.
        images: A mask, to evaluate only some.
    """
    edits = Edits(evaluation, pairs, roles, images)
    moves = np.array([*product((False, True), repeat=len(POINT_CAUSES))])
    # Threads pay only once the arrays are long enough to keep them out of each other's way.
    each = in_parallel if len(edits.pairs) > 5_000 else map
    ap = np.reshape(
        list(each(lambda moved: list(edits.ap_after(moved)), moves)), (2,) * len(CAUSES)
    )
    # With every annotation deleted, there is nothing left to lose.
    return np.nan_to_num(ap, nan=1.0)


def shapley_values(worth: np.ndarray) -> np.ndarray:
    """What each axis adds to `worth`, averaged over every order in which the axes can join."""
    count = worth.ndim
    joined = np.indices(worth.shape[1:]).sum(axis=0)
    orders = np.array([factorial(n) * factorial(count - 1 - n) for n in range(count)])
    added = [np.diff(worth, axis=axis).squeeze(axis) for axis in range(count)]
    return np.array([(orders[joined] * each).sum() for each in added]) / factorial(count)
