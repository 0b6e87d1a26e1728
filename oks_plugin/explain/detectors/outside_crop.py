"""`outside-crop`: the crops do not fit the objects, so the network did not see them whole."""

from __future__ import annotations

from typing import Iterator

import numpy as np

from ...inputs.checks.box_layout import better_layout
from ...structures import geometry
from ...structures.predictions import Predictions
from ..case import Case
from ..hypothesis import ANY_TOOL, BOXES, TOP_DOWN, Detector, Hypothesis, as_exact_as_the_rest

# MMPose's defaults, and then the other shapes of input that are in use.
_PADDING, _ASPECTS = 1.25, (0.75, 1, 2 / 3, 0.5, 4 / 3, 1.5, 2)
# Of the objects. A sound detector cuts off a keypoint of one in twenty.
_SHARE_CUT_OFF = 0.15
_LEAST_FAULT = 0.02
_RUINED_SCORE = 0.25
LAYOUT_SEEN = (
    'The boxes that the crops were cut by are written as {layout}. Read so, they fit {fit:.0%} of '
    'the objects; as x, y, w, h they fit {as_read:.0%}.'
)


def _detect(case: Case) -> Iterator[Hypothesis]:
    yield from _box_layout(case)
    yield from _labels_outside(case)


def _box_layout(case: Case) -> Iterator[Hypothesis]:
    poses, labels = case.poses, case.labels.without(case.labels.ignored)
    assert poses.box is not None
    # In another tool's file, the boxes may be miswritten though the crops were right.
    if case.origin.tool != 'mmpose' and case.score.value >= _RUINED_SCORE:
        return
    if found := better_layout(labels, poses.group, poses.box):
        yield Hypothesis(
            'fault',
            LAYOUT_SEEN,
            {
                'mmpose': 'Write the boxes in `bbox_file` as x, y, w, h.',
                ANY_TOOL: 'Give the model its boxes as x, y, w, h.',
            },
            found._asdict(),
            is_last=True,
        )


def _labels_outside(case: Case) -> Iterator[Hypothesis]:
    paired = case.paired
    poses = paired.poses
    assert poses.box is not None
    box = poses.box.astype(float)
    centre, half = box[:, :2] + box[:, 2:] / 2, _crop_sizes(poses) / 2

    def is_outside(points: np.ndarray, margin: np.ndarray | float) -> np.ndarray:
        beyond = abs(np.stack([points.real, points.imag]) - centre.T[..., None]) - half.T[..., None]
        return beyond.max(axis=0) > margin

    # A box that is only the extent of its pose was not there before it.
    is_crop = geometry.iou(geometry.bounds_of_boxes(box), poses.bounds) < 0.98
    judged = ~np.isnan(paired.error) & is_crop[:, None]
    outside = judged & is_outside(paired.labels, paired.tolerance / 2)
    missed = outside & ~paired.is_near
    if not case.is_share_above(missed.any(axis=1), is_crop, _SHARE_CUT_OFF):
        return
    # A model that places keypoints beyond this crop had another one, or none.
    is_confined = is_outside(paired.points, paired.tolerance / 2)[outside].mean() < 0.2
    near_inside = paired.is_near[judged & ~outside].sum() / max(np.sum(judged & ~outside), 1)
    if is_confined and paired.is_near[outside].mean() < near_inside / 2:
        yield Hypothesis(
            'fault',
            '{share:.0%} of the labels lie outside the crop that the network saw, and are missed.',
            {
                'mmpose': 'Raise the `padding` of GetBBoxCenterScale, or use boxes that hold the '
                'whole object.',
                ANY_TOOL: 'Pad the boxes more, or use boxes that hold the whole object.',
            },
            dict(share=missed.sum() / judged.sum()),
            remedy='Wider crops',
            bound=as_exact_as_the_rest(case, judged & is_outside(paired.labels, 0)),
            least_fault=_LEAST_FAULT,
        )


def _crop_sizes(poses: Predictions) -> np.ndarray:
    """(poses, 2), width and height: each box padded, and widened to the shape of the input."""
    assert poses.box is not None
    w, h = np.nan_to_num(poses.box[:, 2:].astype(float)).clip(1e-6, 1e9).T

    def sizes(aspect: float) -> np.ndarray:
        return np.maximum(w, h * aspect)[:, None] * [1, 1 / aspect]

    if poses.crop_area is None or not len(poses):
        return _PADDING * sizes(_ASPECTS[0])
    # Under the true shape, every crop has the same padding.
    area = np.nan_to_num(poses.crop_area).clip(1e-6)
    paddings = {aspect: np.sqrt(area / sizes(aspect).prod(axis=1)) for aspect in _ASPECTS}
    aspect = min(paddings, key=lambda each: round(np.log(paddings[each]).std(), 3))
    return paddings[aspect][:, None] * sizes(aspect)


OUTSIDE_CROP = Detector(
    'outside-crop',
    _detect,
    needs=[TOP_DOWN, BOXES],
    replaces=['predicted-box-layout'],
    shown_by='miss',
)
