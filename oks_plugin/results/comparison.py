"""Several models on one set of annotations, and one model over its training."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Sequence

from ..diagnosis.base import Diagnosis
from ..diagnosis.comparison import Details, Difference, ModelRuns, leaders
from ..structures.findings import Finding
from ..structures.units import Units


@dataclass(frozen=True, eq=False)
class Comparison:
    """Models in the order given.

    Attributes:
        differences: From the first model, for each later one.
        details: Only if there are two files, under AP.
    """

    models: Sequence[ModelRuns]
    differences: Sequence[dict[str, Difference]]
    details: Details | None
    findings: Sequence[Finding]
    photos: Path | None

    @property
    def units(self) -> Units:
        return self.models[0].runs[0].units

    @property
    def key(self) -> str:
        return self.models[0].key

    @property
    def measure(self) -> str:
        return self.models[0].runs[0].measure

    @property
    def diagnoses(self) -> list[Diagnosis]:
        """Of each model's first run. There are none if only stored classes were compared."""
        return [m.runs[0] for m in self.models if isinstance(m.runs[0], Diagnosis)]

    @cached_property
    def leaders(self) -> list[ModelRuns]:
        return leaders(self.models, self.key)

    def is_beyond_noise(self, later: int, key: str) -> bool:
        """A loss counts only where the score differs too, so that a table errs 1 time in 20."""
        differences = self.differences[later]
        return key in differences and differences[self.key].is_clear and differences[key].is_clear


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
