"""The ways in which coordinates are mapped back wrongly, and how each is fitted and undone.

A mapping takes a pose's points to a base and to terms, of which a fitted sum is where the points
belong. Points are x + iy, so `1j` is a step down.
"""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any, Callable, NamedTuple

import numpy as np

from ..structures.predictions import Predictions
from .fitting import fit_robustly
from .paired import Paired, crop_frame, median_by_column, median_point, within_reach


class _Frames(NamedTuple):
    """Points, (poses, K), and each pose's crop and image, (poses, 1)."""

    point: np.ndarray
    centre: np.ndarray
    size: np.ndarray
    image: np.ndarray

    @classmethod
    def of(cls, poses: Predictions, points: np.ndarray) -> _Frames:
        width, height = poses.catalogue.image_sizes[poses.image].T
        return cls(points, *crop_frame(poses), (width + 1j * height)[:, None])

    @property
    def side(self) -> np.ndarray:
        """The side is that of the square which the image is padded to."""
        return np.maximum(self.image.real, self.image.imag) * (1 + 1j)

    @property
    def padding_factor(self) -> np.ndarray:
        """That square is so many times as wide and as high as the image."""
        return self.side.real / self.image.real + 1j * self.side.imag / self.image.imag


def by_axis(a: Any, b: Any) -> Any:
    """x times x, and y times y."""
    return a.real * b.real + 1j * a.imag * b.imag


@dataclass(frozen=True)
class CoordinateMap:
    """Each of the `terms` has one coefficient for x and one for y."""

    seen: str
    finding: str
    base: Callable[[_Frames], np.ndarray]
    terms: Callable[[_Frames], list[Any]]

    def columns(self, places: _Frames) -> np.ndarray:
        """(poses, K, coefficients)."""
        parts = [part for term in self.terms(places) for part in (term.real, 1j * term.imag)]
        return np.stack(np.broadcast_arrays(0j * places.point, *parts), axis=2)[..., 1:]

    def fit(self, paired: Paired) -> np.ndarray:
        places = _Frames.of(paired.poses, paired.points)
        terms = self.columns(places)
        # The labels can stand in for the points only if both are in the same units.
        is_in_pixels = self.base is _as_given
        at_labels = self.columns(places._replace(point=paired.labels)) if is_in_pixels else terms
        return fit_robustly(terms, at_labels, paired.labels - self.base(places), paired.tolerance)

    def undo(self, poses: Predictions, coefficients: np.ndarray) -> np.ndarray:
        """(poses, K), where their points belong."""
        places = _Frames.of(poses, within_reach(poses.placed_points))
        by_term = coefficients[0::2] + 1j * coefficients[1::2]
        return sum(map(by_axis, self.terms(places), by_term), self.base(places))


def _as_given(at: _Frames) -> np.ndarray:
    return at.point


