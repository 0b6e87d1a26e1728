"""SLEAP's `.slp` files, through sleap-io."""

from __future__ import annotations

from collections import Counter
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from ..model import geometry
from ..model.annotations import Annotations
from ..model.file_names import DEEPEST_ENDING, find_images, split_path
from ..model.findings import InputError, quote_first
from ..model.instances import Catalogue
from ..model.limits import MAX_INSTANCES_PER_IMAGE, MAX_SLEAP_INSTANCES
from ..model.predictions import Predictions
from ..model.skeleton import Skeleton
from ..model.sources import AnnotationFile, Conventions, PredictionFile
from .expansion import refuse_hdf5_expansion
from .files import HDF5_DAMAGE, FilePath, optional_library, reading_as
from .input_options import InputOptions

_SIGMA = 0.025
_CONVENTIONS = Conventions(
    'SLEAP', "that of the labelled points' box", MAX_INSTANCES_PER_IMAGE, measures_pixels=True
)


def recognises(path: Path) -> bool:
    return path.suffix.lower() == '.slp'


def read_annotations(source: FilePath, options: InputOptions) -> AnnotationFile:
    project = _load(source)
    place = {id(video): i for i, video in enumerate(project.videos)}
    # SLEAP goes video by video, and that order decides between equal scores.
    frames = sorted(
        (f for f in project.labeled_frames if f.user_instances), key=lambda f: place[id(f.video)]
    )
    if not frames:
        raise InputError(
            f'{source} has no instance that a person labelled. '
            'Give the labels first, then the predictions.'
        )
    videos = _video_names(project)
    names = [f'{videos[id(frame.video)]}/{frame.frame_idx}' for frame in frames]
    instances = [
        (i, n, each)
        for i, frame in enumerate(frames)
        for n, each in enumerate(frame.user_instances, 1)
    ]
    skeleton = _one_skeleton([each for *_, each in instances], source)
    fields = dict(video=np.array([videos[id(frame.video)] for frame in frames], object))
    annotations = Annotations.build(
        Catalogue.of_images(names, names, fields=fields),
        np.array([i for i, *_ in instances]),
        np.array([each.numpy() for *_, each in instances]),
        ids=np.array([f'{names[i]}:{n}' for i, n, _ in instances], object),
    )
    annotations = replace(annotations, area=geometry.area_of_boxes(annotations.box))
    named = Skeleton.named(skeleton.node_names, skeleton.edge_inds)
    if skeleton.symmetries:
        mirror = np.arange(len(named))
        for a, b in skeleton.symmetry_inds:
            mirror[[a, b]] = b, a
        named = replace(named, mirror=mirror, mirror_is_inferred=False)
    return AnnotationFile(
        str(source), annotations, named.with_default_sigmas(_SIGMA, "SLEAP's default"), _CONVENTIONS
    )


def read_predictions(
    source: FilePath, annotation_file: AnnotationFile | None, options: InputOptions
) -> PredictionFile:
    project = _load(source)
    videos = _video_names(project)
    found = [
        (f'{videos[id(frame.video)]}/{frame.frame_idx}', each)
        for frame in project.labeled_frames
        for each in frame.predicted_instances
    ]
    if not found:
        raise InputError(
            f'{source} has no predicted instance. Give the labels first, then the predictions.'
        )
    if annotation_file is not None and annotation_file.conventions is _CONVENTIONS:
        found = _on_labelled_frames(found, annotation_file, source)
    skeleton = _one_skeleton([each for _, each in found], source)
    triples = np.array([each.numpy(scores=True) for _, each in found])
    # An absent point scores 0, and a point without a score is there all the same.
    confidence = np.where(triples[..., 2] > 0, triples[..., 2], 1e-6) * ~np.isnan(triples[..., 0])
    scores = np.array([each.score for _, each in found], float)
    poses = Predictions.of_points([name for name, _ in found], triples[..., :2], confidence, scores)
    return PredictionFile(str(source), poses, 'SLEAP', keypoint_names=skeleton.node_names)


