"""The named parts of face and hand skeletons, by which their tables are grouped."""

from __future__ import annotations

import re

import numpy as np

from .skeleton import Skeleton

# Each layout as runs of (part, keypoints), since MMPose calls facial keypoints `kpt-0` and so on.
_68_POINTS = (('jaw', 17), ('brows', 10), ('nose', 9), ('eyes', 12), ('mouth', 20))
_FACES = {
    **dict.fromkeys(('300w', '300wlp', '300vw', 'coco_wholebody_face'), _68_POINTS),
    'wflw': (('jaw', 33), ('brows', 18), ('nose', 9), ('eyes', 16), ('mouth', 20), ('eyes', 2)),
    'lapa': (('jaw', 33), ('brows', 18), ('nose', 15), ('eyes', 18), ('mouth', 20), ('eyes', 2)),
    'cofw': (('brows', 8), ('eyes', 10), ('nose', 4), ('mouth', 6), ('jaw', 1)),
    'aflw': (('brows', 6), ('eyes', 6), ('nose', 3), ('mouth', 3), ('jaw', 1)),
}
_HAND_KEYPOINTS = (21, 42)


def usual_groups(skeleton: Skeleton, dataset_name: str | None) -> dict[str, np.ndarray]:
    """The keypoints of each part of a face or a hand. Other skeletons have none."""
    parts = [part for part, count in _FACES.get(dataset_name or '', ()) for _ in range(count)]
    if len(skeleton) in _HAND_KEYPOINTS and any('thumb' in name for name in skeleton.names):
        parts = [re.sub(r'\d+$', '', name) for name in skeleton.names]
    if len(parts) != len(skeleton):
        return {}
    return {part: np.flatnonzero(np.array(parts) == part) for part in dict.fromkeys(parts)}
