"""The fields that are read from COCO files. Others are skipped."""

# msgspec evaluates these annotations, so they are written as Python 3.8 understands them.
from operator import attrgetter
from typing import Any, Dict, List, Optional, Sequence, Union

import msgspec
import numpy as np

from ...structures.instances import Id
from ...structures.protocol import WHOLEBODY_FIELDS, Protocol
from ...structures.run_settings import RunSettings, TunedOn

ABSENT = msgspec.Raw(b'[]')


class Image(msgspec.Struct, gc=False):
    id: Id
    file_name: Optional[Id] = None
    width: Optional[float] = None
    height: Optional[float] = None
    crowd_index: Optional[float] = msgspec.field(default=None, name='crowdIndex')
    video: Any = None
    video_id: Any = None
    vid_id: Any = None


class Category(msgspec.Struct, gc=False):
    id: Id
    name: Optional[Id] = None
    keypoints: Union[List[Id], Dict[str, Id], None] = None
    skeleton: Any = None


class Pose(msgspec.Struct, gc=False):
    """Lists of numbers stay text until `NumberLists` reads them."""

    image_id: Id
    category_id: Id = 1
    bbox: msgspec.Raw = ABSENT
    keypoints: msgspec.Raw = ABSENT
    foot_kpts: msgspec.Raw = ABSENT
    face_kpts: msgspec.Raw = ABSENT
    lefthand_kpts: msgspec.Raw = ABSENT
    righthand_kpts: msgspec.Raw = ABSENT


class Annotation(Pose, gc=False):
    id: Optional[Id] = None
    area: Optional[float] = None
    iscrowd: Union[bool, float, None] = None
    num_keypoints: Optional[float] = None
    segmentation: msgspec.Raw = ABSENT


class ResultRecord(Pose, gc=False):
    score: Union[float, msgspec.UnsetType, None] = msgspec.UNSET
    box: msgspec.Raw = ABSENT  # AlphaPose's name for `bbox`.
    # Hugging Face, MMPose and torchvision keep the keypoints' scores apart, under these names.
    scores: msgspec.Raw = ABSENT
    keypoint_scores: msgspec.Raw = ABSENT
    keypoints_scores: msgspec.Raw = ABSENT
    file_name: msgspec.Raw = ABSENT  # Only Ultralytics writes this beside a box.
    bbox_score: Optional[float] = None
    crop_area: Optional[float] = None
    wholebody_score: Optional[float] = None
    foot_score: Optional[float] = None
    face_score: Optional[float] = None
    lefthand_score: Optional[float] = None
    righthand_score: Optional[float] = None
    oks_plugin: Optional[RunSettings] = None
    oks_plugin_tuning: Optional[TunedOn] = None


class AnnotationDocument(msgspec.Struct):
    images: Optional[List[Image]] = None
    categories: Optional[List[Category]] = None
    annotations: Optional[List[Annotation]] = None


def keypoint_fields(protocol: Protocol) -> List[str]:
    return list(WHOLEBODY_FIELDS.values()) if protocol.is_wholebody else ['keypoints']


def column(records: Sequence[Any], field: str) -> np.ndarray:
    """The column has one number for each record, and NaN where that is missing."""
    return np.fromiter(map(attrgetter(field), records), float, len(records))
