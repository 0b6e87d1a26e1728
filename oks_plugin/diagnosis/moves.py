"""What moving the keypoints of associated poses does to their similarity with any annotation.

OKS is a sum over keypoints. So each keypoint's ks is measured twice, before and after all moves,
and the OKS after any choice of the moves is a sum of those.
"""

from __future__ import annotations

from typing import Callable, Sequence

import numpy as np

from ..metrics.evaluation import Evaluation
from ..metrics.similarity import keypoints_counted, map_near_pairs, similarity_to_annotations
from ..structures.geometry import bounds_of_points
from ..structures.pairing import Places
from ..structures.ragged import row_chunks

# Takes `row` and `annotation`, each (pairs,), and the ks `before` and `after`, each (pairs, K).
Summarise = Callable[[np.ndarray, np.ndarray, np.ndarray, np.ndarray], Sequence[np.ndarray]]


def map_moved_pairs(
    summarise: Summarise,
    evaluation: Evaluation,
    prediction: np.ndarray,
    moved: tuple[np.ndarray, np.ndarray],
    floor: float,
) -> list[np.ndarray]:
    """Summarise every pair of a pose and an annotation that some of the moves bring to OKS `floor`.

    Args:
        summarise: Is called on chunks of the pairs, and what it returns is joined.
        evaluation: The baseline.
        prediction: (poses,), the rows of those that move. A pair's `row` is a position in this.
        moved: Their x and y after all moves, each (poses, K).
        floor: The lowest OKS of interest.
    """
    annotations, variances = evaluation.annotations, evaluation.skeleton.variances
    poses = evaluation.predictions.take(prediction)

    def on_chunk(row: np.ndarray, annotation: np.ndarray) -> Sequence[np.ndarray]:
        before, after = (
            similarity_to_annotations(x[row], y[row], annotations, annotation, variances)
            for x, y in ((poses.x, poses.y), moved)
        )
        at_best = np.maximum(before, after).sum(axis=1) / keypoints_counted(annotations, annotation)
        kept = np.flatnonzero(at_best >= floor)
        return summarise(row[kept], annotation[kept], before[kept], after[kept])

    def in_chunks(row: np.ndarray, annotation: np.ndarray) -> list[np.ndarray]:
        chunks = row_chunks(len(row), len(variances))
        parts = [on_chunk(row[chunk], annotation[chunk]) for chunk in chunks]
        return [np.concatenate(column) for column in zip(*parts)]

    # A pose may end up with any mix of its old and new keypoints, so it is sought near both.
    both = np.c_[poses.x, moved[0]], np.c_[poses.y, moved[1]]
    places = Places(poses.group, bounds_of_points(*both), both)
    return map_near_pairs(in_chunks, places, annotations, variances, floor)
