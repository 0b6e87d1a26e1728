"""From a model's poses to what is evaluated, for the commands and the metric alike."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from ..checks import predictions as prediction_checks
from ..checks.alignment import align
from ..checks.skeleton import check_counts
from ..model.findings import Finding, Level
from ..model.predictions import Predictions
from ..model.protocol import Protocol
from ..model.run_settings import RunSettings
from ..model.skeleton import Skeleton
from ..model.sources import GroundTruth
from ..postprocess.recipe import Recipe


@dataclass(frozen=True, eq=False)
class Submission:
    """A model's poses in the annotations' catalogue.

    Attributes:
        origin: Where they came from and what was done to them, in words.
        dropped: How many were lost on the way, by cause.
        run: The settings of the run that saved them, if known.
    """

    poses: Predictions
    before_nms: Predictions
    origin: str
    dropped: dict[str, int]
    findings: list[Finding]
    run: RunSettings | None = None

    def check(self, truth: GroundTruth) -> list[Finding]:
        return [
            *prediction_checks.check_predictions(self.poses, truth.annotations, truth.skeleton),
            *prediction_checks.check_rivals(self.poses, truth),
        ]


def screen(
    poses: Predictions,
    skeleton: Skeleton,
    protocol: Protocol,
    recipe: Recipe,
    too_many: Level,
    labelled_count: int | None = None,
) -> tuple[Predictions, list[Finding]]:
    """The poses as NMS should get them: on the right skeleton, scored, finite and not too many."""
    mismatch = check_counts(skeleton, protocol, labelled_count, poses.keypoint_count)
    if mismatch or not len(poses):
        return Predictions.empty(labelled_count or len(skeleton)), mismatch if len(poses) else []
    poses, on_numbers = prediction_checks.repair_numbers(recipe.score(poses))
    poses, on_size = prediction_checks.limit_per_image(poses, too_many)
    return poses, on_numbers + on_size


def submit(
    truth: GroundTruth,
    scored: Predictions,
    kept: Predictions,
    name: str,
    origin: str,
    images: np.ndarray | None = None,
) -> Submission:
    """Align the poses from before and after NMS. `images` are as in `Predictions.in_catalogue`."""
    poses, findings = align(kept, truth, name, images)
    before_nms = poses if kept is scored else align(scored, truth, name, images)[0]
    dropped = {
        'by NMS': len(scored) - len(kept),
        'of unknown image or category': len(kept) - len(poses),
    }
    return Submission(poses, before_nms, origin, dropped, findings)
