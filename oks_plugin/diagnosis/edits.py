"""Matches and ranks the poses again after a set of the budget's edits.

The 512 sets share nearly all their work. OKS is a sum over keypoints, so it is measured before and
after all moves, and any set of moves is a sum of the parts. Only a few poses can match at all, and
only among a few of those does deleting background poses or undetected objects change a match.
"""

from __future__ import annotations

from itertools import product
from typing import Iterator

import numpy as np

from ..metrics.evaluation import Evaluation
from ..metrics.matching import (
    BITS,
    EVERY_THRESHOLD,
    accept_in_order,
    match_targets,
    thresholds_reached,
)
from ..metrics.peaks import Peaks
from ..model.ragged import rank_in_run, run_starts
from .candidates import Candidates, Roles

_EITHER = (False, True)
_SETTLED, _NEAR_BACKGROUND, _NEAR_UNDETECTED = range(3)


class Edits:
    """The poses that can match, as `slots` in the order of the ranking, and all that is fixed."""

    def __init__(
        self, evaluation: Evaluation, pairs: Candidates, roles: Roles, images: np.ndarray | None
    ) -> None:
        annotations, poses, baseline = (
            evaluation.annotations,
            evaluation.predictions,
            evaluation.baseline,
        )
        if images is None:
            images = np.ones(len(annotations.catalogue.image_ids), bool)
        pairs = pairs.take(images[annotations.image[pairs.annotation]])
        pairs, never_false = _without_settled(evaluation, pairs, roles)
        self.pairs = pairs

        # A pose that is ignored at every threshold in every set might as well not be there.
        can_match = np.bincount(pairs.pose, minlength=len(poses)) > 0
        counted = images[poses.image] & (can_match | (never_false != EVERY_THRESHOLD))
        ranked = baseline.order[counted[baseline.order]]
        is_slot = (can_match | (never_false != 0))[ranked]
        slots = ranked[is_slot]
        slot_of_pose = np.zeros(len(poses), np.intp)
        slot_of_pose[slots] = np.arange(len(slots))
        self.slot, self.category = slot_of_pose[pairs.pose], poses.category[slots]
        self.never_false = never_false[slots]

        self.present, self.rank = {}, {}
        for deleted in product(_EITHER, _EITHER):
            present = ~(deleted[0] & roles.duplicate | deleted[1] & roles.background)[ranked]
            rank = rank_in_run(poses.category[ranked][present]).astype(np.int32) + 1
            self.present[deleted] = np.flatnonzero(present[is_slot])
            self.rank[deleted] = rank[is_slot[present]]

        non_ignored = baseline.non_ignored & images[annotations.image]
        self.non_ignored = [
            np.bincount(
                annotations.category[left], minlength=len(annotations.catalogue.category_ids)
            )
            for left in (non_ignored, non_ignored & ~roles.undetected)
        ]
        self.counts = baseline.non_ignored[pairs.annotation]
        self.seat = match_targets(pairs.annotation, annotations.crowd)
        self.duplicate, self.background = roles.duplicate[pairs.pose], roles.background[pairs.pose]
        self.undetected = roles.undetected[pairs.annotation]
        self.own = np.flatnonzero(pairs.is_own)
        # Which of the last two edits can change each pair's match, so that the rest is shared.
        self.tier = np.full(len(pairs), _SETTLED, np.int8)
        self.tier[_linked_to(self.background, self.slot, self.seat)] = _NEAR_BACKGROUND
        self.tier[_linked_to(self.undetected, self.slot, self.seat)] = _NEAR_UNDETECTED

    def after(self, moved: np.ndarray) -> Iterator[float]:
        """AP after these moves and each choice of the other edits, in the order of `CAUSES`."""
        oks = self.pairs.oks_after(moved)
        reached = thresholds_reached(oks)
        rows = np.flatnonzero(reached)
        rows = rows[np.argsort((2 * self.slot + ~self.counts - 1j * oks)[rows], kind='stable')]
        for slot in (self.slot, self._slots_dealt_by(oks)):
            in_turn = rows[np.argsort(slot[rows], kind='stable')]
            for no_duplicates in _EITHER:
                left = in_turn[~self.duplicate[in_turn]] if no_duplicates else in_turn
                yield from self._after_deletions(left, slot, reached, no_duplicates)

    def _after_deletions(
        self, rows: np.ndarray, slot: np.ndarray, reached: np.ndarray, no_duplicates: bool
    ) -> Iterator[float]:
        def match(chosen: np.ndarray) -> np.ndarray:
            """For each slot, the thresholds of its hits and of all its matches."""
            bits = np.zeros((2, len(self.category)), BITS)
            chooser = slot[chosen]
            if len(chosen):
                accepted = accept_in_order(chooser, self.seat[chosen], reached[chosen])
                starts = run_starts(chooser)
                for row, each in zip(bits, (accepted * self.counts[chosen], accepted)):
                    row[chooser[starts]] = np.bitwise_or.reduceat(each, starts)
            return bits

        def peaks_of(bits: np.ndarray, deleted: tuple[bool, bool]) -> Peaks:
            present = self.present[deleted]
            hit = bits[0].take(present)
            ignored = ((bits[1] | self.never_false) ^ bits[0]).take(present)
            return Peaks.of_matches(
                hit,
                ignored,
                self.rank[deleted],
                self.category.take(present),
                len(self.non_ignored[0]),
            )

        tier = self.tier[rows]
        in_every_set = match(rows[tier == _SETTLED])
        open_tiers = rows[tier == _NEAR_BACKGROUND], rows[tier == _NEAR_UNDETECTED]
        for no_background in _EITHER:
            near_background, near_undetected = (
                each[~self.background[each]] if no_background else each for each in open_tiers
            )
            deleted = no_duplicates, no_background
            settled = in_every_set | match(near_background)
            with_all = match(near_undetected)
            with_detected = match(near_undetected[~self.undetected[near_undetected]])
            peaks = peaks_of(settled | with_all, deleted)
            yield peaks.ap(self.non_ignored[False])
            if not np.array_equal(with_all, with_detected):
                peaks = peaks_of(settled | with_detected, deleted)
            yield peaks.ap(self.non_ignored[True])

    def _slots_dealt_by(self, oks: np.ndarray) -> np.ndarray:
        """Each pair's slot once the associated poses have shared out theirs, best first."""
        places = self.slot[self.own]
        dealt = np.arange(len(self.category))
        dealt[places[np.lexsort((-oks[self.own], self.category[places]))]] = places
        return dealt[self.slot]