_OFFSET = 'an offset of ({x:+.1f}, {y:+.1f}) px'
SHIFT = CoordinateMap(
    f'All keypoints have {_OFFSET}.', 'poses-shifted', _as_given, lambda at: [1 + 1j]
)
SHIFT_IN_CROP = CoordinateMap(
    f'All keypoints have {_OFFSET}, and more on larger objects.',
    'poses-shifted',
    _as_given,
    lambda at: [at.size * (1 + 1j)],
)
STRETCH_IN_CROP = CoordinateMap(
    f'Poses are stretched in their crops by {{stretch_x:+.1%}} in x and {{stretch_y:+.1%}} in y, '
    f'with {_OFFSET}.',
    'poses-scaled',
    _as_given,
    lambda at: [at.size * (1 + 1j), at.point - at.centre],
)
SCALE = CoordinateMap(
    f'Coordinates have a scale of {{scale_x:.4g}} in x and {{scale_y:.4g}} in y, with {_OFFSET}.',
    'poses-scaled',
    _as_given,
    lambda at: [1 + 1j, at.point],
)
RESIZED = CoordinateMap(
    'Coordinates are those of an image resized to {width:.0f} x {height:.0f}: '
    'a scale of {scale_x:.3g} in x and {scale_y:.3g} in y.',
    'poses-scaled',
    lambda at: 0 * at.point,
    lambda at: [by_axis(at.point, at.image)],
)
SHIFTS = (SHIFT, SHIFT_IN_CROP)
# Both lists go from the simplest. The first leaves poses near their labels, and the second not.
NEAR = (*SHIFTS, STRETCH_IN_CROP, SCALE)
FAR = (
    SHIFT,
    RESIZED,
    CoordinateMap(
        'Coordinates are those of an image whose longer side is resized to {width:.0f}.',
        'poses-scaled',
        lambda at: 0 * at.point,
        lambda at: [by_axis(at.point, at.side)],
    ),
    CoordinateMap(
        'Coordinates are those of an image letterboxed to {width:.0f} x {height:.0f}.',
        'poses-scaled',
        lambda at: (at.image - at.side) / 2 + 0 * at.point,
        lambda at: [by_axis(at.point, at.side)],
    ),
    CoordinateMap(
        'Poses are shifted by the padding that makes their image square.',
        'poses-shifted',
        _as_given,
        lambda at: [at.side - at.image],
    ),
    CoordinateMap(
        'Poses are those of the mirrored image.',
        'poses-scaled',
        lambda at: at.image.real - at.point.conj(),
        lambda at: [],
    ),
    SCALE,
    STRETCH_IN_CROP,
    CoordinateMap(
        'Coordinates are those of the crop, and were not mapped back to the image.',
        'poses-scaled',
        lambda at: at.centre + 0 * at.point,
        lambda at: [at.point * at.size, at.size * (1 + 1j)],
    ),
)
# These leave the poses in the middle of an image near their labels, and the others not.
LETTERBOXES = (
    CoordinateMap(
        'The letterbox of the input was undone as a plain resize.',
        'poses-scaled',
        lambda at: (at.image - at.side) / 2 + by_axis(at.point, at.padding_factor),
        lambda at: [],
    ),
    CoordinateMap(
        'The padding at the right or the bottom of the input was undone as a plain resize.',
        'poses-scaled',
        lambda at: by_axis(at.point, at.padding_factor),
        lambda at: [],
    ),
)
XY_EXCHANGED = CoordinateMap(
    'The poses have x and y exchanged.',
    'xy-exchanged',
    lambda at: 1j * at.point.conj(),
    lambda at: [],
)
NORMALISED_Y_FIRST = CoordinateMap(
    'Coordinates are normalised to 0..1, and y comes before x, as MoveNet writes them.',
    'poses-normalised',
    lambda at: by_axis(1j * at.point.conj(), at.image),
    lambda at: [],
)


def evidence_of(mapping: CoordinateMap, paired: Paired, coefficients: np.ndarray) -> dict[str, Any]:
    """The evidence describes the fault, and so is the inverse of the repair."""
    if mapping not in NEAR:
        if mapping.base is _as_given or len(coefficients) != 2:
            return {}
        size = 1 / coefficients.clip(1e-9)
        scale = size / median_by_column(paired.poses.catalogue.image_sizes[paired.poses.image])
        return dict(width=size[0], height=size[1], scale_x=scale[0], scale_y=scale[1])
    moves = paired.points - mapping.undo(paired.poses, coefficients)
    offset = median_point(moves.reshape(-1, 1))[0]
    if len(coefficients) == 2:
        return dict(x=offset.real, y=offset.imag, grows_with_scale=mapping is SHIFT_IN_CROP)
    scale = 1 / np.where(coefficients[2:] == -1, np.nan, 1 + coefficients[2:])
    if mapping is SCALE:
        x, y = -coefficients[:2] * scale
        return dict(x=x, y=y, scale_x=scale[0], scale_y=scale[1])
    return dict(x=offset.real, y=offset.imag, stretch_x=scale[0] - 1, stretch_y=scale[1] - 1)


def fit_each_image(paired: Paired) -> tuple[np.ndarray, np.ndarray]:
    """Fit a scale and a shift in x and y to each image, by least squares.

    Returns:
        Both as (images,) x + iy, to be applied by `by_axis`. They are NaN where nothing is paired.
    """
    pair, keypoint = np.nonzero(~np.isnan(paired.error))
    image, count = paired.objects.image[pair], len(paired.objects.catalogue.image_ids)

    def mean(values: np.ndarray) -> np.ndarray:
        return np.bincount(image, values, count) / np.bincount(image, minlength=count)

    fits = []
    with np.errstate(invalid='ignore', divide='ignore'):
        for axis in (np.real, np.imag):
            given, wanted = axis(paired.points[pair, keypoint]), axis(paired.labels[pair, keypoint])
            centred = given - mean(given)[image]
            scale = mean(centred * wanted) / mean(centred**2)
            fits.append((scale, mean(wanted) - scale * mean(given)))
        (scale_x, shift_x), (scale_y, shift_y) = fits
        return scale_x + 1j * scale_y, shift_x + 1j * shift_y
