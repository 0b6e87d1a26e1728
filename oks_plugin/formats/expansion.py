"""Refuses small files that stand for much more: by compression, by references or by omission."""

from __future__ import annotations

import math
from pathlib import Path
from typing import Any, Callable, Iterable

from ..structures.findings import InputError
from ..structures.limits import MAX_BYTES, MAX_EXPANSION

# Up to this many bytes, anything is quick to read.
_HARMLESS = 20_000_000
_BYTES_PER_NUMBER = 8


def unpacked_limit(stored: int) -> int:
    return max(_HARMLESS, MAX_EXPANSION * stored)


def refuse_expansion(name: object, stored: int, unpacked: int, fix: str) -> None:
    """Both sizes are in bytes."""
    if unpacked > unpacked_limit(stored):
        raise InputError(
            f'{name} unpacks to {unpacked / 1e6:,.0f} MB, and the limit is {MAX_EXPANSION} times '
            f'what it stores. {fix}'
        )


def refuse_padding(name: object, rows: int, width: int, given: int) -> None:
    """A table is refused if most of its rows would be padding for keypoints that are absent."""
    fix = 'Most of its objects have no keypoints: leave those out.'
    # Even a row without keypoints holds a class and a box, and text takes two bytes a number.
    refuse_expansion(name, 2 * (given + 5 * rows), _BYTES_PER_NUMBER * rows * width, fix)


def refuse_hdf5_expansion(path: Path, tables: Iterable[Any]) -> None:
    """`tables` are the datasets of h5py that are to be read."""
    unpacked = sum(
        # A chunk is unpacked whole, however little of it is used.
        max(each.size or 0, math.prod(each.chunks or ())) * each.dtype.itemsize
        for each in tables
    )
    if unpacked > (limit := MAX_BYTES['binary']):
        raise InputError(
            f'{path} unpacks to more than the limit of {limit / 1e6:,.0f} MB. Split it.'
        )
    refuse_expansion(path, path.stat().st_size, unpacked, 'Save it again without compression.')


def size_without_sharing(
    root: Any, contents: Callable[[Any], tuple[int, Iterable[Any]]], name: object
) -> int:
    """A shared node counts each time. `contents` gives a node's own size and its children."""
    sizes: dict[int, int] = {}

    def size(node: Any) -> int:
        if id(node) not in sizes:
            own, children = contents(node)
            sizes[id(node)] = own + sum(map(size, children))
        return sizes[id(node)]

    try:
        return size(root)
    except RecursionError as error:
        raise InputError(
            f'{name} is nested too deeply, or holds itself. Export it again.'
        ) from error
