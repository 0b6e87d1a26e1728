"""What to try for each cause, chosen from what was measured."""

from __future__ import annotations

from typing import Callable

import numpy as np

from ..diagnosis.base import Diagnosis
from ..diagnosis.causes import POINT_CAUSES
from ..diagnosis.classes import INVERSION, JITTER, MISS
from ..diagnosis.hotspots import Hotspot, costliest_keypoints, find_hotspot
from ..model.findings import format_count
from ..model.ragged import ranks
from ..results.report_content import ReportContent
from .layout import listed, pixels, shorten

_PLACES = dict(
    small=('small objects', 'Train on more small objects, or use sharper photos.'),
    large=('large objects', 'Use a larger input.'),
    crowded=('overlapping objects', 'Train on more overlap.'),
    occluded=('occluded keypoints', 'Add occlusion augmentation.'),
)
LOST_AT = dict(
    limit=('the detection limit', 'Remove duplicates with NMS, or raise `max_dets`.'),
    nms=('NMS', 'Raise its threshold, or use soft NMS.'),
    pose=('the network', 'A box was there, so train on harder crops, and check their labels.'),
    box=('the detector', "Improve the detector's recall, or lower its score threshold."),
)
# The warnings that account for a cause, and so take the place of any advice on the model.
_WRONG_POINTS = (
    'keypoint-order',
    'keypoints-unpredicted',
    'metainfo-order',
    'sides-exchanged',
    'area-constant',
)
_WRONG_PLACE = (
    'poses-normalised',
    'poses-scaled',
    'poses-shifted',
    'xy-exchanged',
)
_NO_POSES = (
    'category-unpredicted',
    'category-unknown',
    'image-unknown',
    'images-uncovered',
)
_EXPLAINED_BY = dict(
    miss=(*_WRONG_POINTS, *_WRONG_PLACE),
    inversion=_WRONG_POINTS,
    undetected=(*_WRONG_POINTS, *_WRONG_PLACE, *_NO_POSES),
    background=(*_WRONG_POINTS, *_WRONG_PLACE),
)


def advice_for(content: ReportContent, cause: str) -> str:
    diagnosis, explaining = content.diagnosis, _EXPLAINED_BY.get(cause, ())
    if any(each.code in explaining and each.level != 'note' for each in content.findings):
        return 'The warning above may account for this. See to it before you change the model.'
    if cause in POINT_CAUSES:
        return _on_keypoints(diagnosis, cause)
    return _ON_INSTANCES[cause](diagnosis)


def _on_keypoints(diagnosis: Diagnosis, cause: str) -> str:
    spot = find_hotspot(diagnosis, cause)
    worst = costliest_keypoints(diagnosis.cause_point_losses(cause).sum(axis=0))
    names = listed([shorten(diagnosis.skeleton.names[k]) for k in worst])
    evidence = '; '.join(
        filter(None, [names and f'Worst in {names}', _describe(spot) if spot else ''])
    )
    return ' '.join(filter(None, [evidence and f'{evidence}.', _remedy(diagnosis, cause, spot)]))


def _remedy(diagnosis: Diagnosis, cause: str, spot: Hotspot | None) -> str:
    classes, offset = diagnosis.budget_classes, diagnosis.offset
    if cause == 'inversion':
        inverted = (classes.label == INVERSION).sum(axis=1)
        whole = inverted > (classes.label <= MISS).sum(axis=1) / 2
        if inverted[whole].sum() > inverted.sum() / 2:
            return (
                "Mostly whole poses: check the metainfo's `swap` fields, and add views from behind."
            )
        return (
            'Mostly single limbs: try flip testing, and check the labels with `oks-plugin audit`.'
        )
    if cause == 'swap':
        return 'Train on more overlap, and check that each box holds one object.'
    if cause == 'miss':
        missed = classes.label == MISS
        poses = diagnosis.predictions.take(classes.pairs.prediction)
        if (blank := (poses.placeholders & missed).sum() / max(missed.sum(), 1)) > 0.5:
            return f"{blank:.0%} have no position at all: lower the model's keypoint threshold."
        if np.isnan(poses.x[missed]).sum() > missed.sum() / 2:
            return 'Most are NaN: the model has diverged.'
        return _remedy_at(spot) if spot else 'Add training data or capacity.'
    if offset and offset.measure == diagnosis.measure and offset.gain > diagnosis.budget[cause] / 4:
        return 'Take off the offset first.'
    if cause == 'fine':
        return (
            'The labels may be no more exact: compare with a second labeller (`oks-plugin sigmas`).'
        )
    typical = (
        np.median(abs(classes.offset[classes.label == JITTER]))
        if diagnosis.cause_counts[cause]
        else np.nan
    )
    remedy = _remedy_at(spot) if spot else 'Use a larger input or a finer codec, such as UDP.'
    return f'Typically {pixels(typical)} px off. {remedy}'


def _describe(spot: Hotspot) -> str:
    place = f"{spot.kind} '{shorten(spot.name)}'" if spot.name else _PLACES[spot.kind][0]
    return f'{spot.share_of_loss:.0%} is on {place} ({spot.share_of_data:.0%} of all)'


def _remedy_at(spot: Hotspot) -> str:
    if spot.kind == 'split':
        return 'The model does worse on what it has not seen: label more, and more varied, frames.'
    return 'Label more data of that kind.' if spot.name else _PLACES[spot.kind][1]


def _on_score(diagnosis: Diagnosis) -> str:
    classes = diagnosis.budget_classes
    score = diagnosis.predictions.score[classes.pairs.prediction]
    if len(np.unique(score)) < 2:
        return 'All poses have one score, so they rank by chance. Score them by their keypoints.'
    agreement = np.corrcoef([ranks(score), ranks(classes.quality)])[0, 1]
    return (
        f"Scores follow the poses' quality at a rank correlation of {agreement:.2f}. "
        '`oks-plugin tune` fits better ones, with no retraining.'
    )


def _on_duplicates(diagnosis: Diagnosis) -> str:
    roles = diagnosis.roles
    objects = len(np.unique(roles.nearest[roles.duplicate]))
    return (
        f'{format_count(roles.duplicate.sum(), "extra pose")} on '
        f'{format_count(objects, "object")}. Use a stricter or a soft NMS: `oks-plugin tune` finds '
        'the settings.'
    )


def _on_background(diagnosis: Diagnosis) -> str:
    score, pairs = diagnosis.predictions.score, diagnosis.budget_classes.pairs
    if not len(pairs):
        return 'No pose is near any label. Check the coordinates with `oks-plugin check`.'
    confident = np.sum(diagnosis.roles.background & (score >= np.median(score[pairs.prediction])))
    return (
        f'{confident:,} of them score above the typical true pose. See which are unlabelled '
        'objects with `oks-plugin audit`; otherwise train the detector on such backgrounds.'
    )


def _on_undetected(diagnosis: Diagnosis) -> str:
    if not len(diagnosis.predictions):
        return 'No pose was scored. Check the boxes, the score threshold and any warning above.'
    lost_at = diagnosis.lost_at
    stage = max(lost_at, key=lost_at.__getitem__)
    place, remedy = LOST_AT[stage]
    spot = find_hotspot(diagnosis, 'undetected')
    where = f'; {_describe(spot)}' if spot else ''
    return f'{lost_at[stage]:,} of {sum(lost_at.values()):,} were lost at {place}{where}. {remedy}'


_ON_INSTANCES: dict[str, Callable[[Diagnosis], str]] = dict(
    score=_on_score, duplicate=_on_duplicates, background=_on_background, undetected=_on_undetected
)
