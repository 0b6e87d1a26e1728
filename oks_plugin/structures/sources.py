"""What a format's reader returns, and the ground truth that is settled from it."""

from __future__ import annotations

from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Callable, Literal, Mapping, NamedTuple, Sequence

import numpy as np

from .annotations import Annotations
from .file_names import base_name
from .findings import Finding
from .instances import Id
from .predictions import Predictions
from .protocol import COCO_MAX_DETS, Protocol
from .run_settings import Boxes, RunSettings, TunedOn
from .skeleton import Skeleton
from .units import Units

# What messages call an input that has no path.
ANNOTATIONS_IN_MEMORY, PREDICTIONS_IN_MEMORY = 'the annotations', 'the predictions'
FILE_ORDER = '(place in the file)'
TRAIN, VALIDATION, TEST, ALL = NAMED_SPLITS = 'train', 'validation', 'test', 'all'
PARTS_OF_A_SPLIT = TRAIN, VALIDATION, TEST
Tool = Literal['mmpose', 'yolo', 'deeplabcut', 'lightning', 'sleap', 'alphapose', 'openpose']
# Which poses and labels the error in pixels is taken between: those that are associated; also
# those left over that are at all alike; or an image's best pose and its one label, however far off.
PixelPairing = Literal['associated', 'alike', 'image']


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
        split_source: If the labels may hold training frames too, how to tell which they are.
        cutoff: The keypoint score from which the tool draws a point, if it saves the others too.
        applies_cutoff: Whether that is the user's own choice, and so stands for the option.
        lists_all_images: If not, poses on other images are on background, and no fault.
        how_to_unlabel: What to do about keypoints that have a label but no position.
        sigmas_setting: Where the tool itself takes sigmas from, if it does.
        box_layout: How its boxes are written.
    """

    format: str
    area: str = ''
    max_dets: int = COCO_MAX_DETS
    measures_pixels: bool = False
    pixel_pairing: PixelPairing = 'associated'
    split_source: str = ''
    cutoff: float | None = None
    applies_cutoff: bool = False
    lists_all_images: bool = True
    how_to_unlabel: str = 'mark them as not labelled'
    sigmas_setting: str = ''
    box_layout: str = 'x, y, w, h in pixels'


class Fields(NamedTuple):
    """Every field with few values, as a column of text. `FILE_ORDER` is each image's place."""

    of_images: Mapping[str, np.ndarray] = {}
    of_annotations: Mapping[str, np.ndarray] = {}


# It gives the fields of any of a file's annotations, which are read only if they are asked for.
FieldReader = Callable[[Annotations], Fields]


def no_fields(annotations: Annotations) -> Fields:
    return Fields()


@dataclass(frozen=True, eq=False)
class AnnotationFile:
    """Annotations in the order of their source.

    Attributes:
        findings: On what could not be put into the arrays.
        field_names: Those that could be sliced by, beside the ones that the annotations hold.
        left_out: The categories that are not evaluated. Their predictions are not either.
        photos: The folder that file names start from, if the format tells.
        skipped: (images,), those that the labels' own tool passes over, if there are any.
        video_paths: The full path of each video, by the name that its frames start with.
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
    skipped: np.ndarray | None = None
    video_paths: Mapping[str, str] = field(default_factory=dict)
    fields: FieldReader = no_fields

    @property
    def file_name(self) -> str | None:
        return None if self.name == ANNOTATIONS_IN_MEMORY else base_name(self.name)


class Coverage(NamedTuple):
    """A mask of the labels' images that a model ran on, and what to call one of the `others`."""

    images: np.ndarray
    others: str = 'labelled frame'
    because: str = 'of videos without predictions'


@dataclass(frozen=True, eq=False)
class PredictionFile:
    """Predictions in a catalogue of their own.

    Attributes:
        description: The format, and what was assumed in reading it.
        keypoint_names: If the format tells them. They are then mapped to the labels' by name.
        names_images: Whether the image ids are known to be file names.
        is_unscored: Whether it is a network's raw output, with box scores for its scores.
        precedes_nms: Whether it is known to be from before NMS, though not from before which.
        has_scores: If not, the mean of its keypoint scores stands in for each pose's score.
        run: The settings of the run that saved it, if it holds them.
        tuned_on: The labels that its post-processing was fitted to, if it holds them.
        covers: None if it is not known, and so taken to be all images.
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
    has_keypoint_scores: bool = True
    has_scores: bool = True
    label_of_keypoint: Sequence[int] = ()
    run: RunSettings | None = None
    tuned_on: TunedOn | None = None
    covers: Coverage | None = None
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

    def on_images(self, chosen: np.ndarray) -> GroundTruth:
        """Keep the images that a mask selects."""
        annotations, units = self.annotations.on_images(chosen), self.units.on_images(chosen)
        return replace(self, annotations=annotations, units=units)
