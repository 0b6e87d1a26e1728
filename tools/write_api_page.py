"""Writes docs/api.md from the signatures and docstrings of the public names."""

from __future__ import annotations

import inspect
import re
from functools import cached_property
from pathlib import Path
from typing import Any, Iterator, get_args

import oks_plugin
from oks_plugin.diagnosis.definitions import Association, Rule, SwapScale
from oks_plugin.formats.input_options import FormatName
from oks_plugin.postprocess.scoring import ScoreMode
from oks_plugin.structures.protocol import IouType

PAGE = Path(__file__).resolve().parents[1] / 'docs/api.md'
SECTIONS = {
    'Functions': 'diagnose diagnose_pck check compare thresholds diff audit tune '
    'postprocess_results estimate_sigmas',
    'Any model': 'Evaluator add_yolo_callbacks',
    'Inputs': 'Annotations Predictions',
    'Results': 'Report ComparisonResult HistoryResult ThresholdsResult DiffResult CheckResult '
    'AuditResult TuningResult PostprocessResult SigmaResult Explanation Finding InputError',
    'Post-processing': 'OKSNMS KeptPoses',
    'In MMPose': 'DiagnosisHook OKSDiagnosisMetric',
}
# Users build these by their arguments. All other classes are handed to them.
BUILT = ('Evaluator', 'OKSNMS', 'DiagnosisHook', 'OKSDiagnosisMetric')
# Of these classes, only the members that are listed are public.
MEMBERS = dict(
    Annotations=['from_arrays'],
    Predictions=['from_arrays'],
    Evaluator=['update', 'compute', 'reset'],
    OKSNMS=['from_settings', '__call__'],
    DiagnosisHook=[],
    OKSDiagnosisMetric=[],
    Explanation=[],
    Finding=[],
    InputError=[],
    KeptPoses=[],
)
CHOICES = dict(
    IouType=IouType,
    ScoreMode=ScoreMode,
    FormatName=FormatName,
    Rule=Rule,
    Association=Association,
    SwapScale=SwapScale,
)
HEAD = """# API

`tools/write_api_page.py` writes this page from the code. Every name is imported from `oks_plugin`.
Each result prints as its command does, and has `to_dict()` and `write_json(path)` for its
[JSON](command-line.md#json).
"""


def split_docstring(member: Any) -> tuple[str, dict[str, str]]:
    """The text before the sections, and the text of each, such as `Args`."""
    summary, *rest = re.split(r'^(\w+):\n', inspect.getdoc(member) or '', flags=re.MULTILINE)
    return summary.strip(), dict(zip(rest[::2], rest[1::2]))


def entries(section: str) -> dict[str, str]:
    """What a section such as `Args` says of each name."""
    found = re.findall(r'^    (\w+): (.*(?:\n        .*)*)', section, re.MULTILINE)
    return {name: ' '.join(text.split()) for name, text in found}


def parameters(member: Any) -> list[inspect.Parameter]:
    return [p for p in inspect.signature(member).parameters.values() if p.name != 'self']


def with_choices(annotation: str) -> str:
    """The name of a closed set of values gives way to those values."""
    # Python 3.8 keeps the annotation `X[a, b]` as `X[(a, b)]`.
    annotation = annotation.replace('[(', '[').replace(')]', ']')
    for name, choices in CHOICES.items():
        annotation = re.sub(rf'\b{name}\b', ' | '.join(map(repr, get_args(choices))), annotation)
    return annotation


def describe(member: Any, takes_arguments: bool) -> Iterator[str]:
    summary, sections = split_docstring(member)
    yield summary.replace('\n\nAny other argument is as in `diagnose`.', '')
    if takes_arguments:
        yield from argument_table(member, entries(sections.get('Args', '')))
    elif attributes := entries(sections.get('Attributes', '')):
        yield '\n'.join(f'- `{name}`: {text}' for name, text in attributes.items())
    for title in ('Returns', 'Raises'):
        if title in sections:
            yield f'**{title}:** {" ".join(sections[title].split())}'
    if 'Example' in sections:
        yield '```pycon\n' + inspect.cleandoc('\n' + sections['Example']) + '\n```'


def argument_table(member: Any, meanings: dict[str, str]) -> Iterator[str]:
    rows = ['| Argument | Type | Default | Meaning |', '|---|---|---|---|']
    shared: list[str] = []
    others: list[str] = []
    for each in parameters(member):
        if each.name not in meanings:
            is_shared = each.name in inspect.signature(oks_plugin.diagnose).parameters
            (shared if is_shared else others).append(f'`{each.name}`')
            continue
        default = '' if each.default is each.empty else f'`{each.default!r}`'
        kind = with_choices(str(each.annotation)).replace('|', '\\|')
        rows.append(f'| `{each.name}` | `{kind}` | {default} | {meanings[each.name]} |')
    if meanings:
        yield '\n'.join(rows)
    if shared:
        yield f'As in [`diagnose`](#diagnose): {", ".join(shared)}.'
    if others:
        yield f"As in MMPose's `CocoMetric`: {', '.join(others)}."


def describe_name(name: str) -> Iterator[str]:
    public = getattr(oks_plugin, name)
    yield f'### {name}'
    if name in ('Annotations', 'Predictions'):
        yield split_docstring(public)[0]  # Their attributes are internal.
    else:
        yield from describe(public, not inspect.isclass(public) or name in BUILT)
    if name in MEMBERS:
        for method in MEMBERS[name]:
            yield f'#### {name}.{method}'
            yield from describe(getattr(public, method), takes_arguments=True)
    elif inspect.isclass(public):
        yield '\n'.join(result_members(public))


def result_members(result: type) -> Iterator[str]:
    for name, member in vars(result).items():
        if name.startswith('_') or name == 'to_dict':
            continue
        if not isinstance(member, (property, cached_property)):
            arguments = (p.replace(annotation=p.empty) for p in parameters(member))
            name += f'({", ".join(map(str, arguments))})'
        yield f'- `{name}`: {" ".join(split_docstring(member)[0].split())}'


def page() -> str:
    blocks = [HEAD.strip()]
    for title, names in SECTIONS.items():
        blocks.append(f'## {title}')
        blocks += [block for name in names.split() for block in describe_name(name) if block]
    return '\n\n'.join(blocks) + '\n'


if __name__ == '__main__':
    PAGE.write_text(page(), 'utf-8')
