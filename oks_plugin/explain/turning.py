"""Photos that lie on their side, which any lent model can be tried upright on."""

from __future__ import annotations

from typing import Sequence

import numpy as np

from .hypothesis import ANY_TOOL
from .rerun import BEYOND_TUNING, QUARTER_TURNS, TEST_SETTING, Variant

_WORDS = {1: '90 degrees to the left', 3: '90 degrees to the right', 2: '180 degrees'}
TURNED = [
    Variant(
        'fault',
        f'The model does better on photos that are turned by {words}.',
        {ANY_TOOL: 'Turn the photos and their labels so.'},
        dict(quarter_turns=turns),
        remedy='that',
        least_fault=BEYOND_TUNING,
        name='turned photos',
        changes={QUARTER_TURNS: turns},
        detector=TEST_SETTING,
    )
    for turns, words in _WORDS.items()
]


def turned_points(points: np.ndarray, shape: Sequence[int], turns: int) -> np.ndarray:
    """Return where (..., 2) points of a photo of this shape lie in `np.rot90(photo, turns)`."""
    x, y, (height, width) = points[..., 0], points[..., 1], shape[:2]
    for _ in range(turns % 4):
        x, y, height, width = y, width - 1 - x, width, height
    return np.stack([x, y], axis=-1)


def turned_boxes(corners: np.ndarray, shape: Sequence[int], turns: int) -> np.ndarray:
    """Do the same for (N, 4) boxes as x1, y1, x2, y2."""
    return np.sort(turned_points(corners.reshape(-1, 2, 2), shape, turns), axis=1).reshape(-1, 4)
