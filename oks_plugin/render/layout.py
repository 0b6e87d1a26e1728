"""Tables of ready-made cells, and how numbers and paragraphs look as plain text."""

from __future__ import annotations

import math
import textwrap
from dataclasses import dataclass
from typing import Iterable, Sequence

from tabulate import tabulate

from ..model.findings import Finding

WIDTH = 100
NOT_AVAILABLE = 'n/a'
_NAME_WIDTH = 20


@dataclass(frozen=True)
class Table:
    """Cells as text. The first `text_columns` hold words, and the rest numbers."""

    headers: Sequence[str]
    rows: Sequence[Sequence[str]]
    text_columns: int = 1

    def __str__(self) -> str:
        if not self.rows:
            return ''
        rows = (
            [[shorten(row[0]), *row[1:]] for row in self.rows] if self.text_columns else self.rows
        )
        align = ['left' if i < self.text_columns else 'right' for i in range(len(self.headers))]
        return tabulate(rows, self.headers, colalign=align, disable_numparse=True)


def number(value: float, spec: str = '.1f') -> str:
    return NOT_AVAILABLE if math.isnan(value) else format(value, spec)


def points(value: float, spec: str = '.1f') -> str:
    """AP or a share on the scale of 0 to 100."""
    text = number(100 * value, spec)
    return number(0, spec) if text == number(-0.0, spec) else text


def gain(value: float) -> str:
    return points(value, '+.1f')


def span(low: float, high: float, spec: str = '.1f') -> str:
    return f'{points(low, spec)} to {points(high, spec)}'


def paragraph(text: str, label: str = '') -> str:
    """Wrapped text that hangs from its label."""
    indent = ' ' * len(label)
    return textwrap.fill(
        text, WIDTH, initial_indent=label, subsequent_indent=indent, break_on_hyphens=False
    )


def list_findings(findings: Iterable[Finding]) -> str:
    """The gravest first."""
    ordered = sorted(
        findings, key=lambda finding: ('error', 'warning', 'note').index(finding.level)
    )
    return '\n'.join(paragraph(f.message, f'{f.level.capitalize() + ":":<9}') for f in ordered)


def list_warnings(findings: Iterable[Finding]) -> str:
    return list_findings(finding for finding in findings if finding.level != 'note')


def sections(*parts: object) -> str:
    return '\n\n'.join(text for text in map(str, parts) if text)


def shorten(name: str) -> str:
    # Long names tend to differ at their ends, so it is the middle that goes.
    name = ' '.join(name.split())
    return name if len(name) <= _NAME_WIDTH else f'{name[:9]}...{name[12 - _NAME_WIDTH :]}'
