"""A diagnosis as plain text, for the log and the terminal."""

from __future__ import annotations

from ..results.run import Run
from . import tables
from .layout import list_warnings, paragraph, sections

_LONG_SKELETON, _WORST_SHOWN = 26, 12


def format_run(run: Run) -> str:
    diagnosis = run.diagnosis
    header = [
        f'OKS diagnosis: {tables.headline(run)}',
        list_warnings(run.findings),
        *(paragraph(text, f'{topic + ":":<9}') for topic, text in tables.facts(run).items()),
    ]
    count = len(diagnosis.evaluation.skeleton)
    shown, note = list(range(count)), tables.KEYPOINT_NOTE
    if count > _LONG_SKELETON:
        shown = tables.worst_keypoints(diagnosis)[:_WORST_SHOWN].tolist()
        note = f'The worst {_WORST_SHOWN} of {count} keypoints. {note}'
    categories = tables.slice_table(diagnosis, 'category')
    return sections(
        _lines(*header),
        tables.official_table(run),
        _lines(tables.error_table(diagnosis), paragraph(tables.error_note(diagnosis))),
        categories if len(categories.rows) > 1 else '',
        tables.group_table(run),
        _lines(tables.keypoint_table(diagnosis, shown), paragraph(note)),
        _lines(paragraph(tables.worst_slices(diagnosis)), paragraph(tables.verdict(diagnosis))),
    )


def _lines(*parts: object) -> str:
    return '\n'.join(str(part) for part in parts if part)
