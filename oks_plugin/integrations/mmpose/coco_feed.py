"""Feeds samples to an `Evaluator` for AP, scored and suppressed as `CocoMetric` does it."""

from __future__ import annotations

import os
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Literal, Mapping, Optional, Sequence

import numpy as np
from mmengine.fileio import get_local_path

from ...diagnosis.definitions import CAUSES, ErrorDefinitions
from ...evaluator import Evaluator
from ...explain.case import Case
from ...explain.sampling import case_of_ap
from ...formats.coco.annotations import read_annotations
from ...formats.coco.results import write_results
from ...formats.files import is_path
from ...formats.input_options import InputOptions
from ...formats.metainfo import skeleton_of_dataset
from ...formats.samples import (
    CollectedSamples,
    Sample,
    coco_of_samples,
    collect_all,
    with_stock_areas,
)
from ...inputs.checks.skeleton import check_counts, check_names, check_sigmas
from ...inputs.labels import check_annotations, ground_truth
from ...inputs.poses import PreparedPredictions, prepare
from ...inputs.saved_poses import check_poses
from ...inputs.sequence import Inputs
from ...postprocess.recipe import Recipe
from ...postprocess.scoring import ScoreMode
from ...postprocess.settings import OKS, NMSSettings
from ...render.commands import SavedFiles
from ...report.content import ReportContent
from ...structures.annotations import Annotations
from ...structures.converter import Conversion, Converter
from ...structures.file_names import folder_of_images
from ...structures.findings import Finding, InputError, refuse_errors
from ...structures.instances import positions
from ...structures.options import Flag, Number, Options, PathName
from ...structures.predictions import Predictions
from ...structures.protocol import WHOLEBODY_KEYPOINTS, Protocol, iou_type_for_dataset
from ...structures.run_settings import Boxes, RunSettings
from ...structures.skeleton import Skeleton
from ...structures.sources import (
    ANNOTATIONS_IN_MEMORY,
    PREDICTIONS_IN_MEMORY,
    AnnotationFile,
    GroundTruth,
    PredictionFile,
)
from ...structures.units import AUTO
from .feed import Feed
from .runtime import never_fatal, registered_ann_file, running_config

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


