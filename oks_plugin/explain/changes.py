"""How one file's poses differ from another's, without labels.

A repair moves each file half of the way, so that exchanging the two changes only the signs.
"""

from __future__ import annotations

from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any, Callable, Mapping, Optional, Sequence

import numpy as np

from ..diagnosis.counterparts import Side, pair_poses
from ..model.instances import as_complex
from ..model.ragged import first_best, run_starts
from .crops import crop_frame
from .detectors.coarse_output import cell_sizes
from .detectors.pairs_exchanged import likely_order
from .fitting import fit_robustly
from .paired import median_point

_POINTS_SAMPLED, _COMPARISONS = 30_000, 3_000_000
# A change is reported if it accounts for this share of the distance, and for this many pixels.
_MUCH, _FEWEST_PIXELS = 0.3, 0.05
# One with more numbers must leave only this share of what a simpler one leaves.
_CLEARLY_BETTER = 0.7
# In sizes of a pose. Two keypoints that lie this close count as meeting.
_BLUR = 0.03

Pairs = Sequence[np.ndarray]


@dataclass(frozen=True, eq=False)
class Change:
    """What B has that A has not.

    Attributes:
        code: That of the explanation.
        form: Which of that code's sentences applies.
        gain: The mean distance in pixels that its repair removes.
        repair: The points of A (sign -1) or of B (sign 1), made like the other's.
    """

    code: str
    form: str
    evidence: Mapping[str, Any] = field(default_factory=dict)
    keypoints: Sequence[int] = ()
    gain: float | None = None
    repair: Callable[[Side, int], np.ndarray] | None = None

    def undone(self, a: Side, b: Side) -> tuple[Side, Side]:
        if self.repair is None:
            return a, b
        return Side(a.poses, self.repair(a, -1)), Side(b.poses, self.repair(b, 1))


_Detector = Callable[[Side, Side, Pairs], Optional[Change]]


def find_changes(a: Side, b: Side, mirror: np.ndarray) -> list[Change]:
    """Of the keypoints' positions, each on top of those before it. They are fitted on a sample."""
    a, b = _sample(a, b)
    coarser, changes = _coarser(a, b), []
    detectors: list[_Detector] = [partial(_exchanged, mirror=mirror), _mapping]
    while found := _best(a, b, detectors):
        detectors.remove(found[0])
        changes.append(found[1])
        a, b = found[1].undone(a, b)
    if coarser and len((pairs := pair_poses(a, b))[0]):
        # Rounding moves a point by half a cell at most.
        offset, half = b.points[pairs[1]] - a.points[pairs[0]], coarser.evidence['cell'] / 2
        beyond = np.hypot(*((abs(part) - half).clip(0) for part in (offset.real, offset.imag)))
        if (gain := _mean(abs(offset)) - _mean(beyond)) >= _FEWEST_PIXELS:
            changes.append(replace(coarser, gain=gain))
    return changes


def _sample(a: Side, b: Side) -> tuple[Side, Side]:
    """Whole images, at even steps."""
    count = a.poses.keypoint_count
    step = (len(a.poses) + len(b.poses)) * count // (2 * _POINTS_SAMPLED) + 1
    images = np.intersect1d(a.poses.image, b.poses.image)[::step]
    return a.take(np.isin(a.poses.image, images)), b.take(np.isin(b.poses.image, images))


def _best(a: Side, b: Side, detectors: Sequence[_Detector]) -> tuple[_Detector, Change] | None:
    pairs = pair_poses(a, b)
    # Poses that lie far apart pair with nothing, but each image's best is of one object.
    is_far = 2 * len(pairs[0]) < min(len(a.poses), len(b.poses))
    if is_far:
        pairs = _best_of_each_image(a), _best_of_each_image(b)
    found = []
    for detect in detectors if len(pairs[0]) else ():
        if change := detect(a, b, pairs):
            after = change.undone(a, b)
            own = pair_poses(*after)
            before = _distance(a, b, own)
            gain = before - _distance(after[0], after[1], own)
            is_enough = 2 * len(own[0]) >= min(len(a.poses), len(b.poses))
            if is_enough and gain >= max(_MUCH * before, _FEWEST_PIXELS):
                found.append((detect, replace(change, gain=gain)))
    return max(found, key=lambda each: each[1].gain or 0, default=None)


def _best_of_each_image(side: Side) -> np.ndarray:
    return first_best(side.poses.score, run_starts(side.poses.image))


def _distance(a: Side, b: Side, pairs: Pairs) -> float:
    return _mean(abs(b.points[pairs[1]] - a.points[pairs[0]]))


def _mean(distances: np.ndarray) -> float:
    return float(np.nansum(distances) / max(np.count_nonzero(~np.isnan(distances)), 1))