def _without_settled(
    evaluation: Evaluation, pairs: Candidates, roles: Roles
) -> tuple[Candidates, np.ndarray]:
    """Drop the background poses that compete with no other kind, and so fare as in the baseline.

    Returns the other pairs, and for each pose the thresholds at which it is never false.
    """
    is_open = _linked_to(
        ~roles.background[pairs.pose],
        pairs.pose,
        match_targets(pairs.annotation, evaluation.annotations.crowd),
    )
    never_false = EVERY_THRESHOLD * evaluation.oversized
    settled = pairs.pose[~is_open]
    never_false[settled] = EVERY_THRESHOLD ^ evaluation.baseline.false_positive[settled]
    return pairs.take(is_open), never_false


def _linked_to(chosen: np.ndarray, left: np.ndarray, right: np.ndarray) -> np.ndarray:
    """The pairs that a chain of shared ends joins to a chosen one."""
    from scipy.sparse import coo_matrix  # SciPy is slow to import.
    from scipy.sparse.csgraph import connected_components

    right = right + left.max(initial=0) + 1
    nodes = right.max(initial=0) + 1
    graph = coo_matrix((np.ones(len(left), bool), (left, right)), (nodes, nodes))
    component = connected_components(graph, directed=False)[1][left]
    return np.isin(component, component[chosen])
