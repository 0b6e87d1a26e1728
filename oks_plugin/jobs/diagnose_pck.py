"""`diagnose_pck`: why predictions with one instance a sample lose PCK."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any, Mapping, Optional, Sequence

import numpy as np
from numpy.typing import ArrayLike

from ..diagnosis.pck import PCKDiagnosis
from ..evaluator import explain
from ..evaluator.measures import PCKSamples, measure_pck
from ..formats.input_options import InputOptions
from ..inputs.origin import Origin
from ..metrics.pck import PCK
from ..render.result import job
from ..report import Report
from ..report.content import ReportContent
from ..structures.anatomy import usual_groups
from ..structures.arrays import KeypointNames, as_ids, as_numbers
from ..structures.findings import InputError
from ..structures.limits import refuse_too_many_keypoints
from ..structures.options import Groups, Name, Options, Positive, distinct
from ..structures.protocol import Protocol
from ..structures.skeleton import Skeleton
from ..structures.sources import Conventions
from ..structures.units import AUTO


@dataclass(frozen=True)
class PCKOptions(Options):
    threshold: Positive
    names: Optional[KeypointNames] = None
    groups: Optional[Groups] = None
    resample_by: Name = AUTO


@job
def diagnose_pck(
    labels: ArrayLike,
    predictions: ArrayLike,
    scale: ArrayLike,
    threshold: float,
    names: Sequence[str] | None = None,
    *,
    image_ids: ArrayLike | None = None,
    groups: Mapping[str, Sequence[str | int]] | None = None,
    resample_by: str = AUTO,
) -> Report:
    """Find why predictions lose PCK, taken over all labelled keypoints.

    Args:
        labels: (N, K, 2) in pixels. NaN is unlabelled.
        predictions: (N, K, 2), one for each label.
        scale: (N,), such as the size of each head or box.
        threshold: A keypoint is correct within this share of the scale.
        names: The keypoints' names. Names that differ in their side make a mirror pair.
        image_ids: (N,). Swaps are found between the instances of one image.
        groups: Name to keypoint names or indices.
        resample_by: With 'auto', image ids such as 'clip_03/17' are resampled by video. Or 'none'.

    Returns:
        The report. Print it, or read `metrics`, `budget` and `verdict`.

    Example:
        >>> diagnose_pck(labels, poses, scale=np.full(len(labels), 100), threshold=0.05).budget
    """
    content = content_of_pck(
        labels, predictions, scale, PCKOptions.from_arguments(locals()), image_ids
    )
    return Report(explain(content))


def content_of_pck(
    labels: Any, predictions: Any, scale: Any, options: PCKOptions, image_ids: Any = None
) -> ReportContent[PCKDiagnosis]:
    true = as_numbers('labels', labels, ('N', len(options.names or ()) or 'K', 2))
    count, keypoint_count = true.shape[:2]
    refuse_too_many_keypoints(keypoint_count, '`labels`')
    labelled = np.isfinite(true).all(axis=2)
    sizes = as_numbers('scale', scale, (count,))
    if (odd := labelled.any(axis=1) & ~(np.isfinite(sizes) & (sizes >= 0))).any():
        raise InputError(
            f'`scale` must be sizes in pixels, but row {odd.argmax()} has {sizes[odd][0]}.'
        )
    predicted = as_numbers('predictions', predictions, true.shape)
    pck = PCK(
        true, predicted, labelled & (sizes != 0)[:, None], sizes, options.threshold, pooled=True
    )

    skeleton = (
        Skeleton.named(distinct('names', options.names))
        if options.names
        else Skeleton.numbered(keypoint_count)
    )
    parts = Protocol(groups={str(k): v for k, v in (options.groups or {}).items()}).keypoint_groups(
        skeleton
    )
    ids = range(count) if image_ids is None else as_ids('image_ids', image_ids, count)
    groups, conventions = parts or usual_groups(skeleton, None), Conventions('arrays', 'the scale')
    samples = PCKSamples(
        'PCK', pck, {'PCK': pck.value}, skeleton, groups, ids, conventions, Origin('arrays')
    )
    return measure_pck(samples, InputOptions(resample_by=options.resample_by))
