"""What a run saves with its poses, so that the commands give its AP again."""

# msgspec evaluates these annotations, so they are written as Python 3.8 understands them.
from typing import Any, Dict, List, Literal, Optional

import msgspec
import numpy as np

from .converter import Conversion
from .options import Count, Index, Positive
from .protocol import COCO_MAX_DETS, IouType
from .skeleton import COCO_PERSON, Skeleton
from .wholebody import COCO_WHOLEBODY

# What a model's crops were cut by. With 'none' it sees whole images.
Boxes = Literal['labelled', 'detected', 'none']


class RunSettings(msgspec.Struct, frozen=True):
    """Users store these: add fields with defaults, and never change one.

    Attributes:
        names: Of the keypoints, and `sigmas` and `mirror` likewise as in `Skeleton`.
        nms: The options of the `OKSNMS` that the poses are still to go through, if any.
        score_mode: How the poses were scored already. The rest are the metric's arguments too.
    """

    names: List[str]
    sigmas: List[Positive]
    mirror: List[Index]
    nms: Optional[Dict[str, Any]]
    score_mode: Optional[str]
    keypoint_score_thr: float
    iou_type: IouType
    use_area: bool
    max_dets: Count
    gt_converter: Optional[Conversion]
    boxes: Optional[Boxes] = None

    def __post_init__(self) -> None:
        count = len(self.names)
        if not len(self.sigmas) == len(self.mirror) == count > max(self.mirror, default=0):
            raise ValueError('`names`, `sigmas` and `mirror` must be of the same keypoints')

    @property
    def skeleton(self) -> Skeleton:
        sigmas = float32_if_exact(np.array(self.sigmas))
        source = 'the run that saved the poses'
        return Skeleton(tuple(self.names), sigmas, np.array(self.mirror), source=source)

    @property
    def are_cocos(self) -> bool:
        """Whether a file that is silent on them is measured in this way."""
        usual = COCO_WHOLEBODY if self.iou_type == 'keypoints_wholebody' else COCO_PERSON
        return (
            self.iou_type != 'keypoints_crowd'
            and (self.use_area, self.max_dets, self.gt_converter) == (True, COCO_MAX_DETS, None)
            and len(self.sigmas) == len(usual)
            and np.allclose(self.sigmas, usual.sigmas)
        )


class TunedOn(msgspec.Struct, frozen=True):
    """The labels that post-processing was fitted to. Users store this, as they do `RunSettings`.

    Attributes:
        digests: Some of `Annotations.digests`.
        held_out_ap: What `tune` measured on images that it did not fit to.
    """

    digests: List[str]
    held_out_ap: Optional[float] = None


def float32_if_exact(values: np.ndarray) -> np.ndarray:
    """JSON forgets that MMPose's numbers were float32, and its NMS rounds accordingly."""
    with np.errstate(over='ignore'):
        single = values.astype(np.float32)
    return single if np.array_equal(single, values, equal_nan=True) else values
