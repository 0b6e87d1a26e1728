"""A YOLO dataset's labels."""

from __future__ import annotations

import os
from dataclasses import replace
from pathlib import Path
from typing import Any, Collection, Mapping, Sequence

import msgspec
import numpy as np

from ...structures.annotations import Annotations
from ...structures.file_names import as_unicode
from ...structures.findings import Finding, InputError, format_count, quote_first
from ...structures.geometry import AREA_PER_BOX
from ...structures.instances import Catalogue, positions
from ...structures.limits import refuse_too_many_keypoints
from ...structures.skeleton import COCO_PERSON, Skeleton
from ...structures.sources import AnnotationFile, Conventions
from ..files import FilePath
from ..input_options import InputOptions
from ..photos import read_header
from ..recognition import one_of
from .dataset import Description, descriptions_in, label_path, read_dataset
from .flips import with_flips
from .lines import BOX_COLUMNS, Lines

NAME = 'YOLO'
_AREA = f'{AREA_PER_BOX} x w x h of the box'
_OTHER_RULE = "This is COCO's AP. Ultralytics' own mAP follows another rule, and differs."

_UNLABEL = {
    2: 'do not let Ultralytics train on them: add a third number to `kpt_shape` and to each '
    ' keypoint: 0 for those without a position, and 2 for the others',
    3: 'write 0 as their third number',
}


def read_annotations(source: FilePath, options: InputOptions) -> AnnotationFile:
    path = _description_at(Path(source))
    description, photos, _ = read_dataset(path, options.split)
    return _read(path, description, photos, _training_photos(path, options.split))


def of_loaded_dataset(
    data: Mapping[str, Any],
    photos: Sequence[str],
    trained: Sequence[str] | None,
    split: str,
    classes: Any,
    single_cls: bool,
) -> AnnotationFile:
    """Read the labels of the very photos that Ultralytics has loaded, with its arguments."""
    path, description = Path(data['yaml_file']), msgspec.convert(data, Description, strict=False)
    others = _training_photos(path, split) if trained is None else set(map(Path, trained))
    file = _read(path, description, sorted(map(Path, photos)), others)
    labels = file.annotations
    if classes is not None:
        labels = labels.take(
            np.isin(np.take(labels.catalogue.category_ids, labels.category), classes)
        )
    # The callbacks give Ultralytics' own figure, with a word on why it differs.
    findings = [each for each in file.findings if each.code != 'convention']
    if single_cls:
        return replace(
            file, annotations=labels.without_categories(), findings=findings, left_out=()
        )
    return replace(file, annotations=labels, findings=findings)


def _read(
    path: Path, description: Description, photos: list[Path], trained: Collection[Path]
) -> AnnotationFile:
    (count, width), classes = description.kpt_shape, description.classes
    refuse_too_many_keypoints(count, str(path))
    files = [label_path(photo) for photo in photos]
    if not any(file.exists() for file in files):
        raise InputError(f'No photo has a label file such as {files[0]}. Copy the labels too.')

    columns = BOX_COLUMNS + count * width
    lines = Lines.read(files, columns)
    lines.refuse(
        (lines.lengths != columns) & (lines.lengths != BOX_COLUMNS),
        f'has {{}} numbers, but `kpt_shape` {[count, width]} needs {columns}. Correct one of them.',
    )
    category = positions(lines.values[:, 0].tolist(), list(classes))
    lines.refuse(
        category < 0, f'has a class that is not among the `names` of {path}. Add it there.'
    )

    folder = Path(os.path.commonpath([photo.parent for photo in photos]))
    names = [as_unicode(photo.relative_to(folder).as_posix()) for photo in photos]
    catalogue = Catalogue.of_images(
        _image_ids(photos, names),
        names,
        category_ids=list(classes),
        category_names=list(classes.values()),
        image_sizes=np.array([read_header(photo).upright for photo in photos], float),
        fields=dict(folder=np.array([os.path.dirname(name) or None for name in names])),
    )
    box, keypoints = lines.in_pixels(catalogue.image_sizes, count, width)
    points = keypoints[..., :2]
    # Without a third number, Ultralytics takes every point for visible that is not negative.
    visibility = keypoints[..., 2] if width == 3 else 2.0 * (points >= 0).all(axis=2)
    ids = [
        f'{catalogue.image_ids[file]}:{number}' for file, number in zip(lines.file, lines.number)
    ]
    annotations = Annotations.build(
        catalogue,
        lines.file,
        points,
        box,
        category=category,
        visibility=np.nan_to_num(visibility),
        ids=np.array(ids, object),
    )

    with_keypoints = set(category[~annotations.ignored].tolist())
    boxes_only = set(category.tolist()) - with_keypoints
    left_out = [key for i, key in enumerate(classes) if i in boxes_only]
    skeleton = _skeleton(description, [k for i, k in enumerate(classes) if i in with_keypoints])
    findings = [Finding('note', 'convention', _OTHER_RULE), *repeated_lines(lines)]
    if description.flip_idx:
        skeleton, on_flips = with_flips(skeleton, description.flip_idx)
        findings += on_flips
    faults = _skipped_by_ultralytics(lines, width)
    for fault, is_skipped in faults.items():
        findings += _on_skipped(fault, [files[i].name for i in np.flatnonzero(is_skipped)])
    skipped = np.any(list(faults.values()), axis=0)
    findings += _on_training_photos(trained, photos)
    return AnnotationFile(
        str(path),
        annotations,
        skeleton,
        Conventions(
            NAME,
            _AREA,
            annotations.max_dets_needed,
            how_to_unlabel=_UNLABEL[width],
            sigmas_setting='`kpt_oks_sigmas` in data.yaml',
            box_layout="the centre, width and height, as fractions of the photo's size",
        ),
        findings,
        left_out=left_out,
        photos=folder,
        skipped=skipped if skipped.any() else None,
    )


