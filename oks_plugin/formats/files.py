"""JSON from a path or from memory, and files that are written whole or not at all."""

from __future__ import annotations

import json
import os
import re
import uuid
from pathlib import Path
from typing import Any, Union

import msgspec

from ..model.findings import InputError

FilePath = Union[str, 'os.PathLike[str]']

# MMPose writes a diverged model's output in Python's dialect of JSON, which has these words.
_NON_FINITE = ('NaN', 'Infinity')
_STRING_OR_NON_FINITE = re.compile(r'("(?:[^"\\]|\\.)*")|NaN|-?Infinity')


def is_path(source: object) -> bool:
    return isinstance(source, (str, os.PathLike))


def name_of(source: Any, otherwise: str) -> str:
    """How messages refer to a source."""
    return os.fspath(source) if is_path(source) else otherwise


def decode(source: Any, shape: Any, name: str) -> Any:
    """A file or parsed JSON as the typed `shape`, with None for numbers that are not finite."""
    try:
        document = _read_text(source) if is_path(source) else to_json(source)
        return msgspec.json.decode(document, type=shape, strict=False)
    except OSError as error:
        raise InputError(f'Cannot read {name}: {error.strerror}. Check the path.') from error
    except UnicodeError as error:
        raise InputError(f'{name} is not UTF-8 text ({error}). Save it as UTF-8 JSON.') from error
    except msgspec.ValidationError as error:
        raise InputError(f'{name} is not in COCO format: {error}.') from error
    except msgspec.DecodeError as error:
        raise InputError(
            f'{name} is not complete, valid JSON: {error}. Export or copy it again.'
        ) from error


def to_json(value: Any) -> bytes:
    """Compact JSON, in which NumPy's arrays and scalars are welcome and NaN is `null`."""
    return msgspec.json.encode(value, enc_hook=_to_builtin)


def write_json(path: FilePath, value: Any) -> None:
    write_file(path, msgspec.json.format(to_json(value)) + b'\n')


def write_file(path: FilePath, content: str | bytes) -> None:
    """Write atomically, so that a failure leaves any earlier file as it was."""
    data = content.encode() if isinstance(content, str) else content
    if Path(path).is_char_device() or Path(path).is_fifo():
        Path(path).write_bytes(data)  # /dev/stdout and its like must not be replaced.
        return
    target = Path(path).resolve()
    draft = target.with_name(f'.{uuid.uuid4().hex}.tmp')
    target.parent.mkdir(parents=True, exist_ok=True)
    try:
        draft.write_bytes(data)
        draft.replace(target)
    except OSError as error:
        raise OSError(error.errno, error.strerror, os.fspath(path)) from error
    finally:
        draft.unlink(missing_ok=True)


def _read_text(path: FilePath) -> str:
    content = Path(path).read_bytes()
    text = content.decode(json.detect_encoding(content))
    # A search for one letter is ten times quicker than one for the word.
    if any(word[0] in text and word in text for word in _NON_FINITE):
        return _STRING_OR_NON_FINITE.sub(lambda found: found[1] or 'null', text)
    return text


def _to_builtin(value: Any) -> Any:
    return value.tolist() if hasattr(value, 'tolist') else str(value)
