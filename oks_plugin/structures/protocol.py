"""The rules of a benchmark: COCO's, CrowdPose's or COCO-WholeBody's."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Literal, Mapping, Sequence

import numpy as np

from .skeleton import Skeleton

IouType = Literal['keypoints', 'keypoints_crowd', 'keypoints_wholebody']
COCO_MAX_DETS = 20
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

    iou_type: IouType = 'keypoints'
    use_area: bool = True
    max_dets: int = COCO_MAX_DETS
    groups: Mapping[str, Sequence[str | int]] = field(default_factory=dict)

    @property
    def is_crowdpose(self) -> bool:
        return self.iou_type == 'keypoints_crowd'

    @property
    def is_wholebody(self) -> bool:
        return self.iou_type == 'keypoints_wholebody'

    @property
    def group_names(self) -> list[str]:
        return list({**(WHOLEBODY_PARTS if self.is_wholebody else {}), **self.groups})

    def require_groups_in(self, skeleton: Skeleton) -> None:
        for name, members in self.groups.items():
            skeleton.require_keypoints(members, f'groups[{name!r}]')

    def keypoint_groups(self, skeleton: Skeleton) -> dict[str, np.ndarray]:
        """The keypoint indices of each group that gets an AP of its own."""
        members = {**WHOLEBODY_PARTS, **self.groups}
        return {
            name: np.unique(skeleton.indices(members[name], f'groups[{name!r}]'))
            for name in self.group_names
        }


def iou_type_for_dataset(dataset_name: str | None, stated: IouType) -> IouType:
    """MMPose's whole-body configs name no protocol, so their dataset has to."""
    is_wholebody = stated == 'keypoints' and dataset_name in WHOLEBODY_DATASETS
    return 'keypoints_wholebody' if is_wholebody else stated
