"""Saved predictions, which may name their keypoints and images in a way of their own."""

from __future__ import annotations

from dataclasses import replace
from typing import Any, Sequence

import numpy as np

from ..formats.input_options import InputOptions
from ..formats.metainfo import NAMES_BY_COUNT, keypoint_names_in
from ..metrics.evaluation import evaluate
from ..postprocess.choice import MMPOSE_NMS, Postprocessing
from ..postprocess.recipe import Recipe
from ..structures.findings import Finding, option, quote_first
from ..structures.instances import positions
from ..structures.predictions import Predictions
from ..structures.ragged import rank_in_run
from ..structures.skeleton import Skeleton, find_names
from ..structures.sources import GroundTruth, PredictionFile
from .checks import alignment
from .checks.box_layout import has_labels_boxes
from .checks.predictions import check_matching_pairs, check_predictions, share_of_copies
from .poses import PreparedPredictions, prepare

_HOW_TO_SAVE_SCORES: dict[Any, str] = dict(
    yolo='Give Ultralytics `save_json=True`, or `save_conf=True` with `save_txt`',
    openpose='Run OpenPose with --write_coco_json',
)
# A smaller gain would not show in the log.
_SMALLEST_GAIN = 0.001
_USUALLY_NOT_RUN = 0.01


def prepare_saved(
    file: PredictionFile, truth: GroundTruth, options: InputOptions, postprocessing: Postprocessing
) -> PreparedPredictions:
    """Prepared, aligned and checked."""
    recipe = postprocessing.recipe_for(file)
    on_skeleton = _on_skeleton(file, truth, options)
    prepared = prepare(on_skeleton, recipe, truth.skeleton, truth.protocol, truth)
    if file.run is not None:
        prepared = prepared.as_mmpose_submits_them(truth.protocol)
    images, on_ids = alignment.match_images(prepared.before_nms, truth, file.names_images)
    prepared = prepared.with_findings(on_ids).aligned(truth, images)
    if any(each.code == 'too-many-predictions' for each in prepared.findings):
        return prepared  # It is refused, and checking so many would take long.

    prepared = _on_labelled_boxes(check_poses(prepared, file, truth), truth)
    if postprocessing.nms is None and file.run is None:
        prepared = prepared.with_findings(_on_unknown_nms(file, prepared, truth))
    return prepared


def check_poses(
    prepared: PreparedPredictions, file: PredictionFile, truth: GroundTruth
) -> PreparedPredictions:
    """Add the findings on poses that are aligned, whether they were saved or come from a run."""
    poses, labels = prepared.poses, truth.annotations
    if not len(poses) and any(each.code == 'keypoint-counts' for each in prepared.findings):
        return prepared  # That there are none is told already.
    # Images that the model did not run on may be here for their labels alone.
    is_partial = file.covers and len(labels.catalogue.image_ids) > file.covers.images.sum()
    findings = check_predictions(poses, labels, prepared.origin.may_be_mmposes, not is_partial)
    findings += check_matching_pairs(poses, truth) + _on_tuning_labels(file, prepared, truth)
    findings = [_with_ap_if_kept(each, poses, truth) for each in findings]
    findings += _on_objects_not_run(prepared, truth)
    findings += [] if prepared.origin.has_scores else [_on_missing_scores(file)]
    return prepared.with_findings(findings)


def _with_ap_if_kept(finding: Finding, poses: Predictions, truth: GroundTruth) -> Finding:
    """Poses that are dropped for their keypoint scores may be good ones."""
    if (finding.code, finding.level) != ('poses-unconfident', 'warning'):
        return finding
    kept = replace(poses, confidence=np.where(poses.unconfident[:, None], 1, poses.confidence))
    ap = 100 * evaluate(truth, kept).baseline.ap
    return replace(
        finding, message=f'{finding.message} Kept, as by pycocotools, they give AP {ap:.1f}.'
    )


def _on_objects_not_run(prepared: PreparedPredictions, truth: GroundTruth) -> list[Finding]:
    if (prepared.origin.tool, prepared.origin.boxes) != ('mmpose', 'labelled'):
        return []
    labels = truth.annotations.without(truth.annotations.ignored)
    poses = np.bincount(prepared.before_nms.image, minlength=len(labels.catalogue.image_ids))
    # Of an image's objects, it is not known which ones they are.
    image = labels.image[rank_in_run(labels.image) >= poses[labels.image]]
    if len(image) <= _USUALLY_NOT_RUN * len(labels):
        return []
    ids = [labels.catalogue.image_ids[i] for i in image]
    message = (
        f'The model was never run on {len(ids):,} of the {len(labels):,} labelled objects (in '
        f"images {quote_first(ids, 3)}). MMPose skips a box that lies outside its image's `width` "
        'and `height`, or whose `num_keypoints` is 0.'
    )
    return [Finding('warning', 'objects-not-run', message, ids)]


