"""Ultralytics' `predictions.json`, and the `.txt` files of `save_txt`."""

from __future__ import annotations

from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from ...model.file_names import as_unicode, find_images
from ...model.findings import InputError, quote_first
from ...model.predictions import Predictions
from ...model.sources import AnnotationFile, PredictionFile
from ..coco.results import expected_keypoints, read_records
from ..files import is_path
from ..input_options import InputOptions
from .labels import NAME, repeated_lines
from .lines import BOX_COLUMNS, Lines


def read_predictions(
    source: Any, annotation_file: AnnotationFile | None, options: InputOptions
) -> PredictionFile:
    is_text = is_path(source) and (Path(source).is_dir() or Path(source).suffix.lower() == '.txt')
    if is_path(source) and Path(source).suffix.lower() in ('.yaml', '.yml'):
        raise InputError(f'{source} describes labels. Give it first, and the predictions after it.')
    if is_text:
        file = _read_text(Path(source), annotation_file, options)
    else:
        file = read_records(source, annotation_file, options)
        file = replace(file, description='Ultralytics JSON', names_images=True)
    if annotation_file is None:
        return file
    poses = file.predictions
    if is_text and annotation_file.conventions.format != NAME:
        # A class is the position of a category, whatever its id.
        by_class: dict[Any, Any] = dict(
            enumerate(annotation_file.annotations.catalogue.category_ids)
        )
        ids = [by_class.get(each, each) for each in poses.catalogue.category_ids]
    else:
        shift = 0 if is_text else _class_shift(poses, annotation_file)
        ids = [
            each if isinstance(each, str) else each - shift for each in poses.catalogue.category_ids
        ]
    return replace(
        file, predictions=replace(poses, catalogue=replace(poses.catalogue, category_ids=ids))
    )


def _class_shift(poses: Predictions, annotation_file: AnnotationFile) -> int:
    """Older releases write the class, and newer ones add 1. The file does not say which it is."""
    annotations, classes = annotation_file.annotations, poses.catalogue.category_ids
    if 0 in classes or any(isinstance(each, str) for each in classes):
        return 0
    image = find_images(poses.catalogue.image_ids, annotations.catalogue.file_names)[poses.image]
    predicted = set(zip(image.tolist(), np.take(classes, poses.category).tolist()))
    labelled = set(
        zip(
            annotations.image.tolist(),
            np.take(annotations.catalogue.category_ids, annotations.category).tolist(),
        )
    )
    if not set(classes) <= set(annotations.catalogue.category_ids):
        return 1
    return max((1, 0), key=lambda shift: len({(i, c - shift) for i, c in predicted} & labelled))


def _read_text(
    path: Path, annotation_file: AnnotationFile | None, options: InputOptions
) -> PredictionFile:
    folder = path / 'labels' if (path / 'labels').is_dir() else path
    files = sorted(folder.glob('[!.]*.txt')) if path.is_dir() else [path]
    files = [file for file in files if file.name != 'classes.txt']
    if not files:
        raise InputError(
            f'{path} has no .txt files of YOLO and no *_keypoints.json of OpenPose. Give the '
            'folder that holds them, or a result file.'
        )
    if annotation_file is None:
        raise InputError(f"{path} is in fractions of the photos' sizes. Use `predictions.json`.")
    catalogue = annotation_file.annotations.catalogue
    count = expected_keypoints(annotation_file, options)
    stems = [as_unicode(file.stem) for file in files]
    images = find_images(stems, catalogue.file_names)
    sizes = catalogue.image_sizes[images]
    if unknown := [
        stem for stem, i, size in zip(stems, images, sizes) if i < 0 or np.isnan(size).any()
    ]:
        raise InputError(
            f'{annotation_file.name} has no image with a known size for {quote_first(unknown)} in '
            f'{folder}. Use the labels of the same photos; for another YOLO split, pass '
            '`split=...`.'
        )

    lines = Lines.read(files, BOX_COLUMNS + 3 * count + 1)
    length = int(np.bincount(lines.lengths, minlength=1).argmax()) or BOX_COLUMNS + 3 * count
    width, extra = _layout(length, count)
    lines.refuse(
        (lines.lengths != length) | (width == 0),
        f'has {{}} numbers, which is not a class, a box and {count} keypoints like the rest. Check '
        'that the model and the labels have one `kpt_shape`.',
    )
    box, keypoints = lines.in_pixels(sizes, count, width)
    confidence = keypoints[..., 2] if width == 3 else 1.0 * keypoints.any(axis=2)
    score = lines.values[:, BOX_COLUMNS + width * count]
    is_scored = extra > 0 and not np.any(score > 1)  # A lone number above 1 is a track's id.
    lines.refuse(~np.isfinite(lines.values[:, 0]), 'must start with a class.')
    poses = Predictions.build(
        [stems[file] for file in lines.file],
        list(map(int, lines.values[:, 0])),
        keypoints[..., 0],
        keypoints[..., 1],
        confidence=confidence,
        score=score if is_scored else confidence.mean(axis=1),
        box=box,
    )
    description = 'YOLO text'
    if not is_scored:
        description += ' without scores, so scored by the mean keypoint score'
    return PredictionFile(str(path), poses, description, repeated_lines(lines), names_images=True)


def _layout(length: int, count: int) -> tuple[int, int]:
    """The numbers of a keypoint, or 0, and how many follow them: a score, a track's id or both."""
    layouts = [(width, length - BOX_COLUMNS - width * count) for width in (3, 2)]
    return next(((width, extra) for width, extra in layouts if 0 <= extra <= 2), (0, 0))
