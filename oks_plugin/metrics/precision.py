"""COCO's interpolated precision and recall, for all thresholds and categories at once.

`peaks.py` explains curves, cells and peaks. Here one ranking is made ready to be counted many times
with other weights, as a bootstrap needs: a pose that is drawn twice has the weight 2.

`plain_ap` in `tests/metrics/test_precision.py` is the same as a loop.
"""

from __future__ import annotations

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from .matching import EVERY_THRESHOLD, THRESHOLDS, holds_at
from .peaks import RECALLS, Peaks, find_peaks, first_cells
from .similarity import EPSILON


@dataclass(frozen=True, eq=False)
class Curves:
    """Precision-recall curves of the categories that have annotations. With none, one of NaN.

    Attributes:
        categories: (categories,), their indices, ascending.
        precision: (thresholds, categories, recall points).
        recall: (thresholds, categories), the highest that is reached.
    """

    categories: np.ndarray
    precision: np.ndarray
    recall: np.ndarray

    @property
    def ap_by_threshold(self) -> np.ndarray:
        return self.mean_precision.mean(axis=1)

    @property
    def ap(self) -> float:
        return float(self.ap_by_threshold.mean())

    @property
    def ar_by_threshold(self) -> np.ndarray:
        return self.recall.mean(axis=1)

    @property
    def ar(self) -> float:
        return float(self.ar_by_threshold.mean())

    @property
    def mean_precision(self) -> np.ndarray:
        """(thresholds, recall points), over the categories."""
        return self.precision.mean(axis=1)

    def category_ap_and_ar(self, category: int) -> tuple[float, float]:
        if category not in self.categories:
            return np.nan, np.nan
        place = np.searchsorted(self.categories, category)
        return self.precision[:, place].mean(), self.recall[:, place].mean()


class _Cells(NamedTuple):
    """The cells of one kind, such as the hits, as far as counting them needs.

    Attributes:
        weight_index: (cells,), where each finds its weight.
        before_curve: (curves,), how many of them come before each curve.
        up_to_peak: (peaks,), how many come up to each peak, those of earlier curves included.
    """

    weight_index: np.ndarray
    before_curve: np.ndarray
    up_to_peak: np.ndarray

    def running_total(self, weights: np.ndarray | None) -> np.ndarray:
        """(cells + 1,), the weight of the first so many. Without `weights`, each weighs 1."""
        if weights is None:
            return np.arange(len(self.weight_index) + 1)
        return _running_sum(weights.take(self.weight_index))


class _Counts(NamedTuple):
    """A ranking, counted with one set of weights.

    Attributes:
        all_hits_before_curve: (curves + 1,), the hits of the curves before each, and then of all.
        all_hits_at_peak: (peaks,), the hits up to each peak, those of earlier curves included.
        hits: (peaks,), those of its own curve alone.
        false_positives: (peaks,), likewise.
    """

    all_hits_before_curve: np.ndarray
    all_hits_at_peak: np.ndarray
    hits: np.ndarray
    false_positives: np.ndarray


