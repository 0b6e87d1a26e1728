"""The AP of a simulated second labeller, who errs as the sigmas say that labellers do."""

from __future__ import annotations

import numpy as np

from ..structures.annotations import Annotations
from ..structures.predictions import Predictions
from ..structures.protocol import Protocol
from ..structures.skeleton import Skeleton
from .evaluation import Evaluation

_SEED, _SIMULATED_INSTANCES, _MOST_SIMULATIONS = 0, 5_000, 50


def second_labeller_ap(labels: Annotations, skeleton: Skeleton, protocol: Protocol) -> float:
    """The errors are Gaussian, and the scores say nothing about them."""
    first = labels.take(~labels.ignored)
    spread = skeleton.sigmas * np.sqrt(first.area[:, None] / 2)
    rng = np.random.default_rng(_SEED)

    def simulate() -> float:
        x, y = (rng.normal(values, spread) for values in (first.x, first.y))
        place = first.catalogue, first.image, first.category
        score = rng.random(len(first))
        second = Predictions(*place, x, y, first.visibility, score, np.arange(len(first)))
        return Evaluation(labels, second, skeleton, protocol).baseline.ap

    repeats = min(_SIMULATED_INSTANCES // len(first) + 1, _MOST_SIMULATIONS)
    return float(np.mean([simulate() for _ in range(repeats)]))
