"""`boxes` and `ceiling`: what a better detector could win, and where the labels end."""

from __future__ import annotations

from typing import Iterator

import numpy as np

from ...metrics.labeller import second_labeller_ap
from ...structures.skeleton import COCO_PERSON
from ..case import Case
from ..hypothesis import RANKED_POSES, Conclusion, Detector, Hypothesis
from ..proof import difference

BOXES = Detector('boxes', label='Boxes')
# A smaller gain is not worth work on the detector.
_SMALLEST_GAIN = 0.02


def boxes(on_detected: Case, on_labelled: Case) -> Conclusion | None:
    """Compare one model on the same images, with a detector's boxes and with the labels'."""
    proof = difference(on_detected, on_labelled)
    if not proof.is_beyond_noise or proof.gain < _SMALLEST_GAIN:
        return None
    remedy = "the same model on the labels' boxes"
    hypothesis = Hypothesis(
        'training', "The detector's boxes cost AP.", remedy=remedy, detector=BOXES
    )
    return Conclusion(hypothesis, 'training', proof)


def _detect_ceiling(case: Case) -> Iterator[Hypothesis]:
    # Of the sigmas in use, only COCO's are known to be measured between labellers.
    sigmas, judge = case.skeleton.sigmas, case.ap_judge
    if sigmas.shape != COCO_PERSON.sigmas.shape or not np.allclose(sigmas, COCO_PERSON.sigmas):
        return
    ceiling = second_labeller_ap(case.labels, case.skeleton, judge.protocol)
    if case.score.value < ceiling:
        seen = "A second labeller who is as exact as COCO's would score AP {ceiling:.1f}, not 100."
        yield Hypothesis('training', seen, evidence=dict(ceiling=100 * ceiling))


CEILING = Detector('ceiling', _detect_ceiling, [RANKED_POSES], label='Ceiling')
