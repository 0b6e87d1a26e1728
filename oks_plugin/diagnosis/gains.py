"""The outcome after each correction: alone, and after all those before it."""

from __future__ import annotations

from dataclasses import dataclass
from functools import partial

import numpy as np

from ..metrics.evaluation import Evaluation, Outcome
from ..model.ragged import in_parallel
from .classes import CLASSES
from .corrections import Corrections
from .detections import DetectionErrors, find_detection_errors
from .options import Options
from .scores import oracle_scores

KEYPOINT_STEPS = ('miss', 'swap', 'inversion', 'jitter')
DETECTION_STEPS = ('duplicate', 'background', 'undetected')
STEPS = (*KEYPOINT_STEPS, 'score', *DETECTION_STEPS)


@dataclass(frozen=True, eq=False)
class Gains:
    """The outcomes by step, and the AP that correcting each keypoint adds."""

    alone: dict[str, Outcome]
    cumulative: dict[str, Outcome]
    by_keypoint: np.ndarray


def measure_gains(
    evaluation: Evaluation, corrections: Corrections, errors: DetectionErrors, options: Options
) -> Gains:
    labels = [CLASSES.index(step) for step in KEYPOINT_STEPS]
    baseline = evaluation.baseline

    def corrected(chosen: list[int], with_oracle: bool = False) -> Outcome:
        scores = None
        if with_oracle:
            scores = oracle_scores(evaluation, corrections.poses_after(chosen), options.oracle_nms)
        return evaluation.outcome(corrections.pairs_after(chosen), scores)

    alone = dict(zip(KEYPOINT_STEPS, in_parallel(corrected, [[label] for label in labels])))
    so_far = [labels[: i + 1] for i in range(len(labels))]
    cumulative = dict(zip(KEYPOINT_STEPS, in_parallel(corrected, so_far)))
    alone['score'], cumulative['score'] = in_parallel(
        partial(corrected, with_oracle=True), [[], labels]
    )

    latest = cumulative['score']
    remaining = find_detection_errors(latest, corrections.pairs_after(labels))
    for step in DETECTION_STEPS:
        alone[step] = errors.ignore(step, baseline)
        cumulative[step] = latest = remaining.ignore(step, latest)

    def ap_after(keypoint: int) -> float:
        return evaluation.outcome(corrections.pairs_after_keypoint(keypoint)).curves.ap

    by_keypoint = np.array(in_parallel(ap_after, range(len(evaluation.skeleton))))
    return Gains(alone, cumulative, by_keypoint - baseline.curves.ap)
