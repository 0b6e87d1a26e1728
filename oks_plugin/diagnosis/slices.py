"""Scores, classes and losses on parts of the data: by size, crowding, category or any field."""

from __future__ import annotations

import re
from dataclasses import dataclass
from typing import TYPE_CHECKING, Iterator

import numpy as np

from ..structures import geometry
from ..structures.annotations import Annotations
from ..structures.instances import Instances, tabulate_ids
from ..structures.pairing import Places, map_overlapping
from ..structures.ragged import in_parallel
from .classes import UNLABELLED, count_classes
from .definitions import POINT_CAUSES

if TYPE_CHECKING:
    from .base import Diagnosis

SIZE_EDGES = np.array([32, 64, 96, 128]) ** 2
SIZE_NAMES = ('under 32x32', '32x32 to 64x64', '64x64 to 96x96', '96x96 to 128x128', 'over 128x128')
CROWDING_EDGES = (1, 3)
CROWDING_NAMES = ('0 overlaps', '1-2 overlaps', '3+ overlaps')
NO_VALUE = '(none)'
_OVERLAP_IOU = 0.1


@dataclass(frozen=True, eq=False)
class Part:
    """Some of the annotations. If they are those of whole `images` or a `category`, it says so."""

    kind: str
    name: str
    members: np.ndarray
    images: np.ndarray | None = None
    category: int | None = None


@dataclass(frozen=True, eq=False)
class Slice:
    """What was measured on a part.

    Attributes:
        count: Of instances; for `visibility`, of keypoints.
        score: NaN for an empty slice and for `visibility`.
        class_counts: Of the keypoints in the slice.
        losses: Its share of each cause's loss. Background poses belong to no slice.
    """

    kind: str
    name: str
    count: int
    score: float
    recall: float
    pixel_error: float
    class_counts: np.ndarray
    losses: dict[str, float]


def all_slices(diagnosis: Diagnosis) -> list[Slice]:
    slices = measure_slices(diagnosis, all_parts(diagnosis.annotations))
    is_replaced = 'visibility' in field_names(diagnosis.annotations)
    return slices if is_replaced else [*slices, *_by_visibility(diagnosis)]


def measure_slices(diagnosis: Diagnosis, parts: list[Part]) -> list[Slice]:
    annotations, classes, losses = (
        diagnosis.annotations,
        diagnosis.classes,
        diagnosis.instance_losses,
    )

    def measure(part: Part) -> Slice:
        count = int((part.members & ~annotations.ignored).sum())
        return Slice(
            part.kind,
            part.name,
            count,
            *(diagnosis.score_of_part(part) if count else (np.nan, np.nan)),
            diagnosis.pixel_error(part.members),
            classes.counts_by_pair[part.members[classes.pairs.annotation]].sum(axis=0),
            {cause: float(each[part.members].sum()) for cause, each in losses.items()},
        )

    slices = in_parallel(measure, parts)
    kinds = [each.kind for each in slices]
    slices += [each for each in diagnosis.slices_beside if each.kind in kinds]
    return sorted(slices, key=lambda each: kinds.index(each.kind))


def field_names(annotations: Annotations) -> list[str]:
    return [*annotations.catalogue.fields, *annotations.fields]


def all_parts(annotations: Annotations) -> list[Part]:
    """Each kind of slice covers every instance once. A user's field replaces its namesake."""
    built_in = [
        part for part in _built_in_parts(annotations) if part.kind not in field_names(annotations)
    ]
    return [*built_in, *parts_by_field(annotations)]


def overlap_band(annotations: Annotations) -> np.ndarray:
    """An index into `CROWDING_NAMES` for each annotation."""
    # An annotation's own box is among those that it overlaps.
    overlaps = (
        count_overlaps(annotations, geometry.bounds_of_boxes(annotations.box), annotations)
        - ~annotations.crowd
    )
    return np.digitize(overlaps, CROWDING_EDGES)


def _built_in_parts(annotations: Annotations) -> Iterator[Part]:
    size = np.digitize(annotations.area, SIZE_EDGES)
    crowding = overlap_band(annotations)
    for i, name in enumerate(SIZE_NAMES):
        yield Part('size', name, size == i)
    for i, name in enumerate(CROWDING_NAMES):
        for band, members in keypoint_bands(annotations).items():
            yield Part('crowding', f'{name}, {band} keypoints', (crowding == i) & members)
    for i, name in enumerate(annotations.catalogue.category_names):
        yield Part('category', name, annotations.category == i, category=i)


def parts_by_field(annotations: Annotations) -> Iterator[Part]:
    for kind, values in {**annotations.catalogue.fields, **annotations.fields}.items():
        names, codes = tabulate_ids(list(values))
        for i in sorted(range(len(names)), key=lambda i: _natural_order(names[i])):
            name, chosen = names[i] or NO_VALUE, codes == i
            if kind in annotations.fields:
                yield Part(kind, name, chosen)
            else:
                yield Part(kind, name, chosen[annotations.image], images=chosen)


def _natural_order(name: str | None) -> tuple[bool, list[tuple[float, str]]]:
    """`cam2` before `cam10`, and the records without a value last."""
    pieces = re.findall(r'((?:^-)?[0-9]+(?:\.[0-9]+)?)|([^0-9]+)', name or '')
    return name is None, [(float(number or 'inf'), text.lower()) for number, text in pieces]


def _by_visibility(diagnosis: Diagnosis) -> Iterator[Slice]:
    annotations, label = diagnosis.annotations, diagnosis.classes.label
    parts = dict(visible=annotations.visible, occluded=annotations.occluded)
    if (rest := annotations.labelled & ~annotations.visible & ~annotations.occluded).any():
        parts['not stated'] = rest
    for name, members in parts.items():
        chosen = members[diagnosis.classes.pairs.annotation]
        counts = count_classes(np.where(chosen, label, UNLABELLED).reshape(1, -1))[0]
        points = members[diagnosis.budget_classes.pairs.annotation]
        causes = [cause for cause in POINT_CAUSES if cause in diagnosis.budget]
        losses = {
            cause: float(diagnosis.cause_point_losses(cause)[points].sum()) for cause in causes
        }
        yield Slice('visibility', name, int(counts.sum()), np.nan, np.nan, np.nan, counts, losses)


def keypoint_bands(annotations: Annotations) -> dict[str, np.ndarray]:
    """Annotations by their number of labelled keypoints: COCO's four bands, scaled."""
    tops = np.unique(
        np.rint(np.array([0, 5, 10, 15, 17]) * annotations.keypoint_count / 17).astype(int)
    )
    return {
        f'{low}-{high}' if low < high else str(low): (
            (low <= annotations.labelled_count) & (annotations.labelled_count <= high)
        )
        for low, high in zip(tops[:-1] + 1, tops[1:])
    }


def count_overlaps(
    instances: Instances, bounds: np.ndarray, annotations: Annotations
) -> np.ndarray:
    """How many annotated objects in its image each instance's bounds overlap."""
    objects = np.flatnonzero(~annotations.crowd)
    objects = objects[np.argsort(annotations.image[objects], kind='stable')]
    boxes = geometry.bounds_of_boxes(annotations.box[objects])

    def overlapping(row: np.ndarray, other: np.ndarray) -> list[np.ndarray]:
        return [row[geometry.iou(bounds[:, row], boxes[:, other]) > _OVERLAP_IOU]]

    (rows,) = map_overlapping(
        overlapping, Places(instances.image, bounds), Places(annotations.image[objects], boxes)
    )
    return np.bincount(rows, minlength=len(instances))
