"""A diagnosis with the story of its inputs: what each kind of report starts from."""

from __future__ import annotations

from dataclasses import dataclass, field
from pathlib import Path
from typing import Generic, Mapping, Sequence, TypeVar

from ..diagnosis.base import Diagnosis
from ..model.findings import Finding
from ..model.sources import Conventions
from ..postprocess.recipe import Recipe

AnyDiagnosis = TypeVar('AnyDiagnosis', bound=Diagnosis, covariant=True)


@dataclass(frozen=True)
class Origin:
    """Where poses came from, and what was done to them here.

    Attributes:
        description: The format or the kind of model, in words.
        file_name: Without its folder. None if they came from no file.
        recipe: None where neither scores nor NMS play a part, as in PCK.
        scored_by: The score mode of the run that saved them, if that is known.
    """

    description: str
    file_name: str | None = None
    recipe: Recipe | None = None
    scored_by: str | None = None


@dataclass(frozen=True, eq=False)
class ReportContent(Generic[AnyDiagnosis]):
    """One evaluation, ready to be shown.

    Attributes:
        official: The benchmark's own numbers, under MMPose's keys.
        score_key: The key among them of the score that is diagnosed.
        dropped: How many poses were lost before they could be scored, by cause.
        annotation_file: The name of the annotations' file, if they came from one.
        photos: The folder that the annotations' file names start from, if that is known.
    """

    diagnosis: AnyDiagnosis
    official: dict[str, float]
    score_key: str
    findings: Sequence[Finding]
    conventions: Conventions
    origin: Origin
    dropped: Mapping[str, int] = field(default_factory=dict)
    annotation_file: str | None = None
    photos: Path | None = None

    @property
    def metrics(self) -> dict[str, float]:
        return {**self.official, **self.diagnosis.metrics}
