"""Reads a COCO keypoint annotation file into arrays."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any, List, Sequence, Union

import msgspec
import numpy as np

from ...checks.annotations import AnnotationChecks, check_image_records
from ...model import geometry
from ...model.findings import Finding, InputError, count_of, some
from ...model.instances import Annotations, Catalogue, Id, positions
from ...model.protocol import Protocol
from ..files import decode, name_of
from . import records
from .number_lists import NumberLists, check_lengths
from .records import Annotation, Category, Dataset, Image, column, plain_id


@dataclass(frozen=True, eq=False)
class AnnotationFile:
    """The annotations, what the file says about their skeleton, and what is wrong with it."""

    name: str
    annotations: Annotations
    keypoint_names: tuple[str, ...]
    limbs: tuple[tuple[int, int], ...]
    findings: list[Finding]

    def in_keypoint_order(self, names: Sequence[str]) -> Annotations:
        """The annotations with their keypoints in the order of another file's."""
        truth, own = self.annotations, self.keypoint_names
        if tuple(names) == own:
            return truth
        if sorted(names) != sorted(own):
            raise InputError(
                f'{self.name} has {len(own)} keypoints ({some(own, 20)}), and the other file '
                f'{len(names)} ({some(names, 20)}). Give both the same keypoint names.'
            )
        order = positions(names, own)
        return truth.with_keypoints(
            truth.x[:, order], truth.y[:, order], truth.visibility[:, order]
        )


