"""A diagnosis for the log and the terminal: the verdict first, and what was measured last."""

from __future__ import annotations

from dataclasses import replace
from itertools import groupby

import numpy as np

from ..diagnosis.slices import all_parts, field_names, measure_slices
from ..render.commands import as_keywords, cfg_options_line, command_line
from ..render.explanations import label_of
from ..render.layout import Block, Paragraph, Summary, Table, remarks_in, warnings_in
from . import pixels, sentences, tables
from .content import ReportContent
from .sentences import MOST_SHOWN, explanations_of, other_findings

LONG_SKELETON, _ROWS_SHOWN = 26, 12


def summarise_report(content: ReportContent) -> Summary:
    diagnosis = content.diagnosis
    return [
        [
            Paragraph(pixels.headline(content)),
            Paragraph(f'{sentences.title(diagnosis)}: {sentences.headline(content)}'),
            *warnings_in(other_findings(content)),
            Paragraph(pixels.left_out(content), 'Points'),
            Paragraph(sentences.verdict(content)),
            *_explanations(content),
            Paragraph(sentences.checked(content), 'Checked'),
        ],
        [tables.budget_table(diagnosis), Paragraph(sentences.lost_at(diagnosis))],
        [_compact(tables.official_table(content)) if len(content.official) > 1 else ''],
        *_slices(content),
        [_compact(tables.group_table(diagnosis))],
        _keypoints(content),
        [
            *(Paragraph(text, topic) for topic, text in sentences.facts(content).items()),
            *remarks_in(other_findings(content)),
        ],
    ]


def _explanations(content: ReportContent) -> list[Block]:
    """The first few, and then what there is to paste. That is never wrapped."""
    in_words = explanations_of(content, with_commands=content.files is None)
    blocks: list[Block] = [
        Paragraph(f'{words.message} {words.fix}'.strip(), label_of(each))
        for each, words in zip(content.conclusions[:MOST_SHOWN], in_words)
    ]
    if content.cfg_options:
        blocks.append(f'Try:     {cfg_options_line(content.cfg_options)}')
    if content.settings:
        blocks.append(f'Try:     {as_keywords(content.settings)}')
    commands = dict.fromkeys(each.hypothesis.command for each in content.conclusions[:MOST_SHOWN])
    if (files := content.files) and not content.has_fault:
        blocks += [f'Run:     {command_line(each, files)}' for each in commands if each]
    return blocks


def _compact(table: Table) -> Table:
    """Only the budget has a rule under its headers, which leaves more lines for explanations."""
    return replace(table, is_ruled=False)


def _keypoints(content: ReportContent) -> list[Block]:
    diagnosis = content.diagnosis
    count = len(diagnosis.skeleton)
    ks = 'mean ks, ' if 'mean_ks' in diagnosis.keypoint_figures else ''
    shown = np.arange(count)
    note = f'{diagnosis.measure} lost, classes in %, {ks}and median error in pixels.'
    if count > LONG_SKELETON:
        shown = np.argsort(-diagnosis.keypoint_losses, kind='stable')[:_ROWS_SHOWN]
        note = f'The worst {_ROWS_SHOWN} of {count} keypoints. {note}'
    return [_compact(tables.keypoint_table(diagnosis, shown)), Paragraph(note)]


def _slices(content: ReportContent) -> Summary:
    """The log slices by category if there are several, and by the user's fields."""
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
        summary.append([_compact(tables.slice_table(content, slices)), note])
    return summary
