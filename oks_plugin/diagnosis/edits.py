"""Matches and ranks the poses again after each of the 512 sets of the budget's nine edits.

The sets share nearly all their work, so they are nested, the costliest step outermost:

    For each of                       the step is to
    32 sets of moved keypoints        give each candidate pair its OKS, and sort a pose's pairs
      scores mended or not            give each pose its place in the ranking
        duplicates deleted or not     match the pairs that the last two edits cannot affect
          background deleted or not   match those that are linked to a background pose
            undetected deleted or not match those linked to an undetected object, and take AP

Most poses match nothing in any set. They are false positives whose only effect is on the ranks of
the rest, and so only the rest is *tracked*. A *place* is a position among the tracked poses, in the
order of the ranking: by category, and then by falling score. A set of OKS thresholds is one integer
with a bit for each, as in `metrics/matching.py`.

`edited` in `tests/diagnosis/test_budget.py` makes the same edits with plain loops.
"""

from __future__ import annotations

from itertools import product
from typing import Iterator, NamedTuple

import numpy as np

from ..metrics.evaluation import Evaluation
from ..metrics.matching import (
    BITS,
    EVERY_THRESHOLD,
    accept_in_order,
    match_targets,
    preference_order,
    thresholds_reached,
)
from ..metrics.peaks import Peaks
from ..structures.ragged import rank_in_run, run_starts
from .candidates import Candidates, Roles

_NO_AND_YES = (False, True)
# Tiers of pairs: which of the last two edits is the last that can change their match.
_NEITHER, _BACKGROUND, _UNDETECTED = range(3)
# The rows of what `Edits._match` returns.
_HIT, _MATCHED = range(2)


class _Survivors(NamedTuple):
    """The tracked poses that a choice of deleting duplicates and background leaves.

    Attributes:
        place: (survivors,), rising.
        rank: (survivors,), from 1, among all poses of its category that are left, tracked or not.
    """

    place: np.ndarray
    rank: np.ndarray