def _on_skeleton(file: PredictionFile, truth: GroundTruth, options: InputOptions) -> PredictionFile:
    """The result has only the evaluated categories, and keypoints in the annotations' order."""
    poses, findings = file.predictions, file.findings
    if left_out := truth.file.left_out:
        is_left_out = positions(poses.catalogue.category_ids, left_out) >= 0
        poses = poses.without(is_left_out[poses.category])
    metainfo = options.prediction_metainfo
    own = file.keypoint_names or _usual_names(poses.keypoint_count, truth.skeleton)
    if names := keypoint_names_in(metainfo) if metainfo else own:
        mapped, on_names = alignment.map_keypoints(poses, names, truth)
        if mapped is not poses:
            labels = positions(range(len(names)), alignment.sources_by_name(names, truth).tolist())
            file = replace(file, label_of_keypoint=labels.tolist())
        poses, findings = mapped, findings + on_names
    if len(truth.skeleton.sigmas) != truth.annotations.keypoint_count:
        poses = poses.take(np.arange(0))  # The labels' own findings tell why.
    return replace(file, predictions=poses, findings=findings)


def _usual_names(count: int, skeleton: Skeleton) -> Sequence[str]:
    """A whole-body model with so many keypoints lends its names, if the labels have some."""
    names = NAMES_BY_COUNT.get(count, ())
    return names if count > len(skeleton) and find_names(skeleton.names, names).min() >= 0 else ()


def _on_labelled_boxes(prepared: PreparedPredictions, truth: GroundTruth) -> PreparedPredictions:
    if prepared.origin.boxes is None and has_labels_boxes(prepared.poses, truth.annotations):
        prepared = replace(prepared, origin=replace(prepared.origin, boxes='labelled'))
    message = (
        "The poses' boxes are the labels' own, so AP is higher than on a detector's boxes. Compare "
        'it only with figures that were measured in the same way.'
    )
    is_so = prepared.origin.boxes == 'labelled'
    return prepared.with_findings([Finding('note', 'boxes-labelled', message)] * is_so)


def _on_tuning_labels(
    file: PredictionFile, prepared: PreparedPredictions, truth: GroundTruth
) -> list[Finding]:
    recipe = prepared.origin.recipe or Recipe()
    tuned_on = recipe.tuned_on or file.tuned_on
    if recipe.tuned_ap is not None:
        is_seen = abs(evaluate(truth, prepared.poses).baseline.ap - recipe.tuned_ap) < 1e-6
    else:
        is_seen = bool(tuned_on and not truth.annotations.digests.isdisjoint(tuned_on.digests))
    figure = f' ({100 * tuned_on.held_out_ap:.1f})' if tuned_on and tuned_on.held_out_ap else ''
    message = (
        'The settings were tuned on labels that are among these, which flatters AP. Publish the '
        f'held-out figure of `tune`{figure}, or evaluate on other images.'
    )
    return [Finding('warning', 'tuned-on-these', message)] if is_seen else []


def _on_missing_scores(file: PredictionFile) -> Finding:
    message = (
        f"The poses have no scores, so the model's AP is not known. "
        f'{_HOW_TO_SAVE_SCORES.get(file.tool, "Save COCO results, which have them")}. To rank by '
        f'the mean keypoint score instead, add {option("score_mode", "keypoint")}.'
    )
    return Finding('warning', 'scores-missing', message)


def _on_unknown_nms(
    file: PredictionFile, prepared: PreparedPredictions, truth: GroundTruth
) -> list[Finding]:
    if not file.precedes_nms:
        return _if_nms_wins(prepared, truth)
    if file.is_unscored or len(prepared.poses) == len(prepared.before_nms):
        return []
    message = (
        "The predictions are from before NMS, and do not tell their run's, so MMPose's was "
        f'applied. If the run had another, give it with {option("nms")}.'
    )
    return [Finding('warning', 'before-nms', message)]


def _if_nms_wins(prepared: PreparedPredictions, truth: GroundTruth) -> list[Finding]:
    """Objects that lie close look like copies too, so NMS is tried before it is advised."""
    poses = prepared.poses
    if not (prepared.origin.has_scores and (share := share_of_copies(poses, truth.skeleton))):
        return []
    kept = Recipe(nms=MMPOSE_NMS).suppress(poses, truth.skeleton.sigmas)
    before, after = (evaluate(truth, each).baseline.ap for each in (poses, kept))
    if after - before < _SMALLEST_GAIN:
        return []
    if prepared.origin.tool == 'yolo':
        message = (
            f'About {share:.0%} of the poses are near copies of another, and without them AP is '
            f"{100 * after:.1f}. Ultralytics' NMS removes them at a lower `iou` (by default 0.7)."
        )
        return [Finding('warning', 'before-nms', message)]
    message = (
        f'The predictions seem to be from before NMS: about {share:.0%} are near copies of '
        f'another. With {option("nms", "mmpose")}, AP is {100 * after:.1f}. To take them as they '
        f'are, {option("nms", "none")}.'
    )
    return [Finding('warning', 'before-nms', message)]
