"""What a format's reader returns, and the ground truth that is settled from it."""

from __future__ import annotations

from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal, Sequence

import numpy as np

from .annotations import Annotations
from .file_names import base_name
from .findings import Finding
from .instances import Id
from .predictions import Predictions
from .protocol import COCO_MAX_DETS, Protocol
from .run_settings import Boxes, RunSettings
from .skeleton import Skeleton
from .units import Units

# What messages call an input that has no path.
ANNOTATIONS_IN_MEMORY, PREDICTIONS_IN_MEMORY = 'the annotations', 'the predictions'
TRAIN, TEST, ALL = NAMED_SPLITS = 'train', 'test', 'all'
Tool = Literal['mmpose', 'yolo', 'deeplabcut', 'sleap', 'alphapose', 'openpose']


@dataclass(frozen=True, eq=False)
class RawFields:
    """What a file says of each annotation beside its keypoints, for the checks. NaN is absent.

    Attributes:
        bare: Whether it has no keypoints at all.
        boxless: Whether it has no usable box.
        outline: The (4, N) bounds of its segment.
    """

    area: np.ndarray
    labelled_count: np.ndarray
    bare: np.ndarray
    boxless: np.ndarray
    outline: np.ndarray

    @classmethod
    def consistent_with(cls, annotations: Annotations) -> RawFields:
        none = np.zeros(len(annotations), bool)
        return cls(
            annotations.area,
            annotations.labelled_count,
            none,
            none,
            np.full((4, len(annotations)), np.nan),
        )


@dataclass(frozen=True, eq=False)
class Conventions:
    """How the tool that wrote the labels measures a model.

    Attributes:
        format: Its name, for the header.
        area: What scales OKS, in words. Empty if the file states each area.
        measures_pixels: Whether its users go by the error in pixels.
        pairs_by_image: Whether an image's one pose belongs to its one label, however far apart.
        holds_training_frames: Whether one file has both the training and the test frames.
        lists_all_images: If not, poses on other images are on background, and no fault.
    """

    format: str
    area: str = ''
    max_dets: int = COCO_MAX_DETS
    measures_pixels: bool = False
    pairs_by_image: bool = False
    holds_training_frames: bool = False
    lists_all_images: bool = True


@dataclass(frozen=True, eq=False)
class AnnotationFile:
    """Annotations in the order of their source.

    Attributes:
        findings: On what could not be put into the arrays.
        field_names: Those that could be sliced by, beside the ones that the annotations hold.
        left_out: The categories that are not evaluated. Their predictions are not either.
        photos: The folder that file names start from, if the format tells.
    """

    name: str
    annotations: Annotations
    skeleton: Skeleton
    conventions: Conventions
    findings: list[Finding] = field(default_factory=list)
    raw_fields: RawFields | None = None
    field_names: Sequence[str] = ()
    left_out: Sequence[Id] = ()
    photos: Path | None = None

    @property
    def file_name(self) -> str | None:
        return None if self.name == ANNOTATIONS_IN_MEMORY else base_name(self.name)


@dataclass(frozen=True, eq=False)
class PredictionFile:
    """Predictions in a catalogue of their own.

    Attributes:
        description: The format, and what was assumed in reading it.
        keypoint_names: If the format tells them. They are then mapped to the labels' by name.
        names_images: Whether the image ids are known to be file names.
        is_unscored: Whether it is a network's raw output, with box scores for its scores.
        precedes_nms: Whether it is known to be from before NMS, though not from before which.
        run: The settings of the run that saved it, if it holds them.
        covers: (the labels' images,), those of the videos that the model ran on, if that is known.
        split: (the labels' images,), `TRAIN` for those that it was trained on, if that is known.
        tool: The one that made them, if that is known. Likewise `boxes`.
    """

    name: str
    predictions: Predictions
    description: str
    findings: list[Finding] = field(default_factory=list)
    keypoint_names: Sequence[str] = ()
    names_images: bool = False
    is_unscored: bool = False
    precedes_nms: bool = False
    run: RunSettings | None = None
    covers: np.ndarray | None = None
    split: np.ndarray | None = None
    tool: Tool | None = None
    boxes: Boxes | None = None

    @property
    def file_name(self) -> str | None:
        return None if self.name == PREDICTIONS_IN_MEMORY else base_name(self.name)


@dataclass(frozen=True, eq=False)
class GroundTruth:
    """Checked annotations, sorted by group, with the skeleton, protocol and units that apply."""

    file: AnnotationFile
    annotations: Annotations
    skeleton: Skeleton
    protocol: Protocol
    units: Units
    findings: list[Finding]
