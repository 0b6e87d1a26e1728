"""`OKSDiagnosisMetric`: MMPose's `CocoMetric`, with the reasons for its numbers."""

from __future__ import annotations

import math
from contextlib import nullcontext
from dataclasses import dataclass
from typing import Any, Literal, Mapping, Optional, Sequence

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
from ...report.content import ReportContent
from ...structures.findings import InputError, refuse_errors
from ...structures.options import Options, PathName, Text, refuses_unknown_options
from ...structures.predictions import Predictions
from ...structures.protocol import IouType
from ..hook_options import ReportFolder
from .coco_feed import CocoFeed, StockOptions
from .publisher import Publisher
from .runtime import keep_unsmoothed, never_fatal, warn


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

    Any other argument is as in `diagnose`.

    Args:
        ann_file: The annotations. By default the dataset's, or those that come with the samples.
        prefix: The prefix of the keys. By default 'coco'.
        nms: The config of an `OKSNMS`, or the path of the JSON of `tune`. It overrides `nms_mode`
            and `nms_thr`, and the JSON `score_mode` too.
        sigmas: Overrides the metainfo's: a list, one number, or a mapping by keypoint name.
        report_dir: Where to write the reports, and the predictions from before NMS. By default a
            test writes them to its log folder, and a validation writes none. False writes none.
        diagnosis: Any of `rule`, `association`, `swap_scale`, `ks_limits`, `oracle_nms`, `cutoff`.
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
        nms: Mapping[str, Any] | str | None = None,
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
        self.publisher = Publisher(
            own.report_dir or False if stock.format_only else own.report_dir, own.images
        )
        self._kept: list[ReportContent] | None = None
        self._has_own_prefix = bool(prefix)
        definitions = ErrorDefinitions.from_config(
            {} if diagnosis is None else diagnosis, 'diagnosis'
        )
        self.feed = CocoFeed(type(self).__name__, stock, input_options, definitions, nms)

    @property
    def dataset_meta(self) -> Any:
        return self._dataset_meta

    @dataset_meta.setter
    def dataset_meta(self, meta: Mapping[str, Any]) -> None:
        self._dataset_meta = meta
        self.feed.describe(meta)
        if self.feed.protocol.is_wholebody and not self._has_own_prefix:
            self.prefix = 'coco-wholebody'
        if (truth := self.feed.truth) and (warnings := warnings_in(truth.findings)):
            warn(f'In {truth.file.name}:\n{as_text([warnings])}')

    def hold_next_report(self) -> list[ReportContent]:
        """Put the next evaluation's content into the returned list, and do not publish it."""
        self._kept = []
        return self._kept

    def process(self, data_batch: Any, data_samples: Sequence[Sample]) -> None:
        """Keep what is needed of one batch of predictions."""
        if data_samples:
            if not self.results:
                self._begin()
            batch = Batch(data_samples, self.feed.needs_labels_from_samples, self._keeps_paths)
            self.results[0].batches.append(batch)

    def evaluate(self, size: int) -> dict[str, float]:
        # MMEngine deals the samples out in turn. Gathering one result a process, and not one a
        # sample, spares it a pass over them all.
        rank, processes = get_dist_info()
        self.results[:] = self.results or [Share()]
        self.results[0].real = len(range(rank, size, processes))
        metrics = super().evaluate(processes)
        keep_unsmoothed(metrics)
        return metrics

    def compute_metrics(self, results: Sequence[Share]) -> dict[str, float]:
        """Score, suppress, evaluate and diagnose. A fault in the predictions is only reported."""
        samples, feed, kept, self._kept = collect(results), self.feed, self._kept, None
        for share in results:
            share.batches.clear()  # Their memory is needed, and MMEngine frees it only at the end.
        truth = feed.truth_for(samples)
        prepared = feed.prepare(samples, truth)
        if self.format_only:
            refuse_errors(prepared.findings)
        self._save(samples, prepared.poses)
        if self.format_only or truth is None:
            self.publisher.publish(feed, None, self.prefix)
            for finding in prepared.findings:
                warn(finding.message)
            return {}
        content, diagnosed = feed.measure_prepared(prepared, truth, samples.photos), None
        metrics = {**content.official, **dict.fromkeys(DIAGNOSIS_KEYS, math.nan)}
        with never_fatal('diagnose the errors, so their keys are NaN'):
            metrics, diagnosed = content.metrics, content
        if kept is not None and diagnosed:
            kept.append(diagnosed)
        else:
            self.publisher.publish(feed, diagnosed, self.prefix)
        return metrics

    def _begin(self) -> None:
        self.results.append(Share())
        report_dir = self.publisher.report_dir
        self._keeps_paths = bool(report_dir) or self._kept is not None
        if report_dir:
            report_dir.reserve(self.prefix or self.default_prefix)

    def _save(self, samples: CollectedSamples, kept: Predictions) -> None:
        if self.outfile_prefix is None:
            return
        if samples.annotation_records:
            with never_fatal('save the annotations'):
                coco = coco_of_samples(samples.annotation_records, self.dataset_meta or {})
                write_json(f'{self.outfile_prefix}.gt.json', coco)
        path, protocol = f'{self.outfile_prefix}.keypoints.json', self.feed.protocol
        with nullcontext() if self.format_only else never_fatal('save the results'):
            # A submission, and a file that needs no word on how to measure it, stay as MMPose's.
            run = None if self.format_only else self.feed.settings(False, samples.boxes)
            is_plain = run is None or (run.are_cocos and self.feed.is_stock_nms)
            write_results(path, kept, protocol, ['bbox'], None if is_plain else run)
            print_log(f'Results: {path}', 'current')
