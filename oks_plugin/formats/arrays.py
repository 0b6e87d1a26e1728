"""Annotations and predictions that the user made from arrays."""

from __future__ import annotations

from ..structures.annotations import Annotations
from ..structures.limits import refuse_too_many_keypoints
from ..structures.predictions import Predictions
from ..structures.skeleton import Skeleton
from ..structures.sources import (
    ANNOTATIONS_IN_MEMORY,
    PREDICTIONS_IN_MEMORY,
    AnnotationFile,
    Conventions,
    PredictionFile,
)


def read_annotations(annotations: Annotations) -> AnnotationFile:
    conventions = Conventions('arrays', '', annotations.max_dets_needed, lists_all_images=False)
    return AnnotationFile(
        ANNOTATIONS_IN_MEMORY, annotations, Skeleton.named(annotations.names), conventions
    )


def read_predictions(predictions: Predictions) -> PredictionFile:
    refuse_too_many_keypoints(predictions.keypoint_count, 'The array')
    return PredictionFile(PREDICTIONS_IN_MEMORY, predictions, 'arrays')