class CocoFeed(Feed):
    """Reads one dataset's labels once, and then takes the samples of each evaluation.

    Args:
        metric_type: The name of the metric in the config.
        stock: Its arguments that `CocoMetric` has too.
        options: Those on how to measure.
        definitions: Those of the diagnosis.
        nms: The config of an `OKSNMS` or the JSON of `tune`, in place of MMPose's NMS.

    Attributes:
        truth: None until `describe` is called, and if the labels come with the samples.
    """

    keys = tuple(f'loss_{cause}' for cause in CAUSES)

    def __init__(
        self,
        metric_type: str,
        stock: StockOptions,
        options: InputOptions,
        definitions: ErrorDefinitions,
        nms: Any = None,
    ) -> None:
        self._metric_type, self._stock, self._options = metric_type, stock, options
        self._definitions, self.is_stock_nms = definitions, nms is None
        settings = stock.nms if nms is None or is_path(nms) else NMSSettings.parse(nms)
        self._recipe = Recipe(stock.score_mode, stock.keypoint_score_thr, settings)
        if is_path(nms):
            tuned = Recipe.tuned(nms)
            self._recipe = replace(tuned, score_mode=tuned.score_mode or stock.score_mode)
        self._of_poses = Converter.of('pred_converter', stock.pred_converter)
        self._of_labels = Converter.of('gt_converter', stock.gt_converter)
        self._needs_labels = (
            not stock.format_only or getattr(settings, 'area_ratio', 0) == 'dataset'
        )
        self._meta: Mapping[str, Any] = {}
        self._skeleton: Skeleton | None = None
        self._last: PreparedPredictions | None = None
        self.truth: GroundTruth | None = None

    @property
    def labels(self) -> Annotations | None:
        return self.truth.annotations if self.truth else None

    @property
    def protocol(self) -> Protocol:
        return self._options.protocol()

    @property
    def skeleton(self) -> Skeleton:
        if self._skeleton is None:
            raise InputError("Set the metric's `dataset_meta` first, as MMEngine's loops do.")
        return self._skeleton

    @property
    def needs_labels_from_samples(self) -> bool:
        return self._needs_labels and self.truth is None

    def describe(self, meta: Mapping[str, Any]) -> None:
        """Take in `dataset_meta`, read the labels, and refuse any fault before the first batch."""
        self._meta, name, sigmas = meta, meta.get('dataset_name'), self._options.sigmas
        if len(skeleton_of_dataset(meta, ())) == WHOLEBODY_KEYPOINTS and not self._of_labels:
            iou_type = iou_type_for_dataset(name, self.protocol.iou_type)
            self._options = replace(self._options, iou_type=iou_type)
        file, path = None, self._stock.ann_file or registered_ann_file(name)
        if path and self._needs_labels:
            with get_local_path(path) as local:
                file = read_annotations(local, self._options, str(path))
                file.fields(file.annotations)  # A remote file is gone afterwards.

        own = skeleton_of_dataset(meta, file.skeleton.names if file else ())
        self._skeleton = (self._of_labels.skeleton(own) if self._of_labels else own).with_sigmas(
            sigmas
        )
        # A converter gives unmapped keypoints a sigma of 1, which is no fault of the user's.
        self._on_sigmas = check_sigmas(own if sigmas is None else self.skeleton)
        if file:
            self.truth = self._truth_of(file, self._options)
        else:
            counts = check_counts(self.skeleton, self.protocol, None, self._predicted_count)
            refuse_errors(self._on_sigmas + counts)
        self.protocol.require_groups_in(self.skeleton)

    def measure(self, samples: Sequence[Sample]) -> ReportContent:
        collected = collect_all(samples, self.needs_labels_from_samples)
        truth = self.truth_for(collected)
        assert truth is not None  # A run with `format_only` is not served.
        return self.measure_prepared(self.prepare(collected, truth), truth, collected.photos)

    def case_of(self, samples: Sequence[Sample], is_training: bool) -> Case:
        collected = collect_all(samples, keep_annotations=True)
        if is_training:  # It need not have the fields that are named for the validation.
            options = replace(self._options, slice_by=None, resample_by=AUTO)
            truth = self._truth_in(collected, options)
        elif self.truth is None:
            truth = self._truth_in(collected, self._options)
        else:
            image_ids = self.truth.annotations.catalogue.image_ids
            truth = self.truth.on_images(positions(image_ids, [s['img_id'] for s in samples]) >= 0)
        return case_of_ap(truth, self._prepared(collected, truth).aligned(truth))

    def truth_for(self, samples: CollectedSamples) -> GroundTruth | None:
        """Return the labels of an evaluation, or None if its results are only to be saved."""
        if self.needs_labels_from_samples:
            return self._truth_in(samples, self._options)
        return self.truth

    def prepare(self, samples: CollectedSamples, truth: GroundTruth | None) -> PreparedPredictions:
        """Score and suppress an evaluation's poses. A fault in them becomes a finding."""
        self._last = self._prepared(samples, truth)
        return self._last

    def measure_prepared(
        self, prepared: PreparedPredictions, truth: GroundTruth, paths: Mapping[Any, str]
    ) -> ReportContent:
        """`paths` are those of the photos, by their image's id."""
        origin = replace(
            prepared.origin, evaluator=running_config().evaluator_key(self._metric_type)
        )
        prepared = replace(prepared, origin=origin).aligned(truth)
        with never_fatal('check the predictions'):
            prepared = check_poses(prepared, PredictionFile('', prepared.poses, ''), truth)
        catalogue = truth.annotations.catalogue
        photos = folder_of_images(
            catalogue.file_names, [paths.get(i, '') for i in catalogue.image_ids]
        )
        content = Evaluator.of(self._options, self._definitions).measure(Inputs(truth, [prepared]))
        return replace(content, photos=photos)

    def save_poses(self, folder: Path) -> SavedFiles | None:
        prepared, path, self._last = self._last, folder / 'predictions.json', None
        if prepared is None:
            return None
        settings = self.settings(before_nms=True, boxes=prepared.origin.boxes)
        fields = ['bbox', 'bbox_score', 'crop_area']
        write_results(path, prepared.before_nms, self.protocol, fields, settings)
        if self.truth is None or not os.path.isfile(self.truth.file.name):
            return None
        options = InputOptions(resample_by=self._options.resample_by)
        return SavedFiles(self.truth.file.name, str(path), options)

    def settings(self, before_nms: bool, boxes: Boxes | None) -> RunSettings:
        """Return what to save with poses from before or after NMS."""
        skeleton, protocol, recipe = self.skeleton, self.protocol, self._recipe
        return RunSettings(
            list(skeleton.names),
            skeleton.sigmas.tolist(),
            skeleton.mirror.tolist(),
            recipe.nms.as_config if recipe.nms and before_nms else None,
            recipe.score_mode,
            recipe.keypoint_score_thr,
            protocol.iou_type,
            protocol.use_area,
            protocol.max_dets,
            self._stock.gt_converter,
            boxes,
        )

    @property
    def _predicted_count(self) -> int | None:
        return self._of_poses.count if self._of_poses else None

    def _truth_in(self, samples: CollectedSamples, options: InputOptions) -> GroundTruth:
        coco = coco_of_samples(samples.annotation_records, self._meta)
        return self._truth_of(read_annotations(coco, options, ANNOTATIONS_IN_MEMORY), options)

    def _truth_of(self, file: AnnotationFile, options: InputOptions) -> GroundTruth:
        file, findings = check_annotations(file, options), self._on_sigmas
        refuse_errors(file.findings)
        if self._of_labels:
            file = replace(file, annotations=self._of_labels.annotations(file.annotations))
        else:
            # MMPose names its own datasets' keypoints as it likes, but 'coco' is also its default.
            may_differ = self._meta.get('dataset_name') != 'coco'
            findings = findings + check_names(self.skeleton, file.skeleton, may_differ)
        truth = ground_truth(file, self.skeleton, options, findings, self._predicted_count)
        refuse_errors(truth.findings)
        return truth

    def _prepared(
        self, samples: CollectedSamples, truth: GroundTruth | None
    ) -> PreparedPredictions:
        file = self._as_file(samples)
        prepared = prepare(file, self._recipe, self.skeleton, self.protocol, truth, 'warning')
        dropped = {'in repeated samples': samples.repeated, **prepared.dropped}
        prepared = replace(_numbered_as_saved(prepared), dropped=dropped)
        return prepared.as_mmpose_submits_them(self.protocol)

    def _as_file(self, samples: CollectedSamples) -> PredictionFile:
        """The poses as the stock metric hands them to its NMS."""
        nothing = Predictions.empty(len(self.skeleton))
        file = PredictionFile(
            PREDICTIONS_IN_MEMORY, nothing, samples.kind, tool='mmpose', boxes=samples.boxes
        )
        if (poses := samples.predictions) is None:
            return file
        try:
            poses = self._of_poses.predictions(poses) if self._of_poses else poses
        except InputError as error:
            return replace(file, findings=[Finding('error', 'keypoint-counts', str(error))])
        poses = poses.in_one_category(1) if self.protocol.is_wholebody else poses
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
