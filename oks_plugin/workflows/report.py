"""What `diagnose` and `diagnose_pck` return."""

from __future__ import annotations

from functools import cached_property
from typing import Any, Sequence

import numpy as np

from ..diagnosis.gains import Gains, ap_by_step
from ..formats.files import FilePath, optional_library
from ..formats.writing import write_file
from ..metrics.matching import THRESHOLDS
from ..model.findings import Finding, require_choice
from ..render.documents import report_document
from ..render.exports import as_csv
from ..render.layout import Summary
from ..render.log import summarise_report
from ..results.report_content import ReportContent
from ..results.tables import TABLES
from .result import Result, photo_folder


class Report(Result):
    """Why a model loses AP or PCK. `print()` shows its tables.

    Attributes:
        budget: Each cause's loss.
        verdict: The largest causes.
        counts: Keypoints by class.
        findings: Warnings and notes about the inputs, each with `level`, `code` and `message`.
    """

    def __init__(self, content: ReportContent) -> None:
        self._content = content
        self.budget, self.verdict = content.diagnosis.budget, content.diagnosis.verdict
        self.counts = content.diagnosis.counts
        self.findings: Sequence[Finding] = content.findings
        self.thresholds = THRESHOLDS.round(2)

    @cached_property
    def metrics(self) -> dict[str, float]:
        """The metric's keys, without a prefix."""
        return self._content.metrics

    @cached_property
    def baseline(self) -> np.ndarray:
        """AP at each of `thresholds`."""
        return self._gains.evaluation.baseline.curves.ap_by_threshold

    @cached_property
    def alone(self) -> dict[str, np.ndarray]:
        """For each of the paper's steps, AP by threshold after that correction."""
        return ap_by_step(self._gains.alone)

    @cached_property
    def cumulative(self) -> dict[str, np.ndarray]:
        """Likewise, after that correction and those before it."""
        return ap_by_step(self._gains.cumulative)

    def to_dict(self) -> dict[str, Any]:
        return report_document(self._content)

    def to_pandas(self, table: str = 'instances') -> Any:
        """A `DataFrame`: 'instances', 'points', 'keypoints', 'groups', 'slices' or 'budget'."""
        require_choice('table', table, TABLES)
        pandas = optional_library('pandas', 'pandas', '`to_pandas`')
        columns = TABLES[table](self._content.diagnosis)
        frame = pandas.DataFrame(
            {
                name: list(cells) if np.asarray(cells).dtype == object else cells
                for name, cells in columns.items()
            }
        )
        # Ids beside empty cells would turn into floats, which cannot hold every id.
        ids = {
            name: pandas.array(list(columns[name]))
            for name in ('annotation_id', 'prediction_index')
            if name in columns
        }
        return frame.assign(**ids)

    def write_csv(self, path: FilePath) -> None:
        """Write one row for each instance."""
        write_file(path, as_csv(TABLES['instances'](self._content.diagnosis)))

    def write_html(self, path: FilePath, images: FilePath | None = None) -> None:
        """Write a page that opens offline, and embeds photos if their folder `images` is given."""
        from ..render.pages import report_page  # Jinja and Pillow are slow to import.

        write_file(path, report_page(self._content, photo_folder(images), path))

    def _summary(self) -> Summary:
        return summarise_report(self._content)

    @property
    def _gains(self) -> Gains:
        if (gains := self._content.diagnosis.gains) is None:
            raise AttributeError('Only a report on AP has values by OKS threshold.')
        return gains
