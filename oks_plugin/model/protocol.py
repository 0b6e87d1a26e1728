"""The rules of a benchmark: COCO's, CrowdPose's or COCO-WholeBody's."""

from __future__ import annotations

from dataclasses import dataclass, field, replace
from numbers import Integral
from typing import Mapping, Sequence

import numpy as np

from .findings import InputError, require_choice
from .skeleton import Skeleton

IOU_TYPES = ('keypoints', 'keypoints_crowd', 'keypoints_wholebody')
WHOLEBODY_DATASETS = ('coco_wholebody', 'ubody2d')
WHOLEBODY_PARTS = {
    'body': range(0, 17),
    'foot': range(17, 23),
    'face': range(23, 91),
    'lefthand': range(91, 112),
    'righthand': range(112, 133),
}
WHOLEBODY_KEYPOINTS = 133
# The JSON field that holds each part.
WHOLEBODY_FIELDS = {
    part: 'keypoints' if part == 'body' else f'{part}_kpts' for part in WHOLEBODY_PARTS
}


@dataclass(frozen=True)
class Protocol:
    """How AP is measured. The attributes are the metric's arguments of the same names."""

    iou_type: str = 'keypoints'
    use_area: bool = True
    max_dets: int = 20
    groups: Mapping[str, Sequence[str | int]] = field(default_factory=dict)

    def __post_init__(self) -> None:
        require_choice('iou_type', self.iou_type, IOU_TYPES)
        if not isinstance(self.max_dets, Integral) or self.max_dets < 1:
            raise InputError(f'`max_dets` must be a whole number from 1, not {self.max_dets!r}.')

    @property
    def is_crowdpose(self) -> bool:
        return self.iou_type == 'keypoints_crowd'

    @property
    def is_wholebody(self) -> bool:
        return self.iou_type == 'keypoints_wholebody'

    @property
    def group_names(self) -> list[str]:
        return list({**(WHOLEBODY_PARTS if self.is_wholebody else {}), **self.groups})

    def for_dataset(self, dataset_name: str | None) -> Protocol:
        """MMPose's whole-body configs name no protocol, so their dataset has to."""
        if self.iou_type == 'keypoints' and dataset_name in WHOLEBODY_DATASETS:
            return replace(self, iou_type='keypoints_wholebody')
        return self

    def keypoint_groups(self, skeleton: Skeleton) -> dict[str, np.ndarray]:
        """The keypoint indices of each group that gets an AP of its own."""
        members = {**WHOLEBODY_PARTS, **self.groups}
        return {
            name: np.unique(skeleton.indices(members[name], f'groups[{name!r}]'))
            for name in self.group_names
        }