def _exchanged(a: Side, b: Side, pairs: Pairs, mirror: np.ndarray) -> Change | None:
    count = len(mirror)
    i, j = (rows[: _COMPARISONS // count**2] for rows in pairs)
    # Each pose's mean is the same in any order, and taking it off hides a shift.
    p, q = (s.points[r] - np.nanmean(s.points[r], 1, keepdims=True) for s, r in ((a, i), (b, j)))
    apart = (
        abs(p[:, :, None] - q[:, None]) / (_BLUR * np.sqrt(a.size[i] * b.size[j]))[:, None, None]
    )
    met = np.exp(-(np.fmin(apart, 10) ** 2)).sum(axis=0)
    # A few poses are evidence enough here, as both files are of nearly the same model.
    order, unchanged = likely_order(met * max(1, 20 / max(len(i), 1))), np.arange(count)
    if np.array_equal(order, unchanged):
        return None
    # Eyes and ears may lie too close together to show that they are exchanged too.
    if met[unchanged, mirror].sum() >= 0.98 * met[unchanged, order].sum():
        order = mirror

    def repair(side: Side, sign: int) -> np.ndarray:
        return side.points[:, order] if sign > 0 else side.points

    form = 'sides' if np.array_equal(order, mirror) else 'order'
    moved = np.flatnonzero(order != unchanged).tolist()
    return Change('pairs-exchanged', form, dict(order=order.tolist()), moved, repair=repair)


def _terms(side: Side, form: str) -> list[np.ndarray]:
    """What a shift and a stretch are proportional to: each (poses, 1 or K), as x + iy."""
    ones = np.full((len(side.poses), 1), 1 + 1j, np.complex64)
    if form in ('shift', 'scale'):
        return [ones] if form == 'shift' else [ones, side.points]
    if form == 'spread':
        return [ones, side.points - np.nanmean(side.points, axis=1, keepdims=True)]
    centre, size = (each.astype(np.complex64) for each in crop_frame(side.poses))
    return [ones * size] if form == 'shift_in_crop' else [ones * size, side.points - centre]


def _mapping(a: Side, b: Side, pairs: Pairs) -> Change | None:
    own = a.take(pairs[0]), b.take(pairs[1])
    offset = b.points[pairs[1]] - a.points[pairs[0]]
    tolerance = np.broadcast_to(
        0.1 * np.sqrt(a.size[pairs[0]] * b.size[pairs[1]])[:, None], offset.shape
    )
    best, least = None, _mean(abs(offset))
    for form in ('shift', 'shift_in_crop', 'scale', 'stretch', 'spread'):
        of_a, of_b = (np.broadcast_arrays(offset, *_terms(side, form))[1:] for side in own)
        terms = (np.dstack(of_a) + np.dstack(of_b)).astype(complex) / 2
        columns = np.concatenate([terms.real, 1j * terms.imag], axis=2)
        coefficients = fit_robustly(columns, columns, offset, tolerance)
        moves = columns @ coefficients
        if (left := _mean(abs(offset - moves))) < _CLEARLY_BETTER * least - 0.01:
            best, least = (form, coefficients.reshape(2, -1), moves), left
    if best is None:
        return None
    form, (in_x, in_y), moves = best

    def repair(side: Side, sign: int) -> np.ndarray:
        terms = zip(_terms(side, form), in_x.tolist(), in_y.tolist())
        return side.points - sign / 2 * sum(as_complex(x * t.real, y * t.imag) for t, x, y in terms)

    shift = complex(in_x[0], in_y[0]) if form == 'scale' else median_point(moves.reshape(-1, 1))[0]
    evidence = dict(x=shift.real, y=shift.imag)
    if len(in_x) > 1:
        evidence.update(stretch_x=in_x[1], stretch_y=in_y[1])
    return Change('crop-mapping', form, evidence, repair=repair)


def _coarser(a: Side, b: Side) -> Change | None:
    in_a, in_b = map(_cell, (a, b))
    if max(in_a, in_b) <= 1.5 * min(in_a, in_b):
        return None
    evidence = dict(file='A' if in_a > in_b else 'B', cell=max(in_a, in_b))
    return Change('coarse-output', 'grid', evidence)


def _cell(side: Side) -> float:
    """Of the grid that its coordinates lie on, in pixels. 0 if there is none."""
    points = np.where(np.isnan(side.points), np.nan, side.poses.points)  # In full precision.
    cells = np.array(cell_sizes(points)[0]) if len(side.poses) else np.array([np.nan])
    return float(np.nanmedian(cells)) if np.isnan(cells).mean() <= 0.5 else 0.0
