"""`crop-mapping`: all keypoints are shifted or stretched alike.

Each way to go wrong is a *mapping*: from a pose's points to a base and to terms, of which a fitted
sum is where the points belong. Points are x + iy, so `1j` is a step down.
"""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import lru_cache
from typing import Any, Callable, Iterator, NamedTuple, Sequence

import numpy as np

from ...model.predictions import Predictions
from ...model.ragged import evenly
from ..case import Case
from ..crops import crop_frame
from ..fitting import fit_robustly
from ..hypothesis import ANY_TOOL, Edit, Hypothesis
from ..paired import Paired, median_by_column, median_point, within_reach
from ..shapes import pairs_by_shape
from .keypoint_bias import best_unit

# Sound models have a small bias too. Shifts were seen to win up to 1 point of AP, and as a model
# draws uncertain keypoints towards the middle, stretches up to 2.
_LEAST_SHIFT, _LEAST_STRETCH = 0.015, 0.025
# A mapping with more numbers must do this much better.
_CLEARLY_BETTER = 1.05
_MOSTLY, _MOST_KEYPOINTS = 0.8, 0.7
_POINTS_TO_CHOOSE_BY = 10_000
# With this share of the objects left without a pose, their poses may be somewhere else.
_MANY_UNPAIRED = 0.15


class _Places(NamedTuple):
    """Points, (poses, K), and each pose's crop and image, (poses, 1)."""

    point: np.ndarray
    centre: np.ndarray
    size: np.ndarray
    image: np.ndarray

    @classmethod
    def of(cls, poses: Predictions, points: np.ndarray) -> _Places:
        width, height = poses.catalogue.image_sizes[poses.image].T
        return cls(points, *crop_frame(poses), (width + 1j * height)[:, None])

    @property
    def side(self) -> np.ndarray:
        """That of the square which the image is padded to."""
        return np.maximum(self.image.real, self.image.imag) * (1 + 1j)


def _by_axis(a: Any, b: Any) -> Any:
    """x times x, and y times y."""
    return a.real * b.real + 1j * a.imag * b.imag


@dataclass(frozen=True)
class _Mapping:
    """Each of the `terms` has one coefficient for x and one for y."""

    seen: str
    finding: str
    base: Callable[[_Places], np.ndarray]
    terms: Callable[[_Places], list[Any]]

    def columns(self, places: _Places) -> np.ndarray:
        """(poses, K, coefficients)."""
        parts = [part for term in self.terms(places) for part in (term.real, 1j * term.imag)]
        return np.stack(np.broadcast_arrays(0j * places.point, *parts), axis=2)[..., 1:]

    def fit(self, paired: Paired) -> np.ndarray:
        places = _Places.of(paired.poses, paired.points)
        terms = self.columns(places)
        # The labels can stand in for the points only if both are in the same units.
        is_in_pixels = self.base is _as_given
        at_labels = self.columns(places._replace(point=paired.labels)) if is_in_pixels else terms
        return fit_robustly(terms, at_labels, paired.labels - self.base(places), paired.tolerance)

    def undo(self, poses: Predictions, coefficients: np.ndarray) -> np.ndarray:
        """(poses, K), where their points belong."""
        places = _Places.of(poses, within_reach(poses.placed_points))
        by_term = coefficients[0::2] + 1j * coefficients[1::2]
        return sum(map(_by_axis, self.terms(places), by_term), self.base(places))

    def repair(self, paired: Paired) -> Edit:
        coefficients = self.fit(paired)
        return lambda case: case.edited(
            lambda poses: poses.with_points(self.undo(poses, coefficients))
        )


def _as_given(at: _Places) -> np.ndarray:
    return at.point


