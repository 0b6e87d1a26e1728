"""Text and JSON from a path or from memory, within limits and with one kind of error."""

from __future__ import annotations

import gzip
import importlib
import io
import json
import os
import re
from contextlib import contextmanager
from contextvars import ContextVar
from itertools import chain
from pathlib import Path
from typing import Any, Iterable, Iterator, Union

import msgspec

from ..structures.findings import InputError
from ..structures.limits import MAX_BYTES
from .expansion import size_without_sharing, unpacked_limit

FilePath = Union[str, 'os.PathLike[str]']
# Of the JSON that is written here. Keys may be added to it, and never changed.
FORMAT_VERSION = 1
# What h5py raises, and NumPy on its arrays, if a file lacks a part or has one of another kind.
HDF5_DAMAGE = (OSError, RuntimeError, LookupError, ValueError, TypeError, MemoryError)
_HEAD = 1 << 16
_FILES_READ: ContextVar[set[str] | None] = ContextVar('files_read', default=None)

# MMPose writes a diverged model's output in Python's dialect of JSON, which has these words.
_NON_FINITE = ('NaN', 'Infinity')
_STRING_OR_NON_FINITE = re.compile(r'("(?:[^"\\]|\\.)*")|NaN|-?Infinity')


def is_path(source: object) -> bool:
    return isinstance(source, (str, os.PathLike))


def source_name(source: Any, otherwise: str) -> str:
    """How messages refer to a source."""
    return os.fspath(source) if is_path(source) else otherwise


@contextmanager
def noting_files_read() -> Iterator[set[str]]:
    """Gather the path of each file that is read, so that no output overwrites one."""
    read: set[str] = set()
    token = _FILES_READ.set(read)
    try:
        yield read
    finally:
        _FILES_READ.reset(token)


@contextmanager
def reading_as(
    what: str, name: object, damage: tuple[type[Exception], ...] = (Exception,)
) -> Iterator[None]:
    """Whatever a library raises on a file that it cannot parse becomes one message.

    Only the library's call belongs inside, or a fault of ours would be blamed on the user's file.
    Where our code has to walk the file, `damage` names what the file's faults can raise there.
    """
    if isinstance(name, (str, os.PathLike)) and (read := _FILES_READ.get()) is not None:
        read.add(os.path.abspath(name))
    try:
        yield
    except InputError:
        raise
    except RecursionError as error:
        raise InputError(f'{name} is nested too deeply to be {what}. Export it again.') from error
    except UnicodeError as error:
        if isinstance(error, UnicodeDecodeError) and b'\0' in error.object:
            raise InputError(
                f'{name} is a binary or compressed file, where {what} was expected. Give a file in '
                'one of the formats that `--help` lists, under its usual suffix.'
            ) from error
        raise InputError(f'{name} is not UTF-8 text ({error}). Save it as UTF-8.') from error
    except (FileNotFoundError, PermissionError, IsADirectoryError, NotADirectoryError) as error:
        raise InputError(f'Cannot read {name}: {error.strerror}. Check the path.') from error
    except damage as error:
        reason = ' '.join(str(error).split())[:200] or type(error).__name__
        raise InputError(
            f'{name} is not complete, valid {what}: {reason}. Export or copy it again.'
        ) from error


def require_within_limit(path: FilePath, kind: str) -> None:
    if (size := Path(path).stat().st_size) > (limit := MAX_BYTES[kind]):
        raise InputError(
            f'{path} has {size / 1e6:,.1f} MB, and the limit for such a file is '
            f'{limit / 1e6:,.0f} MB. Split it, or leave out what is not needed.'
        )


def read_text(
    path: FilePath, kind: str | None = None, characters: int = -1, errors: str = 'strict'
) -> str:
    """The only place that decodes text: UTF-8, -16 or -32. `kind` names a limit on its size."""
    is_packed = os.fspath(path).lower().endswith('.gz')
    opener: Any = gzip.open if is_packed else open
    with reading_as('gzip data' if is_packed else 'text', path), opener(path, 'rb') as file:
        if kind is not None:
            require_within_limit(path, kind)
            if is_packed:
                _refuse_large_unpacked(file, path, MAX_BYTES[kind])
        encoding = json.detect_encoding(file.peek(4))
        return io.TextIOWrapper(file, encoding, errors, newline='').read(characters)


def read_head(path: Path) -> str:
    """The start of a regular file, to tell its format by. A pipe can be read only once."""
    return read_text(path, characters=_HEAD, errors='replace') if path.is_file() else ''


def decode(source: Any, shape: Any, name: str, layout: str = 'COCO', kind: str = 'json') -> Any:
    """A file or parsed JSON as the typed `shape`, with None for numbers that are not finite."""
    text = _standard_json(read_text(source, kind)) if is_path(source) else None
    with reading_as('JSON', name):
        try:
            document = to_json(source) if text is None else text
            return msgspec.json.decode(document, type=shape, strict=False)
        except msgspec.ValidationError as error:
            raise InputError(f'{name} is not in {layout} format: {error}.') from error


def read_yaml(path: Path, errors: str = 'strict') -> Any:
    import yaml

    def contents(node: yaml.Node) -> tuple[int, Iterable[yaml.Node]]:
        if isinstance(node, yaml.ScalarNode):
            return 1 + len(node.value), ()
        return 1, chain(*node.value) if isinstance(node, yaml.MappingNode) else node.value

    text, limit = read_text(path, 'yaml', errors=errors), MAX_BYTES['yaml']
    with reading_as('YAML', path):
        tree = yaml.compose(text, yaml.SafeLoader) if '*' in text else None
    if tree and size_without_sharing(tree, contents, path) > limit:
        raise InputError(
            f'The aliases in {path} unpack to more than the limit of {limit / 1e6:,.0f} MB. '
            'Remove them.'
        )
    with reading_as('YAML', path):
        return yaml.safe_load(text)


def to_json(value: Any) -> bytes:
    """Compact JSON, in which NumPy's arrays and scalars are welcome and NaN is `null`."""
    return msgspec.json.encode(value, enc_hook=_to_builtin)


def optional_library(module: str, extra: str, purpose: str) -> Any:
    try:
        return importlib.import_module(module)
    except ImportError as error:
        raise InputError(
            f'{purpose} needs {module}, which is in the extra "{extra}". In your clone of '
            f'oks_plugin, run: pip install ".[{extra}]"'
        ) from error


def _refuse_large_unpacked(file: gzip.GzipFile, path: FilePath, limit: int) -> None:
    """Seeking unpacks without keeping anything, and stops at the end."""
    limit = min(limit, unpacked_limit(os.path.getsize(path)))
    if file.seek(limit + 1) > limit:
        raise InputError(
            f'{path} unpacks to more than the limit of {limit / 1e6:,.0f} MB. Unpack it first.'
        )
    file.rewind()


def _standard_json(text: str) -> str:
    # A search for one letter is ten times quicker than one for the word.
    if any(word[0] in text and word in text for word in _NON_FINITE):
        return _STRING_OR_NON_FINITE.sub(lambda found: found[1] or 'null', text)
    return text


def _to_builtin(value: Any) -> Any:
    return value.tolist() if hasattr(value, 'tolist') else str(value)
