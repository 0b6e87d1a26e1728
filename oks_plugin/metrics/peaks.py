"""AP alone, without the curves, at a cost that does not grow with the categories.

COCO's AP is the mean, over 101 recall points, of the best precision at that recall or beyond. Down
a ranking, precision rises with each hit and falls with each false positive. So the best is always
at a *peak*: a hit that a false positive or the end follows.

    ranking      hit  hit  false  hit  false  false  hit
    peak               *           *                  *
    its hits           2           3                  4
    precision         2/2         3/4                4/7

There is one curve for each OKS threshold and category. Curve `t * categories + c` is that of
threshold `t` and category `c`, and all arrays here hold the curves end to end in that order.

`plain_ap` in `tests/metrics/test_precision.py` is the same as a loop.
"""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from ..structures.ragged import run_sizes, running_max
from .matching import BITS, THRESHOLDS

RECALLS = np.linspace(0, 1, 101)


@dataclass(frozen=True, eq=False)
class Peaks:
    """The peaks of all curves, by curve and then down the ranking. Each array is (peaks,).

    Attributes:
        curve: The curve that it is on.
        hits: The true positives of that curve up to it, itself included.
        best_precision: The highest precision at it or at any later peak of its curve.
    """

    curve: np.ndarray
    hits: np.ndarray
    best_precision: np.ndarray

    @classmethod
    def from_counts(cls, curve: np.ndarray, hits: np.ndarray, judged: np.ndarray) -> Peaks:
        """`judged` is the true and the false positives of its curve up to each peak."""
        # From the end of each curve backwards. No precision reaches 2.
        best = running_max((hits / judged)[::-1], curve[::-1], above_all=2)[::-1]
        return cls(curve, hits, best)

    @classmethod
    def from_matches(
        cls,
        hit: np.ndarray,
        ignored: np.ndarray,
        rank: np.ndarray,
        category: np.ndarray,
        category_count: int,
    ) -> Peaks:
        """Only the few poses that match something are read. Their ranks tell of the others.

        Each array is (poses,), sorted by category and rank. Every pose that is not among them, and
        each of these where it is neither a hit nor ignored, is a false positive.

        Args:
            hit: The thresholds at which each is a true positive, as bits.
            ignored: Those at which it is neither true nor false.
            rank: Its place among all poses of its category, from 1.
            category: Its index.
            category_count: How many categories there are.
        """
        # A *cell* is a pose at a threshold, numbered `threshold * poses + pose`, and so by curve.
        threshold_bit = BITS(1) << np.arange(len(THRESHOLDS), dtype=BITS)[:, None]
        # (matches,), the cells that are not false; and (hits,), where among those the hits are.
        match_cell = np.flatnonzero((hit | ignored) & threshold_bit != 0)
        hit_match = np.flatnonzero((hit & threshold_bit != 0).take(match_cell))

        # (curves,), how many matches and hits the curves before each one hold.
        matches_before = np.searchsorted(match_cell, first_cells(category, category_count))
        hits_before = np.searchsorted(hit_match, matches_before)

        # (hits,). The poses up to a hit that are not matches are false. So its rank less its place
        # among the matches is its false positives, but for a constant of its curve.
        hit_rank = np.tile(rank, len(THRESHOLDS)).take(match_cell.take(hit_match))
        rank_less_matches = hit_rank - hit_match
        peak_hit = find_peaks(rank_less_matches, hits_before)

        # (peaks,)
        peaks_per_curve = run_sizes(np.searchsorted(peak_hit, hits_before), len(peak_hit))
        curve = np.repeat(np.arange(len(hits_before)), peaks_per_curve)
        hits = peak_hit + 1 - hits_before[curve]
        false_positives = rank_less_matches[peak_hit] + matches_before[curve] - 1
        return cls.from_counts(curve, hits, hits + false_positives)

    def ap(self, positives: np.ndarray) -> float:
        """Given the (categories,) annotations that are not ignored. NaN if there are none."""
        if not positives.any():
            return np.nan
        recall = self.hits / np.tile(np.maximum(positives, 1), len(THRESHOLDS))[self.curve]
        # (peaks,), how many recall points each has reached. The nearest is compared in floating
        # point, as COCO does it.
        nearest = np.rint(recall * (len(RECALLS) - 1)).astype(np.intp)
        points = nearest + (recall >= RECALLS.take(nearest))
        # A peak stands for those that the one before it on its curve has not reached.
        points[1:] -= points[:-1] * (self.curve[1:] == self.curve[:-1])
        all_points = np.count_nonzero(positives) * len(THRESHOLDS) * len(RECALLS)
        return float((self.best_precision * points).sum()) / all_points


def first_cells(category: np.ndarray, category_count: int) -> np.ndarray:
    """(curves,), the cell at which each starts, given the sorted `category` of each pose."""
    first_pose = np.searchsorted(category, np.arange(category_count))
    return (len(category) * np.arange(len(THRESHOLDS))[:, None] + first_pose).ravel()


def find_peaks(false_positives: np.ndarray, hits_before_curve: np.ndarray) -> np.ndarray:
    """(peaks,), the positions of the hits after which a false positive or another curve comes.

    Args:
        false_positives: (hits,), any count that changes where a false positive lies between two.
        hits_before_curve: (curves,), the position of each curve's first hit.
    """
    is_after_peak = np.ones(len(false_positives) + 1, bool)
    np.not_equal(false_positives[1:], false_positives[:-1], out=is_after_peak[1:-1])
    is_after_peak[hits_before_curve] = True
    return np.flatnonzero(is_after_peak[1:])
