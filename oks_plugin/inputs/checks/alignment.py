"""Finds each prediction's image, category and keypoints among those of the annotations."""

from __future__ import annotations

from dataclasses import replace
from typing import Any, Sequence

import numpy as np

from ...metrics.similarity import find_pairs
from ...structures import geometry
from ...structures.annotations import Annotations
from ...structures.file_names import base_name, find_images, plain_stem, split_path
from ...structures.findings import Finding, format_count, option, quote_first
from ...structures.instances import ANY_CATEGORY, Catalogue, positions
from ...structures.predictions import Predictions
from ...structures.ragged import evenly, rank_in_run
from ...structures.skeleton import Skeleton, find_names
from ...structures.sources import GroundTruth

_GROUPS_SAMPLED = 60
_POSES_PER_GROUP = 50


def match_images(
    poses: Predictions, truth: GroundTruth, are_names: bool
) -> tuple[np.ndarray, list[Finding]]:
    """The position of each of the poses' images, by id or by file name. -1 is not found."""
    ids, catalogue = poses.catalogue.image_ids, truth.annotations.catalogue
    by_id = positions(ids, catalogue.image_ids)
    if not are_names and np.all(by_id >= 0) and not _may_be_stems(ids, catalogue):
        return by_id, []
    by_name = find_images(ids, catalogue.file_names)
    if are_names:
        return np.where(by_name >= 0, by_name, by_id), []
    quoted = positions(ids, [str(each) for each in catalogue.image_ids])
    # Ids in quotes are a fault of their own, which other tools refuse too.
    if np.all((by_name < 0) | (by_name == by_id) | (by_name == quoted)):
        return by_id, []
    if np.all(by_id < 0):
        return by_name, []

    def fit(images: np.ndarray) -> float:
        moved = _in_catalogue(poses, truth, images)
        placed = moved.without((moved.image < 0) | (moved.category < 0))
        return mean_fit(placed, truth.annotations, truth.skeleton) * float(np.mean(images >= 0))

    # An untrained model fits either reading by chance, and that must not overrule the ids.
    if np.sum(by_name >= 0) < np.sum(by_id >= 0) or fit(by_name) <= 1.5 * fit(by_id) + 0.05:
        return by_id, []
    misleading = [ids[i] for i in np.flatnonzero((by_id >= 0) & (by_id != by_name))]
    message = (
        "The predictions' `image_id` fits the images' file names, and not their ids, although "
        f'{quote_first(misleading)} are ids of other images too. They are read as file names here. '
        "Other tools would give a wrong AP in silence, so write the annotations' ids."
    )
    return by_name, [Finding('warning', 'ids-are-file-names', message, misleading)]


def align(
    poses: Predictions, truth: GroundTruth, name: str, images: np.ndarray | None = None
) -> tuple[Predictions, list[Finding]]:
    """Move into the annotations' catalogue, without the poses that have no place in it."""
    own, catalogue = poses.catalogue, truth.annotations.catalogue
    aligned = _in_catalogue(poses, truth, images)
    findings = []
    no_image, no_category = aligned.image < 0, aligned.category < 0
    if no_image.any():
        strays = [own.image_ids[i] for i in np.unique(poses.image[no_image])]
        message = (
            f'The `image_id` of {format_count(no_image.sum(), "prediction")} in {name} '
            f'({_typed(strays)}) is not in {base_name(truth.file.name)} '
            f'({_typed(catalogue.image_ids)}), nor the name of one of its files, so they cannot be '
            'scored. Use the annotations of these images, with ids of the same type.'
        )
        findings.append(Finding('error', 'image-unknown', message, strays))
    if no_category.any():
        strays = [own.category_ids[i] for i in np.unique(poses.category[no_category])]
        message = (
            f'The category of {format_count(no_category.sum(), "prediction")} '
            f"({quote_first(strays)}) is not among the annotations' categories "
            f'({quote_first(catalogue.category_ids)}), so they count for nothing and AP may be 0. '
            f'Use the same `category_id` in both, or choose one with {option("category")}.'
        )
        if truth.file.conventions.format == 'COCO':
            message += ' MMPose gives 1 to detector boxes and bottom-up poses.'
        findings.append(Finding('warning', 'category-unknown', message, strays))
    return aligned.without(no_image | no_category), findings


