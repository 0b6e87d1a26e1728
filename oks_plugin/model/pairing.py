"""Works through the pairs of two sets of items that share a key, such as their image."""

from __future__ import annotations

from typing import Callable, NamedTuple, Sequence

import numpy as np

from .ragged import CHUNK, chunks, expand, in_parallel, run_sizes, run_starts

PairWork = Callable[[np.ndarray, np.ndarray], Sequence[np.ndarray]]

# With no more items than this under a key, trying all pairs is quicker than a grid.
LARGE_GROUP = 64
_CELLS_PER_ITEM = 6
PAIRS_PER_CHUNK = CHUNK // 2


class Places(NamedTuple):
    """Where items are.

    Attributes:
        key: Only items with equal keys are paired.
        bounds: (4, N), NaN for an item that is nowhere.
        points: The (N, K) x and y within those bounds, if nothing between them matters.
    """

    key: np.ndarray
    bounds: np.ndarray
    points: tuple[np.ndarray, np.ndarray] | None = None

    def take(self, rows: np.ndarray) -> Places:
        points = None if self.points is None else (self.points[0][rows], self.points[1][rows])
        return Places(self.key[rows], self.bounds[:, rows], points)


def has_large_group(keys: np.ndarray) -> bool:
    return _longest_run(keys) > LARGE_GROUP


def map_pairs(
    work: PairWork, left_keys: np.ndarray, right_keys: np.ndarray, budget: int = PAIRS_PER_CHUNK
) -> list[np.ndarray]:
    """Call `work(left, right)` on all index pairs with equal keys, and join the arrays it returns.

    `right_keys` is sorted. Pairs come by left index and then from the last right index to the
    first, and all pairs of one left index are in the same call.
    """
    starts, sizes = _find_runs(left_keys, right_keys)

    def on_chunk(rows: slice) -> Sequence[np.ndarray]:
        left = np.repeat(np.arange(rows.start, rows.stop), sizes[rows])
        last = starts[rows] + sizes[rows] - 1
        return work(left, -expand(-last, sizes[rows]))

    return _joined(in_parallel(on_chunk, chunks(sizes, budget)))


def map_overlapping(
    work: PairWork, left: Places, right: Places, budget: int = PAIRS_PER_CHUNK
) -> list[np.ndarray]:
    """`map_pairs`, which may skip the pairs that do not overlap.

    In a crowd it pairs only the items that share a cell of a grid, so that the cost follows the
    overlaps and not the square of the crowd.
    """
    if not has_large_group(right.key):
        return map_pairs(work, left.key, right.key, budget)

    grid = _Grid.fitted(left, right, side=int(np.sqrt(_longest_run(right.key))))
    seeker, sought = grid.occupied_cells(left)
    owner, owned = grid.occupied_cells(right)
    by_cell = np.argsort(owned)
    starts, sizes = _find_runs(sought, owned[by_cell])
    if 2 * sizes.sum() > _find_runs(left.key, right.key)[1].sum():
        return map_pairs(work, left.key, right.key, budget)
    owner, last = owner[by_cell], len(right.key) - 1

    def on_chunk(rows: slice) -> Sequence[np.ndarray]:
        cells = slice(*np.searchsorted(seeker, [rows.start, rows.stop]))
        i = np.repeat(seeker[cells], sizes[cells])
        j = owner[expand(starts[cells], sizes[cells])]
        # A pair may share several cells.
        i, from_last = np.divmod(np.unique(i * (last + 1) + last - j), last + 1)
        a = left.bounds.take(i, axis=1)
        b = right.bounds.take(last - from_last, axis=1)
        touch = ((a[:2] <= b[2:]) & (b[:2] <= a[2:])).all(axis=0)
        return work(i[touch], last - from_last[touch])

    costs = np.bincount(seeker, sizes, len(left.key))
    return _joined(in_parallel(on_chunk, chunks(costs, budget)))


class _Grid(NamedTuple):
    """The lines between its cells lie at quantiles, so that far-off items do not stretch it."""

    x_lines: np.ndarray
    y_lines: np.ndarray

    @classmethod
    def fitted(cls, left: Places, right: Places, side: int) -> _Grid:
        """The finest, of at most `side` cells each way, on which an item covers only a few."""
        edges = [right.bounds[axis::2].ravel() for axis in (0, 1)]
        edges = [np.append(each[np.isfinite(each)], 0).astype(float) for each in edges]
        boxes = [each.bounds for each in (left, right) if each.points is None and len(each.key)]
        while True:
            grid = cls(*(np.quantile(each, np.arange(1, side) / side) for each in edges))
            covered = [grid._spans(bounds)[1].prod(axis=0).mean() for bounds in boxes]
            if max(covered, default=0) <= _CELLS_PER_ITEM:
                return grid
            side = side * 2 // 3

    def occupied_cells(self, places: Places) -> tuple[np.ndarray, np.ndarray]:
        """The item and the cell of every cell that an item is in, by item. No keys share a cell."""
        side = len(self.x_lines) + 1
        if places.points is None:
            corner, size = self._spans(places.bounds)
            counts = size[0] * size[1]
            item = np.repeat(np.arange(len(counts)), counts)
            down, across = np.divmod(expand(np.zeros_like(counts), counts), size[0, item])
            cell = (corner[1, item] + down) * side + corner[0, item] + across
        else:
            column, row = self._locate(*places.points)
            cells = np.sort(row * side + column, axis=1)
            item, point = np.nonzero(np.diff(cells, axis=1, prepend=-1))
            cell = cells[item, point]
        return item, places.key[item] * side**2 + cell

    def _locate(self, x: np.ndarray, y: np.ndarray) -> np.ndarray:
        return np.stack([np.searchsorted(self.x_lines, x), np.searchsorted(self.y_lines, y)])

    def _spans(self, bounds: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The first column and row that each covers, and how many of them."""
        first, last = self._locate(*bounds[:2]), self._locate(*bounds[2:])
        return first, (last - first + 1) * (bounds[:2] <= bounds[2:])


def _longest_run(keys: np.ndarray) -> int:
    return int(run_sizes(run_starts(keys), len(keys)).max(initial=0))


def _find_runs(keys: np.ndarray, among: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Where each key first stands `among` sorted ones, and how often."""
    starts = np.searchsorted(among, keys)
    return starts, np.searchsorted(among, keys, 'right') - starts


def _joined(parts: list[Sequence[np.ndarray]]) -> list[np.ndarray]:
    return [np.concatenate(columns) for columns in zip(*parts)]
