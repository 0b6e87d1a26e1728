"""COCO-WholeBody's 133 keypoints (Jin et al., ECCV 2020), under MMPose's names."""

from __future__ import annotations

import numpy as np

from .protocol import WHOLEBODY_PARTS
from .skeleton import COCO_PERSON, Skeleton, infer_mirror

_SIDES = ('left', 'right')
_FINGERS = ('thumb', 'forefinger', 'middle_finger', 'ring_finger', 'pinky_finger')
_JOINTS_OF_A_FINGER = 4

_FEET_SIGMAS = [0.068, 0.066, 0.066, 0.092, 0.094, 0.094]
_FACE_SIGMAS = [
    0.042, 0.043, 0.044, 0.043, 0.040, 0.035, 0.031, 0.025, 0.020,  # jaw, to the chin
    0.023, 0.029, 0.032, 0.037, 0.038, 0.043, 0.041, 0.045,  # and from it
    0.013, 0.012, 0.011, 0.011, 0.012, 0.012, 0.011, 0.011, 0.013, 0.015,  # brows
    0.009, 0.007, 0.007, 0.007, 0.012, 0.009, 0.008, 0.016, 0.010,  # nose
    0.017, 0.011, 0.009, 0.011, 0.009, 0.007, 0.013, 0.008, 0.011, 0.012, 0.010, 0.034,  # eyes
    0.008, 0.008, 0.009, 0.008, 0.008, 0.007, 0.010, 0.008, 0.009, 0.009, 0.009, 0.007,  # lips
    0.007, 0.008, 0.011, 0.008, 0.008, 0.008, 0.010, 0.008,  # between the lips
]  # fmt: skip
_HAND_SIGMAS = [
    0.029,  # root
    0.022, 0.035, 0.037, 0.047,  # thumb
    0.026, 0.025, 0.024, 0.035,
    0.018, 0.024, 0.022, 0.026,
    0.017, 0.021, 0.021, 0.032,
    0.020, 0.019, 0.022, 0.031,  # pinky
]  # fmt: skip
# Runs of the face's 68 points, from first to last, that a mirror reverses.
_FACE_ARCS = ((0, 16), (17, 26), (31, 35), (48, 54), (55, 59), (60, 64), (65, 67))
_EYE_PAIRS = ((36, 45), (37, 44), (38, 43), (39, 42), (40, 47), (41, 46))


def _names() -> tuple[str, ...]:
    joints = range(1, _JOINTS_OF_A_FINGER + 1)
    hand = ['hand_root', *(f'{finger}{joint}' for finger in _FINGERS for joint in joints)]
    return (
        *COCO_PERSON.names,
        *(f'{side}_{part}' for side in _SIDES for part in ('big_toe', 'small_toe', 'heel')),
        *(f'face-{k}' for k in range(len(_FACE_SIGMAS))),
        *(f'{side}_{part}' for side in _SIDES for part in hand),
    )


def _face_mirror() -> np.ndarray:
    mirror = np.arange(len(_FACE_SIGMAS))
    for first, last in _FACE_ARCS:
        mirror[first : last + 1] = np.arange(last, first - 1, -1)
    for right, left in _EYE_PAIRS:
        mirror[[right, left]] = left, right
    return mirror


def _limbs() -> tuple[tuple[int, int], ...]:
    limbs = list(COCO_PERSON.limbs)
    ankles = np.repeat([COCO_PERSON.names.index(f'{side}_ankle') for side in _SIDES], 3)
    limbs += zip(ankles.tolist(), WHOLEBODY_PARTS['foot'])
    for root, *joints in (WHOLEBODY_PARTS['lefthand'], WHOLEBODY_PARTS['righthand']):
        for finger in np.reshape(joints, (-1, _JOINTS_OF_A_FINGER)).tolist():
            limbs += zip([root, *finger], finger)
    return tuple(limbs)


def _wholebody() -> Skeleton:
    names, face = _names(), WHOLEBODY_PARTS['face']
    mirror = infer_mirror(names)
    mirror[face] = face[0] + _face_mirror()
    sigmas = [*COCO_PERSON.sigmas.round(3), *_FEET_SIGMAS, *_FACE_SIGMAS, *_HAND_SIGMAS * 2]
    return Skeleton(names, np.array(sigmas), mirror, _limbs(), 'COCO-WholeBody')


COCO_WHOLEBODY = _wholebody()
