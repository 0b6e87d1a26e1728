"""A diagnosis as tables of numbers, each a mapping of column names to equally long columns."""

from __future__ import annotations

from typing import Any, Callable, Dict, Literal, Sequence

import numpy as np

from ..diagnosis.base import Diagnosis
from ..diagnosis.classes import CLASSES, UNLABELLED
from ..diagnosis.definitions import largest_first
from ..diagnosis.paper.gains import FAR_FROM_POSES
from ..diagnosis.unmatched import REASONS, STAGES

Columns = Dict[str, Any]
TableName = Literal['instances', 'points', 'keypoints', 'groups', 'slices', 'budget']
_LETTERS = np.array([name[0] for name in CLASSES] + ['.'])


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


def instance_columns(diagnosis: Diagnosis) -> dict[str, Any]:
    """A cell that does not apply is None."""
    annotations, poses, classes = diagnosis.annotations, diagnosis.predictions, diagnosis.classes
    pairs, catalogue = classes.pairs, annotations.catalogue
    lone = np.setdiff1d(np.flatnonzero(~annotations.ignored), pairs.annotation)
    image = np.r_[poses.image, annotations.image[lone]]
    category = np.r_[poses.category, annotations.category[lone]]
    of_poses = np.arange(len(poses))
    of_lone = len(poses) + np.arange(len(lone))

    def column(*parts: tuple[np.ndarray, Any]) -> np.ndarray:
        cells = np.full(len(image), None, object)
        for rows, values in parts:
            cells[rows] = values
        return cells

    paired = pairs.prediction
    columns = dict(
        image_id=names_at(catalogue.image_ids, image),
        file_name=names_at(catalogue.file_names, image),
        category_id=names_at(catalogue.category_ids, category),
        annotation_id=column(
            (paired, annotations.ids[pairs.annotation]), (of_lone, annotations.ids[lone])
        ),
        prediction_index=column((of_poses, poses.position)),
        score=column((of_poses, poses.score)),
    )
    counts = {name: column((paired, n)) for name, n in zip(CLASSES, classes.counts_by_pair.T)}
    counts['classes'] = column((paired, list(map(''.join, _LETTERS[classes.label].tolist()))))
    columns[diagnosis.similarity.lower()] = column((paired, classes.quality))
    if (gains := diagnosis.gains) is None:
        return dict(**columns, **counts)

    left_out = np.where(gains.errors.undetected[lone], FAR_FROM_POSES, 'unassociated')
    roles = diagnosis.roles
    role = np.select([roles.duplicate, roles.background], ['duplicate', 'background'], 'associated')
    return dict(
        **columns,
        outcome=column((of_poses, gains.prediction_outcomes), (of_lone, left_out)),
        **counts,
        role=column((of_poses, role), (of_lone, 'undetected')),
        lost_at=column((of_lone, names_at([*STAGES, None], diagnosis.stage_lost_at[lone]))),
        reason=column((of_lone, names_at([*REASONS, None], diagnosis.reason_undetected[lone]))),
    )


def names_at(names: Sequence[Any], positions: np.ndarray) -> np.ndarray:
    return np.array(names, object)[positions]


TABLES: dict[str, Callable[[Diagnosis], Columns]] = dict(
    instances=instance_columns,
    points=point_columns,
    keypoints=keypoint_columns,
    groups=group_columns,
    slices=slice_columns,
    budget=budget_columns,
)
