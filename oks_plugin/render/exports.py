"""Tables for other programs: CSV, Markdown and LaTeX. Users' text stays text in each."""

from __future__ import annotations

import csv
import io
import re
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Callable, Collection, Mapping

from ..formats.files import FilePath
from ..structures.file_names import without_home
from ..structures.findings import InputError
from .layout import Table

_LATEX = {
    **{char: f'\\{char}' for char in '&%$#_{}'},
    **{char: f'{{{char}}}' for char in '[]*'},  # After a row's end, these would be its arguments.
    '\\': r'\textbackslash{}',
    '~': r'\textasciitilde{}',
    '^': r'\textasciicircum{}',
    '<': r'\textless{}',
    '>': r'\textgreater{}',
    '|': r'\textbar{}',
    '±': r'$\pm$',
}
_MAY_BE_PATHS = ('image_id', 'file_name', 'annotation_id')


@dataclass(frozen=True)
class Export:
    """An export is one table, as `columns` of numbers for CSV and as text for a paper."""

    columns: Mapping[str, Any]
    table: Table
    bold: Collection[tuple[int, int]] = ()
    note: str = ''

    def cells(self, escape: Callable[[str], str], emphasis: str) -> Table:
        def cell(text: str, place: tuple[int, int]) -> str:
            text = escape(' '.join(text.split()))
            return emphasis % text if place in self.bold else text

        rows = [
            [cell(text, (r, c)) for c, text in enumerate(row)]
            for r, row in enumerate(self.table.rows)
        ]
        return replace(self.table, headers=list(map(escape, self.table.headers)), rows=rows)


def as_csv(columns: Mapping[str, Any]) -> str:
    text = io.StringIO()
    text.write('\ufeff')  # Without the byte order mark, Excel misreads names that are not ASCII.
    writer = csv.writer(text)
    writer.writerow(columns)
    writer.writerows(map(_as_text, row) for row in zip(*without_folders(columns).values()))
    return text.getvalue()


def _as_text(cell: Any) -> Any:
    """A leading apostrophe keeps a spreadsheet from running a user's text as a formula."""
    risky = isinstance(cell, str) and cell.lstrip(' ').startswith(tuple('=+-@\t\r\n'))
    return f"'{cell}" if risky else None if cell != cell else cell


def _as_markdown(export: Export) -> str:
    table = export.cells(lambda text: re.sub(r'([\\`*_\[\]<>|&~$])', r'\\\1', text), '**%s**')
    return f'{table.tabulated(table.rows, "pipe")}\n\n{export.note}\n'


def _as_latex(export: Export) -> str:
    def escape(text: str) -> str:
        escaped = text.translate(str.maketrans(_LATEX))
        return re.sub(r'(?:^|(?<=[ (]))-(?=\d+\.\d)', '$-$', escaped)  # A hyphen is no minus.

    table = export.cells(escape, r'\textbf{%s}')
    columns = ''.join('l' if i in table.text_columns else 'r' for i in range(len(table.headers)))
    header, *body = (' & '.join(row) + r' \\' for row in [table.headers, *table.rows])
    lines = [r'% Needs \usepackage{booktabs}. ' + export.note, rf'\begin{{tabular}}{{{columns}}}']
    return '\n'.join(
        [*lines, r'\toprule', header, r'\midrule', *body, r'\bottomrule', '\\end{tabular}\n']
    )


_BY_SUFFIX: dict[str, Callable[[Export], str]] = {
    '.tex': _as_latex,
    '.md': _as_markdown,
    '.csv': lambda export: as_csv(export.columns),
}


def require_table_suffix(path: FilePath) -> None:
    if Path(path).suffix.lower() not in _BY_SUFFIX:
        raise InputError(f'The name of a table must end in .tex, .md or .csv, unlike {path}.')


def exporter_for(path: FilePath) -> Callable[[Export], str]:
    require_table_suffix(path)
    return _BY_SUFFIX[Path(path).suffix.lower()]


def as_rows(columns: Mapping[str, Any]) -> list[dict[str, Any]]:
    return [dict(zip(columns, row)) for row in zip(*columns.values())]


def without_folders(columns: Mapping[str, Any]) -> dict[str, Any]:
    """Cut down the ids and names that are absolute paths, for a file that is shared."""
    return {n: without_home(cells) if n in _MAY_BE_PATHS else cells for n, cells in columns.items()}
