"""What counts as beyond noise. Every test and every fold here takes whole units, such as videos.

Points of one pose, and poses of one video, err together. Counting them as independent would make
a single video's habit look like a law.
"""

from __future__ import annotations

from typing import Callable, Sequence

import numpy as np
from numpy.typing import ArrayLike

from ..structures.predictions import Predictions
from ..structures.ragged import Result
from ..structures.units import Units

# Five is the usual choice in cross-validation: each fit sees most of the data.
FOLDS = 5
# A share is tested for each keypoint, so it takes three standard errors, and not two, to be sure.
_SURE = 3


class CrossFitting:
    """Folds of whole units. Whatever is fitted on the other folds is judged on the one left out.

    Attributes:
        fold: (images,), the fold of each.
        training: For each fold, an (images,) mask of all the other folds.
    """

    def __init__(self, units: Units) -> None:
        self.fold = units.folds(FOLDS)
        self.training = [self.fold != k for k in range(self.fold.max() + 1)]

    def fit(self, fit: Callable[[np.ndarray], Result]) -> list[Result]:
        """Call `fit` with each mask of training images."""
        return list(map(fit, self.training))

    def pooled(self, by_fold: Sequence[Predictions]) -> Predictions:
        """Take each image's poses from the fit that did not see it."""
        return Predictions.joined(
            [poses.take(self.fold[poses.image] == k) for k, poses in enumerate(by_fold)]
        )


def mean_and_error(
    totals: np.ndarray, counts: ArrayLike, image: np.ndarray, units: Units
) -> tuple[np.ndarray, np.ndarray]:
    """Return a mean and its cluster-robust standard error (Liang and Zeger, 1986).

    Args:
        totals: (rows,) or (rows, columns), the sum of the values of each row.
        counts: How many values each of those sums has, in a shape that broadcasts.
        image: (rows,), the image of each row.
        units: The clusters. With a single one, the error is 0.
    """
    total, count = np.zeros((2, len(units), *totals.shape[1:]))
    np.add.at(total, units.unit[image], totals)
    np.add.at(count, units.unit[image], counts)
    size, clusters = count.sum(axis=0).clip(1), np.count_nonzero(count, axis=0)
    mean = total.sum(axis=0) / size
    squares = ((total - mean * count) ** 2).sum(axis=0)
    return mean, np.sqrt(squares * clusters / np.maximum(clusters - 1, 1)) / size


def is_share_above(
    hits: np.ndarray, tried: ArrayLike, image: np.ndarray, units: Units, share: float
) -> np.ndarray:
    """Tell whether the `hits` are surely more than a `share` of those `tried`, in each column."""
    mean, error = mean_and_error(hits, tried, image, units)
    count = np.broadcast_to(tried, hits.shape).sum(axis=0)
    # A few units may agree by chance, so the error is never below that of independent trials.
    return mean > share + _SURE * np.maximum(error, np.sqrt(share * (1 - share) / count.clip(1)))
