"""`OKSNMS`: the post-processor as a callable, for inference."""

from __future__ import annotations

import copy
import warnings
from dataclasses import replace
from typing import Any, Mapping, NamedTuple, Sequence

import numpy as np
from numpy.typing import ArrayLike

from ..formats.files import FilePath
from ..formats.metainfo import shipped_skeleton
from ..formats.samples import poses_of_inference
from ..formats.settings import TuningDocument
from ..structures.arrays import as_ids, as_numbers, as_points
from ..structures.findings import InputError
from ..structures.geometry import boxes_of_bounds
from ..structures.options import checked, refuses_unknown_options
from ..structures.predictions import Predictions
from ..structures.skeleton import as_sigmas
from .recipe import AS_GIVEN, Recipe
from .scoring import ScoreMode
from .settings import NMSSettings

_NO_BOX_SCORES = (
    'Every box score of these samples is 1, as `inference_topdown` sets them, but the settings '
    "were fitted with a detector's. Pass those in the call: `nms(samples, box_scores=scores)`."
)


class KeptPoses(NamedTuple):
    """What NMS leaves of one image's arrays, the best first.

    Attributes:
        indices: (kept,), their positions in the input.
        keypoints: As in the input, after any merging and nudging.
        scores: (kept,), the new ones.
    """

    indices: np.ndarray
    keypoints: np.ndarray
    scores: np.ndarray


