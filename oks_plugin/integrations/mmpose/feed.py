"""What the hook and the metric know of a dataset: how its samples go into an `Evaluator`."""

from __future__ import annotations

from abc import ABC, abstractmethod
from pathlib import Path
from typing import Sequence

from ...explain.case import Case
from ...formats.samples import Sample
from ...render.commands import SavedFiles
from ...report.content import ReportContent
from ...structures.annotations import Annotations


class Feed(ABC):
    """Turns MMPose's data samples into what an `Evaluator` measures.

    Attributes:
        keys: The keys that the hook logs, without their prefix.
        labels: The dataset's, unless they come only with the samples.
    """

    keys: Sequence[str]

    @property
    def labels(self) -> Annotations | None:
        return None

    @abstractmethod
    def measure(self, samples: Sequence[Sample]) -> ReportContent:
        """Measure the samples of a whole evaluation."""

    @abstractmethod
    def case_of(self, samples: Sequence[Sample], is_training: bool) -> Case:
        """Judge the samples of a re-run on their images alone."""

    def save_poses(self, folder: Path) -> SavedFiles | None:
        """Save the poses of the last evaluation, and tell how a command can read them again."""
        return None
