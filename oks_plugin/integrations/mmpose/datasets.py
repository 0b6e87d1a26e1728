"""Draws a seeded sample of whole images from one of MMPose's datasets, without loading any."""

from __future__ import annotations

from collections import defaultdict
from typing import Any, Dict, Iterator, List

import numpy as np
from mmengine.dataset import BaseDataset

from ...inputs.checks.box_layout import other_layouts
from ...structures.annotations import Annotations
from ...structures.geometry import bounds_of_boxes, boxes_of_bounds, iou
from ...structures.instances import positions
from ...structures.ragged import evenly

# What MMPose calls a `data_info`: one box or one image, before the pipeline.
Item = Dict[str, Any]
Image = List[Item]
_MOST_IN_AN_IMAGE = 30
_SEED = 0


def plain_datasets(dataset: Any) -> Iterator[Any]:
    """A wrapper gives the datasets that it combines or repeats. Any other gives itself."""
    inner = getattr(dataset, 'datasets', None) or [getattr(dataset, 'dataset', None)]
    if inner[0] is None:
        yield dataset
    else:
        for each in inner:
            yield from plain_datasets(each)


def skim(dataset: Any, most: int) -> Iterator[tuple[int, Item]]:
    """At most `most` items come with their indices, and without the slow metainfo."""
    # A wrapper has no items of its own, and may carry the others' over to its skeleton.
    is_plain = next(plain_datasets(dataset)) is dataset
    read = BaseDataset.get_data_info if is_plain else type(dataset).get_data_info
    for index in range(len(dataset))[evenly(len(dataset), most)]:
        yield index, read(dataset, index)


def sample_images(dataset: Any, most_skimmed: int) -> Iterator[Image]:
    """The items of one image after another, in a seeded order."""
    indices = defaultdict(list)
    for index, item in skim(dataset, most_skimmed):
        indices[item['img_id'], item['img_path']].append(index)
    images = list(indices.values())
    for position in np.random.default_rng(_SEED).permutation(len(images)):
        yield [dataset.get_data_info(index) for index in images[position]]


def count_objects(image: Image) -> int:
    return sum(np.size(item['id']) for item in image)


def with_labelled_boxes(image: Image) -> Image:
    return image[:_MOST_IN_AN_IMAGE]


def with_boxes_of(labels: Annotations, image: Image) -> Image:
    """Each labelled object gets its own box, in place of the detector's."""
    corners = bounds_of_boxes(_boxes_in(image, labels)).T.astype(np.float32)
    sure = np.ones(1, np.float32)
    return [
        {**image[0], 'bbox': box[None], 'bbox_score': sure, 'id': i}
        for i, box in enumerate(corners)
    ]


def _boxes_in(image: Image, labels: Annotations) -> np.ndarray:
    (position,) = positions([image[0]['img_id']], labels.catalogue.image_ids)
    return labels.box[(labels.image == position) & ~labels.ignored][:_MOST_IN_AN_IMAGE]


def with_best_boxes(image: Image, labels: Annotations, layout: str | None) -> Image:
    """Each labelled object keeps the detector's best-scored box on it, or else the nearest."""
    objects = _boxes_in(image, labels)
    bounds = np.concatenate([item['bbox'] for item in image]).T
    if layout:
        bounds = other_layouts(boxes_of_bounds(bounds))[layout]
    overlap = iou(bounds[:, :, None], bounds_of_boxes(objects)[:, None])
    score = np.concatenate([item['bbox_score'] for item in image])[:, None]
    chosen = np.unique(np.where(overlap >= 0.5, 1 + score, overlap).argmax(axis=0))
    return [{**image[i], 'bbox': bounds[:, i][None].astype(np.float32)} for i in chosen]
