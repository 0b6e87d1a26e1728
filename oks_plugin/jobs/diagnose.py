"""`diagnose`: why saved predictions lose AP."""

from __future__ import annotations

from dataclasses import replace
from typing import Sequence

import numpy as np

from ..diagnosis.classes import associate
from ..diagnosis.definitions import RELATED, Association, ErrorDefinitions, Rule, SwapScale
from ..diagnosis.oks import BEST_CASE_AP, OKSDiagnosis
from ..diagnosis.slices import measure_slices, parts_by_field
from ..formats.files import FilePath, is_path
from ..formats.input_options import FormatName, InputOptions
from ..formats.settings import is_stored, read_cutoffs
from ..formats.table import predictions_beside
from ..inputs.argument_types import (
    AnnotationSource,
    CutoffValues,
    KeypointGroups,
    NMSChoice,
    PredictionSource,
    SigmaValues,
)
from ..inputs.poses import PreparedPredictions
from ..inputs.sequence import Inputs, read_inputs
from ..metrics.evaluation import UNDEFINED, evaluate, official_metrics
from ..postprocess.choice import Postprocessing
from ..postprocess.scoring import ScoreMode
from ..render.commands import SavedFiles
from ..render.result import job
from ..report import Report
from ..report.content import ReportContent
from ..structures.protocol import IouType
from ..structures.sources import GroundTruth
from .faults import case_of, explained


@job
def diagnose(
    annotations: AnnotationSource,
    predictions: PredictionSource | None = None,
    *,
    metainfo: FilePath | None = None,
    sigmas: SigmaValues | None = None,
    iou_type: IouType | None = None,
    use_area: bool | None = None,
    max_dets: int | None = None,
    groups: KeypointGroups | None = None,
    slice_by: Sequence[str] | None = None,
    resample_by: str = 'auto',
    category: str | int | None = None,
    split: FilePath | None = None,
    format: FormatName | None = None,
    prediction_format: FormatName | None = None,
    prediction_metainfo: FilePath | None = None,
    nms: NMSChoice | None = None,
    score_mode: ScoreMode | None = None,
    crop_aspect: float | None = None,
    rule: Rule = 'paper',
    association: Association = 'greedy',
    swap_scale: SwapScale = 'target',
    ks_limits: tuple[float, float] = (0.5, 0.85),
    oracle_nms: bool = True,
    cutoff: CutoffValues | None = None,
) -> Report:
    """Score saved predictions, and find why they lose AP.

    Args:
        annotations: A path in any format that is read, parsed COCO JSON, a `COCO` object or
            `Annotations`.
        predictions: A file or folder, parsed COCO results or `Predictions`. Neither input is
            changed. A DeepLabCut project or a SLEAP model's folder holds its own.
        metainfo: An MMPose metainfo file, which is executed, or a dataset name such as 'ap10k'.
            Without it, the skeleton comes from the annotations.
        sigmas: One number, a list, or a mapping by keypoint name.
        iou_type: The benchmark's rules: COCO's, CrowdPose's or COCO-WholeBody's.
        use_area: If False, 0.53·w·h of the box stands for `area`.
        max_dets: How many predictions count in one image and category. By default the format's.
        groups: Name to keypoint names or indices. Each adds the key `AP_<name>`.
        slice_by: Fields of the images or annotations, such as a camera.
        resample_by: The field of the images that intervals draw whole, such as 'animal'. 'auto'
            takes videos if there are any, and 'none' single images.
        category: The name or id of the only one to evaluate.
        split: For YOLO, the entry of `data.yaml`. For DeepLabCut and SLEAP, 'test' (the default
            where the split is known), 'validation', 'train', 'all', or DeepLabCut's file of it.
        format: Of both inputs, if their paths and contents should not decide.
        prediction_format: The format of the predictions alone.
        prediction_metainfo: The model's skeleton, if it is not the annotations': 'halpe26',
            'body_25', 'coco_18', or as for `metainfo`, and so a file is executed.
        nms: To apply first: 'none', 'mmpose', 'default', an `OKSNMS`, or the JSON or result of
            `tune`. By default that of the run that saved the predictions, if they tell it. So are
            the sigmas, `iou_type`, `use_area` and `max_dets`.
        score_mode: Score the poses again first, as the metric does.
        crop_aspect: Width over height of the model's input, for MMPose's NMS on poses without
            `crop_area`. By default 0.75.
        rule: Class and correct errors as the paper says, or as its tool coco-analyze does.
        association: Judge one pose on each annotation ('greedy'), or duplicates too ('best').
        swap_scale: Measure a swap by the other object's area ('target'), or by the pose's 'own'.
        ks_limits: The keypoint similarities from which a keypoint is jitter, and good.
        oracle_nms: Whether soft NMS follows the ideal scores, in the paper's `score` gain.
        cutoff: The lowest keypoint score that counts in the pixel error, or the JSON or result of
            `thresholds`. For a DeepLabCut project, its `pcutoff`.

    Returns:
        The report. Print it, or read `metrics`, `budget` and `verdict`.

    Raises:
        InputError: With every fault that would make AP meaningless.

    Example:
        >>> report = diagnose('val.json', 'predictions.json')
        >>> report.metrics['AP'], report.budget['miss'], report.verdict
    """
    options = InputOptions.from_arguments(locals())
    stored = read_cutoffs(cutoff) if is_stored(cutoff) else None
    definitions = ErrorDefinitions.from_arguments(
        {**locals(), 'cutoff': None if stored else cutoff}
    )
    postprocessing = Postprocessing.from_arguments(locals())
    if predictions is None:
        predictions = predictions_beside(annotations)
    inputs = read_inputs(annotations, [predictions], options, postprocessing).usable()
    inputs = _ranked_ideally(inputs)
    conventions, skeleton = inputs.truth.file.conventions, inputs.truth.skeleton
    if stored:
        definitions = replace(definitions, cutoff=stored.by_keypoint(skeleton.names, len(skeleton)))
    elif cutoff is None and conventions.applies_cutoff:
        definitions = replace(definitions, cutoff=conventions.cutoff)
    content = _with_other_splits(
        evaluate_and_diagnose(inputs.truth, inputs.predictions[0], definitions), inputs
    )
    case = case_of(inputs.truth, inputs.predictions[0], definitions.cutoff)
    if training := inputs.training:
        case = replace(case, training=case_of(training.truth, training.predictions[0]))
    if is_path(annotations) and is_path(predictions):
        content = replace(content, files=SavedFiles(str(annotations), str(predictions), options))
    return Report(explained(content, case))


