"""`poses-alike`: the model gives the same pose in every box, whatever is in it."""

from __future__ import annotations

from typing import Iterator

import numpy as np

from ...structures.geometry import bounds_of_boxes, bounds_of_points
from ...structures.predictions import Predictions
from ..case import Case
from ..hypothesis import ANY_TOOL, Detector, Hypothesis
from ..paired import (
    are_normalised,
    crop_frame,
    frame_of,
    median_by_column,
    median_of_all,
    median_point,
    within_reach,
)
from ..shapes import abs_correlation, pairs_by_shape

# How much the poses vary at most, as a share of how much the labels do.
_ALIKE, _IN_ONE_PLACE = 0.5, 0.1
# Above this score, one pose is right for all: the objects hardly move.
_SCORE_OF_RIGID_OBJECTS = 0.5
# Poses that are only shrunk vary little too, but they vary with their labels.
_CORRELATION_WITH_LABELS = 0.4
# In sizes of an object: how far the labels of a rigid one move in their box, and those of a still
# one in the image. The wrists of COCO's people move by over 0.2 in their boxes.
_NOISE, _STILL = 0.15, 0.35
_SAME_NOISE = 1.8
_FEWEST_OBJECTS = 10


def _detect(case: Case) -> Iterator[Hypothesis]:
    labels, paired = case.labels.without(case.labels.ignored), case.paired
    if (
        min(len(labels), len(case.poses)) < _FEWEST_OBJECTS
        or case.score.value > _SCORE_OF_RIGID_OBJECTS
    ):
        return
    if are_normalised(case.poses.placed_points) or _do_objects_keep_still(case):
        return
    has_boxes = case.poses.box is not None
    bounds = bounds_of_boxes(labels.box) if has_boxes else labels.bounds
    of_poses, of_labels = _deviations(case.poses), _in_frame(labels.points, *frame_of(bounds))
    if not has_boxes:  # A lone point is always in the middle of its own frame.
        of_poses[np.sum(~np.isnan(of_poses), axis=1) < 2] = np.nan
    if np.isnan(of_poses).all():
        return
    spread, true_spread = (median_of_all(abs(each)) for each in (of_poses, of_labels))
    # Without a crop to go by, such a model gives the same place in every image.
    in_image, true_in_image = _scatter(case.poses.placed_points), _scatter(labels.points)
    if in_image < _IN_ONE_PLACE * true_in_image and not any(_follows_labels(case)):
        spread, true_spread = in_image, true_in_image
    elif not spread < _ALIKE * true_spread or _is_only_noise(of_labels) or _follows_labels(case)[1]:
        return
    elif len(paired) >= _FEWEST_OBJECTS:
        own = _in_frame(paired.labels, *_frame(paired.poses))
        if (
            abs_correlation(own.reshape(1, -1), _deviations(paired.poses).reshape(1, -1))
            > _CORRELATION_WITH_LABELS
        ):
            return
    yield Hypothesis(
        'fault',
        'The poses are all alike, whatever the object: they vary {share:.0%} as much as the labels '
        'do.',
        {ANY_TOOL: 'Its training has only begun or has diverged, or else it has other weights.'},
        dict(share=spread / true_spread),
        is_last=True,
    )


def _do_objects_keep_still(case: Case) -> bool:
    """One pose is right for a still object before a fixed camera, however noisy its labels are."""
    labels, paired = case.labels.without(case.labels.ignored), case.paired
    still = _STILL * np.median(frame_of(labels.bounds)[1])
    is_there = len(paired) > len(labels) / 2 and median_of_all(abs(paired.error)) < still
    return is_there and _scatter(labels.points) < still


def _is_only_noise(deviations: np.ndarray) -> bool:
    """A rigid object's labels move a little in their box, and all alike. Limbs move far more."""
    by_keypoint = median_by_column(abs(deviations))
    most, least = np.nanmax(by_keypoint), np.nanmin(by_keypoint)
    return bool(most < _NOISE and most < _SAME_NOISE * least)


def _scatter(points: np.ndarray) -> float:
    """The scatter of (N, K) points is taken around each keypoint's usual place, in pixels."""
    points = within_reach(points)
    return median_of_all(abs(points - median_point(points)))


def _follows_labels(case: Case) -> tuple[bool, bool]:
    """Tell whether the poses vary as their labels do: in their places, and in their shapes.

    Poses in other units, within their crops or squeezed vary little too, but in that way.
    """
    paired = case.pair(pairs_by_shape(case))
    both = paired.points, paired.labels
    places = [each - median_point(each) for each in both]
    shapes = [_in_frame(each, *frame_of(bounds_of_points(each.real, each.imag))) for each in both]
    in_place, in_shape = (
        abs_correlation(a.reshape(1, -1), b.reshape(1, -1))[0] > _CORRELATION_WITH_LABELS
        for a, b in (places, shapes)
    )
    return in_place, in_shape


def _frame(poses: Predictions) -> tuple[np.ndarray, np.ndarray]:
    if poses.box is None:
        return frame_of(bounds_of_points(poses.x, poses.y, ~poses.placeholders))
    return crop_frame(poses)


def _deviations(poses: Predictions) -> np.ndarray:
    return _in_frame(poses.placed_points, *_frame(poses))


def _in_frame(points: np.ndarray, centre: np.ndarray, size: np.ndarray) -> np.ndarray:
    """(N, K), how each pose differs from the median one, in sizes of its box."""
    points = (within_reach(points) - centre) / size
    return points - median_point(points)


POSES_ALIKE = Detector('poses-alike', _detect)
