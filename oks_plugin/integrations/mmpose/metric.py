"""`OKSDiagnosisMetric`: MMPose's `CocoMetric`, with the reasons for its numbers."""

from __future__ import annotations

import math
from contextlib import nullcontext
from dataclasses import dataclass
from typing import Any, Callable, Literal, Mapping, Optional, Sequence

from mmengine.dist import get_dist_info
from mmengine.evaluator import BaseMetric
from mmengine.logging import print_log

from ...diagnosis.definitions import ErrorDefinitions
from ...diagnosis.oks import DIAGNOSIS_KEYS
from ...formats.coco.results import write_results
from ...formats.input_options import InputOptions
from ...formats.samples import Batch, CollectedSamples, Sample, Share, coco_of_samples, collect
from ...formats.writing import write_json
from ...inputs.argument_types import SigmaValues
from ...postprocess.scoring import ScoreMode
from ...render.layout import as_text, warnings_in
from ...structures.findings import InputError, refuse_errors
from ...structures.options import Options, PathName, Text, refuses_unknown_options
from ...structures.predictions import Predictions
from ...structures.protocol import IouType
from . import outputs
from .evaluated import Evaluated
from .oks_job import OKSJob, StockOptions
from .report_dir import ReportDir, ReportFolder


@dataclass(frozen=True)
class MetricOutputs(Options):
    outfile_prefix: Optional[PathName] = None
    collect_device: Literal['cpu', 'gpu'] = 'cpu'
    prefix: Optional[Text] = None
    report_dir: ReportFolder = None
    images: Optional[PathName] = None


