"""A diagnosis as tables of numbers, each a mapping of column names to equally long columns."""

from __future__ import annotations

from typing import Any, Callable, Dict, Literal

import numpy as np

from ..diagnosis.base import Diagnosis
from ..diagnosis.classes import CLASSES, UNLABELLED
from ..diagnosis.definitions import largest_first
from .instances import instance_columns, names_at

Columns = Dict[str, Any]
TableName = Literal['instances', 'points', 'keypoints', 'groups', 'slices', 'budget']


def budget_columns(diagnosis: Diagnosis) -> Columns:
    causes = largest_first(diagnosis.budget)
    counts = diagnosis.cause_counts
    return dict(
        cause=causes,
        loss=[diagnosis.budget[cause] for cause in causes],
        count=[counts.get(cause, np.nan) for cause in causes],
        in_verdict=[cause in diagnosis.verdict for cause in causes],
    )


def keypoint_columns(diagnosis: Diagnosis) -> Columns:
    counts = diagnosis.classes.counts_by_keypoint
    columns = dict(name=diagnosis.skeleton.names, loss=diagnosis.keypoint_losses)
    columns.update(_class_counts(counts), median_error=diagnosis.median_error)
    return {**columns, **diagnosis.keypoint_figures}


def group_columns(diagnosis: Diagnosis) -> Columns:
    groups, counts = diagnosis.groups, diagnosis.classes.counts_by_keypoint
    return dict(
        name=list(groups),
        keypoints=[len(members) for members in groups.values()],
        score=[diagnosis.score_of_group(name) for name in groups],
        loss=[diagnosis.keypoint_losses[members].sum() for members in groups.values()],
        **_class_counts([counts[members].sum(axis=0) for members in groups.values()]),
    )


def slice_columns(diagnosis: Diagnosis, slices: list[Any] | None = None) -> Columns:
    slices = diagnosis.slices if slices is None else slices
    fields = ('kind', 'name', 'count', 'score', 'recall', 'pixel_error')
    return dict(
        **{field: [getattr(part, field) for part in slices] for field in fields},
        loss=[sum(part.losses.values()) for part in slices],
        **{
            f'loss_{cause}': [part.losses.get(cause, np.nan) for part in slices]
            for cause in diagnosis.instance_losses
        },
        **_class_counts([part.class_counts for part in slices]),
    )


def point_columns(diagnosis: Diagnosis) -> Columns:
    """A row for each keypoint that was judged."""
    annotations, poses, classes = diagnosis.annotations, diagnosis.predictions, diagnosis.classes
    pair, keypoint = np.nonzero(classes.label != UNLABELLED)
    annotation, pose = classes.pairs.annotation[pair], classes.pairs.prediction[pair]
    offset = classes.offset[pair, keypoint]
    columns = {
        'image_id': names_at(annotations.catalogue.image_ids, annotations.image[annotation]),
        'annotation_id': annotations.ids[annotation],
        'prediction_index': poses.position[pose],
        'keypoint': names_at(diagnosis.skeleton.names, keypoint),
        'class': names_at(CLASSES, classes.label[pair, keypoint]),
        'dx': offset.real,
        'dy': offset.imag,
        'distance': abs(offset),
        'keypoint_score': poses.confidence[pose, keypoint],
    }
    return {**columns, **{name: v[pair, keypoint] for name, v in diagnosis.point_figures.items()}}


def _class_counts(counts: Any) -> Columns:
    return dict(zip(CLASSES, np.reshape(counts, (-1, len(CLASSES))).T))


TABLES: dict[str, Callable[[Diagnosis], Columns]] = dict(
    instances=instance_columns,
    points=point_columns,
    keypoints=keypoint_columns,
    groups=group_columns,
    slices=slice_columns,
    budget=budget_columns,
)