def repeated_lines(lines: Lines) -> list[Finding]:
    message = (
        f'{format_count(lines.repeats, "line")} repeated in the same file, as when a second run '
        f'appends to it, were left out (in {lines.files[0].parent.name if lines.files else ""}).'
    )
    return [Finding('note', 'lines-repeated', message)] if lines.repeats else []


def _skipped_by_ultralytics(lines: Lines, width: int) -> dict[str, np.ndarray]:
    """Mark the (files,) with each fault that its `verify_image_label` rejects."""
    values = lines.values.astype(np.float32)
    furthest = np.fmax(values[:, BOX_COLUMNS::width], values[:, BOX_COLUMNS + 1 :: width])
    is_outside = (furthest > np.float32(1.01)).any(axis=1)
    is_negative = (values < np.float32(-0.01)).any(axis=1) | (values[:, 3:5] < 0).any(axis=1)
    faults = {
        'a keypoint above 1.01 or a value below -0.01 in {}. Write 0 for all numbers of a keypoint '
        'that is outside its photo': is_outside | is_negative,
        'a line with only a box in {}. Write 0 for all numbers of its keypoints': (
            lines.lengths == BOX_COLUMNS
        ),
    }
    return {
        fault: np.bincount(lines.file, at, len(lines.files)) > 0 for fault, at in faults.items()
    }


def _on_skipped(fault: str, files: list[str]) -> list[Finding]:
    count = format_count(len(files), 'photo')
    message = f'Ultralytics skips {count} as corrupt, for {fault.format(quote_first(files))}.'
    return [Finding('warning', 'photos-skipped', message, files)] if files else []


def _training_photos(path: Path, split: str | None) -> set[Path]:
    try:
        return set(read_dataset(path, 'train')[1]) if split != 'train' else set()
    except InputError:  # The training photos need not be on this machine.
        return set()


def _on_training_photos(trained: Collection[Path], photos: list[Path]) -> list[Finding]:
    shared = [photo.name for photo in photos if photo in trained]
    message = (
        f'`train` has {len(shared):,} of these {format_count(len(photos), "photo")} too, such as '
        f'{quote_first(shared, 3)}, which flatters the model. Keep each photo in one of the two.'
    )
    return [Finding('warning', 'training-images', message, shared)] if shared else []


def _description_at(path: Path) -> Path:
    found = descriptions_in(path) if path.is_dir() else [path]
    if path.suffix.lower() == '.txt' or not found:
        raise InputError(
            f"{path} is not a YOLO data.yaml, nor a folder with one. Give the dataset's own."
        )
    return one_of(found, path, 'labels')


def _image_ids(photos: list[Path], names: list[str]) -> list:
    """File stems as Ultralytics writes them, unless two are alike."""
    stems = [
        int(photo.stem) if photo.stem.isdecimal() else as_unicode(photo.stem) for photo in photos
    ]
    return stems if len(set(stems)) == len(stems) else names


def _skeleton(description: Description, in_use: list[int]) -> Skeleton:
    (count, _), flips, names = description.kpt_shape, description.flip_idx, description.kpt_names
    if isinstance(names, dict):
        keys = [key for each in in_use for key in (each, str(each), description.classes[each])]
        names = next((names[key] for key in keys if key in names), None)
    skeleton = (
        Skeleton.named(list(map(str, names)))
        if names and len(names) == count
        else Skeleton.numbered(count)
    )
    if description.kpt_shape == (len(COCO_PERSON), 3) and not len(skeleton.sigmas):
        if not skeleton.has_names and flips in (None, COCO_PERSON.mirror.tolist()):
            skeleton = COCO_PERSON
        skeleton = skeleton.with_default_sigmas(
            COCO_PERSON.sigmas, 'COCO, as Ultralytics takes them for 17 keypoints'
        )

    if description.kpt_oks_sigmas:
        return replace(
            skeleton, sigmas=np.array(description.kpt_oks_sigmas), source='`kpt_oks_sigmas`'
        )
    if len(skeleton.sigmas):
        return skeleton
    return skeleton.with_default_sigmas(1 / count, f"Ultralytics' default of 1 / {count}")
