"""What can be said about an input: findings, and the error that refuses it."""

from __future__ import annotations

from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, replace
from typing import Any, Callable, Collection, Iterable, Iterator, Literal, Sequence

from .file_names import without_home

Level = Literal['error', 'warning', 'note']


class InputError(ValueError):
    """An input or option cannot be used. The message names the cause and the fix."""


@dataclass(frozen=True)
class Finding:
    """An error makes AP meaningless, a warning makes it suspect, and a note describes the data.

    Attributes:
        level: 'error', 'warning' or 'note'.
        code: Names the kind of finding. It never changes, so a program can match on it.
        message: What was seen, its effect and its fix.
        ids: All the annotations, images or categories concerned. The message names a few.
    """

    level: Level
    code: str
    message: str
    ids: Sequence[Any] = ()

    def about(self, source: str) -> Finding:
        return replace(self, message=f'{source}: {self.message}')


def _as_keyword(name: str, value: Any) -> str:
    return f'`{name}={"..." if value is ... else repr(value)}`'


_SPELLING: ContextVar[Callable[[str, Any], str]] = ContextVar('spelling', default=_as_keyword)


def option(name: str, value: Any = ...) -> str:
    """Spell an option as the user would type it: as a keyword, unless `spelling_options` is on."""
    return _SPELLING.get()(name, value)


@contextmanager
def spelling_options(spell: Callable[[str, Any], str | None]) -> Iterator[None]:
    """Let `spell` write the options in all messages. Where it gives None, they stay keywords."""
    token = _SPELLING.set(lambda name, value: spell(name, value) or _as_keyword(name, value))
    try:
        yield
    finally:
        _SPELLING.reset(token)


def refuse_errors(findings: Iterable[Finding]) -> None:
    """Raise one `InputError` that lists every error among `findings`."""
    errors = [finding.message for finding in findings if finding.level == 'error']
    if len(errors) > 1:
        raise InputError('\n- '.join([f'{len(errors)} problems:', *errors]))
    if errors:
        raise InputError(errors[0])


def require_choice(name: str, value: object, choices: Collection[object]) -> None:
    if value not in tuple(choices):
        raise InputError(
            f'`{name}` must be one of {quote_first(choices, len(choices))}, not {value!r}.'
        )


def quote_first(values: Iterable[Any], limit: int = 5) -> str:
    """The first few distinct values, written so that `7` and `'7'` can be told apart.

    An absolute path is cut to its file name, since messages go on pages, which are shared.
    """
    distinct = list(dict.fromkeys(values))
    shown = [
        without_home([each])[0] if isinstance(each, str) else each for each in distinct[:limit]
    ]
    return ', '.join(map(repr, shown)) + (', ...' if len(distinct) > limit else '')


def format_count(count: Any, noun: str) -> str:
    plural = noun[:-1] + 'ies' if noun.endswith('y') else noun + 's'
    return f'{count:,} {noun if count == 1 else plural}'
