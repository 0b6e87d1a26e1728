"""`coarse-output`: coordinates lie on a grid that is coarse for the tolerance."""

from __future__ import annotations

from typing import Any, Iterator

import numpy as np

from ..case import Case
from ..hypothesis import ANY_TOOL, Detector, Hypothesis, with_points
from ..paired import median_by_column, median_of_all, own_size

# The usual heatmap, decoded to a quarter of a cell, loses about one point of AP.
_LEAST_FAULT = 0.02
# In pixels. Coordinates that are closer are the same but for rounding in the file.
_ROUNDING_PIXELS = 0.03
# The smallest gap between two coordinates is taken to be up to this many cells.
_MOST_CELLS = 4
_OFF_GRID = 0.06
_FEWEST_GAPS, _FEWEST_CELLS = 3, 6
_OF_IMAGE: dict[Any, str] = {
    ANY_TOOL: 'Save coordinates with their decimals, and decode them to a part of a pixel.'
}
_OF_HEATMAP: dict[Any, str] = {
    'sleap': 'Use a peak refinement, or a smaller `output_stride`.',
    'deeplabcut': 'Turn on `location_refinement`.',
    ANY_TOOL: 'Decode within the cells of the heatmap.',
}


def _detect(case: Case) -> Iterator[Hypothesis]:
    paired = case.paired
    if not len(paired):
        return
    cells, is_of_image = cell_sizes(paired.points)
    if np.isnan(cells).mean() > 0.5 or not case.has_signal:
        return

    # The corners of a template are whole steps apart too, but few.
    if not is_of_image and median_of_all(own_size(paired.poses) / cells[0]) < _FEWEST_CELLS:
        return

    # Rounding adds this to the mean squared error. Poses that show no grid get the usual one.
    cell = np.sqrt((cells[0] ** 2 + cells[1] ** 2) / 2)
    usual = median_by_column(cell / paired.tolerance)
    added = np.where(np.isnan(cell), usual * paired.tolerance, cell) ** 2 / 6
    # MMPose's plain decoder has such a grid by design. A re-run tries the finer one.
    is_by_design = case.origin.tool == 'mmpose' and not is_of_image
    yield Hypothesis(
        'training' if is_by_design else 'fault',
        'Coordinates lie on a grid of {cell:.1f} px.',
        {} if is_by_design else _OF_IMAGE if is_of_image else _OF_HEATMAP,
        dict(cell=median_of_all(cells)),
        remedy='Exact coordinates',
        bound=with_points(case, paired.labels + _without(added, paired.error)),
        least_fault=_LEAST_FAULT,
    )


def cell_sizes(points: np.ndarray) -> tuple[list[np.ndarray], bool]:
    """The result is the (poses, 1) cell in x and in y, and whether the grid is the image's."""
    cells, is_of_image = [], True
    for values in (points.real, points.imag):
        values = np.where(np.isnan(points), np.nan, values)
        shared = _cell_size(values.reshape(1, -1))
        is_of_image &= not np.isnan(shared[0])
        cells.append(np.where(np.isnan(shared), _cell_size(values), shared)[:, None])
    return cells, is_of_image


def _cell_size(values: np.ndarray) -> np.ndarray:
    """(rows,), the step of which the gaps within each row are multiples. NaN if there is none."""
    gaps = np.diff(np.sort(values, axis=1), axis=1)
    gaps[~(gaps > _ROUNDING_PIXELS)] = np.nan
    count, smallest = (~np.isnan(gaps)).sum(axis=1), np.fmin.reduce(gaps, axis=1, initial=np.inf)
    cell = np.full(len(values), np.nan)
    for step in (smallest / n for n in range(_MOST_CELLS, 0, -1)):
        in_cells = gaps / step[:, None]
        fits = (abs(in_cells - in_cells.round()) < _OFF_GRID).sum(axis=1) >= 0.9 * count
        cell = np.where(fits & (count >= _FEWEST_GAPS) & (step > 4 * _ROUNDING_PIXELS), step, cell)
    return cell


def _without(added: np.ndarray, error: np.ndarray) -> np.ndarray:
    """The errors with their squares smaller by `added` on average, though none falls below 0."""
    squared, cut = abs(error) ** 2, 1.0
    in_added = (squared / added)[~np.isnan(squared / added)]
    for _ in range(5):
        cut /= max(np.minimum(in_added, cut).sum() / max(len(in_added), 1), 0.5)
    return error * np.sqrt((1 - cut * added / squared.clip(1e-12)).clip(0))


COARSE_OUTPUT = Detector('coarse-output', _detect, shown_by='jitter', label='Grid')
