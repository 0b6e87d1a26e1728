"""What can be wrong with predictions. Each step returns poses that are safe to go on with."""

from __future__ import annotations

from typing import Any, Iterator, Sequence

import numpy as np

from ..formats.coco.records import MAX_INSTANCES_PER_IMAGE
from ..model.findings import Finding, Level, count_of, some
from ..model.instances import Annotations, Predictions
from ..model.ragged import rank_in_run
from ..model.skeleton import Skeleton
from .box_layout import likely_layout
from .patterns import find_pattern

_BOXES_SAMPLED = 2_000


def repair_numbers(predictions: Predictions) -> tuple[Predictions, list[Finding]]:
    """Report what is not finite, and rank the poses without a score last."""
    findings = []
    cause = 'The model may have diverged: look at its loss, learning rate and mixed precision.'
    lost = np.isnan(predictions.x)
    if lost.any():
        message = (
            f'NaN or infinite keypoints: {lost.sum():,}, in {_which(predictions, lost.any(axis=1))}'
            f'. Each scores ks 0 here, while xtcocotools lets such a pose match anything. {cause}'
        )
        findings.append(Finding('warning', message))
    unscored = ~np.isfinite(predictions.score)
    if unscored.any():
        message = (
            f'The score is NaN or infinite in {_which(predictions, unscored)}; they rank last.'
        )
        findings.append(Finding('warning', f'{message} {cause}'))
    return predictions.with_finite_scores(), findings


def limit_per_image(predictions: Predictions, level: Level) -> tuple[Predictions, list[Finding]]:
    """Keep the best-scored poses of an image that has more than can be worked on."""
    in_image = np.bincount(predictions.image, minlength=1)
    if in_image.max() <= MAX_INSTANCES_PER_IMAGE:
        return predictions, []
    order = np.lexsort((-predictions.score, predictions.image))
    kept = np.sort(order[rank_in_run(predictions.image[order]) < MAX_INSTANCES_PER_IMAGE])
    message = (
        f'Image {predictions.catalogue.image_ids[int(in_image.argmax())]!r} has {in_image.max():,} '
        f'predictions, and the limit is {MAX_INSTANCES_PER_IMAGE:,} an image. Only the best-scored '
        "can be evaluated. Raise the model's score threshold."
    )
    return predictions.take(kept), [Finding(level, message)]


def align(
    predictions: Predictions, annotations: Annotations, names: tuple[str, str]
) -> tuple[Predictions, list[Finding]]:
    """Move into the annotations' catalogue, without the poses that have no place in it.

    Args:
        predictions: In a catalogue of their own.
        annotations: The ground truth.
        names: What to call the predictions and the annotations.
    """
    own, catalogue = predictions.catalogue, annotations.catalogue
    aligned = predictions.in_catalogue(catalogue)
    findings = []
    no_image, no_category = aligned.image < 0, aligned.category < 0
    if no_image.any():
        strays = [own.image_ids[i] for i in np.unique(predictions.image[no_image])]
        message = (
            f'The `image_id` of {count_of(no_image.sum(), "prediction")} in {names[0]} '
            f'({_typed(strays)}) is not in {names[1]} ({_typed(catalogue.image_ids)}), so they '
            'cannot be scored. Use the annotation file of these images, with ids of the same type.'
        )
        findings.append(Finding('error', message))
    if no_category.any():
        strays = [own.category_ids[i] for i in np.unique(predictions.category[no_category])]
        message = (
            f'The category of {count_of(no_category.sum(), "prediction")} ({some(strays)}) is not '
            f"among the annotations' categories ({some(catalogue.category_ids)}), so they count "
            'for nothing and AP may be 0. Use the same `category_id` in both; MMPose gives 1 to '
            'detector boxes and bottom-up poses.'
        )
        findings.append(Finding('warning', message))
    return aligned.without(no_image | no_category), findings


def check_predictions(
    predictions: Predictions, annotations: Annotations, skeleton: Skeleton
) -> list[Finding]:
    """Findings on aligned predictions."""
    if not len(predictions):
        message = (
            'There are no predictions to score, so AP is 0. Check the detector boxes and the '
            "model's score threshold; early in training this can be normal."
        )
        return [Finding('warning', message)]
    return [
        *_check_coverage(predictions, annotations),
        *_check_poses(predictions),
        *find_pattern(predictions, annotations, skeleton),
    ]


def _check_coverage(predictions: Predictions, annotations: Annotations) -> Iterator[Finding]:
    catalogue, owed = annotations.catalogue, ~annotations.ignored
    images = np.unique(annotations.image[owed])
    bare = images[np.bincount(predictions.image, minlength=images.max(initial=0) + 1)[images] == 0]
    # Any model finds nobody in a few images.
    if len(bare) > 0.2 * len(images):
        yield Finding(
            'warning',
            f'Predictions cover only {1 - len(bare) / len(images):.0%} of the images with labelled '
            f'instances: {len(bare):,} of {len(images):,} have none (ids '
            f'{some(catalogue.image_ids[i] for i in bare)}). Their instances count as undetected, '
            'which caps AP. Run the model on all images, or cut the annotations to the same ones.',
        )
    unpredicted = np.setdiff1d(annotations.category[owed], predictions.category)
    if len(unpredicted):
        yield Finding(
            'warning',
            f'There are annotations but no predictions in {count_of(len(unpredicted), "category")}'
            f': {some(catalogue.category_names[i] for i in unpredicted)} (ids '
            f'{some(catalogue.category_ids[i] for i in unpredicted)}). Each adds an AP of 0 to the '
            'mean. Check that predictions carry the right `category_id`.',
        )


def _check_poses(predictions: Predictions) -> Iterator[Finding]:
    unconfident = predictions.unconfident
    if unconfident.any():
        yield Finding(
            'warning' if unconfident.mean() > 0.01 else 'note',
            f'No keypoint score is above 0 in {_which(predictions, unconfident)}. They are '
            'dropped, as xtcocotools drops them, and find nobody. If they are real poses, write '
            'a positive third number for each keypoint (for logits, their sigmoid).',
        )
    sample = predictions.take(
        np.arange(0, len(predictions), len(predictions) // _BOXES_SAMPLED + 1)
    )
    layout = sample.box is not None and likely_layout(sample.box, sample.bounds)
    if layout:
        yield Finding(
            'warning',
            f'`bbox` looks like {layout} in the {count_of(len(predictions), "prediction")}. Their '
            'areas are then wrong, which changes AP (M), AP (L) and NMS. Write x, y, w, h.',
        )


def _which(predictions: Predictions, faulty: np.ndarray) -> str:
    ids = some(predictions.catalogue.image_ids[i] for i in np.unique(predictions.image[faulty]))
    return f'{faulty.sum():,} of {count_of(len(predictions), "prediction")} (image ids {ids})'


def _typed(ids: Sequence[Any]) -> str:
    types = ' and '.join(sorted({type(value).__name__ for value in ids}))
    return f'{types}: {some(ids)}'
