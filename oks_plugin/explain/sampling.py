"""Cuts an evaluation down to a case whose cost does not grow with the data."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from ..diagnosis.oks import BEST_CASE_AP
from ..diagnosis.pck import PCKDiagnosis
from ..inputs.origin import Origin
from ..inputs.poses import PreparedPredictions
from ..metrics.similarity import Cutoff
from ..structures.instances import Instances, Rows
from ..structures.ragged import order_by, rank_in_run
from ..structures.sources import GroundTruth
from .case import Case
from .judges import APJudge, PCKJudge

# Of objects and of poses, in keypoints. On COCO's skeleton, about 1,500 and 12,000.
_MOST_LABELLED, _MOST_PREDICTED = 26_000, 200_000
# However long the skeleton, there must be images enough to tell a gain from noise.
_FEWEST_OBJECTS, _KEYPOINTS_AT_MOST = 500, 70_000
_MOST_IN_AN_IMAGE = 200
_SEED = 0


def case_of_ap(
    truth: GroundTruth,
    prepared: PreparedPredictions,
    cutoff: Cutoff = None,
    among: np.ndarray | None = None,
) -> Case:
    """Sample the images, or only those that the mask `among` selects."""
    poses, before_nms, origin = prepared.poses, prepared.before_nms, prepared.origin
    labels, conventions = truth.annotations, truth.file.conventions
    objects, predicted = _per_image(labels, ~labels.ignored), _per_image(before_nms)
    share = _MOST_IN_AN_IMAGE / objects.clip(_MOST_IN_AN_IMAGE)
    images = _choose_images(objects * share, predicted * share, labels.keypoint_count, among)
    share = share[images]
    labels = _thinned(labels.on_images(images), share)
    poses, before_nms = (
        _thinned(each.on_images(images, labels.catalogue), share) for each in (poses, before_nms)
    )
    measure = 'AP' if origin.has_scores else BEST_CASE_AP
    judge = APJudge(measure, labels, truth.skeleton, truth.protocol, conventions.pixel_pairing)
    case = Case(judge, truth.units.on_images(images), origin, poses, before_nms, cutoff=cutoff)
    scored = poses.without(poses.unconfident).best_in_groups(None, truth.protocol.max_dets)
    return case.with_poses(scored)


def case_of_pck(diagnosis: PCKDiagnosis, origin: Origin, among: np.ndarray | None = None) -> Case:
    labels, poses, pck = diagnosis.annotations, diagnosis.predictions, diagnosis.pck
    # What a crop's size goes by: the box, or else the only size that is known.
    if origin.boxes == 'labelled':
        poses = replace(poses, box=labels.box)
    else:
        poses = replace(poses, crop_area=pck.scale.astype(float) ** 2)
    # A sample costs far less than an image under AP does.
    objects = _per_image(labels, ~labels.ignored) / 4
    images = _choose_images(objects, objects, labels.keypoint_count, among)
    pck, labels = pck.take(images[labels.image]), labels.on_images(images)
    poses = poses.on_images(images, labels.catalogue)
    judge = PCKJudge(diagnosis.measure, labels, diagnosis.skeleton, pck)
    return Case(judge, diagnosis.units.on_images(images), origin, poses, poses).with_poses(poses)


def _per_image(instances: Instances, counted: np.ndarray | None = None) -> np.ndarray:
    return np.bincount(instances.image, counted, len(instances.catalogue.image_ids))


def _choose_images(
    objects: np.ndarray, poses: np.ndarray, keypoint_count: int, among: np.ndarray | None
) -> np.ndarray:
    """(images,), a seeded mask, given how many of both each image has."""
    order = np.random.default_rng(_SEED).permutation(len(objects))
    order = order if among is None else order[among[order]]
    objects_before, poses_before = (
        np.cumsum(each[order]) - each[order] for each in (objects, poses)
    )
    is_affordable = (objects_before * keypoint_count < _MOST_LABELLED) & (
        poses_before * keypoint_count < _MOST_PREDICTED
    )
    fewest = min(_FEWEST_OBJECTS, _KEYPOINTS_AT_MOST / keypoint_count)
    chosen = np.zeros(len(objects), bool)
    chosen[order] = is_affordable | (objects_before < fewest)
    return chosen


def _thinned(instances: Rows, share: np.ndarray) -> Rows:
    """The leftmost `share` of each image's instances, which no shift or stretch changes."""
    if np.all(share == 1):
        return instances
    left = np.nan_to_num(np.fmin.reduce(instances.points.real, axis=1))
    order = order_by(instances.image, -left)
    image = instances.image[order]
    is_kept = rank_in_run(image) < (share * _per_image(instances))[image]
    return instances.take(np.sort(order[is_kept]))
