"""The JSON of MMPose's inferencer and demo scripts: a file for each image or video."""

# msgspec evaluates these annotations, so they are written as Python 3.8 understands them.
import re
from pathlib import Path
from typing import Any, Dict, List, Optional, Sequence, Tuple, Union

import msgspec
import numpy as np

from ..structures.file_names import as_unicode
from ..structures.findings import InputError
from ..structures.geometry import boxes_of_bounds
from ..structures.instances import ANY_CATEGORY, Id
from ..structures.limits import refuse_too_many_keypoints
from ..structures.predictions import Predictions
from ..structures.skeleton import find_names
from ..structures.sources import AnnotationFile, PredictionFile
from .files import FilePath, decode, read_head, reading_as
from .input_options import InputOptions

_OWN_KEYS = re.compile(r'"(keypoint_scores|frame_id|meta_info|instance_info)"\s*:')


class _Scalar(msgspec.Struct):
    """How some releases of json_tricks write a number of NumPy's."""

    value: float = msgspec.field(name='__ndarray__')


class _Record(msgspec.Struct):
    """A pose, or a video's frame with its `instances`."""

    keypoints: List[List[Optional[float]]] = []
    keypoint_scores: List[Optional[float]] = []
    bbox: List[Any] = []
    bbox_score: Union[float, _Scalar, None] = None
    frame_id: int = 0
    instances: Optional[List['_Record']] = None


class _Meta(msgspec.Struct):
    keypoint_id2name: Dict[int, str] = {}


class _Demo(msgspec.Struct):
    instance_info: List[_Record]
    meta_info: _Meta = msgspec.field(default_factory=_Meta)


def recognises(path: Path) -> bool:
    return any(_holds_poses(read_head(file)) for file in _candidates(path))


def files_in(path: Path) -> List[Path]:
    if not path.is_dir():
        return [path]
    return [file for file in _candidates(path) if not _is_of_another_kind(read_head(file))]


def read_predictions(
    source: FilePath, annotation_file: Optional[AnnotationFile], options: InputOptions
) -> PredictionFile:
    path, names = Path(source), []
    found: List[Tuple[Id, _Record]] = []
    for file in files_in(path):
        content = decode(file, Union[List[_Record], _Demo], str(file), "MMPose's inference")
        name, records = as_unicode(file.stem), content
        if isinstance(content, _Demo):
            name, records = re.sub('^results_', '', name), content.instance_info
            names = [name for _, name in sorted(content.meta_info.keypoint_id2name.items())]
        if all(each.instances is None for each in records):
            found += [(name, each) for each in records]
        elif annotation_file is None:
            # The demos count frames from 1, and the inferencer from 0.
            first = int(isinstance(content, _Demo))
            video = f'{name}/' if path.is_dir() else ''
            found += [
                (f'{video}{f.frame_id - first}', p) for f in records for p in f.instances or ()
            ]
        else:
            raise InputError(
                f"{file} holds a video's frames, by number, and the labels are of images. Run the "
                'model on the labelled images, and give the folder with a file for each.'
            )

    count = annotation_file.annotations.keypoint_count if annotation_file else 1
    poses = _poses(found, path) if found else Predictions.empty(count)
    # Other names for the same number of keypoints are more likely synonyms than another skeleton.
    if annotation_file and (find_names(annotation_file.skeleton.names, names) < 0).any():
        names = []
    return PredictionFile(
        str(path), poses, "MMPose's inference", [], names, names_images=True, is_unscored=True
    )


def _candidates(path: Path) -> List[Path]:
    """The inferencer keeps its files in the folder `predictions` of its `out_dir`."""
    folder = path / 'predictions' if (path / 'predictions').is_dir() else path
    return sorted(folder.glob('[!.]*.json')) if path.is_dir() else [path]


def _holds_poses(head: str) -> bool:
    return bool(_OWN_KEYS.search(head)) and not re.search('"(image_id|images|file_name)"', head)


def _is_of_another_kind(head: str) -> bool:
    """Labels or a report in the same folder are skipped. A damaged file is refused."""
    return bool(re.search(r'"\w+"\s*:', head)) and not _holds_poses(head)


def _poses(found: Sequence[Tuple[Id, _Record]], path: Path) -> Predictions:
    records = [each for _, each in found]
    count = len(records[0].keypoints)
    refuse_too_many_keypoints(count, str(path))
    with reading_as("MMPose's inference of one 2D model", path, (ValueError, TypeError)):
        points = np.array([each.keypoints for each in records], float).reshape(len(found), count, 2)
        scores = np.array([each.keypoint_scores for each in records], float)
        confidence = scores.reshape(len(found), count)
        corners = np.array([np.ravel(each.bbox or [np.nan] * 4)[:4] for each in records], float)
        box = boxes_of_bounds(corners.reshape(len(found), 4).T)
    stated = [getattr(each.bbox_score, 'value', each.bbox_score) for each in records]
    box_score = np.nan_to_num(np.array(stated, float), nan=1.0)
    return Predictions.build(
        [image for image, _ in found],
        [ANY_CATEGORY] * len(found),
        points[..., 0],
        points[..., 1],
        confidence=confidence,
        score=box_score,
        box=None if np.isnan(box).all() else box,
        box_score=box_score,
    )
