"""pandas' two HDF layouts. pandas itself would unpickle whatever a file's attributes ask for."""

from __future__ import annotations

from pathlib import Path
from typing import Any, Tuple

import numpy as np

from ...structures.findings import InputError
from ..expansion import refuse_expansion, refuse_hdf5_expansion
from ..files import HDF5_DAMAGE, optional_library, reading_as, require_within_limit
from ..pickles import unpickle
from ..recognition import SLEAP_EXPORT

Key = Tuple[str, ...]


def read_hdf(path: Path) -> tuple[list[Key], list[Key], np.ndarray]:
    """The keys of the rows and of the columns, and the numbers."""
    require_within_limit(path, 'binary')
    h5py = optional_library('h5py', 'deeplabcut', f'Reading {path}')
    with reading_as('DeepLabCut output', path, HDF5_DAMAGE), h5py.File(path, 'r') as file:
        frames = [key for key in file if 'pandas_type' in file[key].attrs]
        if 'node_names' in file:
            raise InputError(f'{path} {SLEAP_EXPORT}')
        if not frames:
            raise InputError(
                f"{path} holds no pandas table, so it is not one of DeepLabCut's files."
            )
        group = file['df_with_missing' if 'df_with_missing' in frames else frames[0]]
        refuse_hdf5_expansion(path, [each for each in group.values() if hasattr(each, 'dtype')])
        rows, blocks = _table(group, path) if 'table' in group else _fixed(group, path)
        columns = [tuple(map(_text, key)) for keys, _ in blocks for key in keys]
        numbers = np.hstack([np.array(values, float) for _, values in blocks])
        return rows, columns, numbers.reshape(len(rows), len(columns))


def _fixed(group: Any, path: Path) -> tuple[list[Key], list[tuple[list[Key], Any]]]:
    def content(name: str) -> np.ndarray:
        values = group[name][()]
        is_pickled = values.dtype == object
        return unpickle(values[0].tobytes(), path) if is_pickled else values

    def keys(axis: str) -> list[Key]:
        if axis in group:
            return [(_text(each),) for each in content(axis)]
        return list(zip(*(level(axis, i) for i in range(group.attrs[f'{axis}_nlevels']))))

    def level(axis: str, i: int) -> list[str]:
        """pandas stores each distinct name once, and for each row or column a code."""
        names = list(map(_text, content(f'{axis}_level{i}')))
        codes = content(f'{axis}_label{i}')
        spelled_out = int(np.take(list(map(len, names)), codes).sum())
        refuse_expansion(path, path.stat().st_size, spelled_out, 'Use shorter names.')
        return [names[code] for code in codes.tolist()]

    def block(i: int) -> tuple[list[Key], Any]:
        values = content(f'block{i}_values')
        is_by_row = group[f'block{i}_values'].attrs.get('transposed', False)
        return keys(f'block{i}_items'), values if is_by_row else values.T

    # Columns of one type are stored together, and the first axis has their order.
    blocks = map(block, range(group.attrs['nblocks']))
    by_key = {key: column for items, values in blocks for key, column in zip(items, values.T)}
    return keys('axis1'), [([key], by_key[key][:, None]) for key in keys('axis0')]


def _table(group: Any, path: Path) -> tuple[list[Key], list[tuple[list[Key], Any]]]:
    table = group['table']
    records = table[()]
    blocks = [
        (unpickle(bytes(table.attrs[f'{name}_kind']), path), records[name])
        for name in records.dtype.names
        if name.startswith('values_block')
    ]
    return [(_text(each),) for each in records['index']], blocks


def _text(value: Any) -> str:
    return value.decode() if isinstance(value, bytes) else str(value)
