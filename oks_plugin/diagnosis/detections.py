"""Sorts false positives and negatives into duplicates, background and undetected."""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np

from ..metrics.evaluation import Matches
from ..metrics.matching import thresholds_reached
from ..metrics.similarity import Pairs
from ..structures.ragged import run_starts
from .options import RELATED

# What reports call these errors at OKS 0.5. The budget's causes of the same names are decided once,
# at OKS 0.1, and are counted differently, so they keep those names to themselves.
SECOND_MATCH = 'second_match_at_50'
FAR_FROM_LABELS = 'far_from_labels_at_50'
FAR_FROM_POSES = 'far_from_poses_at_50'


@dataclass(frozen=True, eq=False)
class DetectionErrors:
    """The false positives and negatives that are more than imprecise.

    Attributes:
        duplicate: For each prediction, the thresholds at which it is one.
        background: Likewise. A duplicate is never also background.
        undetected: For each annotation, whether it is.
    """

    duplicate: np.ndarray
    background: np.ndarray
    undetected: np.ndarray

    def ignore(self, step: str, matches: Matches) -> Matches:
        """The outcome without one kind of error. None of them took part in a match."""
        if step == 'undetected':
            return replace(matches, non_ignored=matches.non_ignored & ~self.undetected)
        forgiven = self.duplicate if step == 'duplicate' else self.background
        return replace(matches, false_positive=matches.false_positive & ~forgiven)


def find_detection_errors(matches: Matches, pairs: Pairs) -> DetectionErrors:
    """Classify an outcome's errors, given the pairs that it was matched on."""
    highest = np.zeros(len(matches.predictions))
    starts = run_starts(pairs.prediction)
    highest[pairs.prediction[starts]] = np.maximum.reduceat(pairs.oks, starts)
    # Had any annotation that it reaches been free, the prediction would have taken it.
    duplicate = matches.false_positive & thresholds_reached(highest)

    related = pairs.take((pairs.oks >= RELATED) & matches.non_ignored[pairs.annotation])
    background = matches.false_positive & ~duplicate
    background[related.prediction] = 0
    undetected = matches.non_ignored.copy()
    undetected[related.annotation] = False
    return DetectionErrors(duplicate, background, undetected)
