"""Where the rest of the loss lies, and the most that it could give back. Nothing is prescribed.

The code of each is its cause's name.
"""

from __future__ import annotations

from typing import Any, Callable, Dict, Iterator, Sequence, Tuple

import numpy as np

from ...diagnosis.base import Diagnosis
from ...diagnosis.classes import GOOD, INVERSION, JITTER, MISS
from ...diagnosis.definitions import POINT_CAUSES
from ...diagnosis.hotspots import Hotspot, costliest_keypoints, find_hotspot
from ...diagnosis.unmatched import REASONS
from ...structures.instances import positions
from ...structures.ragged import ranks
from ..case import Case
from ..hypothesis import Conclusion, Detector, Edit, Hypothesis, Picture, with_points
from ..proof import upper_bound

_PLACES = dict(
    small='small objects',
    large='large objects',
    crowded='overlapping objects',
    occluded='occluded keypoints',
)
# A template, and its evidence.
_Seen = Tuple[str, Dict[str, Any]]


def describe(diagnosis: Diagnosis, case: Case, causes: Sequence[str]) -> Iterator[Conclusion]:
    for cause in causes:
        seen, evidence = _BY_CAUSE[cause](diagnosis)
        keypoints, proof = [], None
        if cause in POINT_CAUSES:
            worst = costliest_keypoints(diagnosis.cause_point_losses(cause).sum(axis=0))
            keypoints = [diagnosis.skeleton.names[k] for k in worst]
        if spot := find_hotspot(diagnosis, cause):
            place = "{field:name} '{value:name}'" if spot.name else _PLACES[spot.kind]
            seen += (
                f' {{share_of_loss:.0%}} of the loss is on {place} ({{share_of_data:.0%}} of all).'
            )
            evidence.update(share_of_loss=spot.share_of_loss, share_of_data=spot.share_of_data)
            evidence.update(dict(field=spot.kind, value=spot.name) if spot.name else {})
            if cause in POINT_CAUSES:
                proof = upper_bound(case, _made_perfect(spot, diagnosis, case))
        hypothesis = Hypothesis(
            'training',
            seen,
            evidence=evidence,
            keypoints=keypoints,
            remedy='Perfect keypoints there',
            detector=_detector_of(cause),
        )
        yield Conclusion(hypothesis, 'training', proof if proof and proof.gain > 0 else None)


def _detector_of(cause: str) -> Detector:
    pictures: dict[str, Picture] = dict(score='ranking', undetected='reasons')
    picture = pictures.get(cause, 'losses' if cause in POINT_CAUSES else 'scores')
    return Detector(cause, shown_by=cause, picture=picture, label=cause.capitalize())


def _made_perfect(spot: Hotspot, diagnosis: Diagnosis, case: Case) -> Edit:
    objects = case.paired.objects
    is_there = objects.occluded
    if spot.members is not None:
        ids = diagnosis.annotations.ids[spot.members].tolist()
        is_there = (positions(objects.ids, ids) >= 0)[:, None]
    return with_points(case, np.where(is_there, case.paired.labels, np.nan))


def _share_of(cause: str, diagnosis: Diagnosis) -> dict[str, Any]:
    return dict(share=diagnosis.cause_counts[cause] / max(diagnosis.budget_classes.counts.sum(), 1))


def _miss(diagnosis: Diagnosis) -> _Seen:
    classes, evidence = diagnosis.budget_classes, _share_of('miss', diagnosis)
    missed, poses = classes.label == MISS, diagnosis.predictions.take(classes.pairs.prediction)
    if (blank := (poses.placeholders & missed).sum() / max(missed.sum(), 1)) > 0.5:
        seen = '{share:.0%} of the keypoints are missed, and {blank:.0%} of those have no position.'
        return seen, dict(evidence, blank=blank)
    return '{share:.0%} of the keypoints are far off.', evidence


def _swap(diagnosis: Diagnosis) -> _Seen:
    return '{share:.1%} of the keypoints are on a neighbour.', _share_of('swap', diagnosis)


def _inversion(diagnosis: Diagnosis) -> _Seen:
    label = diagnosis.budget_classes.label
    inverted = (label == INVERSION).sum(axis=1)
    is_whole = inverted > (label <= MISS).sum(axis=1) / 2
    kind = 'whole poses' if inverted[is_whole].sum() > inverted.sum() / 2 else 'single limbs'
    seen = f'{{share:.1%}} of the keypoints are on the other side, mostly in {kind}.'
    return seen, _share_of('inversion', diagnosis)


def _jitter(diagnosis: Diagnosis) -> _Seen:
    classes = diagnosis.budget_classes
    typical = np.median(abs(classes.offset[classes.label == JITTER]))
    seen = '{share:.0%} of the keypoints are near but not close, typically {typical:.1f} px off.'
    return seen, dict(_share_of('jitter', diagnosis), typical=typical)


def _fine(diagnosis: Diagnosis) -> _Seen:
    classes = diagnosis.budget_classes
    typical = np.median(abs(classes.offset[classes.label == GOOD]))
    return 'The good keypoints are typically {typical:.1f} px off.', dict(typical=typical)


def _score(diagnosis: Diagnosis) -> _Seen:
    classes = diagnosis.budget_classes
    score = diagnosis.predictions.score[classes.pairs.prediction]
    if len(np.unique(score)) < 2:
        return 'All poses have one score.', {}
    agreement = np.corrcoef([ranks(score), ranks(classes.quality)])[0, 1]
    seen = "Scores follow the poses' quality at a rank correlation of {agreement:.2f}."
    return seen, dict(agreement=agreement)


def _duplicate(diagnosis: Diagnosis) -> _Seen:
    roles = diagnosis.roles
    counts = dict(extra=roles.duplicate.sum(), on=len(np.unique(roles.nearest[roles.duplicate])))
    return 'Extra poses: {extra:,}, on {on:,} of the objects.', counts


def _background(diagnosis: Diagnosis) -> _Seen:
    score, pairs = diagnosis.predictions.score, diagnosis.budget_classes.pairs
    typical = np.median(score[pairs.prediction]) if len(pairs) else -np.inf
    confident = np.sum(diagnosis.roles.background & (score > typical))
    return '{confident:,} such poses score above the typical true one.', dict(confident=confident)


def _undetected(diagnosis: Diagnosis) -> _Seen:
    counts = diagnosis.undetected_by_reason
    reason = max(counts, key=counts.__getitem__)
    evidence = dict(lost=counts[reason], undetected=sum(counts.values()), reason=reason)
    return f'{{lost:,}} of {{undetected:,}} are objects {REASONS[reason]}.', evidence


_BY_CAUSE: dict[str, Callable[[Diagnosis], _Seen]] = dict(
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
