"""The JSON of a diagnosis. Users store it and read it by key, so keys stay as they are."""

from __future__ import annotations

from typing import Any

from ..diagnosis.base import Diagnosis
from ..diagnosis.classes import CLASSES
from ..diagnosis.paper.gains import Gains, ap_by_step
from ..diagnosis.slices import Slice
from ..inputs.origin import inputs_document
from ..metrics.matching import THRESHOLDS
from ..render.exports import as_rows
from ..render.result import document, resampling_document
from . import columns as tables
from .content import ReportContent
from .sentences import explanations_of


def report_document(content: ReportContent) -> dict[str, Any]:
    diagnosis, key = content.diagnosis, content.score_key
    keypoints, settings, of_ap = tables.keypoint_columns(diagnosis), diagnosis.settings, {}
    if gains := diagnosis.gains:
        keypoints['gain'] = gains.by_keypoint
        of_ap = _of_ap(diagnosis, gains)
    else:
        settings['scale'] = content.conventions.area
    return document(
        metrics=content.metrics,
        verdict=diagnosis.verdict,
        budget=diagnosis.budget,
        explanations=explanations_of(content),
        not_checked=[each._asdict() for each in content.not_checked],
        cfg_options=content.cfg_options,
        offset=offset_document(content),
        pixel_error=diagnosis.pixel_error(),
        pixel_errors=content.pixel_errors,
        counts=diagnosis.counts,
        interval={key: content.interval, **diagnosis.share_intervals},
        resampling=resampling_document(diagnosis.units),
        keypoints=list(map(_with_counts_nested, as_rows(keypoints))),
        groups=list(map(_with_counts_nested, as_rows(tables.group_columns(diagnosis)))),
        slices=[_slice(part, key) for part in diagnosis.slices],
        **of_ap,
        settings=settings,
        inputs=inputs_document(content.annotation_file, [content.origin]),
        findings=content.findings,
    )


def offset_document(content: ReportContent) -> dict[str, Any] | None:
    """The explanation that is a shift. Keys after `gain` appear only where they apply."""
    for each in content.conclusions:
        evidence, proof = each.hypothesis.evidence, each.proof
        if proof and each.hypothesis.finding == 'poses-shifted' and 'x' in evidence:
            offset: dict[str, Any] = dict(
                x=float(evidence['x']), y=float(evidence['y']), gain=proof.gain
            )
            if proof.measure != content.diagnosis.measure:
                offset['measure'] = proof.measure
            if evidence['grows_with_scale']:
                offset['grows_with_scale'] = True
            return offset
    return None


def _of_ap(diagnosis: Diagnosis, gains: Gains) -> dict[str, Any]:
    return dict(
        lost_at=diagnosis.lost_at,
        undetected_by_reason=diagnosis.undetected_by_reason,
        instance_counts=gains.instance_counts,
        placeholder_misses=diagnosis.placeholder_misses,
        thresholds=THRESHOLDS.round(2),
        baseline=gains.evaluation.baseline.curves.ap_by_threshold,
        alone=ap_by_step(gains.alone),
        cumulative=ap_by_step(gains.cumulative),
        remainder=gains.remainder,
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
