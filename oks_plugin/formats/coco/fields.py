"""The users' own fields of images and annotations, which are read to slice or resample by."""

from __future__ import annotations

from dataclasses import replace
from typing import Any, Collection, Dict, List, Mapping, Sequence, Union

import msgspec
import numpy as np

from ...structures.annotations import Annotations
from ...structures.arrays import plain_id
from ...structures.sources import AnnotationFile
from ...structures.units import VIDEO_FIELDS
from ..files import FilePath, decode, to_json

Record = Mapping[str, Any]


class _Images(msgspec.Struct):
    images: List[Dict[str, Any]] = []


class _Records(_Images):
    annotations: List[Dict[str, msgspec.Raw]] = []


def read_fields(
    source: Any, file: AnnotationFile, places: np.ndarray, wanted: Collection[str]
) -> AnnotationFile:
    """Add the `wanted` fields. `places` are the annotations' positions in the file."""
    records = decode(source, _Records, file.name)
    by_id = _by_id(records.images)
    images = [by_id[str(image_id)] for image_id in file.annotations.catalogue.image_ids]
    own = [_without_geometry(records.annotations[place]) for place in places]
    annotations, present = with_fields(file.annotations, images, own, wanted)
    return replace(file, annotations=annotations, field_names=present)


def read_image_records(path: FilePath) -> dict[str, Record]:
    """The records are keyed by id as text. A list of annotations, such as MPII's, has none."""
    records = decode(path, Union[_Images, List[msgspec.Raw]], str(path))
    return {} if isinstance(records, list) else _by_id(records.images)


def with_fields(
    annotations: Annotations,
    image_records: Sequence[Record],
    annotation_records: Sequence[Record],
    wanted: Collection[str],
) -> tuple[Annotations, list[str]]:
    """The annotations with the `wanted` fields and any video, and the names of all fields."""
    images, instances = list(map(_flat, image_records)), list(map(_flat, annotation_records))
    own = _columns(instances, wanted)
    shared = _columns(images, [*wanted, *VIDEO_FIELDS])
    catalogue = replace(annotations.catalogue, fields=shared)
    present = dict.fromkeys(name for record in images + instances for name in record)
    return replace(annotations, fields=own, catalogue=catalogue), list(present)


def as_column(values: Sequence[Any]) -> np.ndarray:
    """Text for each value, and None for an empty one."""
    return np.array(list(map(_as_text, values)), object)


def _by_id(images: Sequence[Record]) -> dict[str, Record]:
    return {str(plain_id(image['id'])): image for image in images}


def _without_geometry(record: dict[str, msgspec.Raw]) -> Record:
    return {
        name: msgspec.json.decode(text)
        for name, text in record.items()
        if not name.endswith(('keypoints', '_kpts', 'segmentation', 'box'))
        or name == 'num_keypoints'
    }


def _flat(record: Record) -> Record:
    """CVAT keeps users' fields in `attributes`. Each is found with or without that prefix."""
    flat = {name: value for name, value in record.items() if not isinstance(value, dict)}
    for outer in [name for name in record if name not in flat]:
        for name, value in record[outer].items():
            flat[f'{outer}.{name}'] = value
            flat.setdefault(name, value)
    return flat


def _columns(records: list[Record], wanted: Collection[str]) -> dict[str, np.ndarray]:
    return {
        name: as_column([record.get(name) for record in records])
        for name in wanted
        if any(name in record for record in records)
    }


def _as_text(value: Any) -> str | None:
    if value is None or isinstance(value, str):
        return value or None
    return to_json(plain_id(value)).decode()
