"""The cut-offs that were chosen for a model."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property
from typing import Literal, Sequence

import numpy as np

from ..diagnosis.cutoffs import Cutoffs, Plan
from ..inputs.origin import Origin
from ..structures.findings import Finding

PlanName = Literal['usual', 'single', 'together']

# More cut-offs, or a new one, are worth the trouble if they keep this much more.
_WORTH = 0.01
# A cut-off that just reaches the precision where it was chosen falls about this short elsewhere.
_SHORTFALL = 0.015


@dataclass(frozen=True, eq=False)
class Thresholds:
    """`usual` is the plan with the cut-off that the user's tool draws by, if it has one."""

    cutoffs: Cutoffs
    usual: Plan | None
    origin: Origin
    findings: Sequence[Finding]

    @property
    def plans(self) -> dict[PlanName, Plan]:
        """The plans from the simplest."""
        usual: dict[PlanName, Plan] = {'usual': self.usual} if self.usual else {}
        return {**usual, 'single': self.cutoffs.single, 'together': self.cutoffs.together}

    @cached_property
    def advised(self) -> PlanName | None:
        """The simplest plan that holds on other images, and keeps about as much as any."""
        aim = self.cutoffs.precision
        recalls = {
            name: plan.overall.recall
            for name, plan in self.plans.items()
            if plan.overall.precision >= aim - _SHORTFALL * (name != 'usual')
            and not np.isnan(plan.thresholds).all()
        }
        enough = max(recalls.values(), default=0) - _WORTH
        return next((name for name, recall in recalls.items() if recall >= enough), None)

    @property
    def plan(self) -> Plan:
        """The advised plan. Without one, no keypoint passes."""
        return self.plans[self.advised] if self.advised else self.cutoffs.at(np.nan)

    @property
    def in_model_order(self) -> list[float]:
        """The plan's cut-offs for the model's own keypoints, which the labels may lack."""
        order = self.origin.label_of_keypoint or range(len(self.plan.keypoints))
        return np.append(self.plan.thresholds, self.plan.overall.threshold)[list(order)].tolist()
