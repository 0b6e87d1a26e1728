"""Where a diagnosis goes: the log, MMEngine's visualisation backends, and a folder of its own."""

from __future__ import annotations

import os
from dataclasses import replace
from itertools import count
from pathlib import Path
from weakref import WeakValueDictionary

from mmengine.logging import MessageHub, print_log
from mmengine.visualization import Visualizer

from ...evaluator import explain
from ...explain.hypothesis import Conclusion
from ...explain.rerun import Rerun
from ...formats import reports
from ...report import Report
from ...report.content import ReportContent
from ..hook_options import ReportFolder, write_page
from .feed import Feed
from .runtime import (
    is_final,
    log_folder_of_test,
    never_fatal,
    running_config,
    training_progress,
    warn,
)

# Who is evaluating into each folder at this moment.
_IN_USE: WeakValueDictionary[str, ReportDir] = WeakValueDictionary()


class ReportDir:
    """The `report_dir` of one metric, or of the hook for one dataset."""

    def __init__(self, root: str | Path) -> None:
        self._root = Path(root)
        self._used: list[Path] = []
        self._has_validated = False

    def reserve(self, name: str) -> None:
        """A folder is reserved as samples come in.

        A second metric that wants it moves to `name`.
        """
        given = self._root
        for number in count(1):
            if _IN_USE.setdefault(os.path.realpath(self._root), self) is self:
                return
            self._root = given / (name if number == 1 else f'{name}_{number}')

    def next_folder(self) -> Path | None:
        """The evaluation gets a folder, unless an earlier run's files are in the way."""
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


class Publisher:
    """Explains each evaluation of one dataset, logs it and writes its reports.

    Args:
        report_dir: The argument of the hook or of the metric.
        images: The folder of the photos, to embed them in the page.
        subfolder: The name of the dataset, if the run has several.
    """

    def __init__(self, report_dir: ReportFolder, images: str | None, subfolder: str = '') -> None:
        self.given, self.images, self._subfolder = report_dir, images, subfolder
        self._report_dirs: dict[str, ReportDir] = {}

    @property
    def report_dir(self) -> ReportDir | None:
        """The running loop writes to this folder. By default, only a test has one."""
        root = log_folder_of_test() if self.given in (None, True) else self.given
        if not isinstance(root, str):
            return None
        return self._report_dirs.setdefault(root, ReportDir(os.path.join(root, self._subfolder)))

    def publish(
        self, feed: Feed, content: ReportContent | None, prefix: str, rerun: Rerun | None = None
    ) -> None:
        """Publish as much as can be. Without a `content`, only the poses are saved."""
        folder, files = self.report_dir.next_folder() if self.report_dir else None, None
        with never_fatal(f'save the predictions in {folder}'):
            files = feed.save_poses(folder) if folder else None
        if content is None:
            return
        content = replace(content, files=files)
        with never_fatal('explain the errors'):
            content = _with_twin_options(explain(content, rerun, is_final()))
        _write(content, prefix, folder, self.images)
        if rerun and rerun.clock.was_interrupted:
            raise KeyboardInterrupt


def _with_twin_options(content: ReportContent) -> ReportContent:
    """Repeat each key of a fix wherever the config repeats that setting."""
    config = running_config()

    def completed(conclusion: Conclusion) -> Conclusion:
        options = config.with_twins(conclusion.hypothesis.cfg_options)
        return replace(conclusion, hypothesis=replace(conclusion.hypothesis, cfg_options=options))

    return replace(content, conclusions=list(map(completed, content.conclusions)))


def _write(content: ReportContent, prefix: str, folder: Path | None, images: str | None) -> None:
    report = Report(content)
    with never_fatal('log the tables'):
        print_log(f'\n{report}', 'current')
    _show_waterfall(content, prefix)
    if folder is None:
        return
    with never_fatal(f'write diagnosis.json and instances.csv to {folder}'):
        report.write_json(folder / 'diagnosis.json')
        report.write_csv(folder / 'instances.csv')
    with never_fatal(f'write report.html to {folder}'):
        write_page(report, folder / 'report.html', images, warn)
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
