"""Derives a command's flags from its function. Values become numbers and lists here.

The signature gives each flag's name and type, and the docstring its help. The `Options` classes
check the values later.
"""

from __future__ import annotations

import ast
import inspect
import re
from argparse import Action, ArgumentParser
from typing import Any, Callable, Collection, get_args

from ..diagnosis.definitions import Association, ErrorDefinitions, Rule, SwapScale
from ..formats.input_options import FormatName, InputOptions
from ..jobs.diagnose import diagnose
from ..postprocess.choice import Postprocessing
from ..postprocess.scoring import ScoreMode
from ..structures.protocol import IouType

LIST: dict[str, Any] = dict(nargs='+', action='extend')
# The heading in `--help` for the options of each class.
_HEADINGS: dict[str, Any] = {
    'reading and measuring': InputOptions,
    'scoring and NMS': Postprocessing,
    'definitions': ErrorDefinitions,
}


def options_of(function: Callable[..., Any]) -> list[inspect.Parameter]:
    return [p for p in inspect.signature(function).parameters.values() if p.kind is p.KEYWORD_ONLY]


def add_flags(parser: ArgumentParser, function: Callable[..., Any], but: Collection[str]) -> None:
    """Add a flag for each keyword-only argument of `function`, `but` for some."""
    meanings = {**described_arguments(diagnose), **described_arguments(function)}
    groups = {title: parser.add_argument_group(title) for title in _HEADINGS}
    for each in options_of(function):
        if each.name not in but:
            titles = (t for t, options in _HEADINGS.items() if each.name in options.option_names())
            group = next(map(groups.get, titles), None) or parser
            reading = _reading(each)
            flag = as_flag(each.name, False if reading.get('action') == 'store_false' else ...)
            meaning = meanings.get(each.name, '').replace('%', '%%')
            group.add_argument(flag, dest=each.name, help=meaning, **reading)


def described_arguments(function: Callable[..., Any]) -> dict[str, str]:
    """Read what the section `Args` of a docstring says of each argument."""
    section = (inspect.getdoc(function) or '').partition('Args:\n')[2].partition('\n\n')[0]
    found = re.findall(r'^    (\w+): (.*(?:\n        .*)*)', section, re.MULTILINE)
    return {name: ' '.join(text.split()) for name, text in found}


def as_flag(name: str, value: Any = ...) -> str:
    flag = name.replace('_', '-')
    if value is False:
        return f'--no-{flag}'
    return f'--{flag}' if value is ... else f'--{flag} {value}'


def _reading(parameter: inspect.Parameter) -> dict[str, Any]:
    """Tell argparse how to read a value of the parameter's type."""
    kind = str(parameter.annotation).replace(' | None', '').replace('[(', '[').replace(')]', ']')
    choices = dict(
        FormatName=FormatName,
        IouType=IouType,
        ScoreMode=ScoreMode,
        Rule=Rule,
        Association=Association,
        SwapScale=SwapScale,
    )
    if kind in choices:
        return dict(metavar='|'.join(get_args(choices[kind])))
    number_or_file = dict(type=_number_or_path, metavar='NUMBER|FILE')
    by_kind: dict[str, dict[str, Any]] = {
        'bool': dict(action='store_false'),
        'int': dict(type=int, metavar='N'),
        'float': dict(type=float, metavar='NUMBER'),
        'tuple[float, float]': dict(type=float, nargs=2, metavar='NUMBER'),
        'Sequence[str]': dict(**LIST, metavar='NAME'),
        'SigmaValues': dict(nargs='+', action=_Sigmas, metavar='[NAME=]SIGMA'),
        'KeypointGroups': dict(nargs='+', action=_Groups, metavar='NAME=A,B'),
        'ModelSource': dict(metavar='FILE'),
        'ModelSettings': dict(nargs='+', action=_Settings, metavar='NAME=A,B'),
        'CutoffValues': number_or_file,
        'ArrayLike | FilePath': number_or_file,
        'TunedSettings': dict(metavar='FILE'),
    }
    return by_kind.get(kind, {})


class _Collecting(Action):
    """A flag whose values, from all its repeats, are read together."""

    expected: str

    def __call__(self, parser: Any, namespace: Any, values: Any, option: Any = None) -> None:
        self.given = [*getattr(self, 'given', ()), *values]
        try:
            setattr(namespace, self.dest, self.read(self.given))
        except ValueError as error:
            parser.error(f'{option} takes {self.expected}, not {self.given}: {error}')

    def read(self, given: list[str]) -> Any:
        raise NotImplementedError


class _Sigmas(_Collecting):
    expected = 'numbers or NAME=SIGMA, and goes after the files'

    def read(self, given: list[str]) -> Any:
        """Values may be parted by spaces or commas, and pasted with a list's brackets."""
        items = [item.strip() for value in given for item in value.strip('[]').split(',')]
        items = [item for item in items if item]
        if all('=' in item for item in items):
            return {name: float(value) for name, value in _by_name(items, str.rpartition).items()}
        numbers = [float(number) for item in items for number in item.split()]
        return numbers[0] if len(numbers) == 1 else numbers


class _Groups(_Collecting):
    expected = 'NAME=KEYPOINT,KEYPOINT'

    def read(self, given: list[str]) -> Any:
        return {
            name: [int(each) if each.isdecimal() else each for each in members.split(',')]
            for name, members in _by_name(given, str.partition).items()
        }


class _Settings(_Collecting):
    expected = 'NAME=VALUE, or NAME=VALUE,OTHER'

    def read(self, given: list[str]) -> Any:
        named = _by_name(given, str.partition).items()
        return {name: list(map(_as_value, values.split(','))) for name, values in named}


def _as_value(text: str) -> Any:
    try:
        return ast.literal_eval(text)
    except (ValueError, SyntaxError):
        return text


def _by_name(items: list[str], split: Any) -> dict[str, str]:
    pairs = {name: value for name, _, value in (split(item, '=') for item in items)}
    if len(pairs) < len(items) or not all(pairs.values()):
        raise ValueError('give each name once, and with a value')
    return pairs


def _number_or_path(text: str) -> float | str:
    try:
        return float(text)
    except ValueError:
        return text
