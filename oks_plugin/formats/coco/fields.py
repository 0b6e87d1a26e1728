"""The users' own fields of images and annotations, which are read only to slice by them."""

from __future__ import annotations

from dataclasses import replace
from typing import Any, Dict, List, Sequence

import msgspec
import numpy as np

from ...model.arrays import plain_id
from ...model.sources import LabelFile
from ..files import decode, to_json

_Record = Dict[str, Any]


class _Records(msgspec.Struct):
    images: List[_Record]
    annotations: List[Dict[str, msgspec.Raw]]


def read_fields(
    source: Any, file: LabelFile, places: np.ndarray, wanted: Sequence[str]
) -> LabelFile:
    """Add the `wanted` fields. `places` are the annotations' positions in the file."""
    records = decode(source, _Records, file.name)
    truth = file.annotations
    by_id = {str(plain_id(image['id'])): _flat(image) for image in records.images}
    images = [by_id[str(image_id)] for image_id in truth.catalogue.image_ids]
    annotations = [_flat(_without_geometry(records.annotations[place])) for place in places]

    own = _columns(annotations, wanted)
    shared = _columns(images, [name for name in wanted if name not in own])
    truth = replace(truth, fields=own, catalogue=replace(truth.catalogue, fields=shared))
    present = dict.fromkeys(name for record in images + annotations for name in record)
    return replace(file, annotations=truth, field_names=list(present))


def _without_geometry(record: dict[str, msgspec.Raw]) -> _Record:
    return {
        name: msgspec.json.decode(text)
        for name, text in record.items()
        if not name.endswith(('keypoints', '_kpts', 'segmentation', 'box'))
        or name == 'num_keypoints'
    }


def _flat(record: _Record) -> _Record:
    """CVAT keeps users' fields in `attributes`. Each is found with or without that prefix."""
    flat = {name: value for name, value in record.items() if not isinstance(value, dict)}
    for outer in [name for name in record if name not in flat]:
        for name, value in record[outer].items():
            flat[f'{outer}.{name}'] = value
            flat.setdefault(name, value)
    return flat


def _columns(records: list[_Record], wanted: Sequence[str]) -> dict[str, np.ndarray]:
    return {
        name: np.array([_as_text(record.get(name)) for record in records], object)
        for name in wanted
        if any(name in record for record in records)
    }


def _as_text(value: Any) -> str | None:
    if value is None or isinstance(value, str):
        return value or None
    return to_json(plain_id(value)).decode()
