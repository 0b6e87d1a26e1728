"""The metric's ground truth: from a file, from MMPose's dataset, or from the samples."""

from __future__ import annotations

from dataclasses import dataclass, field, replace
from typing import Any, Mapping

from mmengine.fileio import get_local_path
from mmengine.logging import MessageHub

from ...formats.coco.annotations import read_annotations
from ...formats.coco.fields import Record, read_image_records
from ...formats.input_options import InputOptions
from ...formats.metainfo import skeleton_of_dataset
from ...inputs.checks.skeleton import check_counts, check_names, check_sigmas
from ...inputs.labels import check_annotations, ground_truth
from ...structures.converter import Converter
from ...structures.findings import Finding, InputError, refuse_errors
from ...structures.protocol import WHOLEBODY_KEYPOINTS, Protocol, iou_type_for_dataset
from ...structures.skeleton import Skeleton
from ...structures.sources import ANNOTATIONS_IN_MEMORY, AnnotationFile, GroundTruth
from ...structures.units import AUTO


@dataclass
class GroundTruthLoader:
    """Gathers what is known about the dataset, and refuses a fault as soon as it shows.

    Attributes:
        predicted_count: The keypoints of a prediction, if `pred_converter` tells.
        truth: None until `describe` is called, and if the annotations come with the samples.
    """

    input_options: InputOptions
    converter: Converter | None
    predicted_count: int | None
    needs_annotations: bool
    truth: GroundTruth | None = None
    _name: str | None = None
    _skeleton: Skeleton | None = None
    _file: AnnotationFile | None = None
    _on_sigmas: list[Finding] = field(default_factory=list)

    @property
    def protocol(self) -> Protocol:
        return self.input_options.protocol()

    @property
    def skeleton(self) -> Skeleton:
        if self._skeleton is None:
            raise InputError("Set the metric's `dataset_meta` first, as MMEngine's loops do.")
        return self._skeleton

    def read(self, ann_file: str | None) -> None:
        if ann_file and self.needs_annotations:
            with get_local_path(ann_file) as path:
                self._file = self._labels(path, str(ann_file))

    def describe(self, meta: Mapping[str, Any]) -> None:
        """Take in `dataset_meta`, which MMEngine sets before the first batch."""
        self._name, sigmas = meta.get('dataset_name'), self.input_options.sigmas
        skeleton = skeleton_of_dataset(meta, self._file.skeleton.names if self._file else ())
        self._on_sigmas = check_sigmas(skeleton) if sigmas is None else []
        if self.converter:
            skeleton = self.converter.skeleton(skeleton)
        self._skeleton = skeleton = skeleton.with_sigmas(sigmas)
        self._on_sigmas += [] if sigmas is None else check_sigmas(skeleton)

        assumed = self.protocol.iou_type
        if len(skeleton) == WHOLEBODY_KEYPOINTS and not self.converter:
            self.input_options = replace(
                self.input_options, iou_type=iou_type_for_dataset(self._name, assumed)
            )
        if self._file is None:
            self.read(_registered_ann_file(self._name))
        elif self.protocol.iou_type != assumed:
            self.read(self._file.name)
        if self._file is None:
            counts = check_counts(skeleton, self.protocol, None, self.predicted_count)
            refuse_errors(self._on_sigmas + counts)
        else:
            self.truth = self._with_skeleton(self._file)
        self.protocol.require_groups_in(skeleton)

    def truth_in(self, coco: Mapping[str, Any], is_training: bool = False) -> GroundTruth:
        """From the annotations that came with the samples."""
        if is_training:  # It need not have the fields that are named for the validation.
            options = replace(self.input_options, slice_by=None, resample_by=AUTO)
            return replace(self, input_options=options).truth_in(coco)
        return self._with_skeleton(self._labels(coco, ANNOTATIONS_IN_MEMORY))

    def _labels(self, source: Any, name: str) -> AnnotationFile:
        file = check_annotations(
            read_annotations(source, self.input_options, name), self.input_options
        )
        refuse_errors(file.findings)
        return file

    def _with_skeleton(self, file: AnnotationFile) -> GroundTruth:
        findings = self._on_sigmas
        if self.converter:
            file = replace(file, annotations=self.converter.annotations(file.annotations))
        else:
            # MMPose names its own datasets' keypoints as it likes, but 'coco' is also its default.
            findings = findings + check_names(self.skeleton, file.skeleton, self._name != 'coco')
        truth = ground_truth(
            file, self.skeleton, self.input_options, findings, self.predicted_count
        )
        refuse_errors(truth.findings)
        return truth


def load_image_records(dataset_name: str | None) -> dict[str, Record]:
    """Samples carry no fields of their images, such as the video, so they come from the file."""
    ann_file = _registered_ann_file(dataset_name)
    if not ann_file or not str(ann_file).endswith('.json'):
        return {}
    with get_local_path(ann_file) as path:
        return read_image_records(path)


def _registered_ann_file(dataset_name: str | None) -> str | None:
    """MMPose's datasets leave it in the message hub for their metric."""
    return MessageHub.get_current_instance().get_info(f'{dataset_name}_ann_file')
