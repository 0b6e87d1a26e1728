"""Turns lists of numbers, which are most of a COCO file, into arrays."""

from __future__ import annotations

import io
import struct
from dataclasses import dataclass
from itertools import chain, product, starmap
from operator import attrgetter
from typing import Any, Iterator, List, Optional, Sequence

import msgspec
import numpy as np

from ...structures.findings import Finding, InputError, format_count, quote_first
from ..expansion import refuse_padding

_PLAIN_DECODER = msgspec.json.Decoder(List[float])
_DECODER = msgspec.json.Decoder(Optional[List[Optional[float]]], strict=False)
_NESTED_DECODER = msgspec.json.Decoder(List[List[Optional[float]]], strict=False)


@dataclass(frozen=True, eq=False)
class NumberLists:
    """The records' lists are stored end to end, with NaN for `null`."""

    values: np.ndarray
    lengths: np.ndarray
    source: str

    @classmethod
    def read(cls, records: Sequence[Any], fields: Sequence[str], source: str) -> NumberLists:
        """The lists in `fields`, joined for each record. A missing one is empty."""
        try:
            tables = [_as_table(list(map(attrgetter(field), records))) for field in fields]
        except (msgspec.ValidationError, struct.error, IndexError):
            return cls._read_uneven(records, fields, source)
        table = tables[0] if len(tables) == 1 else np.hstack(tables)
        return cls(table.ravel(), np.full(len(records), table.shape[1]), source)

    @classmethod
    def _read_uneven(
        cls, records: Sequence[Any], fields: Sequence[str], source: str
    ) -> NumberLists:
        """Takes lists of any length, nulls and numbers in quotes, at a third of the speed."""
        lengths = [0] * len(records)

        def lists() -> Iterator[list[float | None]]:
            for (row, record), field in product(enumerate(records), fields):
                try:
                    numbers = _numbers(getattr(record, field))
                except msgspec.ValidationError as error:
                    raise InputError(
                        f'`{field}` must be a list of numbers, but is not in the record at '
                        f'position {row} of {source}: {error}.'
                    ) from error
                lengths[row] += len(numbers)
                yield numbers

        values = np.fromiter(chain.from_iterable(lists()), float)
        return cls(values, np.array(lengths, int), source)

    def rows(self, width: int) -> np.ndarray:
        """A row for each list, all NaN if it has another length."""
        fitting = self.lengths == width
        if fitting.all():
            return self.values.reshape(len(fitting), width)
        refuse_padding(self.source, len(fitting), width, len(self.values))
        starts = np.cumsum(self.lengths) - self.lengths
        rows = np.full((len(fitting), width), np.nan)
        rows[fitting] = self.values[starts[fitting, None] + np.arange(width)]
        return rows

    def triples(self, count: int) -> np.ndarray:
        """(records, count, 3) from x, y, v or from x, y, where 0, 0 is then an absent keypoint."""
        triples = self.rows(3 * count).reshape(-1, count, 3)
        if (paired := self.lengths == 2 * count).any():
            pairs = self.rows(2 * count)[paired].reshape(-1, count, 2)
            triples[paired] = np.dstack([pairs, np.nan_to_num(pairs).any(axis=2)])
        return triples

    def are_xy_pairs(self, count: int) -> bool:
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


def _as_table(texts: list[msgspec.Raw]) -> np.ndarray:
    """A row for each list, if all are plain numbers and as long as the first."""
    width = len(_PLAIN_DECODER.decode(texts[0]))
    # Packed one by one: holding a file's numbers as Python floats takes longer than parsing them.
    rows = starmap(struct.Struct(f'{width}d').pack, map(_PLAIN_DECODER.decode, texts))
    packed = io.BytesIO()
    packed.writelines(rows)
    return np.frombuffer(packed.getbuffer()).reshape(len(texts), width)


def _numbers(text: bytes) -> list[float | None]:
    try:
        return _DECODER.decode(text) or []
    except msgspec.ValidationError:  # `array.tolist()` gives a list for each keypoint.
        return list(chain.from_iterable(_NESTED_DECODER.decode(text)))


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
            f'In {format_count(wrong.sum(), noun)} ({where} {quote_first(labels[wrong].tolist())}) '
            f'the length of `keypoints` ({quote_first(lengths[wrong].tolist())}) {fault}, so they '
            'cannot be scored. Write x, y, v for every keypoint of the skeleton, and 0, 0, 0 for '
            'an absent one.',
            labels[wrong].tolist(),
        )
        for fault, wrong in faults.items()
        if wrong.any()
    ]
