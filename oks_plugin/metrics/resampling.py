"""Confidence intervals, from measuring again on other choices of whole units.

An interval is the figure itself, plus and minus Student's t times the resamples' spread. Their
percentiles would not do: a resample repeats images, which raises AP where a category is small.
"""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from ..structures.ragged import expand, in_parallel, run_sizes
from ..structures.units import Units, degrees_of_freedom
from .evaluation import Matches
from .pck import PCK

ERROR_RATE = 0.05
_SEED = 0
# Below this many units, a bootstrap's spread is too small, and the jackknife's is not.
_FEWEST_TO_BOOTSTRAP = 30


@dataclass(frozen=True, eq=False)
class Resampling:
    """Seeded resamples. The same units give the same ones, so differences are paired.

    Attributes:
        part: (images,), the part that each is drawn with: its unit, or a fold of units.
        draws: (resamples, parts), how often each part is drawn.
        is_jackknife: Whether each resample leaves out one part, and is no draw with replacement.
    """

    units: Units
    part: np.ndarray
    draws: np.ndarray
    is_jackknife: bool

    @classmethod
    def of(cls, units: Units, most: int = 400) -> Resampling:
        if units.freedom + 1 < _FEWEST_TO_BOOTSTRAP:
            return cls.jackknife(units, _FEWEST_TO_BOOTSTRAP)
        # Intervals narrow as units grow in number, so fewer resamples place their ends as well.
        count = len(units)
        draws = np.empty((int(np.clip(1_000_000 // count, 200, most)), count), np.uint8)
        rng = np.random.default_rng(_SEED)
        for draw in draws:
            draw[:] = np.bincount(rng.integers(count, size=count), minlength=count)
        return cls(units, units.unit, draws, is_jackknife=False)

    @classmethod
    def jackknife(cls, units: Units, most_folds: int) -> Resampling:
        fold = units.folds(most_folds)
        return cls(units, fold, 1 - np.eye(fold.max() + 1, dtype=np.uint8), is_jackknife=True)

    @property
    def freedom(self) -> float:
        return min(self.units.freedom, max(self.draws.shape[1] - 1, 1))

    @property
    def image_draws(self) -> np.ndarray:
        """(resamples, images), how often each image is drawn."""
        return self.draws[:, self.part]

    def sums(self, image: np.ndarray, values: np.ndarray) -> np.ndarray:
        """The (resamples, columns) sums of the rows of `values`, which belong to images."""
        return np.einsum('rp,pc->rc', self.draws, self._by_part(image, values))

    def means(self, image: np.ndarray, totals: np.ndarray, counts: np.ndarray) -> np.ndarray:
        """The (resamples, columns) ratios of two `sums`, NaN where nothing is counted."""
        count = self.sums(image, counts)
        return self.sums(image, totals) / np.where(count, count, np.nan)

    def freedom_by_column(self, image: np.ndarray, counts: np.ndarray) -> np.ndarray:
        """(columns,), for `means` that only some units count in. NaN if it is a single unit."""
        return degrees_of_freedom(self._by_part(image, counts))

    def ap(self, matches: Matches) -> np.ndarray:
        """The AP of each resample, NaN for one without any positive."""
        most = int(self.draws.max())
        rows, layer = _rows_with_ties_unrolled(matches, most)
        part = self.part[matches.predictions.image[rows]]
        ranking = matches.ranking(rows, layer * self.draws.shape[1] + part)
        copies = np.arange(most if layer.any() else 0)[:, None]

        def resample(draws: np.ndarray) -> list[float]:
            values = []
            for draw in draws:
                weights = np.concatenate([draw, (draw > copies).ravel()], dtype=np.intp)
                values.append(ranking.ap(matches.positives_by_category(draw[self.part]), weights))
            return values

        # Threads pay only once the arrays are long enough to keep them out of each other's way.
        batches = np.array_split(self.draws, 8 if len(rows) > 5_000 else 1)
        return np.concatenate(in_parallel(resample, batches))

    def pck(self, pck: PCK, image: np.ndarray) -> np.ndarray:
        """The PCK of each resample, given the (N,) image of each of its samples."""
        correct = pck.judged & (pck.distance < pck.threshold)
        weights = pck.keypoint_weights(self.sums(image, pck.judged))
        return (self.sums(image, correct) * weights).sum(axis=1)

    def variance(self, resampled: np.ndarray) -> np.ndarray:
        """The variance follows from (resamples, ...) values, and is NaN where they cannot tell."""
        if self.is_jackknife:
            return (len(resampled) - 1) * np.var(resampled, axis=0)
        spread = np.ma.masked_invalid(resampled).var(axis=0)
        return np.ma.filled(spread, np.nan) * (self.freedom + 1) / self.freedom

    def interval(
        self,
        figure: ArrayLike,
        resampled: np.ndarray,
        error_rate: float = ERROR_RATE,
        freedom: ArrayLike | None = None,
    ) -> np.ndarray:
        """(..., 2), the low and high ends around `figure`. NaN on too few images."""
        freedom = self.freedom if freedom is None else freedom
        margin = t_margin(self.variance(resampled), freedom, error_rate)
        if not self.units.allow_intervals:
            margin = margin * np.nan
        return np.stack([figure - margin, figure + margin], axis=-1)

    def _by_part(self, image: np.ndarray, values: np.ndarray) -> np.ndarray:
        part, count = self.part[image], self.draws.shape[1]
        return np.array([np.bincount(part, column, count) for column in values.T]).T


def t_margin(variance: ArrayLike, freedom: ArrayLike, error_rate: float) -> np.ndarray:
    """Half the width of a two-sided t interval."""
    from scipy.special import stdtrit  # SciPy is slow to import.

    return stdtrit(freedom, 1 - error_rate / 2) * np.sqrt(variance)


def _rows_with_ties_unrolled(matches: Matches, copies: int) -> tuple[np.ndarray, np.ndarray]:
    """The ranked predictions that count, and the layer of weights that applies to each.

    A prediction usually stands for all copies of itself, with its image's count as weight: layer
    0. But copies of an image with tied scores a, b rank a b a b and not a a b b, so such ties are
    written out once for each copy, and layer n is 1 where the image is drawn at least n times.
    """
    rows = matches.order[(matches.true_positive | matches.false_positive)[matches.order] != 0]
    poses = matches.predictions
    tied = (np.diff(poses.group[rows]) == 0) & (np.diff(poses.score[rows]) == 0)
    starts = np.flatnonzero(np.append(True, ~tied)[: len(rows)])
    sizes = run_sizes(starts, len(rows))
    unrolled = (sizes > 1) & (np.bitwise_or.reduceat(matches.true_positive[rows], starts) != 0)

    repeats = np.where(unrolled, copies, 1)
    layer = expand(unrolled.astype(np.intp), repeats)
    starts = np.repeat(starts, repeats)
    sizes = np.repeat(sizes, repeats)
    return rows[expand(starts, sizes)], np.repeat(layer, sizes)
