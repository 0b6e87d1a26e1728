"""What an audit of the labels found."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any, Sequence

import numpy as np

from ..diagnosis.audit.ranking import KINDS, Suspects
from ..structures.findings import Finding
from ..structures.geometry import boxes_of_bounds
from ..structures.predictions import Predictions
from ..structures.sources import GroundTruth
from .instances import names_at


@dataclass(frozen=True, eq=False)
class Audit:
    """The suspects among the labels, and the objects that may lack one.

    Attributes:
        models: The poses of each, by its name.
        unlabelled: A pose on each such object, scored by the share of true poses that it outranks.
        found_by: The name of the model that gave each of them.
    """

    truth: GroundTruth
    models: dict[str, Predictions]
    suspects: Suspects
    unlabelled: Predictions
    found_by: Sequence[str]
    findings: Sequence[Finding]

    @property
    def unlabelled_scores(self) -> np.ndarray:
        """As their models gave them."""
        scores = {name: dict(zip(p.position.tolist(), p.score)) for name, p in self.models.items()}
        return np.array(
            [scores[n][i] for n, i in zip(self.found_by, self.unlabelled.position)], float
        )

    def suspect_columns(self) -> dict[str, Any]:
        annotations = self.truth.annotations
        suspects = self.suspects
        names = np.array(self.truth.skeleton.names)
        return dict(
            **self._places(annotations.image[suspects.row]),
            annotation_id=annotations.ids[suspects.row],
            kind=names_at(KINDS, suspects.kind),
            keypoints=[names[mask].tolist() for mask in suspects.keypoints],
            score=suspects.score,
            suspect=suspects.is_suspect,
        )

    def unlabelled_columns(self) -> dict[str, Any]:
        poses = self.unlabelled
        return dict(
            **self._places(poses.image),
            model=self.found_by,
            prediction_index=poses.position,
            bbox=boxes_of_bounds(poses.box_or_own_bounds).round(1).tolist(),
            confidence=poses.score,
            score=self.unlabelled_scores,
        )

    def _places(self, image: np.ndarray) -> dict[str, Any]:
        catalogue = self.truth.annotations.catalogue
        return dict(
            file_name=names_at(catalogue.file_names, image),
            image_id=names_at(catalogue.image_ids, image),
        )
