"""Names a mistake that all predictions share, by trying its repair on a sample of images."""

from __future__ import annotations

from dataclasses import replace
from typing import Iterator

import numpy as np

from ..metrics.similarity import find_pairs
from ..model import geometry
from ..model.annotations import Annotations
from ..model.findings import Finding, format_count
from ..model.predictions import Predictions
from ..model.ragged import evenly, rank_in_run
from ..model.skeleton import Skeleton
from .keypoint_order import describe_order, likely_order
from .misalignment import corresponding_points, robust_line

_GROUPS_SAMPLED = 60
_POSES_PER_GROUP = 50


def find_pattern(
    predictions: Predictions, annotations: Annotations, skeleton: Skeleton
) -> list[Finding]:
    """A warning if one simple change to all coordinates makes the poses fit far better."""
    poses, sample = _sample(predictions, annotations)
    if not len(poses) or not len(sample):
        return []

    before = best = _fit(poses, sample, skeleton)
    findings = []
    for code, pattern, fix, x, y in _repairs(poses, sample, skeleton):
        after = _fit(replace(poses, x=x, y=y), sample, skeleton)
        # Simpler patterns come first, and give way only to a clearly better one.
        if after > max(1.15 * before + 0.1, best + 0.05):
            best = after
            message = (
                f'The predictions look as if they had {pattern}, which costs most of the AP: '
                'undoing it lifts the mean OKS of '
                f'{format_count(len(sample), "sampled annotation")} from {before:.2f} to '
                f'{after:.2f}. {fix}'
            )
            findings = [Finding('warning', code, message)]

    order = likely_order(poses, sample, skeleton)
    after = _fit(replace(poses, x=poses.x[:, order], y=poses.y[:, order]), sample, skeleton)
    if after > best + (0.05 if findings else 0.01):
        return [describe_order(order, skeleton, before, after)]
    return findings


def mean_fit(predictions: Predictions, annotations: Annotations, skeleton: Skeleton) -> float:
    """The mean of each annotation's best OKS, on a sample."""
    poses, sample = _sample(predictions, annotations)
    return _fit(poses, sample, skeleton) if len(poses) and len(sample) else 0.0


def _fit(poses: Predictions, annotations: Annotations, skeleton: Skeleton) -> float:
    pairs = find_pairs(poses, annotations, skeleton.variances, 0.01)
    best = np.zeros(len(annotations))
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


def _repairs(
    poses: Predictions, annotations: Annotations, skeleton: Skeleton
) -> Iterator[tuple[str, str, str, np.ndarray, np.ndarray]]:
    """Each pattern's code, its name and fix in words, and the coordinates without it."""
    x, y = poses.x.astype(float), poses.y.astype(float)
    normalised = (
        'poses-normalised',
        'coordinates normalised to 0..1',
        'Multiply by the image width and height.',
    )
    if np.mean(np.maximum(abs(x), abs(y)) < 1.5) > 0.9:
        size = annotations.catalogue.image_sizes[poses.image]
        yield *normalised, x * size[:, :1], y * size[:, 1:]
    yield 'xy-exchanged', 'x and y exchanged', 'Write x before y.', y, x
    yield (
        'sides-exchanged',
        'left and right exchanged throughout',
        "Check the keypoint order, the metainfo's `swap` fields and flip testing.",
        x[:, skeleton.mirror],
        y[:, skeleton.mirror],
    )

    predicted, true = corresponding_points(poses, annotations)
    if not predicted.size:
        return
    fix = 'Check how coordinates are mapped back from the crop or the resized image.'
    offset = np.median(predicted - true, axis=1)
    yield (
        'poses-shifted',
        f'a constant offset of ({offset[0]:+.1f}, {offset[1]:+.1f}) pixels',
        fix,
        x - offset[0],
        y - offset[1],
    )
    scale, offset = np.array([robust_line(*axis) for axis in zip(true, predicted)]).T
    if np.all(abs(scale) > 1e-9):
        shifted = f' and an offset of ({offset[0]:+.0f}, {offset[1]:+.0f})'
        pattern = f'a constant scale of {scale[0]:.3g} in x and {scale[1]:.3g} in y'
        pattern += shifted if np.any(abs(offset / scale) > 5) else ''
        words = normalised if abs(predicted).max() < 1.5 else ('poses-scaled', pattern, fix)
        yield *words, (x - offset[0]) / scale[0], (y - offset[1]) / scale[1]
