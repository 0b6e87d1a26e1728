"""Chooses a folder for each evaluation's reports, so that none is overwritten or mixed in."""

from __future__ import annotations


import os
from itertools import count
from pathlib import Path
from typing import Union
from weakref import WeakValueDictionary

from mmengine.logging import MessageHub, print_log
from msgspec import Meta
from typing_extensions import Annotated

from ...formats import reports
from ...structures.options import PathName
from .outputs import never_fatal, training_progress


import logging
import os
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Iterable, Iterator

from mmengine.logging import MessageHub, MMLogger, print_log
from mmengine.visualization import Visualizer

from ...formats.files import FilePath
from ...render.layout import printable
from ...report import Report
from ...report.content import ReportContent
from .setup.config import Setup, parse_config

# True is the default, as None is.
ReportFolder = Union[PathName, Annotated[bool, Meta(description='False for none')], None]
# Who is evaluating into each folder at this moment.
_IN_USE: WeakValueDictionary[str, ReportDir] = WeakValueDictionary()



class ReportDir:
    """The `report_dir` of one metric, or of the hook for one dataset."""

    def __init__(self, root: str | Path) -> None:
        self._root = Path(root)
        self._used: list[Path] = []
        self._has_validated = False

    def reserve(self, name: str) -> None:
        """While samples come in. Of two metrics with one folder, the second moves to `name`."""
        given = self._root
        for number in count(1):
            if _IN_USE.setdefault(os.path.realpath(self._root), self) is self:
                return
            self._root = given / (name if number == 1 else f'{name}_{number}')

    def next_folder(self) -> Path | None:
        """For the evaluation that ends now. None if an earlier run's files are in the way."""
        for root in [root for root, user in _IN_USE.items() if user is self]:
            del _IN_USE[root]
        progress = training_progress()
        folder = self._root / f'{progress[0]}_{progress[1]}' if progress else self._root
        with never_fatal(f'move an earlier run out of {self._root}, so no report is written'):
            if folder in self._used:
                folder /= f'evaluation_{len(self._used) + 1}'
            elif earlier := self._left_by_earlier_runs(progress):
                moved_to = reports.move_aside(self._root, earlier)
                print_log(f"An earlier run's reports are now in {moved_to}", 'current')
            self._used.append(folder)
            self._has_validated |= progress is not None
            return folder
        return None

    def _left_by_earlier_runs(self, progress: tuple[str, int] | None) -> list[Path]:
        if progress is None:
            # A test is often of the checkpoint that the validations here belong to.
            return reports.reports_outside_training(self._root)
        if self._has_validated:
            return []
        validations = reports.validation_folders(self._root)
        if _is_resumed():
            return [folder for (_, step), folder in validations.items() if step >= progress[1]]
        tests = [] if self._used else reports.reports_outside_training(self._root)
        return [*validations.values(), *tests]


def _is_resumed() -> bool:
    """Resuming restores the message hub, and with it the name of the run that saved it."""
    hub = MessageHub.get_current_instance()
    return hub.get_info('experiment_name') not in (None, hub.instance_name)


def publish(
    content: ReportContent, prefix: str, folder: Path | None, images: FilePath | None
) -> None:
    report = Report(content)
    with never_fatal('log the tables'):
        print_log(f'\n{report}', 'current')
    _show_waterfall(content, prefix)
    if folder is None:
        return
    with never_fatal(f'write diagnosis.json and instances.csv to {folder}'):
        report.write_json(folder / 'diagnosis.json')
        report.write_csv(folder / 'instances.csv')
    if images and not os.path.isdir(images):
        warn(f'`images` names {images}, which is not a folder, so the photos are only linked.')
        images = None
    with never_fatal(f'write report.html to {folder}'):
        report.write_html(folder / 'report.html', images)
        print_log(f'Report: {folder / "report.html"}', 'current')


def _show_waterfall(content: ReportContent, prefix: str) -> None:
    """During training, add the waterfall to the backends that draw the curves."""
    progress = training_progress()
    if progress is None:
        return
    with never_fatal('draw the waterfall'):
        from ...render import plots  # Matplotlib is slow to import.

        image = plots.as_pixels(plots.waterfall(content.diagnosis))
        name = f'{prefix}_{content.diagnosis.measure.lower()}_waterfall'.replace('/', '_')
        Visualizer.get_current_instance().add_image(name, image, progress[1])


