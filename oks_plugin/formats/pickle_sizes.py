"""Holds the sizes that a pickle declares to the size of the pickle.

Python's unpickler trusts them: it makes room for as many objects as the highest index in the file,
and for as many bytes as a string claims. `pickletools` reads both safely, but takes ten times as
long as unpickling. So a regular expression skips the opcodes that can claim little.
"""

from __future__ import annotations

import io
import pickle
import pickletools
import re
from functools import lru_cache

# The opcodes that store an object under an index of any size.
_PUTS = ('PUT', 'LONG_BINPUT')
_OPCODES_PER_SKIP = 1024


def refuse_false_sizes(stored: bytes) -> None:
    """Raise `ValueError` if an index or a length exceeds what so many bytes can hold."""
    harmless, stream = _harmless_opcodes(len(stored) >> 16), io.BytesIO(stored)
    while True:
        skipped = harmless.match(stored, stream.tell())
        stream.seek(skipped.end() if skipped else stream.tell())
        opcode, argument, _ = next(pickletools.genops(stream))
        if opcode.name == 'STOP':
            return
        if opcode.name in (*_PUTS, 'FRAME') and int(argument or 0) > len(stored):
            raise ValueError(f'it declares {argument:,} items in {len(stored):,} bytes')


@lru_cache(maxsize=None)
def _harmless_opcodes(size_in_64k: int) -> re.Pattern[bytes]:
    """Match opcodes of a fixed size, strings under 256 bytes, and indices that are plausible."""

    def codes(size: int) -> bytes:
        """Match the opcodes whose argument has this size, or this kind of length."""
        chosen = (
            each.code.encode('latin1')
            for each in pickletools.opcodes
            if (each.arg.n if each.arg else 0) == size
            and each.name not in (*_PUTS, 'FRAME', 'STOP')
        )
        return b'[%b]' % re.escape(b''.join(chosen))

    def short_string(padding: bytes) -> bytes:
        lengths = (re.escape(bytes([n]) + padding) + b'.{%d}' % n for n in range(256))
        return b'(?:%b)' % b'|'.join(lengths)

    def up_to(byte: int) -> bytes:
        return b'[\0-%b]' % re.escape(bytes([byte]))

    index = (
        b'..%b\0' % up_to(size_in_64k) if size_in_64k < 256 else b'...' + up_to(size_in_64k >> 8)
    )
    choices = [
        *(codes(size) + b'.{%d}' % size for size in (0, 1, 2, 4, 8)),
        pickle.LONG_BINPUT + index,
        codes(pickletools.TAKEN_FROM_ARGUMENT1) + short_string(b''),
        codes(pickletools.TAKEN_FROM_ARGUMENT4U) + short_string(b'\0\0\0'),
    ]
    return re.compile(b'(?:%b){1,%d}' % (b'|'.join(choices), _OPCODES_PER_SKIP), re.DOTALL)
