"""Works through the pairs of two sets of items that share a key, such as their image.

For poses on the left and annotations on the right, `map_pairs` does this, many pairs at a time:

    for left in range(len(poses)):
        for right in reversed(range(len(annotations))):
            if poses[left].key == annotations[right].key:
                work(left, right)

The right side is reversed for the sake of COCO's ties: see `Pairs` in `metrics/similarity.py`.
`tests/model/test_pairing.py` holds the shortcuts for large groups against this plain way.
"""

from __future__ import annotations

from typing import Callable, NamedTuple, Sequence

import numpy as np

from .ragged import CHUNK, chunks, expand, in_parallel, run_sizes, run_starts

# Takes the left and the right index of some pairs, each (pairs,), and returns arrays to be joined.
PairWork = Callable[[np.ndarray, np.ndarray], Sequence[np.ndarray]]

PAIRS_PER_CHUNK = CHUNK // 2
# With no more items than this under a key, trying all pairs is quicker than a grid.
LARGE_GROUP = 64
# On a grid so fine that a box covers more cells, listing them costs more than it saves.
_CELLS_PER_ITEM = 6


class Places(NamedTuple):
    """Places say where items are.

    Attributes:
        key: (items,), integers. Only items with equal keys are paired.
        bounds: (4, items), left, top, right and bottom. NaN for an item that is nowhere.
        points: The x and the y of each item's points, each (items, K), if only those matter and not
            the space between them, as for a pose with a stray keypoint.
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
    """Call `work` on all pairs with equal keys, and join the arrays that it returns.

    Args:
        work: Gets pairs by left index, and then from the last right index to the first. All pairs
            of one left item are in the same call.
        left_keys: (left items,), in any order.
        right_keys: (right items,), sorted.
        budget: About how many pairs a call gets.
    """
    # (left items,), the run of right items that each is paired with.
    first, count = _find_runs(left_keys, right_keys)

    def on_chunk(items: slice) -> Sequence[np.ndarray]:
        left = np.repeat(np.arange(items.start, items.stop), count[items])
        last = first[items] + count[items] - 1
        # Counting up from -last is counting down from last.
        return work(left, -expand(-last, count[items]))

    return _joined(in_parallel(on_chunk, chunks(count, budget)))


def map_overlapping(
    work: PairWork, left: Places, right: Places, budget: int = PAIRS_PER_CHUNK
) -> list[np.ndarray]:
    """`map_pairs`, which may skip the pairs that do not overlap.

    In large groups it lays a grid over the images and pairs only the items that share a cell, so
    that the cost follows the overlaps and not the square of the group.
    """
    if not has_large_group(right.key):
        return map_pairs(work, left.key, right.key, budget)

    # An *entry* is an item in one of the cells that it touches. These are (left entries,) by item,
    # and (right entries,) by cell.
    grid = _Grid.fitted(left, right, side=int(np.sqrt(_longest_run(right.key))))
    left_item, left_cell = grid.occupied_cells(left)
    right_item, right_cell = grid.occupied_cells(right)
    by_cell = np.argsort(right_cell)
    right_item, right_cell = right_item[by_cell], right_cell[by_cell]

    # (left entries,), the run of right entries in the same cell.
    first, count = _find_runs(left_cell, right_cell)
    if 2 * count.sum() > _find_runs(left.key, right.key)[1].sum():
        return map_pairs(work, left.key, right.key, budget)  # The grid would not even halve them.

    def on_chunk(items: slice) -> Sequence[np.ndarray]:
        entries = slice(*np.searchsorted(left_item, [items.start, items.stop]))
        i = np.repeat(left_item[entries], count[entries])
        j = right_item[expand(first[entries], count[entries])]
        i, j = _once_and_in_order(i, j, len(right.key))
        a, b = left.bounds.take(i, axis=1), right.bounds.take(j, axis=1)
        overlap = ((a[:2] <= b[2:]) & (b[:2] <= a[2:])).all(axis=0)
        return work(i[overlap], j[overlap])

    pairs_per_item = np.bincount(left_item, count, len(left.key))
    return _joined(in_parallel(on_chunk, chunks(pairs_per_item, budget)))


def _once_and_in_order(
    left: np.ndarray, right: np.ndarray, right_count: int
) -> tuple[np.ndarray, np.ndarray]:
    """A pair comes once for each cell that it shares. Returns each once, in `map_pairs`' order."""
    last = right_count - 1
    left, from_last = np.divmod(np.unique(left * right_count + last - right), right_count)
    return left, last - from_last


class _Grid(NamedTuple):
    """A grid has as many columns as rows, in pixels, and is the same over every image.

    Attributes:
        x_lines: (columns - 1,), where one column ends and the next begins. They lie at quantiles of
            the items' edges, so that far-off items do not stretch the grid.
        y_lines: Likewise for the rows.
    """

    x_lines: np.ndarray
    y_lines: np.ndarray

    @classmethod
    def fitted(cls, left: Places, right: Places, side: int) -> _Grid:
        """The finest, of at most `side` cells each way, on which a box covers only a few."""
        edges = [right.bounds[axis::2].ravel() for axis in (0, 1)]
        # The 0 is for items that are all nowhere.
        edges = [np.append(each[np.isfinite(each)], 0).astype(float) for each in edges]
        boxes = [each.bounds for each in (left, right) if each.points is None and len(each.key)]
        while True:
            grid = cls(*(np.quantile(each, np.arange(1, side) / side) for each in edges))
            cells_per_box = [grid._cover(bounds)[1].prod(axis=0).mean() for bounds in boxes]
            if max(cells_per_box, default=0) <= _CELLS_PER_ITEM:
                return grid
            side = side * 2 // 3

    def occupied_cells(self, places: Places) -> tuple[np.ndarray, np.ndarray]:
        """The item and the cell of each entry, by item. Each key has its own range of cells."""
        side = len(self.x_lines) + 1
        if places.points is None:
            (first_column, first_row), (columns, rows) = self._cover(places.bounds)
            count = columns * rows
            item = np.repeat(np.arange(len(count)), count)
            # Each item's cells are numbered from 0, row by row.
            down, across = np.divmod(expand(np.zeros_like(count), count), columns[item])
            cell = (first_row[item] + down) * side + first_column[item] + across
        else:
            column, row = self._locate(*places.points)
            # (items, K), sorted so that the first point in each cell differs from the one before.
            cells = np.sort(row * side + column, axis=1)
            item, point = np.nonzero(np.diff(cells, axis=1, prepend=-1))
            cell = cells[item, point]
        return item, places.key[item] * side**2 + cell

    def _locate(self, x: np.ndarray, y: np.ndarray) -> np.ndarray:
        """(2, ...), the column and the row of each point."""
        return np.stack([np.searchsorted(self.x_lines, x), np.searchsorted(self.y_lines, y)])

    def _cover(self, bounds: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """A box covers cells from a first column and row.

        Both results are (2, items), 0 for NaN.
        """
        first, last = self._locate(*bounds[:2]), self._locate(*bounds[2:])
        return first, (last - first + 1) * (bounds[:2] <= bounds[2:])


def _longest_run(keys: np.ndarray) -> int:
    return int(run_sizes(run_starts(keys), len(keys)).max(initial=0))


def _find_runs(keys: np.ndarray, among: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each key gets where it first stands `among` sorted keys, and how often."""
    first = np.searchsorted(among, keys)
    return first, np.searchsorted(among, keys, 'right') - first


def _joined(parts: list[Sequence[np.ndarray]]) -> list[np.ndarray]:
    return [np.concatenate(columns) for columns in zip(*parts)]
