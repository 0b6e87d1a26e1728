"""`overfit` and `underfit`: the model does much better on its training images, or no better."""

from __future__ import annotations

import numpy as np

from ..case import Case
from ..hypothesis import ANY_TOOL, Hypothesis
from ..judges import APJudge

# What is lost on the training images, as a share of what is lost on the others.
_MUCH_BETTER, _NO_BETTER = 0.6, 0.7
# The standard error of their difference, likewise.
_SURE_ENOUGH = 0.2
_STANDARD_ERRORS = 2
_FEWEST_OBJECTS = 30


def compare(training: Case, validation: Case) -> Hypothesis | None:
    """Both are judged on the objects that have a pose, so that no detector plays a part."""
    seen, unseen = _quality(training), _quality(validation)
    if min(len(seen), len(unseen)) < _FEWEST_OBJECTS:
        return None
    lost, lost_unseen = 1 - seen.mean(), 1 - unseen.mean()
    error = np.sqrt(seen.var() / len(seen) + unseen.var() / len(unseen))
    measure = 'PCK is {seen:.1%} on {objects:,} training objects, and {unseen:.1%} here.'
    if isinstance(training.judge, APJudge):
        measure = 'Mean OKS is {seen:.2f} on {objects:,} training objects, and {unseen:.2f} here.'
    evidence = dict(seen=seen.mean(), unseen=unseen.mean(), objects=len(seen))
    if lost < _MUCH_BETTER * lost_unseen and lost_unseen - lost > _STANDARD_ERRORS * error:
        fix = 'Label more, and more varied, images, or augment more. A larger model will not help.'
        return Hypothesis('overfit', 'training', measure, {ANY_TOOL: fix}, evidence)
    if lost > _NO_BETTER * lost_unseen and error < _SURE_ENOUGH * lost_unseen:
        fix = 'Train longer, or a larger model or input. More images alone will not help.'
        return Hypothesis('underfit', 'training', measure, {ANY_TOOL: fix}, evidence)
    return None


def _quality(case: Case) -> np.ndarray:
    """(pairs,), each one's OKS or PCK."""
    paired = case.paired
    is_ap = isinstance(case.judge, APJudge)
    return paired.mean_by_pair(paired.closeness(paired.points) if is_ap else paired.is_near)
