"""Every format that is read, and which of them a source is in."""

from __future__ import annotations

import os
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Callable

from ..structures.annotations import Annotations
from ..structures.findings import InputError, option
from ..structures.predictions import Predictions
from ..structures.run_settings import Boxes
from ..structures.sources import AnnotationFile, PredictionFile, Tool
from . import alphapose, arrays, deeplabcut, mmpose_dump, mmpose_inference, openpose, sleap, yolo
from .coco import annotations as coco_annotations
from .coco import results as coco_results
from .deeplabcut import lightning
from .deeplabcut.project import Project
from .deeplabcut.split import split_files
from .files import is_path, reading_as
from .input_options import InputOptions
from .recognition import likely_labels, likely_predictions, one_of, refuse_lookalike, result_of_run
from .reports import diagnosis_files
from .yolo.dataset import descriptions_in, label_path, read_dataset


@dataclass(frozen=True)
class Format:
    """`tool` and `boxes` are what the format alone tells of the model."""

    recognises: Callable[[Path], bool]
    read_annotations: Callable[[Any, InputOptions], AnnotationFile] | None
    read_predictions: Callable[[Any, AnnotationFile | None, InputOptions], PredictionFile]
    tool: Tool | None = None
    boxes: Boxes | None = None


# The first that recognises a path reads it.
FORMATS = dict(
    sleap=Format(sleap.recognises, sleap.read_annotations, sleap.read_predictions, 'sleap'),
    deeplabcut=Format(
        deeplabcut.recognises, deeplabcut.read_annotations, deeplabcut.read_predictions
    ),
    mmpose=Format(mmpose_dump.recognises, None, mmpose_dump.read_predictions, 'mmpose'),
    inferencer=Format(
        mmpose_inference.recognises, None, mmpose_inference.read_predictions, 'mmpose'
    ),
    openpose=Format(openpose.recognises, None, openpose.read_predictions),
    alphapose=Format(
        alphapose.recognises, None, alphapose.read_predictions, 'alphapose', 'detected'
    ),
    yolo=Format(yolo.recognises, yolo.read_annotations, yolo.read_predictions, 'yolo', 'none'),
    coco=Format(
        lambda path: not path.is_dir(),
        coco_annotations.read_annotations,
        coco_results.read_predictions,
    ),
)


def read_annotations(source: Any, options: InputOptions) -> AnnotationFile:
    if isinstance(source, AnnotationFile):
        return source
    if isinstance(source, Annotations):
        return arrays.read_annotations(source)
    stated = options.format if options.format and FORMATS[options.format].read_annotations else None
    source = _labels_meant_by(source)
    name = _detect_format(source, stated)
    if (read := FORMATS[name].read_annotations) is None:
        raise InputError(
            f'{source} holds predictions ({name}), where labels were expected. Check the order of '
            'the arguments: annotations first, then predictions.'
        )
    if options.split and name == 'coco':
        raise InputError(
            '`split` is for YOLO, DeepLabCut and SLEAP. For other labels, use `slice_by`.'
        )
    return read(source, options)


def open_predictions(source: Any, options: InputOptions, labels: Any = None) -> Any:
    """COCO results as `ResultRecords`, and others as they are. `read_predictions` takes both."""
    if isinstance(source, (Predictions, PredictionFile)):
        return source
    if is_path(source) and is_path(labels) and lightning.is_model_folder(Path(source)):
        source = lightning.predictions_for(Path(labels), Path(source)) or source
    source = _predictions_meant_by(source)
    is_coco = _detect_format(source, options.prediction_format or options.format) == 'coco'
    return coco_results.ResultRecords.decode(source) if is_coco else source


def read_predictions(
    source: Any, annotation_file: AnnotationFile | None, options: InputOptions
) -> PredictionFile:
    if isinstance(source, PredictionFile):
        return source
    if isinstance(source, Predictions):
        return arrays.read_predictions(source)
    source = _predictions_meant_by(source)
    name = _detect_format(source, options.prediction_format or options.format)
    # Ultralytics' JSON looks like COCO's, but counts categories in its own way.
    if (
        name == 'coco'
        and annotation_file
        and annotation_file.conventions.format == yolo.NAME
        and not options.prediction_format
    ):
        name = 'yolo'
    file = FORMATS[name].read_predictions(source, annotation_file, options)
    return replace(
        file, tool=file.tool or FORMATS[name].tool, boxes=file.boxes or FORMATS[name].boxes
    )


