"""`crop-mapping`: all keypoints are shifted or stretched alike."""

from __future__ import annotations

from dataclasses import replace
from functools import lru_cache
from typing import Any, Callable, Iterator, Sequence

import numpy as np

from ...structures.ragged import evenly
from ..case import Case
from ..hypothesis import ANY_TOOL, Detector, Edit, Hypothesis
from ..mappings import (
    FAR,
    LETTERBOXES,
    NEAR,
    NORMALISED_Y_FIRST,
    SHIFTS,
    XY_EXCHANGED,
    CoordinateMap,
    evidence_of,
)
from ..paired import Paired, are_normalised, median_of_all
from ..shapes import pairs_by_shape
from .keypoint_bias import best_unit

# Sound models have a small bias too. Shifts were seen to win up to 1 point of AP, and as a model
# draws uncertain keypoints towards the middle, stretches up to 2.
_LEAST_SHIFT, _LEAST_STRETCH = 0.015, 0.025
# A mapping with more numbers must do this much better.
_CLEARLY_BETTER = 1.05
_SHARE_OF_GAIN, _SHARE_OF_KEYPOINTS = 0.8, 0.7
_POINTS_TO_CHOOSE_BY = 10_000
# With this share of the objects left without a pose, their poses may be somewhere else.
_SHARE_UNPAIRED = 0.15
# On single videos of a cyclist, the best mapping left sound models over half of their error.
_SHARE_LEFT = 0.4
# In pixels. A decoder is off by a cell of its heatmap at most.
_LARGEST_SHIFT_OF_A_DECODER = 20

_MAP_BACK = 'Check how coordinates are mapped back from the crop or the resized image.'
_OTHER_PHOTOS = 'Check whether the photos were cropped or padded, and that this is undone.'
_SHIFT_FIXES: dict[Any, str] = {
    'mmpose': 'Check the codec, `use_udp` and, with flip testing, its shift.',
    'deeplabcut': 'Subtract it. If frames were cropped, check the crop of the labelled ones.',
    ANY_TOOL: 'Subtract it, or find its source: the decoder, padding, or pixels that count from 1.',
}
_STRETCH_FIXES: dict[Any, str] = {
    'mmpose': (
        "Test on the very photos that were labelled, with the training's codec, input size, "
        '`use_udp` and `padding`.'
    ),
    'yolo': 'Predict on the photos that were labelled, and not on resized copies.',
    'deeplabcut': 'Analyse videos of the size and the crop of the labelled frames.',
    'sleap': 'Predict on videos of the size of the labelled ones.',
    ANY_TOOL: f"{_MAP_BACK} The input size must be the training's.",
}


def _detect(case: Case) -> Iterator[Hypothesis]:
    for hypothesis in _best_of(NEAR, case.paired, lambda case: case.paired):
        # On one video, a model's habits with one subject look like a shift or a stretch.
        if not case.units.are_blocks or case.training or _is_beyond_habit(case, hypothesis):
            yield hypothesis
    yield from _best_of(LETTERBOXES, case.paired, lambda case: case.paired)
    objects = np.count_nonzero(~case.labels.ignored)
    if np.count_nonzero(case.paired.is_near.any(axis=1)) < (1 - _SHARE_UNPAIRED) * objects:
        by_shape = lru_cache(maxsize=None)(lambda case: case.pair(pairs_by_shape(case)))
        for hypothesis in _best_of(FAR, by_shape(case), by_shape):
            if not case.units.are_blocks or _is_beyond_habit(case, hypothesis):
                yield hypothesis
    if not case.has_signal:
        is_normalised = are_normalised(case.poses.placed_points)
        exchanged = NORMALISED_Y_FIRST if is_normalised else XY_EXCHANGED
        yield _hypothesis(exchanged, case.paired, lambda case: case.paired)


