"""The diagnosis of AP: the budget, and beside it the paper's gains."""

from __future__ import annotations

from dataclasses import asdict, replace
from functools import cached_property
from typing import Any

import numpy as np

from ..metrics.evaluation import Evaluation, precision_and_recall
from ..metrics.similarity import RowPairs
from ..structures.findings import InputError
from ..structures.predictions import Predictions
from ..structures.sources import PixelPairing
from ..structures.units import Units
from .base import Diagnosis
from .budget import ap_after_edits, shapley_values
from .candidates import Candidates, Roles
from .classes import CLASSES, UNLABELLED, OKSClassification, associate, classify
from .definitions import CAUSES, ErrorDefinitions
from .paper.gains import STEPS, Gains
from .pixels import measured_pairs
from .slices import Part
from .unmatched import false_positive_costs, reason_undetected, stage_lost_at

# The name of the score of poses that came without scores, and were ranked by their OKS.
BEST_CASE_AP = 'best-case AP'
DIAGNOSIS_KEYS = (
    *CLASSES,
    *(f'gain_{step}' for step in STEPS),
    *(f'loss_{cause}' for cause in CAUSES),
)


class OKSDiagnosis(Diagnosis):
    """Why an evaluation loses AP.

    Args:
        evaluation: It must hold the pairs down to `RELATED`.
        units: What its intervals resample.
        definitions: The definitions to use.
        before_nms: The poses that NMS was given, if it was applied here.
        pixel_pairing: That of the labels' format.
    """

    similarity = 'OKS'
    family = 'AP'
    measure = 'AP'

    def __init__(
        self,
        evaluation: Evaluation,
        units: Units,
        definitions: ErrorDefinitions,
        before_nms: Predictions | None = None,
        pixel_pairing: PixelPairing = 'associated',
    ) -> None:
        self.evaluation, self.definitions, self.cutoff = evaluation, definitions, definitions.cutoff
        self.annotations, self.predictions = evaluation.annotations, evaluation.predictions
        self.skeleton, self.units = evaluation.skeleton, units
        self.groups = evaluation.protocol.keypoint_groups(self.skeleton)
        self.before_nms = evaluation.submitted if before_nms is None else before_nms
        self._pixel_pairing = pixel_pairing
        if isinstance(self.cutoff, list) and len(self.cutoff) != len(self.skeleton):
            raise InputError(f'`cutoff` must be one number, or {len(self.skeleton)} in a list.')

    @property
    def score(self) -> float:
        return self.evaluation.baseline.curves.ap

    @cached_property
    def resampled_score(self) -> np.ndarray:
        return self.resampling.ap(self.evaluation.baseline)

    @cached_property
    def classes(self) -> OKSClassification:
        is_greedy = self.definitions.association == 'greedy'
        return self.budget_classes if is_greedy else self._classify('best')

    @cached_property
    def budget_classes(self) -> OKSClassification:
        return self._classify('greedy')

    @cached_property
    def roles(self) -> Roles:
        return Roles.from_association(self.evaluation, self.budget_classes.pairs)

    @cached_property
    def candidates(self) -> Candidates:
        return Candidates.find(self.evaluation, self.budget_classes, self.roles)

    @cached_property
    def budget(self) -> dict[str, float]:
        return self.budget_on(None)

    def budget_on(self, images: np.ndarray | None) -> dict[str, float]:
        ap = ap_after_edits(self.evaluation, self.candidates, self.roles, images)
        return dict(zip(CAUSES, shapley_values(ap).tolist()))

    def official_on(self, images: np.ndarray) -> dict[str, float]:
        return precision_and_recall(self.evaluation, images)

    @cached_property
    def shortfall(self) -> np.ndarray:
        classes = self.budget_classes
        labelled_count = self.annotations.labelled_count[classes.pairs.annotation, None]
        return (1 - classes.ks) * (classes.label != UNLABELLED) / labelled_count

    @property
    def cause_counts(self) -> dict[str, int]:
        return dict(
            super().cause_counts,
            duplicate=int(self.roles.duplicate.sum()),
            background=int(self.roles.background.sum()),
            undetected=int(self.roles.undetected.sum()),
        )

    @cached_property
    def overrated(self) -> np.ndarray:
        classes = self.budget_classes
        category = self.predictions.category[classes.pairs.prediction]
        score = self.predictions.score[classes.pairs.prediction]
        by_oks, by_score = (
            np.argsort(np.lexsort((-v, category))) for v in (classes.quality, score)
        )
        return (by_oks - by_score).clip(0) / np.bincount(category)[category]

    @cached_property
    def instance_losses(self) -> dict[str, np.ndarray]:
        roles, count = self.roles, len(self.annotations)
        parts = dict(
            score=np.bincount(self.budget_classes.pairs.annotation, self.overrated, count),
            duplicate=np.bincount(roles.nearest[roles.duplicate], minlength=count),
            undetected=roles.undetected,
        )
        shared = {c: self.budget[c] * part / (part.sum() or 1) for c, part in parts.items()}
        return {**super().instance_losses, **shared}

    @cached_property
    def pose_costs(self) -> np.ndarray:
        return false_positive_costs(self.evaluation.baseline)

    @cached_property
    def stage_lost_at(self) -> np.ndarray:
        return stage_lost_at(self.evaluation, self.roles.undetected, self.before_nms)

    @cached_property
    def reason_undetected(self) -> np.ndarray:
        return reason_undetected(self.evaluation, self.stage_lost_at)

    @cached_property
    def gains(self) -> Gains:
        return Gains(self.evaluation, self.classes, self.definitions)

    @property
    def metrics(self) -> dict[str, float]:
        gains = {f'gain_{step}': gain for step, gain in self.gains.gain_alone.items()}
        return {**self.shares, **gains, **self.losses}

    @property
    def severity(self) -> np.ndarray:
        return 1 - self.classes.ks

    @property
    def settings(self) -> dict[str, Any]:
        return {**asdict(self.evaluation.protocol), **asdict(self.definitions)}

    @property
    def keypoint_figures(self) -> dict[str, np.ndarray]:
        return dict(sigma=self.skeleton.sigmas, mean_ks=self.mean_ks)

    @property
    def point_figures(self) -> dict[str, np.ndarray]:
        return dict(ks=self.classes.ks)

    @cached_property
    def mean_ks(self) -> np.ndarray:
        """Each keypoint has its mean ks, which is NaN if the keypoint was never judged."""
        judged = self.classes.counts_by_keypoint.sum(axis=1)
        total = (self.classes.ks * (self.classes.label != UNLABELLED)).sum(axis=0)
        return total / np.where(judged, judged, np.nan)

    def score_of_part(self, part: Part) -> tuple[float, float]:
        baseline = self.evaluation.baseline
        if part.category is not None:
            return baseline.curves.category_ap_and_ar(part.category)
        if part.images is not None:
            return baseline.ap_and_ar_on(part.images)
        # Only the poses on these objects: all the others' errors would swamp a small slice.
        poses = np.append(part.members, False)[self.roles.nearest]
        pairs = self.evaluation.pairs
        matches = self.evaluation.matches(
            pairs.take(poses[pairs.prediction]), ignored=~part.members
        )
        return replace(matches, false_positive=matches.false_positive * poses).ap_and_ar_on(None)

    def score_of_group(self, name: str) -> float:
        return self.evaluation.group_aps[name]

    def measured_pairs(self) -> RowPairs:
        return measured_pairs(self.evaluation, self.classes.pairs, self._pixel_pairing)

    def _classify(self, association: str) -> OKSClassification:
        pairs = associate(self.evaluation, association)
        return classify(self.predictions, self.annotations, pairs, self.skeleton, self.definitions)
