"""What a skeleton may leave unsaid: its limbs, its sides, and the parts of a face or a hand."""

from __future__ import annotations

import re

import numpy as np

from .annotations import Annotations
from .ragged import evenly
from .skeleton import Skeleton, infer_mirror

LEFT, MIDDLE, RIGHT = -1, 0, 1
_DISTANCES_SAMPLED = 1_000_000
# Beyond this, keypoints outline a shape, and a tree through them would only mislead.
_LARGEST_TREE = 40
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


def typical_distances(annotations: Annotations) -> np.ndarray:
    """(K, K), the mean in roots of the area. Infinite for keypoints never labelled together."""
    rows = np.flatnonzero(~annotations.ignored & (annotations.area > 0))
    sample = annotations.take(
        rows[evenly(len(rows) * annotations.keypoint_count**2, _DISTANCES_SAMPLED)]
    )
    points = sample.points / np.sqrt(sample.area)[:, None]
    distance = abs(points[:, :, None] - points[:, None])
    count = (~np.isnan(distance)).sum(axis=0)
    return np.where(count > 0, np.nansum(distance, axis=0) / count.clip(1), np.inf)


def infer_limbs(skeleton: Skeleton, annotations: Annotations) -> list[tuple[int, int]]:
    """The skeleton's own, or else the shortest tree through the labels."""
    if skeleton.limbs or len(skeleton) > _LARGEST_TREE:
        return list(skeleton.limbs)
    from scipy.sparse.csgraph import minimum_spanning_tree  # SciPy is slow to import.

    distance, side = typical_distances(annotations), infer_sides(skeleton)
    can_join = np.isfinite(distance) & (side[:, None] * side >= 0)
    # To SciPy, 0 is no edge. Adding 1 to all lengths leaves the shortest tree as it is.
    ends = minimum_spanning_tree(np.where(can_join, distance + 1, 0)).nonzero()
    return list(zip(*(each.tolist() for each in ends)))


def likely_mirror(skeleton: Skeleton) -> np.ndarray:
    """(K,), the skeleton's own pairs, and those that it leaves out though their names tell."""
    by_name = infer_mirror(skeleton.names)
    return np.where(skeleton.paired | skeleton.paired[by_name], skeleton.mirror, by_name)


def infer_sides(skeleton: Skeleton) -> np.ndarray:
    """(K,), `LEFT`, `MIDDLE` or `RIGHT`. Unless names tell, a pair's first is left."""
    sides = np.sign(np.arange(len(skeleton)) - skeleton.mirror)
    for k, (name, other) in enumerate(
        zip(skeleton.names, np.take(skeleton.names, skeleton.mirror))
    ):
        letters = next((a + b for a, b in zip(name.lower(), other.lower()) if a != b), '')
        sides[k] = dict(lr=LEFT, rl=RIGHT).get(letters, sides[k])
    return sides


def usual_groups(skeleton: Skeleton, dataset_name: str | None) -> dict[str, np.ndarray]:
    """The keypoints of each part of a face or a hand. Other skeletons have none."""
    parts = [part for part, count in _FACES.get(dataset_name or '', ()) for _ in range(count)]
    if len(skeleton) in _HAND_KEYPOINTS and any('thumb' in name for name in skeleton.names):
        parts = [re.sub(r'\d+$', '', name) for name in skeleton.names]
    if len(parts) != len(skeleton):
        return {}
    return {part: np.flatnonzero(np.array(parts) == part) for part in dict.fromkeys(parts)}
