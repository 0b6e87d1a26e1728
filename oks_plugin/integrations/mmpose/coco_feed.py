"""From one evaluation's samples to a report on AP. The metric and the hook each own one."""

from __future__ import annotations

import os
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any, Callable, Literal, Mapping, Optional, Sequence

import numpy as np

from ...diagnosis.definitions import ErrorDefinitions
from ...explain.case import Case
from ...formats.coco.results import write_results
from ...formats.input_options import InputOptions
from ...formats.samples import (
    CollectedSamples,
    Sample,
    coco_of_samples,
    collect_all,
    with_stock_areas,
)
from ...inputs.poses import PreparedPredictions, prepare
from ...jobs.diagnose import measure_ap
from ...jobs.faults import case_of
from ...postprocess.recipe import Recipe
from ...postprocess.scoring import ScoreMode
from ...postprocess.settings import OKS, NMSSettings
from ...render.commands import SavedFiles
from ...report.content import ReportContent
from ...structures.converter import Conversion, Converter
from ...structures.file_names import folder_of_images
from ...structures.findings import Finding, InputError
from ...structures.instances import positions
from ...structures.options import Flag, Number, Options, PathName
from ...structures.predictions import Predictions
from ...structures.run_settings import Boxes, RunSettings
from ...structures.sources import PREDICTIONS_IN_MEMORY, GroundTruth, PredictionFile
from .ground_truth import GroundTruthLoader
from .outputs import never_fatal, running_setup

_STOCK_NMS_MODES: dict[str, Any] = {'oks_nms': 'hard', 'soft_oks_nms': 'gaussian'}


@dataclass(frozen=True)
class StockOptions(Options):
    """The arguments of `CocoMetric` that `InputOptions` does not hold."""

    ann_file: Optional[PathName] = None
    score_mode: ScoreMode = 'bbox_keypoint'
    keypoint_score_thr: Number = 0.2
    nms_mode: Literal['oks_nms', 'soft_oks_nms', 'none'] = 'oks_nms'
    nms_thr: OKS = 0.9
    format_only: Flag = False
    pred_converter: Optional[Conversion] = None
    gt_converter: Optional[Conversion] = None

    @property
    def nms(self) -> NMSSettings | None:
        mode = _STOCK_NMS_MODES.get(self.nms_mode)
        return NMSSettings(self.nms_thr, mode, preset='mmpose') if mode else None


