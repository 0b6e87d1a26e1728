"""The cut-offs that were chosen for a model."""

from __future__ import annotations

import math
from dataclasses import dataclass
from typing import Literal, Sequence

from ..diagnosis.cutoffs import Cutoffs, Outcome
from ..model.findings import Finding
from ..model.sources import Tool

# More cut-offs, or a new one, are worth the trouble if they keep this much more.
_WORTH = 0.01


@dataclass(frozen=True, eq=False)
class Thresholds:
    """`usual` is the outcome of the cut-off that the `tool` draws by, if it has one."""

    cutoffs: Cutoffs
    usual: Outcome | None
    tool: Tool | None
    findings: Sequence[Finding]

    @property
    def advised(self) -> Literal['usual', 'single', 'together'] | None:
        """The simplest choice that keeps about as much as any. None if nothing passes."""
        cutoffs, usual = self.cutoffs, self.usual
        most = max(cutoffs.single.recall, cutoffs.together.recall)
        if not most > 0:
            return None
        if usual and usual.precision >= cutoffs.precision and usual.recall >= most - _WORTH:
            return 'usual'
        has_single = not math.isnan(cutoffs.single.threshold)
        return 'single' if has_single and cutoffs.single.recall >= most - _WORTH else 'together'
