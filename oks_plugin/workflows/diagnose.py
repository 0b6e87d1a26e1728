"""`diagnose`: why saved predictions lose AP."""

from __future__ import annotations

from typing import Any, Mapping, Sequence

from ..diagnosis.oks import OKSDiagnosis
from ..diagnosis.options import RELATED, Rules
from ..formats.files import FilePath
from ..formats.reading import Reading
from ..metrics.evaluation import evaluate
from ..metrics.official import official_metrics
from ..model.options import split_options
from ..model.sources import GroundTruth
from ..postprocess.choice import Postprocessing
from ..results.run import Run
from .inputs import read_inputs
from .report import Report
from .submission import Submission


def diagnose(
    annotations: Any,
    predictions: Any,
    *,
    metainfo: FilePath | None = None,
    sigmas: Any = None,
    iou_type: str = 'keypoints',
    use_area: bool = True,
    max_dets: int | None = None,
    groups: Mapping[str, Sequence[str | int]] | None = None,
    slice_by: Sequence[str] | None = None,
    nms: Any = None,
    **options: Any,
) -> Report:
    """Score saved predictions, and find why they lose AP.

    Args:
        annotations: A path in any format that is read, parsed COCO JSON, a `COCO` object or
            `Annotations`.
        predictions: Likewise, or `Predictions`. Neither input is changed.
        metainfo: An MMPose metainfo file, which is executed, or a dataset name such as 'ap10k'.
            Without it, the skeleton comes from the annotations.
        sigmas: One number, a list, or a mapping by keypoint name.
        iou_type: 'keypoints', 'keypoints_crowd' or 'keypoints_wholebody'.
        use_area: If not, 0.53·w·h of the box stands for `area`.
        max_dets: How many predictions count in one image and category: 20, but for SLEAP all.
        groups: Name to keypoint names or indices. Each adds the key `AP_<name>`.
        slice_by: Fields of the images or annotations, such as a camera.
        nms: To apply first: 'mmpose', 'default', an `OKSNMS`, or the JSON or result of `tune`.
        options: The command's other flags, such as `category`, `cutoff`, `rule` or `ks_limits`.

    Raises:
        InputError: With every fault that would make AP meaningless.
    """
    options.update(metainfo=metainfo, sigmas=sigmas, iou_type=iou_type, use_area=use_area)
    options.update(max_dets=max_dets, groups=groups, slice_by=slice_by, nms=nms)
    reading, rules, postprocessing = split_options(options, Reading, Rules, Postprocessing)
    inputs = read_inputs(annotations, [predictions], reading, postprocessing.recipe()).usable()
    return Report(run_of(inputs.truth, inputs.submissions[0], rules))


def run_of(truth: GroundTruth, submission: Submission, rules: Rules) -> Run:
    """The official numbers now, and the diagnosis when it is first asked for."""
    evaluation = evaluate(truth, submission.poses, RELATED)
    conventions = truth.file.conventions
    dropped = {
        **submission.dropped,
        'with no keypoint score above 0': evaluation.unconfident,
        f'beyond {truth.protocol.max_dets} an image': len(evaluation.over_limit),
    }
    return Run(
        OKSDiagnosis(
            evaluation, truth.units, rules, submission.before_nms, conventions.pairs_by_image
        ),
        official_metrics(evaluation),
        truth.findings + submission.findings,
        conventions,
        submission.origin,
        dropped,
        truth.file.photos,
    )
