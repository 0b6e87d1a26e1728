"""What can be wrong with predictions. Each step returns poses that are safe to go on with."""

from __future__ import annotations

from typing import Iterator

import numpy as np

from ...metrics.pose_similarity import PoseSimilarity
from ...metrics.similarity import find_pairs
from ...metrics.suppression import suppress
from ...structures.annotations import Annotations
from ...structures.findings import Finding, Level, format_count, quote_first
from ...structures.geometry import area_of_bounds
from ...structures.instances import Id
from ...structures.limits import MAX_INSTANCES_PER_IMAGE, MAX_MATCHING_PAIRS
from ...structures.predictions import Predictions
from ...structures.ragged import evenly, rank_in_run
from ...structures.skeleton import Skeleton
from ...structures.sources import GroundTruth
from .box_layout import layout_of_poses

_GROUPS_SAMPLED, _POSES_SAMPLED = 100, 100
# Any model finds nobody in a few images, so up to this share is no cause for a warning.
_USUALLY_UNCOVERED = 0.2


def repair_numbers(predictions: Predictions) -> tuple[Predictions, list[Finding]]:
    """Report what is not finite, and rank the poses without a score last."""
    findings = []
    cause = 'The model may have diverged: look at its loss, learning rate and mixed precision.'
    # With a score of 0, NaN is how several tools write a keypoint that they did not find.
    lost = np.isnan(predictions.x) & (predictions.confidence != 0)
    if lost.any():
        message = (
            f'NaN or infinite keypoints: {lost.sum():,}, in {_which(predictions, lost.any(axis=1))}'
            f'. Each is a miss here, while xtcocotools lets such a pose match anything. {cause}'
        )
        ids = _images(predictions, lost.any(axis=1))
        findings.append(Finding('warning', 'keypoints-not-finite', message, ids))
    unscored = ~np.isfinite(predictions.score)
    if unscored.any():
        message = (
            f'The score is NaN or infinite in {_which(predictions, unscored)}; they rank last.'
        )
        ids = _images(predictions, unscored)
        findings.append(Finding('warning', 'score-not-finite', f'{message} {cause}', ids))
    return predictions.with_finite_scores(), findings


def limit_per_image(predictions: Predictions, level: Level) -> tuple[Predictions, list[Finding]]:
    """Keep the best-scored poses of an image that has more than can be worked on."""
    in_image = np.bincount(predictions.image, minlength=1)
    if in_image.max() <= MAX_INSTANCES_PER_IMAGE:
        return predictions, []
    order = np.lexsort((-predictions.score, predictions.image))
    kept = np.sort(order[rank_in_run(predictions.image[order]) < MAX_INSTANCES_PER_IMAGE])
    image_id = predictions.catalogue.image_ids[int(in_image.argmax())]
    message = (
        f'Image {image_id!r} has {in_image.max():,} '
        f'predictions, and the limit is {MAX_INSTANCES_PER_IMAGE:,} an image. Only the best-scored '
        "can be evaluated. Raise the model's score threshold."
    )
    return predictions.take(kept), [Finding(level, 'too-many-predictions', message, [image_id])]


def check_predictions(
    predictions: Predictions, annotations: Annotations, may_be_mmposes: bool, ran_on_all: bool
) -> list[Finding]:
    """Findings on aligned predictions."""
    if not len(predictions):
        message = (
            'There are no predictions to score, so AP is 0. Check that the model ran, and its '
            'score thresholds; early in training this can be normal.'
        )
        used = np.unique(annotations.category[~annotations.ignored])
        cause = _box_file_cause([annotations.catalogue.category_ids[i] for i in used])
        return [Finding('warning', 'no-predictions', message + cause * may_be_mmposes)]
    return [
        *(_check_coverage(predictions, annotations) if ran_on_all else ()),
        *_check_categories(predictions, annotations, may_be_mmposes),
        *_check_poses(predictions),
        *_check_boxes(predictions, annotations),
    ]


def check_matching_pairs(predictions: Predictions, truth: GroundTruth) -> list[Finding]:
    """An error if so many poses compete for the same labels that matching would take hours."""
    groups, counts = np.unique(predictions.group, return_counts=True)
    scored = counts.clip(max=truth.protocol.max_dets)
    for group, count in zip(groups[scored > _POSES_SAMPLED], scored[scored > _POSES_SAMPLED]):
        rows = np.flatnonzero(predictions.group == group)
        sample = predictions.take(rows[evenly(len(rows), 2 * _POSES_SAMPLED)])
        annotations = truth.annotations.take(
            (truth.annotations.group == group) & ~truth.annotations.ignored
        )
        pairs = (
            len(find_pairs(sample, annotations, truth.skeleton.variances, 0.5))
            * count
            / len(sample)
        )
        if pairs > MAX_MATCHING_PAIRS:
            image_id = predictions.catalogue.image_ids[sample.image[0]]
            message = (
                f'Image {image_id!r} has about {pairs:,.0f} pairs of a pose and a label at OKS '
                f'0.5, and the limit is {MAX_MATCHING_PAIRS:,}. Look for repeated labels, and for '
                'areas or sigmas that are too large, or lower `max_dets`.'
            )
            return [Finding('error', 'too-many-rivals', message, [image_id])]
    return []


