"""Annotations and predictions that the user made from arrays."""

from __future__ import annotations

from functools import partial

from ..structures.annotations import Annotations
from ..structures.instances import Catalogue, positions
from ..structures.limits import refuse_too_many_keypoints
from ..structures.predictions import Predictions
from ..structures.skeleton import Skeleton
from ..structures.sources import (
    ANNOTATIONS_IN_MEMORY,
    PREDICTIONS_IN_MEMORY,
    AnnotationFile,
    Conventions,
    Fields,
    PredictionFile,
)
from .coco.fields import searchable_fields


def read_annotations(annotations: Annotations) -> AnnotationFile:
    conventions = Conventions('arrays', '', annotations.max_dets_needed, lists_all_images=False)
    skeleton, fields = Skeleton.named(annotations.names), partial(_fields_in, annotations.catalogue)
    return AnnotationFile(ANNOTATIONS_IN_MEMORY, annotations, skeleton, conventions, fields=fields)


def _fields_in(whole: Catalogue, annotations: Annotations) -> Fields:
    images = positions(annotations.catalogue.image_ids, whole.image_ids)
    records = [{name: own[i] for name, own in whole.fields.items() if i >= 0} for i in images]
    return searchable_fields(records, [])


def read_predictions(predictions: Predictions) -> PredictionFile:
    refuse_too_many_keypoints(predictions.keypoint_count, 'The array')
    return PredictionFile(PREDICTIONS_IN_MEMORY, predictions, 'arrays')
