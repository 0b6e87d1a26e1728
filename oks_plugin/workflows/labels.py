"""From a file's labels to the ground truth, for the commands and the metric alike."""

from __future__ import annotations

from dataclasses import replace
from typing import Mapping

import numpy as np

from ..checks import skeleton as skeleton_checks
from ..checks.annotations import AnnotationChecks
from ..formats.reading import Reading
from ..model import geometry
from ..model.annotations import Annotations
from ..model.findings import Finding, InputError, some
from ..model.limits import MAX_SLICES
from ..model.skeleton import Skeleton
from ..model.sources import GroundTruth, LabelFile, Stated


def check_labels(
    file: LabelFile, reading: Reading, image_fields: Mapping[str, np.ndarray] | None = None
) -> LabelFile:
    """The file with the areas, category and fields that were asked for, and with its findings."""
    truth, catalogue = file.annotations, file.annotations.catalogue
    chosen = reading.chosen_category(catalogue.category_ids, catalogue.category_names)
    if chosen is not None and file.stated is None:
        truth = truth.take(truth.category == list(catalogue.category_ids).index(chosen))
        file = replace(file, left_out=[each for each in catalogue.category_ids if each != chosen])
    if truth.ignored.all():
        raise InputError(
            f'{file.name} has no annotation with a labelled keypoint (v > 0) that is not a crowd, '
            'so AP is undefined. Use the file with the labels, and check that v is 1 or 2 in it.'
        )
    if not reading.use_area:
        truth = replace(
            truth, area=(geometry.area_of_boxes(truth.box) * geometry.AREA_PER_BOX).clip(0)
        )
    truth = _with_fields(truth, file, reading.slice_fields, image_fields or {})
    protocol = reading.protocol(file.conventions.max_dets)
    checks = AnnotationChecks(
        truth, file.stated or Stated.consistent_with(truth), protocol, file.conventions
    )
    return replace(file, annotations=truth, findings=file.findings + checks.findings())


def ground_truth(
    file: LabelFile,
    skeleton: Skeleton,
    reading: Reading,
    findings: list[Finding],
    predicted_count: int | None = None,
) -> GroundTruth:
    """Join checked labels with their skeleton."""
    truth = file.annotations
    protocol = reading.protocol(file.conventions.max_dets)
    counts = skeleton_checks.check_counts(skeleton, protocol, truth.keypoint_count, predicted_count)
    in_order = truth.take(np.argsort(truth.group, kind='stable'))
    if not counts:
        protocol.keypoint_groups(skeleton)
    file = replace(file, annotations=in_order, stated=None)
    return GroundTruth(file, in_order, skeleton, protocol, file.findings + findings + counts)


def _with_fields(
    truth: Annotations, file: LabelFile, wanted: list[str], image_fields: Mapping[str, np.ndarray]
) -> Annotations:
    """Only the fields that are to be sliced by. A split always is."""
    of_images = {**truth.catalogue.fields, **image_fields}
    present = {**of_images, **truth.fields}
    if absent := [name for name in wanted if name not in present]:
        names = some([*file.field_names, *present], 40) or 'none'
        raise InputError(
            f'`slice_by` names {some(absent)}, but the fields of {file.name} are: {names}.'
        )
    for name in wanted:
        if (count := len(set(present[name]))) > MAX_SLICES:
            raise InputError(
                f'`slice_by` names {name!r}, which has {count:,} values, and the limit is '
                f'{MAX_SLICES:,}. Add a coarser field.'
            )
    kept = [*wanted, *image_fields]
    if file.stated is None:
        kept.append('split')
    own, shared = (
        {n: fields[n] for n in kept if n in fields} for fields in (truth.fields, of_images)
    )
    return replace(truth, fields=own, catalogue=replace(truth.catalogue, fields=shared))