class Edits:
    """This holds what the sets of edits share. `ap_after` gives the AP of sixteen sets.

    Args:
        evaluation: The baseline.
        pairs: What its poses can match.
        roles: Of its poses and annotations.
        images: (images,), a mask of those to evaluate. None is all.

    Attributes:
        pairs: Those that need matching again.
        place: (pairs,), that of the pair's pose in the baseline.
        target: (pairs,), what it competes for: its annotation, unless that is a crowd.
        is_positive: (pairs,), whether its annotation counts, so that a match is a hit.
        is_duplicate: (pairs,), whether its pose is. `is_background` likewise.
        is_undetected: (pairs,), whether its annotation is.
        tier: (pairs,), `_NEITHER`, `_BACKGROUND` or `_UNDETECTED`.
        category: (places,), rising.
        never_false: (places,), the thresholds at which the pose is not false even if unmatched.
        survivors: By whether duplicates, and whether background poses, are deleted.
        positives: (categories,), the annotations that count, by whether the undetected are deleted.
    """

    def __init__(
        self, evaluation: Evaluation, pairs: Candidates, roles: Roles, images: np.ndarray | None
    ) -> None:
        annotations, poses = evaluation.annotations, evaluation.predictions
        baseline = evaluation.baseline
        if images is None:
            images = np.ones(len(annotations.catalogue.image_ids), bool)
        pairs = pairs.take(images[annotations.image[pairs.annotation]])
        pairs, never_false = _without_lone_background(evaluation, pairs, roles)

        # (poses,). One that is ignored at every threshold in every set might as well not be there.
        can_match = np.bincount(pairs.pose, minlength=len(poses)) > 0
        is_ranked = images[poses.image] & (can_match | (never_false != EVERY_THRESHOLD))
        # (ranked poses,), their rows in the order of the ranking, and which of them are tracked.
        ranked = baseline.order[is_ranked[baseline.order]]
        is_tracked = (can_match | (never_false != 0))[ranked]
        tracked = ranked[is_tracked]
        self.category, self.never_false = poses.category[tracked], never_false[tracked]

        self.survivors = {}
        for no_duplicates, no_background in product(_NO_AND_YES, _NO_AND_YES):
            is_deleted = no_duplicates & roles.duplicate | no_background & roles.background
            survives = ~is_deleted[ranked]
            rank = rank_in_run(poses.category[ranked][survives]).astype(np.int32) + 1
            self.survivors[no_duplicates, no_background] = _Survivors(
                np.flatnonzero(survives[is_tracked]), rank[is_tracked[survives]]
            )

        counts = baseline.non_ignored & images[annotations.image]
        self.positives = {
            no_undetected: np.bincount(
                annotations.category[counts & ~(no_undetected & roles.undetected)],
                minlength=len(annotations.catalogue.category_ids),
            )
            for no_undetected in _NO_AND_YES
        }

        place_of_pose = np.zeros(len(poses), np.intp)
        place_of_pose[tracked] = np.arange(len(tracked))
        self.pairs, self.place = pairs, place_of_pose[pairs.pose]
        self.target = match_targets(pairs.annotation, annotations.crowd)
        self.is_positive = baseline.non_ignored[pairs.annotation]
        self.is_duplicate = roles.duplicate[pairs.pose]
        self.is_background = roles.background[pairs.pose]
        self.is_undetected = roles.undetected[pairs.annotation]
        # A deletion frees a pose or an annotation, which may take another, and so on down a chain.
        self.tier = np.full(len(pairs), _NEITHER, np.int8)
        self.tier[_linked_to(self.is_background, self.place, self.target)] = _BACKGROUND
        self.tier[_linked_to(self.is_undetected, self.place, self.target)] = _UNDETECTED

    def ap_after(self, moved: np.ndarray) -> Iterator[float]:
        """AP after these moves and each choice of the other four edits, in the order of `CAUSES`.

        Args:
            moved: For each of `POINT_CAUSES`, whether its keypoints lie on their labels.
        """
        oks = self.pairs.oks_after(moved)
        reached = thresholds_reached(oks)
        # `rows` are always positions among the pairs: here, of those that reach any threshold.
        rows = np.flatnonzero(reached)
        rows = rows[preference_order(self.place[rows], ~self.is_positive[rows], oks[rows])]
        for place in (self.place, self._places_by_oks(oks)):
            # A stable sort, so each pose's pairs stay in the order of its preference.
            rows_in_order = rows[np.argsort(place[rows], kind='stable')]
            yield from self._ap_after_deletions(rows_in_order, place, reached, False)
            without_duplicates = rows_in_order[~self.is_duplicate[rows_in_order]]
            yield from self._ap_after_deletions(without_duplicates, place, reached, True)

    def _places_by_oks(self, oks: np.ndarray) -> np.ndarray:
        """(pairs,), each one's place after the edit `score`.

        The associated poses of a category take the places that they held between them, the best
        OKS first. All other poses stay where they are.
        """
        associated = np.flatnonzero(self.pairs.is_associated)
        held = self.place[associated]  # It rises, since the pairs are in the order of the ranking.
        best_first = np.lexsort((-oks[associated], self.category[held]))
        new_place = np.arange(len(self.category))
        new_place[held[best_first]] = held
        return new_place[self.place]

    def _ap_after_deletions(
        self, rows: np.ndarray, place: np.ndarray, reached: np.ndarray, no_duplicates: bool
    ) -> Iterator[float]:
        """AP with and without background poses, and within each with and without the undetected.

        Args:
            rows: The pairs to match, in the order in which they are tried.
            place: (pairs,), of each one's pose.
            reached: (pairs,), the thresholds that each reaches.
            no_duplicates: Whether those are deleted. Their pairs are then not among `rows`.
        """
        # Pairs of different tiers share no pose and no target, so each tier is matched alone.
        tier = self.tier[rows]
        in_every_set = self._match(rows[tier == _NEITHER], place, reached)
        of_tiers = rows[tier == _BACKGROUND], rows[tier == _UNDETECTED]
        for no_background in _NO_AND_YES:
            near_background, near_undetected = (
                each[~self.is_background[each]] if no_background else each for each in of_tiers
            )
            survivors = self.survivors[no_duplicates, no_background]
            shared = in_every_set | self._match(near_background, place, reached)

            with_undetected = self._match(near_undetected, place, reached)
            peaks = self._peaks(shared | with_undetected, survivors)
            yield peaks.ap(self.positives[False])

            detected = near_undetected[~self.is_undetected[near_undetected]]
            without_undetected = self._match(detected, place, reached)
            # Mostly no match changes, and only the number of positives does.
            if not np.array_equal(with_undetected, without_undetected):
                peaks = self._peaks(shared | without_undetected, survivors)
            yield peaks.ap(self.positives[True])

    def _match(self, rows: np.ndarray, place: np.ndarray, reached: np.ndarray) -> np.ndarray:
        """(2, places): the thresholds at which each pose is a `_HIT`, and is `_MATCHED` at all."""
        bits = np.zeros((2, len(self.category)), BITS)
        if len(rows):
            pose = place[rows]
            accepted = accept_in_order(pose, self.target[rows], reached[rows])
            starts = run_starts(pose)
            hits = accepted * self.is_positive[rows]
            bits[_HIT, pose[starts]] = np.bitwise_or.reduceat(hits, starts)
            bits[_MATCHED, pose[starts]] = np.bitwise_or.reduceat(accepted, starts)
        return bits

    def _peaks(self, bits: np.ndarray, survivors: _Survivors) -> Peaks:
        """The peaks of the precision-recall curves follow from what `_match` returns."""
        ignored = (bits[_MATCHED] | self.never_false) ^ bits[_HIT]
        return Peaks.from_matches(
            bits[_HIT].take(survivors.place),
            ignored.take(survivors.place),
            survivors.rank,
            self.category.take(survivors.place),
            len(self.positives[False]),
        )


def _without_lone_background(
    evaluation: Evaluation, pairs: Candidates, roles: Roles
) -> tuple[Candidates, np.ndarray]:
    """Drop the pairs of background poses that compete with no other kind of pose.

    They can only match ignored annotations, and do so in every set just as in the baseline.

    Returns:
        The other pairs; and (poses,), the thresholds at which a pose is no false positive although
        none of those pairs matches it: as a dropped pair does, or as it is too large for COCO.
    """
    target = match_targets(pairs.annotation, evaluation.annotations.crowd)
    can_change = _linked_to(~roles.background[pairs.pose], pairs.pose, target)
    never_false = EVERY_THRESHOLD * evaluation.oversized
    lone = pairs.pose[~can_change]
    never_false[lone] = EVERY_THRESHOLD ^ evaluation.baseline.false_positive[lone]
    return pairs.take(can_change), never_false


def _linked_to(chosen: np.ndarray, pose: np.ndarray, target: np.ndarray) -> np.ndarray:
    """(pairs,), whether a chain of shared poses and targets joins each pair to a `chosen` one."""
    from scipy.sparse import coo_matrix  # SciPy is slow to import.
    from scipy.sparse.csgraph import connected_components

    # Each pair is an edge of a graph whose nodes are the poses and then the targets.
    target_node = target + pose.max(initial=0) + 1
    nodes = target_node.max(initial=0) + 1
    graph = coo_matrix((np.ones(len(pose), bool), (pose, target_node)), (nodes, nodes))
    component = connected_components(graph, directed=False)[1][pose]
    return np.isin(component, component[chosen])