class OKSDiagnosisMetric(BaseMetric):
    """Returns `CocoMetric`'s numbers under its keys, and logs why AP is lost.

    The arguments up to `prefix` are `CocoMetric`'s, with its defaults. On a whole-body dataset it
    stands in for `CocoWholeBodyMetric`, prefix included. It adds the keys `loss_<cause>`,
    `gain_<step>` and each class's share.

    Args:
        ann_file: The annotations. By default the dataset's, or those that come with the samples.
        use_area: If False, 0.53·w·h of the box stands for `area`.
        iou_type: The benchmark's rules: COCO's, CrowdPose's or COCO-WholeBody's.
        score_mode: How a pose's score is made from its box's and its keypoints'.
        keypoint_score_thr: In 'bbox_keypoint', only keypoints that score above this count.
        nms_mode: MMPose's 'oks_nms' or 'soft_oks_nms', or 'none'.
        nms_thr: Its threshold.
        format_only: Save the results to `outfile_prefix`, and measure nothing.
        pred_converter: `num_keypoints` and a `mapping` of indices, to carry the poses over to
            another skeleton.
        gt_converter: The same kind of mapping, for the annotations.
        outfile_prefix: Where to save the results, after NMS.
        collect_device: 'cpu' or 'gpu', to gather the results of several processes.
        prefix: Of the keys. By default 'coco'.
        nms: The config of an `OKSNMS`, which overrides `nms_mode` and `nms_thr`.
        sigmas: Overrides the metainfo's: a list, one number, or a mapping by keypoint name.
        max_dets: How many predictions count in one image and category.
        groups: Name to keypoint names or indices. Each adds the key `AP_<name>`.
        report_dir: Where to write the reports, and the predictions from before NMS. By default a
            test writes them to its log folder, and a validation writes none. False writes none.
        diagnosis: Any of `rule`, `association`, `swap_scale`, `ks_limits`, `oracle_nms`, `cutoff`.
        slice_by: Fields of the images or annotations, such as a camera.
        resample_by: The field of the images that intervals draw whole, 'auto' or 'none'.
        images: The folder of the photos, to embed them in the page. Without it they are linked.

    Raises:
        InputError: Before any inference, if the annotations or sigmas make AP meaningless.
    """

    default_prefix = 'coco'

    @refuses_unknown_options
    def __init__(
        self,
        ann_file: str | None = None,
        use_area: bool = True,
        iou_type: IouType = 'keypoints',
        score_mode: ScoreMode = 'bbox_keypoint',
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
        sigmas: SigmaValues | None = None,
        max_dets: int = 20,
        groups: Mapping[str, Sequence[str | int]] | None = None,
        report_dir: str | bool | None = None,
        diagnosis: Mapping[str, Any] | None = None,
        slice_by: Sequence[str] | None = None,
        resample_by: str = 'auto',
        images: str | None = None,
    ) -> None:
        stock = StockOptions.from_arguments(locals())
        input_options = InputOptions.from_arguments(locals())
        own = MetricOutputs.from_arguments(locals())
        if stock.format_only and outfile_prefix is None:
            raise InputError('`format_only` saves results and nothing else: set `outfile_prefix`.')
        super().__init__(collect_device=collect_device, prefix=prefix)
        self.ann_file, self.format_only = ann_file, stock.format_only
        self.score_mode, self.keypoint_score_thr = score_mode, keypoint_score_thr
        self.outfile_prefix = outfile_prefix
        self.report_dir = ReportDir(own.report_dir) if isinstance(own.report_dir, str) else None
        self.writes_by_default = own.report_dir in (None, True) and not stock.format_only
        self.images = own.images
        # `DiagnosisHook` sets this to publish the report itself.
        self.hand_over: Callable[[Evaluated], None] | None = None
        self._has_own_prefix = bool(prefix)
        definitions = ErrorDefinitions.from_config(
            {} if diagnosis is None else diagnosis, 'diagnosis'
        )
        self.job = OKSJob(type(self).__name__, stock, input_options, definitions, nms)

    @property
    def dataset_meta(self) -> Any:
        return self._dataset_meta

    @dataset_meta.setter
    def dataset_meta(self, meta: Mapping[str, Any]) -> None:
        self._dataset_meta, loader = meta, self.job.loader
        loader.describe(meta)
        if loader.protocol.is_wholebody and not self._has_own_prefix:
            self.prefix = 'coco-wholebody'
        if loader.truth and (warnings := warnings_in(loader.truth.findings)):
            outputs.warn(f'In {loader.truth.file.name}:\n{as_text([warnings])}')

    def process(self, data_batch: Any, data_samples: Sequence[Sample]) -> None:
        """Keep what is needed of one batch of predictions."""
        if data_samples:
            if not self.results:
                self._begin()
            batch = Batch(
                data_samples, self.job.needs_annotations_from_samples, bool(self.report_dir)
            )
            self.results[0].batches.append(batch)

    def evaluate(self, size: int) -> dict[str, float]:
        # MMEngine deals the samples out in turn. Gathering one result a process, and not one a
        # sample, spares it a pass over them all.
        rank, processes = get_dist_info()
        self.results[:] = self.results or [Share()]
        self.results[0].real = len(range(rank, size, processes))
        metrics = super().evaluate(processes)
        outputs.keep_unsmoothed(metrics)
        return metrics

    def compute_metrics(self, results: Sequence[Share]) -> dict[str, float]:
        """Score, suppress, evaluate and diagnose. A fault in the predictions is only reported."""
        samples, job = collect(results), self.job
        for share in results:
            share.batches.clear()  # Their memory is needed, and MMEngine frees it only at the end.
        truth = job.ground_truth(samples, self.dataset_meta or {})
        prepared = job.prepare(samples, truth)
        if self.format_only:
            refuse_errors(prepared.findings)
        self._save(samples, prepared.poses)
        folder = self.report_dir.next_folder() if self.report_dir else None
        saved = job.save_before_nms(prepared, folder)
        if self.format_only or truth is None:
            for finding in prepared.findings:
                outputs.warn(finding.message)
            return {}

        content, case = job.evaluate(samples, truth, prepared, saved)
        with outputs.never_fatal('diagnose the errors, so their keys are NaN'):
            metrics = content.metrics
            evaluated = Evaluated(content, case, self.prefix, folder, self.images)
            (self.hand_over or Evaluated.publish)(evaluated)
            return metrics
        return {**content.official, **dict.fromkeys(DIAGNOSIS_KEYS, math.nan)}

    def _begin(self) -> None:
        self.results.append(Share())
        if self.writes_by_default and not self.report_dir:
            folder = outputs.log_folder_of_test()
            self.report_dir = ReportDir(folder) if folder else None
        if self.report_dir:
            self.report_dir.reserve(self.prefix or self.default_prefix)

    def _save(self, samples: CollectedSamples, kept: Predictions) -> None:
        if self.outfile_prefix is None:
            return
        if samples.annotation_records:
            with outputs.never_fatal('save the annotations'):
                coco = coco_of_samples(samples.annotation_records, self.dataset_meta or {})
                write_json(f'{self.outfile_prefix}.gt.json', coco)
        path, protocol = f'{self.outfile_prefix}.keypoints.json', self.job.loader.protocol
        with nullcontext() if self.format_only else outputs.never_fatal('save the results'):
            # A submission, and a file that needs no word on how to measure it, stay as MMPose's.
            run = None if self.format_only else self.job.settings(False, samples.boxes)
            is_plain = run is None or (run.are_cocos and self.job.is_stock_nms)
            write_results(path, kept, protocol, ['bbox'], None if is_plain else run)
            print_log(f'Results: {path}', 'current')
