"""YOLO's lines of text: a class, a box and keypoints, as fractions of the photo's size."""

from __future__ import annotations

from dataclasses import dataclass
from pathlib import Path
from typing import Sequence

import numpy as np

from ...structures.findings import InputError
from ..expansion import refuse_padding
from ..files import read_text

BOX_COLUMNS = 5
# Keypoints may lie outside the photo, but beyond this they are pixels.
_LARGEST_FRACTION = 5


@dataclass(frozen=True, eq=False)
class Lines:
    """The lines of many files, without exact repeats within a file.

    Attributes:
        file: The position of each line's file.
        number: Its number there, from 1.
        values: Padded with NaN to the longest.
    """

    files: Sequence[Path]
    file: np.ndarray
    number: np.ndarray
    lengths: np.ndarray
    values: np.ndarray
    repeats: int

    @classmethod
    def read(cls, files: Sequence[Path], longest: int) -> Lines:
        rows, places, repeats = [], [], 0
        for position, path in enumerate(files):
            text = read_text(path, 'image') if path.exists() else ''
            seen = set()
            for number, line in enumerate(text.splitlines(), 1):
                if row := _numbers(line, f'Line {number} of {path}'):
                    repeats += row in seen
                    if row not in seen:
                        seen.add(row)
                        rows.append(row[:longest])
                        places.append((position, number, len(row)))
        if rows:
            refuse_padding(files[0].parent, len(rows), longest, sum(map(len, rows)))
        values = np.full((len(rows), longest), np.nan)
        for target, row in zip(values, rows):
            target[: len(row)] = row
        file, numbers, lengths = np.array(places, np.intp).reshape(-1, 3).T
        return cls(files, file, numbers, lengths, values, repeats)

    def refuse(self, faulty: np.ndarray, fault: str) -> None:
        if faulty.any():
            row = int(faulty.argmax())
            place = f'Line {self.number[row]} of {self.files[self.file[row]]}'
            raise InputError(f'{place} {fault.replace("{}", str(self.lengths[row]))}')

    def in_pixels(self, sizes: np.ndarray, count: int, width: int) -> tuple[np.ndarray, np.ndarray]:
        """Boxes as x, y, w, h, and (lines, count, width) keypoints. `sizes` are each file's."""
        size, end = sizes[self.file], BOX_COLUMNS + count * width
        self.refuse(
            ~(abs(self.values[:, 1:BOX_COLUMNS]) <= _LARGEST_FRACTION).all(axis=1),
            "has a box that is not in fractions of the photo's size. Divide by its sides.",
        )
        centre = self.values[:, 1:3] * size
        extent = self.values[:, 3:5] * size
        keypoints = self.values[:, BOX_COLUMNS:end].reshape(-1, count, width).copy()
        keypoints[..., :2] *= size[:, None]
        return np.c_[centre - extent / 2, extent], keypoints


def _numbers(line: str, place: str) -> tuple[float, ...]:
    try:
        return tuple(map(float, line.split()))
    except ValueError as error:
        raise InputError(f'{place} must be numbers parted by spaces: {error}.') from error
