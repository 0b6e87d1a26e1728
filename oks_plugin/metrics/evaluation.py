"""One set of predictions against one set of annotations: who is right at which threshold."""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from ..structures import geometry
from ..structures.annotations import Annotations
from ..structures.predictions import Predictions
from ..structures.protocol import WHOLEBODY_PARTS, Protocol
from ..structures.ragged import in_parallel, order_by, rank_in_run
from ..structures.skeleton import Skeleton
from ..structures.sources import GroundTruth
from .matching import AT_50, AT_75, BITS, EVERY_THRESHOLD, THRESHOLDS, match, share_of_thresholds
from .peaks import Peaks
from .precision import Curves, Ranking
from .similarity import Pairs, find_pairs

ALL_AREAS = (0.0, 1e10)
UNDEFINED = -1.0
SIZE_BANDS = {'M': (32.0**2, 96.0**2), 'L': (96.0**2, 1e10)}
CROWDING_BANDS = {'E': (-np.inf, 0.2), 'M': (0.2, 0.8), 'H': (0.8, np.inf)}


@dataclass(frozen=True, eq=False)
class Matches:
    """The result of matching. Sets of thresholds are bits, as in `matching`.

    Attributes:
        order: The predictions by category and falling score.
        true_positive: For each prediction.
        false_positive: For each prediction. Where it is neither, it is ignored.
        non_ignored: Whether each annotation has to be found. Their number is the positives.
        found: For each annotation, the thresholds at which it is matched. 0 if it is ignored.
    """

    annotations: Annotations
    predictions: Predictions
    order: np.ndarray
    true_positive: np.ndarray
    false_positive: np.ndarray
    non_ignored: np.ndarray
    found: np.ndarray

    def ranking(self, rows: np.ndarray, weight_index: np.ndarray | None = None) -> Ranking:
        return Ranking(
            self.true_positive[rows],
            self.false_positive[rows],
            self.predictions.category[rows],
            len(self.annotations.catalogue.category_ids),
            weight_index,
        )

    def positives_by_category(self, image_weights: np.ndarray | None = None) -> np.ndarray:
        annotations = self.annotations
        weights = (
            self.non_ignored
            if image_weights is None
            else self.non_ignored * image_weights[annotations.image]
        )
        return np.bincount(annotations.category, weights, len(annotations.catalogue.category_ids))

    @cached_property
    def curves(self) -> Curves:
        return self.ranking(self.order).curves(self.positives_by_category())

    @cached_property
    def ap(self) -> float:
        """The mean of `curves`, without drawing them."""
        return self.ap_and_ar_on(None)[0]

    def ap_and_ar_on(self, images: np.ndarray | None) -> tuple[float, float]:
        """AP and AR are measured on the masked images, or on all.

        They are NaN without a positive.
        """
        poses = self.predictions
        rows = self.order if images is None else self.order[images[poses.image[self.order]]]
        rank = rank_in_run(poses.category[rows]) + 1
        matching = np.flatnonzero(self.false_positive[rows] != EVERY_THRESHOLD)
        rows, positives = rows[matching], self.positives_by_category(images)
        hit, category = self.true_positive[rows], poses.category[rows]
        ignored = EVERY_THRESHOLD ^ (hit | self.false_positive[rows])
        found = np.bincount(category, share_of_thresholds(hit), len(positives))
        recall = (
            np.mean(found[positives > 0] / positives[positives > 0]) if positives.any() else np.nan
        )
        peaks = Peaks.from_matches(hit, ignored, rank[matching], category, len(positives))
        return peaks.ap(positives), float(recall)

    def curves_on(self, images: np.ndarray) -> Curves:
        """The curves on the images that a mask selects."""
        rows = self.order[images[self.predictions.image[self.order]]]
        return self.ranking(rows).curves(self.positives_by_category(images))


