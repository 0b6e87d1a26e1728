"""Advice from the budget, for what no repair brings back. Its code is the cause's name."""

from __future__ import annotations

from dataclasses import replace
from typing import Any, Callable, Iterator, Mapping, NamedTuple, Sequence

import numpy as np

from ...diagnosis.base import Diagnosis
from ...diagnosis.classes import INVERSION, JITTER, MISS
from ...diagnosis.definitions import POINT_CAUSES
from ...diagnosis.hotspots import Hotspot, costliest_keypoints, find_hotspot
from ...diagnosis.unmatched import REASONS
from ...inputs.origin import Origin
from ...structures.ragged import ranks
from ..hypothesis import ANY_TOOL, Detector, Hypothesis, Picture

# A wrong channel order or input size looks just like a weak model.
_IF_SET_UP = "If the test's preprocessing is the training's,"
_PLACES = dict(
    small=('small objects', 'train on more small objects, or use sharper photos.'),
    large=('large objects', 'train with a larger input.'),
    crowded=('overlapping objects', 'train on more overlap.'),
    occluded=('occluded keypoints', 'train with more occlusion.'),
)
_THRESHOLDS: dict[Any, str] = dict(yolo='`conf`', sleap='`peak_threshold`')


class _Advice(NamedTuple):
    """`seen` and `fix` are templates of `evidence`. A guess is at what training lacks."""

    seen: str
    fix: str
    evidence: Mapping[str, Any] = {}
    command: str | None = None
    is_a_guess: bool = False


def advise(
    diagnosis: Diagnosis, origin: Origin, causes: Sequence[str], fit: Hypothesis | None = None
) -> Iterator[Hypothesis]:
    """`fit` is `overfit` or `underfit`, if that is known. It takes the place of any guess."""
    is_fit_told = False
    for cause in causes:
        spot, keypoints, where = find_hotspot(diagnosis, cause), [], []
        if cause in POINT_CAUSES:
            worst = costliest_keypoints(diagnosis.cause_point_losses(cause).sum(axis=0))
            keypoints = [diagnosis.skeleton.names[k] for k in worst]
            where = ['worst in {keypoints}'] if keypoints else []
        advice = _BY_CAUSE[cause](diagnosis, origin, spot)
        evidence = dict(advice.evidence)
        if spot:
            place = "{field:name} '{value:name}'" if spot.name else _PLACES[spot.kind][0]
            where.append(f'{{share_of_loss:.0%}} is on {place} ({{share_of_data:.0%}} of all)')
            evidence.update(share_of_loss=spot.share_of_loss, share_of_data=spot.share_of_data)
            evidence.update(dict(field=spot.kind, value=spot.name) if spot.name else {})
        seen = '; '.join(filter(None, [advice.seen, *where]))
        seen = seen and f'{seen[:1].upper()}{seen[1:]}.'
        if not (fit and advice.is_a_guess):
            fixes: dict[Any, str] = {ANY_TOOL: advice.fix}
            yield Hypothesis(
                'training',
                seen,
                fixes,
                evidence,
                keypoints,
                command=advice.command,
                detector=_detector_of(cause),
            )
        elif not is_fit_told:
            is_fit_told, evidence = True, {**evidence, **fit.evidence}
            yield replace(fit, seen=f'{fit.seen} {seen}', evidence=evidence, keypoints=keypoints)


def _detector_of(cause: str) -> Detector:
    pictures: dict[str, Picture] = dict(score='ranking', undetected='reasons')
    picture = pictures.get(cause, 'losses' if cause in POINT_CAUSES else 'scores')
    return Detector(cause, shown_by=cause, picture=picture, label=cause.capitalize())


def _train(origin: Origin, spot: Hotspot | None, otherwise: str) -> str:
    if spot is None:
        advice = otherwise
    elif spot.kind == 'split':
        advice = 'label more, and more varied, frames.'
    else:
        advice = 'label more data of that kind.' if spot.name else _PLACES[spot.kind][1]
    # The other tools test with the settings of their training by themselves.
    is_in_doubt = origin.may_be_mmposes and not origin.is_set_up_right
    return f'{_IF_SET_UP} {advice}' if is_in_doubt else advice.capitalize()


def _miss(diagnosis: Diagnosis, origin: Origin, spot: Hotspot | None) -> _Advice:
    classes = diagnosis.budget_classes
    missed, poses = classes.label == MISS, diagnosis.predictions.take(classes.pairs.prediction)
    if (blank := (poses.placeholders & missed).sum() / max(missed.sum(), 1)) > 0.5:
        threshold = (
            '`peak_threshold`' if origin.tool == 'sleap' else "the model's keypoint threshold"
        )
        return _Advice('{blank:.0%} have no position', f'Lower {threshold}.', dict(blank=blank))
    if np.isnan(poses.x[missed]).sum() > missed.sum() / 2:
        return _Advice('most are NaN', 'The model has diverged: see to its loss and learning rate.')
    fix = _train(origin, spot, 'add training data or capacity.')
    skeleton = diagnosis.skeleton
    if origin.tool == 'yolo' and not (skeleton.mirror_pairs or skeleton.has_names):
        fix = f'If keypoints have a left and right, first pair them in `flip_idx`. If not: {fix}'
    return _Advice('', fix, is_a_guess=True)


