"""The JSON form of a diagnosis. Users store it, so keys may be added but never changed."""

from __future__ import annotations

from dataclasses import asdict
from typing import Any

import msgspec

from ..diagnosis.classes import CLASSES
from ..formats.files import to_json
from ..metrics.matching import THRESHOLDS
from ..results.run import Run

FORMAT_VERSION = 1


def document(**content: Any) -> dict[str, Any]:
    """Versioned content as plain JSON types, with None for what is undefined."""
    return msgspec.json.decode(to_json({'format_version': FORMAT_VERSION, **content}))


def run_document(run: Run) -> dict[str, Any]:
    diagnosis, evaluation = run.diagnosis, run.diagnosis.evaluation
    skeleton = evaluation.skeleton
    return document(
        metrics=run.metrics,
        counts=diagnosis.counts,
        instance_counts=diagnosis.instance_counts,
        placeholder_misses=diagnosis.placeholder_misses,
        thresholds=THRESHOLDS.round(2),
        baseline=diagnosis.baseline,
        alone=diagnosis.alone,
        cumulative=diagnosis.cumulative,
        remainder=diagnosis.remainder,
        interval={'AP': diagnosis.ap_interval, **diagnosis.share_intervals},
        keypoints=[
            dict(
                name=name,
                sigma=skeleton.sigmas[k],
                counts=dict(zip(CLASSES, diagnosis.classes.counts_by_keypoint[k])),
                mean_ks=diagnosis.mean_ks[k],
                median_error=diagnosis.median_error[k],
                gain=diagnosis.gains.by_keypoint[k],
            )
            for k, name in enumerate(skeleton.names)
        ],
        slices=[
            {**asdict(part), 'class_counts': dict(zip(CLASSES, part.class_counts))}
            for part in diagnosis.slices
        ],
        settings={**asdict(evaluation.protocol), **asdict(diagnosis.options)},
        findings=run.findings,
    )
