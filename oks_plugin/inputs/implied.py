"""What the predictions tell of how to measure them, where no option does."""

from __future__ import annotations

from dataclasses import replace
from typing import Any, Sequence

from ..formats.coco.results import ResultRecords
from ..formats.input_options import InputOptions
from ..structures.converter import Converter
from ..structures.findings import InputError
from ..structures.protocol import WHOLEBODY_KEYPOINTS, IouType, iou_type_for_dataset
from ..structures.run_settings import RunSettings
from ..structures.skeleton import Skeleton
from ..structures.sources import AnnotationFile


def shared_run_settings(sources: Sequence[Any], options: InputOptions) -> RunSettings | None:
    """The runs that saved these predictions must share one measure, whose settings are given."""
    saved = [(s.name, s.run) for s in sources if isinstance(s, ResultRecords) and s.run]
    if not saved:
        return None
    first_file, first_run = saved[0]
    first = _not_overridden(first_run, options)
    for other_file, other_run in saved[1:]:
        other = _not_overridden(other_run, options)
        if differing := [name for name in first if first[name] != other[name]]:
            raise InputError(
                f'The runs that saved {first_file} and {other_file} differ in '
                f'`{"` and `".join(differing)}`, so their APs cannot be compared. Give the value '
                'to use for all, or test both under the same settings.'
            )
    return first_run


def implied_iou_type(
    sources: Sequence[Any],
    options: InputOptions,
    described: Skeleton | None,
    dataset_name: str | None,
    run: RunSettings | None,
) -> IouType:
    """If it is the whole body's by the results alone, the labels have yet to bear that out."""
    if options.iou_type:
        return iou_type_for_dataset(dataset_name, options.iou_type)
    counts = {
        len(each) for each in (described, options.sigmas) if isinstance(each, (Skeleton, list))
    }
    wholebody = [isinstance(each, ResultRecords) and each.are_wholebody for each in sources]
    if wholebody and all(wholebody) and counts <= {WHOLEBODY_KEYPOINTS}:
        return 'keypoints_wholebody'
    is_crowdpose = run is not None and run.iou_type == 'keypoints_crowd'
    return iou_type_for_dataset(dataset_name, 'keypoints_crowd' if is_crowdpose else 'keypoints')


def with_run_settings(options: InputOptions, run: RunSettings) -> InputOptions:
    use_area = run.use_area if options.use_area is None else options.use_area
    return replace(options, use_area=use_area, max_dets=options.max_dets or run.max_dets)


def on_skeleton_of_run(
    file: AnnotationFile, run: RunSettings
) -> tuple[AnnotationFile, Skeleton | None]:
    """The labels as the run converted them, and its skeleton unless they are of another."""
    if run.gt_converter is not None and file.skeleton.names != tuple(run.names):
        converter = Converter('gt_converter', run.gt_converter)
        annotations = converter.annotations(file.annotations)
        file = replace(file, annotations=annotations, skeleton=converter.skeleton(file.skeleton))
    if len(file.skeleton) != len(run.names):
        return file, None
    limbs = Skeleton.named(run.names, file.skeleton.limbs).limbs
    return file, replace(run.skeleton, limbs=limbs)


def _not_overridden(run: RunSettings, options: InputOptions) -> dict[str, Any]:
    settings = dict(
        sigmas=[round(sigma, 6) for sigma in run.sigmas],
        iou_type=run.iou_type,
        use_area=run.use_area,
        max_dets=run.max_dets,
        gt_converter=run.gt_converter,
    )
    overridden = [*options.changed(), *(['sigmas', 'gt_converter'] if options.metainfo else [])]
    return {name: value for name, value in settings.items() if name not in overridden}