def _is_beyond_habit(case: Case, hypothesis: Hypothesis) -> bool:
    """Tell whether the repair removes nearly all of the error."""
    paired = hypothesis.seen_in
    assert hypothesis.repair is not None
    assert paired is not None
    moved = hypothesis.repair(case, case.all_images)(case).poses.take(paired.poses.position)
    before, after = (
        median_of_all(abs(each - paired.labels)) for each in (paired.points, moved.points)
    )
    return bool(after < _SHARE_LEFT * before)


def _best_of(
    mappings: Sequence[CoordinateMap], paired: Paired, pairs_of: Callable[[Case], Paired]
) -> Iterator[Hypothesis]:
    paired = paired.take(np.arange(len(paired))[evenly(paired.labels.size, _POINTS_TO_CHOOSE_BY)])
    best, most, fewest, by_shift = None, np.zeros(1), 0, 0.0
    for mapping in mappings if len(paired) else ():
        coefficients = mapping.fit(paired)
        won = paired.won_by(mapping.undo(paired.poses, coefficients))
        by_shift = max(by_shift, won.sum() * (mapping in SHIFTS))
        if won.sum() > most.sum() * (_CLEARLY_BETTER if len(coefficients) > fewest else 1):
            best, most, fewest = mapping, won, len(coefficients)
    if best and paired.is_worth_a_trial(most) and _is_of_all_keypoints(paired, most):
        least = _LEAST_SHIFT if by_shift >= _SHARE_OF_GAIN * most.sum() else _LEAST_STRETCH
        hypothesis = _hypothesis(best, paired, pairs_of)
        yield replace(hypothesis, least_fault=least, chosen_from=len(mappings))


def _is_of_all_keypoints(paired: Paired, won: np.ndarray) -> bool:
    """Whether most of them gain, or else an offset for each would do little better."""
    if np.mean(won[(~np.isnan(paired.error)).any(axis=0)] > 0) >= _SHARE_OF_KEYPOINTS:
        return True
    return bool(won.sum() >= _SHARE_OF_GAIN * best_unit(paired)[1].sum())


def _hypothesis(
    mapping: CoordinateMap, paired: Paired, pairs_of: Callable[[Case], Paired]
) -> Hypothesis:
    coefficients = mapping.fit(paired)
    hypothesis = Hypothesis(
        'fault',
        mapping.seen,
        _SHIFT_FIXES if mapping in SHIFTS else _STRETCH_FIXES,
        evidence_of(mapping, paired, coefficients),
        repair=lambda case, images: _undoing(mapping, pairs_of(case).on(images)),
        parameters=len(coefficients),
        is_bias=True,
        finding=mapping.finding,
        seen_in=paired,
    )
    if mapping is XY_EXCHANGED:
        return replace(hypothesis, fixes={ANY_TOOL: 'Write x before y.'})
    if mapping is NORMALISED_Y_FIRST:
        fix = "Write x before y, and multiply them by the image's width and height."
        return replace(hypothesis, fixes={ANY_TOOL: fix})
    if are_normalised(paired.points):
        return replace(
            hypothesis,
            seen='Coordinates are normalised to 0..1.',
            fixes={ANY_TOOL: 'Multiply them by the width and height of the image or the crop.'},
            finding='poses-normalised',
        )
    shift = np.hypot(*(hypothesis.evidence.get(axis, 0) for axis in 'xy'))
    if mapping in SHIFTS and shift > _LARGEST_SHIFT_OF_A_DECODER:
        return replace(hypothesis, fixes={ANY_TOOL: _OTHER_PHOTOS})
    return hypothesis if mapping in NEAR else replace(hypothesis, fixes={ANY_TOOL: _MAP_BACK})


def _undoing(mapping: CoordinateMap, paired: Paired) -> Edit:
    coefficients = mapping.fit(paired)
    return lambda case: case.edited(
        lambda poses: poses.with_points(mapping.undo(poses, coefficients))
    )


# On the few objects of a re-run, a wrong mapping cannot be told from the model's own bias.
CROP_MAPPING = Detector(
    'crop-mapping', _detect, picture='error_field', is_gross=True, needs_many_objects=True
)
