"""Where a cause's loss gathers."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Iterator

import numpy as np

from .base import Diagnosis
from .definitions import NEGLIGIBLE, POINT_CAUSES
from .slices import SIZE_EDGES, overlap_band, parts_by_field

# How far a part's share of the loss must exceed its share of the data, to be worth a mention.
_EXCESS = 0.1
_FEWEST_MEMBERS = 10


@dataclass(frozen=True, eq=False)
class Hotspot:
    """`kind` is 'small', 'large', 'crowded', 'occluded', 'category' or a user's field.

    `members` is a mask of the annotations there, or None for 'occluded', which is of keypoints.
    """

    kind: str
    name: str
    share_of_loss: float
    share_of_data: float
    members: np.ndarray | None = None

    @property
    def excess(self) -> float:
        return self.share_of_loss - self.share_of_data


def find_hotspot(diagnosis: Diagnosis, cause: str) -> Hotspot | None:
    if cause not in diagnosis.instance_losses or diagnosis.budget[cause] < NEGLIGIBLE:
        return None
    worst = max(_candidates(diagnosis, cause), key=lambda spot: spot.excess, default=None)
    return worst if worst and worst.excess >= _EXCESS else None


def costliest_keypoints(losses: np.ndarray, limit: int = 3) -> np.ndarray:
    order = np.argsort(-losses, kind='stable')[:limit]
    return order[losses[order] > NEGLIGIBLE]


def _candidates(diagnosis: Diagnosis, cause: str) -> Iterator[Hotspot]:
    annotations, loss = diagnosis.annotations, diagnosis.budget[cause]
    parts = [
        ('small', '', annotations.area < SIZE_EDGES[1]),
        ('large', '', annotations.area >= SIZE_EDGES[3]),
        ('crowded', '', overlap_band(annotations) > 0),
        *((part.kind, part.name, part.members) for part in parts_by_field(annotations)),
    ]
    # Categories weigh the same in AP whatever their size, so each one's fair share is equal.
    used = np.unique(annotations.category[~annotations.ignored])
    weight = (
        ~annotations.ignored
        / np.bincount(annotations.category, ~annotations.ignored).clip(1)[annotations.category]
    )
    parts += [
        ('category', annotations.catalogue.category_names[i], annotations.category == i)
        for i in used
    ]
    for kind, name, members in parts:
        if np.count_nonzero(members & ~annotations.ignored) >= _FEWEST_MEMBERS:
            lost = diagnosis.instance_losses[cause][members].sum()
            yield Hotspot(kind, name, lost / loss, weight[members].sum() / len(used), members)

    rows = diagnosis.budget_classes.pairs.annotation
    occluded = annotations.occluded[rows]
    if cause in POINT_CAUSES and occluded.sum() >= _FEWEST_MEMBERS:
        lost = diagnosis.cause_point_losses(cause)[occluded].sum()
        yield Hotspot(
            'occluded', '', lost / loss, occluded.sum() / annotations.labelled[rows].sum()
        )