_OFFSET = 'an offset of ({x:+.1f}, {y:+.1f}) px'
_SHIFT = _Mapping(f'All keypoints have {_OFFSET}.', 'poses-shifted', _as_given, lambda at: [1 + 1j])
_SHIFT_IN_CROP = _Mapping(
    f'All keypoints have {_OFFSET}, and more on larger objects.',
    'poses-shifted',
    _as_given,
    lambda at: [at.size * (1 + 1j)],
)
_STRETCH_IN_CROP = _Mapping(
    f'Poses are stretched in their crops by {{stretch_x:+.1%}} in x and {{stretch_y:+.1%}} in y, '
    f'with {_OFFSET}.',
    'poses-scaled',
    _as_given,
    lambda at: [at.size * (1 + 1j), at.point - at.centre],
)
_SCALE = _Mapping(
    f'Coordinates have a scale of {{scale_x:.4g}} in x and {{scale_y:.4g}} in y, with {_OFFSET}.',
    'poses-scaled',
    _as_given,
    lambda at: [1 + 1j, at.point],
)
_RESIZED = _Mapping(
    'Coordinates are those of an image resized to {width:.0f} x {height:.0f}: '
    'a scale of {scale_x:.3g} in x and {scale_y:.3g} in y.',
    'poses-scaled',
    lambda at: 0 * at.point,
    lambda at: [_by_axis(at.point, at.image)],
)
_SHIFTS = (_SHIFT, _SHIFT_IN_CROP)
# Both lists go from the simplest. The first leaves poses near their labels, and the second not.
_NEAR = (*_SHIFTS, _STRETCH_IN_CROP, _SCALE)
_FAR = (
    _SHIFT,
    _RESIZED,
    _Mapping(
        'Coordinates are those of an image whose longer side is resized to {width:.0f}.',
        'poses-scaled',
        lambda at: 0 * at.point,
        lambda at: [_by_axis(at.point, at.side)],
    ),
    _Mapping(
        'Coordinates are those of an image letterboxed to {width:.0f} x {height:.0f}.',
        'poses-scaled',
        lambda at: (at.image - at.side) / 2 + 0 * at.point,
        lambda at: [_by_axis(at.point, at.side)],
    ),
    _Mapping(
        'Poses are shifted by the padding that makes their image square.',
        'poses-shifted',
        _as_given,
        lambda at: [at.side - at.image],
    ),
    _Mapping(
        'Poses are those of the mirrored image.',
        'poses-scaled',
        lambda at: at.image.real - at.point.conj(),
        lambda at: [],
    ),
    _SCALE,
    _STRETCH_IN_CROP,
    _Mapping(
        'Coordinates are those of the crop, and were not mapped back to the image.',
        'poses-scaled',
        lambda at: at.centre + 0 * at.point,
        lambda at: [at.point * at.size, at.size * (1 + 1j)],
    ),
)
_XY_EXCHANGED = _Mapping(
    'The poses have x and y exchanged.',
    'xy-exchanged',
    lambda at: 1j * at.point.conj(),
    lambda at: [],
)

_MAP_BACK = 'Check how coordinates are mapped back from the crop or the resized image.'
_SHIFT_FIXES: dict[Any, str] = {
    'mmpose': 'Check the codec, `use_udp` and, with flip testing, its shift.',
    'deeplabcut': 'Subtract it. If frames were cropped, check the crop of the labelled ones.',
    ANY_TOOL: 'Subtract it, or find its source: the decoder, padding, or pixels that count from 1.',
}
_STRETCH_FIXES: dict[Any, str] = {
    'mmpose': "Test with the training's codec, input size, `use_udp` and `padding`.",
    'yolo': 'Predict on the photos that were labelled, and not on resized copies.',
    'deeplabcut': 'Analyse videos of the size and the crop of the labelled frames.',
    'sleap': 'Predict on videos of the size of the labelled ones.',
    ANY_TOOL: f"{_MAP_BACK} The input size must be the training's.",
}


def detect(case: Case) -> Iterator[Hypothesis]:
    yield from _best_of(_NEAR, case.paired, lambda case: case.paired)
    objects = np.count_nonzero(~case.labels.ignored)
    if np.count_nonzero(case.paired.is_near.any(axis=1)) < (1 - _MANY_UNPAIRED) * objects:
        by_shape = lru_cache(maxsize=None)(lambda case: case.pair(pairs_by_shape(case)))
        yield from _best_of(_FAR, by_shape(case), by_shape)
    if not case.has_signal:
        yield _hypothesis(_XY_EXCHANGED, case.paired, lambda case: case.paired)


