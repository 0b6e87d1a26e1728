"""Keypoints that were clicked in the wrong place.

A copy of every keypoint is moved at random, and a logistic model learns to tell the copies from the
labels. The labels that look most like copies are the suspects.
"""

from __future__ import annotations

from typing import Sequence

import numpy as np

from ...metrics.logistic import fit_logistic
from ...structures.anatomy import typical_distances
from ...structures.annotations import Annotations
from ...structures.geometry import bounds_of_boxes
from ...structures.ragged import evenly
from ...structures.skeleton import Skeleton
from .evidence import ModelEvidence

# In roots of the area. A smaller slip cannot be told from the model's own error.
_SLIPS = 0.3, 1.3
# A keypoint's limbs are those to so many of its nearest others.
_NEIGHBOURS = 2
_EXAMPLES = 20_000
# The share of the labels that the fit allows to be slips themselves.
_MISLABELLED = 0.01
_SEED = 0
# The log odds against a label that lies on the prediction of the other side, and not of its own.
_OTHER_SIDE = 2
# Boxes whose edges are the labels' own bounds, to so many pixels, in this share, tell nothing.
_SAME_EDGE, _MOSTLY = 1e-3, 0.9

# The features. A limb's stretch is its length over the usual one, which is never taken below this.
_SHORTEST_LIMB = 0.02
_STRETCH_LIMITS = 0.2, 20
# A label is slightly, and clearly, outside its box from these distances.
_OUTSIDE_SCALES = 0.03, 0.2
# Surprise is the negative log density of a label under a model.
_SURPRISE_LIMITS = -5, 12
# Above these, log stretch and surprise each get a second slope.
_LONG_STRETCH, _GREAT_SURPRISE = 0.5, 2


def stray_odds(
    annotations: Annotations,
    labels: np.ndarray,
    evidence: Sequence[ModelEvidence],
    skeleton: Skeleton,
    learns: bool,
) -> np.ndarray:
    """(annotations, K), the log of how much likelier each label is as a slip than as meant."""
    known = ~np.isnan(labels)
    if not learns:
        anywhere = -np.log(np.pi * _SLIPS[1] ** 2)
        surprise = [
            np.nan_to_num(anywhere - _either_side(model, labels, skeleton)) for model in evidence
        ]
        return np.where(known, np.mean(surprise, axis=0), -np.inf)

    rng = np.random.default_rng(_SEED)
    slips = rng.uniform(*_SLIPS, labels.shape) * np.exp(2j * np.pi * rng.random(labels.shape))
    describe = _Description(annotations, labels, evidence, skeleton)
    meant = describe(labels)[known]
    slipped = describe(labels + slips)[known]
    sample = evenly(len(meant), _EXAMPLES)
    examples = np.concatenate([meant[sample], slipped[sample]])
    is_slip = np.repeat([0.0, 1.0], len(examples) // 2)
    weights = fit_logistic(
        examples, is_slip, np.ones(len(examples)), np.ones(meant.shape[1]), _MISLABELLED
    )
    odds = np.full(labels.shape, -np.inf)
    odds[known] = meant @ weights
    return odds


def outside_box(annotations: Annotations, labels: np.ndarray) -> np.ndarray:
    """How far each label lies outside its own box, both in roots of the area."""
    left, top, right, bottom = (bounds_of_boxes(annotations.box) / np.sqrt(annotations.area))[
        ..., None
    ]
    beyond = [left - labels.real, labels.real - right, top - labels.imag, labels.imag - bottom]
    return np.nan_to_num(np.max(beyond, axis=0)).clip(0)


def _either_side(model: ModelEvidence, labels: np.ndarray, skeleton: Skeleton) -> np.ndarray:
    """Models confuse left and right, so a label on the other side's prediction is no surprise."""
    own, other = (model.log_density(labels, k) for k in (np.arange(len(skeleton)), skeleton.mirror))
    return np.where(np.isnan(own), np.nan, np.fmax(own, other - _OTHER_SIDE))


class _Description:
    """Features of each keypoint at some position, with the rest of its label where it is."""

    def __init__(
        self,
        annotations: Annotations,
        labels: np.ndarray,
        evidence: Sequence[ModelEvidence],
        skeleton: Skeleton,
    ) -> None:
        self.annotations, self.labels, self.evidence, self.skeleton = (
            annotations,
            labels,
            evidence,
            skeleton,
        )
        typical = typical_distances(annotations)
        np.fill_diagonal(typical, np.inf)
        self.neighbours = np.argsort(typical, axis=1)[:, :_NEIGHBOURS]
        self.usual = np.take_along_axis(typical, self.neighbours, axis=1) + _SHORTEST_LIMB
        # A box that was drawn around the points, wrong ones included, is no evidence.
        self.has_boxes = (
            np.mean(abs(bounds_of_boxes(annotations.box) - annotations.bounds) < _SAME_EDGE)
            < _MOSTLY
        )

    def __call__(self, positions: np.ndarray) -> np.ndarray:
        stretch = abs(positions[..., None] - self.labels[:, self.neighbours]) / self.usual
        stretch = np.log(stretch.clip(*_STRETCH_LIMITS))
        least, most = (np.nan_to_num(each.reduce(stretch, axis=2)) for each in (np.fmin, np.fmax))
        outside = outside_box(self.annotations, positions) * self.has_boxes
        columns = [
            np.ones(positions.shape),
            *(each for value in (least, most) for each in (value, (value - _LONG_STRETCH).clip(0))),
            *(np.tanh(outside / scale) for scale in _OUTSIDE_SCALES),
        ]
        for model in self.evidence:
            density = _either_side(model, positions, self.skeleton)
            surprise = np.nan_to_num(-density).clip(*_SURPRISE_LIMITS)
            certainty = model.certainty
            trust = [1, certainty, certainty.mean(axis=1, keepdims=True), model.likeness[:, None]]
            columns += [each * ~np.isnan(density) for each in trust]
            columns += [each * surprise for each in trust] + [(surprise - _GREAT_SURPRISE).clip(0)]
        return np.stack(columns, axis=2)
