"""A diagnosis with the story of its inputs: what each kind of report starts from."""

from __future__ import annotations

from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Callable, Generic, Mapping, Sequence, TypeVar

import numpy as np

from ..diagnosis.base import Diagnosis
from ..diagnosis.pixels import PixelErrors
from ..explain.case import Case
from ..explain.hypothesis import Conclusion, NotChecked
from ..inputs.origin import Origin
from ..render.commands import SavedFiles
from ..structures.findings import Finding
from ..structures.sources import Conventions, FieldReader, no_fields

AnyDiagnosis = TypeVar('AnyDiagnosis', bound=Diagnosis, covariant=True)


@dataclass(frozen=True, eq=False)
class ReportContent(Generic[AnyDiagnosis]):
    """The content is one evaluation, ready to be shown.

    Attributes:
        official: The benchmark's own numbers, under MMPose's keys.
        score_key: The key among them of the score that is diagnosed.
        case: Makes the sample that explanations are sought on, of all images or of a mask.
        dropped: How many poses were lost before they could be scored, by cause.
        annotation_file: The name of the annotations' file, if they came from one.
        photos: The folder that the annotations' file names start from, if that is known.
        conclusions: Why points are lost, in the order in which they are told.
        pixel_errors: By part of the split, the diagnosed one first. Only where users go by them.
        files: None unless both inputs are in files.
    """

    diagnosis: AnyDiagnosis
    official: dict[str, float]
    score_key: str
    findings: Sequence[Finding]
    conventions: Conventions
    origin: Origin
    case: Callable[..., Case]
    dropped: Mapping[str, int] = field(default_factory=dict)
    annotation_file: str | None = None
    photos: Path | None = None
    fields: FieldReader = no_fields
    conclusions: Sequence[Conclusion] = ()
    not_checked: Sequence[NotChecked] = ()
    pixel_errors: Mapping[str, PixelErrors] = field(default_factory=dict)
    files: SavedFiles | None = None

    @property
    def metrics(self) -> dict[str, float]:
        return {k: float(v) for k, v in {**self.official, **self.diagnosis.metrics}.items()}

    @property
    def interval(self) -> np.ndarray | None:
        return self.diagnosis.interval if self.origin.has_scores else None

    @property
    def cfg_options(self) -> dict[str, Any]:
        """The changes to an MMPose config that apply all the fixes."""
        return {k: v for each in self.conclusions for k, v in each.hypothesis.cfg_options.items()}

    @property
    def settings(self) -> dict[str, Any]:
        """The keywords of the model that apply all the fixes."""
        return {k: v for each in self.conclusions for k, v in each.hypothesis.settings.items()}

    @property
    def has_fault(self) -> bool:
        return any(each.kind == 'fault' for each in self.conclusions)
