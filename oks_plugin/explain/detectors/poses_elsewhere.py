"""`poses-elsewhere`: the score is near 0, and yet the poses are good but for where they are.

That holds whatever has moved them, and so needs no list of the ways in which that can happen.
"""

from __future__ import annotations

from dataclasses import replace
from typing import Iterator

import numpy as np

from ...metrics.similarity import RowPairs
from ...structures.ragged import evenly
from ..case import Case
from ..hypothesis import ANY_TOOL, Detector, Hypothesis
from ..paired import are_normalised, median_by_column, median_of_all, within_reach
from ..shapes import abs_correlation, pairs_by_shape

# As a share of the misfit of another image's poses, which is what chance gives.
_CLEARLY_BETTER = 0.4
_FEWEST_IMAGES, _OBJECTS_TRIED = 20, 60
_FOUND = 0.5


def _detect(case: Case) -> Iterator[Hypothesis]:
    images = len(case.all_images)
    if images < _FEWEST_IMAGES or not len(case.poses) or are_normalised(case.poses.placed_points):
        return
    objects = np.flatnonzero(~case.labels.ignored)
    if np.count_nonzero(case.paired.is_near.any(axis=1)) >= len(objects) / 2:
        return
    if _misfit(case, 0) < _CLEARLY_BETTER * _misfit(case, images // 2):
        seen = (
            'The poses have the shapes of their labels but lie elsewhere, so the model does see '
            'the objects. No one shift or stretch brings them back.'
        )
        fix = 'See on the page which of the two lie on the objects.'
        yield Hypothesis('clue', seen, {ANY_TOOL: fix})
    elif (share := _share_found_anywhere(case, objects)) > 0.5:
        seen = 'Of the objects tried, {share:.0%} have a good pose, but under another image.'
        fix = 'Check how images are numbered, in the labels and in the predictions.'
        yield Hypothesis('clue', seen, {ANY_TOOL: fix}, dict(share=share))


def _share_found_anywhere(case: Case, objects: np.ndarray) -> float:
    """Give some objects the nearest pose of any image. Few keypoints would meet one by chance."""
    labels, points = case.labels, within_reach(case.poses.placed_points)
    objects = objects[labels.labelled_count[objects] > len(case.skeleton) / 2]
    objects = objects[evenly(len(objects), _OBJECTS_TRIED)]
    if len(objects) < _FEWEST_IMAGES:
        return 0
    nearest = [median_by_column(abs(points - labels.points[i]).T) for i in objects]
    poses = np.nan_to_num(nearest, nan=np.inf).argmin(axis=1)
    is_found = case.judge.quality(case.pair(RowPairs(poses, objects))) >= _FOUND
    return float(np.mean(is_found & (case.poses.image[poses] != labels.image[objects])))


def _misfit(case: Case, step: int) -> float:
    """Tell how unlike its best pose an object usually is, if all poses go `step` images on."""
    moved = replace(case.poses, image=(case.poses.image + step) % len(case.all_images))
    pairs = pairs_by_shape(replace(case, poses=moved))
    labels, points = case.labels.points[pairs.annotation], moved.placed_points[pairs.prediction]
    return median_of_all(1 - abs_correlation(labels, points))


POSES_ELSEWHERE = Detector('poses-elsewhere', _detect)
