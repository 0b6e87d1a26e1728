"""How one file's poses differ from another's, without labels.

A stands in the place of the labels, and a repair makes B like A.
"""

from __future__ import annotations

from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any, Callable, Mapping, Optional, Sequence

import numpy as np

from ...explain.detectors.coarse_output import COARSE_OUTPUT, cell_sizes
from ...explain.detectors.crop_mapping import CROP_MAPPING
from ...explain.detectors.pairs_exchanged import PAIRS_EXCHANGED, likely_order
from ...explain.mappings import (
    SCALE,
    SHIFT,
    SHIFT_IN_CROP,
    STRETCH_IN_CROP,
    XY_EXCHANGED,
    by_axis,
    evidence_of,
    fit_each_image,
)
from ...explain.paired import Paired
from ...structures.annotations import Annotations
from ...structures.predictions import Predictions
from ...structures.ragged import first_best, run_starts
from .pairing import Side, pair_poses, similarity

_POINTS_SAMPLED, _COMPARISONS = 30_000, 3_000_000
# A change is reported if it accounts for this share of the distance, and for this many pixels.
_MUCH, _FEWEST_PIXELS = 0.3, 0.05
# One with more numbers must leave only this share of what a simpler one leaves.
_CLEARLY_BETTER = 0.7
# In sizes of a pose. Two keypoints that lie this close count as meeting.
_BLUR = 0.03

# Above the first OKS two poses are surely of one object, and below the second they are unrelated.
_NEAR_OKS, _RELATED_OKS = 0.8, 0.2
_NEARLY_ALL = 0.9
_FORMS = dict(
    shift=SHIFT, shift_in_crop=SHIFT_IN_CROP, scale=SCALE, stretch=STRETCH_IN_CROP, xy=XY_EXCHANGED
)

Pairs = Sequence[np.ndarray]


@dataclass(frozen=True, eq=False)
class Change:
    """What B has that A has not.

    Attributes:
        code: That of the explanation.
        form: Which of that code's sentences applies.
        gain: The mean distance in pixels that its repair removes.
        repair: Given A and B, it returns the points of B made like those of A.
    """

    code: str
    form: str
    evidence: Mapping[str, Any] = field(default_factory=dict)
    keypoints: Sequence[int] = ()
    gain: float | None = None
    repair: Callable[[Side, Side], np.ndarray] | None = None

    def undone(self, a: Side, b: Side) -> tuple[Side, Side]:
        if self.repair is None:
            return a, b
        return a, Side(b.poses, self.repair(a, b).astype(np.complex64))


_Detector = Callable[[Side, Side, Pairs], Optional[Change]]


def find_changes(a: Side, b: Side, mirror: np.ndarray) -> list[Change]:
    """Each change of position is fitted on a sample, on top of the changes before it."""
    a, b = _sample(a, b)
    coarser, changes = _coarser(a, b), []
    detectors: list[_Detector] = [partial(_exchanged, mirror=mirror), _mapping, _by_image]
    while found := _best(a, b, detectors):
        detectors = [each for each in detectors if each not in (found[0], _by_image)]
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
    if not _are_mostly_alike(a, b, pairs, _NEAR_OKS):
        pairs = _best_of_each_image(a, b)
    found = []
    for detect in detectors if len(pairs[0]) else ():
        if change := detect(a, b, pairs):
            after = change.undone(a, b)
            own = pair_poses(*after)
            before = _distance(a, b, own)
            gain = before - _distance(after[0], after[1], own)
            is_much = gain >= max(_MUCH * before, _FEWEST_PIXELS)
            if is_much and _are_mostly_alike(*after, own, _RELATED_OKS):
                found.append((detect, replace(change, gain=gain)))
    # The detectors go from the simplest, which is taken if it explains nearly as much.
    most = max((change.gain or 0 for _, change in found), default=0)
    return next((each for each in found if (each[1].gain or 0) >= _NEARLY_ALL * most), None)


