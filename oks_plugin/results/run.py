"""A diagnosis with the story of its inputs: what each kind of report starts from."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Mapping, Sequence

from ..diagnosis.result import Diagnosis
from ..model.findings import Finding


@dataclass(frozen=True, eq=False)
class Run:
    """One evaluation, ready to be shown.

    Attributes:
        official: AP and AR under MMPose's keys.
        origin: Where the poses came from and what was done to them, in words.
        dropped: How many poses were lost before the evaluation, by cause.
    """

    diagnosis: Diagnosis
    official: dict[str, float]
    findings: Sequence[Finding]
    origin: str
    dropped: Mapping[str, int]

    @property
    def metrics(self) -> dict[str, float]:
        return {**self.official, **self.diagnosis.metrics}

    @property
    def all_dropped(self) -> dict[str, int]:
        evaluation = self.diagnosis.evaluation
        return {
            **self.dropped,
            'with no keypoint score above 0': evaluation.unconfident,
            f'beyond {evaluation.protocol.max_dets} an image': evaluation.over_limit,
        }
