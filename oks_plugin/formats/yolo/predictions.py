"""Ultralytics' `predictions.json`, and the `.txt` files of `save_txt`."""

from __future__ import annotations

from collections import Counter
from dataclasses import replace
from itertools import compress
from pathlib import Path
from typing import Any, Sequence

import numpy as np

from ...structures.file_names import as_unicode, find_images, plain_stem, split_path, without_suffix
from ...structures.findings import Finding, InputError, option, quote_first
from ...structures.instances import positions
from ...structures.limits import MAX_KEYPOINTS
from ...structures.predictions import Predictions
from ...structures.sources import AnnotationFile, Coverage, PredictionFile
from ..coco.results import expected_keypoints, read_records
from ..files import is_path
from ..input_options import InputOptions
from ..photos import photo_names, read_header
from .labels import NAME, repeated_lines
from .lines import BOX_COLUMNS, Lines

_DRAWN_FROM = 0.5
_LONGEST_LINE = BOX_COLUMNS + 3 * MAX_KEYPOINTS + 2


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
    if not is_text:
        _refuse_shared_stems(poses, annotation_file)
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
    poses = replace(poses, catalogue=replace(poses.catalogue, category_ids=ids))
    return replace(file, predictions=poses, covers=_unless_skipped(poses, annotation_file))


def text_files(folder: Path) -> list[Path]:
    """The files of `save_txt` lie in a run's folder, or in its `labels`."""
    folder = folder / 'labels' if (folder / 'labels').is_dir() else folder
    return [file for file in sorted(folder.glob('[!.]*.txt')) if file.name != 'classes.txt']


def _unless_skipped(poses: Predictions, annotation_file: AnnotationFile) -> Coverage | None:
    """A validation passes over the photos whose labels it rejects. A prediction reads no labels."""
    skipped, names = annotation_file.skipped, annotation_file.annotations.catalogue.file_names
    if skipped is None or skipped[annotation_file.annotations.image].all():
        return None
    images = find_images(poses.catalogue.image_ids, names)
    is_validation = not skipped[images[images >= 0]].any()
    return Coverage(~skipped, 'photo', 'that Ultralytics skipped') if is_validation else None


def _refuse_shared_stems(poses: Predictions, annotation_file: AnnotationFile) -> None:
    names = annotation_file.annotations.catalogue.file_names
    uses = Counter(plain_stem(split_path(name)[-1]) for name in names)
    if shared := [each for each in poses.catalogue.image_ids if uses[str(each)] > 1]:
        raise InputError(
            f'Several photos are called {quote_first(shared)}, and `predictions.json` lacks '
            'their folders. Validate with `save_txt=True save_conf=True`, and give its `labels`.'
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
    files = text_files(path) if path.is_dir() else [path]
    if not files:
        raise InputError(
            f'{path} has no `predictions.json` and no .txt files of predictions. Validate with '
            "`save_json=True`, and give the run's folder."
        )
    stems = [as_unicode(file.stem) for file in files]
    names, sizes = _photos_of(stems, path, annotation_file, options)
    count = expected_keypoints(annotation_file, options) or _keypoints_in(files)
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
        [names[file] for file in lines.file],
        list(map(int, lines.values[:, 0])),
        keypoints[..., 0],
        keypoints[..., 1],
        confidence=confidence,
        score=score if is_scored else confidence.mean(axis=1),
        box=box,
    )
    description = 'YOLO text'
    if not is_scored:
        description += ' without scores'
    findings = repeated_lines(lines) + _on_zeroed(poses)
    return PredictionFile(
        str(path),
        poses,
        description,
        findings,
        names_images=True,
        has_scores=is_scored,
        has_keypoint_scores=width == 3,
    )


def _photos_of(
    stems: list[str], path: Path, annotation_file: AnnotationFile | None, options: InputOptions
) -> tuple[list[str], np.ndarray]:
    """The name of each text file's photo, and (files, 2) its size."""
    if annotation_file is not None:
        catalogue, source = annotation_file.annotations.catalogue, annotation_file.name
        names, images = catalogue.file_names, _find_photos(stems, catalogue.file_names)
        sizes = catalogue.image_sizes[images]
        fix = f'Use the labels of the same photos; for another YOLO split, pass {option("split")}.'
    elif source := options.photos or '':
        names = photo_names(Path(source))
        images, fix = _find_photos(stems, names), 'Give the folder of the same photos.'
        sizes = np.array(
            [read_header(Path(source, names[i])).upright if i >= 0 else (0, 0) for i in images]
        )
    else:
        raise InputError(
            f"{path} is in fractions of the photos' sizes. Use `predictions.json`; or in a diff, "
            f'give their folder as {option("images")}.'
        )
    is_unknown = (images < 0) | np.isnan(sizes).any(axis=1)
    if is_unknown.any():
        unknown = quote_first(compress(stems, is_unknown))
        raise InputError(f'{source} has no image with a known size for {unknown} in {path}. {fix}')
    return [names[i] for i in images], sizes


def _keypoints_in(files: list[Path]) -> int:
    """The count is the one, with 2 or 3 numbers each, that puts most keypoints in their box."""
    lines = next(
        filter(len, (Lines.read([f], _LONGEST_LINE).values for f in files)), np.zeros((0, 0))
    )
    length = int(np.sum(~np.isnan(lines[:1])))

    def share_inside(width: int) -> float:
        count = (length - BOX_COLUMNS) // width
        numbers = lines[:, BOX_COLUMNS : BOX_COLUMNS + count * width].reshape(
            len(lines), count, width
        )
        points = numbers[..., :2]
        return float(
            np.mean((abs(points - lines[:, None, 1:3]) < 0.6 * lines[:, None, 3:5]) | (points == 0))
        )

    if length < BOX_COLUMNS + 3:
        return 1
    return (length - BOX_COLUMNS) // (2 if share_inside(2) > share_inside(3) else 3)


def _find_photos(stems: list[str], file_names: Sequence[str]) -> np.ndarray:
    """A validation joins a photo's folders and stem with `_`, and a prediction takes the stem."""
    joined = positions(stems, ['_'.join(split_path(without_suffix(name))) for name in file_names])
    return np.where(joined >= 0, joined, find_images(stems, file_names))


def _on_zeroed(poses: Predictions) -> list[Finding]:
    is_zeroed = (poses.points == 0) & (poses.confidence < _DRAWN_FROM)
    if not is_zeroed.any() or np.any(~is_zeroed & (poses.confidence < _DRAWN_FROM)):
        return []
    message = (
        f'Every keypoint that scores under {_DRAWN_FROM} is at 0, 0 ({is_zeroed.mean():.0%} of '
        'all), as some releases of Ultralytics write them with `save_txt`. They count as misses. '
        'Validate with `save_json=True`, and give its `predictions.json`, which has them right.'
    )
    return [Finding('warning', 'keypoints-zeroed', message)]


def _layout(length: int, count: int) -> tuple[int, int]:
    """The numbers of a keypoint, or 0, and how many follow them: a score, a track's id or both."""
    layouts = [(width, length - BOX_COLUMNS - width * count) for width in (3, 2)]
    return next(((width, extra) for width, extra in layouts if 0 <= extra <= 2), (0, 0))
