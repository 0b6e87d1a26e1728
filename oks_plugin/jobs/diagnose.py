"""`diagnose`: why saved predictions lose AP."""

from __future__ import annotations

from dataclasses import replace
from typing import Sequence

from ..diagnosis.definitions import Association, ErrorDefinitions, Rule, SwapScale
from ..evaluator import Evaluator, explain
from ..formats.files import FilePath, is_path
from ..formats.input_options import FormatName, InputOptions
from ..formats.settings import is_stored, read_cutoffs
from ..formats.table import predictions_beside
from ..inputs.argument_types import (
    AnnotationSource,
    CutoffValues,
    KeypointGroups,
    ModelSettings,
    ModelSource,
    NMSChoice,
    PredictionSource,
    SigmaValues,
)
from ..inputs.photo_folder import labelled_photos
from ..inputs.sequence import read_inputs
from ..postprocess.choice import Postprocessing
from ..postprocess.scoring import ScoreMode
from ..render.commands import SavedFiles
from ..render.result import job
from ..report import Report
from ..structures.findings import InputError, option
from ..structures.protocol import IouType
from .model_run import ModelRun


@job
def diagnose(
    annotations: AnnotationSource,
    predictions: PredictionSource | None = None,
    *,
    model: ModelSource | None = None,
    images: FilePath | None = None,
    settings: ModelSettings | None = None,
    rerun: float = 60,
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
    """Score predictions, and find why they lose AP.

    Args:
        annotations: A path in any format that is read, parsed COCO JSON, a `COCO` object or
            `Annotations`.
        predictions: A file or folder, parsed COCO results or `Predictions`. Neither input is
            changed. A DeepLabCut project or a SLEAP model's folder holds its own.
        model: A model to run in place of `predictions`. It is an Ultralytics file, whose code runs
            as it is loaded; or in Python a function from an (H, W, 3) RGB photo to one dict of
            poses, as `Evaluator.update` takes them.
        settings: Keywords of that model, each with its values to try. The first is the one in use.
        rerun: The seconds for which the model may be run again with other settings.
        images: The folder of the photos, which are then checked too. On the command line, the
            page embeds them.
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
        format: The format of both inputs, if their paths and contents should not decide.
        prediction_format: The format of the predictions alone.
        prediction_metainfo: The model's skeleton, if it is not the annotations': 'halpe26',
            'body_25', 'coco_18', or as for `metainfo`, and so a file is executed.
        nms: The NMS to apply: 'none', 'mmpose', 'default', an `OKSNMS`, or the JSON or result of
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
    postprocessing = Postprocessing.from_arguments(locals())
    stored = read_cutoffs(cutoff) if is_stored(cutoff) else None
    definitions = ErrorDefinitions.from_arguments(
        {**locals(), 'cutoff': None if stored else cutoff}
    )
    run = ModelRun.from_arguments(locals())
    if model is None:
        predictions = predictions_beside(annotations) if predictions is None else predictions
        inputs, again = read_inputs(annotations, [predictions], options, postprocessing), None
    elif predictions is None:
        inputs, again = run.on(annotations, options, postprocessing)
    else:
        raise InputError(f'Give either predictions or {option("model")}, and not both.')
    inputs = inputs.usable()
    conventions, skeleton = inputs.truth.file.conventions, inputs.truth.skeleton
    if stored:
        definitions = replace(definitions, cutoff=stored.by_keypoint(skeleton.names, len(skeleton)))
    elif cutoff is None and conventions.applies_cutoff:
        definitions = replace(definitions, cutoff=conventions.cutoff)
    content = Evaluator.of(options, definitions).measure(inputs)
    if images is not None:
        content = replace(content, photos=labelled_photos(images, inputs.truth.file))
    if is_path(annotations) and is_path(predictions):
        content = replace(content, files=SavedFiles(str(annotations), str(predictions), options))
    return Report(explain(content, again))