class OKSJob:
    """Scores, suppresses and evaluates as `CocoMetric` does, or with the `OKSNMS` in `nms`."""

    def __init__(
        self,
        metric_type: str,
        stock: StockOptions,
        input_options: InputOptions,
        definitions: ErrorDefinitions,
        nms: Any = None,
    ) -> None:
        self._metric_type = metric_type
        self._stock, self._definitions, self.is_stock_nms = stock, definitions, nms is None
        settings = stock.nms if nms is None else NMSSettings.parse(nms)
        self._recipe = Recipe(stock.score_mode, stock.keypoint_score_thr, settings)
        self._converter = Converter.of('pred_converter', stock.pred_converter)
        self.loader = GroundTruthLoader(
            input_options,
            converter=Converter.of('gt_converter', stock.gt_converter),
            predicted_count=self._converter.count if self._converter else None,
            needs_annotations=not stock.format_only
            or getattr(settings, 'area_ratio', 0) == 'dataset',
        )
        self.loader.read(stock.ann_file)

    @property
    def needs_annotations_from_samples(self) -> bool:
        return self.loader.needs_annotations and self.loader.truth is None

    def settings(self, before_nms: bool, boxes: Boxes | None) -> RunSettings:
        """What to save with poses from before or after NMS."""
        skeleton, protocol, nms = self.loader.skeleton, self.loader.protocol, self._recipe.nms
        return RunSettings(
            list(skeleton.names),
            skeleton.sigmas.tolist(),
            skeleton.mirror.tolist(),
            nms.as_config if nms and before_nms else None,
            self._stock.score_mode,
            self._stock.keypoint_score_thr,
            protocol.iou_type,
            protocol.use_area,
            protocol.max_dets,
            self._stock.gt_converter,
            boxes,
        )

    def ground_truth(
        self, samples: CollectedSamples, meta: Mapping[str, Any]
    ) -> GroundTruth | None:
        """None if results are only to be saved."""
        if self.needs_annotations_from_samples:
            return self.loader.truth_in(coco_of_samples(samples.annotation_records, meta))
        return self.loader.truth

    def prepare(self, samples: CollectedSamples, truth: GroundTruth | None) -> PreparedPredictions:
        """A fault in the predictions becomes a finding."""
        skeleton, protocol = self.loader.skeleton, self.loader.protocol
        prepared = prepare(
            self._as_file(samples), self._recipe, skeleton, protocol, truth, 'warning'
        )
        dropped = {'in repeated samples': samples.repeated, **prepared.dropped}
        prepared = replace(_numbered_as_saved(prepared), dropped=dropped)
        return prepared.as_mmpose_submits_them(protocol)

    def save_before_nms(self, prepared: PreparedPredictions, folder: Path | None) -> Path | None:
        """Returns the file, if it was written."""
        if folder is None:
            return None
        path = folder / 'predictions.json'
        with never_fatal(f'save the predictions in {folder}'):
            settings = self.settings(before_nms=True, boxes=prepared.origin.boxes)
            fields = ['bbox', 'bbox_score', 'crop_area']
            write_results(path, prepared.before_nms, self.loader.protocol, fields, settings)
            return path
        return None

    def evaluate(
        self,
        samples: CollectedSamples,
        truth: GroundTruth,
        prepared: PreparedPredictions,
        saved: Path | None,
    ) -> tuple[ReportContent, Callable[[], Case]]:
        """With a way to make its case, which may fail alone. `saved` is from `save_before_nms`."""
        origin = replace(
            prepared.origin, evaluator=running_setup().evaluator_key(self._metric_type)
        )
        prepared = replace(prepared, origin=origin).aligned(truth)
        with never_fatal('check the predictions'):
            prepared = prepared.checked(truth)
        catalogue = truth.annotations.catalogue
        paths = [samples.photos.get(image_id, '') for image_id in catalogue.image_ids]
        photos = folder_of_images(catalogue.file_names, paths)
        content = replace(measure_ap(truth, prepared, self._definitions), photos=photos)
        if saved and os.path.isfile(truth.file.name):
            options = InputOptions(resample_by=self.loader.input_options.resample_by)
            content = replace(content, files=SavedFiles(truth.file.name, str(saved), options))
        return content, partial(case_of, truth, prepared, self._definitions.cutoff)

    def case_of_rerun(
        self, samples: Sequence[Sample], meta: Mapping[str, Any], is_training: bool
    ) -> Case:
        """On the images of these samples alone. Those of a training set bring their own labels."""
        collected = collect_all(samples, keep_annotations=True)
        if is_training or (truth := self.loader.truth) is None:
            coco = coco_of_samples(collected.annotation_records, meta)
            truth = self.loader.truth_in(coco, is_training)
        else:
            image_ids = truth.annotations.catalogue.image_ids
            images = positions(image_ids, [sample['img_id'] for sample in samples]) >= 0
            annotations, units = truth.annotations.on_images(images), truth.units.on_images(images)
            truth = replace(truth, annotations=annotations, units=units)
        return case_of(truth, self.prepare(collected, truth).aligned(truth))

    def _as_file(self, samples: CollectedSamples) -> PredictionFile:
        """The poses as the stock metric hands them to its NMS."""
        nothing = Predictions.empty(len(self.loader.skeleton))
        file = PredictionFile(
            PREDICTIONS_IN_MEMORY, nothing, samples.kind, tool='mmpose', boxes=samples.boxes
        )
        if (poses := samples.predictions) is None:
            return file
        try:
            poses = self._converter.predictions(poses) if self._converter else poses
        except InputError as error:
            return replace(file, findings=[Finding('error', 'keypoint-counts', str(error))])
        poses = poses.in_one_category(1) if self.loader.protocol.is_wholebody else poses
        poses = with_stock_areas(poses) if self.is_stock_nms else poses
        return replace(file, predictions=replace(poses, position=np.arange(len(poses))))


def _numbered_as_saved(prepared: PreparedPredictions) -> PreparedPredictions:
    """A pose is named by its place in `predictions.json`, which lacks those that were unusable."""
    saved = prepared.before_nms
    if np.array_equal(saved.position, np.arange(len(saved))):
        return prepared
    kept = replace(
        prepared.poses, position=np.searchsorted(saved.position, prepared.poses.position)
    )
    return replace(prepared, poses=kept, before_nms=replace(saved, position=np.arange(len(saved))))