def _are_mostly_alike(a: Side, b: Side, pairs: Pairs, least_oks: float) -> bool:
    alike = np.count_nonzero(similarity(a, b, *pairs) >= least_oks)
    return 2 * alike >= min(len(a.poses), len(b.poses))


def _best_of_each_image(a: Side, b: Side) -> tuple[np.ndarray, np.ndarray]:
    i, j = (first_best(side.poses.score, run_starts(side.poses.image)) for side in (a, b))
    _, in_a, in_b = np.intersect1d(a.poses.image[i], b.poses.image[j], return_indices=True)
    return i[in_a], j[in_b]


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

    form = 'sides' if np.array_equal(order, mirror) else 'order'
    moved = np.flatnonzero(order != unchanged).tolist()
    return Change(
        PAIRS_EXCHANGED.code,
        form,
        dict(order=order.tolist()),
        moved,
        repair=lambda _, b: b.points[:, order],
    )


def _as_poses(side: Side) -> Predictions:
    points = side.points
    return side.poses.with_keypoints(points.real, points.imag, np.ones(points.shape, np.float32))


def _paired(a: Side, b: Side, pairs: Pairs) -> Paired:
    points = a.points[pairs[0]]
    labels = Annotations.build(
        a.poses.catalogue, a.poses.image[pairs[0]], np.dstack([points.real, points.imag])
    )
    tolerance = np.broadcast_to(0.1 * a.size[pairs[0], None], points.shape)
    return Paired(_as_poses(b.take(pairs[1])), labels, tolerance)


def _mapping(a: Side, b: Side, pairs: Pairs) -> Change | None:
    paired = _paired(a, b, pairs)
    best, least = None, _mean(abs(paired.error))
    for form, mapping in _FORMS.items():
        coefficients = mapping.fit(paired)
        left = _mean(abs(mapping.undo(paired.poses, coefficients) - paired.labels))
        if left < _CLEARLY_BETTER * least - 0.01:
            best, least = (form, mapping, coefficients), left
    if best is None:
        return None
    form, mapping, coefficients = best
    evidence = evidence_of(mapping, paired, coefficients)
    if mapping is SCALE:
        evidence.update({f'stretch_{axis}': evidence[f'scale_{axis}'] - 1 for axis in 'xy'})
    return Change(
        CROP_MAPPING.code,
        form,
        evidence,
        repair=lambda _, b: mapping.undo(_as_poses(b), coefficients),
    )


def _by_image(a: Side, b: Side, pairs: Pairs) -> Change | None:
    """Detect a scale and a shift that depend on the image's size, which the files do not tell."""

    def repair(a: Side, b: Side) -> np.ndarray:
        fits = fit_each_image(_paired(a, b, _best_of_each_image(a, b)))
        scale, shift = (each[b.poses.image, None] for each in fits)
        return np.where(np.isfinite(scale), by_axis(scale, b.points) + shift, b.points)

    i, j = _best_of_each_image(a, b)
    before, after = (np.nanmedian(abs(each[j] - a.points[i])) for each in (b.points, repair(a, b)))
    # Four numbers for each pose fit much of any difference, and all of that of a short skeleton.
    if a.poses.keypoint_count < 4 or not after + _FEWEST_PIXELS < (1 - _NEARLY_ALL) * before:
        return None
    return Change(CROP_MAPPING.code, 'by_image', repair=repair)


def _coarser(a: Side, b: Side) -> Change | None:
    in_a, in_b = map(_cell, (a, b))
    if max(in_a, in_b) <= 1.5 * min(in_a, in_b):
        return None
    evidence = dict(file='A' if in_a > in_b else 'B', cell=max(in_a, in_b))
    return Change(COARSE_OUTPUT.code, 'grid', evidence)


def _cell(side: Side) -> float:
    """The cell is that of the grid which the coordinates lie on, in pixels, or 0 without one."""
    points = np.where(np.isnan(side.points), np.nan, side.poses.points)  # In full precision.
    cells = np.array(cell_sizes(points)[0]) if len(side.poses) else np.array([np.nan])
    return float(np.nanmedian(cells)) if np.isnan(cells).mean() <= 0.5 else 0.0
