"""Each annotation's likeliest fault, and how likely it is."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Sequence

import numpy as np

from ...model.annotations import Annotations
from ...model.limbs import limbs_of
from ...model.predictions import Predictions
from ...model.skeleton import Skeleton
from .elsewhere import RULE_ALONE, elsewhere_odds
from .sides import exchange_odds, limb_exchanges
from .strays import stray_odds
from .unclaimed import Unclaimed
from .witness import Witness

KINDS = ('mirrored', 'limbs exchanged', 'misplaced keypoint', 'on another object')
# With fewer labels than this there is too little to learn their usual shape from.
FEWEST_TO_LEARN = 30
# The odds of each kind of fault before any evidence.
_PRIOR = np.log(0.01)


@dataclass(frozen=True, eq=False)
class Suspects:
    """Every annotation that can be judged, the most suspect first.

    Attributes:
        row: Among the annotations.
        kind: An index into `KINDS`.
        keypoints: A mask of those concerned.
        score: The log of the odds that it has this fault.
        pose: (suspects, models), the pose on it, or -1.
    """

    row: np.ndarray
    kind: np.ndarray
    keypoints: np.ndarray
    score: np.ndarray
    pose: np.ndarray

    def __len__(self) -> int:
        return len(self.row)


def rank_suspects(
    annotations: Annotations,
    models: Sequence[Predictions],
    skeleton: Skeleton,
    unclaimed: Unclaimed,
) -> Suspects:
    rows = np.flatnonzero(~annotations.ignored & (annotations.area > 0))
    truth = annotations.take(rows)
    labels, learns = truth.points / np.sqrt(truth.area)[:, None], len(rows) >= FEWEST_TO_LEARN
    witnesses = [Witness.hear(poses, truth, skeleton) for poses in models]
    limbs, count = limbs_of(skeleton, truth), len(skeleton)

    odds, concerned = (
        np.full((len(KINDS), len(rows)), -np.inf),
        np.zeros((len(KINDS), *labels.shape), bool),
    )
    whole = (skeleton.mirror != np.arange(count))[None]
    for kind, (exchanges, usual) in enumerate(
        ((whole, np.ones(1)), limb_exchanges(skeleton, limbs)) if whole.any() else ()
    ):
        if len(exchanges):
            each = exchange_odds(labels, exchanges, witnesses, skeleton, limbs, learns)
            odds[kind], concerned[kind] = (
                _any_of(each, usual),
                exchanges[(each + np.log(usual)).argmax(axis=1)],
            )
    each = stray_odds(truth, labels, witnesses, skeleton, learns)
    odds[2], concerned[2] = (
        _any_of(each, np.ones(count)),
        np.arange(count) == each.argmax(axis=1)[:, None],
    )
    odds[3], concerned[3] = elsewhere_odds(truth, labels, unclaimed.poses), True

    kind = odds.argmax(axis=0)
    # One wrong object explains all of its stray keypoints.
    kind[odds[3] > RULE_ALONE - 1] = 3
    score = np.where(kind == 3, odds[3], np.logaddexp.reduce(odds, axis=0)) + _PRIOR
    order = np.argsort(-score, kind='stable')
    keypoints = concerned[kind, np.arange(len(rows))] & truth.labelled
    pose = np.stack([witness.pose[:, 0] for witness in witnesses], axis=1)
    return Suspects(*(each[order] for each in (rows, kind, keypoints, score, pose)))


def _any_of(odds: np.ndarray, usual: np.ndarray) -> np.ndarray:
    """The odds of a fault that may be any one of those in a row that apply."""
    return np.logaddexp.reduce(odds + np.log(usual), axis=1) - np.log(
        (np.isfinite(odds) @ usual).clip(1)
    )