def read_unlabelled(source: Any, options: InputOptions) -> PredictionFile:
    """Predictions that have to tell by themselves whether they are of the whole body."""
    opened = open_predictions(source, options)
    if isinstance(opened, coco_results.ResultRecords):
        if opened.rows is None:
            raise InputError(
                f'{opened.name} is a JSON object, like a file of labels. Give two files of '
                'predictions; `oks-plugin diagnose` holds one against labels.'
            )
        options = replace(options, iou_type='keypoints_wholebody' if opened.are_wholebody else None)
    return read_predictions(opened, None, options)


def predictions_beside(labels: Any) -> Any:
    """DeepLabCut's project and SLEAP's model folder hold the predictions beside the labels."""
    if is_path(labels):
        path = Path(labels)
        if project := Project.at(path):
            return project.root
        if path.is_dir() and sleap.recognises(path):
            return labels
        if path.suffix == '.csv' and lightning.is_model_folder(path.parent):
            return path.parent
    raise InputError(
        'Give the predictions after the labels. Only a DeepLabCut project or the folder of a SLEAP '
        f'model holds both. To run a model instead, give {option("model")}.'
    )


def files_read_with(source: str, split: str | None) -> list[str]:
    """The files that a folder, a YOLO description or DeepLabCut's labels stand for."""
    path = Path(source)
    files = list(diagnosis_files(path).values())
    # Reading them for the work will say what is wrong.
    with suppress(InputError):
        files += split_files(path) if deeplabcut.recognises(path) else []
        if project := Project.at(path) or Project.around(path):
            files += project.files
    if path.is_dir():
        files += [*path.glob('*.slp'), *yolo.text_files(path)]
        with suppress(InputError):
            files += [*openpose.files_in(path), *mmpose_inference.files_in(path)]
        for meant_by in (_labels_meant_by, _predictions_meant_by):
            with suppress(InputError):
                files.append(meant_by(path))
    with suppress(InputError):
        is_yaml = path.suffix.lower() in ('.yaml', '.yml')
        for description in [path] if is_yaml else descriptions_in(path):
            files.append(description)
            _, photos, lists = read_dataset(description, split)
            files += [*lists, *photos, *map(label_path, photos)]
    return list(map(str, files))


def _labels_meant_by(source: Any) -> Any:
    """A folder that is of no format stands for the one file of labels in it."""
    if not (is_path(source) and os.path.isdir(source)):
        return source
    folder = Path(source)
    if deeplabcut.recognises(folder) or sleap.recognises(folder) or descriptions_in(folder):
        return source
    found = likely_labels(folder)
    return one_of(found, folder, 'labels') if found else source


def _predictions_meant_by(source: Any) -> Any:
    """A run's own result comes before all else in its folder."""
    if not (is_path(source) and os.path.isdir(source)):
        return source
    folder = Path(source)
    if result := result_of_run(folder):
        return result
    if any(each.recognises(folder) for each in FORMATS.values()):
        return source
    found = likely_predictions(folder)
    return one_of(found, folder, 'predictions') if found else source


def _detect_format(source: Any, stated: str | None) -> str:
    if isinstance(source, (Annotations, Predictions)):
        raise InputError('Check the order of the arguments: annotations first, then predictions.')
    if not is_path(source):
        if stated not in (None, 'coco', 'alphapose'):
            raise InputError(f'The format {stated!r} is read from a path, and not from memory.')
        return stated or 'coco'
    with reading_as('input', source, (OSError, ValueError)):
        os.stat(source)
        if stated is None:
            refuse_lookalike(Path(source))
        recognised = (name for name, each in FORMATS.items() if each.recognises(Path(source)))
        if name := stated or next(recognised, None):
            return name
    raise InputError(
        f'{source} holds no labels or predictions that are read. Give the file, or the folder of a '
        "YOLO dataset or run, a DeepLabCut project, a SLEAP model, OpenPose or MMPose's "
        'inferencer. Ultralytics saves predictions only with `save_json=True`.'
    )
