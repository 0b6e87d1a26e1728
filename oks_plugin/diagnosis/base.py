"""What every diagnosis tells, whether it explains AP or PCK. Each part is measured on first use."""

from __future__ import annotations

from abc import ABC, abstractmethod
from functools import cached_property
from typing import Any, Literal, Sequence

import numpy as np

from ..metrics.resampling import Resampling
from ..metrics.similarity import Cutoff, RowPairs, pixel_sums
from ..structures.annotations import Annotations
from ..structures.predictions import Predictions
from ..structures.skeleton import Skeleton
from ..structures.units import Units
from .candidates import Roles
from .classes import CLASSES, MISS, UNLABELLED, Classification, to_shares
from .definitions import CAUSES, POINT_CAUSES, largest_causes
from .paper.gains import Gains
from .pixels import PixelErrors
from .slices import Part, Slice, all_slices
from .unmatched import REASONS, STAGES


class Diagnosis(ABC):
    """Why a model scores below 1.

    Attributes:
        similarity: What poses are judged by, 'OKS' or 'PCK'.
        family: The kind of score, 'AP' or 'PCK'.
        measure: What the score is called: 'AP', or the name of a kind of PCK.
        groups: The keypoints of each named part of the skeleton.
        cutoff: The lowest keypoint score that counts in the pixel error.
        slices_beside: Rows to show with its slices, of images that it leaves out: training frames.
    """

    similarity: Literal['OKS', 'PCK']
    family: Literal['AP', 'PCK']
    measure: str
    annotations: Annotations
    predictions: Predictions
    skeleton: Skeleton
    units: Units
    groups: dict[str, np.ndarray]
    cutoff: Cutoff = None
    slices_beside: Sequence[Slice] = ()

    @property
    @abstractmethod
    def score(self) -> float: ...

    @property
    @abstractmethod
    def resampled_score(self) -> np.ndarray: ...

    @property
    @abstractmethod
    def classes(self) -> Classification:
        """The classes that are counted and shown."""

    @property
    @abstractmethod
    def budget(self) -> dict[str, float]:
        """The budget holds each cause's loss. The losses sum to 1 less the score."""

    @property
    @abstractmethod
    def shortfall(self) -> np.ndarray:
        """What each keypoint of `budget_classes` falls short by, in any one unit."""

    @property
    @abstractmethod
    def severity(self) -> np.ndarray:
        """(pairs, K), how far off each keypoint of `classes` is, from 0 to 1."""

    @property
    @abstractmethod
    def settings(self) -> dict[str, Any]:
        """The options that it was measured under."""

    @abstractmethod
    def score_of_part(self, part: Part) -> tuple[float, float]:
        """The score and the recall of some of the annotations."""

    @abstractmethod
    def score_of_group(self, name: str) -> float: ...

    @abstractmethod
    def budget_on(self, images: np.ndarray) -> dict[str, float]:
        """The budget is measured on the images that a mask selects."""

    def official_on(self, images: np.ndarray) -> dict[str, float]:
        """The benchmark's other figures are measured on the selected images, where possible."""
        return {}

    @property
    def budget_classes(self) -> Classification:
        return self.classes

    @property
    def gains(self) -> Gains | None:
        """The paper's analysis, which is defined for AP alone."""
        return None

    @property
    def roles(self) -> Roles:
        return Roles.one_to_one(len(self.predictions))

    @property
    def overrated(self) -> np.ndarray:
        """(pairs,) of `budget_classes`: the share of its category that each wrongly outranks."""
        return np.zeros(len(self.budget_classes.pairs))

    @property
    def pose_costs(self) -> np.ndarray:
        """(poses,), the score that each one costs by being false."""
        return np.zeros(len(self.predictions))

    @property
    def stage_lost_at(self) -> np.ndarray:
        """(annotations,), an index into `STAGES` for the undetected, and -1 for the others."""
        return np.full(len(self.annotations), -1)

    @property
    def lost_at(self) -> dict[str, int]:
        """How many undetected objects were lost at each stage."""
        return {stage: int(np.sum(self.stage_lost_at == i)) for i, stage in enumerate(STAGES)}

    @property
    def reason_undetected(self) -> np.ndarray:
        """(annotations,), likewise an index into `REASONS`."""
        return self.stage_lost_at

    @property
    def undetected_by_reason(self) -> dict[str, int]:
        return {name: int(np.sum(self.reason_undetected == i)) for i, name in enumerate(REASONS)}

    @property
    def keypoint_figures(self) -> dict[str, np.ndarray]:
        """What else is known of each keypoint, as (K,) arrays by name."""
        return {}

    @property
    def point_figures(self) -> dict[str, np.ndarray]:
        """Each figure has one value for each keypoint of `classes`, as a (pairs, K) array."""
        return {}

    def meaning(self, cause: str) -> str:
        return CAUSES[cause].meaning

    @property
    def verdict(self) -> list[str]:
        return largest_causes(self.budget)

    @property
    def counts(self) -> dict[str, int]:
        return dict(zip(CLASSES, self.classes.counts.tolist()))

    @property
    def shares(self) -> dict[str, float]:
        return dict(zip(CLASSES, to_shares(self.classes.counts).tolist()))

    @property
    def cause_counts(self) -> dict[str, int]:
        """How many keypoints, poses or objects each cause's edit touches."""
        counts = dict(zip(CLASSES, self.budget_classes.counts.tolist()))
        return {cause: counts[name] for cause, name in POINT_CAUSES.items() if cause in self.budget}

    @property
    def losses(self) -> dict[str, float]:
        return {f'loss_{cause}': loss for cause, loss in self.budget.items()}

    @property
    def metrics(self) -> dict[str, float]:
        return {**self.shares, **self.losses}

    @cached_property
    def point_losses(self) -> np.ndarray:
        """A point cause's loss is shared among its keypoints, by what each falls short."""
        label, rate = self.budget_classes.label, np.zeros(UNLABELLED + 1)
        totals = np.bincount(label.ravel(), self.shortfall.ravel(), len(rate))
        for cause, name in POINT_CAUSES.items():
            if totals[CLASSES.index(name)] > 0:
                rate[CLASSES.index(name)] = self.budget.get(cause, 0) / totals[CLASSES.index(name)]
        return rate[label] * self.shortfall

    def cause_point_losses(self, cause: str) -> np.ndarray:
        """`point_losses` of one cause alone."""
        return self.point_losses * (self.budget_classes.label == CLASSES.index(POINT_CAUSES[cause]))

    @property
    def keypoint_losses(self) -> np.ndarray:
        return self.point_losses.sum(axis=0)

    @cached_property
    def instance_losses(self) -> dict[str, np.ndarray]:
        """A cause that concerns annotations has its loss shared among those annotations."""
        rows = self.budget_classes.pairs.annotation
        count = len(self.annotations)
        return {
            cause: np.bincount(rows, self.cause_point_losses(cause).sum(axis=1), count)
            for cause in POINT_CAUSES
            if cause in self.budget
        }

    @cached_property
    def slices(self) -> list[Slice]:
        return all_slices(self)

    @property
    def placeholder_misses(self) -> int:
        """Misses where the model gave no position at all."""
        blank = self.predictions.take(self.classes.pairs.prediction).placeholders
        return int(np.count_nonzero(blank & (self.classes.label == MISS)))

    @cached_property
    def median_error(self) -> np.ndarray:
        """Each keypoint has its median error, in pixels."""
        distance = abs(self.classes.offset.T)
        usable = (self.classes.label.T != UNLABELLED) & ~np.isnan(distance)
        return np.array([np.median(d[u]) if u.any() else np.nan for d, u in zip(distance, usable)])

    def pixel_error(self, members: np.ndarray | None = None) -> float:
        """The mean distance of the judged keypoints that were predicted and pass the cutoff."""
        total, count = (each if members is None else each[members] for each in self._pixel_sums)
        return total.sum() / count.sum() if count.any() else np.nan

    def pixel_errors(self, usual_cutoff: float | None) -> PixelErrors:
        """The errors use the run's own cutoff, or else the usual one of the labels' tool."""
        cutoff = usual_cutoff if self.cutoff is None else self.cutoff
        return PixelErrors.measure(
            self.predictions, self.annotations, self.measured_pairs(), cutoff
        )

    def measured_pairs(self) -> RowPairs:
        """The poses and annotations that the pixel error is taken between."""
        return self.classes.pairs

    @cached_property
    def _pixel_sums(self) -> list[np.ndarray]:
        pairs = self.measured_pairs()
        sums = pixel_sums(self.predictions, self.annotations, pairs, self.cutoff)
        return [np.bincount(pairs.annotation, each, len(self.annotations)) for each in sums]

    @cached_property
    def resampling(self) -> Resampling:
        return Resampling.of(self.units)

    @cached_property
    def resampled_shares(self) -> np.ndarray:
        """(resamples, classes)."""
        image = self.annotations.image[self.classes.pairs.annotation]
        return to_shares(self.resampling.sums(image, self.classes.counts_by_pair))

    @property
    def interval(self) -> np.ndarray | None:
        if not self.units.allow_intervals:
            return None
        return self.resampling.interval(self.score, self.resampled_score).clip(0, 1)

    @property
    def share_intervals(self) -> dict[str, np.ndarray | None]:
        if not self.units.allow_intervals:
            return dict.fromkeys(CLASSES)
        intervals = self.resampling.interval(to_shares(self.classes.counts), self.resampled_shares)
        return dict(zip(CLASSES, intervals.clip(0, 1)))
