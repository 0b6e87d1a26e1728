"""Tables whose cells lead to their cases."""

from __future__ import annotations

from itertools import groupby
from typing import Any, Sequence

from ...diagnosis.base import Diagnosis
from ...diagnosis.classes import CLASSES
from ...diagnosis.definitions import POINT_CAUSES
from ...diagnosis.paper.gains import STEPS, Gains, ap_by_step
from ...render.layout import Table, percent, signed_percent
from ...render.pages import LinkedTable, link
from .. import tables
from ..content import ReportContent

_CAUSE_OF_CLASS = {name: cause for cause, name in POINT_CAUSES.items()}


def keypoints(diagnosis: Diagnosis) -> LinkedTable:
    every = range(len(diagnosis.skeleton))
    selections = [dict(keypoint=k) for k in every]
    return _by_class(
        tables.keypoint_table(diagnosis, every),
        selections,
        diagnosis.classes.counts_by_keypoint,
        first_share=3,
    )


def groups(diagnosis: Diagnosis) -> LinkedTable:
    counts = [
        diagnosis.classes.counts_by_keypoint[k].sum(axis=0) for k in diagnosis.groups.values()
    ]
    return _by_class(
        tables.group_table(diagnosis),
        [dict(group=name) for name in diagnosis.groups],
        counts,
        first_share=4,
    )


def slices(content: ReportContent) -> dict[str, LinkedTable]:
    """Slices that hold something are listed by kind, unless a kind has only one."""
    found = {}
    for kind, of_kind in groupby(content.diagnosis.slices, lambda part: part.kind):
        parts = [part for part in of_kind if part.count]
        if len(parts) > 1:
            # The page has no cases of the rows beside, which come last.
            own = [part for part in parts if part not in content.diagnosis.slices_beside]
            selections = [dict(by=kind, slice=part.name) for part in own]
            found[kind] = _by_class(
                tables.slice_table(content, parts),
                selections,
                [p.class_counts for p in parts],
                first_share=4,
            )
    return found


def paper_gains(gains: Gains) -> LinkedTable:
    alone = gains.gain_alone
    after = ap_by_step(gains.cumulative)
    rows = [[step, signed_percent(alone[step]), percent(after[step].mean())] for step in STEPS]
    return LinkedTable(Table(['Correction', 'AP gain alone', 'AP after it and those above'], rows))


def _by_class(
    table: Table, selections: Sequence[dict[str, Any]], counts: Any, first_share: int
) -> LinkedTable:
    """`first_share` is the column at which the shares of the classes begin."""
    links = {(row, 0): link(**each) for row, each in enumerate(selections)}
    cells = {}
    for row, selection in enumerate(selections):
        for column, (name, count) in enumerate(zip(CLASSES, counts[row]), first_share):
            if count:
                links[row, column] = link(cause=_CAUSE_OF_CLASS[name], **selection)
                cells[row, column] = int(count)
    return LinkedTable(table, links, cells)