def _best_of(
    mappings: Sequence[_Mapping], paired: Paired, pairs_of: Callable[[Case], Paired]
) -> Iterator[Hypothesis]:
    paired = paired.take(np.arange(len(paired))[evenly(paired.labels.size, _POINTS_TO_CHOOSE_BY)])
    best, most, fewest, by_shift = None, np.zeros(1), 0, 0.0
    for mapping in mappings if len(paired) else ():
        coefficients = mapping.fit(paired)
        won = paired.won_by(mapping.undo(paired.poses, coefficients))
        by_shift = max(by_shift, won.sum() * (mapping in _SHIFTS))
        if won.sum() > most.sum() * (_CLEARLY_BETTER if len(coefficients) > fewest else 1):
            best, most, fewest = mapping, won, len(coefficients)
    if best and paired.is_worth_a_trial(most) and _is_of_all_keypoints(paired, most):
        least = _LEAST_SHIFT if by_shift >= _MOSTLY * most.sum() else _LEAST_STRETCH
        hypothesis = _hypothesis(best, paired, pairs_of)
        yield replace(hypothesis, least_fault=least, chosen_from=len(mappings))


def _is_of_all_keypoints(paired: Paired, won: np.ndarray) -> bool:
    """Whether most of them gain, or else an offset for each would do little better."""
    if np.mean(won[(~np.isnan(paired.error)).any(axis=0)] > 0) >= _MOST_KEYPOINTS:
        return True
    return bool(won.sum() >= _MOSTLY * best_unit(paired)[1].sum())


def _hypothesis(
    mapping: _Mapping, paired: Paired, pairs_of: Callable[[Case], Paired]
) -> Hypothesis:
    coefficients = mapping.fit(paired)
    hypothesis = Hypothesis(
        'crop-mapping',
        'fault',
        mapping.seen,
        _SHIFT_FIXES if mapping in _SHIFTS else _STRETCH_FIXES,
        _evidence(mapping, paired, coefficients),
        repair=lambda case, images: mapping.repair(pairs_of(case).on(images)),
        numbers=len(coefficients),
        is_bias=True,
        finding=mapping.finding,
        seen_in=paired,
    )
    if mapping is _XY_EXCHANGED:
        return replace(hypothesis, fixes={ANY_TOOL: 'Write x before y.'})
    if len(paired) and np.mean(abs(paired.points) < 1.5) > 0.5:
        return replace(
            hypothesis,
            seen='Coordinates are normalised to 0..1.',
            fixes={ANY_TOOL: 'Multiply them by the width and height of the image or the crop.'},
            finding='poses-normalised',
        )
    return hypothesis if mapping in _NEAR else replace(hypothesis, fixes={ANY_TOOL: _MAP_BACK})


def _evidence(mapping: _Mapping, paired: Paired, coefficients: np.ndarray) -> dict[str, Any]:
    """Of the fault, and so the inverse of the repair."""
    if mapping not in _NEAR:
        if mapping.base is _as_given or len(coefficients) != 2:
            return {}
        size = 1 / coefficients.clip(1e-9)
        scale = size / median_by_column(paired.poses.catalogue.image_sizes[paired.poses.image])
        return dict(width=size[0], height=size[1], scale_x=scale[0], scale_y=scale[1])
    moves = paired.points - mapping.undo(paired.poses, coefficients)
    offset = median_point(moves.reshape(-1, 1))[0]
    if len(coefficients) == 2:
        return dict(x=offset.real, y=offset.imag, grows_with_scale=mapping is _SHIFT_IN_CROP)
    scale = 1 / np.where(coefficients[2:] == -1, np.nan, 1 + coefficients[2:])
    if mapping is _SCALE:
        x, y = -coefficients[:2] * scale
        return dict(x=x, y=y, scale_x=scale[0], scale_y=scale[1])
    return dict(x=offset.real, y=offset.imag, stretch_x=scale[0] - 1, stretch_y=scale[1] - 1)
