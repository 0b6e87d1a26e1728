"""`OKSNMS`: the post-processor as a callable, for inference."""

from __future__ import annotations

import copy
from typing import Any, NamedTuple, Sequence

import numpy as np
from numpy.typing import ArrayLike

from ..model.findings import InputError, require_choice
from ..model.geometry import boxes_of_bounds
from ..model.instances import Predictions
from ..model.skeleton import COCO_PERSON, as_sigmas
from .pipeline import apply_nms
from .scoring import SCORE_MODES, score_poses
from .settings import NMSSettings


class KeptPoses(NamedTuple):
    """What NMS leaves, best first: positions in the input, merged keypoints and new scores."""

    indices: np.ndarray
    keypoints: np.ndarray
    scores: np.ndarray


class OKSNMS(NMSSettings):
    """Suppresses duplicate poses by the OKS that the evaluation itself would give them.

    Args:
        threshold: The OKS with a kept pose above which another is dropped ('hard') or has its
            score multiplied by 1 - OKS ('linear').
        mode: 'hard', 'gaussian' or 'linear'.
        decay: 'gaussian' multiplies scores by exp(-OKS² / decay). 2, or under a preset `threshold`.
        area: What scales OKS: the 'box', the extent of the 'keypoints', or the network's 'crop'.
        area_ratio: The share of that box or extent which counts. In a metric, 'dataset' takes
            the annotations' median.
        crop_aspect: Width over height of the network's input, for poses without a crop area.
        normalize: Use the 'kept' pose's area, or the 'mean' of both.
        visibility_thr: Compare only the keypoints that score above this.
        visibility: In 'both' poses, or in the 'candidate' alone.
        merge_thr: Move each kept keypoint to the weighted mean of the poses above this OKS.
        rescore: The coefficients that `oks-plugin tune` fits.
        per_category: Suppress only within a category.
        preset: 'mmpose' or 'hrnet' reproduces that NMS, faults included. It sets `area`,
            `normalize`, `visibility` and `per_category`.
        merge_powers: A merging weight is keypoint score to the first times box score to the second.
    """

    def __call__(
        self,
        keypoints: Any,
        scores: ArrayLike | None = None,
        *,
        keypoint_scores: ArrayLike | None = None,
        boxes: ArrayLike | None = None,
        box_scores: ArrayLike | None = None,
        categories: ArrayLike | None = None,
        sigmas: ArrayLike | None = None,
        score_mode: str = 'bbox_keypoint',
    ) -> Any:
        """Suppress among one image's arrays, or among data samples. Inputs are left as they are.

        Args:
            keypoints: (N, K, 2), or (N, K, 3) with their scores; or a list of `PoseDataSample`.
            scores: (N,). Data samples are scored by `score_mode`.
            keypoint_scores: (N, K).
            boxes: (N, 4) as x1, y1, x2, y2, like MMPose's `bboxes`.
            box_scores: (N,), for merging and rescoring. By default `scores`.
            categories: (N,).
            sigmas: One for each keypoint, or one for all. By default COCO's, for 17 keypoints.
            score_mode: As in the metric.

        Returns:
            For arrays, `KeptPoses`. For data samples, copies of those with a pose left, each with
            its new scores in `pred_instances.scores`.
        """
        if scores is None:
            return self._on_samples(keypoints, sigmas, score_mode)
        score = np.asarray(scores) * 1.0
        points = np.asarray(keypoints) * 1.0
        if not len(score) and not len(points):
            return KeptPoses(np.empty(0, np.intp), points, score)
        if points.ndim != 3 or points.shape[2] not in (2, 3):
            raise InputError(f'`keypoints` must be (poses, keypoints, 2 or 3), not {points.shape}.')
        count = len(points)
        confidence = points[..., 2] if points.shape[2] == 3 else np.ones(points.shape[:2])
        confidence = _column('keypoint_scores', keypoint_scores, confidence)
        poses = Predictions.build(
            [0] * count,
            _column('categories', categories, np.ones(count)).tolist(),
            points[..., 0],
            points[..., 1],
            confidence=confidence * 1.0,
            score=_column('scores', score, np.ones(count)),
            box=None
            if boxes is None
            else boxes_of_bounds(_column('boxes', boxes, np.ones((count, 4))).T),
            box_score=_column('box_scores', box_scores, score),
        )
        kept = self._apply(poses, sigmas)
        points = points[kept.position]
        points[..., 0], points[..., 1] = kept.x, kept.y
        return KeptPoses(kept.position, points, kept.score)

    def _on_samples(self, samples: Sequence[Any], sigmas: Any, score_mode: str) -> list[Any]:
        require_choice('score_mode', score_mode, SCORE_MODES)
        if not all(hasattr(sample, 'pred_instances') for sample in samples):
            raise InputError('Pass `scores` with arrays, or data samples with `pred_instances`.')
        sizes = [len(sample.pred_instances) for sample in samples]
        if not sum(sizes):
            return []
        owner = np.repeat(np.arange(len(samples)), sizes)
        kept = self._apply(_poses_of([s for s, n in zip(samples, sizes) if n], score_mode), sigmas)

        results = []
        for index in dict.fromkeys(owner[kept.position].tolist()):
            mine = owner[kept.position] == index
            sample = copy.deepcopy(samples[index])
            instances = sample.pred_instances[kept.position[mine] - sum(sizes[:index])]
            instances.keypoints[..., 0], instances.keypoints[..., 1] = kept.x[mine], kept.y[mine]
            instances.scores = kept.score[mine]
            sample.pred_instances = instances
            results.append(sample)
        return results

    def _apply(self, poses: Predictions, sigmas: Any) -> Predictions:
        if self.area_ratio == 'dataset':
            raise InputError(
                "`area_ratio='dataset'` needs annotations, which only the metric has. Give the "
                'number: the median of area / (w x h), which the log of the metric states.'
            )
        values = as_sigmas(COCO_PERSON.sigmas if sigmas is None else sigmas, poses.keypoint_count)
        if len(values) != poses.keypoint_count:
            raise InputError(
                f'The poses have {poses.keypoint_count} keypoints, but there are {len(values)} '
                "sigmas. Pass the skeleton's own in the call: `nms(..., sigmas=[...])`."
            )
        kept = apply_nms(poses.with_finite_scores(), (values * 2) ** 2, self)
        return kept if self.preset else kept.take(np.argsort(-kept.score, kind='stable'))