class Evaluation:
    """Applies the detection limit, measures OKS once, and matches on demand.

    Args:
        annotations: The ground truth.
        predictions: In the annotations' catalogue, with finite scores.
        skeleton: Gives the sigmas.
        protocol: Gives the detection limit.
        floor: The lowest OKS that anyone will ask about.

    Attributes:
        predictions: Those that count, sorted by group and falling score.
        unconfident: How many were dropped because no keypoint had a score above 0.
        over_limit: The rows of `submitted` that the detection limit dropped.
    """

    def __init__(
        self,
        annotations: Annotations,
        predictions: Predictions,
        skeleton: Skeleton,
        protocol: Protocol,
        floor: float = THRESHOLDS[0],
    ) -> None:
        self.annotations, self.skeleton, self.protocol = annotations, skeleton, protocol
        self.submitted = predictions
        confident = np.flatnonzero(~predictions.unconfident)
        group = predictions.group[confident]
        ranked = order_by(group, predictions.score[confident])
        within_limit = rank_in_run(group[ranked]) < protocol.max_dets
        self.predictions = predictions.take(confident[ranked[within_limit]])
        self.unconfident = len(predictions) - len(confident)
        self.over_limit = confident[ranked[~within_limit]]
        self.pairs = find_pairs(self.predictions, annotations, skeleton.variances, floor)
        self.predicted_area = _predicted_area(self.predictions, protocol)
        self._order = self._order_by(self.predictions.score)

    @cached_property
    def oversized(self) -> np.ndarray:
        """The poses beyond every size band, which the official AP never counts as false."""
        return _outside(self.predicted_area, ALL_AREAS)

    @cached_property
    def baseline(self) -> Matches:
        return self.matches()

    @cached_property
    def group_aps(self) -> dict[str, float]:
        groups = self.protocol.keypoint_groups(self.skeleton)
        return {name: self._of_keypoints(name, k).baseline.curves.ap for name, k in groups.items()}

    def matches(
        self,
        pairs: Pairs | None = None,
        scores: np.ndarray | None = None,
        ignored: np.ndarray | None = None,
        areas: tuple[float, float] = ALL_AREAS,
    ) -> Matches:
        """Match: as given, or with other similarities, other scores or more annotations ignored."""
        annotations, predictions = self.annotations, self.predictions
        pairs = self.pairs if pairs is None else pairs
        non_ignored = ~annotations.ignored & ~_outside(annotations.area, areas)
        if ignored is not None:
            non_ignored &= ~ignored
        order, rank = self._order, None
        if scores is not None:
            predictions = replace(predictions, score=scores)
            order = self._order_by(scores)
            rank = np.argsort(order)

        matched = match(pairs, ~non_ignored, annotations.crowd, rank=rank)
        rows = np.flatnonzero(matched != 0)
        prediction, annotation = pairs.prediction[rows], pairs.annotation[rows]
        hits = matched[rows] * non_ignored[annotation]
        unmatched = EVERY_THRESHOLD ^ _union(prediction, matched[rows], len(predictions))
        return Matches(
            annotations,
            predictions,
            order,
            true_positive=_union(prediction, hits, len(predictions)),
            false_positive=unmatched * ~_outside(self.predicted_area, areas),
            non_ignored=non_ignored,
            found=_union(annotation, hits, len(annotations)),
        )

    def of(self, predictions: Predictions, floor: float = THRESHOLDS[0]) -> Evaluation:
        """The same evaluation of other predictions."""
        return Evaluation(self.annotations, predictions, self.skeleton, self.protocol, floor)

    def _of_keypoints(self, name: str, keypoints: np.ndarray) -> Evaluation:
        """The evaluation of a named group of keypoints, as if they were the whole skeleton."""
        annotations, poses = self.annotations, self.submitted
        annotations = annotations.with_keypoints(
            *(
                values[:, keypoints]
                for values in (annotations.x, annotations.y, annotations.visibility)
            )
        )
        poses = poses.with_keypoints(
            *(values[:, keypoints] for values in (poses.x, poses.y, poses.confidence))
        )
        return Evaluation(
            annotations,
            replace(poses, score=poses.part_scores.get(name, poses.score)),
            replace(self.skeleton, sigmas=self.skeleton.sigmas[keypoints]),
            Protocol(max_dets=self.protocol.max_dets),
        )

    def _order_by(self, scores: np.ndarray) -> np.ndarray:
        return np.lexsort((-scores, self.predictions.category))


def _predicted_area(predictions: Predictions, protocol: Protocol) -> np.ndarray:
    """What puts an unmatched prediction in a size band: its box, or else its keypoints' extent."""
    bounds = predictions.bounds
    if protocol.is_wholebody:
        body = slice(len(WHOLEBODY_PARTS['body']))
        bounds = geometry.bounds_of_points(predictions.x[:, body], predictions.y[:, body])
    extent = geometry.area_of_bounds(bounds.astype(float))
    if predictions.box is None:
        return extent
    box_area = geometry.area_of_boxes(predictions.box.astype(float))
    return np.where(np.isfinite(box_area), box_area, extent)


def _outside(area: np.ndarray, areas: tuple[float, float]) -> np.ndarray:
    return (area < areas[0]) | (area > areas[1])


def _union(owner: np.ndarray, bits: np.ndarray, count: int) -> np.ndarray:
    # An owner is matched at most once at a threshold, so the sum of its bits is their union.
    return np.bincount(owner, bits, count).astype(BITS)


def evaluate(
    truth: GroundTruth, predictions: Predictions, floor: float = THRESHOLDS[0]
) -> Evaluation:
    return Evaluation(truth.annotations, predictions, truth.skeleton, truth.protocol, floor)


def official_metrics(evaluation: Evaluation) -> dict[str, float]:
    """The protocol's APs and ARs, then `AP_<name>` for each group of keypoints."""
    metrics = precision_and_recall(evaluation)
    if evaluation.protocol.is_crowdpose:
        metrics.update(_by_crowding(evaluation))
    metrics.update({f'AP_{name}': ap for name, ap in evaluation.group_aps.items()})
    return {key: UNDEFINED if np.isnan(value) else float(value) for key, value in metrics.items()}


def precision_and_recall(
    evaluation: Evaluation, images: np.ndarray | None = None
) -> dict[str, float]:
    """Overall and by size, on the images that a mask selects or on all. NaN where undefined."""

    def curves_of(matches: Matches) -> Curves:
        return matches.curves if images is None else matches.curves_on(images)

    curves = curves_of(evaluation.baseline)
    precision = _at_thresholds('AP', curves.ap_by_threshold)
    recall = _at_thresholds('AR', curves.ar_by_threshold)
    sizes = {} if evaluation.protocol.is_crowdpose else SIZE_BANDS
    bands = in_parallel(lambda areas: curves_of(evaluation.matches(areas=areas)), sizes.values())
    for name, band in zip(sizes, bands):
        precision[f'AP ({name})'], recall[f'AR ({name})'] = band.ap, band.ar
    return {**precision, **recall}


def _at_thresholds(name: str, values: np.ndarray) -> dict[str, float]:
    return {name: values.mean(), f'{name} .5': values[AT_50], f'{name} .75': values[AT_75]}


def _by_crowding(evaluation: Evaluation) -> dict[str, float]:
    crowd_index = evaluation.annotations.catalogue.crowd_index
    bands = {
        name: evaluation.baseline.curves_on((low <= crowd_index) & (crowd_index < high))
        for name, (low, high) in CROWDING_BANDS.items()
    }
    return {f'AP({name})': np.round(band.ap, 4) for name, band in bands.items()}
