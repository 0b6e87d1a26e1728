"""All that happens between a model's output and its results: scoring, then NMS."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import Any, Optional, Sequence

import numpy as np

from ..formats.settings import read_settings
from ..structures.annotations import Annotations
from ..structures.findings import InputError, option
from ..structures.options import Number, Sigmas, checked
from ..structures.predictions import Predictions
from ..structures.protocol import IouType
from ..structures.run_settings import TunedOn
from ..structures.sources import PredictionFile
from .pipeline import apply_nms
from .scoring import KEYPOINT_SCORE_THR, ScoreMode, score_poses
from .settings import NMSSettings


@dataclass(frozen=True)
class Recipe:
    """The metric, the commands and inference all go through one, and so agree.

    Attributes:
        score_mode: None keeps the poses' own scores.
        sigmas: Those that the settings were fitted with, if known.
        needs: The fields of a result that they were fitted with, beside the keypoints.
        tuned_on: The labels that they were fitted to.
        tuned_ap: Their AP on those, from a release that stored no digests.
    """

    score_mode: str | None = None
    keypoint_score_thr: float = KEYPOINT_SCORE_THR
    nms: NMSSettings | None = None
    sigmas: np.ndarray | None = None
    needs: Sequence[str] = ()
    iou_type: IouType = 'keypoints'
    tuned_on: TunedOn | None = None
    tuned_ap: float | None = None

    @classmethod
    def tuned(cls, source: Any) -> Recipe:
        """The source is the JSON of `tune`: a path, the parsed file or the result itself."""
        stored = read_settings(source)
        return cls(
            checked('score_mode', stored.config.score_mode, Optional[ScoreMode]),
            checked('keypoint_score_thr', stored.config.keypoint_score_thr, Number),
            NMSSettings.parse(stored.config.nms),
            None if stored.sigmas is None else np.array(checked('sigmas', stored.sigmas, Sigmas)),
            stored.needs,
            stored.iou_type,
            TunedOn(stored.tuned_on, stored.held_out_ap) if stored.tuned_on else None,
            stored.all_images_ap if stored.tuned_on is None else None,
        )

    def __str__(self) -> str:
        if self.score_mode is None and self.nms is None:
            return 'scored as given, no NMS'
        scores = f'score mode {self.score_mode}' if self.score_mode else 'scored as given'
        return f'{scores}; NMS: {self.nms or "none"}'

    def scoring(self, file: PredictionFile) -> Recipe:
        """The metric's default score mode applies if nothing else has scored the poses."""
        is_unscored = file.is_unscored and self.score_mode is None
        return replace(self, score_mode='bbox_keypoint') if is_unscored else self

    def score(self, poses: Predictions) -> Predictions:
        present = dict(bbox=poses.box, bbox_score=poses.box_score)
        if len(poses) and (lacking := [name for name in self.needs if present[name] is None]):
            raise InputError(
                f'The settings were fitted on poses with `{"` and `".join(lacking)}`, which these '
                'lack. Use the `predictions.json` of `report_dir` or an MMPose dump, or tune '
                'again on poses like these.'
            )
        if self.score_mode is None:
            return poses
        box_score = poses.box_or_own_score
        score = score_poses(poses.confidence, box_score, self.score_mode, self.keypoint_score_thr)
        return replace(poses, score=score, box_score=box_score, part_scores={})

    def suppress(
        self, poses: Predictions, sigmas: np.ndarray, annotations: Annotations | None = None
    ) -> Predictions:
        """`sigmas` are the skeleton's, which give way to those of the settings."""
        settings = self.nms
        if settings is None or not len(poses):
            return poses
        sigmas = sigmas if self.sigmas is None else self.sigmas
        if len(sigmas) != poses.keypoint_count:
            raise InputError(
                f'The poses have {poses.keypoint_count} keypoints, but there are {len(sigmas)} '
                f"sigmas. Pass the skeleton's own {option('sigmas')}, or use settings "
                'that were tuned on this skeleton.'
            )
        if settings.area_ratio == 'dataset':
            if annotations is None:
                raise InputError(
                    "`area_ratio='dataset'` needs annotations, which only an evaluation has. Give "
                    'the number: the median of area / (w x h), which its log states.'
                )
            settings = replace(settings, area_ratio=annotations.area_per_box)
        return apply_nms(poses, (sigmas * 2) ** 2, settings)

    def best_first(self, kept: Predictions) -> Predictions:
        """Poses go by image and falling score. The presets keep the order of their originals."""
        if self.nms and self.nms.preset:
            return kept
        return kept.take(np.lexsort((-kept.score, kept.image)))


AS_GIVEN = Recipe()
