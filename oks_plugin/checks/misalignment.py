"""Estimates the one scale and offset by which all predictions are off, if there is one."""

from __future__ import annotations

import numpy as np

from ..model.annotations import Annotations
from ..model.pairing import map_pairs
from ..model.predictions import Predictions
from ..model.ragged import evenly, first_best, run_starts

_GUESSES = 60
_TINY = 1e-30
# In pixels. The squares of coordinates from a damaged file would overflow.
_FARTHEST = 1e9


def corresponding_points(
    poses: Predictions, annotations: Annotations
) -> tuple[np.ndarray, np.ndarray]:
    """Predicted and true points, (2, points) each, of poses that need not overlap at all.

    Each pair of like shape suggests a scale and an offset. The suggestion that brings most
    annotations close to a pose decides which poses belong together.
    """
    predicted = np.stack([poses.x, poses.y]).astype(float)
    true = np.stack([annotations.x, annotations.y])
    usable = (poses.confidence > 0) & (abs(predicted) < _FARTHEST).all(axis=0)
    labelled = annotations.labelled & (abs(true) < _FARTHEST).all(axis=0)

    def describe(annotation: np.ndarray, pose: np.ndarray) -> list[np.ndarray]:
        shared = labelled[annotation] & usable[pose]
        a, b = (np.where(shared, points, 0) for points in (true[:, annotation], predicted[:, pose]))
        centres = [points.sum(axis=2) / shared.sum(axis=1).clip(1) for points in (a, b)]
        a, b = (shared * (points - centre[..., None]) for points, centre in zip((a, b), centres))
        aa, ab, bb = ((p * q).sum(axis=2) for p, q in ((a, a), (a, b), (b, b)))
        likeness = (ab / np.sqrt(aa * bb).clip(_TINY)).mean(axis=0)
        scale = np.where(ab > _TINY, ab / aa.clip(_TINY), 1)
        # Two points always correlate perfectly.
        likeness[shared.sum(axis=1) < 3] = -1
        return [annotation, pose, likeness, scale.T, centres[0].T, centres[1].T]

    pairs = map_pairs(describe, annotations.group, poses.group, budget=500)
    annotation, pose, likeness, scale, true_centre, predicted_centre = pairs
    starts = run_starts(annotation)

    def closeness(guess: int) -> np.ndarray:
        mapped = true_centre[guess] + (predicted_centre - predicted_centre[guess]) / scale[guess]
        return 1 / (
            1
            + 10 * ((mapped - true_centre) ** 2).sum(axis=1) / annotations.area[annotation].clip(1)
        )

    guesses = first_best(likeness, starts)[evenly(len(starts), _GUESSES)]
    winner = max(map(closeness, guesses), key=lambda c: np.maximum.reduceat(c, starts).sum())
    nearest = first_best(winner, starts)
    annotation, pose = annotation[nearest], pose[nearest]
    shared = labelled[annotation] & usable[pose]
    return predicted[:, pose][:, shared], true[:, annotation][:, shared]


def robust_line(x: np.ndarray, y: np.ndarray) -> tuple[float, float]:
    """The median slope between points half the range apart, and the median intercept."""
    order = np.argsort(x)
    low, high = order[: len(x) // 2], order[len(x) - len(x) // 2 :]
    run, rise = x[high] - x[low], y[high] - y[low]
    slope = float(np.median(rise[run > 0] / run[run > 0])) if np.any(run > 0) else 1.0
    return slope, float(np.median(y - slope * x))