def _swap(diagnosis: Diagnosis, origin: Origin, spot: Hotspot | None) -> _Advice:
    boxes = '' if origin.boxes in ('none', None) else 'Check that each box holds one object. '
    return _Advice('', boxes + _train(origin, None, 'train on more overlap.'))


def _inversion(diagnosis: Diagnosis, origin: Origin, spot: Hotspot | None) -> _Advice:
    label = diagnosis.budget_classes.label
    inverted = (label == INVERSION).sum(axis=1)
    is_whole = inverted > (label <= MISS).sum(axis=1) / 2
    if inverted[is_whole].sum() <= inverted.sum() / 2:
        command = 'audit' if diagnosis.similarity == 'OKS' else None
        flips = '`flip_idx`, and ' if origin.tool == 'yolo' else ''
        fix = f'Check {flips}the sides of the labels.'
        return _Advice('mostly single limbs', fix, command=command)
    pairs: dict[Any, str] = dict(mmpose="the metainfo's `swap` fields", yolo='`flip_idx`')
    flipping = pairs.get(origin.tool, 'that flipping in training exchanges the sides')
    return _Advice('mostly whole poses', f'Check {flipping}, and add views from behind.')


def _jitter(diagnosis: Diagnosis, origin: Origin, spot: Hotspot | None) -> _Advice:
    classes = diagnosis.budget_classes
    distances = abs(classes.offset[classes.label == JITTER])
    fix = _train(origin, spot, 'train at a higher resolution.')
    if not len(distances):
        return _Advice('', fix, is_a_guess=True)
    typical = dict(typical=np.median(distances))
    return _Advice('typically {typical:.1f} px off', fix, typical, is_a_guess=True)


def _fine(diagnosis: Diagnosis, origin: Origin, spot: Hotspot | None) -> _Advice:
    return _Advice('', 'The labels may be no more exact: see how far a second labeller differs.')


def _score(diagnosis: Diagnosis, origin: Origin, spot: Hotspot | None) -> _Advice:
    classes = diagnosis.budget_classes
    score = diagnosis.predictions.score[classes.pairs.prediction]
    if len(np.unique(score)) < 2:
        return _Advice('all poses have one score', 'Have the model tell how sure it is of each.')
    agreement = np.corrcoef([ranks(score), ranks(classes.quality)])[0, 1]
    seen = "scores follow the poses' quality at a rank correlation of {agreement:.2f}"
    return _to_tune(seen, dict(agreement=agreement), origin, 'Only the ranking suffers from that.')


def _duplicate(diagnosis: Diagnosis, origin: Origin, spot: Hotspot | None) -> _Advice:
    roles = diagnosis.roles
    counts = dict(extra=roles.duplicate.sum(), on=len(np.unique(roles.nearest[roles.duplicate])))
    fix = "Lower NMS's `iou`." if origin.tool == 'yolo' else 'Keep one pose for each object.'
    return _to_tune('extra poses: {extra:,}, on {on:,} of the objects', counts, origin, fix)


def _to_tune(seen: str, evidence: dict[str, Any], origin: Origin, otherwise: str) -> _Advice:
    if origin.may_be_mmposes:
        return _Advice(seen, '`tune` searches for better scores and NMS.', evidence, 'tune')
    return _Advice(seen, otherwise, evidence)


def _background(diagnosis: Diagnosis, origin: Origin, spot: Hotspot | None) -> _Advice:
    score, pairs = diagnosis.predictions.score, diagnosis.budget_classes.pairs
    typical = np.median(score[pairs.prediction]) if len(pairs) else -np.inf
    trained = 'the detector' if origin.boxes == 'detected' else 'the model'
    return _Advice(
        '{confident:,} of them score above the typical true pose',
        f'See which are objects without a label. Otherwise train {trained} on such backgrounds.',
        dict(confident=np.sum(diagnosis.roles.background & (score > typical))),
        'audit',
    )


def _undetected(diagnosis: Diagnosis, origin: Origin, spot: Hotspot | None) -> _Advice:
    counts = diagnosis.undetected_by_reason
    reason = max(counts, key=counts.__getitem__)
    nms = origin.recipe and origin.recipe.nms
    threshold = _THRESHOLDS.get(origin.tool, "the model's score threshold")
    by_boxes: dict[Any, str] = dict(
        detected="Lower the detector's score threshold, or improve its recall.",
        labelled='Check that the model is run on every labelled box.',
    )
    fixes = dict(
        limit='Raise `max_dets`.' if nms else 'Remove duplicates with NMS, or raise `max_dets`.',
        nms='Raise its threshold' + ('.' if nms and nms.mode != 'hard' else ', or use soft NMS.'),
        pose=_train(origin, spot, 'check their labels, and train on harder objects.'),
        box=by_boxes.get(origin.boxes, f'Lower {threshold}, or train on more such objects.'),
        category='Check the labels of these classes, and train on more of them.',
        taken='Look for objects that are labelled twice. Otherwise train on more overlap.',
    )
    return _Advice(
        f'{{lost:,}} of {{undetected:,}} are objects {REASONS[reason]}',
        fixes[reason],
        dict(lost=counts[reason], undetected=sum(counts.values()), reason=reason),
    )


_BY_CAUSE: dict[str, Callable[[Diagnosis, Origin, Hotspot | None], _Advice]] = dict(
    miss=_miss,
    swap=_swap,
    inversion=_inversion,
    jitter=_jitter,
    fine=_fine,
    score=_score,
    duplicate=_duplicate,
    background=_background,
    undetected=_undetected,
)
