"""`keypoint-bias`: each keypoint has an offset of its own, as if labelled by other rules."""

from __future__ import annotations

from typing import Iterator

import numpy as np

from ...structures.predictions import Predictions
from ..case import Case
from ..hypothesis import ANY_TOOL, Detector, Edit, Hypothesis
from ..paired import Paired, median_by_column, median_point, own_size

# A keypoint's offset is drawn towards 0, the more so the fewer standard errors it is away from it.
_SHRINKAGE_STANDARD_ERRORS = 3.0
_FEWEST_POINTS = 3
# Those that account for this share of what is won are named.
_SHARE_OF_GAIN_NAMED = 0.8


def _detect(case: Case) -> Iterator[Hypothesis]:
    paired = case.paired
    in_pixels, most = best_unit(paired)
    if not paired.is_worth_a_trial(most) or not case.has_signal:
        return

    def repair(case: Case, images: np.ndarray) -> Edit:
        offsets = _fit(case.paired.on(images), in_pixels)
        return lambda case: case.edited(
            lambda poses: poses.with_points(poses.placed_points - offsets * _unit(poses, in_pixels))
        )

    fitted, usual_size = _fit(paired, in_pixels), np.median(_unit(paired.poses, in_pixels))
    offsets = fitted * usual_size
    order = np.argsort(-most, kind='stable')
    worst = order[
        : np.searchsorted(np.cumsum(most[order].clip(0)), _SHARE_OF_GAIN_NAMED * most.sum()) + 1
    ]
    names = case.skeleton.names
    caution = ' They may hold for this one video alone.' * case.units.are_blocks
    growth = '' if in_pixels else ' on an object of the usual size'
    yield Hypothesis(
        'gain',
        'Keypoints have offsets of their own, above all {keypoints}: '
        f'up to {{largest:.1f}} px{growth}.',
        {ANY_TOOL: f'Subtract them: the page and the JSON have the code.{caution}'},
        dict(
            largest=abs(offsets[worst]).max(),
            offsets={name: [each.real, each.imag] for name, each in zip(names, offsets.tolist())},
            grows_with_scale=not in_pixels,
        ),
        [names[k] for k in worst],
        remedy='Taking them off',
        repair=repair,
        parameters=2 * len(names),
        is_bias=True,
        snippet=_as_code(fitted, in_pixels),
        seen_in=paired,
    )


def _as_code(offsets: np.ndarray, in_pixels: bool) -> str:
    rows = [[float(f'{part:.4g}') for part in (each.real, each.imag)] for each in offsets.tolist()]
    size = '(np.nanmax(keypoints, -2) - np.nanmin(keypoints, -2)).max(-1)[..., None, None]'
    return (
        'import numpy as np\n\n'
        'def without_offsets(keypoints):\n'
        "    # They are (..., K, 2), in the labels' order, and NaN where absent.\n"
        f'    offsets = np.array({rows})\n'
        f'    return keypoints - offsets{"" if in_pixels else f" * {size}"}\n'
    )


def best_unit(paired: Paired) -> tuple[bool, np.ndarray]:
    """Whether offsets fit better in pixels than in sizes, and (K,) the closeness that they win."""

    def won(in_pixels: bool) -> np.ndarray:
        return paired.won_by(
            paired.points - _fit(paired, in_pixels) * _unit(paired.poses, in_pixels)
        )

    return max((True, won(True)), (False, won(False)), key=lambda each: each[1].sum())


def _unit(poses: Predictions, in_pixels: bool) -> np.ndarray:
    """(poses, 1), what offsets are counted in."""
    return np.ones((len(poses), 1)) if in_pixels else own_size(poses)


def _fit(paired: Paired, in_pixels: bool) -> np.ndarray:
    """(K,) as x + iy."""
    error = paired.error / _unit(paired.poses, in_pixels)
    count, offset = (~np.isnan(error)).sum(axis=0), np.nan_to_num(median_point(error))
    variance = np.nan_to_num(median_by_column(abs(error - offset))) ** 2 / count.clip(1)
    trust = abs(offset) ** 2 / (abs(offset) ** 2 + _SHRINKAGE_STANDARD_ERRORS**2 * variance + 1e-30)
    return offset * trust * (count >= _FEWEST_POINTS)


KEYPOINT_BIAS = Detector('keypoint-bias', _detect, picture='offsets')