def read_annotations(source: Any, protocol: Protocol, name: str | None = None) -> AnnotationFile:
    """Read a path, parsed JSON or a `COCO` object.

    Raises:
        InputError: If there is nothing to evaluate against. Other faults become findings.
    """
    name = name or name_of(source, 'the annotations')
    images, categories, rows = _decode(getattr(source, 'dataset', source), name)
    findings = check_image_records(images)
    catalogue = _catalogue(images, categories)
    rows = _within_catalogue(_without_copies(rows, findings), catalogue, findings)

    keypoints = NumberLists.read(rows, records.keypoint_fields(protocol), name)
    width, given = keypoints.usual_length(), keypoints.lengths > 0
    if rows and not given.any():
        raise InputError(
            f'{name} has boxes only: no annotation has `keypoints`. Use the keypoint file (for '
            'COCO, person_keypoints_*.json), or export in the COCO Keypoints format.'
        )
    ids = np.array([row.id for row in rows], object)
    findings += check_lengths(keypoints.lengths[given], width, ids[given], 'annotation', 'ids')
    if not width:
        raise InputError(
            ' '.join([f'{name} has no usable keypoints.', *(f.message for f in findings)])
        )
    if width > 3 * records.MAX_KEYPOINTS:
        raise InputError(
            f'{name} has {width // 3:,} keypoints a pose, and the limit is '
            f'{records.MAX_KEYPOINTS:,}. Evaluate a subset of them.'
        )

    boxes = NumberLists.read(rows, ['bbox'], name).rows(4)
    annotations = _to_arrays(rows, ids, keypoints.rows(width), boxes.copy(), catalogue, protocol)
    if annotations.ignored.all():
        raise InputError(
            f'{name} has no annotation with a labelled keypoint (v > 0) that is not a crowd, so AP '
            'is undefined. Use the file with the labels, and check that v is 1 or 2 in it.'
        )
    findings += AnnotationChecks(
        annotations, rows, protocol, ~given, np.isnan(boxes).any(axis=1)
    ).findings()
    in_order = annotations.take(np.argsort(annotations.group, kind='stable'))
    return AnnotationFile(name, in_order, *_described_skeleton(categories, width // 3), findings)


def _decode(source: Any, name: str) -> tuple[list[Image], list[Category], list[Annotation]]:
    dataset = decode(source, Union[Dataset, List[msgspec.Raw]], name)
    if isinstance(dataset, list):
        raise InputError(
            f'{name} is a list, like a result file, where an annotation file was expected. '
            'Check the order of the arguments: annotations first, then predictions.'
        )
    for section in ('annotations', 'images', 'categories'):
        if not getattr(dataset, section):
            raise InputError(
                f'{name} has no {section}: its `{section}` list is empty or missing, so there is '
                'nothing to evaluate against. Export labelled data in the COCO Keypoints format.'
            )
    return dataset.images, dataset.categories, dataset.annotations


def _id_order(value: Id) -> tuple[int, Any]:
    # Ids that are numbers in quotes keep their numbers' order, and so break ties the same way.
    if isinstance(value, str):
        return (0, int(value)) if value.isdecimal() else (1, value)
    return 0, value


def _catalogue(images: list[Image], categories: list[Category]) -> Catalogue:
    image_by_id = {plain_id(image.id): image for image in images}
    category_by_id = {plain_id(category.id): category for category in categories}
    image_ids = sorted(image_by_id, key=_id_order)
    category_ids = sorted(category_by_id, key=_id_order)
    images = [image_by_id[key] for key in image_ids]
    sizes = np.stack([column(images, 'width'), column(images, 'height')], axis=1)
    return Catalogue(
        image_ids,
        category_ids,
        category_names=[str(category_by_id[key].name or key) for key in category_ids],
        file_names=[str(image.file_name or '') for image in images],
        image_sizes=np.where(sizes > 0, sizes, np.nan),
        crowd_index=column(images, 'crowd_index'),
    )


def _without_copies(rows: list[Annotation], findings: list[Finding]) -> list[Annotation]:
    """Drop exact copies of a record. Different records under one id are for the checks."""
    first: dict[Id, Annotation] = {}
    kept, copied = [], []
    for place, row in enumerate(rows):
        row.id = f'#{place}' if row.id is None else plain_id(row.id)
        original = first.setdefault(row.id, row)
        if original is not row and original == row:
            copied.append(row.id)
        else:
            kept.append(row)
    if copied:
        message = (
            f'The file repeats annotation records exactly ({len(copied):,} extra, ids '
            f'{some(copied)}). Each counts once here; other tools expect a prediction for every '
            'copy and report a lower AP. Remove the copies.'
        )
        findings.append(Finding('warning', message))
    return kept


def _within_catalogue(
    rows: list[Annotation], catalogue: Catalogue, findings: list[Finding]
) -> list[Annotation]:
    for field, section, table in (
        ('image_id', 'images', catalogue.image_ids),
        ('category_id', 'categories', catalogue.category_ids),
    ):
        known = set(table)
        strays = [getattr(row, field) for row in rows if getattr(row, field) not in known]
        if strays:
            message = (
                f'The `{field}` of {count_of(len(strays), "annotation")} ({some(strays)}) is not '
                f'in `{section}` ({some(table)}), so they are left out of AP. Add those '
                f'{section}, or correct the ids and their types.'
            )
            findings.append(Finding('error' if 2 * len(strays) > len(rows) else 'warning', message))
            rows = [row for row in rows if getattr(row, field) in known]
    return rows


def _to_arrays(
    rows: list[Annotation],
    ids: np.ndarray,
    numbers: np.ndarray,
    box: np.ndarray,
    catalogue: Catalogue,
    protocol: Protocol,
) -> Annotations:
    visibility = np.nan_to_num(numbers[:, 2::3])
    labelled = visibility > 0
    x, y = (np.where(labelled, numbers[:, axis::3], 0) for axis in (0, 1))

    boxless = np.isnan(box).any(axis=1)
    extent = geometry.bounds_of_points(x[boxless], y[boxless], labelled[boxless])
    box[boxless] = np.nan_to_num(geometry.boxes_of_bounds(extent))
    area = geometry.area_of_boxes(box) * geometry.AREA_PER_BOX
    if protocol.use_area:
        stated = column(rows, 'area')
        area = np.where(np.isnan(stated), area, stated)

    crowd = np.array([bool(row.iscrowd) for row in rows])
    ignored = crowd | ~labelled.any(axis=1)
    if protocol.is_crowdpose:
        ignored |= column(rows, 'num_keypoints') == 0
    image = positions([row.image_id for row in rows], catalogue.image_ids)
    category = positions([row.category_id for row in rows], catalogue.category_ids)
    return Annotations(
        catalogue, image, category, x, y, ids, visibility, box, area.clip(0), crowd, ignored
    )


def _described_skeleton(
    categories: list[Category], count: int
) -> tuple[tuple[str, ...], tuple[tuple[int, int], ...]]:
    """The names and limbs of the first category that has `count` keypoints, or else numbers."""
    category = next((c for c in categories if len(c.keypoints or ()) == count), None)
    if category is None:
        return tuple(map(str, range(count))), ()
    names = tuple(map(str, category.keypoints or ()))
    try:
        links = np.array(category.skeleton or [], int).reshape(-1, 2)
    except (TypeError, ValueError):
        return names, ()  # Limbs are only drawn, which is no reason to refuse a file.
    # COCO counts from 1, and some tools from 0.
    links -= links.min(initial=1).clip(0)
    return names, tuple((a, b) for a, b in links.tolist() if 0 <= a < count and 0 <= b < count)