class Ranking:
    """True and false positives, sorted by category and score, ready to be counted with any weights.

    Where the peaks are does not depend on the weights, so they are found once. Counting is then a
    running sum over the cells of all curves, which is read at the peaks and at each curve's start.

    Args:
        true_positive: (poses,), the thresholds at which each is one, as bits.
        false_positive: (poses,), likewise.
        category: (poses,), rising.
        category_count: How many categories there are.
        weight_index: (poses,), where each finds its weight. By default at its own position.
    """

    def __init__(
        self,
        true_positive: np.ndarray,
        false_positive: np.ndarray,
        category: np.ndarray,
        category_count: int,
        weight_index: np.ndarray | None = None,
    ) -> None:
        if weight_index is None:
            weight_index = np.arange(len(category))
        # Most false positives are false at every threshold. They are summed once and not ten times,
        # so their "cells" are just poses. The others are false at some thresholds.
        is_always_false = false_positive == EVERY_THRESHOLD
        hit_pose, hit_cell = _set_cells(true_positive)
        sometimes_pose, sometimes_cell = _set_cells(false_positive * ~is_always_false)
        curve_start = first_cells(category, category_count)
        first_pose = np.tile(curve_start[:category_count], len(THRESHOLDS))

        # (poses + 1,), and then each (hits,): how many false positives of that kind come before.
        always_before_pose = _running_sum(is_always_false)
        always_before_hit = always_before_pose[hit_pose]
        sometimes_before_hit = np.searchsorted(sometimes_cell, hit_cell)
        hits_before_curve = np.searchsorted(hit_cell, curve_start)
        peak_hit = find_peaks(always_before_hit + sometimes_before_hit, hits_before_curve)

        self._hits = _Cells(weight_index[hit_pose], hits_before_curve, peak_hit + 1)
        self._always_false = _Cells(
            weight_index[is_always_false],
            always_before_pose[first_pose],
            always_before_hit[peak_hit],
        )
        self._sometimes_false = _Cells(
            weight_index[sometimes_pose],
            np.searchsorted(sometimes_cell, curve_start),
            sometimes_before_hit[peak_hit],
        )
        # (curves + 1,), the position of each curve's first peak, and then their number.
        self._first_peak = np.append(np.searchsorted(peak_hit, hits_before_curve), len(peak_hit))
        # (peaks,)
        self._curve = np.repeat(np.arange(len(curve_start)), np.diff(self._first_peak))

    def ap(self, positives: np.ndarray, weights: np.ndarray | None = None) -> float:
        """The mean of `curves`, without drawing them."""
        counts = self._count(weights)
        judged = counts.hits + counts.false_positives + EPSILON
        return Peaks.from_counts(self._curve, counts.hits, judged).ap(positives)

    def curves(self, positives: np.ndarray, weights: np.ndarray | None = None) -> Curves:
        """Given the (categories,) annotations that are not ignored, under the same `weights`."""
        categories = np.flatnonzero(positives)
        if not len(categories):
            unknown = np.full((len(THRESHOLDS), 1, len(RECALLS)), np.nan)
            return Curves(categories, unknown, unknown[..., 0])
        # (drawn,), the curves of these categories.
        drawn = (len(positives) * np.arange(len(THRESHOLDS))[:, None] + categories).ravel()
        positives = positives[categories]
        counts = self._count(weights)
        # (peaks + 1,), with a 0 at the end for the recall points that the last curve never reaches.
        peak_precision = np.append(
            counts.hits / (counts.hits + counts.false_positives + EPSILON), 0
        )

        # (drawn, recall points), the first peak to reach each, or `end` if none of the curve does.
        needed = np.tile(_hits_needed(positives), (len(THRESHOLDS), 1))
        needed = needed + counts.all_hits_before_curve[drawn, None]
        first, end = self._first_peak[drawn, None], self._first_peak[drawn + 1, None]
        reached = np.searchsorted(counts.all_hits_at_peak, needed).clip(first, end)

        # The best of the peaks from each recall point to the next, and then from there to the end.
        best = np.maximum.reduceat(peak_precision, reached.ravel()).reshape(reached.shape)
        precision = np.maximum.accumulate((best * (reached < end))[:, ::-1], axis=1)[:, ::-1]

        shape = (len(THRESHOLDS), len(categories))
        recall = np.diff(counts.all_hits_before_curve)[drawn].reshape(shape) / positives
        return Curves(categories, precision.reshape(*shape, len(RECALLS)), recall)

    def _count(self, weights: np.ndarray | None) -> _Counts:
        hits, always, sometimes = self._hits, self._always_false, self._sometimes_false
        hit_total, always_total, sometimes_total = (
            cells.running_total(weights) for cells in (hits, always, sometimes)
        )
        # (curves,)
        hits_before = hit_total[hits.before_curve]
        false_before = always_total[always.before_curve] + sometimes_total[sometimes.before_curve]
        # (peaks,)
        hits_so_far = hit_total.take(hits.up_to_peak)
        false_so_far = always_total.take(always.up_to_peak) + sometimes_total.take(
            sometimes.up_to_peak
        )
        return _Counts(
            np.append(hits_before, hit_total[-1]),
            hits_so_far,
            hits_so_far - hits_before.take(self._curve),
            false_so_far - false_before.take(self._curve),
        )


def _set_cells(bits: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The pose and the cell of every bit that is set in these (poses,), threshold by threshold."""
    poses = np.flatnonzero(bits != 0)
    own_bits = bits[poses]
    by_threshold = [poses.compress(holds_at(own_bits, t)) for t in range(len(THRESHOLDS))]
    cells = [t * len(bits) + pose for t, pose in enumerate(by_threshold)]
    return np.concatenate(by_threshold), np.concatenate(cells)


def _running_sum(values: np.ndarray) -> np.ndarray:
    """Element `i` is the sum of the first `i` values."""
    sums = np.zeros(len(values) + 1, np.intp)
    np.cumsum(values, out=sums[1:])
    return sums


def _hits_needed(positives: np.ndarray) -> np.ndarray:
    """(categories, recall points), the fewest hits for each, compared in floats as COCO does."""
    total = positives[:, None]
    nearest = np.rint(RECALLS * total).astype(np.intp)
    return nearest + (nearest / total < RECALLS)
