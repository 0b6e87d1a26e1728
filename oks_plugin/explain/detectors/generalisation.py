"""`overfit` and `underfit`: the model does much better on its training images, or no better."""

from __future__ import annotations

import numpy as np

from ...metrics.significance import mean_and_error
from ..case import Case
from ..hypothesis import Detector, Hypothesis

# What is lost on the training images, as a share of what is lost on the others.
_MUCH_BETTER, _NO_BETTER = 0.6, 0.7
# The standard error of their difference, likewise.
_LARGEST_STANDARD_ERROR = 0.2
_STANDARD_ERRORS = 2
_FEWEST_OBJECTS = 30


OVERFIT, UNDERFIT = Detector('overfit', label='Overfit'), Detector('underfit', label='Underfit')


def compare(training: Case, validation: Case) -> Hypothesis | None:
    """Judge both on the objects that have a pose, so that no detector of boxes plays a part."""
    objects = len(training.paired)
    if min(objects, len(validation.paired)) < _FEWEST_OBJECTS:
        return None
    (seen, of_seen), (unseen, of_unseen) = map(_mean_quality, (training, validation))
    lost, lost_unseen, error = 1 - seen, 1 - unseen, np.hypot(of_seen, of_unseen)
    measure = (
        f'{training.judge.quality_name} is {{seen:.2f}} on {{objects:,}} training objects, and '
        f'{{unseen:.2f}} here.'
    )
    evidence = dict(seen=seen, unseen=unseen, objects=objects)
    if lost < _MUCH_BETTER * lost_unseen and lost_unseen - lost > _STANDARD_ERRORS * error:
        return Hypothesis('training', measure, evidence=evidence, detector=OVERFIT)
    if lost > _NO_BETTER * lost_unseen and error < _LARGEST_STANDARD_ERROR * lost_unseen:
        return Hypothesis('training', measure, evidence=evidence, detector=UNDERFIT)
    return None


def _mean_quality(case: Case) -> tuple[float, float]:
    """Return the mean OKS or PCK of the pairs, and its standard error."""
    quality = case.judge.quality(case.paired)
    mean, error = mean_and_error(quality, 1, case.paired.objects.image, case.units)
    return float(mean), float(error)
