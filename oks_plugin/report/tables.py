"""The tables of a diagnosis, with their numbers as text."""

from __future__ import annotations

from typing import Any, Iterable, Mapping

import numpy as np

from ..diagnosis.base import Diagnosis
from ..diagnosis.classes import CLASSES, to_shares
from ..diagnosis.definitions import CAUSES
from ..diagnosis.slices import Slice
from ..metrics.evaluation import UNDEFINED
from ..render.exports import as_rows
from ..render.layout import NOT_AVAILABLE, Table, number, percent, pixels, shorten
from . import columns as tables
from .content import ReportContent

SHARE_HEADERS = ('Good', 'Jitter', 'Invers.', 'Swap', 'Miss')


def shows_pixel_error(content: ReportContent) -> bool:
    return content.conventions.measures_pixels or content.diagnosis.cutoff is not None


def official_table(content: ReportContent) -> Table:
    cells = {
        key: pixels(value, '.2f')
        if key == 'EPE'
        else _official(value, '.2f' if key == 'NME' else '.1f')
        for key, value in content.official.items()
        if not key.startswith('AP_')
    }
    if shows_pixel_error(content) and not content.pixel_errors:
        cells['Px error'] = pixels(content.diagnosis.pixel_error(), '.2f')
    return Table(list(cells), [list(cells.values())], text_columns=())


def budget_table(diagnosis: Diagnosis) -> Table:
    """A cause that never occurs has no row, and where nothing is lost there is no table."""
    rows = []
    for row in as_rows(tables.budget_columns(diagnosis)):
        cause = row['cause']
        if (percent(row['loss']) == percent(0) and not row['count'] > 0) or not diagnosis.verdict:
            continue
        cells = [percent(row['loss']), '', '']
        if not np.isnan(row['count']):
            unit = CAUSES[cause].counted_in
            cells[1:] = f'{row["count"]:,}', unit if row['count'] == 1 else f'{unit}s'
        rows.append([cause, *cells, diagnosis.meaning(cause)])
    if rows:
        rows.append(['total', percent(1 - diagnosis.score), '', '', f'100 - {diagnosis.measure}'])
    return Table(['Cause', 'Loss', 'Count', '', 'Meaning'], rows, text_columns=(0, 3, 4))


def keypoint_table(diagnosis: Diagnosis, keypoints: Iterable[int]) -> Table:
    every = as_rows(tables.keypoint_columns(diagnosis))
    has_ks = 'mean_ks' in diagnosis.keypoint_figures
    rows = [
        [
            row['name'],
            percent(row['loss'], '.2f'),
            f'{sum(row[name] for name in CLASSES):,}',
            *share_cells(diagnosis, row),
            *([number(row['mean_ks'], '.2f')] if has_ks else []),
            pixels(row['median_error']),
        ]
        for row in (every[k] for k in keypoints)
    ]
    return Table(
        ['Keypoint', 'Loss', 'Count', *SHARE_HEADERS, *(['ks'] if has_ks else []), 'Px'], rows
    )


def group_table(diagnosis: Diagnosis) -> Table:
    rows = [
        [
            row['name'],
            percent(row['loss']),
            str(row['keypoints']),
            percent(row['score']),
            *share_cells(diagnosis, row),
        ]
        for row in as_rows(tables.group_columns(diagnosis))
    ]
    return Table(['Group', 'Loss', 'Keypoints', diagnosis.measure, *SHARE_HEADERS], rows)


def slice_table(content: ReportContent, slices: list[Slice]) -> Table:
    """The table holds the slices of one kind."""
    diagnosis, with_pixels = content.diagnosis, shows_pixel_error(content)
    rows = [
        [
            row['name'],
            percent(row['loss']),
            f'{row["count"]:,}',
            percent(row['score']),
            *share_cells(diagnosis, row),
            *([pixels(row['pixel_error'], '.2f')] if with_pixels else []),
        ]
        for row in as_rows(tables.slice_columns(diagnosis, slices))
    ]
    headers = [
        shorten(slices[0].kind).capitalize(),
        'Loss',
        'Count',
        diagnosis.measure,
        *SHARE_HEADERS,
    ]
    return Table([*headers, 'Px error'] if with_pixels else headers, rows)


def share_cells(diagnosis: Diagnosis, row: Mapping[str, Any]) -> list[str]:
    counts = np.array([row[name] for name in CLASSES])
    has_pairs = diagnosis.skeleton.mirror_pairs
    return [
        percent(share) if counts.any() and (has_pairs or name != 'inversion') else NOT_AVAILABLE
        for name, share in zip(CLASSES, to_shares(counts))
    ]


def _official(value: float, spec: str) -> str:
    return NOT_AVAILABLE if value == UNDEFINED else percent(value, spec)
