"""Annotations and predictions that the user made from arrays."""

from __future__ import annotations

from ..model.annotations import Annotations
from ..model.limits import refuse_too_many_keypoints
from ..model.predictions import Predictions
from ..model.skeleton import Skeleton
from ..model.sources import (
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
