"""`pairs-exchanged`: left and right, or other keypoints, are in each other's places throughout."""

from __future__ import annotations

from typing import Any, Iterator

import numpy as np

from ...metrics.matching import accept_in_order
from ...structures.anatomy import likely_mirror
from ...structures.findings import option
from ...structures.geometry import AREA_PER_BOX, area_of_boxes
from ...structures.pairing import map_pairs
from ...structures.ragged import CHUNK, first_best, run_starts
from ..case import Case
from ..hypothesis import ANY_TOOL, Detector, Edit, Hypothesis
from ..paired import within_reach
from ..shapes import sample_objects

# Every label is compared with every predicted keypoint, so the sample shrinks with their square.
_COMPARISONS = 600_000
# In roots of the area. It is tight, to tell the keypoints of a face apart.
_BLUR = 0.06

_SIDES_FIXES: dict[Any, str] = {
    'mmpose': "Check the order of the keypoints, and the metainfo's `swap` fields.",
    'yolo': 'Check the order of the keypoints, and `flip_idx` in data.yaml.',
    ANY_TOOL: "Check that left means the subject's left in both, and that no image is mirrored.",
}


def _detect(case: Case) -> Iterator[Hypothesis]:
    skeleton, unchanged = case.skeleton, np.arange(len(case.skeleton))
    mirror = likely_mirror(skeleton)
    image, met = _meetings(case)
    order = likely_order(met.sum(axis=0))
    # Keypoints that are seldom labelled cannot show that they are exchanged too.
    of_order, of_mirror = met.sum(axis=0)[unchanged, [order, mirror]].sum(axis=1)
    is_reordered = not np.array_equal(order, unchanged)
    is_mirrored = is_reordered and of_mirror >= 0.98 * of_order
    # Without a signal, another fault may keep the keypoints from meeting any label.
    if is_mirrored or not (case.has_signal or np.array_equal(mirror, unchanged)):
        yield Hypothesis(
            'fault',
            'The poses have left and right exchanged throughout.',
            _SIDES_FIXES,
            keypoints=[skeleton.names[k] for k in np.flatnonzero(mirror != unchanged)],
            repair=lambda case, images: _reorder(mirror),
            finding='sides-exchanged',
        )
    if is_mirrored or not is_reordered:
        return

    moved = np.flatnonzero(order != unchanged)
    is_by_side = np.array_equal(order[moved], mirror[moved])
    by_name = 'Reorder them as keypoints[{order}], or name them with '
    by_name += f'{option("prediction_metainfo")}.'
    yield Hypothesis(
        'fault',
        "The order of the predictions' keypoints differs from the labels', in {keypoints}.",
        _SIDES_FIXES if is_by_side else {ANY_TOOL: by_name},
        dict(order=order.tolist()),
        [skeleton.names[k] for k in moved],
        remedy='Reordering them',
        repair=lambda case, images: _reorder(likely_order(met[images[image]].sum(axis=0))),
        parameters=len(moved),
        finding='keypoint-order',
    )


def _reorder(order: np.ndarray) -> Edit:
    return lambda case: case.edited(
        lambda poses: poses.with_keypoints(
            poses.x[:, order], poses.y[:, order], poses.confidence[:, order]
        )
    )


def _meetings(case: Case) -> tuple[np.ndarray, np.ndarray]:
    """Some objects' images, and (objects, K, K): how near each label is to each predicted point."""
    count = len(case.skeleton)
    rows = sample_objects(case, count**2, _COMPARISONS)
    objects = case.labels.take(rows if count**2 <= _COMPARISONS else rows[:0])
    by_group = np.argsort(case.poses.group, kind='stable')
    labels, points = within_reach(objects.points), within_reach(case.poses.placed_points)
    area = np.maximum(area_of_boxes(objects.box) * AREA_PER_BOX, 1)

    def compare(row: np.ndarray, pose: np.ndarray) -> list[np.ndarray]:
        offset = labels[row, :, None] - points[by_group[pose], None]
        exponent = (offset.real**2 + offset.imag**2) / (2 * _BLUR**2 * area[row, None, None])
        near = np.exp(-np.fmin(exponent, 50))
        # The pose that has some keypoint on most labels is found whatever the order.
        best = first_best(near.max(axis=2).sum(axis=1), run_starts(row))
        return [objects.image[row[best]], near[best]]

    image, met = map_pairs(
        compare, objects.group, case.poses.group[by_group], CHUNK // count**2 + 1
    )
    return image, met


def likely_order(met: np.ndarray) -> np.ndarray:
    """(K,), for each keypoint of the labels, the predicted one that lies on it. Mostly itself."""
    own = np.diag(met)
    if not np.any(met > 1.5 * np.maximum(own[:, None], own) + 2):
        return np.arange(len(met))
    # The best-fitting pairs first, with a keypoint's own place counting a little more.
    label, predicted = np.unravel_index(np.argsort(-(met + np.diag(own) / 10), None), met.shape)
    chosen = accept_in_order(label, predicted, np.ones(len(label), bool))
    return predicted[chosen][np.argsort(label[chosen])]


PAIRS_EXCHANGED = Detector('pairs-exchanged', _detect, picture='exchanges', is_gross=True)
