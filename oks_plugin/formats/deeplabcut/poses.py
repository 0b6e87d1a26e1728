"""DeepLabCut's tables as labels and predictions."""

from __future__ import annotations

from collections import Counter
from dataclasses import replace
from pathlib import Path

import numpy as np

from ...model import geometry
from ...model.annotations import Annotations
from ...model.file_names import find_images
from ...model.findings import Finding, InputError, quote_first
from ...model.instances import Catalogue
from ...model.predictions import Predictions
from ...model.skeleton import Skeleton
from ...model.sources import NAMED_SPLITS, AnnotationFile, Conventions, PredictionFile
from ..files import FilePath
from ..input_options import InputOptions
from .sheet import Sheet
from .split import find_split, project_folder, read_split
from .video import on_labelled_frames, video_name

_SIGMA = 0.1
_AREA = "that of the labelled points' box, or the median for fewer than three points"


def read_annotations(source: FilePath, options: InputOptions) -> AnnotationFile:
    path = Path(source)
    sheet = Sheet.read(path)
    if sheet.has_likelihood and not path.name.startswith('CollectedData'):
        raise InputError(f'{path} holds predictions. Give the CollectedData file first, then this.')
    if repeated := [row for row, uses in Counter(sheet.rows).items() if uses > 1]:
        raise InputError(
            f'{path} has several rows for {quote_first(repeated)}. Keep one for each image.'
        )
    fields = dict(video=np.array([video_name(row) or None for row in sheet.rows], object))
    row, individual = sheet.instances()
    if options.split not in (None, *NAMED_SPLITS):
        is_labelled = np.isin(np.arange(len(sheet.rows)), row)
        fields['split'] = read_split(Path(str(options.split)), sheet.rows, is_labelled)

    owners = [sheet.individuals[i] for i in individual]
    ids = [f'{sheet.rows[i]}:{owner}' if owner else sheet.rows[i] for i, owner in zip(row, owners)]
    annotations = Annotations.build(
        Catalogue.of_images(sheet.rows, sheet.rows, fields=fields),
        row,
        sheet.values[row, individual, :, :2],
        ids=np.array(ids, object),
        fields=dict(individual=np.array(owners, object)) if any(owners) else {},
    )
    area = geometry.area_of_boxes(annotations.box)
    is_sized = (annotations.labelled_count >= 3) & (area > 0)
    # With one or two body parts, the box's longer side is all that tells a size.
    sizes = (
        area[is_sized] if is_sized.any() else annotations.box[:, 2:].max(axis=1, initial=10) ** 2
    )
    annotations = replace(
        annotations, area=np.where(is_sized, area, np.median(sizes) if len(sizes) else 0)
    )

    is_single = len(sheet.individuals) == 1
    conventions = Conventions(
        'DeepLabCut',
        _AREA,
        max(20, len(sheet.individuals)),
        measures_pixels=True,
        pairs_by_image=is_single,
        holds_training_frames=True,
    )
    skeleton = Skeleton.named(sheet.parts).with_default_sigmas(_SIGMA, "DeepLabCut's default")
    return AnnotationFile(
        str(path), annotations, skeleton, conventions, photos=project_folder(path)
    )


def read_predictions(
    source: FilePath, annotation_file: AnnotationFile | None, options: InputOptions
) -> PredictionFile:
    path = Path(source)
    sheet = Sheet.read(path)
    row, individual = sheet.instances()
    values = sheet.values[row, individual]
    images = np.array(sheet.rows, object)[row]
    # DeepLabCut 3 fills the places of animals that it did not find with -1.
    is_found = np.isfinite(values[..., :2]).all(axis=2) & (values != -1).any(axis=2)
    confidence = np.nan_to_num(values[..., 2], nan=1.0) * is_found
    points = np.where(is_found[..., None], values[..., :2], np.nan)
    poses = Predictions.of_points(images.tolist(), points, confidence).without(
        ~is_found.any(axis=1)
    )
    file = PredictionFile(
        str(path), poses, 'DeepLabCut, scored by the mean likelihood', [], sheet.parts, True
    )
    if annotation_file is None:
        return file
    is_project = annotation_file.conventions.holds_training_frames
    if sheet.is_video:
        file = on_labelled_frames(file, annotation_file, path)
    elif is_project:
        file = replace(file, covers=_videos_with_a_row(sheet, annotation_file))
    if not is_project or 'split' in annotation_file.annotations.catalogue.fields:
        return file
    return _with_split(file, annotation_file, path)


def _videos_with_a_row(sheet: Sheet, annotation_file: AnnotationFile) -> np.ndarray | None:
    """(labelled images,). DeepLabCut writes a row for each image that it ran on, even if empty."""
    names = annotation_file.annotations.catalogue.file_names
    videos = {video_name(names[i]) for i in find_images(sheet.rows, names) if i >= 0}
    return np.array([video_name(name) in videos for name in names]) if videos else None


def _with_split(
    file: PredictionFile, annotation_file: AnnotationFile, path: Path
) -> PredictionFile:
    annotations = annotation_file.annotations
    rows = annotations.catalogue.file_names
    unknown = 'Training and test frames are not told apart, which flatters the model.'
    found = None
    try:
        if found := find_split(Path(annotation_file.name), path):
            split = read_split(found, rows, np.isin(np.arange(len(rows)), annotations.image))
            return replace(file, split=split)
        fix = "Give `split=...` the shuffle's Documentation_data pickle."
        finding = Finding('note', 'split-unknown', f'{unknown} {fix}')
    except InputError as error:
        reason = (
            str(error).replace(str(found), found.name)
            if found
            else f'{error} Give one as `split=...`.'
        )
        finding = Finding('warning', 'split-unusable', f'{unknown} {reason}')
    return replace(file, findings=[*file.findings, finding])