def map_keypoints(
    poses: Predictions, names: Sequence[str], truth: GroundTruth
) -> tuple[Predictions, list[Finding]]:
    """The poses on the annotations' skeleton, by the names of their own keypoints."""
    skeleton = truth.skeleton
    if tuple(names) in (skeleton.names, truth.file.skeleton.names) or not len(poses):
        return poses, []
    if len(names) != poses.keypoint_count:
        message = (
            f'{option("prediction_metainfo")} names {len(names)} keypoints, but the predictions '
            f"have {poses.keypoint_count}. Give the metainfo of the model's own skeleton."
        )
        return Predictions.empty(len(skeleton)), [Finding('error', 'keypoint-counts', message)]
    source = sources_by_name(names, truth)
    x, y = (np.where(source < 0, np.nan, values[:, source]) for values in (poses.x, poses.y))
    mapped = poses.with_keypoints(x, y, poses.confidence[:, source] * (source >= 0))
    is_labelled = truth.annotations.labelled.any(axis=0)
    absent = [
        name
        for name, found, counts in zip(skeleton.names, source, is_labelled)
        if found < 0 and counts
    ]
    if not absent:
        return mapped, []
    message = (
        f'The predictions have no keypoint called {quote_first(absent)}, so each counts as a miss. '
        f'Theirs are {quote_first(names, 8)}. Use the same names, or name the labels with '
        f'{option("metainfo")}.'
    )
    is_most = 2 * len(absent) > len(skeleton)
    return mapped, [
        Finding('error' if is_most else 'warning', 'keypoints-unpredicted', message, absent)
    ]


def sources_by_name(names: Sequence[str], truth: GroundTruth) -> np.ndarray:
    """(K,), the place among `names` of each keypoint of the labels, or -1."""
    skeletons = (
        each for each in (truth.skeleton, truth.file.skeleton) if len(each) == len(truth.skeleton)
    )
    return max((find_names(each.names, names) for each in skeletons), key=lambda s: np.sum(s >= 0))


def _may_be_stems(ids: Sequence[Any], catalogue: Catalogue) -> bool:
    """Whether all these ids are file stems, and one is that of an image with another id."""
    stems = [plain_stem(split_path(name)[-1]) for name in catalogue.file_names]
    of_others = {stem for stem, own in zip(stems, catalogue.image_ids) if stem != str(own)}
    as_stems = {plain_stem(split_path(each)[-1]) for each in ids}
    return as_stems.issubset(stems) and not as_stems.isdisjoint(of_others)


def _in_catalogue(poses: Predictions, truth: GroundTruth, images: np.ndarray | None) -> Predictions:
    annotations = truth.annotations
    used = np.unique(annotations.category[~annotations.ignored])
    if list(poses.catalogue.category_ids) == [ANY_CATEGORY] and len(used) == 1:
        poses = poses.in_one_category(annotations.catalogue.category_ids[used[0]])
    return poses.in_catalogue(annotations.catalogue, images)


def _typed(ids: Sequence[Any]) -> str:
    types = ' and '.join(sorted({type(value).__name__ for value in ids}))
    return f'{types}: {quote_first(ids)}'


def mean_fit(predictions: Predictions, annotations: Annotations, skeleton: Skeleton) -> float:
    """The mean of each annotation's best OKS, on a sample."""
    poses, sample = _sample(predictions, annotations)
    if not len(poses) or not len(sample):
        return 0.0
    pairs = find_pairs(poses, sample, skeleton.variances, 0.01)
    best = np.zeros(len(sample))
    np.maximum.at(best, pairs.annotation, pairs.oks)
    return float(best.mean())


def _sample(predictions: Predictions, annotations: Annotations) -> tuple[Predictions, Annotations]:
    non_ignored = ~annotations.ignored
    groups = np.intersect1d(annotations.group[non_ignored], predictions.group)
    groups = groups[evenly(len(groups), _GROUPS_SAMPLED)]
    rows = np.flatnonzero(non_ignored & np.isin(annotations.group, groups))
    sample = annotations.take(rows[rank_in_run(annotations.group[rows]) < _POSES_PER_GROUP])
    poses = predictions.best_in_groups(groups, _POSES_PER_GROUP)
    # `area` may be the very thing that is wrong, so the boxes give the scale.
    area = geometry.area_of_boxes(sample.box) * geometry.AREA_PER_BOX
    return poses, replace(sample, area=np.where(area > 0, area, sample.area))
