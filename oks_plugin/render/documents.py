"""The JSON form of a diagnosis. Users store it, so keys may be added but never changed."""

from __future__ import annotations

from dataclasses import asdict
from typing import Any

import msgspec

from ..diagnosis.base import Diagnosis
from ..diagnosis.classes import CLASSES
from ..diagnosis.gains import ap_by_step
from ..diagnosis.oks import OKSDiagnosis
from ..diagnosis.pck import PCKDiagnosis
from ..diagnosis.slices import Slice
from ..formats.files import FORMAT_VERSION, to_json
from ..metrics.matching import THRESHOLDS
from ..model.units import Units
from ..results import tables
from ..results.run import Run
from .tables import rows_of


def document(**content: Any) -> dict[str, Any]:
    """Versioned content as plain JSON types, with None for what is undefined."""
    return msgspec.json.decode(to_json({'format_version': FORMAT_VERSION, **content}))


def resampling_document(units: Units) -> dict[str, Any]:
    blocks = dict(blocks=True) if units.are_blocks else {}
    return dict(by=units.by, units=len(units), **blocks)


def run_document(run: Run) -> dict[str, Any]:
    diagnosis, key = run.diagnosis, run.score_key
    keypoints, own = tables.keypoint_table(diagnosis), {}
    if isinstance(diagnosis, OKSDiagnosis):
        keypoints['gain'] = diagnosis.gains.by_keypoint
        own = _of_oks(diagnosis)
    elif isinstance(diagnosis, PCKDiagnosis):
        pck = diagnosis.pck
        own = dict(
            settings=dict(threshold=pck.threshold, scale=run.conventions.area, pooled=pck.pooled)
        )
    return document(
        metrics=run.metrics,
        verdict=diagnosis.verdict,
        budget=diagnosis.budget,
        offset=_offset(diagnosis),
        pixel_error=diagnosis.pixel_error(),
        counts=diagnosis.counts,
        interval={key: diagnosis.interval, **diagnosis.share_intervals},
        resampling=resampling_document(diagnosis.units),
        keypoints=list(map(_with_counts_nested, rows_of(keypoints))),
        groups=list(map(_with_counts_nested, rows_of(tables.group_table(diagnosis)))),
        slices=[_slice(part, key) for part in diagnosis.slices],
        **own,
        findings=run.findings,
    )


def _offset(diagnosis: Diagnosis) -> dict[str, Any] | None:
    """`measure` and `grows_with_scale` are there only where they tell something."""
    if diagnosis.offset is None:
        return None
    offset = diagnosis.offset
    content: dict[str, Any] = dict(x=offset.x, y=offset.y, gain=offset.gain)
    if offset.measure != diagnosis.measure:
        content.update(measure=offset.measure)
    if offset.grows_with_scale:
        content.update(grows_with_scale=True)
    return content


def _of_oks(diagnosis: OKSDiagnosis) -> dict[str, Any]:
    gains = diagnosis.gains
    return dict(
        lost_at=diagnosis.lost_at,
        instance_counts=diagnosis.instance_counts,
        placeholder_misses=diagnosis.placeholder_misses,
        thresholds=THRESHOLDS.round(2),
        baseline=diagnosis.evaluation.baseline.curves.ap_by_threshold,
        alone=ap_by_step(gains.alone),
        cumulative=ap_by_step(gains.cumulative),
        remainder=gains.remainder,
        settings={**asdict(diagnosis.evaluation.protocol), **asdict(diagnosis.rules)},
    )


def _with_counts_nested(row: dict[str, Any]) -> dict[str, Any]:
    rest = {column: cell for column, cell in row.items() if column not in CLASSES}
    return {**rest, 'counts': {name: row[name] for name in CLASSES}}


def _slice(part: Slice, key: str) -> dict[str, Any]:
    scores = dict(ap=part.score, ar=part.recall) if key == 'AP' else dict(pck=part.score)
    return dict(
        kind=part.kind,
        name=part.name,
        count=part.count,
        **scores,
        pixel_error=part.pixel_error,
        class_counts=dict(zip(CLASSES, part.class_counts)),
        losses=part.losses,
    )
