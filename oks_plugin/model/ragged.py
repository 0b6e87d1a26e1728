"""Groups of unequal size in flat arrays, worked on in bounded chunks and on a few threads."""

from __future__ import annotations

import os
import sys
from concurrent.futures import ThreadPoolExecutor
from typing import Callable, Iterable, Sequence, TypeVar

import numpy as np

Item = TypeVar('Item')
Result = TypeVar('Result')

# Array elements per step: few enough to stay in cache, enough to hide NumPy's call overhead.
CHUNK = 1 << 17
# More threads would mostly wait for the interpreter lock.
THREADS = min(4, os.cpu_count() or 1)
_LARGE_GROUP = 64


def in_parallel(work: Callable[[Item], Result], items: Iterable[Item]) -> list[Result]:
    items = list(items)
    if len(items) < 2:
        return [work(item) for item in items]
    with ThreadPoolExecutor(THREADS) as pool:
        return list(pool.map(work, items))


def run_starts(keys: np.ndarray) -> np.ndarray:
    """Where each run of equal keys begins."""
    is_start = np.ones(len(keys), bool)
    np.not_equal(keys[1:], keys[:-1], out=is_start[1:])
    return np.flatnonzero(is_start)


def run_sizes(starts: np.ndarray, total: int) -> np.ndarray:
    return np.append(starts[1:], total)[: len(starts)] - starts


def rank_in_run(keys: np.ndarray) -> np.ndarray:
    """0 for the first of each run of equal keys, 1 for the second, and so on."""
    starts = run_starts(keys)
    return np.arange(len(keys)) - np.repeat(starts, run_sizes(starts, len(keys)))


def first_best(values: np.ndarray, starts: np.ndarray) -> np.ndarray:
    """The position of the first maximum in each run."""
    best = np.repeat(np.maximum.reduceat(values, starts), run_sizes(starts, len(values)))
    positions = np.flatnonzero(values == best)
    return positions[np.searchsorted(positions, starts)]


def expand(starts: np.ndarray, sizes: np.ndarray) -> np.ndarray:
    """The ranges `starts[i] : starts[i] + sizes[i]`, end to end."""
    return np.arange(sizes.sum()) + np.repeat(starts - (np.cumsum(sizes) - sizes), sizes)


def chunks(costs: np.ndarray, budget: int = CHUNK) -> list[slice]:
    """Consecutive slices of about `budget` in cost. There is always one, if only an empty one."""
    starts = run_starts((np.cumsum(costs) - costs) // budget).tolist() or [0]
    return [slice(start, stop) for start, stop in zip(starts, [*starts[1:], len(costs)])]


def row_chunks(rows: int, width: int) -> list[slice]:
    """`chunks` for rows of one width."""
    step = max(1, CHUNK // max(1, width))
    return [slice(start, start + step) for start in range(0, max(1, rows), step)]


def map_pairs(
    work: Callable[[np.ndarray, np.ndarray], Sequence[np.ndarray]],
    left_keys: np.ndarray,
    right_keys: np.ndarray,
    budget: int = CHUNK // 2,
) -> list[np.ndarray]:
    """Call `work(left, right)` on all index pairs with equal keys, and join the arrays it returns.

    `right_keys` is sorted. Pairs come by left index and then from the last right index to the
    first, and all pairs of one left index are in the same call.
    """
    stops = np.searchsorted(right_keys, left_keys, 'right')
    sizes = stops - np.searchsorted(right_keys, left_keys, 'left')

    def on_chunk(rows: slice) -> Sequence[np.ndarray]:
        left = np.repeat(np.arange(rows.start, rows.stop), sizes[rows])
        return work(left, -expand(1 - stops[rows], sizes[rows]))

    parts = in_parallel(on_chunk, chunks(sizes, budget))
    return [np.concatenate(columns) for columns in zip(*parts)]


def map_overlapping(
    work: Callable[[np.ndarray, np.ndarray], Sequence[np.ndarray]],
    left: tuple[np.ndarray, np.ndarray],
    right: tuple[np.ndarray, np.ndarray],
    budget: int = CHUNK // 2,
) -> list[np.ndarray]:
    """`map_pairs` on keys with (4, N) bounds. It may skip the pairs whose bounds do not overlap.

    In a large group it does, by a sweep from left to right, so crowds do not cost their square.
    """
    (left_keys, a), (right_keys, b) = left, right
    if run_sizes(run_starts(right_keys), len(right_keys)).max(initial=0) <= _LARGE_GROUP:
        return map_pairs(work, left_keys, right_keys, budget)

    def along_x(keys: np.ndarray, x: np.ndarray) -> np.ndarray:
        return keys + 1j * np.nan_to_num(x.astype(float), nan=-sys.float_info.max)

    order = np.argsort(along_x(right_keys, b[0]), kind='stable')
    furthest = np.maximum.accumulate(along_x(right_keys, b[2])[order])
    starts = np.searchsorted(furthest, along_x(left_keys, a[0]))
    stops = np.searchsorted(along_x(right_keys, b[0])[order], along_x(left_keys, a[2]), 'right')
    sizes = (stops - starts).clip(0)

    def on_chunk(rows: slice) -> Sequence[np.ndarray]:
        i = np.repeat(np.arange(rows.start, rows.stop), sizes[rows])
        j = order[expand(starts[rows], sizes[rows])]
        touch = (a[1, i] <= b[3, j]) & (b[1, j] <= a[3, i]) & (a[0, i] <= b[2, j])
        i, j = np.divmod(np.sort((i * len(order) + len(order) - 1 - j)[touch]), len(order))
        return work(i, len(order) - 1 - j)

    return [np.concatenate(each) for each in zip(*in_parallel(on_chunk, chunks(sizes, budget)))]
