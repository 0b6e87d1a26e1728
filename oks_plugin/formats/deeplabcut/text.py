"""DeepLabCut's tables as CSV, also after an editor or a spreadsheet has saved them."""

from __future__ import annotations

import csv
import re
from itertools import takewhile
from pathlib import Path

import numpy as np

from ...structures.findings import InputError, quote_first
from ..expansion import refuse_padding
from ..files import read_text, reading_as
from ..recognition import SLEAP_EXPORT
from .hdf import Key

HEADERS = ('scorer', 'individuals', 'bodyparts', 'coords')
COORDINATES = ('x', 'y', 'likelihood')
# How R, Excel and pandas write an empty cell, beside what `float` takes.
_EMPTY = ('', 'na', 'n/a', '#n/a', 'null', 'none')


def read_csv(path: Path) -> tuple[list[Key], list[Key], np.ndarray, list[str | None] | None]:
    """The keys of the rows and of the columns, the numbers, and the column `set` if it is there."""
    text = read_text(path, 'csv')
    lines, separator = _cells(text, path)
    header = list(takewhile(lambda line: line[0].lower() in HEADERS, lines))
    body, used = lines[len(header) :], _number_columns(header, path)

    # Some editors drop the empty cells at the end of every row. A copy that broke off ends in one.
    is_short = [len(line) <= used[-1] for line in body]
    if is_short[-1:] == [True] and sum(is_short) == 1 and not text.endswith(('\n', '\r')):
        raise InputError(
            f'The last row of {path} is cut short. Copy the file again; or if that row only lacks '
            'its empty cells, end it with a line break.'
        )
    refuse_padding(path, len(body), len(used), sum(map(len, body)))
    body = [line + [''] * (max(map(len, header)) - len(line)) for line in body]

    def number(line: list[str], j: int) -> float:
        try:
            cell = line[j] if separator == ',' else line[j].replace(',', '.')
            return np.nan if cell.lower() in _EMPTY else float(cell)
        except ValueError as error:
            raise InputError(
                f'The row {"/".join(line[: used[0]])!r} of {path} has {line[j]!r} where a number '
                'belongs. Correct it, or use the .h5 file.'
            ) from error

    columns = [(*(line[j] for line in header[:-1]), header[-1][j].lower()) for j in used]
    numbers = np.array([[number(line, j) for j in used] for line in body]).reshape(-1, len(used))
    of_set = _set_column(header, used)
    sets = None if of_set is None else [line[of_set].lower() or None for line in body]
    return [tuple(line[: used[0]]) for line in body], columns, numbers, sets


def _cells(text: str, path: Path) -> tuple[list[list[str]], str]:
    """The lines from the header on, and their separator, which follows the first word."""
    start = re.search(r'^[ "]*scorer[ "]*([,;\t|])', text, re.MULTILINE | re.IGNORECASE)
    if start is None:
        is_sleaps = 'frame_idx' in text.partition('\n')[0]
        lacking = f"does not start with DeepLabCut's header rows: {quote_first(HEADERS)}."
        raise InputError(f'{path} {SLEAP_EXPORT if is_sleaps else lacking}')
    reader = csv.reader(
        text[start.start() :].splitlines(), delimiter=start[1], skipinitialspace=True
    )
    with reading_as('CSV', path, (csv.Error,)):
        lines = [[cell.strip() for cell in line] for line in reader if any(map(str.strip, line))]
    return lines, start[1]


def _number_columns(header: list[list[str]], path: Path) -> list[int]:
    names = [line[0].lower() for line in header]
    if absent := [name for name in ('bodyparts', 'coords') if name not in names[1:]]:
        raise InputError(
            f'{path} lacks the header row {quote_first(absent)} after `scorer`. Export it again.'
        )
    used = [j for j, cell in enumerate(header[-1]) if cell.lower() in COORDINATES]
    if not used:
        raise InputError(f'The last header row of {path} names no x or y. Export it again.')
    # Columns of the user's own may follow, with a name in the first row alone.
    if min(map(len, header)) <= used[-1] or any(header[-2][len(header[-1]) :]):
        lengths = ', '.join(f'{line[0]} has {len(line)} cells' for line in header)
        raise InputError(
            f'The header rows of {path} differ in length: {lengths}. Complete them, or use the '
            '.h5 file.'
        )
    return used


def _set_column(header: list[list[str]], used: list[int]) -> int | None:
    """Lightning Pose adds it."""
    return next(
        (j for j, cell in enumerate(header[0]) if cell.lower() == 'set' and j not in used), None
    )
