"""A comparison of two models as tables, text and JSON."""

from __future__ import annotations

from typing import Any, Iterable

import numpy as np

from ..diagnosis.comparison import Comparison, Difference
from ..model.findings import some
from .documents import document
from .layout import NOT_AVAILABLE, Table, gain, paragraph, points, sections, span

NOTE = (
    'All figures are on a scale of 100. Classes are shares of keypoints, and gains are the AP that '
    'an error costs. Shares and ks cover the instances that each model finds. About one interval '
    'in twenty excludes 0 by chance.'
)
_KEYPOINTS_SHOWN = 26


def verdict(comparison: Comparison) -> str:
    ap = comparison.overall['AP']
    figures = f'{gain(ap.delta)} AP, 95% interval {span(ap.low, ap.high, "+.1f")}'
    if not ap.is_clear:
        return f'The difference is within noise ({figures}): these images cannot tell A from B.'
    return f'B is {"better" if ap.low > 0 else "worse"} than A ({figures}).'


def changes(comparison: Comparison) -> str:
    ids = comparison.a.evaluation.annotations.ids
    fixed, broken = (
        f'{len(rows):,}' + (f' (annotation ids {some(ids[rows].tolist())})' if len(rows) else '')
        for rows in (comparison.fixed, comparison.broken)
    )
    return f'Instances at OKS 0.75: B fixed {fixed} and has broken {broken}.'


def overall_table(comparison: Comparison) -> Table:
    return _table('Figure', comparison.overall.items())


def keypoint_table(comparison: Comparison, limit: int | None = None) -> Table:
    """In the skeleton's order, or if there are more than `limit`, the largest changes."""
    named = list(zip(comparison.a.evaluation.skeleton.names, comparison.keypoints))
    if limit and len(named) > limit:
        named = sorted(named, key=lambda item: -np.nan_to_num(abs(item[1].delta)))[:limit]
    return _table('Mean ks of keypoint', named)


def format_comparison(comparison: Comparison, names: tuple[str, str]) -> str:
    return sections(
        f'A: {names[0]}\nB: {names[1]}',
        overall_table(comparison),
        keypoint_table(comparison, _KEYPOINTS_SHOWN),
        paragraph(NOTE),
        f'{paragraph(changes(comparison))}\n{paragraph(verdict(comparison))}',
    )


def comparison_document(comparison: Comparison) -> dict[str, Any]:
    evaluation = comparison.a.evaluation
    keypoints = zip(evaluation.skeleton.names, comparison.keypoints)
    figures = {**comparison.overall, **{f'ks_{name}': each for name, each in keypoints}}
    figures = {key: each for key, each in figures.items() if not np.isnan(each.delta)}
    return document(
        a={key: each.a for key, each in figures.items()},
        b={key: each.b for key, each in figures.items()},
        delta={key: each.delta for key, each in figures.items()},
        interval={key: [each.low, each.high] for key, each in figures.items()},
        fixed=evaluation.annotations.ids[comparison.fixed],
        broken=evaluation.annotations.ids[comparison.broken],
    )


def _table(subject: str, differences: Iterable[tuple[str, Difference]]) -> Table:
    rows = []
    for name, each in differences:
        reading = ('higher' if each.low > 0 else 'lower') if each.is_clear else 'within noise'
        judged = (
            [NOT_AVAILABLE] * 2
            if np.isnan(each.delta)
            else [span(each.low, each.high, '+.1f'), reading]
        )
        rows.append([name, points(each.a), points(each.b), gain(each.delta), *judged])
    return Table([subject, 'A', 'B', 'B - A', '95% interval', 'B is'], rows)
