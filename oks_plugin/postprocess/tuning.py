"""Searches post-processing settings, and measures the search on units that it has not seen."""

from __future__ import annotations

from dataclasses import dataclass, replace
from itertools import product
from typing import Any, Callable, Iterable, Iterator

import numpy as np

from ..metrics.evaluation import Matches, evaluate
from ..metrics.matching import AT_50, holds_at, match
from ..metrics.resampling import Resampling
from ..metrics.significance import FOLDS, CrossFitting
from ..structures.annotations import Annotations
from ..structures.findings import InputError
from ..structures.geometry import AREA_PER_BOX
from ..structures.predictions import Predictions
from ..structures.ragged import ranks
from ..structures.sources import GroundTruth
from ..structures.units import Units
from .nudging import fit_nudge, nudge, nudge_terms
from .pipeline import apply_nms, suppress_and_merge
from .recipe import Recipe
from .rescoring import fit_to_matches, pose_features, rescore
from .scoring import KEYPOINT_SCORE_THR, SCORE_MODES
from .settings import NMSSettings

_DIGESTS_STORED = 256
_ROUNDING = 1e-9
# A nudge has many coefficients, and so wins a little on its own images even where there is no bias.
_NUDGE_MARGIN = 0.002
_SUPPRESSIONS: tuple[dict[str, Any], ...] = (
    dict(threshold=0.9),
    dict(threshold=0.7),
    dict(mode='gaussian'),
    dict(mode='linear', threshold=0.5),
)
_MERGES: tuple[dict[str, Any], ...] = (
    dict(),
    dict(merge_thr=0.7, merge_powers=(8, 0.5)),
    dict(merge_thr=0.7, merge_powers=(4, 0)),
    dict(merge_thr=0.5, merge_powers=(6, 0)),
)


@dataclass(frozen=True)
class Tuning:
    """What the search found.

    Attributes:
        baseline_ap: The file's own scores under the NMS of its run, or else under MMPose's.
        held_out_ap: Each image processed with settings that were chosen without its unit.
        gain_interval: Paired, 95%, of `held_out_ap` less `baseline_ap`. None on too few images.
        config: The metric's arguments that were chosen and fitted on all images. Unless the gain
            is beyond noise, they are the baseline's, since a fit to noise can do harm.
        all_images_ap: What `config` gives on them, which flatters it.
        sigmas: Those that NMS and the rescorer were fitted with.
        needs: The fields of a result that they rely on, beside the keypoints.
        tuned_on: A sample of the annotations' `digests`, if `config` was fitted to them.
    """

    baseline_ap: float
    held_out_ap: float
    gain_interval: tuple[float, float] | None
    config: dict[str, Any]
    all_images_ap: float
    sigmas: np.ndarray
    needs: list[str]
    iou_type: str
    tuned_on: list[str]
    units: Units
    folds: int

    @property
    def beats_baseline(self) -> bool:
        """Whether the held-out gain is beyond noise."""
        return self.gain_interval is not None and self.gain_interval[0] > _ROUNDING


@dataclass(frozen=True, eq=False)
class _Trial:
    ap: float
    config: dict[str, Any]
    poses: Predictions
    features: np.ndarray

    def with_option(self, name: str, value: Any, poses: Predictions, ap: float) -> _Trial:
        config = {**self.config, 'nms': {**self.config['nms'], name: value}}
        return replace(self, ap=ap, config=config, poses=poses)


def tune(
    truth: GroundTruth,
    poses: Predictions,
    baseline_config: dict[str, Any],
    progress: Callable[[list[Any]], Iterable[Any]] = iter,
) -> Tuning:
    """Cross-validate the search by unit.

    Args:
        truth: What the settings are judged against.
        poses: From before NMS, with the baseline's scores.
        baseline_config: The metric's arguments that are to be beaten, with an `nms`.
        progress: Wraps the list of candidates.
    """
    tuner = _Tuner(truth, poses)
    folds = tuner.folds()
    trained_on = [*folds.training, folds.fold >= 0]
    best: dict[int, _Trial] = {}
    for score_mode, suppression, merge in progress([*product(SCORE_MODES, _SUPPRESSIONS, _MERGES)]):
        for split, trial in tuner.trials(score_mode, {**suppression, **merge}, trained_on):
            if split not in best or trial.ap > best[split].ap + _ROUNDING:
                best[split] = trial

    for split, images in enumerate(trained_on):
        best[split] = tuner.nudged(best[split], images)

    held_out = tuner.matches(
        folds.pooled([_by_rank(best[k].poses) for k in range(len(folds.training))])
    )
    baseline_nms = NMSSettings.parse(baseline_config['nms'])
    baseline = tuner.matches(apply_nms(poses, truth.skeleton.variances, baseline_nms))
    resampling = Resampling.of(truth.units)
    low, high = resampling.interval(
        held_out.ap - baseline.ap, resampling.ap(held_out) - resampling.ap(baseline)
    ).tolist()
    final = best[len(folds.training)]
    needs = [] if poses.box is None else ['bbox']
    if poses.box_score is not None and np.any(poses.box_score != 1):
        needs.append('bbox_score')
    found = Tuning(
        baseline_ap=baseline.curves.ap,
        held_out_ap=held_out.curves.ap,
        gain_interval=None if np.isnan(low) else (low, high),
        config=final.config,
        all_images_ap=final.ap,
        sigmas=truth.skeleton.sigmas,
        needs=needs,
        iou_type=truth.protocol.iou_type,
        tuned_on=sorted(truth.annotations.digests)[:_DIGESTS_STORED],
        units=truth.units,
        folds=len(folds.training),
    )
    if found.beats_baseline:
        return found
    return replace(found, config=baseline_config, all_images_ap=found.baseline_ap, tuned_on=[])