def _ranked_ideally(inputs: Inputs) -> Inputs:
    """Give poses without scores their OKS as a score, so that no loss comes from a made-up rank."""
    truth, (prepared,) = inputs.truth, inputs.predictions
    if prepared.origin.has_scores:
        return inputs
    # Within an image, tools write their best pose first.
    poses = replace(prepared.poses, score=-1.0 * prepared.poses.position)
    evaluation = evaluate(truth, poses, RELATED)
    pairs, poses = associate(evaluation, 'greedy'), evaluation.predictions
    poses = replace(poses, score=np.bincount(pairs.prediction, pairs.oks, len(poses)))
    dropped = {**prepared.dropped, 'beyond the limit': len(prepared.poses) - len(poses)}
    return replace(inputs, predictions=[replace(prepared, poses=poses, dropped=dropped)])


def _with_other_splits(
    content: ReportContent[OKSDiagnosis], inputs: Inputs
) -> ReportContent[OKSDiagnosis]:
    """With a row for each other part of the split, and for labs the error in pixels of all."""
    own, conventions = content.diagnosis, content.conventions
    others = {
        name: evaluate_and_diagnose(each.truth, each.predictions[0], own.definitions).diagnosis
        for name, each in inputs.beside.items()
    }
    own.slices_beside = [
        row
        for each in others.values()
        for row in measure_slices(
            each, [part for part in parts_by_field(each.annotations) if part.kind == 'split']
        )
    ]
    measured = {inputs.split: own, **others} if conventions.measures_pixels else {}
    errors = {name: each.pixel_errors(conventions.cutoff) for name, each in measured.items()}
    return replace(content, pixel_errors=errors)


def evaluate_and_diagnose(
    truth: GroundTruth, prepared: PreparedPredictions, definitions: ErrorDefinitions
) -> ReportContent[OKSDiagnosis]:
    """The official numbers now, and the diagnosis when it is first asked for."""
    evaluation = evaluate(truth, prepared.poses, RELATED)
    conventions = truth.file.conventions
    dropped = {
        **prepared.dropped,
        'with no keypoint score above 0': evaluation.unconfident,
        f'beyond {truth.protocol.max_dets} an image': len(evaluation.over_limit),
    }
    diagnosis = OKSDiagnosis(
        evaluation, truth.units, definitions, prepared.before_nms, conventions.pixel_pairing
    )
    official = official_metrics(evaluation)
    if not prepared.origin.has_scores:
        diagnosis.measure = BEST_CASE_AP
        official.update({key: UNDEFINED for key in official if key.startswith('AP')})
    return ReportContent(
        diagnosis,
        official,
        'AP',
        truth.findings + prepared.findings,
        conventions,
        prepared.origin,
        dropped,
        truth.file.file_name,
        truth.file.photos,
    )
