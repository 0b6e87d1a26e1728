"""Turns lists of numbers, which are most of a COCO file, into arrays."""

from __future__ import annotations

import struct
from contextlib import suppress
from dataclasses import dataclass
from itertools import chain, islice, starmap
from operator import attrgetter
from typing import Any, List, Optional, Sequence, Tuple

import msgspec
import numpy as np

from ...model.findings import Finding, InputError, count_of, some
from ...model.ragged import expand

# Holding all of a file's numbers as Python floats would take longer than parsing them.
_BATCH = 128
_DECODER = msgspec.json.Decoder(Optional[Tuple[Optional[float], ...]], strict=False)
_NESTED_DECODER = msgspec.json.Decoder(List[List[Optional[float]]], strict=False)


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
                with suppress(msgspec.ValidationError):
                    lists.extend(numbers or () for numbers in map(_DECODER.decode, batch))
                lists.extend(map(_numbers, batch[len(lists) :]))
            except msgspec.ValidationError as error:
                row, field = divmod(len(lengths) + len(lists), len(fields))
                raise InputError(
                    f'`{fields[field]}` must be a list of numbers, but is not in the record '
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

    def triples(self, count: int) -> np.ndarray:
        """(records, count, 3) from x, y, v or from x, y, where 0, 0 is then an absent keypoint."""
        triples = self.rows(3 * count).reshape(-1, count, 3)
        if (paired := self.lengths == 2 * count).any():
            pairs = self.rows(2 * count)[paired].reshape(-1, count, 2)
            triples[paired] = np.dstack([pairs, np.nan_to_num(pairs).any(axis=2)])
        return triples

    def are_pairs_of(self, count: int) -> bool:
        """Whether the lists are x, y of `count` keypoints, and not x, y, v of fewer."""
        paired = self.lengths == 2 * count
        if not count or 2 * paired.sum() <= np.count_nonzero(self.lengths):
            return False
        # Every third number is a coordinate in one case, and a flag or a score in the other.
        return 2 * count % 3 != 0 or bool(np.any(self.rows(2 * count)[paired, 2::3] > 8))

    def usual_length(self) -> int:
        """The commonest length that can be x, y, v triples, or 0."""
        triples = self.lengths[(self.lengths > 0) & (self.lengths % 3 == 0)]
        return int(np.bincount(triples, minlength=1).argmax())


def _numbers(text: bytes) -> tuple[float | None, ...]:
    try:
        return _DECODER.decode(text) or ()
    except msgspec.ValidationError:  # `array.tolist()` gives a list for each keypoint.
        return tuple(chain.from_iterable(_NESTED_DECODER.decode(text)))


def _as_doubles(lists: list[tuple[float | None, ...]]) -> bytes:
    try:
        return b''.join(starmap(struct.Struct(f'{len(lists[0])}d').pack, lists))
    except struct.error:  # Unequal lengths or None, which NumPy takes at a third of the speed.
        return np.fromiter(chain.from_iterable(lists), float).tobytes()


def check_lengths(
    lengths: np.ndarray, expected: int, labels: np.ndarray, noun: str, where: str
) -> list[Finding]:
    """Errors for keypoint lists that are not triples, or not as long as the rest."""
    odd = lengths != expected
    faults = {
        'is not a multiple of 3': odd & (lengths % 3 != 0),
        f'differs from the {expected} of the rest': odd & (lengths % 3 == 0),
    }
    return [
        Finding(
            'error',
            'keypoints-length',
            f'In {count_of(wrong.sum(), noun)} ({where} {some(labels[wrong].tolist())}) the length '
            f'of `keypoints` ({some(lengths[wrong].tolist())}) {fault}, so they cannot be scored. '
            'Write x, y, v for every keypoint of the skeleton, and 0, 0, 0 for an absent one.',
            labels[wrong].tolist(),
        )
        for fault, wrong in faults.items()
        if wrong.any()
    ]