def _load(source: FilePath) -> Any:
    sleap_io, h5py = (
        optional_library(name, 'sleap', f'Reading {source}') for name in ('sleap_io', 'h5py')
    )
    with reading_as('SLEAP data', source, HDF5_DAMAGE), h5py.File(source, 'r') as file:
        _refuse_too_large(file, Path(source))
    with reading_as('SLEAP data', source):
        # An absolute path is never taken for a URL.
        return sleap_io.load_slp(str(Path(source).absolute()), open_videos=False)


def _refuse_too_large(file: Any, path: Path) -> None:
    tables: dict[str, Any] = {}
    file.visititems(tables.__setitem__)
    # A package's size is mostly its photos, which are not read.
    refuse_hdf5_expansion(
        path,
        [t for name, t in tables.items() if hasattr(t, 'dtype') and not name.endswith('/video')],
    )
    for name, table in tables.items():
        is_of_objects = name in ('frames', 'instances') or name.endswith('_json')
        if is_of_objects and table.size > MAX_SLEAP_INSTANCES:
            raise InputError(
                f'{path} has {table.size:,} {name.replace("_json", "")}, and the limit is '
                f'{MAX_SLEAP_INSTANCES:,}. Predict only the labelled frames.'
            )
    for owner, part, count in (
        ('frames', 'instance', len(file['instances'])),
        ('instances', 'point', len(file['points']) + len(file['pred_points'])),
    ):
        rows = file[owner][()]
        spans = rows[f'{part}_id_end'].astype(float) - rows[f'{part}_id_start']
        if abs(spans).sum() > count:
            raise InputError(
                f'The {owner} of {path} refer to more {part}s than it has. Save it again in SLEAP.'
            )


def _video_names(project: Any) -> dict[int, str]:
    """The file name of each video, with as many of its folders as it takes to tell it apart."""

    def original_path(video: Any) -> tuple[str, ...]:
        while video.source_video is not None:  # A package holds frames of the original.
            video = video.source_video
        return tuple(
            split_path(video.filename[0] if isinstance(video.filename, list) else video.filename)
        )

    def endings(path: tuple[str, ...]) -> list[tuple[str, ...]]:
        return [path[-n:] for n in range(1, min(len(path), DEEPEST_ENDING) + 1)]

    paths = [original_path(video) for video in project.videos]
    uses = Counter(ending for path in paths for ending in endings(path))
    names = []
    for place, path in enumerate(paths):
        unique = next((ending for ending in endings(path) if uses[ending] == 1), None)
        names.append('/'.join(unique or (f'{path[-1]}#{place}',)))
    return {id(video): name for video, name in zip(project.videos, names)}


def _on_labelled_frames(
    found: list[tuple[str, Any]], annotation_file: AnnotationFile, source: FilePath
) -> list[tuple[str, Any]]:
    """A whole video is often predicted, of which only a few frames are labelled."""
    frames = set(annotation_file.annotations.catalogue.image_ids)
    labelled = list(dict.fromkeys(str(name).rpartition('/')[0] for name in frames))
    predicted = list(dict.fromkeys(name.rpartition('/')[0] for name, _ in found))
    same = {
        name: labelled[i] for name, i in zip(predicted, find_images(predicted, labelled)) if i >= 0
    }
    renamed = (
        (same.get(name.rpartition('/')[0]), name.rpartition('/')[2], each) for name, each in found
    )
    kept = [
        (f'{video}/{frame}', each) for video, frame, each in renamed if f'{video}/{frame}' in frames
    ]
    if not kept:
        raise InputError(
            f'No frame of {source} (videos {quote_first(predicted, 3)}) is labelled in '
            f'{annotation_file.name} (videos {quote_first(sorted(labelled), 3)}). Frames are '
            "paired by the video's file name and their index."
        )
    return kept


def _one_skeleton(instances: list[Any], source: FilePath) -> Any:
    skeletons = {tuple(each.skeleton.node_names): each.skeleton for each in instances}
    if len(skeletons) > 1:
        raise InputError(
            f'{source} uses {len(skeletons)} skeletons. Save a file for each in SLEAP.'
        )
    return instances[0].skeleton
