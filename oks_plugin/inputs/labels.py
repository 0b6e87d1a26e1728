"""From a file's labels to the ground truth, for the commands and the metric alike."""

from __future__ import annotations

from dataclasses import replace
from typing import Sequence

import numpy as np

from ..formats.input_options import InputOptions
from ..structures import geometry
from ..structures.annotations import Annotations
from ..structures.findings import Finding, InputError, quote_first
from ..structures.limits import MAX_SLICES
from ..structures.skeleton import Skeleton
from ..structures.sources import AnnotationFile, GroundTruth, RawFields
from ..structures.units import Units
from .checks import skeleton as skeleton_checks
from .checks.annotations import AnnotationChecks


def check_annotations(file: AnnotationFile, options: InputOptions) -> AnnotationFile:
    """The file with the areas and the category that were asked for, and with its findings."""
    truth, catalogue = file.annotations, file.annotations.catalogue
    chosen = options.chosen_category(catalogue.category_ids, catalogue.category_names)
    if chosen is not None and file.raw_fields is None:
        truth = truth.take(truth.category == list(catalogue.category_ids).index(chosen))
        file = replace(file, left_out=[each for each in catalogue.category_ids if each != chosen])
    if truth.ignored.all():
        raise InputError(
            f'{file.name} has no annotation with a labelled keypoint (v > 0) that is not a crowd, '
            'so AP is undefined. Use the file with the labels, and check that v is 1 or 2 in it.'
        )
    protocol = options.protocol(file.conventions.max_dets)
    if not protocol.use_area:
        truth = replace(
            truth, area=(geometry.area_of_boxes(truth.box) * geometry.AREA_PER_BOX).clip(0)
        )
    checks = AnnotationChecks(
        truth, file.raw_fields or RawFields.consistent_with(truth), protocol, file.conventions
    )
    return replace(file, annotations=truth, findings=file.findings + checks.findings())


def ground_truth(
    file: AnnotationFile,
    skeleton: Skeleton,
    options: InputOptions,
    findings: list[Finding],
    predicted_count: int | None = None,
) -> GroundTruth:
    """Join checked labels with their skeleton."""
    annotations, units = settle_fields(file.annotations, options, file.field_names, file.name)
    protocol = options.protocol(file.conventions.max_dets)
    counts = skeleton_checks.check_counts(
        skeleton, protocol, annotations.keypoint_count, predicted_count
    )
    in_order = annotations.take(np.argsort(annotations.group, kind='stable'))
    if not counts:
        protocol.require_groups_in(skeleton)
    file = replace(file, annotations=in_order, raw_fields=None)
    return GroundTruth(file, in_order, skeleton, protocol, units, file.findings + findings + counts)


def settle_fields(
    annotations: Annotations, options: InputOptions, other_fields: Sequence[str], source: str
) -> tuple[Annotations, Units]:
    """The annotations with only the fields that are to be sliced by, and their units.

    Args:
        annotations: With every field that was read.
        options: Names the fields.
        other_fields: The names of those that `source` has too, for the message on a wrong one.
        source: Where the annotations are from.
    """
    catalogue = annotations.catalogue
    present = {**catalogue.fields, **annotations.fields}
    for name, option in options.named_fields.items():
        if name not in present:
            names = quote_first([*other_fields, *present], 40) or 'none'
            raise InputError(f'`{option}` names {name!r}, but the fields of {source} are: {names}.')
    for name in options.slice_fields:
        if (count := len(set(present[name]))) > MAX_SLICES:
            raise InputError(
                f'`slice_by` names {name!r}, which has {count:,} values, and the limit is '
                f'{MAX_SLICES:,}. Add a coarser field.'
            )
    # Training and test images are never pooled without a row for each.
    kept = [name for name in (*options.slice_fields, 'split') if name in present]
    own = {name: present[name] for name in kept if name in annotations.fields}
    shared = {name: present[name] for name in kept if name not in own}
    sliced = replace(annotations, fields=own, catalogue=replace(catalogue, fields=shared))
    return sliced, Units.choose(annotations, options.resample_by)
