"""What `diagnose` and `diagnose_pck` return."""

from __future__ import annotations

import re
from functools import cached_property
from typing import TYPE_CHECKING, Any, Sequence

import numpy as np

from ..diagnosis.paper.gains import Gains, ap_by_step
from ..formats.files import FilePath
from ..formats.writing import write_file
from ..metrics.evaluation import UNDEFINED
from ..metrics.matching import THRESHOLDS
from ..render.explanations import Explanation
from ..render.exports import as_csv
from ..render.layout import Summary
from ..render.result import PlottedResult, data_frame, photo_folder
from ..structures.findings import Finding, require_choice
from .columns import TABLES, TableName
from .content import ReportContent
from .document import offset_document, report_document
from .log import summarise_report
from .sentences import explanations_of

if TYPE_CHECKING:
    import pandas
    from matplotlib.figure import Figure


class Report(PlottedResult):
    """Why a model loses AP or PCK. Scores and losses run from 0 to 1.

    Attributes:
        budget: Each cause's loss. They sum to 1 less the score.
        verdict: The largest causes.
        explanations: Why the points are lost: faults, clues, free gains, and where the rest lies.
        not_checked: The `code`, `subject` and `reason` of what could not be looked for.
        counts: Keypoints by class.
        findings: Warnings and notes about the inputs.
        thresholds: The ten OKS thresholds.
    """

    def __init__(self, content: ReportContent) -> None:
        self._content = content
        self.budget, self.verdict = content.diagnosis.budget, content.diagnosis.verdict
        self.explanations: Sequence[Explanation] = explanations_of(content)
        self.not_checked = [each._asdict() for each in content.not_checked]
        self.counts = content.diagnosis.counts
        self.findings: Sequence[Finding] = content.findings
        self.thresholds = THRESHOLDS.round(2)

    @property
    def interval(self) -> tuple[float, float] | None:
        """The low and high end of the score's 95% interval. None on too few images."""
        ends = self._content.interval
        return None if ends is None else (float(ends[0]), float(ends[1]))

    @property
    def offset(self) -> dict[str, Any] | None:
        """The `x` and `y` by which all predictions are off, and the `gain` without it, or None."""
        return offset_document(self._content)

    @property
    def lost_at(self) -> dict[str, int]:
        """How many undetected objects were lost at each stage."""
        return self._content.diagnosis.lost_at

    @property
    def pixel_error(self) -> float:
        """The mean distance of the judged keypoints from their labels."""
        return float(self._content.diagnosis.pixel_error())

    @cached_property
    def metrics(self) -> dict[str, float]:
        """The metric's keys, without a prefix."""
        return self._content.metrics

    @property
    def scalars(self) -> dict[str, float]:
        """The defined `metrics`, under keys that any logger takes, such as 'AP_50' and 'AP_M'."""
        keys = (re.sub(r'\W+', '_', key.replace(' .5', ' 50')).strip('_') for key in self.metrics)
        values = map(float, self.metrics.values())
        return {k: v for k, v in zip(keys, values) if v != UNDEFINED and not np.isnan(v)}

    @cached_property
    def baseline(self) -> np.ndarray:
        """AP at each of `thresholds`."""
        return self._gains.evaluation.baseline.curves.ap_by_threshold

    @cached_property
    def alone(self) -> dict[str, np.ndarray]:
        """Each of the paper's steps has the AP, by threshold, after that correction alone."""
        return ap_by_step(self._gains.alone)

    @cached_property
    def cumulative(self) -> dict[str, np.ndarray]:
        """Each correction has the AP, by threshold, after it and those before it."""
        return ap_by_step(self._gains.cumulative)

    def to_dict(self) -> dict[str, Any]:
        return report_document(self._content)

    def to_pandas(self, table: TableName = 'instances') -> pandas.DataFrame:
        """The table 'instances', 'points', 'keypoints', 'groups', 'slices' or 'budget'."""
        require_choice('table', table, TABLES)
        return data_frame(TABLES[table](self._content.diagnosis))

    def write_csv(self, path: FilePath) -> None:
        """Write one row for each instance."""
        write_file(self._output(path), as_csv(TABLES['instances'](self._content.diagnosis)))

    def write_html(self, path: FilePath, images: FilePath | None = None) -> None:
        """Write a page that opens offline, and embeds photos if their folder `images` is given."""
        from .page import report_page  # Jinja and Pillow are slow to import.

        write_file(self._output(path), report_page(self._content, photo_folder(images), path))

    def _summary(self) -> Summary:
        return summarise_report(self._content)

    def _figure(self) -> Figure:
        from ..render import figures  # Matplotlib is slow to import.

        return figures.budgets(self._content.diagnosis.measure, {'': self.budget})

    @property
    def _gains(self) -> Gains:
        if (gains := self._content.diagnosis.gains) is None:
            raise AttributeError('Only a report on AP has values by OKS threshold.')
        return gains
