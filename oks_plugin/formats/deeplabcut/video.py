"""Pairs the predictions on a whole video with the frames of it that were labelled."""

from __future__ import annotations

import re
from dataclasses import replace
from pathlib import Path

import numpy as np

from ...structures.findings import Finding, InputError, quote_first
from ...structures.instances import tabulate_ids
from ...structures.sources import AnnotationFile, Coverage, PredictionFile


def video_name(row: str) -> str:
    return row.rpartition('/')[0].rpartition('/')[2]


def on_labelled_frames(
    file: PredictionFile, annotation_file: AnnotationFile, path: Path
) -> PredictionFile:
    """A video's poses on the images that were cut from it: `<video>/img0123.png` is frame 123."""
    annotations, poses = annotation_file.annotations, file.predictions
    frames: dict[str, dict[int, int]] = {}
    for image, name in enumerate(annotations.catalogue.file_names):
        if number := re.search(r'(\d+)\.\w+$', name):
            frames.setdefault(video_name(name), {})[int(number[1])] = image
    frame = np.array(poses.catalogue.image_ids, int)[poses.image]

    def misfit(video: str) -> float:
        distances = [
            abs(
                _centres(poses.points[frame == n])[:, None]
                - _centres(annotations.points[annotations.image == image])
            )
            for n, image in frames[video].items()
        ]
        return float(np.median([each.min() for each in distances if each.size] or np.inf))

    named = [video for video in frames if path.name.startswith(f'{video}DLC')]
    video = named[0] if named else min(frames, key=misfit, default=None)
    if video is None or (not named and misfit(video) > np.sqrt(np.median(annotations.area))):
        raise InputError(
            f'{path} holds the frames of a video, but its name and its poses fit none of the '
            f'labelled videos ({quote_first(frames)}). Give the predictions of one of those.'
        )
    poses = poses.take(np.isin(frame, list(frames[video])))
    names = [
        annotations.catalogue.file_names[frames[video][n]]
        for n in frame[np.isin(frame, list(frames[video]))]
    ]
    ids, images = tabulate_ids(names)
    poses = replace(poses, catalogue=replace(poses.catalogue, image_ids=ids), image=images)
    message = (
        f'The predictions are of one video, paired by frame number with the labels of {video!r} '
        f'({"by its name" if named else "whose animals they lie on"}).'
    )
    covers = np.array([video_name(name) == video for name in annotations.catalogue.file_names])
    finding = Finding('note', 'one-video', message, [video])
    return replace(file, predictions=poses, findings=[finding], covers=Coverage(covers))


def _centres(points: np.ndarray) -> np.ndarray:
    return np.nansum(points, axis=1) / (~np.isnan(points)).sum(axis=1).clip(1)
