"""`compare` on a `report_dir`: how each loss moved over training."""

from __future__ import annotations

from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any, Sequence

import numpy as np

from ...diagnosis.definitions import largest_causes
from ...formats.files import FilePath
from ...formats.reports import SCORE_KEYS, read_validations
from ...formats.writing import write_file
from ...render.exports import Export, exporter_for
from ...render.layout import Paragraph, Summary, Table, listed, percent, signed_percent
from ...render.result import PlottedResult, data_frame, document
from ...structures.findings import InputError
from ...structures.options import refuse_unused

if TYPE_CHECKING:
    import pandas
    from matplotlib.figure import Figure


_SHORT = dict(inversion='invers.', duplicate='dupl.', background='backgr.', undetected='undet.')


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


class HistoryResult(PlottedResult):
    """The validations of one training run.

    Attributes:
        metrics: Each validation's metrics, by its epoch or iteration.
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
        from .history_page import history_page  # Jinja is slow to import.

        write_file(self._output(path), history_page(self._history))

    def _summary(self) -> Summary:
        return summarise_history(self._history)

    def _figure(self) -> Figure:
        from .history_page import losses_over_training  # Matplotlib is slow to import.

        return losses_over_training(self._history)


def read_history(report_dir: FilePath) -> HistoryResult:
    unit, by_step = read_validations(Path(report_dir))
    measures = {key for metrics in by_step.values() for key in metrics if key in SCORE_KEYS}
    if len(measures) != 1:
        raise InputError(
            f'The reports in {report_dir} are not of one metric. Keep one run in a folder.'
        )
    return HistoryResult(History(unit, measures.pop(), list(by_step), list(by_step.values())))


def history_columns(history: History) -> dict[str, Any]:
    keys = [history.measure, *(f'loss_{cause}' for cause in history.causes)]
    return {key: np.array([each.get(key, np.nan) for each in history.metrics]) for key in keys}


def history_table(history: History, short: bool = False) -> Table:
    causes = [_SHORT.get(cause, cause) if short else cause for cause in history.causes]
    rows = zip(
        map(str, history.steps), *(map(percent, c) for c in history_columns(history).values())
    )
    return Table([history.unit.capitalize(), history.measure, *causes], list(rows), ())


def trend(history: History) -> str:
    measured = [(s, each) for s, each in zip(history.steps, history.metrics) if 'loss_miss' in each]
    if not measured:
        return 'These reports are from a release without the budget, so they tell AP alone.'
    (start, first), (end, last) = measured[0], measured[-1]
    budget = {cause: last[f'loss_{cause}'] for cause in history.causes}
    now = (
        f'At {history.unit} {end}, the largest loss is {listed(largest_causes(budget)) or "none"}.'
    )
    if start == end:
        return now
    change = {cause: loss - first[f'loss_{cause}'] for cause, loss in budget.items()}
    most = max(change, key=lambda cause: abs(change[cause]))
    return (
        f'Since {history.unit} {start}, {history.measure} has changed by '
        f'{signed_percent(last[history.measure] - first[history.measure])}, and of the losses '
        f'{most} the most ({signed_percent(change[most])}). {now}'
    )


def summarise_history(history: History) -> Summary:
    return [[history_table(history, short=True)], [Paragraph(trend(history))]]


def history_export(history: History) -> Export:
    columns = {key: 100 * values for key, values in history_columns(history).items()}
    return Export({history.unit: history.steps, **columns}, history_table(history))
