"""Saved predictions, which may name their keypoints and images in a way of their own."""

from __future__ import annotations

from dataclasses import replace
from typing import Sequence

import numpy as np

from ..checks import alignment
from ..checks.box_layout import has_labels_boxes
from ..checks.predictions import check_suppressed
from ..formats.input_options import InputOptions
from ..formats.metainfo import NAMES_BY_COUNT, keypoint_names_in
from ..metrics.evaluation import evaluate
from ..model.findings import Finding
from ..model.instances import positions
from ..model.skeleton import Skeleton, find_names
from ..model.sources import GroundTruth, PredictionFile
from ..postprocess.choice import Postprocessing
from ..postprocess.recipe import Recipe
from .predictions import PreparedPredictions, prepare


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

    prepared = prepared.checked(truth).with_findings(_on_tuning_labels(recipe, prepared, truth))
    prepared = _on_labelled_boxes(prepared, truth)
    if postprocessing.nms is None and file.run is None:
        prepared = prepared.with_findings(_on_unknown_nms(file, prepared, truth))
    if file.covers and len(truth.annotations.catalogue.image_ids) > file.covers.images.sum():
        # The other images are here for their labels alone.
        findings = [each for each in prepared.findings if each.code != 'images-uncovered']
        prepared = replace(prepared, findings=findings)
    return prepared


def _on_skeleton(file: PredictionFile, truth: GroundTruth, options: InputOptions) -> PredictionFile:
    """With only the categories that are evaluated, and the keypoints in the annotations' order."""
    poses, findings = file.predictions, file.findings
    if left_out := truth.file.left_out:
        is_left_out = positions(poses.catalogue.category_ids, left_out) >= 0
        poses = poses.without(is_left_out[poses.category])
    metainfo = options.prediction_metainfo
    own = file.keypoint_names or _usual_names(poses.keypoint_count, truth.skeleton)
    if names := keypoint_names_in(metainfo) if metainfo else own:
        poses, on_names = alignment.map_keypoints(poses, names, truth)
        findings = findings + on_names
    if len(truth.skeleton.sigmas) != truth.annotations.keypoint_count:
        poses = poses.take(np.arange(0))  # The labels' own findings tell why.
    return replace(file, predictions=poses, findings=findings)


def _usual_names(count: int, skeleton: Skeleton) -> Sequence[str]:
    """Those of a whole-body model with so many keypoints, if the labels have some of them."""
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
    recipe: Recipe, prepared: PreparedPredictions, truth: GroundTruth
) -> list[Finding]:
    if recipe.tuned_ap is not None:
        is_seen = abs(evaluate(truth, prepared.poses).baseline.ap - recipe.tuned_ap) < 1e-6
    else:
        is_seen = bool(recipe.tuned_on) and not truth.annotations.digests.isdisjoint(
            recipe.tuned_on
        )
    message = (
        'The settings were tuned on labels that are among these, which flatters AP. Publish the '
        'held-out figure of `tune`, or evaluate on other images.'
    )
    return [Finding('warning', 'tuned-on-these', message)] if is_seen else []


def _on_unknown_nms(
    file: PredictionFile, prepared: PreparedPredictions, truth: GroundTruth
) -> list[Finding]:
    if not file.precedes_nms:
        return check_suppressed(prepared.poses, truth.skeleton)
    if file.is_unscored or len(prepared.poses) == len(prepared.before_nms):
        return []
    message = (
        "The predictions are from before NMS, and do not tell their run's, so MMPose's was "
        'applied. If the run had another, give it with `nms=...`.'
    )
    return [Finding('warning', 'before-nms', message)]