def share_of_copies(predictions: Predictions, skeleton: Skeleton) -> float:
    """Estimate the share of poses that are near copies of a better one. A mere few give 0."""
    groups = np.unique(predictions.group)
    poses = predictions.best_in_groups(groups[evenly(len(groups), _GROUPS_SAMPLED)], _POSES_SAMPLED)
    area = area_of_bounds(poses.box_or_own_bounds.astype(float))
    similarity = PoseSimilarity(poses, skeleton.variances, area)
    copies = len(poses) - len(suppress(similarity, np.arange(len(poses)), poses.group, 0.9))
    return copies / len(poses) if copies > max(0.05 * len(poses), 2) else 0


def _check_coverage(predictions: Predictions, annotations: Annotations) -> Iterator[Finding]:
    catalogue, non_ignored = annotations.catalogue, ~annotations.ignored
    images = np.unique(annotations.image[non_ignored])
    bare = images[np.bincount(predictions.image, minlength=images.max(initial=0) + 1)[images] == 0]
    ids = [catalogue.image_ids[i] for i in bare]
    if len(bare) > _USUALLY_UNCOVERED * len(images):
        yield Finding(
            'warning',
            'images-uncovered',
            f'Predictions cover only {1 - len(bare) / len(images):.0%} of the images with labelled '
            f'instances: {len(bare):,} of {len(images):,} have none (ids {quote_first(ids)}). '
            'Their instances count as undetected, which caps AP. Run the model on all images, or '
            'cut the annotations to the same ones.',
            ids,
        )
    elif len(bare):
        message = (
            f'There is no prediction in {len(bare):,} of '
            f'{format_count(len(images), "labelled image")} (ids {quote_first(ids, 3)}).'
        )
        yield Finding('note', 'images-uncovered', message, ids)


def _check_categories(
    predictions: Predictions, annotations: Annotations, may_be_mmposes: bool
) -> Iterator[Finding]:
    catalogue, labelled_in = annotations.catalogue, annotations.category[~annotations.ignored]

    def named(categories: np.ndarray) -> tuple[str, list[Id]]:
        ids = [catalogue.category_ids[i] for i in categories]
        return (
            f'{quote_first(catalogue.category_names[i] for i in categories)} (ids '
            f'{quote_first(ids)})',
            ids,
        )

    unpredicted = np.setdiff1d(labelled_in, predictions.category)
    stray = ~np.isin(predictions.category, annotations.category)
    if stray.any() and (len(unpredicted) or stray.mean() > 0.5):
        which, ids = named(np.unique(predictions.category[stray]))
        labelled = f'The labels are in {named(np.unique(labelled_in))[0]}'
        if stray.mean() > 0.5:
            shifted = 'Some exports list a placeholder category first, which shifts the ids.'
            labelled = f'{shifted} {labelled}: use those ids'
        yield Finding(
            'warning',
            'category-unlabelled',
            f'The category of {format_count(stray.sum(), "prediction")} is {which}, which has no '
            f'annotation, so they find nobody. {labelled}.',
            ids,
        )
    if len(unpredicted):
        which, ids = named(unpredicted)
        yield Finding(
            'warning',
            'category-unpredicted',
            f'There are annotations but no predictions in {format_count(len(ids), "category")}: '
            f'{which}. Each adds an AP of 0 to the mean. Check that the model numbers them as '
            f'the labels do.{_box_file_cause(ids) * may_be_mmposes}',
            ids,
        )


def _box_file_cause(unpredicted: list[Id]) -> str:
    if all(category_id == 1 for category_id in unpredicted):
        return ''
    return (
        " MMPose's `bbox_file` drops every box whose category is not 1: give the category the id "
        '1 in both files, or test on the labelled boxes with `bbox_file=None`.'
    )


def _check_poses(predictions: Predictions) -> Iterator[Finding]:
    unconfident = predictions.unconfident
    if unconfident.any():
        yield Finding(
            'warning' if unconfident.mean() > 0.01 else 'note',
            'poses-unconfident',
            f'No keypoint score is above 0 in {_which(predictions, unconfident)}. They are '
            'dropped, as xtcocotools drops them, and find nobody. If they are real poses, write '
            'a positive third number for each keypoint (for logits, their sigmoid).',
            _images(predictions, unconfident),
        )


def _check_boxes(predictions: Predictions, annotations: Annotations) -> Iterator[Finding]:
    # With `crop_area`, the boxes are as the model got them, and were not written down wrongly.
    if predictions.crop_area is None and (layout := layout_of_poses(predictions, annotations)):
        yield Finding(
            'warning',
            'predicted-box-layout',
            f'`bbox` looks like {layout} in the {format_count(len(predictions), "prediction")}. '
            'Their areas are then wrong, which changes AP (M), AP (L) and NMS. Write x, y, w, h.',
        )


def _images(predictions: Predictions, faulty: np.ndarray) -> list[Id]:
    return [predictions.catalogue.image_ids[i] for i in np.unique(predictions.image[faulty])]


def _which(predictions: Predictions, faulty: np.ndarray) -> str:
    ids = quote_first(_images(predictions, faulty))
    return f'{faulty.sum():,} of {format_count(len(predictions), "prediction")} (image ids {ids})'
