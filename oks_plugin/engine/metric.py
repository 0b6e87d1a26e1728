"""`OKSDiagnosisMetric`: MMPose's `CocoMetric`, with the reasons for its numbers."""

from __future__ import annotations

from contextlib import nullcontext
from dataclasses import replace
from pathlib import Path
from typing import Any, Mapping, Sequence

from mmengine.evaluator import BaseMetric
from mmengine.logging import print_log
from mmpose.registry import TASK_UTILS

from ..checks import predictions as prediction_checks
from ..checks.skeleton import check_counts
from ..diagnosis.options import RELATED, Options
from ..diagnosis.result import DIAGNOSIS_KEYS, Diagnosis
from ..formats.coco.annotations import read_annotations
from ..formats.coco.results import write_results
from ..formats.files import write_json
from ..formats.samples import Batch, Collected, Sample, collect
from ..metrics.evaluation import Evaluation
from ..metrics.official import official_metrics
from ..model.findings import Finding, InputError, refuse_errors, require_choice
from ..model.geometry import area_of_bounds
from ..model.instances import Predictions
from ..model.protocol import Protocol
from ..model.skeleton import Sigmas
from ..postprocess.pipeline import apply_nms
from ..postprocess.scoring import SCORE_MODES, score_poses
from ..postprocess.settings import NMSSettings
from ..render.layout import list_warnings
from ..results.run import Run
from ..workflows.inputs import GroundTruth
from . import outputs
from .converters import Converter
from .dataset import Dataset, coco_of_samples

_STOCK_NMS_MODES = {'oks_nms': 'hard', 'soft_oks_nms': 'gaussian', 'none': None}


