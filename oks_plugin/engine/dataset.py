"""The metric's ground truth: from a file, from MMPose's dataset, or from the samples."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Any, Mapping, Sequence

from mmengine.fileio import get_local_path
from mmengine.logging import MessageHub

from ..checks.skeleton import check_counts, check_order, check_sigmas
from ..formats.coco.annotations import AnnotationFile, read_annotations
from ..formats.metainfo import skeleton_of_dataset
from ..formats.samples import Sample
from ..model.findings import Finding, InputError, refuse_errors
from ..model.protocol import WHOLEBODY_KEYPOINTS, Protocol
from ..model.skeleton import Sigmas, Skeleton
from ..workflows.inputs import GroundTruth
from .converters import Converter


@dataclass
class Dataset:
    """Gathers what is known about the dataset, and refuses a fault as soon as it shows.

    Attributes:
        predicted_count: The keypoints of a prediction, if `pred_converter` tells.
        truth: None until `describe` is called, and if the annotations come with the samples.
    """

    protocol: Protocol
    sigmas: Sigmas | None
    converter: Converter | None
    predicted_count: int | None
    needs_annotations: bool
    truth: GroundTruth | None = None
    _skeleton: Skeleton | None = None
    _file: AnnotationFile | None = None
    _on_sigmas: list[Finding] = field(default_factory=list)

    @property
    def skeleton(self) -> Skeleton:
        if self._skeleton is None:
            raise InputError("Set the metric's `dataset_meta` first, as MMEngine's loops do.")
        return self._skeleton

    def read(self, ann_file: str | None) -> None:
        if ann_file is None or not self.needs_annotations:
            return
        with get_local_path(ann_file) as path:
            self._file = read_annotations(path, self.protocol, name=str(ann_file))
        refuse_errors(self._file.findings)

    def describe(self, meta: Mapping[str, Any]) -> None:
        """Take in `dataset_meta`, which MMEngine sets before the first batch."""
        name = meta.get('dataset_name')
        skeleton = skeleton_of_dataset(meta, self._file.keypoint_names if self._file else ())
        self._on_sigmas = check_sigmas(skeleton) if self.sigmas is None else []
        if self.converter:
            skeleton = self.converter.skeleton(skeleton)
        self._skeleton = skeleton = skeleton.with_sigmas(self.sigmas)
        self._on_sigmas += [] if self.sigmas is None else check_sigmas(skeleton)

        assumed = self.protocol
        if len(skeleton) == WHOLEBODY_KEYPOINTS and not self.converter:
            self.protocol = assumed.for_dataset(name)
        if self._file is None:
            self.read(MessageHub.get_current_instance().get_info(f'{name}_ann_file'))
        elif self.protocol != assumed:
            self.read(self._file.name)
        if self._file is None:
            counts = check_counts(skeleton, self.protocol, None, self.predicted_count)
            refuse_errors(self._on_sigmas + counts)
        else:
            self.truth = self.checked(self._file)
        self.protocol.keypoint_groups(skeleton)

    def checked(self, file: AnnotationFile) -> GroundTruth:
        skeleton = self.skeleton
        truth = self.converter.annotations(file.annotations) if self.converter else file.annotations
        counts = check_counts(skeleton, self.protocol, truth.keypoint_count, self.predicted_count)
        findings = file.findings + self._on_sigmas + counts
        findings += [] if self.converter else check_order(skeleton, file.keypoint_names)
        refuse_errors(findings)
        return GroundTruth(file.name, truth, skeleton, self.protocol, findings)


def coco_of_samples(samples: Sequence[Sample], meta: Mapping[str, Any]) -> dict[str, Any]:
    """The annotation file that the samples' `raw_ann_info` make up."""
    images: dict[Any, Sample] = {}
    annotations: list[Sample] = []
    for sample in samples:
        if 'raw_ann_info' not in sample:
            raise InputError(
                'The samples carry no annotations (`raw_ann_info`), as with detector boxes. '
                'Set `ann_file` in the evaluator.'
            )
        height, width = sample.get('ori_shape', (None, None))[:2]
        image = dict(id=sample['img_id'], width=width, height=height)
        if 'crowd_index' in sample:
            image.update(crowdIndex=sample['crowd_index'])
        images[sample['img_id']] = image
        raw = sample['raw_ann_info']
        annotations += filter(None, raw if isinstance(raw, list) else [raw])
    used = dict.fromkeys(annotation.get('category_id', 1) for annotation in annotations)
    categories = meta.get('CLASSES') or [dict(id=category_id) for category_id in used]
    return dict(images=list(images.values()), annotations=annotations, categories=categories)
