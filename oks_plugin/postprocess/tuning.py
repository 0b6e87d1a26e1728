"""Searches post-processing settings, and measures the search on images that it has not seen."""

from __future__ import annotations

from dataclasses import dataclass, replace
from itertools import product
from typing import Any, Callable, Iterable, Iterator

import numpy as np

from ..metrics.bootstrap import Bootstrap, interval
from ..metrics.evaluation import Evaluation, Outcome
from ..metrics.matching import THRESHOLDS, holds_at
from ..model.findings import InputError
from ..model.geometry import AREA_PER_BOX
from ..model.instances import Predictions
from ..workflows.inputs import GroundTruth
from .pipeline import apply_nms, suppress_and_merge
from .rescoring import fit_rescorer, pose_features, rescore
from .scoring import KEYPOINT_SCORE_THR, SCORE_MODES, score_poses
from .settings import NMSSettings

FOLDS = 5
_SEED = 0
_ROUNDING = 1e-9
_SUPPRESSIONS: tuple[dict[str, Any], ...] = (
    dict(threshold=0.9),
    dict(threshold=0.7),
    dict(mode='gaussian'),
    dict(mode='linear', threshold=0.5),
)
_MERGES: tuple[dict[str, Any], ...] = (
    dict(),
    dict(merge_thr=0.7),
    dict(merge_thr=0.7, merge_powers=(4, 0.5)),
    dict(merge_thr=0.5, merge_powers=(4, 0.5)),
)


@dataclass(frozen=True)
class Tuning:
    """What the search found.

    Attributes:
        baseline_ap: The file's own scores under MMPose's NMS.
        held_out_ap: Each image processed with settings that were chosen and fitted without it.
        gain_interval: Paired, 95%, of `held_out_ap` less `baseline_ap`.
        config: The metric's arguments that were chosen and fitted on all images.
        all_images_ap: What `config` gives on them, which flatters it.
    """

    baseline_ap: float
    held_out_ap: float
    gain_interval: tuple[float, float]
    config: dict[str, Any]
    all_images_ap: float

    @property
    def beats_baseline(self) -> bool:
        return self.held_out_ap > self.baseline_ap + _ROUNDING


@dataclass(frozen=True, eq=False)
class _Trial:
    ap: float
    config: dict[str, Any]
    poses: Predictions


def tune(
    truth: GroundTruth,
    poses: Predictions,
    crop_aspect: float,
    progress: Callable[[list[Any]], Iterable[Any]] = iter,
) -> Tuning:
    """Cross-validate the search by image. `progress` wraps the list of candidates."""
    search = _Search(truth, poses)
    fold = search.folds()
    trained_on = [*(fold != k for k in range(FOLDS)), fold >= 0]
    best: dict[int, _Trial] = {}
    for score_mode, suppression, merge in progress([*product(SCORE_MODES, _SUPPRESSIONS, _MERGES)]):
        for split, trial in search.trials(score_mode, {**suppression, **merge}, trained_on):
            if split not in best or trial.ap > best[split].ap + _ROUNDING:
                best[split] = trial

    held_out = search.outcome(_pool([best[k].poses for k in range(FOLDS)], fold))
    stock = NMSSettings(preset='mmpose', crop_aspect=crop_aspect)
    baseline = search.outcome(apply_nms(poses, truth.skeleton.variances, stock))
    bootstrap = Bootstrap(len(fold))
    low, high = interval(bootstrap.ap(held_out) - bootstrap.ap(baseline)).tolist()
    final = best[FOLDS]
    return Tuning(baseline.curves.ap, held_out.curves.ap, (low, high), final.config, final.ap)


@dataclass(frozen=True, eq=False)
class _Search:
    truth: GroundTruth
    poses: Predictions

    def folds(self) -> np.ndarray:
        """The fold of each image, with the labelled images spread evenly."""
        annotations = self.truth.annotations
        count = len(annotations.catalogue.image_ids)
        labelled = np.isin(np.arange(count), annotations.image[~annotations.ignored])
        if labelled.sum() < FOLDS or not len(self.poses):
            raise InputError(
                f'Tuning needs predictions and at least {FOLDS} labelled images, to test on some '
                f'that it did not fit on. There are {len(self.poses):,} and {labelled.sum()}.'
            )
        order = np.lexsort((np.random.default_rng(_SEED).random(count), labelled))
        return np.argsort(order) % FOLDS

    def outcome(self, poses: Predictions) -> Outcome:
        truth = self.truth
        return Evaluation(truth.annotations, poses, truth.skeleton, truth.protocol).baseline

    def trials(
        self, score_mode: str, options: dict[str, Any], splits: list[np.ndarray]
    ) -> Iterator[tuple[int, _Trial]]:
        """For each set of training images, one candidate as it is and with a rescorer."""
        ratio = self.truth.annotations.area_per_box
        if abs(ratio - AREA_PER_BOX) > 0.1:
            options = {**options, 'area_ratio': float(f'{ratio:.2g}')}
        config: dict[str, Any] = dict(score_mode=score_mode)
        if score_mode == 'bbox_keypoint':
            config.update(keypoint_score_thr=KEYPOINT_SCORE_THR)
        config.update(nms=dict(type='OKSNMS', **options))

        poses, variances = self.poses, self.truth.skeleton.variances
        box_score = poses.score if poses.box_score is None else poses.box_score
        score = score_poses(poses.confidence, box_score, score_mode)
        poses = replace(poses, score=score, box_score=box_score).with_finite_scores()
        result, kept = suppress_and_merge(poses, variances, NMSSettings(**options))
        result = replace(result, position=np.arange(len(result)))
        features = pose_features(poses, kept, result.score, variances)

        plain = self.outcome(result)
        hits, judged = (
            np.mean([holds_at(bits, t) for t in range(len(THRESHOLDS))], axis=0)
            for bits in (plain.true_positive, plain.true_positive | plain.false_positive)
        )
        for split, images in enumerate(splits):
            yield split, _Trial(plain.curves_on(images).ap, config, result)
            seen = images[plain.predictions.image] & (judged > 0)
            if not 0 < hits[seen].sum() < judged[seen].sum():
                continue
            rows = plain.predictions.position[seen]
            coefficients = fit_rescorer(features[rows], hits[seen], judged[seen])
            rescored = replace(result, score=rescore(features, coefficients))
            fitted = {**config, 'nms': {**config['nms'], 'rescore': coefficients}}
            yield split, _Trial(self.outcome(rescored).curves_on(images).ap, fitted, rescored)


def _pool(by_fold: list[Predictions], fold: np.ndarray) -> Predictions:
    """Each image's poses from the fold that held it out."""
    parts = []
    for k, poses in enumerate(by_fold):
        # Folds may choose scores on different scales. Ranks among all images are comparable.
        rank = np.searchsorted(np.sort(-poses.score), -poses.score)
        parts.append(replace(poses, score=-1.0 * rank).take(fold[poses.image] == k))
    columns = ('image', 'category', 'x', 'y', 'confidence', 'score', 'position')
    joined: dict[str, Any] = {n: np.concatenate([getattr(p, n) for p in parts]) for n in columns}
    return Predictions(parts[0].catalogue, **joined)
