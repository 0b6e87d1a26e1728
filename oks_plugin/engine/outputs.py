"""Where a diagnosis goes: the log, MMEngine's visualisation backends and report files."""

from __future__ import annotations

import logging
from contextlib import contextmanager
from pathlib import Path
from typing import Any, Iterator, Mapping

from mmengine.logging import MessageHub, print_log
from mmengine.visualization import Visualizer

from ..formats.files import write_file, write_json
from ..render.documents import run_document
from ..render.instances import instances_csv
from ..render.log import format_run
from ..results.run import Run


def warn(message: str) -> None:
    print_log(message, 'current', logging.WARNING)


@contextmanager
def never_fatal(what: str) -> Iterator[None]:
    """Turn any failure into a warning: no extra is worth a training run."""
    try:
        yield
    except Exception as error:
        warn(f'Could not {what} ({type(error).__name__}: {error}). AP and AR are not affected.')


def training_progress() -> tuple[str, int] | None:
    """The unit and count of finished training, or None outside training."""
    hub = MessageHub.get_current_instance()
    if hub.get_info('loop_stage') != 'val' or hub.get_info('max_iters') is None:
        return None
    # An iteration-based loop calls its whole run one epoch.
    unit = 'epoch' if hub.get_info('max_epochs', 1) > 1 else 'iter'
    return unit, hub.get_info(unit, 0) + 1


class ReportFolders:
    """Names a folder for each evaluation, so that none overwrites an earlier one of the run."""

    def __init__(self, report_dir: str) -> None:
        self._root = Path(report_dir)
        self._used: list[Path] = []

    def next(self) -> Path:
        progress = training_progress()
        folder = self._root / (f'{progress[0]}_{progress[1]}' if progress else '')
        if folder in self._used:
            folder /= f'evaluation_{len(self._used) + 1}'
        self._used.append(folder)
        return folder


def publish(run: Run, prefix: str, folder: Path | None, photos: Mapping[Any, str]) -> None:
    with never_fatal('log the tables'):
        print_log(f'\n{format_run(run)}', 'current')
    _show_waterfall(run, prefix)
    if folder is not None:
        _write_report(folder, run, photos)


def _write_report(folder: Path, run: Run, photos: Mapping[Any, str]) -> None:
    with never_fatal(f'write diagnosis.json and instances.csv to {folder}'):
        write_json(folder / 'diagnosis.json', run_document(run))
        write_file(folder / 'instances.csv', instances_csv(run.diagnosis))
    with never_fatal(f'write report.html to {folder}'):
        from ..render.pages import run_page  # Matplotlib is slow to import.

        write_file(folder / 'report.html', run_page(run, photos))
        print_log(f'Report: {folder / "report.html"}', 'current')


def _show_waterfall(run: Run, prefix: str) -> None:
    """During training, add the waterfall to the backends that draw the curves."""
    progress = training_progress()
    if progress is None:
        return
    with never_fatal('draw the AP waterfall'):
        from ..render import plots

        image = plots.as_pixels(plots.waterfall(run.diagnosis))
        name = f'{prefix}_ap_waterfall'.replace('/', '_')
        Visualizer.get_current_instance().add_image(name, image, progress[1])
