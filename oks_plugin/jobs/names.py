"""Gives each model a name, from those that the user gave or from its files."""

from __future__ import annotations

import re
from pathlib import Path
from typing import TYPE_CHECKING, Any, Mapping, Sequence

from ..formats.files import is_path
from ..structures.findings import InputError
from ..structures.options import Names, checked

if TYPE_CHECKING:
    pass


def is_given(predictions: Any) -> bool:
    return not isinstance(predictions, (list, tuple)) or bool(predictions)


def named_sources(predictions: Any, names: Sequence[str] | None = None) -> list[tuple[str, Any]]:
    if isinstance(predictions, Mapping):
        if names is not None:
            raise InputError('Give `names` or a mapping from names to predictions, and not both.')
        return [(str(name), run) for name, runs in predictions.items() for run in several(runs)]
    sources = several(predictions) if is_given(predictions) else []
    if names is None:
        return list(zip(_default_names(sources), sources))
    given = checked('names', names, Names)
    if isinstance(given, str) or len(given) != len(sources):
        raise InputError(
            f'`names` must have one name for each of the {len(sources)} predictions, not {names!r}.'
        )
    return list(zip(given, sources))


def several(given: Any) -> list[Any]:
    """Parsed results are a list too, but of records."""
    is_several = isinstance(given, (list, tuple)) and given and not isinstance(given[0], Mapping)
    return list(given) if is_several else [given]


def _default_names(sources: Sequence[Any]) -> list[str]:
    """The files' stems, or the folders that tell them apart, or else letters."""
    if all(map(is_path, sources)):
        paths = [Path(source).absolute() for source in sources]
        for name in (
            lambda p: p.name if p.is_dir() else re.sub(r'(\.json)?\.\w+$', '', p.name),
            lambda p: p.parent.name,
            lambda p: f'{p.parent.name}/{p.name}',
        ):
            if len(set(map(name, paths))) == len(paths):
                return list(map(name, paths))
    return [chr(ord('A') + i % 26) * (1 + i // 26) for i in range(len(sources))]
