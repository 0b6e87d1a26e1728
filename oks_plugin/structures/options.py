"""Options are declared by their annotations, and msgspec holds every value to its declaration."""

from __future__ import annotations

import inspect
import os
import sys
from collections import Counter
from dataclasses import fields
from functools import lru_cache, wraps
from typing import (
    Any,
    Callable,
    Dict,
    Iterable,
    List,
    Literal,
    Mapping,
    Sequence,
    TypeVar,
    Union,
    cast,
)

import msgspec
from msgspec import Meta
from typing_extensions import Annotated, get_args, get_origin, get_type_hints

from .findings import InputError, quote_first

# Bounds keep out NaN and infinity, and these leave room to square and multiply.
_TINY, HUGE = 1e-12, 1e12

Flag = Annotated[Union[bool, Literal[0, 1]], Meta(description='True or False')]
Count = Annotated[int, Meta(ge=1, le=sys.maxsize, description='a whole number from 1')]
Index = Annotated[int, Meta(ge=0, le=sys.maxsize, description='an index from 0')]
Number = Annotated[float, Meta(ge=-HUGE, le=HUGE, description='a finite number')]
Positive = Annotated[float, Meta(ge=_TINY, le=HUGE, description='a number above 0')]
NotNegative = Annotated[float, Meta(ge=0, le=HUGE, description='a number from 0')]
Seconds = Annotated[float, Meta(ge=0, le=1e6, description='seconds, from 0')]
Share = Annotated[float, Meta(ge=0, le=1, description='a number from 0 to 1')]
Text = Annotated[str, Meta(description='text')]
Name = Annotated[str, Meta(min_length=1, description='a name')]
PathName = Annotated[str, Meta(min_length=1, pattern='^[^\\x00]*$', description='a path')]
Names = Annotated[Union[Name, List[Name]], Meta(description='a list of names')]
Groups = Annotated[
    Dict[Union[Name, Index], Annotated[List[Union[Name, Index]], Meta(min_length=1)]],
    Meta(description="a mapping of names to lists of keypoints, such as dict(head=['nose', 1])"),
]
Sigmas = Annotated[
    Union[
        Positive,
        Annotated[List[Positive], Meta(min_length=1)],
        Annotated[Dict[Union[Name, Index], Positive], Meta(min_length=1)],
    ],
    Meta(description='numbers above 0, such as 0.05: one, a list, or a mapping by keypoint'),
]

Function = TypeVar('Function', bound=Callable[..., Any])
Declared = TypeVar('Declared', bound='Options')


class Options:
    """The base of dataclasses whose fields are options. Their annotations must run on 3.8."""

    def __post_init__(self) -> None:
        own: Any = type(self)
        for name, kind in declarations(own).items():
            object.__setattr__(self, name, checked(name, getattr(self, name), kind))

    @classmethod
    def option_names(cls: Any) -> list[str]:
        return list(declarations(cls))

    @classmethod
    def from_config(cls: type[Declared], config: Any, name: str) -> Declared:
        """The options are read from the mapping that the option `name` holds."""
        if not isinstance(config, Mapping):
            raise InputError(f'`{name}` must be a dict of options, not {_short(config)}.')
        refuse_unknown(config, cls.option_names(), within=name)
        return cls(**config)

    @classmethod
    def from_arguments(cls: type[Declared], arguments: Mapping[str, Any]) -> Declared:
        """The options are picked from a mapping of names, such as a function's `locals()`."""
        return cls(**{name: arguments[name] for name in cls.option_names() if name in arguments})

    def changed(self) -> list[str]:
        """The names of those that are not at their defaults."""
        own: Any = self
        return [each.name for each in fields(own) if getattr(self, each.name) != each.default]


@lru_cache(maxsize=None)
def declarations(options: Any) -> dict[str, Any]:
    hints = get_type_hints(options, include_extras=True)
    return {field.name: hints[field.name] for field in fields(options)}


def refuse_unknown(given: Iterable[str], known: list[str], within: str = '') -> None:
    if unknown := [key for key in given if key not in known]:
        subject = f'A key of `{within}`' if within else 'An option'
        raise InputError(
            f'{subject} must be one of {quote_first(known, 30)}, not {quote_first(unknown)}.'
        )


def refuse_unused(names: Iterable[str], where: str) -> None:
    if unused := list(names):
        raise InputError(f'{where}, `{"` and `".join(unused)}` would do nothing. Leave that out.')


def refuses_unknown_options(function: Function) -> Function:
    """Answers an unknown keyword, as from a config, with those that the function knows."""
    known = [name for name in inspect.signature(function).parameters if name != 'self']

    @wraps(function)
    def checking(*ordered: Any, **named: Any) -> Any:
        refuse_unknown(named, known)
        return function(*ordered, **named)

    return cast(Function, checking)


def checked(name: str, value: Any, kind: Any) -> Any:
    """The value in plain Python types, if it is what the annotation `kind` declares."""
    if kind is Any:
        return value
    try:
        plain = msgspec.convert(_plain(value), kind)
    except (msgspec.ValidationError, TypeError) as error:
        raise InputError(f'`{name}` must be {describe(kind)}, not {_short(value)}.') from error
    return bool(plain) if kind is Flag else plain


def describe(kind: Any) -> str:
    origin, parts = get_origin(kind), get_args(kind)
    if origin is Annotated:
        return parts[-1].description
    if origin is Union:
        return ' or '.join(describe(part) for part in parts if part is not type(None))
    return f'one of {quote_first(parts, 20)}' if len(parts) > 1 else repr(parts[0])


def require_distinct(name: str, members: Sequence[Any]) -> None:
    if repeated := [member for member, uses in Counter(members).items() if uses > 1]:
        raise InputError(f'`{name}` has {quote_first(repeated)} more than once. Give each once.')


def distinct(name: str, members: list[Any]) -> list[Any]:
    require_distinct(name, members)
    return members


def _plain(value: Any) -> Any:
    if hasattr(value, 'tolist'):
        return value.tolist()
    if isinstance(value, Mapping):
        return {_plain(key): _plain(item) for key, item in value.items()}
    if isinstance(value, (list, tuple, range, set, frozenset)):
        return [_plain(item) for item in value]
    return os.fspath(value) if isinstance(value, os.PathLike) else value


def _short(value: Any) -> str:
    text = ' '.join(repr(value).split())
    return text if len(text) <= 80 else f'{text[:77]}...'
