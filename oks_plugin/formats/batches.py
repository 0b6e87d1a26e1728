"""One dict for each image, as torchvision's detectors and torchmetrics have them."""

from __future__ import annotations

from dataclasses import replace
from typing import Any, Mapping, NamedTuple, Sequence

import numpy as np

from ..structures.annotations import Annotations
from ..structures.arrays import as_ids, as_numbers, as_points
from ..structures.findings import InputError
from ..structures.geometry import boxes_of_bounds
from ..structures.instances import Id
from ..structures.predictions import LEAST_SCORE, Predictions
from .coco.fields import as_column

_OF_OBJECTS = ('keypoints', 'boxes', 'area', 'iscrowd', 'labels')
_OF_THE_IMAGE = ('image_id', 'file_name', 'width', 'height')


class ImagePoses(NamedTuple):
    """These are the N poses of one image, copied and checked.

    Attributes:
        keypoints: (N, K, 3), with each one's score.
        corners: (N, 4) as x1, y1, x2, y2, and NaN without a box.
    """

    keypoints: np.ndarray
    scores: np.ndarray
    corners: np.ndarray
    categories: Sequence[Id] | None

    @classmethod
    def read(cls, given: Any, count: int | str) -> ImagePoses:
        points = _keypoints_of(given, count)
        shape, confidence = points.shape[:2], None
        if given.get('keypoint_scores') is not None:
            confidence = _column(given, 'keypoint_scores', shape)
        elif given.get('keypoints_scores') is not None:
            # Keypoint R-CNN gives logits, and a pose with no score above 0 would be dropped.
            logits = _column(given, 'keypoints_scores', shape)
            confidence = ((1 + np.tanh(logits / 2)) / 2).clip(LEAST_SCORE)
        elif points.shape[2] == 2:
            confidence = 1.0 * ~np.isnan(points[..., 0])
        keypoints = points if confidence is None else np.dstack([points[..., :2], confidence])
        if given.get('scores') is None:
            scores = np.nan_to_num(keypoints[..., 2]).mean(axis=1)
        else:
            scores = _column(given, 'scores', shape[:1])
        corners = _column(given, 'boxes', (len(points), 4))
        return cls(keypoints, scores, corners, _categories_of(given, len(points)))


class ImageLabels(NamedTuple):
    """These are the N labels of one image, copied and checked.

    Attributes:
        keypoints: (N, K, 3), with COCO's v.
        scalars: Whatever is known of the image, such as its `width` or its camera.
    """

    keypoints: np.ndarray
    corners: np.ndarray
    areas: np.ndarray
    crowds: np.ndarray
    categories: Sequence[Id] | None
    scalars: Mapping[str, Any]

    @classmethod
    def read(cls, given: Any, count: int) -> ImageLabels:
        points = _keypoints_of(given, count)
        if points.shape[2] == 2:
            points = np.dstack([points, np.full(points.shape[:2], 2.0)])
        corners = _column(given, 'boxes', (len(points), 4))
        if (corners[:, 2:] < corners[:, :2]).any():
            raise InputError('`boxes` must be x1, y1, x2, y2, but one ends before it starts.')
        areas, crowds = (_column(given, name, (len(points),)) for name in ('area', 'iscrowd'))
        scalars = {str(k): _scalar(v) for k, v in given.items() if k not in _OF_OBJECTS}
        for name in ('width', 'height'):
            if not isinstance(scalars.get(name, 0), (int, float)):
                raise InputError(f'`{name}` must be one number, not {given[name]!r}.')
        scalars = {name: value for name, value in scalars.items() if value is not None}
        return cls(points, corners, areas, crowds, _categories_of(given, len(points)), scalars)


def image_id_in(given: Any) -> Id | None:
    if not isinstance(given, Mapping) or given.get('image_id') is None:
        return None
    if (value := _scalar(given['image_id'])) is None:
        raise InputError(f'`image_id` must be one number or name, not {given["image_id"]!r}.')
    return as_ids('image_id', [value], 1)[0]


