"""Each annotation's likeliest fault, and how likely it is."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any, Sequence

import numpy as np

from ...report.columns import names_at
from ...structures.anatomy import infer_limbs
from ...structures.annotations import Annotations
from ...structures.findings import Finding
from ...structures.geometry import boxes_of_bounds
from ...structures.predictions import Predictions
from ...structures.skeleton import Skeleton
from ...structures.sources import GroundTruth
from .elsewhere import RULE_ALONE, elsewhere_odds
from .evidence import ModelEvidence
from .sides import exchange_odds, limb_exchanges
from .strays import stray_odds
from .unclaimed import Unclaimed

KINDS = ('mirrored', 'limbs exchanged', 'misplaced keypoint', 'on another object', 'labelled twice')
_MIRRORED, _LIMBS, _MISPLACED, _ELSEWHERE, _TWICE = range(len(KINDS))
# The other kinds concern a whole pose.
OF_SOME_KEYPOINTS = _LIMBS, _MISPLACED
# With fewer labels than this there is too little to learn their usual shape from.
FEWEST_TO_LEARN = 30
# The odds of each kind of fault before any evidence.
_PRIOR = np.log(0.01)
_ROUNDS = 30
# Below this score, about 1 in 20, a label is no suspect.
LEAST_SUSPECT = -3


@dataclass(frozen=True, eq=False)
class Suspects:
    """Every annotation that can be judged, the most suspect first.

    Attributes:
        row: Among the annotations.
        kind: An index into `KINDS`.
        keypoints: A mask of those concerned.
        score: The log of the odds that it has this fault.
        pose: (suspects, models), the pose on it, or -1.
        twin: The row of the label that it repeats, or -1.
    """

    row: np.ndarray
    kind: np.ndarray
    keypoints: np.ndarray
    score: np.ndarray
    pose: np.ndarray
    twin: np.ndarray

    def __len__(self) -> int:
        return len(self.row)

    @property
    def is_suspect(self) -> np.ndarray:
        return self.score > LEAST_SUSPECT


def rank_suspects(
    annotations: Annotations,
    models: Sequence[Predictions],
    skeleton: Skeleton,
    unclaimed: Unclaimed,
) -> Suspects:
    rows = np.flatnonzero(~annotations.ignored & (annotations.area > 0))
    annotations = annotations.take(rows)
    labels = annotations.points / np.sqrt(annotations.area)[:, None]
    learns = len(rows) >= FEWEST_TO_LEARN
    evidence = [ModelEvidence.gather(poses, annotations, skeleton) for poses in models]
    limbs, count = infer_limbs(skeleton, annotations), len(skeleton)

    odds = np.full((len(KINDS), len(rows)), -np.inf)
    concerned = np.zeros((len(KINDS), *labels.shape), bool)
    for fault, (exchanges, usual) in _exchanges_by_kind(skeleton, limbs).items():
        if len(exchanges):
            each = exchange_odds(labels, exchanges, evidence, skeleton, limbs, learns)
            odds[fault] = _pooled_odds(each, usual)
            concerned[fault] = exchanges[(each + np.log(usual)).argmax(axis=1)]
    each = stray_odds(annotations, labels, evidence, skeleton, learns)
    odds[_MISPLACED] = _pooled_odds(each, np.ones(count))
    concerned[_MISPLACED] = np.arange(count) == each.argmax(axis=1)[:, None]
    odds[_ELSEWHERE], twin = elsewhere_odds(annotations, labels, unclaimed.poses)
    concerned[[_ELSEWHERE, _TWICE]] = True

    # Where mirrored labels are common, less evidence makes a suspect, but never none at all.
    odds[_MIRRORED] += min(_prior_of(odds[_MIRRORED]), LEAST_SUSPECT) - _PRIOR
    kind = odds.argmax(axis=0)
    # One wrong object explains all of its stray keypoints.
    kind[odds[_ELSEWHERE] > RULE_ALONE - 1] = _ELSEWHERE
    of_any_kind = np.logaddexp.reduce(odds, axis=0)
    score = np.where(kind == _ELSEWHERE, odds[_ELSEWHERE], of_any_kind) + _PRIOR
    kind[(kind == _ELSEWHERE) & (twin >= 0)] = _TWICE
    twin = np.where(kind == _TWICE, rows[twin], -1)
    order = np.argsort(-score, kind='stable')
    keypoints = concerned[kind, np.arange(len(rows))] & annotations.labelled
    pose = np.stack([model.pose[:, 0] for model in evidence], axis=1)
    return Suspects(*(each[order] for each in (rows, kind, keypoints, score, pose, twin)))


def _prior_of(odds: np.ndarray) -> float:
    """Estimate the log odds of a fault from how common it is here, by expectation-maximisation."""
    prior, odds = _PRIOR, odds[np.isfinite(odds)]
    for _ in range(_ROUNDS if len(odds) >= FEWEST_TO_LEARN else 0):
        share = np.mean(1 / (1 + np.exp(-(odds + prior).clip(-50, 50)))).clip(1e-6, 0.5)
        prior = max(np.log(share / (1 - share)), _PRIOR)
    return prior


def _exchanges_by_kind(
    skeleton: Skeleton, limbs: list[tuple[int, int]]
) -> dict[int, tuple[np.ndarray, np.ndarray]]:
    """Masks of the keypoints that change sides together, and how usual each exchange is."""
    paired = skeleton.paired
    if not paired.any():
        return {}
    return {_MIRRORED: (paired[None], np.ones(1)), _LIMBS: limb_exchanges(skeleton, limbs)}


def _pooled_odds(odds: np.ndarray, usual: np.ndarray) -> np.ndarray:
    """The odds of a fault that may be any one of those in a row that apply."""
    total = (np.isfinite(odds) @ usual).clip(1)
    return np.logaddexp.reduce(odds + np.log(usual), axis=1) - np.log(total)


@dataclass(frozen=True, eq=False)
class Audit:
    """The suspects among the labels, and the objects that may lack one.

    Attributes:
        models: The poses of each, by its name.
        unlabelled: A pose on each such object, scored by the share of true poses that it outranks.
        found_by: The name of the model that gave each of them.
    """

    truth: GroundTruth
    models: dict[str, Predictions]
    suspects: Suspects
    unlabelled: Predictions
    found_by: Sequence[str]
    findings: Sequence[Finding]

    @property
    def unlabelled_scores(self) -> np.ndarray:
        """The scores are as their models gave them."""
        scores = {name: dict(zip(p.position.tolist(), p.score)) for name, p in self.models.items()}
        return np.array(
            [scores[n][i] for n, i in zip(self.found_by, self.unlabelled.position)], float
        )

    def suspect_columns(self) -> dict[str, Any]:
        annotations = self.truth.annotations
        suspects = self.suspects
        names = np.array(self.truth.skeleton.names)
        return dict(
            **self._places(annotations.image[suspects.row]),
            annotation_id=annotations.ids[suspects.row],
            kind=names_at(KINDS, suspects.kind),
            keypoints=[names[mask].tolist() for mask in suspects.keypoints],
            score=suspects.score,
            suspect=suspects.is_suspect,
        )

    def unlabelled_columns(self) -> dict[str, Any]:
        poses = self.unlabelled
        return dict(
            **self._places(poses.image),
            model=self.found_by,
            prediction_index=poses.position,
            bbox=boxes_of_bounds(poses.box_or_own_bounds).round(1).tolist(),
            confidence=poses.score,
            score=self.unlabelled_scores,
        )

    def _places(self, image: np.ndarray) -> dict[str, Any]:
        catalogue = self.truth.annotations.catalogue
        return dict(
            file_name=names_at(catalogue.file_names, image),
            image_id=names_at(catalogue.image_ids, image),
        )
