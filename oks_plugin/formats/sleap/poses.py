"""SLEAP's frames as labels and predictions."""

from __future__ import annotations

from collections import Counter
from dataclasses import replace
from typing import Any, Iterable

import numpy as np

from ...structures.annotations import Annotations
from ...structures.file_names import DEEPEST_ENDING, find_images
from ...structures.findings import InputError, quote_first
from ...structures.geometry import areas_with_stand_ins
from ...structures.instances import Catalogue, positions
from ...structures.limits import MAX_INSTANCES_PER_IMAGE
from ...structures.predictions import LEAST_SCORE, Predictions
from ...structures.skeleton import Skeleton
from ...structures.sources import AnnotationFile, Conventions, Coverage, PredictionFile
from ..files import FilePath
from ..input_options import InputOptions
from .frames import Frame, read_frames

NAME = 'SLEAP'
_SIGMA = 0.025
_AREA = "that of the labelled points' box, or the median if that is 0"


def read_annotations(source: FilePath, options: InputOptions) -> AnnotationFile:
    frames = [each for each in read_frames(source, 'labels_gt') if _is_labelled(each.content)]
    instances = [
        (i, n, each)
        for i, frame in enumerate(frames)
        for n, each in enumerate(frame.content.user_instances, 1)
    ]
    if not instances:
        raise InputError(
            f'{source} has no instance that a person labelled. '
            'Give the labels first, then the predictions.'
        )
    videos = _short_names(frame.video for frame in frames)
    names = [f'{videos[frame.video]}/{frame.number}' for frame in frames]
    fields = dict(video=np.array([videos[frame.video] for frame in frames], object))
    if frames[0].split:
        fields['split'] = np.array([frame.split for frame in frames], object)
    skeleton = _skeleton([each for *_, each in instances], source)
    annotations = Annotations.build(
        Catalogue.of_images(names, names, fields=fields),
        np.array([i for i, *_ in instances]),
        np.array([each.numpy() for *_, each in instances]),
        ids=np.array([f'{names[i]}:{n}' for i, n, _ in instances], object),
    )
    conventions = Conventions(
        NAME,
        _AREA,
        MAX_INSTANCES_PER_IMAGE,
        measures_pixels=True,
        pixel_pairing='image' if np.bincount(annotations.image).max() == 1 else 'alike',
        split_source="Give the model's folder, which has a file for each.",
    )
    return AnnotationFile(
        str(source),
        replace(
            annotations, area=areas_with_stand_ins(annotations.box, ~annotations.ignored, _SIGMA)
        ),
        skeleton.with_default_sigmas(_SIGMA, "SLEAP's default"),
        conventions,
        video_paths={name: path for path, name in videos.items()},
    )


def read_predictions(
    source: FilePath, annotation_file: AnnotationFile | None, options: InputOptions
) -> PredictionFile:
    frames = read_frames(source, 'labels_pr')
    if not any(frame.content.predicted_instances for frame in frames):
        raise InputError(
            f'{source} has no predicted instance. Give the labels first, then the predictions.'
        )
    if annotation_file is None or annotation_file.conventions.format != NAME:
        videos = _short_names(frame.video for frame in frames)
        return _file(source, [(f'{videos[each.video]}/{each.number}', each) for each in frames])

    named = _on_labelled_frames(frames, annotation_file, source)
    file, catalogue = _file(source, named), annotation_file.annotations.catalogue
    images = positions((name for name, _ in named), catalogue.image_ids)
    if (split := catalogue.fields.get('split')) is not None:
        is_run = positions(split, list(set(split[images]))) >= 0
        return replace(file, covers=Coverage(is_run, because='of splits without predictions'))
    if not frames[0].split:
        return file
    split = np.full(len(catalogue.image_ids), None, object)
    split[images] = [frame.split for _, frame in named]
    return replace(file, split=split)


def _is_labelled(frame: Any) -> bool:
    # Only later releases of sleap-io know of frames that are marked as empty.
    return bool(frame.user_instances) or getattr(frame, 'is_negative', False)


def _file(source: FilePath, frames: list[tuple[str, Frame]]) -> PredictionFile:
    images = [name for name, frame in frames for _ in frame.content.predicted_instances]
    instances = [each for _, frame in frames for each in frame.content.predicted_instances]
    names = _skeleton(instances, source).names
    triples = np.array([each.numpy(scores=True) for each in instances])
    # An absent point scores 0, and a point without a score is there all the same.
    confidence = np.fmax(triples[..., 2], LEAST_SCORE) * ~np.isnan(triples[..., 0])
    scores = np.array([each.score for each in instances], float)
    poses = Predictions.of_points(images, triples[..., :2], confidence, scores)
    return PredictionFile(str(source), poses, NAME, keypoint_names=names)


def _short_names(videos: Iterable[str]) -> dict[str, str]:
    """The file name of each video, with as many of its folders as it takes to tell it apart."""

    def endings(path: str) -> list[str]:
        parts = path.split('/')
        return ['/'.join(parts[-n:]) for n in range(1, min(len(parts), DEEPEST_ENDING) + 1)]

    paths = dict.fromkeys(videos)
    uses = Counter(ending for path in paths for ending in endings(path))
    return {path: next((each for each in endings(path) if uses[each] == 1), path) for path in paths}


def _on_labelled_frames(
    frames: list[Frame], annotation_file: AnnotationFile, source: FilePath
) -> list[tuple[str, Frame]]:
    """Poses on labelled frames take the labels' names. Often a whole video is predicted."""
    labelled, predicted = annotation_file.video_paths, list({each.video: 0 for each in frames})
    names, found = list(labelled), find_images(predicted, list(labelled.values()))
    name_of = {path: names[i] for path, i in zip(predicted, found) if i >= 0}
    known = set(annotation_file.annotations.catalogue.image_ids)
    named = ((f'{name_of.get(each.video)}/{each.number}', each) for each in frames)
    kept = [(name, frame) for name, frame in named if name in known]
    if not any(frame.content.predicted_instances for _, frame in kept):
        videos = quote_first(_short_names(predicted).values(), 3)
        raise InputError(
            f'No frame of {source} (videos {videos}) is labelled in {annotation_file.name} (videos '
            f"{quote_first(sorted(labelled), 3)}). Frames are paired by the video's file name, by "
            'as many of its folders as tell it apart, and by their index.'
        )
    return kept


def _skeleton(instances: list[Any], source: FilePath) -> Skeleton:
    skeletons = {tuple(each.skeleton.node_names) for each in instances}
    if len(skeletons) > 1:
        raise InputError(
            f'{source} uses {len(skeletons)} skeletons. Save a file for each in SLEAP.'
        )
    own = instances[0].skeleton
    named = Skeleton.named(own.node_names, own.edge_inds)
    if not own.symmetries:
        return named
    mirror = np.arange(len(named))
    for a, b in own.symmetry_inds:
        mirror[[a, b]] = b, a
    return replace(named, mirror=mirror, mirror_is_inferred=False)