def _column(name: str, given: ArrayLike | None, default: np.ndarray) -> np.ndarray:
    values = default if given is None else np.asarray(given)
    if values.shape != default.shape:
        raise InputError(f'`{name}` must have the shape {default.shape}, not {values.shape}.')
    return values


def _poses_of(samples: Sequence[Any], score_mode: str) -> Predictions:
    def joined(part: str, field: str) -> Any:
        values = [sample.get(part, {}).get(field) for sample in samples]
        return None if any(value is None for value in values) else np.concatenate(values)

    points, confidence, boxes, box_score = (
        joined('pred_instances', field)
        for field in ('keypoints', 'keypoint_scores', 'bboxes', 'bbox_scores')
    )
    box_score = np.ones(len(points)) if box_score is None else box_score
    crop = joined('gt_instances', 'bbox_scales')
    each = [sample for sample in samples for _ in range(len(sample.pred_instances))]
    return Predictions.build(
        [str((sample.get('img_id'), sample.get('img_path'))) for sample in each],
        [str(sample.get('category_id')) for sample in each],
        points[..., 0],
        points[..., 1],
        confidence=confidence,
        score=score_poses(confidence, box_score, score_mode),
        box=None if boxes is None else boxes_of_bounds(boxes.T),
        box_score=box_score,
        crop_area=crop.prod(axis=1) if crop is not None and len(crop) == len(points) else None,
    )
