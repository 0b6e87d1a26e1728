"""The runs that `compare` takes beside files for AP: poses for PCK, reports, and their folders."""

from __future__ import annotations

from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Mapping, NamedTuple, Optional, Sequence

import numpy as np

from ...diagnosis.base import Diagnosis
from ...diagnosis.classes import CLASSES, UNLABELLED
from ...diagnosis.pck import PCKDiagnosis, StoredPCK
from ...formats import matrices
from ...formats.files import source_name
from ...formats.reports import SCORE_KEYS, StoredRun, read_run
from ...report.content import ReportContent
from ...structures.annotations import Annotations
from ...structures.arrays import KeypointNames, as_points
from ...structures.findings import Finding, InputError, option
from ...structures.instances import Catalogue, positions, tabulate_ids
from ...structures.options import Options, Positive
from ...structures.units import Units
from ..diagnose_pck import PCKOptions, content_of_pck
from .differences import Run

_SAME_LABELS = 'Compare runs on the same labels, in the same order and under the same settings.'


@dataclass(frozen=True)
class RadiusOptions(Options):
    threshold: Optional[Positive] = None
    keypoint_names: Optional[KeypointNames] = None


class Measured(NamedTuple):
    """This is one measured run. `key` names its score among the `metrics`."""

    run: Run
    key: str
    metrics: dict[str, float]
    findings: Sequence[Finding] = ()
    rule: str = ''

    @classmethod
    def of(cls, content: ReportContent) -> Measured:
        rule = _radius({**content.diagnosis.settings, 'scale': content.conventions.area})
        return cls(content.diagnosis, content.score_key, content.metrics, content.findings, rule)


def _radius(settings: Mapping[str, Any]) -> str:
    threshold = settings.get('threshold')
    return f'{threshold:g} x {settings.get("scale", "the scale")}' if threshold else ''


def of_arrays(
    labels: Any, poses: Sequence[Any], scale: Any, radius: RadiusOptions, resample_by: str
) -> list[Measured]:
    stored = matrices.read_labels(labels)
    scale = stored.scale if scale is None else matrices.read_array(scale)
    threshold = radius.threshold or stored.threshold
    if scale is None or threshold is None:
        raise InputError(
            f'Labels in an array are compared by PCK, which needs {option("threshold")} and '
            f'{option("scale")}: a keypoint is correct within their product, in pixels.'
        )
    points = as_points('annotations', stored.points)[..., :2]
    scale = np.full(len(points), scale) if isinstance(scale, (int, float)) else scale
    options = PCKOptions(threshold, radius.keypoint_names or stored.names, resample_by=resample_by)
    measured = []
    for each in poses:
        try:
            predicted = as_points('predictions', matrices.read_array(each))[..., :2]
            content = content_of_pck(points, predicted, scale, options)
        except InputError as error:
            raise InputError(f'{source_name(each, "An array")}: {error}') from error
        if scale is stored.scale:
            content.diagnosis.measure = 'PCKh'
            content = replace(
                content, conventions=replace(content.conventions, area='the head size')
            )
        measured.append(Measured.of(content))
    return measured


def of_reports(contents: Sequence[ReportContent]) -> list[Measured]:
    first, *others = (_labels_and_rules(each.diagnosis) for each in contents)
    for other in others:
        if differing := [name for name in first if not _are_equal(first[name], other.get(name))]:
            raise InputError(f'The reports differ in their {differing[0]}. {_SAME_LABELS}')
    return list(map(Measured.of, contents))


def of_folders(folders: Sequence[Path]) -> list[Measured]:
    runs = list(map(read_run, folders))
    labels = [_classes(run) for run in runs]
    first, ids = runs[0], runs[0].instances['annotation_id']
    for folder, run, label in zip(folders, runs, labels):
        is_alike = run.instances['annotation_id'] == ids and run.settings == first.settings
        if not (is_alike and np.array_equal(label == UNLABELLED, labels[0] == UNLABELLED)):
            raise InputError(f'{folder} is not of the samples of {folders[0]}. {_SAME_LABELS}')
    keys = [key for key in SCORE_KEYS if all({key, 'loss_miss'} <= set(r.metrics) for r in runs)]
    if not keys:
        raise InputError(f'{folders[0]} and the others hold no score in common. {_SAME_LABELS}')

    image_ids, image = tabulate_ids(first.instances['image_id'])
    names = dict(zip(first.instances['image_id'], first.instances['file_name']))
    catalogue = Catalogue.of_images(image_ids, [names[each] for each in image_ids])
    counted = np.where(labels[0] == UNLABELLED, np.nan, 0)[..., None].repeat(2, axis=2)
    by = 'none' if first.resampling.get('by') == 'image' else 'auto'
    units, findings = Units.choose(Annotations.build(catalogue, image, counted), by), []
    if first.resampling.get('units', len(units)) != len(units):
        message = (
            f'The runs drew their intervals by {first.resampling.get("by")!r}, which their folders '
            'do not hold. These intervals may be too narrow.'
        )
        findings.append(Finding('warning', 'units-unknown', message))
    pooled = bool(first.settings.get('pooled'))
    return [
        Measured(
            StoredPCK(keys[0], label, image, pooled, units),
            keys[0],
            run.metrics,
            findings,
            _radius(run.settings),
        )
        for run, label in zip(runs, labels)
    ]


def _classes(run: StoredRun) -> np.ndarray:
    """(samples, K), from the initials in the CSV."""
    rows = run.instances['classes']
    width = max(map(len, rows), default=0)
    if not width:
        raise InputError("A run's instances.csv has no `classes`. Test it again.")
    label = positions(''.join(row.ljust(width, '.') for row in rows), [c[0] for c in CLASSES])
    return np.where(label < 0, UNLABELLED, label).reshape(len(rows), width)


def _labels_and_rules(diagnosis: Diagnosis) -> dict[str, Any]:
    labels = diagnosis.annotations
    return {
        'measure': diagnosis.measure,
        'labels': np.c_[labels.image, labels.x, labels.y, labels.labelled, labels.area],
        'sigmas': diagnosis.skeleton.sigmas.astype(np.float32),
        'scales': diagnosis.pck.scale if isinstance(diagnosis, PCKDiagnosis) else None,
        '`resample_by`': diagnosis.units.unit,
        **{f'`{name}`': value for name, value in diagnosis.settings.items() if name != 'cutoff'},
    }


def _are_equal(a: Any, b: Any) -> bool:
    if isinstance(a, np.ndarray) and isinstance(b, np.ndarray):
        return np.array_equal(a, b, equal_nan=True)
    return type(a) is type(b) and a == b
