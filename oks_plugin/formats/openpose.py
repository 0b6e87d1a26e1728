"""The folder of OpenPose's `--write_json`: one `<image>_keypoints.json` for each image."""

# msgspec evaluates these annotations, so they are written as Python 3.8 understands them.
from pathlib import Path
from typing import List, Optional

import msgspec
import numpy as np

from ..model.file_names import as_unicode
from ..model.findings import InputError, quote_first
from ..model.predictions import Predictions
from ..model.sources import AnnotationFile, PredictionFile
from .files import FilePath, decode, read_head
from .input_options import InputOptions
from .metainfo import OUTPUT_NAMES

_ENDING = '_keypoints.json'
_MODELS = {len(OUTPUT_NAMES[name]): name for name in ('body_25', 'coco_18')}


class _Person(msgspec.Struct):
    pose_keypoints_2d: List[float] = []
    pose_keypoints: List[float] = []


class _Frame(msgspec.Struct):
    people: List[_Person]


def recognises(path: Path) -> bool:
    if path.is_dir():
        return any(path.glob(f'*{_ENDING}'))
    return path.name.endswith(_ENDING) and '"people"' in read_head(path)[:100]


def read_predictions(
    source: FilePath, annotation_file: Optional[AnnotationFile], options: InputOptions
) -> PredictionFile:
    path = Path(source)
    files = sorted(path.glob(f'[!.]*{_ENDING}')) if path.is_dir() else [path]
    if not files:
        raise InputError(f'{path} has no *{_ENDING}. Give the folder of `--write_json`.')
    people = [
        (
            as_unicode(file.name.rpartition('_')[0] or file.stem),
            person.pose_keypoints_2d or person.pose_keypoints,
        )
        for file in files
        for person in decode(file, _Frame, str(file), "OpenPose's", 'image').people
    ]
    lengths = {len(numbers) for _, numbers in people} or {3 * max(_MODELS)}
    if len(lengths) > 1 or min(lengths) % 3 or not min(lengths):
        raise InputError(
            f'The `pose_keypoints_2d` in {path} have the lengths {quote_first(sorted(lengths))}. '
            'Each must be x, y, score for all keypoints of one model. Run OpenPose again into an '
            'empty folder.'
        )
    triples = np.reshape([numbers for _, numbers in people], (len(people), min(lengths) // 3, 3))
    poses = Predictions.of_points([image for image, _ in people], triples[..., :2], triples[..., 2])
    model = _MODELS.get(poses.keypoint_count)
    is_mapped = model and not (
        annotation_file
        and len(annotation_file.skeleton) == poses.keypoint_count
        and not annotation_file.skeleton.has_names
    )
    description = f'OpenPose {(model or "output").upper()}, scored by the mean keypoint score'
    names = OUTPUT_NAMES[model] if model and is_mapped else ()
    return PredictionFile(str(path), poses, description, keypoint_names=names, names_images=True)
