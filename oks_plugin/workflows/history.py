"""`compare` on a `report_dir`: how each loss moved over training."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING, Any, Sequence

from ..formats.files import FilePath
from ..formats.reports import SCORE_KEYS, read_validations
from ..formats.writing import write_file
from ..render.documents import document
from ..render.exports import exporter_for
from ..render.history import history_export, summarise_history
from ..render.layout import Summary
from ..results.comparison import History
from ..structures.findings import InputError
from ..structures.options import refuse_unused
from .result import PlottedResult, data_frame

if TYPE_CHECKING:
    import pandas
    from matplotlib.figure import Figure


class HistoryResult(PlottedResult):
    """The validations of one training run.

    Attributes:
        metrics: Those of each, by its epoch or iteration.
    """

    def __init__(self, history: History) -> None:
        self._history = history
        self.metrics = dict(zip(history.steps, history.metrics))

    def to_dict(self) -> dict[str, Any]:
        unit = self._history.unit
        models = [
            dict(name=f'{unit}_{n}', step=n, metrics=each) for n, each in self.metrics.items()
        ]
        return document(unit=unit, models=models, findings=[])

    def to_pandas(self) -> pandas.DataFrame:
        """A row for each validation, with the columns of the CSV table, in points."""
        return data_frame(history_export(self._history).columns)

    def write_table(self, path: FilePath, columns: Sequence[str] | None = None) -> None:
        """Write a row for each validation, as .tex, .md or .csv. `columns` must be None."""
        refuse_unused(['columns'] if columns else [], 'In the table of a training run')
        write_file(self._output(path), exporter_for(path)(history_export(self._history)))

    def write_html(self, path: FilePath, images: FilePath | None = None) -> None:
        """Write the chart and the table. `images` must be None."""
        refuse_unused(['images'] if images else [], 'On a page without photos')
        from ..render.pages import history_page  # Jinja is slow to import.

        write_file(self._output(path), history_page(self._history))

    def _summary(self) -> Summary:
        return summarise_history(self._history)

    def _figure(self) -> Figure:
        from ..render import figures  # Matplotlib is slow to import.

        return figures.losses_over_training(self._history)


def history(report_dir: FilePath) -> HistoryResult:
    unit, by_step = read_validations(Path(report_dir))
    measures = {key for metrics in by_step.values() for key in metrics if key in SCORE_KEYS}
    if len(measures) != 1:
        raise InputError(
            f'The reports in {report_dir} are not of one metric. Keep one run in a folder.'
        )
    return HistoryResult(History(unit, measures.pop(), list(by_step), list(by_step.values())))
