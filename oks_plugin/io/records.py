"""The fields that are read from COCO files, and their way into arrays. Others are skipped."""

# msgspec evaluates these annotations, so they are written as Python 3.8 understands them.
from collections import Counter
from itertools import chain
from typing import Any, Dict, List, Optional, Sequence, Union

import msgspec
import numpy as np

from ..core.findings import Finding, count_of, some
from ..core.instances import Id
from ..core.protocol import WHOLEBODY_FIELDS

Numbers = List[Optional[float]]
MAX_KEYPOINTS = 2_000
MAX_INSTANCES_PER_IMAGE = 5_000


class Image(msgspec.Struct, gc=False):
    id: Id
    file_name: Optional[Id] = None
    width: Optional[float] = None
    height: Optional[float] = None
    crowd_index: Optional[float] = msgspec.field(default=None, name='crowdIndex')


class Category(msgspec.Struct, gc=False):
    id: Id
    name: Optional[Id] = None
    keypoints: Optional[List[Id]] = None
    skeleton: Any = None


class Pose(msgspec.Struct, gc=False):
    image_id: Id
    category_id: Id = 1
    bbox: Optional[Numbers] = None
    keypoints: Optional[Numbers] = None
    foot_kpts: Optional[Numbers] = None
    face_kpts: Optional[Numbers] = None
    lefthand_kpts: Optional[Numbers] = None
    righthand_kpts: Optional[Numbers] = None


class Annotation(Pose, gc=False):
    id: Optional[Id] = None
    area: Optional[float] = None
    iscrowd: Union[bool, float, None] = None
    num_keypoints: Optional[float] = None
    segmentation: Union[List[Union[Numbers, float]], Dict[str, msgspec.Raw], str, None] = None


class Result(Pose, gc=False):
    score: Union[float, msgspec.UnsetType, None] = msgspec.UNSET
    bbox_score: Optional[float] = None
    crop_area: Optional[float] = None
    wholebody_score: Optional[float] = None
    foot_score: Optional[float] = None
    face_score: Optional[float] = None
    lefthand_score: Optional[float] = None
    righthand_score: Optional[float] = None


class Dataset(msgspec.Struct):
    images: Optional[List[Image]] = None
    categories: Optional[List[Category]] = None
    annotations: Optional[List[Annotation]] = None


def plain_id(value: Any) -> Any:
    """`3` for `3.0`."""
    return int(value) if isinstance(value, float) and value.is_integer() else value


def keypoint_lists(poses: Sequence[Pose], wholebody: bool) -> List[Numbers]:
    """Each pose's x, y, v numbers, with the five whole-body fields end to end if asked."""
    if not wholebody:
        return [pose.keypoints or [] for pose in poses]
    fields = WHOLEBODY_FIELDS.values()
    return [list(chain.from_iterable(getattr(p, name) or () for name in fields)) for p in poses]


def usual_length(lengths: Sequence[int]) -> int:
    """The commonest length of keypoint lists that can be x, y, v triples, or 0."""
    counts = Counter(lengths)
    return max((n for n in counts if n and n % 3 == 0), key=counts.__getitem__, default=0)


def stack(lists: Sequence[Optional[Numbers]], width: int) -> np.ndarray:
    """Lists as the rows of an array, with NaN for None and for a list of another length."""
    blank = [None] * width
    rows = [row if row is not None and len(row) == width else blank for row in lists]
    return np.fromiter(chain.from_iterable(rows), float, len(rows) * width).reshape(
        len(rows), width
    )


def column(records: Sequence[Any], field: str) -> np.ndarray:
    """One number of each record, NaN where it is missing."""
    return np.array([getattr(record, field) for record in records], float)


def check_lengths(
    lengths: np.ndarray, expected: int, labels: np.ndarray, noun: str, where: str
) -> List[Finding]:
    """Errors for keypoint lists that are not triples, or not as long as the rest."""
    faults = {
        'is not a multiple of 3': lengths % 3 != 0,
        f'differs from the {expected} of the rest': (lengths % 3 == 0) & (lengths != expected),
    }
    return [
        Finding(
            'error',
            f'In {count_of(wrong.sum(), noun)} ({where} {some(labels[wrong].tolist())}) the length '
            f'of `keypoints` ({some(lengths[wrong].tolist())}) {fault}, so they cannot be scored. '
            'Write x, y, v for every keypoint of the skeleton, and 0, 0, 0 for an absent one.',
        )
        for fault, wrong in faults.items()
        if wrong.any()
    ]
