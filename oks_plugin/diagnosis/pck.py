"""The diagnosis of PCK: each sample is one instance, and the classes' shares are the budget."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from ..metrics.pck import PCK, point_weights
from ..metrics.resampling import Resampling
from ..metrics.similarity import RowPairs
from ..structures.annotations import Annotations
from ..structures.geometry import bounds_of_points
from ..structures.pairing import Places, map_overlapping
from ..structures.predictions import Predictions
from ..structures.ragged import CHUNK
from ..structures.skeleton import Skeleton
from ..structures.units import Units
from .base import Diagnosis
from .classes import CLASSES, GOOD, INVERSION, JITTER, MISS, SWAP, UNLABELLED, Classification
from .slices import Part

PCK_CAUSES = ('miss', 'swap', 'inversion', 'jitter')
_MEANINGS = dict(
    miss='more than twice the radius off', jitter='outside the radius, but within twice it'
)
# In radii. On the page, keypoints that are further off than this are not told apart.
_WORST_DISTANCE = 8


def pck_budget(label: np.ndarray, pooled: bool) -> dict[str, float]:
    """The budget follows from the (samples, K) classes alone."""
    weights = point_weights((label != UNLABELLED).sum(axis=0), pooled)
    return {c: float((label == CLASSES.index(c)).sum(axis=0) @ weights) for c in PCK_CAUSES}


@dataclass(eq=False)
class StoredPCK:
    """The classes that a report on PCK saved. They are enough to compare it with another.

    Attributes:
        label: (samples, K), as in `Classification`.
        image: (samples,)
    """

    measure: str
    label: np.ndarray
    image: np.ndarray
    pooled: bool
    units: Units

    @cached_property
    def resampling(self) -> Resampling:
        return Resampling.of(self.units)

    @cached_property
    def resampled_score(self) -> np.ndarray:
        judged, correct = self.label != UNLABELLED, self.label == GOOD
        weights = point_weights(self.resampling.sums(self.image, judged), self.pooled)
        return (self.resampling.sums(self.image, correct) * weights).sum(axis=1)

    def budget_on(self, images: np.ndarray) -> dict[str, float]:
        return pck_budget(self.label[images[self.image]], self.pooled)

    def official_on(self, images: np.ndarray) -> dict[str, float]:
        return {}


class PCKDiagnosis(Diagnosis):
    """Why a model loses PCK. The annotations and predictions have one row for each of `pck`'s."""

    similarity = 'PCK'
    family = 'PCK'

    def __init__(
        self,
        measure: str,
        pck: PCK,
        annotations: Annotations,
        predictions: Predictions,
        skeleton: Skeleton,
        groups: dict[str, np.ndarray],
        units: Units,
    ) -> None:
        self.measure, self.pck, self.skeleton, self.groups = measure, pck, skeleton, groups
        self.annotations, self.predictions, self.units = annotations, predictions, units

    @property
    def score(self) -> float:
        return self.pck.value

    @cached_property
    def resampled_score(self) -> np.ndarray:
        return self.resampling.pck(self.pck, self.annotations.image)

    @cached_property
    def classes(self) -> Classification:
        pck, rows = self.pck, np.arange(len(self.annotations))
        correct = pck.distance < pck.threshold
        holds = {
            UNLABELLED: ~pck.judged,
            GOOD: correct,
            INVERSION: self._lands_on(rows, rows, self.skeleton.mirror),
            SWAP: self._lands_on_another(),
            JITTER: pck.distance < 2 * pck.threshold,
        }
        label = np.select(list(holds.values()), list(holds), MISS).astype(np.int8)
        share_correct = (label == GOOD).sum(axis=1) / pck.judged.sum(axis=1).clip(1)
        offset = self.predictions.points - self.annotations.points
        return Classification(RowPairs(rows, rows), share_correct, label, offset)

    @cached_property
    def budget(self) -> dict[str, float]:
        label, weights = self.classes.label, self.pck.weights
        return {c: float(weights[label == CLASSES.index(c)].sum()) for c in PCK_CAUSES}

    def budget_on(self, images: np.ndarray) -> dict[str, float]:
        return pck_budget(self.classes.label[images[self.annotations.image]], self.pck.pooled)

    @cached_property
    def shortfall(self) -> np.ndarray:
        return self.pck.weights * (self.classes.label != GOOD)

    @property
    def severity(self) -> np.ndarray:
        radii = self.pck.distance / self.pck.threshold
        return np.nan_to_num(radii / _WORST_DISTANCE, nan=1).clip(0, 1)

    @property
    def settings(self) -> dict[str, Any]:
        return dict(threshold=self.pck.threshold, pooled=self.pck.pooled)

    def meaning(self, cause: str) -> str:
        return _MEANINGS.get(cause) or super().meaning(cause)

    def score_of_part(self, part: Part) -> tuple[float, float]:
        return self._score_on(part.members[:, None]), np.nan

    def score_of_group(self, name: str) -> float:
        return self._score_on(np.isin(np.arange(len(self.skeleton)), self.groups[name]))

    def _score_on(self, chosen: np.ndarray) -> float:
        judged = self.pck.judged & chosen
        correct = (judged & (self.classes.label == GOOD)).sum(axis=0)
        score = (correct * self.pck.keypoint_weights(judged.sum(axis=0))).sum()
        return float(score) if judged.any() else np.nan

    def _lands_on(self, row: np.ndarray, other: np.ndarray, keypoints: np.ndarray) -> np.ndarray:
        """Whether each keypoint of the poses in `row` is within their radius of these labels."""
        pck = self.pck
        offsets = pck.predictions[row] - pck.labels[other][:, keypoints]
        distance = pck.in_scales(offsets, pck.scale[row, None, None])
        return (distance < pck.threshold) & pck.labelled[other][:, keypoints]

    def _lands_on_another(self) -> np.ndarray:
        image, count = self.annotations.image, len(self.skeleton)
        by_image = np.argsort(image, kind='stable')

        def search(row: np.ndarray, other: np.ndarray) -> list[np.ndarray]:
            row, other = (each[row != by_image[other]] for each in (row, by_image[other]))
            same, mirror = (
                self._lands_on(row, other, k) for k in (np.arange(count), self.skeleton.mirror)
            )
            pair, keypoint = np.nonzero(same | mirror)
            return [row[pair], keypoint]

        lands = np.zeros((len(image), count), bool)
        radius = self.pck.scale * self.pck.threshold * 1.001
        near = self.predictions.bounds + np.array([-1, -1, 1, 1])[:, None] * radius
        x, y = self.pck.labels.transpose(2, 0, 1)
        labels = bounds_of_points(x, y, self.pck.labelled)[:, by_image]
        found = map_overlapping(
            search, Places(image, near), Places(image[by_image], labels), CHUNK // count + 1
        )
        lands[tuple(found)] = True
        return lands
