"""Confidence intervals, from resampling images with replacement."""

from __future__ import annotations

import numpy as np

from ..model.ragged import expand, in_parallel, run_sizes
from .evaluation import Outcome

_SEED = 0
# With fewer labelled images, resampling them gives intervals that are far too narrow.
FEWEST_IMAGES = 10


class Bootstrap:
    """Seeded resamples of a set of images. The same count of images gives the same resamples.

    Attributes:
        draws: (resamples, images), how often each image is drawn.
    """

    def __init__(self, image_count: int) -> None:
        # Intervals narrow as images grow in number, so fewer resamples place their ends as well.
        count = int(np.clip(1_000_000 // image_count, 200, 1000))
        rng = np.random.default_rng(_SEED)
        self.draws = np.empty((count, image_count), np.uint8)
        for draw in self.draws:
            draw[:] = np.bincount(
                rng.integers(image_count, size=image_count), minlength=image_count
            )

    def sums(self, image: np.ndarray, values: np.ndarray) -> np.ndarray:
        """The (resamples, columns) sums of the rows of `values`, which belong to images."""
        by_image = [np.bincount(image, column, self.draws.shape[1]) for column in values.T]
        return np.einsum('ri,ci->rc', self.draws, np.array(by_image))

    def ap(self, outcome: Outcome) -> np.ndarray:
        """The AP of each resample, NaN for one in which no annotation is owed."""
        most = int(self.draws.max())
        rows, layer = _rows_with_ties_unrolled(outcome, most)
        ranking = outcome.ranking(
            rows, layer * self.draws.shape[1] + outcome.predictions.image[rows]
        )
        copies = np.arange(most if layer.any() else 0)[:, None]

        def resample(draws: np.ndarray) -> list[float]:
            values = []
            for draw in draws:
                weights = np.concatenate([draw, (draw > copies).ravel()], dtype=np.intp)
                values.append(ranking.ap(outcome.owed_by_category(draw), weights))
            return values

        return np.concatenate(in_parallel(resample, np.array_split(self.draws, 8)))


def interval(resampled: np.ndarray) -> np.ndarray:
    """The central 95% along the first axis, as (..., 2), of the resamples that are defined."""
    defined = np.where(np.isnan(resampled).all(axis=0), 0, resampled)
    return np.moveaxis(np.nanpercentile(defined, [2.5, 97.5], axis=0), 0, -1)


def _rows_with_ties_unrolled(outcome: Outcome, copies: int) -> tuple[np.ndarray, np.ndarray]:
    """The ranked predictions that count, and the layer of weights that applies to each.

    A prediction usually stands for all copies of itself, with its image's count as weight: layer
    0. But copies of an image with tied scores a, b rank a b a b and not a a b b, so such ties are
    written out once for each copy, and layer n is 1 where the image is drawn at least n times.
    """
    rows = outcome.order[(outcome.true_positive | outcome.false_positive)[outcome.order] != 0]
    poses = outcome.predictions
    tied = (np.diff(poses.group[rows]) == 0) & (np.diff(poses.score[rows]) == 0)
    starts = np.flatnonzero(np.append(True, ~tied)[: len(rows)])
    sizes = run_sizes(starts, len(rows))
    unrolled = (sizes > 1) & (np.bitwise_or.reduceat(outcome.true_positive[rows], starts) != 0)

    repeats = np.where(unrolled, copies, 1)
    layer = expand(unrolled.astype(np.intp), repeats)
    starts = np.repeat(starts, repeats)
    sizes = np.repeat(sizes, repeats)
    return rows[expand(starts, sizes)], np.repeat(layer, sizes)
