"""Greedy suppression. Most images go all at once, a pick a round. A large one goes alone."""

from __future__ import annotations

from typing import Callable, Iterator

import numpy as np

from ..structures.ragged import chunks, first_best, in_parallel, run_sizes, run_starts
from .pose_similarity import PoseSimilarity

# Below this OKS a Gaussian decay rounds to exactly 1.
NEGLIGIBLE = 1e-9
_POSES_PER_CHUNK = 1 << 15
# A round compares its pick with every pose that is left. From this many poses on, it is quicker to
# list each one's neighbours first, unless more than this share of all pairs are neighbours.
_LARGE_GROUP, _DENSE = 300, 0.15
_PAIRS_SAMPLED = 2_000


def suppress(
    similarity: PoseSimilarity, order: np.ndarray, group: np.ndarray, threshold: float
) -> np.ndarray:
    """Hard NMS: the rows that are kept. `order` lists all rows by group and then by priority."""

    def in_rounds(alive: np.ndarray) -> list[np.ndarray]:
        picks = []
        while len(alive):
            starts = run_starts(group[alive])
            picks.append(alive[starts])
            leaders = np.repeat(picks[-1], run_sizes(starts, len(alive)) - 1)
            alive = np.delete(alive, starts)
            alive = alive[similarity(leaders, alive, threshold) <= threshold]
        return picks

    def in_large_group(rows: np.ndarray) -> np.ndarray:
        kept = np.ones(len(rows), bool)
        for pose, (neighbours, _) in enumerate(_neighbour_lists(similarity, rows, threshold)):
            if kept[pose]:
                kept[neighbours[neighbours > pose]] = False
        return rows[kept]

    large_groups, others = _split_off_large_groups(similarity, order, group, threshold)
    return _by_group(
        [*map(in_large_group, large_groups), *_in_chunks(in_rounds, others, group)], group
    )


def decay_scores(
    similarity: PoseSimilarity,
    order: np.ndarray,
    group: np.ndarray,
    scores: np.ndarray,
    factor: Callable[[np.ndarray], np.ndarray],
    floor: float = NEGLIGIBLE,
    limit: float = np.inf,
) -> tuple[np.ndarray, np.ndarray]:
    """Soft NMS: up to `limit` rows a group in the order of their picking, and all rows' scores.

    `order` lists all rows by group, and decides ties. `factor` is 1 for an OKS below `floor`.
    """
    scores = scores.copy()

    def in_rounds(alive: np.ndarray) -> list[np.ndarray]:
        picks: list[np.ndarray] = []
        while len(alive) and len(picks) < limit:
            starts = run_starts(group[alive])
            best = first_best(scores[alive], starts)
            picks.append(alive[best])
            leaders = np.repeat(picks[-1], run_sizes(starts, len(alive)) - 1)
            alive = np.delete(alive, best)
            scores[alive] *= factor(similarity(leaders, alive, floor))
        return picks

    def in_large_group(rows: np.ndarray) -> np.ndarray:
        lists = _neighbour_lists(similarity, rows, floor)
        waiting = scores[rows]
        picks = np.empty_like(rows)
        for rank in range(len(rows)):
            best = int(waiting.argmax())
            picks[rank], scores[rows[best]], waiting[best] = rows[best], waiting[best], -np.inf
            neighbours, oks = lists[best]
            unpicked = waiting[neighbours] > -np.inf
            waiting[neighbours[unpicked]] *= factor(oks[unpicked])
        return picks

    # With a limit there are few rounds, however large the group.
    large_groups, others = (
        _split_off_large_groups(similarity, order, group, floor) if limit == np.inf else ([], order)
    )
    picks = [*map(in_large_group, large_groups), *_in_chunks(in_rounds, others, group)]
    return _by_group(picks, group), scores


def gaussian(decay: float) -> Callable[[np.ndarray], np.ndarray]:
    return lambda oks: np.exp(-(oks**2) / decay)


def _split_off_large_groups(
    similarity: PoseSimilarity, order: np.ndarray, group: np.ndarray, floor: float
) -> tuple[list[np.ndarray], np.ndarray]:
    """The rows of each large group whose poses are mostly far apart, and all other rows."""
    starts = run_starts(group[order])
    sizes = run_sizes(starts, len(order))
    large_groups = []
    is_other = np.ones(len(order), bool)
    rng = np.random.default_rng(0)
    for start, size in zip(starts[sizes >= _LARGE_GROUP], sizes[sizes >= _LARGE_GROUP]):
        rows = order[start : start + size]
        kept, candidate = rng.choice(rows, (2, _PAIRS_SAMPLED))
        if similarity.may_reach(kept, candidate, floor).mean() <= _DENSE:
            large_groups.append(rows)
            is_other[start : start + size] = False
    return large_groups, order[is_other]


def _neighbour_lists(
    similarity: PoseSimilarity, rows: np.ndarray, floor: float
) -> list[tuple[np.ndarray, np.ndarray]]:
    """Each of `rows` gets the positions of the poses more similar than `floor`, and their OKS."""
    all_rows = np.arange(len(rows))
    pose, neighbour, oks = similarity.take(rows).neighbours(0 * all_rows, all_rows, floor)
    edges = np.searchsorted(pose, all_rows[1:])
    return list(zip(np.split(neighbour, edges), np.split(oks, edges)))


def _in_chunks(
    run: Callable[[np.ndarray], list[np.ndarray]], order: np.ndarray, group: np.ndarray
) -> Iterator[np.ndarray]:
    """What `run` picks in each round, on chunks of whole groups."""
    edges = np.append(run_starts(group[order]), len(order))
    parts = [
        order[edges[part.start] : edges[part.stop]]
        for part in chunks(np.diff(edges), _POSES_PER_CHUNK)
    ]
    for picks in in_parallel(run, parts):
        yield from picks


def _by_group(picks: list[np.ndarray], group: np.ndarray) -> np.ndarray:
    picked = np.concatenate([np.empty(0, np.intp), *picks])
    return picked[np.argsort(group[picked], kind='stable')]
