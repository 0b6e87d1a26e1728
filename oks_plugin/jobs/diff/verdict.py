"""Two files of predictions side by side."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property
from typing import Any, Sequence

import numpy as np

from ...explain.detectors.class_confused import CLASS_CONFUSED
from ...explain.detectors.scoring import TIED_SCORES
from ...explain.paired import median_by_column
from ...report.columns import names_at
from ...structures.file_names import without_home
from ...structures.findings import Finding
from ...structures.ragged import evenly, first_best, in_parallel, run_starts
from ...structures.skeleton import Skeleton
from .changes import Change
from .pairing import Side, closeness, pair_poses, pair_size, similarity

# Rounding can tip a pose over a score threshold or an NMS. So many of the poses may be such.
_BORDERLINE_SHARE = 0.01
# A borderline pose scores this near the other file's lowest, or has this OKS with a better one.
_NEAR_THRESHOLD, _NEAR_COPY = 0.01, 0.5
# So many of the points may be beyond the tolerance, and so many of the scores may have changed.
_STRAY_SHARE = 0.05
# The mean OKS that may be lost. AP falls two to three times as much, and so by about a point.
_OKS_LOST = 0.004
# One keypoint may lose this much, if it has enough points to tell.
_OKS_LOST_BY_ONE, _FEWEST_POINTS = 0.05, 10
# A shift or a stretch adds up where noise does not, so it may be only this share of the tolerance.
_SYSTEMATIC_SHARE = 0.25
# A score has changed, or has jumped, if it differs by this share of a high score.
_SCORE_CHANGE, _SCORE_JUMP = 0.02, 0.1
# What most applications draw a keypoint from.
_USUAL_CUTOFF = 0.3


@dataclass(frozen=True, eq=False)
class Diff:
    """Arrays of pairs are in the order of A.

    Attributes:
        sides: A and B.
        moves: How the keypoints of B differ.
        tolerance: In pixels.
        has_scores: Whether both files score their poses. Likewise `has_keypoint_scores`.
    """

    sides: tuple[Side, Side]
    moves: Sequence[Change]
    skeleton: Skeleton
    tolerance: float
    findings: Sequence[Finding]
    has_scores: bool
    has_keypoint_scores: bool

    @cached_property
    def repaired(self) -> tuple[Side, Side]:
        """The sides with the `moves` undone, so that one change is not reported as several."""
        sides = self.sides
        for change in self.moves:
            sides = change.undone(*sides)
        return sides

    @cached_property
    def rows(self) -> tuple[np.ndarray, np.ndarray]:
        """Each side has its row for each pair."""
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
        """(pairs,), their OKS. A point that only one of the two has counts as far off."""
        known = (~np.isnan(self.distance)).sum(axis=1).clip(1)
        return closeness(self.distance, pair_size(*self.sides, *self.rows)).sum(axis=1) / known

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
        """The lost poses are those of `unpaired` that matter."""
        return [self._that_matter(own, other) for own, other in ((0, 1), (1, 0))]

    @cached_property
    def reclassed(self) -> int:
        a, b = (side.poses.category[rows] for side, rows in zip(self.sides, self.rows))
        return int(np.sum(a != b))

    @cached_property
    def same(self) -> bool:
        """Whether an application could not tell the files apart."""
        least = _SYSTEMATIC_SHARE * self.tolerance
        is_moved = any(each.repair and (each.gain or 0) > least for each in self.moves)
        return self._are_near and not (is_moved or self._other_changes or len(self._strays))

    @cached_property
    def changes(self) -> list[Change]:
        changes = [*self.moves, *self._other_changes]
        if len(self._strays) and self._are_near and not any(c.keypoints for c in changes):
            far = self.distance[:, self._strays] > self.tolerance
            evidence = dict(count=int(far.sum()), largest=self.overall['largest'])
            changes.append(Change('keypoints-moved', 'strays', evidence, self._strays.tolist()))
        return changes

    @cached_property
    def _are_near(self) -> bool:
        beyond = np.count_nonzero(self.distance > self.tolerance)
        return beyond <= _STRAY_SHARE * np.count_nonzero(~np.isnan(self.distance))

    @cached_property
    def _strays(self) -> np.ndarray:
        """The keypoints whose points beyond the tolerance are too many, or are too far off."""
        is_known, is_beyond = ~np.isnan(self.distance), self.distance > self.tolerance
        if not is_beyond.any():
            return np.empty(0, np.intp)
        size = pair_size(*self.sides, *self.rows) * max(self.tolerance, 1)
        lost = is_beyond * (1 - closeness(self.distance, size))
        count, by_keypoint = is_known.sum(axis=0), lost.sum(axis=0)
        # One keypoint of a long skeleton is too small a share of all points to show among them.
        is_stray = (is_beyond.sum(axis=0) > count / 2) | (by_keypoint > _OKS_LOST_BY_ONE * count)
        is_stray &= count >= _FEWEST_POINTS
        # Before NMS, most poses are of no weight, and would hide a change in the few that count.
        for rows in (slice(None), self._leading):
            if lost[rows].sum() > _OKS_LOST * is_known[rows].sum():
                is_stray |= by_keypoint >= by_keypoint.mean()
        return np.flatnonzero(is_stray)[np.argsort(-by_keypoint[is_stray], kind='stable')]

    @cached_property
    def _leading(self) -> np.ndarray:
        """The best-scored pair of each image."""
        (a, b), (i, j) = self.sides, self.rows
        return first_best(a.poses.score[i] + b.poses.score[j], run_starts(a.poses.image[i]))

    @cached_property
    def _other_changes(self) -> list[Change]:
        """The differences that are not in the positions. Any of them makes the files differ."""
        changes = []
        only_a, only_b = map(len, self.lost)
        if only_a or only_b:
            changes.append(Change('poses-lost', 'poses', dict(only_a=only_a, only_b=only_b)))
        a, b = (np.isnan(side.points[rows]) for side, rows in zip(self.repaired, self.rows))
        if (a != b)[:, self._strays].any():
            keypoints = np.flatnonzero((a != b).any(axis=0)).tolist()
            changes.append(
                Change('keypoints-lost', 'points', dict(count=np.sum(a != b)), keypoints)
            )
        if self.reclassed:
            changes.append(Change(CLASS_CONFUSED.code, 'classes', dict(count=self.reclassed)))
        if self.has_scores and self._have_pose_scores_changed():
            scores = dict(spread(abs(self.score_change)), change=self.median_score_change)
            changes.append(Change(TIED_SCORES.code, 'scores', scores))
        # Keypoints in another order have each other's scores.
        if not any(each.keypoints for each in self.moves):
            changes += self._of_keypoint_scores(~a & ~b)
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
            image_id=names_at(without_home(catalogue.image_ids), np.arange(count)),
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

    def _have_pose_scores_changed(self) -> bool:
        """An image's scores are compared in order, since near copies may be paired crosswise."""
        image = self.sides[0].poses.image[self.rows[0]]
        scores = [side.poses.score[rows] for side, rows in zip(self.sides, self.rows)]
        a, b = (each[np.lexsort((each, image))] for each in scores)
        if not len(a):
            return False
        # AP goes by the ranking, which scores that lie close together can change by a hair.
        quartiles = zip(*(np.percentile(each, [25, 50, 75]) for each in (a, b)))
        is_reranked = any(_do_others_pass(a >= p, b >= q) for p, q in quartiles)
        is_reranked &= bool(np.any(abs(a - b) > 1e-4 * np.ptp(a)))
        # A few false poses that jump to the top are enough to move AP.
        jumps = np.count_nonzero(abs(scores[1] - scores[0]) > _SCORE_JUMP * _high_score(a, b))
        return bool(is_reranked or _have_changed(a, b) or jumps > _OKS_LOST * len(self._leading))

    def _of_keypoint_scores(self, is_placed: np.ndarray) -> list[Change]:
        """`is_placed` is (pairs, K), and marks the points that both files have."""
        a, b = (s.poses.confidence[rows][is_placed] for s, rows in zip(self.sides, self.rows))
        passing = a >= _USUAL_CUTOFF, b >= _USUAL_CUTOFF
        if not (_do_others_pass(*passing) or (self.has_keypoint_scores and _have_changed(a, b))):
            return []
        medians = (spread(each)['median'] for each in (a, b))
        evidence = dict(zip(('median_a', 'median_b'), medians), cutoff=_USUAL_CUTOFF)
        evidence.update(passing_a=passing[0].sum(), passing_b=passing[1].sum())
        evidence.update(passing_one=np.sum(passing[0] != passing[1]))
        return [Change(TIED_SCORES.code, 'keypoint_scores', evidence)]

    def _that_matter(self, own: int, other: int) -> np.ndarray:
        side, rows, others = self.sides[own], self.unpaired[own], self.sides[other]
        score = side.poses.score
        if not (len(others.poses) and 0 < len(rows) <= _BORDERLINE_SHARE * len(score)):
            return rows
        margin = _NEAR_THRESHOLD * _high_score(score, others.poses.score)
        # Where scores hardly differ, every pose would be at the threshold.
        is_spread = np.percentile(score, 50) - score[rows] > 10 * margin
        is_borderline = is_spread & (score[rows] <= others.poses.score.min() + margin)
        for place, (row, image) in enumerate(zip(rows, side.poses.image[rows])):
            rivals = np.arange(*np.searchsorted(others.poses.image, [image, image + 1]))
            rivals = rivals[others.poses.score[rivals] >= score[row] - margin]
            alike = similarity(side, others, np.full(len(rivals), row), rivals)
            is_borderline[place] |= np.any(alike >= _NEAR_COPY)
        return rows[~is_borderline]


