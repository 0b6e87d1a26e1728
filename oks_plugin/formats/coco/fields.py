"""The users' own fields of images and annotations, to slice, resample and search by."""

from __future__ import annotations

import re
from dataclasses import replace
from functools import cached_property
from typing import Any, Collection, Dict, List, Mapping, Sequence, Union

import msgspec
import numpy as np

from ...structures.annotations import Annotations
from ...structures.arrays import plain_id
from ...structures.instances import positions
from ...structures.ragged import evenly
from ...structures.sources import FILE_ORDER, AnnotationFile, Fields
from ...structures.units import VIDEO_FIELDS
from ..files import FilePath, decode, to_json

Record = Mapping[str, Any]
_MOST_VALUES = 50
# These are geometry, are searched under another name, or mark objects that are hard by nature.
_NOT_SEARCHED = re.compile(
    r'^(id|image_id|category_id|area|width|height|file_name|center|scale)$|keypoints|_kpts|joints'
    r'|box|segmentation|crowd|occlu|trunc|difficult|visib|_valid|ignore',
    re.IGNORECASE,
)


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


class FieldsOnDemand:
    """Reads the fields with few values when they are first asked for, and keeps only those."""

    def __init__(self, source: Any, name: str) -> None:
        self._source, self._name = source, name

    def __call__(self, annotations: Annotations) -> Fields:
        of_images, of_annotations = self.records
        images = [of_images.get(str(each), {}) for each in annotations.catalogue.image_ids]
        own = [of_annotations.get(each, {}) for each in annotations.ids.tolist()]
        fields = searchable_fields(images, own)
        places = positions(map(str, annotations.catalogue.image_ids), list(of_images))
        return fields._replace(of_images={**fields.of_images, FILE_ORDER: places})

    @cached_property
    def records(self) -> tuple[dict[str, Record], dict[Any, Record]]:
        """The records of the images and of the annotations, by their ids."""
        records = decode(self._source, _Records, self._name)
        names = list(filter(_is_searchable, set().union(*records.annotations)))
        of_annotations: dict[Any, Record] = {
            plain_id(msgspec.json.decode(each['id'])): {
                name: msgspec.json.decode(each[name]) for name in names if name in each
            }
            for each in (records.annotations if names else ())
            if 'id' in each
        }
        return _by_id(records.images), of_annotations


def searchable_fields(images: Sequence[Record], annotations: Sequence[Record]) -> Fields:
    """Pick the fields that have few values, and that do not tell how hard an object is."""

    def few_valued(records: Sequence[Record]) -> dict[str, np.ndarray]:
        # A few records tell which fields are not worth reading in all.
        some = list(map(_flat, records[evenly(len(records), 4 * _MOST_VALUES)]))
        names = filter(_is_searchable, dict.fromkeys(name for each in some for name in each))
        few = [n for n, v in _columns(some, list(names)).items() if len(set(v)) <= _MOST_VALUES]
        return _columns(list(map(_flat, records)), few) if few else {}

    return Fields(few_valued(images), few_valued(annotations))


def _is_searchable(name: str) -> bool:
    return not _NOT_SEARCHED.search(name)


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
