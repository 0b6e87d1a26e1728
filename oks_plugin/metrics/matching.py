"""COCO's greedy matching, for all images and thresholds at once.

A set of thresholds is one small integer: bit `i` stands for threshold `i`.
"""

from __future__ import annotations

import numpy as np

from ..structures.ragged import order_by
from .similarity import Pairs

THRESHOLDS = np.linspace(0.5, 0.95, 10)
AT_50, AT_75 = 0, 5
BITS = np.uint16
EVERY_THRESHOLD = BITS((1 << len(THRESHOLDS)) - 1)
_SHARES = np.array([bin(bits).count('1') for bits in range(EVERY_THRESHOLD + 1)]) / len(THRESHOLDS)


def thresholds_reached(oks: np.ndarray, thresholds: np.ndarray = THRESHOLDS) -> np.ndarray:
    bits = np.zeros(len(oks), BITS)
    for threshold in thresholds[::-1]:
        bits += bits + (oks >= threshold)
    return bits


def holds_at(bits: np.ndarray, threshold: int) -> np.ndarray:
    return bits & BITS(1 << threshold) != 0


def share_of_thresholds(bits: np.ndarray) -> np.ndarray:
    return _SHARES.take(bits)


def match(
    pairs: Pairs,
    ignored: np.ndarray,
    crowd: np.ndarray,
    thresholds: np.ndarray = THRESHOLDS,
    rank: np.ndarray | None = None,
) -> np.ndarray:
    """The thresholds at which each pair is a match.

    Predictions choose by `rank`, by default in row order. Each takes the free annotation of
    highest OKS, the later one of equals, and an ignored one only if there is no other.
    """
    rows = np.flatnonzero(pairs.oks >= thresholds[0])
    near = pairs.take(rows)
    chooser = near.prediction if rank is None else rank[near.prediction]
    preference = preference_order(chooser, ignored[near.annotation], near.oks)
    near = near.take(preference)

    target = match_targets(near.annotation, crowd)
    matched = np.zeros(len(pairs), BITS)
    reached = thresholds_reached(near.oks, thresholds)
    matched[rows[preference]] = accept_in_order(near.prediction, target, reached)
    return matched


def preference_order(rank: np.ndarray, is_ignored: np.ndarray, oks: np.ndarray) -> np.ndarray:
    """Pairs as COCO tries them: by the pose's rank, ignored annotations last, best OKS first."""
    return order_by(2 * rank + is_ignored, oks)


def match_targets(annotation: np.ndarray, crowd: np.ndarray) -> np.ndarray:
    """What each pair competes for. A crowd is never used up, so each of its pairs gets its own."""
    return np.where(crowd[annotation], len(crowd) + np.arange(len(annotation)), annotation)


def accept_in_order(left: np.ndarray, right: np.ndarray, offered: np.ndarray) -> np.ndarray:
    """Go through pairs in order, accepting each in the `offered` bits where both ends are free.

    A pair that is the first undecided one at both of its ends depends on no other, so a few
    rounds over all such pairs give what one pass in order would.
    """
    accepted = np.zeros_like(offered)
    sizes = [end.max(initial=0) + 1 for end in (left, right)]
    left_taken, right_taken = (np.zeros(size, offered.dtype) for size in sizes)
    left_first, right_first = (np.empty(size, np.intp) for size in sizes)
    pair = np.arange(len(offered))
    while len(pair):
        # Of repeated indices, the last assignment stands.
        left_first[left[::-1]] = right_first[right[::-1]] = pair[::-1]
        ready = np.flatnonzero((left_first[left] == pair) & (right_first[right] == pair))
        accepted[pair[ready]] = bits = offered[ready]
        left_taken[left[ready]] |= bits
        right_taken[right[ready]] |= bits

        offered = offered & ~(left_taken[left] | right_taken[right])
        undecided = np.flatnonzero(offered != 0)
        pair, left, right, offered = (column[undecided] for column in (pair, left, right, offered))
    return accepted
