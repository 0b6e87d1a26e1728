"""Turns lists of numbers, which are most of a COCO file, into arrays."""

from __future__ import annotations

import struct
from dataclasses import dataclass
from itertools import chain, islice, starmap
from operator import attrgetter
from typing import Any, Optional, Sequence, Tuple

import msgspec
import numpy as np

from ...model.findings import Finding, InputError, count_of, some
from ...model.ragged import expand

# Holding all of a file's numbers as Python floats would take longer than parsing them.
_BATCH = 128
_DECODER = msgspec.json.Decoder(Optional[Tuple[Optional[float], ...]], strict=False)


@dataclass(frozen=True, eq=False)
class NumberLists:
    """One list for each record, end to end, with NaN for `null`."""

    values: np.ndarray
    lengths: np.ndarray

    @classmethod
    def read(cls, records: Sequence[Any], fields: Sequence[str], source: str) -> NumberLists:
        """The lists in `fields`, joined for each record. A missing one is empty."""
        texts = chain.from_iterable(zip(*(map(attrgetter(field), records) for field in fields)))
        packed = bytearray()
        lengths: list[int] = []
        while batch := list(islice(texts, _BATCH)):
            lists: list[tuple[float | None, ...]] = []
            try:
                lists.extend(numbers or () for numbers in map(_DECODER.decode, batch))
            except msgspec.ValidationError as error:
                row, field = divmod(len(lengths) + len(lists), len(fields))
                raise InputError(
                    f'`{fields[field]}` must be a flat list of numbers, but is not in the record '
                    f'at position {row} of {source}: {error}.'
                ) from error
            lengths += map(len, lists)
            packed += _as_doubles(lists)
        return cls(
            np.frombuffer(packed), np.array(lengths, int).reshape(-1, len(fields)).sum(axis=1)
        )

    def rows(self, width: int) -> np.ndarray:
        """A row for each list, all NaN if it has another length."""
        fitting = self.lengths == width
        if fitting.all():
            return self.values.reshape(len(fitting), width)
        starts = np.cumsum(self.lengths) - self.lengths
        rows = np.full((len(fitting), width), np.nan)
        rows[fitting] = self.values[expand(starts[fitting], self.lengths[fitting])].reshape(
            -1, width
        )
        return rows

    def usual_length(self) -> int:
        """The commonest length that can be x, y, v triples, or 0."""
        triples = self.lengths[(self.lengths > 0) & (self.lengths % 3 == 0)]
        return int(np.bincount(triples, minlength=1).argmax())


def _as_doubles(lists: list[tuple[float | None, ...]]) -> bytes:
    try:
        return b''.join(starmap(struct.Struct(f'{len(lists[0])}d').pack, lists))
    except struct.error:  # Unequal lengths or None, which NumPy takes at a third of the speed.
        return np.fromiter(chain.from_iterable(lists), float).tobytes()


def check_lengths(
    lengths: np.ndarray, expected: int, labels: np.ndarray, noun: str, where: str
) -> list[Finding]:
    """Errors for keypoint lists that are not triples, or not as long as the rest."""
    faults = {
        'is not a multiple of 3': lengths % 3 != 0,
        f'differs from the {expected} of the rest': (lengths % 3 == 0) & (lengths != expected),
    }
    return [
        Finding(
            'error',
            f'In {count_of(wrong.sum(), noun)} ({where} {some(labels[wrong].tolist())}) the length '
            f'of `keypoints` ({some(lengths[wrong].tolist())}) {fault}, so they cannot be scored. '
            'Write x, y, v for every keypoint of the skeleton, and 0, 0, 0 for an absent one.',
        )
        for fault, wrong in faults.items()
        if wrong.any()
    ]
