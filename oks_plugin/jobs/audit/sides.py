"""Labels with left and right exchanged: throughout, or in one pair of limbs.

Most labels are right, so each is an example of what an exchange makes worse. A logistic model
learns that from the models' poses and from the labels' own shape, and then gives the odds that an
exchange makes a label better.
"""

from __future__ import annotations

from collections import Counter
from itertools import product
from typing import Sequence

import numpy as np

from ...metrics.logistic import fit_logistic
from ...structures.anatomy import LEFT, MIDDLE, infer_sides
from ...structures.ragged import evenly
from ...structures.skeleton import Skeleton
from .evidence import ModelEvidence

_PAIRS_IN_SHAPE, _LIMBS_IN_SHAPE, _MOST_EXCHANGES = 10, 30, 30
_EXAMPLES = 15_000
# The share of the labels that the fit allows to be exchanged themselves, at least and at most.
_MISLABELLED, _MOST_MISLABELLED = 0.03, 0.45
_RIDGE = 3.0
# How much more often the end of a limb is exchanged than one pair alone.
_LIMB_OVER_PAIR = 4.0
# The log odds from which one keypoint's evidence counts little more.
_SATURATION = 3
# Limbs are about a quarter as long as the other features are large, and share one ridge with them.
_LENGTH_SCALE = 4
# The direction of a vector that is shorter than this is mostly chance.
_SHORT = 0.05


def limb_exchanges(
    skeleton: Skeleton, limbs: Sequence[tuple[int, int]]
) -> tuple[np.ndarray, np.ndarray]:
    """The (exchanges, K) keypoints of each, and how common each is taken to be.

    They are every pair alone, and more commonly the last two or three pairs of a limb.
    """
    is_left = infer_sides(skeleton) == LEFT
    links = [{a, b} for a, b in limbs if is_left[a] and is_left[b] and a != b]
    ends = {k for k, uses in Counter(k for link in links for k in link).items() if uses == 1}
    outer = [link for link in links if link & ends]
    longer = [a | b for a, b in product(outer, links) if len(a | b) == 3]
    chains = [*map(frozenset, outer + longer), *(frozenset([k]) for k in np.flatnonzero(is_left))]
    chains = [chain for chain in dict.fromkeys(chains) if len(chain) < is_left.sum()]
    masks = np.zeros((len(chains[:_MOST_EXCHANGES]), len(skeleton)), bool)
    for mask, chain in zip(masks, chains):
        mask[list(chain)] = True
    return masks | masks[:, skeleton.mirror], np.where(masks.sum(axis=1) > 1, _LIMB_OVER_PAIR, 1.0)


def exchange_odds(
    labels: np.ndarray,
    exchanges: np.ndarray,
    evidence: Sequence[ModelEvidence],
    skeleton: Skeleton,
    limbs: Sequence[tuple[int, int]],
    learns: bool,
) -> np.ndarray:
    """(annotations, exchanges), the log of how much likelier the label is after each than as it is.

    Unless it `learns`, it goes by the models alone, and trusts them by half.
    """
    mirror, same = skeleton.mirror, np.arange(len(skeleton))
    applies = ~np.isnan(labels) @ exchanges.T
    ratios = [
        np.nan_to_num(model.log_density(labels, mirror) - model.log_density(labels, same))
        for model in evidence
    ]
    if not learns:
        return np.where(applies, sum(ratios) @ exchanges.T / 2, -np.inf)

    by_models = np.concatenate(
        [_model_features(r, model, exchanges, mirror) for r, model in zip(ratios, evidence)], axis=2
    )
    shape = _Shape(skeleton, limbs)
    as_it_is = shape.of(labels)

    def features(exchange: int, rows: np.ndarray | slice) -> np.ndarray:
        exchanged = labels[rows][:, np.where(exchanges[exchange], mirror, same)]
        return np.c_[by_models[rows, exchange], shape.of(exchanged) - as_it_is[rows]]

    step = evenly(applies.sum(), _EXAMPLES).step
    examples = np.concatenate(
        [features(e, np.flatnonzero(a)[e % step :: step]) for e, a in enumerate(applies.T)]
    )
    count, width = examples.shape
    # The models alone tell roughly whether mirrored labels are common here.
    is_preferred = np.sum(ratios, axis=(0, 2))[applies.any(axis=1)] > _SATURATION
    mislabelled = np.clip(is_preferred.mean(), _MISLABELLED, _MOST_MISLABELLED)
    weights = fit_logistic(
        examples, np.zeros(count), np.ones(count), np.full(width, _RIDGE), mislabelled
    )
    odds = np.stack([features(e, slice(None)) @ weights for e in range(len(exchanges))], axis=1)
    return np.where(applies, odds, -np.inf)


def _model_features(
    ratio: np.ndarray, model: ModelEvidence, exchanges: np.ndarray, mirror: np.ndarray
) -> np.ndarray:
    """(annotations, exchanges, features). Each changes its sign when the exchange is made."""
    certainty = (model.certainty + model.certainty[:, mirror]) / 2
    total = ratio @ exchanges.T
    trusted = (np.tanh(ratio / _SATURATION) * certainty) @ exchanges.T
    tamed = np.arcsinh(total)
    of_pose = model.certainty.mean(axis=1, keepdims=True)
    return np.stack(
        [tamed, tamed * of_pose, tamed * model.likeness[:, None], trusted, np.arcsinh(trusted)],
        axis=2,
    )


class _Shape:
    """What a label says of itself: which way its pairs point, and how long its limbs are."""

    def __init__(self, skeleton: Skeleton, limbs: Sequence[tuple[int, int]]) -> None:
        left = np.flatnonzero(infer_sides(skeleton) == LEFT)
        self.left = left[:: -(-len(left) // _PAIRS_IN_SHAPE)]
        self.right = skeleton.mirror[self.left]
        self.ends = np.array(limbs[evenly(len(limbs), _LIMBS_IN_SHAPE)], np.intp).reshape(-1, 2).T
        self.middle = np.flatnonzero(infer_sides(skeleton) == MIDDLE)[:2]

    def of(self, labels: np.ndarray) -> np.ndarray:
        known = ~np.isnan(labels)
        centre = (np.nansum(labels, axis=1) / known.sum(axis=1))[:, None]
        left, right = labels[:, self.left], labels[:, self.right]
        across = _softened(left - right)
        outward = _softened((left + right) / 2 - centre)
        first, second = np.triu_indices(len(self.left), 1)
        length = abs(labels[:, self.ends[0]] - labels[:, self.ends[1]])
        # Which way the animal faces shows in which keypoints could be labelled.
        facing = [across.real * known[:, [k]] for k in self.middle]
        lopsided = 1.0 * known[:, self.left] - known[:, self.right]
        lean = [lopsided * _softened(labels[:, [k]] - centre).real for k in self.middle[:1]]
        columns = [
            across.real,
            (across * outward.conj()).imag,
            (across[:, first] * across[:, second].conj()).real,
            *facing,
            *lean,
            _LENGTH_SCALE * np.nan_to_num(length),
        ]
        return np.concatenate(columns, axis=1)


def _softened(vectors: np.ndarray) -> np.ndarray:
    """Nearly of length 1, but for those so short that their direction is chance."""
    vectors = np.nan_to_num(vectors)
    return vectors / (abs(vectors) + _SHORT)
