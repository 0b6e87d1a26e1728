"""The measures that a repair is judged by: AP, PCK and the error in pixels."""

from __future__ import annotations

from abc import ABC, abstractmethod
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Callable, ClassVar, NamedTuple

import numpy as np

from ..diagnosis.classes import associate
from ..diagnosis.definitions import RELATED
from ..diagnosis.pixels import measured_pairs
from ..metrics.evaluation import Evaluation
from ..metrics.matching import THRESHOLDS, holds_at
from ..metrics.pck import PCK
from ..metrics.resampling import Resampling
from ..metrics.similarity import Cutoff, RowPairs, distance_at, pixel_sums
from ..structures.annotations import Annotations
from ..structures.predictions import Predictions
from ..structures.protocol import Protocol
from ..structures.skeleton import Skeleton
from ..structures.sources import PixelPairing
from .paired import Paired

# The measures beside the score. The second is smooth, and so shows a change on fewer objects.
PIXEL_ERROR, CREDIT = 'pixel_error', 'credit'
_TINY = 1e-6


class Figure(NamedTuple):
    """A measurement, of which more is better, and a way to take it on each resample."""

    value: float
    on: Callable[[Resampling], np.ndarray]


@dataclass(frozen=True, eq=False)
class Judge(ABC):
    """Labels, and the score that poses get against them.

    Attributes:
        measure: What the score is called.
    """

    quality_name: ClassVar[str]
    measure: str
    labels: Annotations
    skeleton: Skeleton

    @property
    @abstractmethod
    def tolerance(self) -> np.ndarray:
        """(labels, K), the distance within which a keypoint is near: ks 0.5, or PCK's radius."""

    @abstractmethod
    def judge(self, poses: Predictions) -> tuple[Figure, RowPairs]:
        """Poses get a score, and pairs as in the diagnosis. A pose's `position` must be its row."""

    @abstractmethod
    def quality(self, paired: Paired) -> np.ndarray:
        """Return the (pairs,) OKS or PCK of each pose."""

    @abstractmethod
    def best_quality(self, poses: Predictions) -> np.ndarray:
        """Return each pose's quality on the label that it fits best. NaN if it does not count."""

    def pixel_error(self, poses: Predictions, pairs: RowPairs, cutoff: Cutoff) -> Figure:
        """The error is negated, so that more is better."""
        total, count = pixel_sums(poses, self.labels, pairs, cutoff)
        image = self.labels.image[pairs.annotation]
        return Figure(
            -total.sum() / max(count.sum(), 1),
            lambda resampling: -resampling.means(image, total[:, None], count[:, None])[:, 0],
        )


@dataclass(frozen=True, eq=False)
class APJudge(Judge):
    quality_name = 'Mean OKS'
    protocol: Protocol
    pixel_pairing: PixelPairing

    @cached_property
    def tolerance(self) -> np.ndarray:
        return distance_at(0.5, self.skeleton.variances, self.labels.area[:, None]).clip(_TINY)

    def quality(self, paired: Paired) -> np.ndarray:
        return paired.mean_by_pair(paired.closeness(paired.points))

    def best_quality(self, poses: Predictions) -> np.ndarray:
        evaluation = self.evaluate(poses, RELATED)
        pairs, matches = evaluation.pairs, evaluation.baseline
        best = np.zeros(len(evaluation.predictions))
        np.maximum.at(best, pairs.prediction, pairs.oks * ~self.labels.ignored[pairs.annotation])
        counts = holds_at(matches.true_positive | matches.false_positive, 0)
        quality = np.full(len(poses), np.nan)
        quality[evaluation.predictions.position[counts]] = best[counts]
        return quality

    def evaluate(self, poses: Predictions, floor: float = THRESHOLDS[0]) -> Evaluation:
        return Evaluation(self.labels, poses, self.skeleton, self.protocol, floor)

    def judge(self, poses: Predictions) -> tuple[Figure, RowPairs]:
        evaluation = self.evaluate(poses, RELATED)
        matches = evaluation.baseline
        found = measured_pairs(evaluation, associate(evaluation, 'greedy'), self.pixel_pairing)
        pairs = RowPairs(evaluation.predictions.position[found.prediction], found.annotation)
        return Figure(matches.ap, lambda resampling: resampling.ap(matches)), pairs


@dataclass(frozen=True, eq=False)
class PCKJudge(Judge):
    """The labels, the poses and `pck` have one row for each sample."""

    quality_name = 'PCK'
    pck: PCK

    def quality(self, paired: Paired) -> np.ndarray:
        return paired.mean_by_pair(paired.is_near)

    def best_quality(self, poses: Predictions) -> np.ndarray:
        quality = self.quality(Paired(poses, self.labels, self.tolerance))
        return np.where(self.labels.ignored, np.nan, quality)

    @cached_property
    def tolerance(self) -> np.ndarray:
        radius = np.nan_to_num(self.pck.scale * self.pck.threshold).clip(_TINY)
        return np.broadcast_to(radius[:, None], self.labels.x.shape)

    def judge(self, poses: Predictions) -> tuple[Figure, RowPairs]:
        pck = replace(self.pck, predictions=np.stack([poses.x, poses.y], axis=-1))
        score = Figure(pck.value, lambda resampling: resampling.pck(pck, self.labels.image))
        rows = np.flatnonzero(~self.labels.ignored)
        return score, RowPairs(rows, rows)


def share_won(measure: str, before: float, gain: float) -> float:
    """A gain on a scale of 0 to 1, on which scores and pixels can be compared."""
    return gain / max(abs(before), _TINY) if measure == PIXEL_ERROR else gain
