"""A table of DeepLabCut's: a row an image, and columns by individual, body part and coordinate."""

from __future__ import annotations

import csv
import re
from dataclasses import dataclass
from itertools import takewhile
from pathlib import Path

import numpy as np

from ...model.file_names import split_path
from ...model.findings import InputError, quote_first
from ...model.instances import positions
from ...model.limits import refuse_too_many_keypoints
from ..files import read_text, reading_as
from .hdf import Key, read_hdf

_HEADERS = ('scorer', 'individuals', 'bodyparts', 'coords')
_COORDINATES = ('x', 'y', 'likelihood')
# The pseudo-animal that holds landmarks such as the corners of an arena.
_LANDMARKS = 'single'
# Individuals times body parts, over those that have columns.
_SPARSEST = 4


@dataclass(frozen=True, eq=False)
class Sheet:
    """Without the landmarks of a multi-animal project.

    Attributes:
        rows: Paths with `/`, or for a video the numbers of its frames.
        values: (rows, individuals, body parts, 3): x, y and likelihood, NaN where absent.
    """

    rows: list[str]
    individuals: list[str]
    parts: list[str]
    values: np.ndarray
    has_likelihood: bool

    @classmethod
    def read(cls, path: Path) -> Sheet:
        rows, columns, numbers = (_read_csv if path.suffix.lower() == '.csv' else read_hdf)(path)
        if any(len(key) < 2 for key in columns):
            raise InputError(
                f"The columns of {path} lack DeepLabCut's levels: {quote_first(_HEADERS)}."
            )
        keys = [(key[1] if len(key) == 4 else '', key[-2], key[-1]) for key in columns]
        if not rows:
            raise InputError(f'{path} has no rows. Label some frames, or export it again.')
        owners = {key[0] for key in keys}
        kept = {
            key: j
            for j, key in enumerate(keys)
            if key[2] in _COORDINATES and (key[0] != _LANDMARKS or len(owners) == 1)
        }
        individuals, parts = (list(dict.fromkeys(key[level] for key in kept)) for level in (0, 1))
        halves = [
            part
            for owner, part, _ in kept
            if not {(owner, part, 'x'), (owner, part, 'y')} <= kept.keys()
        ]
        if halves or not kept or len(set(keys)) < len(keys):
            unlike = f', unlike {quote_first(halves)}' if halves else ''
            raise InputError(
                f'{path} must have one x and one y column for each body part{unlike}. '
                'Export it again from DeepLabCut.'
            )
        refuse_too_many_keypoints(len(parts), str(path))
        # DeepLabCut gives every individual every body part.
        if len(individuals) * len(parts) > _SPARSEST * len({key[:2] for key in kept}):
            raise InputError(
                f'The {len(individuals):,} individuals of {path} do not share its {len(parts):,} '
                'body parts, and one skeleton must serve all. Save a file for each kind of animal.'
            )
        values = np.full((len(rows), len(individuals), len(parts), 3), np.nan)
        places = map(positions, zip(*kept), (individuals, parts, _COORDINATES))
        values[(..., *places)] = numbers[:, list(kept.values())]
        names = ['/'.join(split_path('/'.join(row))) for row in rows]
        return cls(names, individuals, parts, values, any(key[2] == 'likelihood' for key in kept))

    @property
    def is_video(self) -> bool:
        return all(row.isdecimal() for row in self.rows)

    def instances(self) -> tuple[np.ndarray, np.ndarray]:
        """The row and the individual of each animal that has a point."""
        row, individual = np.nonzero(np.isfinite(self.values[..., :2]).all(axis=3).any(axis=2))
        return row, individual


def _read_csv(path: Path) -> tuple[list[Key], list[Key], np.ndarray]:
    text = read_text(path, 'csv')
    # A spreadsheet may have saved it with its own separator, which follows the first word.
    start = re.search(r'^[ "]*scorer[ "]*([,;\t|])', text, re.MULTILINE | re.IGNORECASE)
    if start is None:
        raise InputError(
            f"{path} does not start with DeepLabCut's header rows: {quote_first(_HEADERS)}."
        )
    reader = csv.reader(
        text[start.start() :].splitlines(), delimiter=start[1], skipinitialspace=True
    )
    with reading_as('CSV', path, (csv.Error,)):
        lines = [[cell.strip() for cell in line] for line in reader if any(map(str.strip, line))]
    header = list(takewhile(lambda line: line[0].lower() in _HEADERS, lines))
    used = [j for line in header[-1:] for j, cell in enumerate(line) if j and cell]
    is_whole = len(header) >= 3 and used and min(map(len, header)) > used[-1]
    if not is_whole or header[-1][0].lower() != 'coords':
        raise InputError(
            f'{path} lacks one of the header rows {quote_first(_HEADERS)}. Export it again.'
        )

    def number(line: list[str], j: int) -> float:
        try:
            return float(line[j].replace(',', '.' if start[1] != ',' else ',') or 'nan')
        except (ValueError, IndexError) as error:
            fault = f'has {line[j]!r} where a number belongs' if j < len(line) else 'is cut short'
            row = '/'.join(line[: used[0]])
            raise InputError(
                f'The row {row!r} of {path} {fault}. Correct it, or use the .h5 file.'
            ) from error

    body = lines[len(header) :]
    columns = [(*(line[j] for line in header[:-1]), header[-1][j].lower()) for j in used]
    numbers = np.array([[number(line, j) for j in used] for line in body]).reshape(-1, len(used))
    return [tuple(line[: used[0]]) for line in body], columns, numbers
