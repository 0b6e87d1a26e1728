"""Which annotation each prediction is judged against, and the class of each of its keypoints."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ..metrics.evaluation import Evaluation
from ..metrics.matching import match
from ..metrics.similarity import Pairs, RowPairs, keypoint_similarity, widened
from ..structures.annotations import Annotations
from ..structures.instances import as_complex
from ..structures.pairing import Places, map_overlapping
from ..structures.predictions import Predictions
from ..structures.ragged import first_best, run_starts
from ..structures.skeleton import Skeleton
from .definitions import RELATED, ErrorDefinitions

CLASSES = ('good', 'jitter', 'inversion', 'swap', 'miss')
GOOD, JITTER, INVERSION, SWAP, MISS, UNLABELLED = range(len(CLASSES) + 1)


@dataclass(frozen=True, eq=False)
class Classification:
    """The keypoints of each associated pair of a prediction and an annotation.

    Attributes:
        quality: (pairs,), from 0 to 1: the pose's OKS, or for PCK its share of correct keypoints.
        label: (pairs, K), an index into `CLASSES`, or `UNLABELLED`.
        offset: (pairs, K), the prediction less the label, as x + iy.
    """

    pairs: RowPairs
    quality: np.ndarray
    label: np.ndarray
    offset: np.ndarray

    @cached_property
    def counts_by_pair(self) -> np.ndarray:
        return count_classes(self.label)

    @cached_property
    def counts_by_keypoint(self) -> np.ndarray:
        return count_classes(self.label.T)

    @property
    def counts(self) -> np.ndarray:
        return self.counts_by_keypoint.sum(axis=0)


@dataclass(frozen=True, eq=False)
class OKSClassification(Classification):
    """The classes come with the similarities that decided them, all (pairs, K).

    Attributes:
        ks: With the keypoint's own label.
        attractor_ks: With the label that it is nearest to: in an inversion or a swap, a wrong one.
        attractor_offset: The prediction less that label, as x + iy.
    """

    ks: np.ndarray
    attractor_ks: np.ndarray
    attractor_offset: np.ndarray


def count_classes(label: np.ndarray) -> np.ndarray:
    """The (rows, classes) counts of each row's labels."""
    bins = UNLABELLED + 1
    keys = label + bins * np.arange(len(label))[:, None]
    return np.bincount(keys.ravel(), minlength=bins * len(label)).reshape(-1, bins)[:, :UNLABELLED]


def to_shares(counts: np.ndarray) -> np.ndarray:
    """Counts as shares along the last axis, all 0 where there is nothing to share."""
    return counts / np.maximum(counts.sum(axis=-1, keepdims=True), 1)


def associate(evaluation: Evaluation, association: str) -> Pairs:
    """Each prediction gets at most one annotation, and never an ignored one."""
    pairs, annotations = evaluation.pairs, evaluation.annotations
    counted = ~annotations.ignored[pairs.annotation]
    # Ignored annotations are only ever a last resort, so they change no other match.
    pairs = pairs.take(counted & (pairs.oks >= RELATED))
    if association == 'best':
        return pairs.take(first_best(pairs.oks, run_starts(pairs.prediction)))
    return pairs.take(
        match(pairs, annotations.ignored, annotations.crowd, np.array([RELATED])) != 0
    )


def classify(
    predictions: Predictions,
    annotations: Annotations,
    pairs: Pairs,
    skeleton: Skeleton,
    definitions: ErrorDefinitions,
) -> OKSClassification:
    """Judge each pair's predicted keypoints against its annotation."""
    near, good = definitions.ks_limits
    points = as_complex(predictions.x[pairs.prediction], predictions.y[pairs.prediction])
    labels = as_complex(annotations.x[pairs.annotation], annotations.y[pairs.annotation])
    labelled = annotations.labelled[pairs.annotation]
    area = annotations.area[pairs.annotation, None]

    offset = points - labels
    mirror_offset = points - labels[:, skeleton.mirror]
    ks, mirror_ks = (
        keypoint_similarity(each.real, each.imag, skeleton.variances, area)
        for each in (offset, mirror_offset)
    )
    mirror_ks *= labelled[:, skeleton.mirror] & skeleton.paired

    by_paper = definitions.rule == 'paper'
    doubtful = labelled & (ks < near) & (mirror_ks < near) if by_paper else labelled
    other_ks, other_offset = _nearest_of_others(
        points, doubtful, pairs.annotation, annotations, skeleton, definitions
    )
    # The candidates in the order that coco-analyze breaks ties in.
    candidates = np.stack([ks, other_ks[0], mirror_ks, other_ks[1]])
    if by_paper:
        others = np.where(other_ks[1] > other_ks[0], 3, 1)
        winner = np.where(ks >= near, 0, np.where(mirror_ks >= near, 2, others))
    else:
        winner = candidates.argmax(axis=0)
    attractor_ks = winner.choose(candidates)
    attractor_offset = winner.choose([offset, other_offset[0], mirror_offset, other_offset[1]])

    label = np.array([JITTER, SWAP, INVERSION, SWAP], np.int8)[winner]
    label[(winner == 0) & (ks >= good)] = GOOD
    label[attractor_ks < near] = MISS
    label[~labelled] = UNLABELLED
    return OKSClassification(pairs, pairs.oks, label, offset, ks, attractor_ks, attractor_offset)


def _nearest_of_others(
    points: np.ndarray,
    doubtful: np.ndarray,
    owner: np.ndarray,
    annotations: Annotations,
    skeleton: Skeleton,
    definitions: ErrorDefinitions,
) -> tuple[np.ndarray, np.ndarray]:
    """The best ks with another object's same keypoint, and its mirror, and the offsets to them."""
    row, keypoint = np.nonzero(doubtful)
    objects = np.flatnonzero(annotations.labelled_count > 0)
    targets = annotations.points

    def search(item: np.ndarray, candidate: np.ndarray) -> list[np.ndarray]:
        others = np.flatnonzero(objects[candidate] != owner[row[item]])
        item, other = item[others], objects[candidate[others]]
        r, k, starts = row[item], keypoint[item], run_starts(item)
        area = annotations.area[other if definitions.swap_scale == 'target' else owner[r]]
        found = [item[starts]]
        for side in (k, skeleton.mirror[k]):
            offset = points[r, k] - targets[other, side]
            ks = keypoint_similarity(offset.real, offset.imag, skeleton.variances[k], area)
            best = first_best(ks, starts)
            found += [ks[best], offset[best]]
        return found

    # A keypoint that is not near enough to be a swap plays no part.
    near, variances, at = definitions.ks_limits[0], skeleton.variances, points[row, keypoint]
    spots = np.stack([at.real, at.imag] * 2)
    bounds = annotations.bounds[:, objects]
    if definitions.swap_scale == 'target':
        bounds = widened(bounds, near, variances, annotations.area[objects])
    else:
        spots = widened(spots, near, variances, annotations.area[owner[row]])
    group = annotations.group
    item, *found = map_overlapping(
        search, Places(group[owner[row]], spots), Places(group[objects], bounds)
    )
    ks = np.zeros((2, *points.shape))
    offset = np.zeros((2, *points.shape), complex)
    ks[:, row[item], keypoint[item]] = found[0::2]
    offset[:, row[item], keypoint[item]] = found[1::2]
    return ks, offset
