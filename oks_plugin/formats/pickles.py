"""Pickles, through a short allow-list, since a pickle can call anything that it names."""

from __future__ import annotations

import io
import os
import pickle
import sys
from collections import OrderedDict
from typing import Any, Callable, Iterable

import numpy as np

from ..structures.findings import InputError
from .expansion import refuse_expansion, size_without_sharing
from .files import FilePath, reading_as, require_within_limit
from .pickle_sizes import refuse_false_sizes


class _Skipped:
    """Stands in for what these files hold and nothing here reads, such as heatmaps."""

    def __init__(self, *arguments: Any) -> None:
        pass

    def __setstate__(self, state: Any) -> None:
        pass


def _latin1(text: str, encoding: str) -> bytes:
    return text.encode('latin1')


def _from_buffer(buffer: bytes, dtype: np.dtype, shape: Any, order: Any, axes: Any = None) -> Any:
    values = np.frombuffer(buffer, dtype)
    return (
        values.reshape(shape, order=order)
        if axes is None
        else values.reshape(shape).transpose(axes)
    )


def _scalar(dtype: np.dtype, content: bytes) -> Any:
    return np.frombuffer(content, dtype)[0]


_NUMPY = {
    'multiarray._reconstruct': lambda *_: np.empty(0),
    'multiarray.scalar': _scalar,
    'numeric._frombuffer': _from_buffer,
}
_ALLOWED = {
    # NumPy 2 renamed its core, and a file may come from either.
    **{f'numpy.{core}.{name}': each for core in ('core', '_core') for name, each in _NUMPY.items()},
    'numpy.dtype': np.dtype,
    # Only ever an argument of `_reconstruct`. Called, the real one could point anywhere in memory.
    'numpy.ndarray': _Skipped,
    '_codecs.encode': _latin1,
    'collections.OrderedDict': OrderedDict,
    **{f'{module}.bytes': lambda: b'' for module in ('builtins', '__builtin__')},
    'ruamel.yaml.scalarfloat.ScalarFloat': _Skipped,
    'torch._utils._rebuild_tensor_v2': _Skipped,
    'torch.storage._load_from_bytes': _Skipped,
}


def read_pickle(path: FilePath, used: Callable[[Any], Any] | None = None) -> Any:
    """`used` picks the part of its content that is to be read, if that is not all."""
    with reading_as('pickled data', path), open(path, 'rb') as file:
        require_within_limit(path, 'binary')
        content = _load(file.read(), path)
    _refuse_repeats(used(content) if used else content, os.path.getsize(path), path)
    return content


def unpickle(stored: bytes, name: object) -> Any:
    with reading_as('pickled data', name):
        content = _load(stored, name)
    _refuse_repeats(content, len(stored), name)
    return content


def _refuse_repeats(content: Any, stored: int, name: object) -> None:
    """A pickle refers to an object again in two bytes, however large that is."""
    fix = 'It refers to the same data again and again: write it anew with the tool that it is of.'
    refuse_expansion(name, stored, size_without_sharing(content, _contents, name), fix)


def _contents(value: Any) -> tuple[int, Iterable[Any]]:
    if isinstance(value, np.ndarray):
        return value.nbytes, value.flat if value.dtype == object else ()
    if isinstance(value, (str, bytes)):
        return len(value), ()
    if isinstance(value, (dict, list, tuple)):
        return sys.getsizeof(value), value.values() if isinstance(value, dict) else value
    return 8, ()


def _load(stored: bytes, name: object) -> Any:
    refuse_false_sizes(stored)

    class Unpickler(pickle.Unpickler):
        def find_class(self, module: str, member: str) -> Any:
            if (wanted := f'{module}.{member}') not in _ALLOWED:
                raise InputError(
                    f'{name} asks for {wanted}, and is refused: loading that could run code. Only '
                    'plain data and NumPy arrays are read from a pickle. Save it with those alone.'
                )
            return _ALLOWED[wanted]

    return Unpickler(io.BytesIO(stored), encoding='latin1').load()
