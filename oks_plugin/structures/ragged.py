"""Groups of unequal size in flat arrays, worked on in bounded chunks and on a few threads.

A *run* is a stretch of equal keys, such as the poses of one image once they are sorted by image.
"""

from __future__ import annotations

import os
from concurrent.futures import ThreadPoolExecutor
from typing import Callable, Iterable, TypeVar

import numpy as np

Item = TypeVar('Item')
Result = TypeVar('Result')

# Array elements per step: few enough to stay in cache, enough to hide NumPy's call overhead.
CHUNK = 1 << 17
# More threads would mostly wait for the interpreter lock.
THREADS = min(4, os.cpu_count() or 1)


def in_parallel(work: Callable[[Item], Result], items: Iterable[Item]) -> list[Result]:
    items = list(items)
    if len(items) < 2:
        return [work(item) for item in items]
    with ThreadPoolExecutor(THREADS) as pool:
        return list(pool.map(work, items))


def run_starts(keys: np.ndarray) -> np.ndarray:
    """The result says where each run of equal keys begins."""
    is_start = np.ones(len(keys), bool)
    np.not_equal(keys[1:], keys[:-1], out=is_start[1:])
    return np.flatnonzero(is_start)


def run_sizes(starts: np.ndarray, total: int) -> np.ndarray:
    return np.append(starts[1:], total)[: len(starts)] - starts


def rank_in_run(keys: np.ndarray) -> np.ndarray:
    """0 for the first of each run of equal keys, 1 for the second, and so on."""
    starts = run_starts(keys)
    return np.arange(len(keys)) - np.repeat(starts, run_sizes(starts, len(keys)))


def ranks(values: np.ndarray, ties: str = 'ordinal') -> np.ndarray:
    """Ranks start at 1 for the lowest. Ties go in order, or as another method of SciPy says."""
    from scipy.stats import rankdata  # SciPy is slow to import.

    return rankdata(values, ties).astype(float)


def order_by(key: np.ndarray, falling: np.ndarray) -> np.ndarray:
    """The stable order by a rising integer `key`, and within it by `falling` values.

    NumPy sorts complex numbers by their real part and then by the other. That takes one pass where
    `lexsort` takes two, and is quick on keys that are nearly in order.
    """
    return np.argsort(key - 1j * falling, kind='stable')


def running_max(values: np.ndarray, key: np.ndarray, above_all: int) -> np.ndarray:
    """The maximum so far, starting anew with each run of equal keys.

    The values are from 0 and below `above_all`. So lifting each run by that much more than the last
    puts it above all before it, and one running maximum serves every run.
    """
    starts = run_starts(key)
    lift = np.repeat(above_all * np.arange(len(starts)), run_sizes(starts, len(key)))
    return np.maximum.accumulate(values + lift) - lift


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


def evenly(count: int, most: int) -> slice:
    """Picks at most `most` of `count` items, at even steps, so a sample is the same each time."""
    return slice(None, None, count // most + 1)


def row_chunks(rows: int, width: int) -> list[slice]:
    """`chunks` for rows of one width."""
    step = max(1, CHUNK // max(1, width))
    return [slice(start, start + step) for start in range(0, max(1, rows), step)]
