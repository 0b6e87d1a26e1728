"""`poses-elsewhere`: the score is near 0, and yet the poses have the shapes of the labels.

That holds whatever has moved them, and so needs no list of the ways in which that can happen.
"""

from __future__ import annotations

from dataclasses import replace
from typing import Iterator

import numpy as np

from ..case import Case
from ..hypothesis import ANY_TOOL, Detector, Hypothesis
from ..paired import are_normalised, median_of_all
from ..shapes import abs_correlation, pairs_by_shape

# As a share of the misfit of another image's poses, which is what chance gives.
_CLEARLY_BETTER = 0.4
_FEWEST_IMAGES = 20
_NEIGHBOURS = {1: 'next', -1: 'previous'}


def _detect(case: Case) -> Iterator[Hypothesis]:
    images = len(case.all_images)
    if images < _FEWEST_IMAGES or not len(case.poses) or are_normalised(case.poses.placed_points):
        return
    by_chance, own = _misfit(case, images // 2), _misfit(case, 0)
    # In a video the next frame looks alike too, so it must beat the poses' own.
    for step, name in _NEIGHBOURS.items():
        if _misfit(case, step) < _CLEARLY_BETTER * min(own, by_chance):
            seen = f"The poses have the shapes of the {name} image's labels, and not of their own."
            fix = 'Check how images are numbered, in the labels and in the predictions.'
            yield Hypothesis('clue', seen, {ANY_TOOL: fix})
            return
    objects = np.count_nonzero(~case.labels.ignored)
    is_far = np.count_nonzero(case.paired.is_near.any(axis=1)) < objects / 2
    if is_far and own < _CLEARLY_BETTER * by_chance:
        seen = (
            'The poses have the shapes of their labels but lie elsewhere, so the model does see '
            'the objects. No one shift or stretch brings them back.'
        )
        fix = 'See on the page which of the two lie on the objects.'
        yield Hypothesis('clue', seen, {ANY_TOOL: fix})


def _misfit(case: Case, step: int) -> float:
    """Tell how unlike its best pose an object usually is, if all poses go `step` images on."""
    moved = replace(case.poses, image=(case.poses.image + step) % len(case.all_images))
    pairs = pairs_by_shape(replace(case, poses=moved))
    labels, points = case.labels.points[pairs.annotation], moved.placed_points[pairs.prediction]
    return median_of_all(1 - abs_correlation(labels, points))


POSES_ELSEWHERE = Detector('poses-elsewhere', _detect)
