"""`no-signal`: the score is near 0, and no repair brings it back."""

from __future__ import annotations

from typing import Iterator

from ...structures.findings import option
from ..case import Case
from ..hypothesis import ANY_TOOL, Detector, Hypothesis

_RULED_OUT = 'No shift, stretch, mirror image or exchange of keypoints brings them back.'
_OTHERWISE = 'Unless training has only begun, check that the weights loaded, and that'


def _detect(case: Case) -> Iterator[Hypothesis]:
    if case.has_signal:
        return
    # Poses that are merely very weak prove no fault.
    is_random = len(case.poses) > 0 and case.is_random and case.units.allow_intervals
    seen = 'no better than chance' if is_random else 'too far off for their errors to tell why'
    is_sigma_to_blame = case.skeleton.sigmas_are_default and len(case.paired) and not is_random
    first = f'The default sigma may be too strict here: try {option("sigmas")}. ' * bool(
        is_sigma_to_blame
    )
    yield Hypothesis(
        'fault' if is_random else 'training',
        f'The poses are {seen}. {_RULED_OUT}',
        {
            'mmpose': f'{_OTHERWISE} `bgr_to_rgb`, `mean`, `std` and the input size are those of '
            'the training.',
            ANY_TOOL: f'{first}{_OTHERWISE} the predictions are of these very images.',
        },
    )


NO_SIGNAL = Detector('no-signal', _detect, label='Unclear')
