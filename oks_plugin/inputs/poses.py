"""From a model's poses to what is evaluated. The commands, the metric and the hook share it.

`prepare` scores and suppresses, and needs no annotations. `aligned` then finds each pose's image
and category among theirs, and `check_poses` adds what is suspect.
"""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np

from ..postprocess.recipe import Recipe
from ..structures.findings import Finding, Level
from ..structures.predictions import Predictions
from ..structures.protocol import Protocol
from ..structures.run_settings import RunSettings
from ..structures.skeleton import Skeleton
from ..structures.sources import PREDICTIONS_IN_MEMORY, GroundTruth, PredictionFile
from .checks import predictions as prediction_checks
from .checks.alignment import align
from .checks.skeleton import check_counts
from .origin import Origin


@dataclass(frozen=True, eq=False)
class PreparedPredictions:
    """A model's poses after scoring and NMS.

    Attributes:
        before_nms: All that NMS was given, with their scores.
        dropped: How many were lost on the way, by cause.
        run: The settings of the run that saved them, if they came from such a file.
    """

    poses: Predictions
    before_nms: Predictions
    origin: Origin
    dropped: dict[str, int]
    findings: list[Finding]
    run: RunSettings | None

    def aligned(self, truth: GroundTruth, images: np.ndarray | None = None) -> PreparedPredictions:
        """The poses move to the annotations' catalogue, as in `Predictions.in_catalogue`."""
        name = self.origin.file_name or PREDICTIONS_IN_MEMORY
        poses, findings = align(self.poses, truth, name, images)
        is_unchanged = self.before_nms is self.poses
        return replace(
            self,
            poses=poses,
            before_nms=poses if is_unchanged else align(self.before_nms, truth, name, images)[0],
            dropped={**self.dropped, 'of unknown image or category': len(self.poses) - len(poses)},
            findings=self.findings + findings,
        )

    def with_findings(self, findings: list[Finding]) -> PreparedPredictions:
        return replace(self, findings=self.findings + findings)

    def as_mmpose_submits_them(self, protocol: Protocol) -> PreparedPredictions:
        """It writes whole-body results without their boxes, which changes their size bands."""
        return replace(self, poses=replace(self.poses, box=None)) if protocol.is_wholebody else self


def prepare(
    file: PredictionFile,
    recipe: Recipe,
    skeleton: Skeleton,
    protocol: Protocol,
    truth: GroundTruth | None = None,
    if_too_many: Level = 'error',
) -> PreparedPredictions:
    """Score and suppress. A fault in the poses becomes a finding, and leaves the usable ones.

    Args:
        file: With poses on the `skeleton`.
        recipe: How to score and suppress them.
        skeleton: Gives the sigmas.
        protocol: May ask for a number of keypoints.
        truth: If there is one. NMS may scale by its areas.
        if_too_many: The level of the finding on an image with more poses than the limit.
    """
    given = file.predictions
    labelled_count = truth.annotations.keypoint_count if truth else None
    findings = check_counts(skeleton, protocol, labelled_count, given.keypoint_count)
    if findings or not len(given):
        scored = Predictions.empty(labelled_count or len(skeleton))
        findings = findings if len(given) else []
    else:
        scored, findings = prediction_checks.repair_numbers(recipe.score(given))
        scored, on_size = prediction_checks.limit_per_image(scored, if_too_many)
        findings += on_size
    kept = recipe.suppress(scored, skeleton.sigmas, truth.annotations if truth else None)
    scored_by = file.run.score_mode if file.run else None
    origin = Origin(file.description, file.file_name, recipe, scored_by, file.tool, file.boxes)
    has_scores = file.has_scores or recipe.score_mode is not None
    origin = replace(origin, has_scores=has_scores, label_of_keypoint=file.label_of_keypoint)
    return PreparedPredictions(
        kept,
        scored,
        origin,
        {'that cannot be used': len(given) - len(scored), 'by NMS': len(scored) - len(kept)},
        file.findings + findings,
        file.run,
    )
