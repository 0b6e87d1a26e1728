"""AP and class shares on parts of the data: by size, crowding, occlusion and category."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Iterator

import numpy as np

from ..metrics.evaluation import Evaluation
from ..model import geometry
from ..model.instances import Annotations, Instances
from ..model.ragged import in_parallel, map_pairs
from .classes import UNLABELLED, Classification, count_classes

SIZE_EDGES = np.array([32, 64, 96, 128]) ** 2
SIZE_NAMES = ('under 32x32', '32x32 to 64x64', '64x64 to 96x96', '96x96 to 128x128', 'over 128x128')
CROWDING_EDGES = (1, 3)
CROWDING_NAMES = ('0 overlaps', '1-2 overlaps', '3+ overlaps')
_OVERLAP_IOU = 0.1


@dataclass(frozen=True, eq=False)
class Slice:
    """A part of the annotations, evaluated with all the others ignored.

    Attributes:
        count: Of instances; for `visibility`, of keypoints.
        ap: NaN for an empty slice and for `visibility`.
        class_counts: Of the keypoints in the slice.
    """

    kind: str
    name: str
    count: int
    ap: float
    ar: float
    class_counts: np.ndarray


def measure_slices(evaluation: Evaluation, classes: Classification) -> list[Slice]:
    truth = evaluation.annotations
    counts_by_pair = classes.counts_by_pair

    def slice_of(kind: str, name: str, members: np.ndarray, ap: float, ar: float) -> Slice:
        class_counts = counts_by_pair[members[classes.pairs.annotation]].sum(axis=0)
        return Slice(kind, name, int((members & ~truth.ignored).sum()), ap, ar, class_counts)

    def evaluate(part: tuple[str, str, np.ndarray]) -> Slice:
        curves = evaluation.outcome(ignored=~part[2]).curves
        return slice_of(*part, curves.ap, curves.ar)

    slices = in_parallel(evaluate, instance_slices(truth))
    curves = evaluation.baseline.curves
    for i, name in enumerate(truth.catalogue.category_names):
        ap, ar = curves.precision[:, i].mean(), curves.recall[:, i].mean()
        slices.append(slice_of('category', name, truth.category == i, ap, ar))

    visible = truth.visibility[classes.pairs.annotation] >= 2
    for name, members in (('visible', visible), ('occluded', ~visible)):
        counts = count_classes(np.where(members, classes.label, UNLABELLED).reshape(1, -1))[0]
        slices.append(Slice('visibility', name, int(counts.sum()), np.nan, np.nan, counts))
    return slices


def instance_slices(truth: Annotations) -> Iterator[tuple[str, str, np.ndarray]]:
    """The kind, name and members of each slice by size and by crowding."""
    size = np.digitize(truth.area, SIZE_EDGES)
    for i, name in enumerate(SIZE_NAMES):
        yield 'size', name, size == i
    # An annotation's own box is among those that it overlaps.
    overlaps = count_overlaps(truth, geometry.bounds_of_boxes(truth.box), truth) - ~truth.crowd
    crowding = np.digitize(overlaps, CROWDING_EDGES)
    for i, name in enumerate(CROWDING_NAMES):
        for band, members in keypoint_bands(truth).items():
            yield 'crowding', f'{name}, {band} keypoints', (crowding == i) & members


def keypoint_bands(truth: Annotations) -> dict[str, np.ndarray]:
    """Annotations by their number of labelled keypoints: COCO's four bands, scaled."""
    tops = np.unique(np.rint(np.array([0, 5, 10, 15, 17]) * truth.keypoint_count / 17).astype(int))
    return {
        f'{low}-{high}' if low < high else str(low): (
            (low <= truth.labelled_count) & (truth.labelled_count <= high)
        )
        for low, high in zip(tops[:-1] + 1, tops[1:])
    }


def count_overlaps(instances: Instances, bounds: np.ndarray, truth: Annotations) -> np.ndarray:
    """How many annotated objects in its image each instance's bounds overlap."""
    objects = np.flatnonzero(~truth.crowd)
    boxes = geometry.bounds_of_boxes(truth.box[objects])

    def overlapping(row: np.ndarray, other: np.ndarray) -> list[np.ndarray]:
        return [row[geometry.iou(bounds[:, row], boxes[:, other]) > _OVERLAP_IOU]]

    (rows,) = map_pairs(overlapping, instances.image, truth.image[objects])
    return np.bincount(rows, minlength=len(instances))
