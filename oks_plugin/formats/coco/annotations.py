"""Reads a COCO keypoint annotation file into arrays."""

from __future__ import annotations

from contextlib import suppress
from dataclasses import replace
from itertools import chain
from typing import Any, List, Union

import msgspec
import numpy as np

from ...structures.annotations import Annotations
from ...structures.arrays import plain_id
from ...structures.findings import Finding, InputError, Level, format_count, quote_first
from ...structures.instances import Catalogue, Id, id_order, positions
from ...structures.limits import refuse_too_many_keypoints
from ...structures.ragged import evenly
from ...structures.sources import ANNOTATIONS_IN_MEMORY, AnnotationFile, Conventions, RawFields
from ...structures.units import VIDEO_FIELDS
from ..files import decode, source_name
from ..input_options import InputOptions
from . import categories, records
from .fields import FieldsOnDemand, as_column, read_fields
from .number_lists import NumberLists, check_lengths
from .records import Annotation, AnnotationDocument, Category, Image, column

_POLYGONS_SAMPLED = 5_000


def read_annotations(source: Any, options: InputOptions, name: str | None = None) -> AnnotationFile:
    """Read a path, parsed JSON or a `COCO` object.

    Raises:
        InputError: If there is nothing to evaluate against. Other faults become findings.
    """
    name = name or source_name(source, ANNOTATIONS_IN_MEMORY)
    protocol = options.protocol()
    source = getattr(source, 'dataset', source)
    images, listed, all_rows = _decode(source, name)
    findings = _clashing_images(images)
    catalogue = _catalogue(images, listed)
    rows = _within_catalogue(_without_copies(all_rows, findings), catalogue, findings)

    keypoints = NumberLists.read(rows, records.keypoint_fields(protocol), name)
    left_out = categories.leave_out(rows, keypoints.lengths, catalogue, options, findings)
    if left_out:
        rows = [row for row in rows if row.category_id not in left_out]
        keypoints = NumberLists.read(rows, records.keypoint_fields(protocol), name)
    in_use = categories.by_use(listed, rows, keypoints.lengths)
    ids = np.array([row.id for row in rows], object)
    triples = _triples(keypoints, ids, in_use, name, findings)

    boxes = NumberLists.read(rows, ['bbox'], name).rows(4)
    raw_fields = RawFields(
        area=column(rows, 'area'),
        labelled_count=column(rows, 'num_keypoints'),
        bare=keypoints.lengths == 0,
        boxless=np.isnan(boxes).any(axis=1),
        outline=_polygon_bounds(rows),
    )
    annotations = Annotations.build(
        catalogue,
        positions([row.image_id for row in rows], catalogue.image_ids),
        triples[..., :2],
        boxes,
        raw_fields.area,
        category=positions([row.category_id for row in rows], catalogue.category_ids),
        ids=ids,
        visibility=np.nan_to_num(triples[..., 2]),
        crowd=np.array([bool(row.iscrowd) for row in rows], bool),
        ignored=protocol.is_crowdpose & (raw_fields.labelled_count == 0),
    )
    skeleton = categories.read_skeleton(in_use, annotations.keypoint_count, findings)
    file = AnnotationFile(name, annotations, skeleton, Conventions('COCO'), findings, raw_fields)
    if options.named_fields:
        places = positions(map(id, rows), [id(row) for row in all_rows])
        file = read_fields(source, file, places, options.named_fields)
    return replace(file, left_out=left_out, fields=FieldsOnDemand(source, name))


def _decode(source: Any, name: str) -> tuple[list[Image], list[Category], list[Annotation]]:
    dataset = decode(source, Union[AnnotationDocument, List[msgspec.Raw]], name)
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


def _triples(
    keypoints: NumberLists,
    ids: np.ndarray,
    in_use: list[Category],
    name: str,
    findings: list[Finding],
) -> np.ndarray:
    given = keypoints.lengths > 0
    if len(ids) and not given.any():
        raise InputError(
            f'{name} has boxes only: no annotation has `keypoints`. Use the keypoint file (for '
            'COCO, person_keypoints_*.json), or export in the COCO Keypoints format.'
        )
    count = len(in_use[0].keypoints or ()) if in_use else 0
    width = 2 * count
    if not keypoints.are_xy_pairs(count):
        width = keypoints.usual_length()
        count = width // 3
    findings += check_lengths(keypoints.lengths[given], width, ids[given], 'annotation', 'ids')
    if not width:
        raise InputError(
            ' '.join([f'{name} has no usable keypoints.', *(f.message for f in findings)])
        )
    refuse_too_many_keypoints(count, name)
    return keypoints.triples(count)


def _clashing_images(images: list[Image]) -> list[Finding]:
    first = {image.id: image for image in reversed(images)}
    clashing = list(dict.fromkeys(i.id for i in images if i.file_name != first[i.id].file_name))
    message = (
        f'Different files share {format_count(len(clashing), "image id")} '
        f'({quote_first(clashing)}), so their poses are matched as if in one image. Give every '
        'image its own id.'
    )
    return [Finding('error', 'image-id-shared', message, clashing)] if clashing else []


def _catalogue(images: list[Image], listed: list[Category]) -> Catalogue:
    image_by_id = {plain_id(image.id): image for image in images}
    category_by_id = {plain_id(category.id): category for category in listed}
    image_ids = sorted(image_by_id, key=id_order)
    category_ids = sorted(category_by_id, key=id_order)
    images = [image_by_id[key] for key in image_ids]
    sizes = np.stack([column(images, 'width'), column(images, 'height')], axis=1)
    videos = {name: as_column([getattr(each, name) for each in images]) for name in VIDEO_FIELDS}
    return Catalogue(
        image_ids,
        category_ids,
        category_names=[str(category_by_id[key].name or key) for key in category_ids],
        file_names=[str(image.file_name or '') for image in images],
        image_sizes=np.where(sizes > 0, sizes, np.nan),
        crowd_index=column(images, 'crowd_index'),
        fields={name: values for name, values in videos.items() if any(values)},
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
            f'{quote_first(copied)}). Each counts once here; other tools expect a prediction for '
            'every copy and report a lower AP. Remove the copies.'
        )
        findings.append(Finding('warning', 'annotation-copied', message, copied))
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
                f'The `{field}` of {format_count(len(strays), "annotation")} '
                f'({quote_first(strays)}) is not in `{section}` ({quote_first(table)}), so they '
                f'are left out of AP. Add those {section}, or correct the ids and their types.'
            )
            level: Level = 'error' if 2 * len(strays) > len(rows) else 'warning'
            code = f'annotation-{field.replace("_id", "")}-unknown'
            findings.append(Finding(level, code, message, list(dict.fromkeys(strays))))
            rows = [row for row in rows if getattr(row, field) in known]
    return rows


def _polygon_bounds(rows: list[Annotation]) -> np.ndarray:
    """The bounds of each annotation's polygons: NaN without any, and outside an even sample."""
    decoder = msgspec.json.Decoder(List[List[float]])
    bounds = np.full((len(rows), 4), np.nan)
    for place in range(len(rows))[evenly(len(rows), _POLYGONS_SAMPLED)]:
        # A mask, or anything else that is not polygons, plays no part in AP.
        with suppress(msgspec.ValidationError, ValueError):
            points = list(chain.from_iterable(decoder.decode(rows[place].segmentation)))
            x, y = points[0::2], points[1::2]
            bounds[place] = min(x), min(y), max(x), max(y)
    return bounds.T