class OKSDiagnosisMetric(BaseMetric):
    """Returns `CocoMetric`'s numbers under its keys, and logs why AP is lost.

    The arguments up to `prefix` are `CocoMetric`'s, with its defaults. On a whole-body dataset it
    stands in for `CocoWholeBodyMetric`, prefix included. It adds the keys `good`, `jitter`,
    `inversion`, `swap`, `miss` and `gain_<step>`.

    Args:
        nms: The config of an `OKSNMS`, which overrides `nms_mode` and `nms_thr`.
        sigmas: Overrides the metainfo's: a list, one number, or a mapping by keypoint name.
        max_dets: How many predictions count in one image and category.
        groups: Name to keypoint names or indices. Each adds the key `AP_<name>`.
        report_dir: Where to write the reports, and the predictions from before NMS.
        diagnosis: Any of `rule`, `association`, `swap_scale`, `ks_limits` and `oracle_nms`.

    Raises:
        InputError: Before any inference, if the annotations or sigmas make AP meaningless.
    """

    default_prefix = 'coco'

    def __init__(
        self,
        ann_file: str | None = None,
        use_area: bool = True,
        iou_type: str = 'keypoints',
        score_mode: str = 'bbox_keypoint',
        keypoint_score_thr: float = 0.2,
        nms_mode: str = 'oks_nms',
        nms_thr: float = 0.9,
        format_only: bool = False,
        pred_converter: Mapping[str, Any] | None = None,
        gt_converter: Mapping[str, Any] | None = None,
        outfile_prefix: str | None = None,
        collect_device: str = 'cpu',
        prefix: str | None = None,
        *,
        nms: Mapping[str, Any] | None = None,
        sigmas: Sigmas | None = None,
        max_dets: int = 20,
        groups: Mapping[str, Sequence[str | int]] | None = None,
        report_dir: str | None = None,
        diagnosis: Mapping[str, Any] | None = None,
    ) -> None:
        super().__init__(collect_device=collect_device, prefix=prefix)
        require_choice('score_mode', score_mode, SCORE_MODES)
        require_choice('nms_mode', nms_mode, _STOCK_NMS_MODES)
        if format_only and outfile_prefix is None:
            raise InputError('`format_only` saves results and nothing else: set `outfile_prefix`.')
        self.ann_file, self.format_only = ann_file, format_only
        self.score_mode, self.keypoint_score_thr = score_mode, keypoint_score_thr
        self.outfile_prefix = outfile_prefix
        self._folders = None if report_dir is None else outputs.ReportFolders(report_dir)
        self._has_own_prefix = bool(prefix)
        self._options = Options.from_config(diagnosis or {})

        self._is_stock_nms = nms is None
        self._nms: NMSSettings | None = None
        if nms is not None:
            self._nms = TASK_UTILS.build({'type': 'OKSNMS', **nms})
        elif mode := _STOCK_NMS_MODES[nms_mode]:
            self._nms = NMSSettings(nms_thr, mode, preset='mmpose')

        self._converter = Converter('pred_converter', pred_converter) if pred_converter else None
        self._dataset = Dataset(
            Protocol(iou_type, use_area, max_dets, dict(groups or {})),
            sigmas,
            converter=Converter('gt_converter', gt_converter) if gt_converter else None,
            predicted_count=self._converter.count if self._converter else None,
            needs_annotations=not format_only or (nms or {}).get('area_ratio') == 'dataset',
        )
        self._dataset.read(ann_file)

    @property
    def dataset_meta(self) -> Any:
        return self._dataset_meta

    @dataset_meta.setter
    def dataset_meta(self, meta: Mapping[str, Any]) -> None:
        self._dataset_meta = meta
        self._dataset.describe(meta)
        if self._dataset.protocol.is_wholebody and not self._has_own_prefix:
            self.prefix = 'coco-wholebody'
        truth = self._dataset.truth
        if truth and (warnings := list_warnings(truth.findings)):
            outputs.warn(f'In {truth.name}:\n{warnings}')

    def process(self, data_batch: Any, data_samples: Sequence[Sample]) -> None:
        """Keep what is needed of one batch of predictions."""
        if data_samples:
            keep_truth = self._dataset.needs_annotations and self._dataset.truth is None
            batch = Batch(data_samples, keep_truth, keep_paths=self._folders is not None)
            self.results.extend([batch] * len(data_samples))

    def compute_metrics(self, results: Sequence[Batch]) -> dict[str, float]:
        """Score, suppress, evaluate and diagnose. A fault in the predictions is only reported."""
        samples = collect(results)
        truth = self._ground_truth(samples)
        scored, findings = self._score(samples)
        if self.format_only:
            refuse_errors(findings)
        kept = self._suppress(scored, truth)
        folder = self._folders.next() if self._folders else None
        self._save(scored, kept, folder)
        if self.format_only or truth is None:
            for finding in findings:
                outputs.warn(finding.message)
            return {}

        if truth.protocol.is_wholebody:
            kept = replace(kept, box=None)
        annotations, names = truth.annotations, ("the model's output", truth.name)
        aligned, on_ids = prediction_checks.align(kept, annotations, names)
        evaluation = Evaluation(annotations, aligned, truth.skeleton, truth.protocol, RELATED)
        official = official_metrics(evaluation)

        findings = [*truth.findings, *findings, *on_ids]
        with outputs.never_fatal('check the predictions'):
            findings += prediction_checks.check_predictions(aligned, annotations, truth.skeleton)
        origin = f'{samples.kind}; score mode {self.score_mode}; NMS: {self._nms or "none"}'
        dropped = _count_dropped(samples, scored, kept, aligned)
        with outputs.never_fatal('diagnose the errors, so their keys are 0'):
            run = Run(Diagnosis.of(evaluation, self._options), official, findings, origin, dropped)
            outputs.publish(run, self.prefix, folder, samples.photos)
            return run.metrics
        return {**official, **dict.fromkeys(DIAGNOSIS_KEYS, 0.0)}

    def _ground_truth(self, samples: Collected) -> GroundTruth | None:
        dataset = self._dataset
        if dataset.truth or not dataset.needs_annotations:
            return dataset.truth
        coco = coco_of_samples(samples.truth, self.dataset_meta or {})
        if self.outfile_prefix is not None:
            with outputs.never_fatal('save the annotations'):
                write_json(f'{self.outfile_prefix}.gt.json', coco)
        return dataset.checked(read_annotations(coco, dataset.protocol, "the samples' annotations"))

    def _score(self, samples: Collected) -> tuple[Predictions, list[Finding]]:
        """The poses as NMS should get them: on the right skeleton, scored and checked."""
        skeleton, protocol = self._dataset.skeleton, self._dataset.protocol
        poses, nothing = samples.predictions, Predictions.empty(len(skeleton))
        if poses is None:
            return nothing, []
        try:
            poses = self._converter.predictions(poses) if self._converter else poses
        except InputError as error:
            return nothing, [Finding('error', str(error))]
        if mismatch := check_counts(skeleton, protocol, None, poses.keypoint_count):
            return nothing, mismatch

        score = score_poses(poses.confidence, poses.score, self.score_mode, self.keypoint_score_thr)
        poses = replace(poses, score=score)
        if protocol.is_wholebody:
            poses = poses.in_one_category(1)
        if self._is_stock_nms and poses.crop_area is None:
            # Without a crop, MMPose's NMS takes the keypoints' extent even if there is a box.
            poses = replace(poses, crop_area=area_of_bounds(poses.bounds))
        poses, on_numbers = prediction_checks.repair_numbers(poses)
        poses, on_size = prediction_checks.limit_per_image(poses, 'warning')
        return poses, on_numbers + on_size

    def _suppress(self, poses: Predictions, truth: GroundTruth | None) -> Predictions:
        settings = self._nms
        if settings is None:
            return poses
        if truth and settings.area_ratio == 'dataset':
            settings = replace(settings, area_ratio=truth.annotations.area_per_box)
        return apply_nms(poses, self._dataset.skeleton.variances, settings)

    def _save(self, scored: Predictions, kept: Predictions, folder: Path | None) -> None:
        protocol = self._dataset.protocol
        if self.outfile_prefix is not None:
            path = f'{self.outfile_prefix}.keypoints.json'
            with nullcontext() if self.format_only else outputs.never_fatal('save the results'):
                write_results(path, kept, protocol, *([] if protocol.is_wholebody else ['bbox']))
                print_log(f'Results: {path}', 'current')
        if folder is not None:
            with outputs.never_fatal(f'save the predictions in {folder}'):
                extras = 'bbox', 'bbox_score', 'crop_area'
                write_results(folder / 'predictions.json', scored, protocol, *extras)


def _count_dropped(
    samples: Collected, scored: Predictions, kept: Predictions, aligned: Predictions
) -> dict[str, int]:
    unusual = {
        'in repeated samples': samples.repeated,
        'that cannot be used': len(samples.predictions or ()) - len(scored),
        'of unknown image or category': len(kept) - len(aligned),
    }
    return {'by NMS': len(scored) - len(kept), **{cause: n for cause, n in unusual.items() if n}}
