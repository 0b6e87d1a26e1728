"""DeepLabCut's tables as labels and predictions."""

from __future__ import annotations

from collections import Counter
from dataclasses import replace
from pathlib import Path

import numpy as np

from ...structures.annotations import Annotations
from ...structures.file_names import find_images
from ...structures.findings import Finding, InputError, format_count, option, quote_first
from ...structures.geometry import areas_with_stand_ins
from ...structures.instances import Catalogue
from ...structures.predictions import LEAST_SCORE, Predictions
from ...structures.skeleton import Skeleton
from ...structures.sources import (
    NAMED_SPLITS,
    AnnotationFile,
    Conventions,
    Coverage,
    PredictionFile,
)
from ..files import FilePath
from ..input_options import InputOptions
from .project import LABELS, Project, usual_cutoff
from .sheet import Sheet
from .split import find_split, read_split
from .video import on_labelled_frames, video_name

NAME = 'DeepLabCut'
_SIGMA = 0.1
_AREA = "that of the labelled points' box, or the median for fewer than three points"


def read_annotations(source: FilePath, options: InputOptions) -> AnnotationFile:
    named = Project.at(Path(source))
    path, *others = named.labels(Path(source)) if named else [Path(source)]
    sheet, findings = _without_fillers(Sheet.joined([Sheet.read(each) for each in (path, *others)]))
    if sheet.has_likelihood and not path.name.startswith(LABELS):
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
    area = areas_with_stand_ins(annotations.box, annotations.labelled_count >= 3, _SIGMA)
    project = named or Project.around(path)
    conventions = Conventions(
        NAME,
        _AREA,
        max(20, len(sheet.individuals)),
        measures_pixels=True,
        pixel_pairing='image' if len(sheet.individuals) == 1 else 'associated',
        split_source=_split_source(),
        cutoff=usual_cutoff(project),
        applies_cutoff=named is not None and named.pcutoff is not None,
    )
    skeleton = Skeleton.named(sheet.parts).with_default_sigmas(_SIGMA, "DeepLabCut's default")
    annotations, photos = replace(annotations, area=area), project.root if project else None
    return AnnotationFile(str(path), annotations, skeleton, conventions, findings, photos=photos)


def read_predictions(
    source: FilePath, annotation_file: AnnotationFile | None, options: InputOptions
) -> PredictionFile:
    project = Project.at(Path(source))
    path = project.predictions(Path(source)) if project else Path(source)
    sheet = Sheet.read(path)
    tool = 'Lightning Pose' if sheet.is_of_lightning else NAME
    file = PredictionFile(
        str(path),
        _poses(sheet),
        f'{tool}, scored by the mean likelihood',
        keypoint_names=sheet.parts,
        names_images=True,
        tool='lightning' if sheet.is_of_lightning else 'deeplabcut',
    )
    if annotation_file is None:
        return file
    is_project = annotation_file.conventions.format == NAME
    if sheet.is_video:
        file = on_labelled_frames(file, annotation_file, path)
    elif is_project:
        file = replace(file, covers=_videos_with_a_row(sheet, annotation_file))
    catalogue = annotation_file.annotations.catalogue
    if not is_project or 'split' in catalogue.fields:
        return file
    if sheet.sets is not None:
        row = find_images(catalogue.file_names, sheet.rows)
        return replace(file, split=np.array([*sheet.sets, None], object)[row])
    return file if sheet.is_of_lightning else _with_split(file, annotation_file, path)


def _without_fillers(sheet: Sheet) -> tuple[Sheet, list[Finding]]:
    """Scripts and spreadsheets write 0 or -1 into the cells of points that have no label."""
    x, y = sheet.values[..., 0], sheet.values[..., 1]
    is_filler = (x == y) & np.isin(x, (0, -1))
    if not is_filler.any():
        return sheet, []
    filler = f'{x[is_filler][0]:.0f}'
    message = (
        f'{format_count(is_filler.sum(), "point")} at exactly {filler}, {filler} are taken as not '
        'labelled. Training takes them for labels in that corner, so empty their cells.'
    )
    values = np.where(is_filler[..., None], np.nan, sheet.values)
    return replace(sheet, values=values), [Finding('warning', 'labels-at-origin', message)]


def _poses(sheet: Sheet) -> Predictions:
    row, individual = sheet.instances()
    values = sheet.values[row, individual]
    points, likelihood = values[..., :2], values[..., 2]
    # DeepLabCut 3 fills the places of what it did not find with -1, and may then scale x and y.
    is_padding = (likelihood < 0) | (np.isnan(likelihood) & (points == -1).all(axis=2))
    is_found = np.isfinite(points).all(axis=2) & ~is_padding
    if len(sheet.individuals) > 1:
        is_found &= np.nan_to_num(values).any(axis=(1, 2))[:, None]  # Empty cells, filled with 0.
    # A point counts in DeepLabCut's error however unlikely it is, even at 0, 0.
    confidence = np.where(is_found, np.nan_to_num(likelihood, nan=1.0).clip(LEAST_SCORE), 0)
    poses = Predictions.of_points(
        [sheet.rows[i] for i in row],
        np.where(is_found[..., None], points, np.nan),
        confidence,
        confidence.sum(axis=1) / is_found.sum(axis=1).clip(1),
    )
    return poses.without(~is_found.any(axis=1))


def _videos_with_a_row(sheet: Sheet, annotation_file: AnnotationFile) -> Coverage | None:
    """DeepLabCut writes a row for each image that it ran on, even if it is empty."""
    names = annotation_file.annotations.catalogue.file_names
    images = find_images(sheet.rows, names)
    videos = {video_name(names[i]) for i in images if i >= 0}
    unknown = {video_name(row) for row, i in zip(sheet.rows, images) if i < 0}
    if len(set(map(video_name, names))) == 1 and (others := unknown - {video_name(names[0]), ''}):
        project = Project.around(Path(annotation_file.name))
        merged = next(map(str, project.merged_labels), '') if project else ''
        raise InputError(
            f'{annotation_file.name} has the labels of one video, and the predictions are of '
            f"{quote_first(sorted(others), 3)} too. Give the project's folder, or its merged labels"
            f'{f": {merged}" if merged else " in `training-datasets`."}'
        )
    return Coverage(np.array([video_name(name) in videos for name in names])) if videos else None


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
        finding = Finding('note', 'split-unknown', f'{unknown} {_split_source()}')
    except InputError as error:
        reason = (
            str(error).replace(str(found), found.name)
            if found
            else f'{error} Give one as {option("split")}.'
        )
        finding = Finding('warning', 'split-unusable', f'{unknown} {reason}')
    return replace(file, findings=[*file.findings, finding])


def _split_source() -> str:
    return f"Give {option('split')} the shuffle's Documentation_data pickle."
