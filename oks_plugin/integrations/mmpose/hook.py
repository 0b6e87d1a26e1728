"""`DiagnosisHook`: the diagnosis beside a config's own metrics, with no edit of the config."""

from __future__ import annotations

import math
import os
from contextlib import nullcontext
from typing import Any, Mapping, Sequence

from mmengine.dist import broadcast_object_list, collect_results, is_distributed, is_main_process
from mmengine.hooks import Hook

from ...formats.samples import Sample, slim
from ...render.layout import as_text, warnings_in
from ...structures.options import refuses_unknown_options
from . import outputs
from .diagnosers import Diagnoser, HookOptions
from .evaluated import Evaluated
from .report_dir import ReportDir
from .setup.before_training import check_before_training
from .setup.checkpoint import Checkpoint
from .setup.inspection import Inspection
from .setup.reader import SetupReader, unwrapped
from .setup.state import Weights, keeping_random_state
from .stock import NotServed, find_target, metrics_by_dataset

_MOST_SECONDS_ALONE = 300


class DiagnosisHook(Hook):
    """Logs why the run loses AP or PCK, and adds the keys `diagnosis/loss_<cause>`.

    It takes its settings from the run's evaluator, and leaves that evaluator's keys as they are.
    It also checks the config and the checkpoint, and runs the model again with other settings.
    Whatever goes wrong in it is a warning.

    Args:
        report_dir: Where to write the reports. By default a test writes them to its log folder,
            and a validation writes none. False writes none.
        slice_by: Fields of the images or annotations, such as a camera.
        groups: Name to keypoint names or indices.
        resample_by: The field of the images that intervals draw whole, 'auto' or 'none'.
        images: The folder of the photos, to embed them in the page. Without it they are linked.
        rerun: The seconds for which the model may be run again with other settings, in a test and
            after a training's last validation. With 0, the set-up is only read.
    """

    # Its keys must be there before `RuntimeInfoHook` hands the metrics to the log. All else waits
    # for `after_val` or `after_test`, when the stock hooks have logged them and saved checkpoints.
    priority = 'HIGHEST'

    @refuses_unknown_options
    def __init__(
        self,
        report_dir: str | bool | None = None,
        slice_by: Sequence[str] | None = None,
        groups: Mapping[str, Sequence[str | int]] | None = None,
        resample_by: str = 'auto',
        images: str | None = None,
        rerun: float = 60,
    ) -> None:
        self._options = HookOptions.from_arguments(locals())
        self._report_dirs: dict[str, ReportDir] = {}
        self._diagnosers: dict[str, list[Diagnoser]] = {}
        self._samples: list[Sample] = []
        self._checkpoint: Checkpoint | None = None
        self._unpublished: list[tuple[Diagnoser, Evaluated]] = []
        self._weights: Weights | None = None

    def after_load_checkpoint(self, runner: Any, checkpoint: Mapping[str, Any]) -> None:
        if is_main_process():
            with outputs.never_fatal('read the checkpoint'):
                self._checkpoint = Checkpoint(checkpoint, unwrapped(runner.model))

    def before_train(self, runner: Any) -> None:
        # Training moves the weights away from those that were loaded.
        checkpoint, self._checkpoint = self._checkpoint, None
        diagnosers = self._planned(runner, 'val') if runner.val_loop else []
        if is_main_process():
            with outputs.never_fatal('check the set-up'), keeping_random_state():
                labels = diagnosers[0].labels if len(diagnosers) == 1 else None
                if findings := check_before_training(runner, labels, checkpoint):
                    outputs.warn(f'In the set-up:\n{as_text([warnings_in(findings)])}')

    def _before_epoch(self, runner: Any, mode: str = 'train') -> None:
        for diagnoser in self._planned(runner, mode) if mode != 'train' else ():
            diagnoser.begin()
        self._samples = []

    def _planned(self, runner: Any, mode: str) -> list[Diagnoser]:
        if mode not in self._diagnosers:
            self._diagnosers[mode] = []
            with outputs.never_fatal('prepare the diagnosis'):
                self._diagnosers[mode] = self._plan(getattr(runner, f'{mode}_evaluator'))
        return self._diagnosers[mode]

    def _after_iter(
        self,
        runner: Any,
        batch_idx: int,
        data_batch: Any = None,
        outputs: Any = None,
        mode: str = 'train',
    ) -> None:
        if readers := [each for each in self._diagnosers.get(mode, ()) if each.reads_samples]:
            keeps_records = any(each.reads_records for each in readers)
            self._samples += [slim(sample, keeps_records) for sample in outputs or ()]

    def after_val_epoch(self, runner: Any, metrics: dict[str, float] | None = None) -> None:
        self._finish(runner, 'val', metrics)

    def after_test_epoch(self, runner: Any, metrics: dict[str, float] | None = None) -> None:
        self._finish(runner, 'test', metrics)

    def after_val(self, runner: Any) -> None:
        self._publish(runner, 'val')

    def after_test(self, runner: Any) -> None:
        self._publish(runner, 'test')

    def _publish(self, runner: Any, mode: str) -> None:
        unpublished, weights = self._unpublished, self._weights
        self._unpublished, self._weights = [], None
        for diagnoser, evaluated in unpublished:
            as_evaluated = weights.loaded() if weights else nullcontext()
            with outputs.never_fatal('explain the errors'), keeping_random_state(), as_evaluated:
                evaluated.publish(self._inspect(runner, mode, diagnoser))

    def _plan(self, evaluator: Any) -> list[Diagnoser]:
        """It depends on the config alone, so all processes agree on whether to collect samples."""
        given, diagnosers = self._options.report_dir, []
        root = outputs.log_folder_of_test() if given in (None, True) else given
        for dataset, metrics in metrics_by_dataset(evaluator).items():
            report_dir = None
            if isinstance(root, str):
                folder = os.path.join(root, dataset or '')
                report_dir = self._report_dirs.setdefault(folder, ReportDir(folder))
            try:
                diagnosers.append(
                    Diagnoser(find_target(dataset, metrics), self._options, report_dir)
                )
            except NotServed as reason:
                outputs.warn(f'No diagnosis{f" of {dataset}" if dataset else ""}: {reason}.')
        return diagnosers

    def _inspect(self, runner: Any, mode: str, diagnoser: Diagnoser) -> Inspection | None:
        if not _can_inspect(runner, diagnoser):
            return None
        # The other processes wait meanwhile, and give up after ten minutes.
        seconds = min(self._options.rerun, _MOST_SECONDS_ALONE if is_distributed() else math.inf)
        with outputs.never_fatal('read the set-up'):
            reader = SetupReader(runner, mode, diagnoser.labels, self._checkpoint)
            return Inspection(runner, reader, seconds, diagnoser.case_of)
        return None

    def _finish(self, runner: Any, mode: str, metrics: dict[str, float] | None) -> None:
        diagnosers = self._diagnosers.get(mode)
        samples = self._samples
        self._samples = []
        if not diagnosers or metrics is None:
            return
        if any(each.reads_samples for each in diagnosers):
            own, samples = samples, []
            with outputs.never_fatal('collect the samples for the diagnosis'):
                size = len(getattr(runner, f'{mode}_dataloader').dataset)
                samples = collect_results(own, size, diagnosers[0].target.metric.collect_device)

        keys = {key: value for each in diagnosers for key, value in each.unknown_keys.items()}
        for diagnoser in diagnosers if is_main_process() else ():
            with outputs.never_fatal('diagnose the errors'):
                meta = getattr(runner, f'{mode}_evaluator').dataset_meta or {}
                found, evaluated = diagnoser.diagnose(samples, metrics, meta.get('dataset_name'))
                keys.update(found)
                if evaluated:
                    self._unpublished.append((diagnoser, evaluated))
                    if self._options.rerun and _can_inspect(runner, diagnoser):
                        self._weights = Weights(unwrapped(runner.model))
        shared = [keys]
        with outputs.never_fatal('share the diagnosis'):
            broadcast_object_list(shared)
            outputs.keep_unsmoothed(shared[0])
        metrics.update(shared[0])


def _can_inspect(runner: Any, diagnoser: Diagnoser) -> bool:
    """The set-up is inspected once a run, and only for a config's one whole dataset."""
    is_whole = not (diagnoser.target.dataset or diagnoser.target.partitions)
    return is_whole and outputs.is_final() and bool(getattr(runner, 'cfg', None))
