"""A table of DeepLabCut's: a row an image, and columns by individual, body part and coordinate."""

from __future__ import annotations

from dataclasses import dataclass, replace
from pathlib import Path
from typing import Sequence

import numpy as np

from ...structures.file_names import split_path
from ...structures.findings import InputError, quote_first
from ...structures.instances import positions
from ...structures.limits import refuse_too_many_keypoints
from .hdf import read_hdf
from .text import COORDINATES, HEADERS, read_csv

# The pseudo-animal that holds landmarks such as the corners of an arena.
_LANDMARKS = 'single'
# Individuals times body parts, over those that have columns.
_SPARSEST = 4


@dataclass(frozen=True, eq=False)
class Sheet:
    """A sheet leaves out the landmarks of a multi-animal project.

    Attributes:
        rows: Paths with `/`, or for a video the numbers of its frames.
        values: (rows, individuals, body parts, 3): x, y and likelihood, NaN where absent.
        is_of_lightning: Whether Lightning Pose wrote it.
        sets: Lightning Pose's name for the part of the split that each row is in.
    """

    rows: list[str]
    individuals: list[str]
    parts: list[str]
    values: np.ndarray
    has_likelihood: bool
    is_of_lightning: bool = False
    sets: list[str | None] | None = None

    @classmethod
    def read(cls, path: Path) -> Sheet:
        is_csv = path.suffix.lower() == '.csv'
        rows, columns, numbers, sets = read_csv(path) if is_csv else (*read_hdf(path), None)
        if any(len(key) < 2 for key in columns):
            raise InputError(
                f"The columns of {path} lack DeepLabCut's levels: {quote_first(HEADERS)}."
            )
        keys = [(key[1] if len(key) == 4 else '', key[-2], key[-1]) for key in columns]
        if not rows:
            raise InputError(f'{path} has no rows. Label some frames, or export it again.')
        owners = {key[0] for key in keys}
        kept = {
            key: j
            for j, key in enumerate(keys)
            if key[2] in COORDINATES and (key[0] != _LANDMARKS or len(owners) == 1)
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
        places = map(positions, zip(*kept), (individuals, parts, COORDINATES))
        values[(..., *places)] = numbers[:, list(kept.values())]
        names = ['/'.join(split_path('/'.join(row))) for row in rows]
        has_likelihood = any(key[2] == 'likelihood' for key in kept)
        is_of_lightning = sets is not None or columns[0][0].endswith('_tracker')
        return cls(names, individuals, parts, values, has_likelihood, is_of_lightning, sets)

    @classmethod
    def joined(cls, sheets: Sequence[Sheet]) -> Sheet:
        """The labels of several videos, with the individuals and body parts of them all."""
        individuals = list(dict.fromkeys(name for each in sheets for name in each.individuals))
        parts = list(dict.fromkeys(name for each in sheets for name in each.parts))

        def widened(sheet: Sheet) -> np.ndarray:
            values = np.full((len(sheet.rows), len(individuals), len(parts), 3), np.nan)
            owner, part = positions(sheet.individuals, individuals), positions(sheet.parts, parts)
            values[:, owner[:, None], part] = sheet.values
            return values

        rows = [row for each in sheets for row in each.rows]
        values = np.concatenate(list(map(widened, sheets)))
        return replace(sheets[0], rows=rows, individuals=individuals, parts=parts, values=values)

    @property
    def is_video(self) -> bool:
        return all(row.isdecimal() for row in self.rows)

    def instances(self) -> tuple[np.ndarray, np.ndarray]:
        """The row and the individual of each animal that has a point."""
        row, individual = np.nonzero(np.isfinite(self.values[..., :2]).all(axis=3).any(axis=2))
        return row, individual
