"""`no-signal` and `sigmas-strict`: the score is near 0, and no repair brings it back."""

from __future__ import annotations

from typing import Iterator

import numpy as np

from ...structures.findings import option
from ..case import Case
from ..hypothesis import ANY_TOOL, RANKED_POSES, Detector, Hypothesis
from ..paired import are_normalised, frame_of

# No published skeleton has a median sigma below this, and no labeller is exact to a few pixels.
_STRICTEST_SIGMA, _STRICTEST_PIXELS = 0.02, 2.5
# In sizes of the object. Poses with a smaller median error have found their objects.
_NEAR = 0.08


def _detect(case: Case) -> Iterator[Hypothesis]:
    if case.has_signal:
        return
    if are_normalised(case.poses.placed_points):
        fix = 'Multiply them by the width and height of the image or the crop.'
        yield Hypothesis('fault', 'Coordinates are normalised to 0..1.', {ANY_TOOL: fix})
        return
    # Poses that are merely very weak prove no fault.
    is_random = len(case.poses) > 0 and case.is_random and case.units.allow_intervals
    seen = 'no better than chance' if is_random else 'too far off for their errors to tell why'
    ruled_out = 'No shift, stretch or exchange of keypoints brings them back.'
    usual = 'the weights loaded, and the predictions are of these very images'
    yield Hypothesis(
        'fault' if is_random else 'training',
        f'The poses are {seen}. {ruled_out if len(case.poses) else ""}',
        {ANY_TOOL: f'Unless training has only begun, check that {usual}.'} if is_random else {},
    )


def _detect_strict_sigmas(case: Case) -> Iterator[Hypothesis]:
    paired, skeleton = case.paired, case.skeleton
    is_judged = ~np.isnan(paired.error)
    if case.has_signal or not is_judged.any():
        return
    error = abs(paired.error)
    if np.median((error / frame_of(paired.objects.bounds)[1])[is_judged]) > _NEAR:
        return
    # A keypoint is good within about half of its tolerance.
    allowed = np.median(paired.tolerance[is_judged]) / 2
    is_strict = np.median(skeleton.sigmas) < _STRICTEST_SIGMA and allowed < _STRICTEST_PIXELS
    seen = (
        'The sigmas allow about {allowed:.1f} px, and keypoints are typically {error:.1f} px off.'
    )
    evidence = dict(allowed=allowed, error=np.median(error[is_judged]))
    if is_strict:
        fix = "Check their scale: COCO's run from 0.025 to 0.107."
        yield Hypothesis('fault', seen, {ANY_TOOL: fix}, evidence)
    elif skeleton.sigmas_are_default:
        seen += f' They are only a default, and {option("sigmas")} sets others.'
        yield Hypothesis('training', seen, evidence=evidence)


NO_SIGNAL = Detector('no-signal', _detect, label='Unclear')
SIGMAS_STRICT = Detector('sigmas-strict', _detect_strict_sigmas, [RANKED_POSES], label='Sigmas')
