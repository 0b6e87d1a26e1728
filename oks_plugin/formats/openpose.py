"""OpenPose's JSON: a file for each image. AlphaPose writes it too, also as one file for all."""

# msgspec evaluates these annotations, so they are written as Python 3.8 understands them.
import re
from pathlib import Path
from typing import Dict, List, Optional

import msgspec
import numpy as np

from ..structures.file_names import as_unicode
from ..structures.findings import InputError, quote_first
from ..structures.predictions import Predictions
from ..structures.sources import AnnotationFile, PredictionFile
from .files import FilePath, decode, read_head
from .input_options import InputOptions
from .metainfo import OUTPUT_NAMES

_ENDING = '_keypoints.json'
_MODELS = {len(OUTPUT_NAMES[name]): name for name in ('body_25', 'coco_18')}
_PEOPLE = r'\{\s*("version"\s*:[^,]+,\s*)?"(people|bodies)"\s*:'
_ONE_IMAGE, _BY_IMAGE = (
    re.compile(rf'\s*{_PEOPLE}'),
    re.compile(rf'\s*\{{\s*"[^"]+"\s*:\s*{_PEOPLE}'),
)


class _Person(msgspec.Struct):
    pose_keypoints_2d: List[float] = []
    pose_keypoints: List[float] = []
    joints: List[float] = []


class _Frame(msgspec.Struct):
    """`bodies` and their `joints` are the words of OpenPose's first releases."""

    people: Optional[List[_Person]] = None
    bodies: Optional[List[_Person]] = None

    def __post_init__(self) -> None:
        if self.people is None and self.bodies is None:
            raise ValueError('it has no `people`')


def recognises(path: Path) -> bool:
    if path.is_dir():
        return bool(files_in(path))
    return any(each.match(read_head(path)) for each in (_ONE_IMAGE, _BY_IMAGE))


def files_in(folder: Path) -> List[Path]:
    files = sorted(folder.glob('[!.]*.json'))
    return [file for file in files if file.name.endswith(_ENDING) or _is_frame(file)]


def read_predictions(
    source: FilePath, annotation_file: Optional[AnnotationFile], options: InputOptions
) -> PredictionFile:
    path = Path(source)
    files = files_in(path) if path.is_dir() else [path]
    if not files:
        raise InputError(f'{path} has no *{_ENDING}. Give the folder of `--write_json`.')
    people = [
        (image, person.pose_keypoints_2d or person.pose_keypoints or person.joints)
        for file in files
        for image, frame in _frames(file).items()
        for person in frame.people or frame.bodies or ()
    ]
    lengths = {len(numbers) for _, numbers in people} or {3 * max(_MODELS)}
    if len(lengths) > 1 or min(lengths) % 3 or not min(lengths):
        raise InputError(
            f'The `pose_keypoints_2d` in {path} have the lengths {quote_first(sorted(lengths))}. '
            'Each must be x, y, score for all keypoints of one model. Run it again into an empty '
            'folder.'
        )
    triples = np.reshape([numbers for _, numbers in people], (len(people), min(lengths) // 3, 3))
    poses = Predictions.of_points([image for image, _ in people], triples[..., :2], triples[..., 2])
    model = _MODELS.get(poses.keypoint_count)
    is_mapped = model and not (
        annotation_file
        and len(annotation_file.skeleton) == poses.keypoint_count
        and not annotation_file.skeleton.has_names
    )
    is_alphapose = '"AlphaPose' in read_head(files[0])
    maker = "AlphaPose as OpenPose's" if is_alphapose else 'OpenPose'
    return PredictionFile(
        str(path),
        poses,
        f'{maker} {(model or "output").upper()}, which has no scores',
        keypoint_names=OUTPUT_NAMES[model] if model and is_mapped else (),
        names_images=True,
        has_scores=False,
        tool='alphapose' if is_alphapose else 'openpose',
        boxes='detected' if is_alphapose else 'none',
    )


def _is_frame(file: Path) -> bool:
    return bool(_ONE_IMAGE.match(read_head(file)))


def _frames(file: Path) -> Dict[str, _Frame]:
    if _BY_IMAGE.match(read_head(file)):
        return decode(file, Dict[str, _Frame], str(file), "OpenPose's")
    image = as_unicode(re.sub('_keypoints$', '', file.stem))
    return {image: decode(file, _Frame, str(file), "OpenPose's", 'image')}
