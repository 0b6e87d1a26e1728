"""What the browser of cases shows."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Any, Mapping, Sequence

import numpy as np

from ...structures.annotations import Annotations
from ...structures.predictions import Predictions
from ...structures.skeleton import Skeleton


@dataclass(frozen=True, eq=False)
class Cases:
    """Arrays have one entry for each case, with -1 or NaN for none.

    Attributes:
        annotation: Its row in `annotations`.
        pose: Its row in `poses`, and `other` that of a second one to draw.
        kind: An index into `kinds`, each with its `label`, what to call the `annotation`, the
            `pose` and the `other` one, and whether it `isExtra` on an annotation that has a case.
        weight: The heaviest is shown first.
        value: The figure called `value_name`, and `before` the other pose's.
        marks: For the first cases, each keypoint's index into `mark_names`, or past their end.
            All but `GOOD` are faults.
        severity: Likewise, how bad each keypoint is, from 0 to 1.
        filters: Each has a `key` and a `label`, and selects by `kinds`, by a `mark`, or by
            listing its cases in `order`.
        orders_by_severity: Whether a selection of keypoints goes by that, and not by `weight`.
        notes: What else to say of some cases.
        ranked: How many of `poses`, from the first, are ranked against each other.
    """

    annotations: Annotations
    skeleton: Skeleton
    poses: Predictions
    annotation: np.ndarray
    pose: np.ndarray
    other: np.ndarray
    kind: np.ndarray
    weight: np.ndarray
    value: np.ndarray
    value_name: str
    kinds: Sequence[dict[str, Any]]
    filters: Sequence[dict[str, Any]]
    marks: np.ndarray
    severity: np.ndarray
    mark_names: Sequence[str] = ()
    value_digits: int = 2
    orders_by_severity: bool = True
    before: np.ndarray = field(default_factory=lambda: np.empty(0))
    notes: Mapping[int, str] = field(default_factory=dict)
    ranked: int = 0
    groups: dict[str, np.ndarray] = field(default_factory=dict)

    @property
    def image(self) -> np.ndarray:
        of_poses = np.append(self.poses.image, 0)[self.pose]
        return np.where(
            self.annotation >= 0, np.append(self.annotations.image, 0)[self.annotation], of_poses
        )