def area_ratio_for(annotations: Annotations) -> float:
    """NMS's default `area_ratio`, unless these objects fill far more or less of their boxes."""
    ratio = annotations.area_per_box
    return AREA_PER_BOX if abs(ratio - AREA_PER_BOX) <= 0.1 or ratio <= 0 else float(f'{ratio:.2g}')


@dataclass(frozen=True, eq=False)
class _Tuner:
    truth: GroundTruth
    poses: Predictions

    def folds(self) -> CrossFitting:
        labelled = self.truth.units.labelled.sum()
        if labelled < FOLDS or not len(self.poses):
            raise InputError(
                f'Tuning needs predictions and at least {FOLDS} labelled images, to test on some '
                f'that it did not fit on. There are {len(self.poses):,} and {labelled}.'
            )
        return CrossFitting(self.truth.units)

    def matches(self, poses: Predictions) -> Matches:
        return evaluate(self.truth, poses).baseline

    def trials(
        self, score_mode: str, options: dict[str, Any], splits: list[np.ndarray]
    ) -> Iterator[tuple[int, _Trial]]:
        """Each set of training images tries one candidate as it is, and with a rescorer."""
        options = {**options, 'area_ratio': area_ratio_for(self.truth.annotations)}
        config: dict[str, Any] = dict(score_mode=score_mode)
        if score_mode == 'bbox_keypoint':
            config.update(keypoint_score_thr=KEYPOINT_SCORE_THR)
        config.update(nms=dict(type='OKSNMS', **options))

        variances = self.truth.skeleton.variances
        poses = Recipe(score_mode).score(self.poses).with_finite_scores()
        result, kept = suppress_and_merge(poses, variances, NMSSettings(**options))
        result = replace(result, position=np.arange(len(result)))
        features = pose_features(poses, kept, result.score, variances)

        plain = self.matches(result)
        for split, images in enumerate(splits):
            trial = _Trial(plain.ap_and_ar_on(images)[0], config, result, features)
            yield split, trial
            yield split, self.rescored(trial, plain, images)

    def rescored(self, trial: _Trial, matches: Matches, images: np.ndarray) -> _Trial:
        """The new scores are fitted to the `matches` of the poses on these images."""
        if (coefficients := fit_to_matches(trial.features, matches, images)) is None:
            return trial
        poses = replace(trial.poses, score=rescore(trial.features, coefficients))
        return trial.with_option('rescore', coefficients, poses, self.ap_on(images, poses))

    def nudged(self, trial: _Trial, images: np.ndarray) -> _Trial:
        """The bias on these images is taken off, if that clearly helps there."""
        annotations = self.truth.annotations
        evaluation = evaluate(self.truth, trial.poses)
        pairs = evaluation.pairs.take(
            holds_at(match(evaluation.pairs, annotations.ignored, annotations.crowd), AT_50)
        )
        pairs = pairs.take(
            ~annotations.ignored[pairs.annotation] & images[annotations.image[pairs.annotation]]
        )
        found = evaluation.predictions.take(pairs.prediction)
        tolerance = self.truth.skeleton.variances * annotations.area[pairs.annotation, None].clip(
            1e-6
        )
        rows = fit_nudge(
            nudge_terms(found), annotations.points[pairs.annotation] - found.points, tolerance
        )
        poses = nudge(trial.poses, rows)
        matches = self.matches(poses)
        moved = trial.with_option('nudge', rows, poses, matches.ap_and_ar_on(images)[0])
        moved = max(moved, self.rescored(moved, matches, images), key=lambda each: each.ap)
        return moved if moved.ap > trial.ap + _NUDGE_MARGIN else trial

    def ap_on(self, images: np.ndarray, poses: Predictions) -> float:
        return self.matches(poses).ap_and_ar_on(images)[0]


def _by_rank(poses: Predictions) -> Predictions:
    """Folds may choose scores on different scales, but ranks among all images are comparable."""
    return replace(poses, score=-ranks(-poses.score, ties='min'))
