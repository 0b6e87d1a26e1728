"""COCO's interpolated precision and recall, for all thresholds and categories at once."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from .matching import EVERY_THRESHOLD, THRESHOLDS, holds_at
from .peaks import RECALLS, Peaks
from .similarity import EPSILON


@dataclass(frozen=True, eq=False)
class Curves:
    """Precision-recall curves of the categories that have annotations. With none, one of NaN.

    Attributes:
        categories: Their indices, ascending.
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
        return self.precision.mean(axis=1)

    def category_ap_and_ar(self, category: int) -> tuple[float, float]:
        if category not in self.categories:
            return np.nan, np.nan
        place = np.searchsorted(self.categories, category)
        return self.precision[:, place].mean(), self.recall[:, place].mean()


class Ranking:
    """True and false positives, sorted by category and score, ready to be counted with any weights.

    All curves lie end to end on one axis, by threshold and then category, so that one running sum
    serves them all. Precision is needed only at peaks: the last hit before a false positive.

    Args:
        true_positive: The thresholds at which each ranked prediction is one, as bits.
        false_positive: Likewise.
        category: Of each ranked prediction.
        category_count: How many categories there are.
        weight_index: Where each prediction finds its weight, if there are to be weights.
    """

    def __init__(
        self,
        true_positive: np.ndarray,
        false_positive: np.ndarray,
        category: np.ndarray,
        category_count: int,
        weight_index: np.ndarray | None = None,
    ) -> None:
        length = len(category)
        # Most false positives are false at every threshold, and are counted once for all.
        always = false_positive == EVERY_THRESHOLD
        hits, hit_places = _lay_out(true_positive)
        sometimes, sometimes_places = _lay_out(false_positive * ~always)
        rows = hits, np.flatnonzero(always), sometimes
        self._weighed = rows if weight_index is None else [weight_index[each] for each in rows]

        first_rows = np.searchsorted(category, np.arange(category_count))
        first_places = (length * np.arange(len(THRESHOLDS))[:, None] + first_rows).ravel()
        self._hits_before_curve = np.append(
            np.searchsorted(hit_places, first_places), len(hit_places)
        )
        always_before_row = _running_sum(always)
        self._always_before_curve = np.tile(always_before_row[first_rows], len(THRESHOLDS))
        self._sometimes_before_curve = np.searchsorted(sometimes_places, first_places)

        always_before = always_before_row[hits]
        sometimes_before = np.searchsorted(sometimes_places, hit_places)
        ends_run = np.ones(len(hit_places) + 1, bool)
        ends_run[1:-1] = np.diff(always_before + sometimes_before) != 0
        ends_run[self._hits_before_curve] = True
        peaks = np.flatnonzero(ends_run[1:])
        self._hits_up_to_peak = peaks + 1
        self._always_before_peak = always_before[peaks]
        self._sometimes_before_peak = sometimes_before[peaks]
        self._peaks_before_curve = np.searchsorted(peaks, self._hits_before_curve)

    def curves(self, positives: np.ndarray, weights: np.ndarray | None = None) -> Curves:
        """The curves, given the annotations owed in each category and any weights."""
        categories = np.flatnonzero(positives)
        if not len(categories):
            unknown = np.full((len(THRESHOLDS), 1, len(RECALLS)), np.nan)
            return Curves(categories, unknown, unknown[..., 0])
        curves = (len(positives) * np.arange(len(THRESHOLDS))[:, None] + categories).ravel()
        positives = positives[categories]
        hits_before, hits_at_peak, true, false = self._peaks(weights)
        at_peak = np.append(true / (true + false + EPSILON), 0)

        # The precision at a recall point is the best at any peak from there to the curve's end.
        needed = hits_before[curves, None] + np.tile(_hits_needed(positives), (len(THRESHOLDS), 1))
        first, stop = (self._peaks_before_curve[at, None] for at in (curves, curves + 1))
        reached = np.minimum(np.maximum(np.searchsorted(hits_at_peak, needed), first), stop)
        best = np.maximum.reduceat(at_peak, reached.ravel()).reshape(reached.shape)
        precision = np.maximum.accumulate((best * (reached < stop))[:, ::-1], axis=1)[:, ::-1]

        shape = (len(THRESHOLDS), len(positives))
        recall = np.diff(hits_before)[curves].reshape(shape) / positives
        return Curves(categories, precision.reshape(*shape, len(RECALLS)), recall)

    def ap(self, positives: np.ndarray, weights: np.ndarray | None = None) -> float:
        """The mean of `curves`, without drawing them."""
        _, _, true, false = self._peaks(weights)
        curve = np.repeat(
            np.arange(len(self._peaks_before_curve) - 1), np.diff(self._peaks_before_curve)
        )
        return Peaks.of(curve, true, true + false + EPSILON).ap(positives)

    def _peaks(self, weights: np.ndarray | None) -> tuple[np.ndarray, ...]:
        """All hits before each curve and up to each peak; and its own curve's, true and false."""
        hits, always, sometimes = (
            np.arange(len(index) + 1) if weights is None else _running_sum(weights.take(index))
            for index in self._weighed
        )
        hits_before = hits[self._hits_before_curve]
        false_before = always[self._always_before_curve] + sometimes[self._sometimes_before_curve]

        peak_counts = np.diff(self._peaks_before_curve)
        hits_at_peak = hits.take(self._hits_up_to_peak)
        true = hits_at_peak - np.repeat(hits_before[:-1], peak_counts)
        false = always.take(self._always_before_peak) + sometimes.take(self._sometimes_before_peak)
        false -= np.repeat(false_before, peak_counts)
        return hits_before, hits_at_peak, true, false


def _lay_out(bits: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The row of every set bit, threshold by threshold, and its place on the common axis."""
    rows = np.flatnonzero(bits != 0)
    present = bits[rows]
    each = [rows.compress(holds_at(present, threshold)) for threshold in range(len(THRESHOLDS))]
    return np.concatenate(each), np.concatenate([at + i * len(bits) for i, at in enumerate(each)])


def _running_sum(values: np.ndarray) -> np.ndarray:
    """Element `i` is the sum of the first `i` values."""
    sums = np.zeros(len(values) + 1, np.intp)
    np.cumsum(values, out=sums[1:])
    return sums


def _hits_needed(positives: np.ndarray) -> np.ndarray:
    """The fewest hits for each recall point, by the reference's floating-point comparison."""
    total = positives[:, None]
    nearest = np.rint(RECALLS * total).astype(np.intp)
    return nearest + (nearest / total < RECALLS)
