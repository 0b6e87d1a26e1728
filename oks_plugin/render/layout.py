"""Tables and paragraphs, and how they and numbers look as plain text and in a notebook."""

from __future__ import annotations

import html
import math
import re
import textwrap
from dataclasses import dataclass, replace
from typing import Iterable, List, Sequence, Union

from ..structures.findings import Finding, format_count
from ..structures.units import VIDEO_FIELDS, Units

WIDTH = 100
NOT_AVAILABLE = 'n/a'
_NAME_WIDTH = 20
_CONTROLS = re.compile('[\x00-\x09\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]')
# These notes tell what the headline is of, and so stand with the warnings.
_NOTES_ON_TOP = (
    'ultralytics-map',
    'test-frames',
    'split-unknown',
    'videos-left-out',
    'boxes-labelled',
)
# Other notes describe the data, and are left to `check` and the page.
_NOTES_SHOWN = (
    'convention',
    'sigmas-default',
    'flip-pairs',
    'one-video',
    'images-uncovered',
    'categories-small',
)


@dataclass(frozen=True)
class Table:
    """Cells as text. The columns in `text_columns` hold words, and the rest numbers."""

    headers: Sequence[str]
    rows: Sequence[Sequence[str]]
    text_columns: Sequence[int] = (0,)
    is_ruled: bool = True
    name_width: int = _NAME_WIDTH

    def __bool__(self) -> bool:
        return bool(self.rows)

    def __str__(self) -> str:
        is_named = 0 in self.text_columns
        rows = (
            [[shorten(row[0], self.name_width), *row[1:]] for row in self.rows]
            if is_named
            else self.rows
        )
        return self.tabulated(rows, 'simple' if self.is_ruled else 'plain')

    def with_names_filling_the_line(self) -> Table:
        spare = WIDTH - max(map(len, str(self).splitlines())) if self.rows else 0
        return replace(self, name_width=self.name_width + max(spare, 0))

    def tabulated(self, rows: Sequence[Sequence[str]], style: str) -> str:
        from tabulate import tabulate  # It would add a tenth to the time that `--help` takes.

        align = ['left' if i in self.text_columns else 'right' for i in range(len(self.headers))]
        return tabulate(rows, self.headers, style, colalign=align, disable_numparse=True)


@dataclass(frozen=True)
class Paragraph:
    """Text that is wrapped, and hangs from its label."""

    text: str
    label: str = ''

    def __bool__(self) -> bool:
        return bool(self.text)

    def __str__(self) -> str:
        first = f'{self.label + ":":<8} ' if self.label else ''
        return textwrap.fill(
            self.text,
            WIDTH,
            initial_indent=first,
            subsequent_indent=' ' * len(first),
            break_on_hyphens=False,
        )


# Sections, each of blocks. A plain string keeps its lines, and empty blocks are left out.
Block = Union[Table, Paragraph, str]
Summary = List[Sequence[Block]]


def as_text(summary: Summary) -> str:
    sections = ('\n'.join(str(block) for block in section if block) for section in summary)
    return printable('\n\n'.join(filter(None, sections)))


def printable(text: str) -> str:
    """Spell out control characters, by which a name in a file could command a terminal."""
    return _CONTROLS.sub(lambda found: ascii(found[0])[1:-1], text)


def as_html(summary: Summary) -> str:
    def render(block: Block) -> str:
        if isinstance(block, Table):
            return block.tabulated(block.rows, 'html')
        if isinstance(block, str):
            return f'<pre>{html.escape(block)}</pre>'
        label = f'<b>{html.escape(block.label)}:</b> ' if block.label else ''
        return f'<p>{label}{html.escape(block.text)}</p>'

    return '\n'.join(render(block) for section in summary for block in section if block)


def number(value: float, spec: str = '.1f') -> str:
    return NOT_AVAILABLE if math.isnan(value) else format(value, spec)


def pixels(value: float, spec: str = '.1f') -> str:
    return number(value, spec if value < 1e4 else '.0e')


def percent(value: float, spec: str = '.1f') -> str:
    """AP or a share on the scale of 0 to 100."""
    text = number(100 * value, spec)
    return number(0, spec) if text == number(-0.0, spec) else text


def signed_percent(value: float) -> str:
    return percent(value, '+.1f')


def percent_range(low: float, high: float, spec: str = '.1f') -> str:
    return NOT_AVAILABLE if math.isnan(low) else f'{percent(low, spec)} to {percent(high, spec)}'


def listed(words: Sequence[str]) -> str:
    return ' and '.join(filter(None, [', '.join(words[:-1]), *words[-1:]]))


def all_findings(findings: Iterable[Finding]) -> list[Paragraph]:
    """The gravest first."""
    ordered = sorted(findings, key=lambda each: ('error', 'warning', 'note').index(each.level))
    return [Paragraph(each.message, each.level.capitalize()) for each in ordered]


def is_on_top(finding: Finding) -> bool:
    return finding.level != 'note' or finding.code in _NOTES_ON_TOP


def warnings_in(findings: Iterable[Finding]) -> list[Paragraph]:
    return all_findings(filter(is_on_top, findings))


def remarks_in(findings: Iterable[Finding]) -> list[Paragraph]:
    return all_findings(f for f in findings if f.level == 'note' and f.code in _NOTES_SHOWN)


def shorten(name: str, width: int = _NAME_WIDTH) -> str:
    # Long names tend to differ at their ends, so it is the middle that goes.
    name = ' '.join(name.split())
    start = (width - 2) // 2
    return name if len(name) <= width else f'{name[:start]}...{name[start + 3 - width :]}'


def name_units(units: Units) -> str:
    """The result reads like '4 videos'."""
    if units.are_blocks:
        return f'{format_count(len(units), "block")} of consecutive frames'
    if units.by == 'image' or units.by in VIDEO_FIELDS:
        return format_count(len(units), 'image' if units.by == 'image' else 'video')
    return f'{format_count(len(units), "value")} of {shorten(units.by)}'


def interval_scope(units: Units) -> str:
    """What follows an interval: nothing for single images, which is what readers assume."""
    if units.are_blocks:
        return f', for this {"video" if units.by in VIDEO_FIELDS else shorten(units.by)} alone'
    return '' if units.by == 'image' else f', over {name_units(units)}'