def join_poses(images: Mapping[Id, ImagePoses], count: int) -> Predictions:
    """`count` is the number of keypoints, in case there is no pose at all."""
    images = {key: each for key, each in images.items() if len(each.scores)}
    if not images:
        return Predictions.empty(count)
    keypoints, scores, corners, categories = zip(*images.values())
    boxes = boxes_of_bounds(np.concatenate(corners).T)
    return Predictions.from_arrays(
        np.concatenate(keypoints),
        np.repeat(np.array(list(images), object), list(map(len, scores))),
        scores=np.concatenate(scores),
        boxes=None if np.isnan(boxes).all() else boxes,
        categories=_joined(categories),
    )


def join_labels(images: Mapping[Id, ImageLabels], names: Sequence[str]) -> Annotations:
    keypoints, corners, areas, crowds, categories, scalars = zip(*images.values())
    labels = Annotations.from_arrays(
        np.concatenate(keypoints),
        np.repeat(np.array(list(images), object), list(map(len, areas))),
        names=names,
        areas=np.concatenate(areas),
        boxes=boxes_of_bounds(np.concatenate(corners).T),
        categories=_joined([each for each, own in zip(categories, areas) if len(own)]),
        crowds=np.concatenate(crowds),
        image_sizes={
            key: [own.get('width', np.nan), own.get('height', np.nan)]
            for key, own in zip(images, scalars)
        },
    )
    scalars = tuple(images[each].scalars for each in labels.catalogue.image_ids)
    fields = dict.fromkeys(name for own in scalars for name in own if name not in _OF_THE_IMAGE)
    catalogue = replace(
        labels.catalogue,
        file_names=[
            str(own.get('file_name', name))
            for own, name in zip(scalars, labels.catalogue.file_names)
        ],
        fields={name: as_column([own.get(name) for own in scalars]) for name in fields},
    )
    return replace(labels, catalogue=catalogue)


def _keypoints_of(given: Any, count: int | str) -> np.ndarray:
    if not isinstance(given, Mapping) or given.get('keypoints') is None:
        found = f'the keys {list(given)}' if isinstance(given, Mapping) else type(given).__name__
        raise InputError(f'Expected a dict with `keypoints` of (N, {count}, 2 or 3), not {found}.')
    if _is_empty(given['keypoints']):
        return np.empty((0, count if isinstance(count, int) else 1, 3))
    return as_points('keypoints', given['keypoints'], count)


def _is_empty(values: Any) -> bool:
    """An empty list has no shape to check."""
    return (
        len(values) == 0 if isinstance(values, list) else getattr(values, 'shape', ())[:1] == (0,)
    )


def _column(given: Mapping[str, Any], name: str, shape: tuple[int, ...]) -> np.ndarray:
    if given.get(name) is None or (not shape[0] and _is_empty(given[name])):
        return np.full(shape, np.nan)
    return as_numbers(name, given[name], shape)


def _categories_of(given: Mapping[str, Any], count: int) -> list[Id] | None:
    return None if given.get('labels') is None else as_ids('labels', given['labels'], count)


def _joined(categories: Sequence[Sequence[Id] | None]) -> list[Id] | None:
    known = [each for each in categories if each is not None]
    if known and len(known) < len(categories):
        raise InputError('Some images have `labels`, and others not. Give them for all, or none.')
    return [category for each in known for category in each] if known else None


def _scalar(value: Any) -> Any:
    """Return the number or the text that a value holds, or None if it is something else."""
    if hasattr(value, 'reshape'):
        value = value.reshape(-1)[0].item() if np.prod(tuple(value.shape)) == 1 else None
    elif isinstance(value, (list, tuple)) and len(value) == 1:
        value = value[0]
    return value if isinstance(value, (bool, int, float, str)) else None
