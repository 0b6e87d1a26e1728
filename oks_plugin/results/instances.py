"""A row for each scored prediction, and for each annotation that is left without one."""

from __future__ import annotations

from typing import Any, Sequence

import numpy as np

from ..diagnosis.base import Diagnosis
from ..diagnosis.classes import CLASSES
from ..diagnosis.paper.gains import FAR_FROM_POSES
from ..diagnosis.unmatched import REASONS, STAGES

_LETTERS = np.array([name[0] for name in CLASSES] + ['.'])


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
