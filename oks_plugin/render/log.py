"""A diagnosis for the log and the terminal: the verdict first, and what was measured last."""

from __future__ import annotations

from itertools import groupby

import numpy as np

from ..diagnosis.slices import all_parts, field_names, measure_slices
from ..results.report_content import ReportContent
from . import sentences, tables
from .advice import advice_for
from .layout import Block, Paragraph, Summary, remarks_in, warnings_in

LONG_SKELETON, _ROWS_SHOWN = 26, 12


def summarise_report(content: ReportContent) -> Summary:
    diagnosis = content.diagnosis
    return [
        [
            f'{sentences.title(diagnosis)}: {sentences.headline(diagnosis)}',
            *warnings_in(content.findings),
            Paragraph(sentences.verdict(diagnosis)),
            *(
                Paragraph(advice_for(content, cause), cause.capitalize())
                for cause in diagnosis.verdict
            ),
            Paragraph(sentences.offset(diagnosis), 'Offset'),
        ],
        [tables.budget_table(diagnosis), Paragraph(sentences.lost_at(diagnosis))],
        [tables.official_table(content) if len(content.official) > 1 else ''],
        *_slices(content),
        [tables.group_table(diagnosis)],
        _keypoints(content),
        [
            *(Paragraph(text, topic) for topic, text in sentences.facts(content).items()),
            *remarks_in(content.findings),
        ],
    ]


def _keypoints(content: ReportContent) -> list[Block]:
    diagnosis = content.diagnosis
    count = len(diagnosis.skeleton)
    ks = 'mean ks, ' if 'mean_ks' in diagnosis.keypoint_figures else ''
    shown = np.arange(count)
    note = f'Points lost, classes in %, {ks}and median error in pixels.'
    if count > LONG_SKELETON:
        shown = np.argsort(-diagnosis.keypoint_losses, kind='stable')[:_ROWS_SHOWN]
        note = f'The worst {_ROWS_SHOWN} of {count} keypoints. {note}'
    return [tables.keypoint_table(diagnosis, shown), Paragraph(note)]


def _slices(content: ReportContent) -> Summary:
    """By category if there are several, and by the user's fields."""
    annotations = content.diagnosis.annotations
    kinds = field_names(annotations)
    if len(np.unique(annotations.category[~annotations.ignored])) > 1:
        kinds = [*kinds, 'category']
    parts = [part for part in all_parts(annotations) if part.kind in kinds] if kinds else []
    summary: Summary = []
    for _, of_kind in groupby(measure_slices(content.diagnosis, parts), lambda part: part.kind):
        slices, note = [part for part in of_kind if part.count], ''
        if len(slices) > _ROWS_SHOWN:
            note = f'The worst {_ROWS_SHOWN} of {len(slices):,}. The JSON and the page have all.'
            slices = sorted(slices, key=lambda part: part.score)[:_ROWS_SHOWN]
        summary.append([tables.slice_table(content, slices), note])
    return summary
