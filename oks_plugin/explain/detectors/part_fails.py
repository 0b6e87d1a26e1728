"""`part-fails`: a part of the data scores far worse than the rest. A cause is sought there."""

from __future__ import annotations

from dataclasses import replace
from typing import Sequence

import numpy as np

from ...diagnosis.base import Diagnosis
from ...diagnosis.slices import Part
from ...structures.instances import positions
from ..case import Case
from ..hypothesis import ANY_TOOL, Conclusion, Detector, FailingPart, Hypothesis
from ..judges import PIXEL_ERROR
from ..parts import ORDER, is_far_worse

PART_FAILS = Detector('part-fails', picture='quality')


def clue(part: Part, diagnosis: Diagnosis) -> Hypothesis:
    labels, failing = diagnosis.annotations, _as_failing(part, diagnosis)
    chosen = part.members[~labels.ignored] if part.images is None else part.images
    which = '{count:,} of {total:,} ' + ('objects' if part.images is None else 'images')
    shared = "They have {by:name} '{value:name}'."
    if part.kind == ORDER:
        shared = "They are numbers {value} in the labels' order."
    return Hypothesis(
        'clue',
        f'{which} score {diagnosis.measure} {{score:.1f}}, and the rest {{rest:.1f}}. {shared}',
        {ANY_TOOL: 'See on the page how their photos, labels and poses differ.'},
        dict(
            count=chosen.sum(),
            total=len(chosen),
            score=100 * diagnosis.score_of_part(part)[0],
            rest=100 * diagnosis.score_of_part(_rest_of(part))[0],
            by=part.kind,
            value=part.name,
        ),
        part=failing,
        image_ids=failing.image_ids,
        detector=PART_FAILS,
    )


def is_explained_by(faults: Sequence[Conclusion], part: Part, diagnosis: Diagnosis) -> bool:
    """Tell whether these faults of a part are most of what sets it apart from the rest."""
    own, rest = (diagnosis.score_of_part(each)[0] for each in (part, _rest_of(part)))
    is_evident = any(not each.proof or each.proof.measure == PIXEL_ERROR for each in faults)
    return is_evident or sum(each.share_won for each in faults) > (rest - own) / 2 > 0


def confined_to(part: Part, diagnosis: Diagnosis, fault: Conclusion) -> Conclusion:
    """Say of a fault that was found on a part alone that it holds only there."""
    hypothesis, failing = fault.hypothesis, _as_failing(part, diagnosis)
    where = "{part_by:name} '{part_value:name}'"
    if part.kind == ORDER:
        where = "images {part_value} of the labels' order"
    evidence = dict(part_by=part.kind, part_value=part.name, part_images=len(failing.image_ids))
    confined = replace(
        hypothesis,
        seen=f'Only in {where} ({{part_images:,}} images): {hypothesis.seen}',
        # All images share the settings and the decoder, which a fault's own fix would blame.
        fixes={ANY_TOOL: 'Check how these photos and their labels were made, or are read.'},
        remedy=f'{hypothesis.remedy} there',
        evidence={**hypothesis.evidence, **evidence},
        part=failing,
        image_ids=failing.image_ids,
        cfg_options={},
        snippet='',
        finding=None,
    )
    return replace(fault, hypothesis=confined)


def still_fails(part: Part, diagnosis: Diagnosis, case: Case) -> bool:
    """Tell whether the part is far worse in a case whose poses were repaired."""
    counted = ~case.labels.ignored
    ids = diagnosis.annotations.ids[part.members].tolist()
    is_member, quality = positions(case.labels.ids[counted], ids) >= 0, case.quality[counted]
    if is_member.all() or not is_member.any():
        return False
    return bool(is_far_worse(quality[is_member].mean(), quality[~is_member].mean()))


def _rest_of(part: Part) -> Part:
    return Part(part.kind, '', ~part.members, None if part.images is None else ~part.images)


def _as_failing(part: Part, diagnosis: Diagnosis) -> FailingPart:
    labels = diagnosis.annotations
    images = labels.image[part.members] if part.images is None else np.flatnonzero(part.images)
    ids = [labels.catalogue.image_ids[i] for i in np.unique(images)]
    return FailingPart(part.kind, part.name, ids)
