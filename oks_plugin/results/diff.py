"""Two files of predictions side by side."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property
from typing import Any, Sequence

import numpy as np

from ..diagnosis.counterparts import Side, pair_poses, similarity
from ..explain.changes import Change
from ..explain.paired import median_by_column
from ..model.findings import Finding
from ..model.ragged import in_parallel
from ..model.skeleton import Skeleton
from .instances import names_at

# A pose under this share of its file's top score is noise that no application would keep.
_TOO_LOW = 0.1
# Rounding can tip a pose over a score threshold or an NMS. So many of the poses may be such.
_BORDERLINE_SHARE, _NEAR_THRESHOLD, _NEAR_COPY = 0.01, 0.01, 0.5
_FEWEST_POINTS = 10
# Fewer points with a position in only one file may have been at a threshold.
_POINTS_LOST = 0.01
# Scores that differ by this share of the top score, at the 95th percentile, have changed.
_SCORE_CHANGE = 0.02


@dataclass(frozen=True, eq=False)
class Diff:
    """Arrays of pairs are in the order of A.

    Attributes:
        sides: A and B.
        moves: How the keypoints of B differ.
        tolerance: In pixels.
    """

    sides: tuple[Side, Side]
    moves: Sequence[Change]
    skeleton: Skeleton
    tolerance: float
    findings: Sequence[Finding]

    @cached_property
    def repaired(self) -> tuple[Side, Side]:
        """The sides with the `moves` undone, so that one change is not reported as several."""
        sides = self.sides
        for change in self.moves:
            sides = change.undone(*sides)
        return sides

    @cached_property
    def rows(self) -> tuple[np.ndarray, np.ndarray]:
        """Of the pairs, in each side."""
        return pair_poses(*self.repaired)

    @cached_property
    def distance(self) -> np.ndarray:
        """(pairs, K) in pixels. NaN where neither has the point, and infinite if one has."""
        a, b = (side.points[rows] for side, rows in zip(self.sides, self.rows))
        return np.where(np.isnan(a) != np.isnan(b), np.inf, abs(b - a))

    @cached_property
    def overall(self) -> dict[str, float]:
        return spread(self.distance)

    @cached_property
    def by_keypoint(self) -> list[dict[str, float]]:
        return in_parallel(spread, np.ascontiguousarray(self.distance.T))

    @cached_property
    def similarity(self) -> np.ndarray:
        return similarity(*self.sides, *self.rows)

    @cached_property
    def score_change(self) -> np.ndarray:
        a, b = (side.poses.score[rows] for side, rows in zip(self.sides, self.rows))
        return b.astype(float) - a

    @cached_property
    def unpaired(self) -> list[np.ndarray]:
        """The rows of each file that have no pair."""
        return [np.setdiff1d(np.arange(len(s.poses)), r) for s, r in zip(self.sides, self.rows)]

    @cached_property
    def lost(self) -> list[np.ndarray]:
        """Those of `unpaired` that matter."""
        return [self._that_matter(own, other) for own, other in ((0, 1), (1, 0))]

    @cached_property
    def reclassed(self) -> int:
        a, b = (side.poses.category[rows] for side, rows in zip(self.sides, self.rows))
        return int(np.sum(a != b))

    @cached_property
    def same(self) -> bool:
        distance = self.distance
        count, beyond = (~np.isnan(distance)).sum(axis=0), (distance > self.tolerance).sum(axis=0)
        # One keypoint of a long skeleton is less than 5% of the points.
        is_keypoint_off = (count >= _FEWEST_POINTS) & (beyond > count / 2)
        is_near = beyond.sum() <= 0.05 * count.sum() and not is_keypoint_off.any()
        return bool(is_near and not self.reclassed and not any(map(len, self.lost)))

    @cached_property
    def changes(self) -> list[Change]:
        changes = list(self.moves)
        only_a, only_b = map(len, self.lost)
        if only_a or only_b:
            changes.append(Change('poses-lost', 'poses', dict(only_a=only_a, only_b=only_b)))
        a, b = (np.isnan(side.points[rows]) for side, rows in zip(self.repaired, self.rows))
        if (count := int(np.sum(a != b))) > _POINTS_LOST * a.size:
            keypoints = np.flatnonzero((a != b).any(axis=0)).tolist()
            changes.append(Change('keypoints-lost', 'points', dict(count=count), keypoints))
        if self.reclassed:
            changes.append(Change('class-confused', 'classes', dict(count=self.reclassed)))
        if self._have_scores_changed():
            scores = dict(spread(abs(self.score_change)), change=self.median_score_change)
            changes.append(Change('scoring', 'scores', scores))
        return changes

    @property
    def median_score_change(self) -> float:
        return float(median_by_column(self.score_change[:, None])[0])

    @cached_property
    def image_columns(self) -> dict[str, Any]:
        """A row an image, from the most different. A pose adds 1 - OKS, or 1 if it is lost."""
        catalogue, image = self.sides[0].poses.catalogue, self.sides[0].poses.image[self.rows[0]]
        count, finite = len(catalogue.image_ids), np.isfinite(self.distance)
        only_a, only_b = (
            np.bincount(side.poses.image[rows], minlength=count)
            for side, rows in zip(self.sides, self.lost)
        )
        distance, largest = np.where(finite, self.distance, 0), np.zeros(count)
        np.maximum.at(largest, image, distance.max(axis=1, initial=0))
        points = np.bincount(image, finite.sum(axis=1), count)
        difference = np.bincount(image, (1 - self.similarity).clip(0), count) + only_a + only_b
        columns = dict(
            image_id=names_at(catalogue.image_ids, np.arange(count)),
            difference=difference.round(4),
            paired=np.bincount(image, minlength=count),
            only_a=only_a,
            only_b=only_b,
            mean_distance=np.bincount(image, distance.sum(axis=1), count)
            / np.where(points, points, np.nan),
            largest_distance=np.where(points, largest, np.nan),
        )
        order = np.lexsort((-largest, -difference.round(4)))
        return {name: column[order] for name, column in columns.items()}

    def _have_scores_changed(self) -> bool:
        """Each image's are compared in order, since near copies may be paired crosswise."""
        image = self.sides[0].poses.image[self.rows[0]]
        scores = [side.poses.score[rows] for side, rows in zip(self.sides, self.rows)]
        a, b = (each[np.lexsort((each, image))] for each in scores)
        top = max(abs(a).max(initial=0), abs(b).max(initial=0))
        return bool(spread(abs(b - a))['percentile_95'] > _SCORE_CHANGE * top)

    def _that_matter(self, own: int, other: int) -> np.ndarray:
        side, rows = self.sides[own], self.unpaired[own]
        score, others = side.poses.score, self.sides[other]
        top = score.max(initial=0)
        rows = rows[(score[rows] >= _TOO_LOW * top) | (score.min(initial=0) < 0)]
        if not (len(others.poses) and 0 < len(rows) <= np.ceil(_BORDERLINE_SHARE * len(score))):
            return rows
        below = others.poses.score.min() - score[rows]
        is_borderline = abs(below) <= _NEAR_THRESHOLD * abs(top)
        is_borderline &= np.ptp(score) > 10 * _NEAR_THRESHOLD * abs(top)  # Else all would be.
        for place, (row, image) in enumerate(zip(rows, side.poses.image[rows])):
            rivals = np.arange(*np.searchsorted(others.poses.image, [image, image + 1]))
            rivals = rivals[others.poses.score[rivals] >= score[row] - _NEAR_THRESHOLD * abs(top)]
            alike = similarity(side, others, np.full(len(rivals), row), rivals)
            is_borderline[place] |= np.any(alike >= _NEAR_COPY)
        return rows[~is_borderline]


def spread(values: np.ndarray) -> dict[str, float]:
    """Of the finite ones. NaN without any."""
    values = values[np.isfinite(values)]
    figures = np.percentile(values, [50, 95, 100]) if len(values) else [np.nan] * 3
    return dict(zip(('median', 'percentile_95', 'largest'), map(float, figures)))
