"""Finds images by name, when one tool wrote a path and another a file name or its stem."""

from __future__ import annotations

import os
import re
from itertools import takewhile
from pathlib import Path
from typing import Any, Callable, Collection, Iterable, Sequence, Tuple

import numpy as np

PHOTO_SUFFIXES = ('avif', 'bmp', 'jp2', 'jpeg', 'jpg', 'mpo', 'png', 'tif', 'tiff', 'webp')
_SUFFIX = re.compile(rf'\.({"|".join(PHOTO_SUFFIXES)})$', re.IGNORECASE)
_SEPARATORS, _PADDING = re.compile(r'[\\/]+'), re.compile(r'^0+(?=\d+$)')
_ABSOLUTE = re.compile(r'([A-Za-z]:)?[\\/]')
_AMBIGUOUS = -1
# Paths are compared by so many of their last parts, as the cost grows with the square of them.
DEEPEST_ENDING = 16
_Ending = Tuple[str, ...]


def find_images(names: Sequence[Any], file_names: Sequence[str]) -> np.ndarray:
    """The position of each name among `file_names`, or -1 if it fits none or several."""
    found = np.full(len(names), -1)
    # A stem may itself end like a photo, as that of `a.png.jpg` does.
    for spell_name, spell_file in (
        (str, str),
        (str, without_suffix),
        (without_suffix, without_suffix),
        (plain_stem, plain_stem),
    ):
        if (open_rows := np.flatnonzero(found < 0)).size:
            again = _by_longest_ending(
                [_endings(names[row], spell_name) for row in open_rows],
                [_endings(each, spell_file) if each else [] for each in file_names],
            )
            found[open_rows] = np.where(np.isin(again, found), -1, again)
    return found


def split_path(path: Any) -> list[str]:
    """Folders and file name, under either separator."""
    return _SEPARATORS.split(str(path))


def without_suffix(file_name: str) -> str:
    return _SUFFIX.sub('', file_name)


def plain_stem(file_name: str) -> str:
    """`139` for `000139.jpg`, as tools write it that turn stems into numbers."""
    return _PADDING.sub('', without_suffix(file_name))


def _endings(path: Any, spell: Callable[[str], str]) -> list[_Ending]:
    """The longest ending comes first."""
    *folders, file_name = split_path(path)[-DEEPEST_ENDING:]
    return [(*folders[start:], spell(file_name)) for start in range(len(folders) + 1)]


def _by_longest_ending(names: list[list[_Ending]], file_names: list[list[_Ending]]) -> np.ndarray:
    owner: dict[_Ending, int] = {}
    for position, endings in enumerate(file_names):
        for ending in endings:
            owner[ending] = _AMBIGUOUS if ending in owner else position

    found, depth = np.full((2, len(names)), -1)
    for row, endings in enumerate(names):
        if longest := next((each for each in endings if each in owner), None):
            found[row], depth[row] = owner[longest], len(longest)
    # `b/1.jpg` ends like `a/1.jpg`, but is not that image if `a/1.jpg` is among the names too.
    deepest = np.zeros(len(file_names) + 1, int)
    np.maximum.at(deepest, found, depth)
    return np.where(depth == deepest[found], found, -1)


def base_name(path: Any) -> str:
    """A report says no more than this of where a file is, since reports are shared."""
    return as_unicode(next(filter(None, reversed(split_path(path))), ''))


def as_unicode(name: str) -> str:
    """The bytes of a file name that are not UTF-8 are spelled as in a URL, so JSON can hold it."""
    return re.sub('[\udc80-\udcff]', lambda byte: f'%{ord(byte[0]) & 0xFF:02X}', name)


def shared_folders(paths: Iterable[str]) -> list[str]:
    """The shared folders are those that all paths start with."""
    levels = zip(*(split_path(path)[:-1] for path in paths))
    return [names[0] for names in takewhile(lambda names: len(set(names)) == 1, levels)]


def without_home(names: Collection[Any]) -> list[Any]:
    """Cut absolute paths down for a report that is shared. All other values stay as they are.

    They lose the folders that they all start with, and more while they can still be told apart.
    """
    paths = {n: split_path(n) for n in names if isinstance(n, str) and _ABSOLUTE.match(n)}
    if not paths:
        return list(names)
    start = len(shared_folders(paths))
    for depth in range(2, max(map(len, paths.values())) + 2):
        short = {name: '/'.join(parts[start:][-depth:]) for name, parts in paths.items()}
        if len(set(short.values())) == len(short):
            break
    return [short.get(name, name) if isinstance(name, str) else name for name in names]


def folder_of_images(names: Sequence[str], paths: Sequence[str]) -> Path | None:
    """The folder that the names start from, given the full paths of some, and '' for the rest."""
    for name, path in zip(names, paths):
        name, path = name.replace('\\', '/'), path.replace('\\', '/')
        if name and path.endswith(name) and not os.path.isabs(name):
            return Path(path[: -len(name)])
    return None
