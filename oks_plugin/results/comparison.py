"""Several models on one set of annotations, and one model over its training."""

from __future__ import annotations

from dataclasses import dataclass
from pathlib import Path
from typing import Sequence

from ..diagnosis.comparison import Details, Difference, ModelRuns
from ..model.findings import Finding
from ..model.units import Units


@dataclass(frozen=True, eq=False)
class Comparison:
    """Models in the order given.

    Attributes:
        differences: From the first model, for each later one.
        details: Only if there are two files.
    """

    models: Sequence[ModelRuns]
    differences: Sequence[dict[str, Difference]]
    details: Details | None
    findings: Sequence[Finding]
    photos: Path | None

    @property
    def units(self) -> Units:
        return self.models[0].runs[0].units

    def is_beyond_noise(self, later: int, key: str) -> bool:
        """A loss counts only where AP differs too, so that the whole table errs 1 time in 20."""
        differences = self.differences[later]
        return key in differences and differences['AP'].is_clear and differences[key].is_clear


@dataclass(frozen=True)
class History:
    """The metrics of each validation of a training run.

    Attributes:
        unit: 'epoch' or 'iter'.
        measure: 'AP' or 'PCK'.
    """

    unit: str
    measure: str
    steps: Sequence[int]
    metrics: Sequence[dict[str, float]]

    @property
    def causes(self) -> list[str]:
        keys = dict.fromkeys(key for each in self.metrics for key in each)
        return [key[len('loss_') :] for key in keys if key.startswith('loss_')]
