"""AP alone, without the curves, at a cost that does not grow with the categories."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from ..model.ragged import run_sizes, run_starts
from .matching import BITS, THRESHOLDS

RECALLS = np.linspace(0, 1, 101)


@dataclass(frozen=True, eq=False)
class Peaks:
    """The last hit before each false positive, on all curves: all that AP depends on.

    Attributes:
        curve: Of each, counted by threshold and then category.
        true: The hits up to it.
        best: The highest precision from there to the curve's end.
    """

    curve: np.ndarray
    true: np.ndarray
    best: np.ndarray

    @classmethod
    def of(cls, curve: np.ndarray, true: np.ndarray, counted: np.ndarray) -> Peaks:
        # Lowering each curve below the one before lets one running maximum serve them all.
        starts = run_starts(curve)
        drop = np.repeat(2.0 * np.arange(len(starts)), run_sizes(starts, len(curve)))
        return cls(curve, true, np.maximum.accumulate((true / counted - drop)[::-1])[::-1] + drop)

    @classmethod
    def of_matches(
        cls,
        hit: np.ndarray,
        ignored: np.ndarray,
        rank: np.ndarray,
        category: np.ndarray,
        category_count: int,
    ) -> Peaks:
        """From the few predictions that match. It suits a ranking that is counted only once.

        Args:
            hit: The thresholds at which each is a true positive, by category and falling score.
            ignored: Those at which it is neither true nor false.
            rank: Its place among all predictions of its category, from 1.
            category: Of each.
            category_count: How many categories there are.
        """
        each = BITS(1) << np.arange(len(THRESHOLDS), dtype=BITS)[:, None]
        matches = np.flatnonzero((hit | ignored) & each != 0)
        hits = np.flatnonzero((hit & each != 0).take(matches))

        first_rows = np.searchsorted(category, np.arange(category_count))
        starts = (len(hit) * np.arange(len(THRESHOLDS))[:, None] + first_rows).ravel()
        matches_before = np.searchsorted(matches, starts)
        hits_before = np.searchsorted(hits, matches_before)

        # A hit's rank less the matches up to it is its false positives, up to a curve's constant.
        false = np.tile(rank, len(THRESHOLDS)).take(matches.take(hits)) - hits
        ends_run = np.ones(len(hits) + 1, bool)
        np.not_equal(false[1:], false[:-1], out=ends_run[1:-1])
        ends_run[hits_before] = True
        peaks = np.flatnonzero(ends_run[1:])
        sizes = run_sizes(np.searchsorted(peaks, hits_before), len(peaks))
        curve = np.repeat(np.arange(len(starts)), sizes)
        true = peaks + 1 - hits_before[curve]
        return cls.of(curve, true, true + false[peaks] + matches_before[curve] - 1)

    def ap(self, positives: np.ndarray) -> float:
        """Each peak stands for the recall points that it is first to reach. NaN if none is owed."""
        if not positives.any():
            return np.nan
        recall = self.true / np.tile(np.maximum(positives, 1), len(THRESHOLDS))[self.curve]
        nearest = np.rint(recall * (len(RECALLS) - 1)).astype(np.intp)
        points = nearest + (recall >= RECALLS.take(nearest))
        points[1:] -= points[:-1] * (self.curve[1:] == self.curve[:-1])
        count = np.count_nonzero(positives) * len(THRESHOLDS) * len(RECALLS)
        return float((self.best * points).sum()) / count