def _high_score(a: np.ndarray, b: np.ndarray) -> float:
    """Return the scale of two sets of scores, in a way that a few outliers cannot stretch."""
    sample = abs(np.nan_to_num(np.r_[a[evenly(len(a), 50_000)], b[evenly(len(b), 50_000)], 0]))
    return float(np.percentile(sample, 90))


def _have_changed(a: np.ndarray, b: np.ndarray) -> bool:
    with np.errstate(invalid='ignore'):
        differs = (abs(b - a) > _SCORE_CHANGE * _high_score(a, b)) | (np.isnan(a) != np.isnan(b))
    return np.count_nonzero(differs) > _STRAY_SHARE * len(a)


def _do_others_pass(in_a: np.ndarray, in_b: np.ndarray) -> bool:
    """Tell whether two masks of what passes a cut-off differ in more than a stray few."""
    return np.count_nonzero(in_a != in_b) > _STRAY_SHARE * np.count_nonzero(in_a | in_b)


def spread(values: np.ndarray) -> dict[str, float]:
    """The spread is that of the finite values, and NaN without any."""
    values = values[np.isfinite(values)]
    figures = np.percentile(values, [50, 95, 100]) if len(values) else [np.nan] * 3
    return dict(zip(('median', 'percentile_95', 'largest'), map(float, figures)))
