"""The commands that the log names as a next step, ready to be pasted into a shell."""

from __future__ import annotations

import os
import re
import shlex
from dataclasses import dataclass, replace
from typing import Any, Iterable, Iterator, Mapping

from ..formats.input_options import InputOptions
from ..structures.file_names import base_name
from .layout import listed

_PLAIN_WORD, _EXPANDED = re.compile(r'[\w+=:./-]+'), re.compile(r'["$`\\!]')
_READING = (
    *('metainfo', 'sigmas', 'iou_type', 'use_area', 'category', 'split'),
    *('format', 'prediction_format', 'prediction_metainfo'),
)
_PATHS = ('metainfo', 'prediction_metainfo', 'split')
_OPTIONS = dict(audit=_READING, tune=(*_READING, 'max_dets', 'resample_by'))


@dataclass(frozen=True)
class SavedFiles:
    """The paths and options with which another command reads the same labels and poses."""

    annotations: str
    predictions: str
    options: InputOptions

    def without_folders(self) -> SavedFiles:
        """A page is shared, and so names no folder of this machine."""
        paths = {name: getattr(self.options, name) for name in _PATHS}
        names: dict[str, Any] = {name: base_name(path) for name, path in paths.items() if path}
        options = replace(self.options, **names)
        return SavedFiles(base_name(self.annotations), base_name(self.predictions), options)


def command_line(command: str, files: SavedFiles) -> str:
    words = ['oks-plugin', command, *map(_as_path, (files.annotations, files.predictions))]
    for name in files.options.changed():
        if name in _OPTIONS[command]:
            words += _as_flag(name.replace('_', '-'), getattr(files.options, name))
    return join_words(words)


def postprocess_line(settings: str) -> str:
    """The line applies the JSON of `tune` to any predictions."""
    words = 'postprocess', 'PRED', '--settings', _as_path(settings), '--out', 'tuned.json'
    return join_words(['oks-plugin', *words])


def cfg_options_line(options: Mapping[str, Any]) -> str:
    """The line is for MMPose's scripts."""
    return join_words(['--cfg-options', *(_as_option(*each) for each in options.items())])


def as_keywords(settings: Mapping[str, Any]) -> str:
    """The keywords are for a call in Python."""
    return ', '.join(f'{name}={value!r}' for name, value in settings.items())


def join_words(words: Iterable[str]) -> str:
    """Quote so that bash, cmd and PowerShell all take the line, wherever that is possible."""
    return ' '.join(map(_quoted, words))


def _quoted(word: str) -> str:
    if _PLAIN_WORD.fullmatch(word):
        return word
    # Windows' cmd knows only double quotes, within which bash still expands these characters.
    return shlex.quote(word) if os.name != 'nt' and _EXPANDED.search(word) else f'"{word}"'


def name_options(options: Mapping[str, Any]) -> str:
    """A sentence names each option by the last part of its key."""
    short = {key.rpartition('.')[2]: value for key, value in options.items()}
    return listed([f'`{_as_option(*each)}`' for each in short.items()])


def _as_option(key: str, value: Any) -> str:
    return f'{key}={str(value).replace(" ", "")}'


def _as_path(path: str) -> str:
    """The shorter of itself and its way from here, and never like a flag."""
    if os.path.isabs(path) and os.path.splitdrive(path)[0] == os.path.splitdrive(os.getcwd())[0]:
        relative = os.path.relpath(path)
        path = path if relative.startswith(os.pardir) else relative
    return os.path.join(os.curdir, path) if path.startswith('-') else path


def _as_flag(name: str, value: Any) -> Iterator[str]:
    if isinstance(value, bool):
        yield from () if value else [f'--no-{name}']
    elif isinstance(value, Mapping):
        yield from [f'--{name}', *(f'{key}={each}' for key, each in value.items())]
    else:
        yield from [f'--{name}', *map(str, value if isinstance(value, list) else [value])]
