"""Files are written whole or not at all. Streams, pipes and links are written to."""

from __future__ import annotations

import os
import re
import shutil
import sys
import uuid
from pathlib import Path
from typing import Any, Iterable, Mapping

import msgspec

from ..structures.findings import InputError
from ..structures.options import PathName, checked
from .files import FilePath, to_json

_STANDARD_STREAMS = {'/dev/stdout': 1, '/dev/stderr': 2}


def write_json(path: FilePath, value: Any) -> None:
    write_file(path, msgspec.json.format(to_json(value)) + b'\n')


def write_file(path: FilePath, content: str | bytes) -> None:
    """Write so that a failure leaves any earlier file as it was."""
    name = checked('path', path, PathName)
    # Text from a command line that is not UTF-8 is spelled out.
    data = content.encode(errors='backslashreplace') if isinstance(content, str) else content
    try:
        if (descriptor := _descriptor(name)) is not None:
            sys.stdout.flush()
            # Opening it again by name would empty a file that the shell appends to.
            with open(descriptor, 'wb', closefd=False) as stream:
                stream.write(data)
        elif _is_stream(name):
            Path(name).write_bytes(data)
        else:
            _replace(Path(os.path.realpath(name)), data)
    except OSError as error:
        raise OSError(error.errno, error.strerror, name) from error


def refuse_unsafe_outputs(outputs: Mapping[str, str], inputs: Iterable[FilePath]) -> None:
    """Refuse, before any work, outputs that would destroy something or cannot be written."""
    taken = {_identity(path): 'an input' for path in inputs}
    for option, path in outputs.items():
        if _is_stream(checked(option, path, PathName)):
            continue
        if other := taken.get(_identity(path)):
            raise InputError(
                f'{path} is {other} and would be overwritten. Give {option} another path.'
            )
        taken[_identity(path)] = f'also the output of {option}'
        if is_open_file(path):
            continue
        target = Path(os.path.realpath(path))
        if target.is_dir() or path.endswith(('/', os.sep)):
            raise InputError(f'{option} needs the name of a file, and {path} is a folder.')
        _refuse_unwritable(next(each for each in target.parents if each.exists()), option)


def refuse_overwriting(path: FilePath, inputs: Iterable[FilePath]) -> None:
    name = checked('path', path, PathName)
    if os.path.isfile(name) and _identity(name) in map(_identity, inputs):
        raise InputError(f'{name} is an input and would be overwritten. Give another path.')


def is_open_file(path: FilePath) -> bool:
    """Whether it is a name such as /dev/stdout, which is appended to."""
    return _descriptor(os.fspath(path)) is not None


def _refuse_unwritable(folder: Path, option: str) -> None:
    # Only trying tells: permissions say nothing of read-only mounts, nor to root.
    try:
        draft = _draft_in(folder)
        draft.touch()
        draft.unlink()
    except OSError as error:
        raise InputError(
            f'Cannot write in {folder} ({error.strerror}). Give {option} another folder.'
        ) from error


def _replace(target: Path, data: bytes) -> None:
    target.parent.mkdir(parents=True, exist_ok=True)
    draft = _draft_in(target.parent)
    try:
        draft.write_bytes(data)
        if target.exists():
            shutil.copymode(target, draft)
            if target.stat().st_nlink > 1:
                shutil.copyfile(draft, target)  # Its other names must see the new content too.
                return
        draft.replace(target)
    finally:
        draft.unlink(missing_ok=True)


def _draft_in(folder: Path) -> Path:
    return folder / f'.{uuid.uuid4().hex}.tmp'


def _descriptor(path: str) -> int | None:
    """The open file that a name such as /dev/stdout or /dev/fd/3, or a link to one, stands for."""
    for _ in range(8):
        path = os.path.abspath(path)
        if numbered := re.fullmatch(r'/(?:dev|proc/self)/fd/(\d+)', path):
            return int(numbered[1])
        if path in _STANDARD_STREAMS or not os.path.islink(path):
            break
        path = os.path.join(os.path.dirname(path), os.readlink(path))
    return _STANDARD_STREAMS.get(path)


def _is_stream(path: str) -> bool:
    return os.path.exists(path) and not os.path.isfile(path) and not os.path.isdir(path)


def _identity(path: FilePath) -> object:
    """Two names of one file have the same identity."""
    if not os.path.exists(path):
        return os.path.realpath(path)
    status = os.stat(path)
    return status.st_dev, status.st_ino