class OKSNMS(NMSSettings):
    """Suppresses duplicate poses by the OKS that the evaluation itself would give them.

    Args:
        threshold: The OKS with a kept pose above which another is dropped ('hard') or has its
            score multiplied by 1 - OKS ('linear').
        mode: Whether a duplicate is dropped, or only has its score lowered.
        decay: 'gaussian' multiplies scores by exp(-OKS² / decay). 2, or under a preset `threshold`.
        area: What scales OKS: the 'box', the extent of the 'keypoints', or the network's 'crop'.
        area_ratio: The share of that box or extent which counts. In a metric, 'dataset' takes
            the annotations' median.
        crop_aspect: Width over height of the network's input, for poses without a crop area.
        normalize: Use the 'kept' pose's area, or the 'mean' of both.
        visibility_thr: Compare only the keypoints that score above this.
        visibility: Whether that must hold in 'both' poses, or in the 'candidate' alone.
        merge_thr: Move each kept keypoint to the weighted mean of the poses above this OKS.
        rescore: The coefficients that `oks-plugin tune` fits.
        per_category: Suppress only within a category.
        preset: 'mmpose' or 'hrnet' reproduces that NMS, faults included. It sets `area`,
            `normalize`, `visibility` and `per_category`.
        merge_powers: A merging weight is keypoint score to the first times box score to the second.
        nudge: The coefficients by which `oks-plugin tune` takes a model's bias off its keypoints.
    """

    __init__ = refuses_unknown_options(NMSSettings.__init__)
    _tuned = AS_GIVEN

    @classmethod
    def from_settings(cls, settings: FilePath | Mapping[str, Any] | TuningDocument) -> OKSNMS:
        """The NMS takes all that `tune` fitted, the score mode and the sigmas too.

        Args:
            settings: The JSON of `tune`, as a path or parsed, or its result.

        Returns:
            An `OKSNMS` that gives the poses of `postprocess_results`.

        Example:
            >>> OKSNMS.from_settings('tune.json')
        """
        recipe = Recipe.tuned(settings)
        nms = cls(**vars(recipe.nms))
        nms._tuned = recipe
        return nms

    def __call__(
        self,
        keypoints: Any,
        scores: ArrayLike | None = None,
        *,
        keypoint_scores: ArrayLike | None = None,
        boxes: ArrayLike | None = None,
        box_scores: ArrayLike | None = None,
        categories: ArrayLike | None = None,
        sigmas: ArrayLike | str | None = None,
        score_mode: ScoreMode | None = None,
    ) -> Any:
        """Suppress among one image's arrays, or among data samples. Inputs are left as they are.

        Args:
            keypoints: (N, K, 2), or (N, K, 3) with their scores; or a list of `PoseDataSample`.
            scores: (N,). Data samples are scored by `score_mode`. Under tuned settings so are
                arrays, and these stand for the box scores.
            keypoint_scores: (N, K).
            boxes: (N, 4) as x1, y1, x2, y2, like MMPose's `bboxes`.
            box_scores: (N,), the detector's. By default `scores`, or those in the data samples.
            categories: (N,).
            sigmas: One for each keypoint, one for all, or the name of one of MMPose's datasets,
                such as 'coco'. By default the tuned ones, or those of the samples' dataset.
            score_mode: As in the metric. By default the tuned one, or 'bbox_keypoint'.

        Returns:
            For arrays, `KeptPoses`. For data samples, copies of those with a pose left, each with
            its new scores in `pred_instances.scores`.

        Example:
            >>> OKSNMS(threshold=0.7)(poses, np.ones(len(poses)), sigmas=0.05).indices
        """
        if scores is None:
            return self._on_samples(keypoints, box_scores, sigmas, score_mode)
        if not np.size(scores) and not len(keypoints):
            return KeptPoses(np.empty(0, np.intp), np.asarray(keypoints) * 1.0, np.empty(0))
        points = as_points('keypoints', keypoints)
        count = len(points)
        score = as_numbers('scores', scores, (count,))
        confidence = points[..., 2] if points.shape[2] == 3 else np.ones(points.shape[:2])
        poses = Predictions.build(
            [0] * count,
            [1] * count if categories is None else as_ids('categories', categories, count),
            points[..., 0],
            points[..., 1],
            confidence=_or_else(confidence, 'keypoint_scores', keypoint_scores),
            score=score,
            box=None
            if boxes is None
            else boxes_of_bounds(as_numbers('boxes', boxes, (count, 4)).T),
            box_score=_or_else(score, 'box_scores', box_scores),
        )
        kept = self._apply(poses, sigmas, self._tuned.score_mode)
        points = points[kept.position]
        points[..., 0], points[..., 1] = kept.x, kept.y
        return KeptPoses(kept.position, points, kept.score)

    def _on_samples(
        self, samples: Sequence[Any], box_scores: Any, sigmas: Any, score_mode: str | None
    ) -> list[Any]:
        usual = self._tuned.score_mode or 'bbox_keypoint'
        score_mode = usual if score_mode is None else checked('score_mode', score_mode, ScoreMode)
        if not all(hasattr(sample, 'pred_instances') for sample in samples):
            raise InputError('Pass `scores` with arrays, or data samples with `pred_instances`.')
        poses = poses_of_inference(samples)
        if poses is None:
            return []
        if box_scores is not None:
            given = as_numbers('box_scores', box_scores, (len(poses),))
            poses = replace(poses, box_score=given[poses.position])
        elif np.all(poses.box_score == 1):
            if 'bbox_score' in self._tuned.needs:
                raise InputError(_NO_BOX_SCORES)
            if self.rescore and self.rescore.get('box_score'):
                warnings.warn(_NO_BOX_SCORES, stacklevel=3)
        if sigmas is None and self._tuned.sigmas is None:
            sigmas = samples[0].get('dataset_name')
        kept = self._apply(poses, sigmas, score_mode)

        sizes = [len(sample.pred_instances) for sample in samples]
        owner = np.repeat(np.arange(len(samples)), sizes)
        results = []
        for index in dict.fromkeys(owner[kept.position].tolist()):
            mine = owner[kept.position] == index
            sample = copy.deepcopy(samples[index])
            instances = sample.pred_instances[kept.position[mine] - sum(sizes[:index])]
            instances.keypoints[..., 0], instances.keypoints[..., 1] = kept.x[mine], kept.y[mine]
            instances.scores = kept.score[mine]
            if box_scores is not None:
                instances.bbox_scores = kept.box_or_own_score[mine]
            sample.pred_instances = instances
            results.append(sample)
        return results

    def _apply(self, poses: Predictions, sigmas: Any, score_mode: str | None) -> Predictions:
        recipe = replace(self._tuned, nms=self, score_mode=score_mode, sigmas=None)
        if sigmas is None and self._tuned.sigmas is not None:
            sigmas = self._tuned.sigmas
        sigmas = _sigmas_from(sigmas, poses.keypoint_count)
        kept = recipe.suppress(recipe.score(poses).with_finite_scores(), sigmas)
        kept = recipe.best_first(kept)
        return kept if self.preset else kept.take(np.argsort(-kept.score, kind='stable'))


def _sigmas_from(given: Any, keypoint_count: int) -> np.ndarray:
    if given is not None and not isinstance(given, str):
        return as_sigmas(given, keypoint_count)
    # Not even 17 keypoints tell a skeleton: AP-10K has as many as COCO.
    if (skeleton := shipped_skeleton(given)) is None:
        raise InputError(
            f'No sigmas are known for {f"the dataset {given!r}" if given else "these keypoints"}. '
            "Pass `sigmas` in the call: numbers, or one of MMPose's datasets, such as 'coco'."
        )
    return skeleton.sigmas


def _or_else(default: np.ndarray, name: str, given: ArrayLike | None) -> np.ndarray:
    return default if given is None else as_numbers(name, given, default.shape)
