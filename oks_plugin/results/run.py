"""A diagnosis with the story of its inputs: what each kind of report starts from."""

from __future__ import annotations

from dataclasses import dataclass, field
from pathlib import Path
from typing import Mapping, Sequence

from ..diagnosis.base import Diagnosis
from ..model.findings import Finding
from ..model.sources import Conventions


@dataclass(frozen=True, eq=False)
class Run:
    """One evaluation, ready to be shown.

    Attributes:
        official: The headline numbers, under MMPose's keys.
        origin: Where the poses came from and what was done to them, in words.
        dropped: How many poses were lost before they could be scored, by cause.
        photos: The folder that the annotations' file names start from, if that is known.
    """

    diagnosis: Diagnosis
    official: dict[str, float]
    findings: Sequence[Finding]
    conventions: Conventions
    origin: str
    dropped: Mapping[str, int] = field(default_factory=dict)
    photos: Path | None = None

    @property
    def metrics(self) -> dict[str, float]:
        return {**self.official, **self.diagnosis.metrics}
