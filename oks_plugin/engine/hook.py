"""`DiagnosisHook`: the diagnosis beside a config's own metrics, with no edit of the config."""

from __future__ import annotations

import os
from typing import Any, Mapping, Sequence

import numpy as np
from mmengine.dist import broadcast_object_list, collect_results, is_main_process
from mmengine.hooks import Hook

from ..formats.samples import Sample
from ..model.options import refuses_unknown_options
from . import outputs
from .diagnosers import Diagnoser, HookOptions
from .report_dir import ReportDir
from .stock import NotServed, find_target, metrics_by_dataset

_META_KEYS = ('id', 'img_id', 'img_path', 'category_id', 'dataset_name', 'ori_shape', 'crowd_index')


class DiagnosisHook(Hook):
    """Logs why the run loses AP or PCK, and adds the keys `diagnosis/loss_<cause>`.

    It takes its settings from the run's evaluator, and leaves that evaluator's keys as they are.
    Whatever goes wrong in it is a warning.

    Args:
        report_dir: Where to write the reports. By default a test writes them to its log folder,
            and a validation writes none. False writes none.
        slice_by: Fields of the images or annotations, such as a camera.
        groups: Name to keypoint names or indices.
        resample_by: The field of the images that intervals draw whole, 'auto' or 'none'.
        images: The folder of the photos, to embed them in the page. Without it they are linked.
    """

    # Its keys must be there before `RuntimeInfoHook` hands the metrics to the log.
    priority = 'HIGHEST'

    @refuses_unknown_options
    def __init__(
        self,
        report_dir: str | bool | None = None,
        slice_by: Sequence[str] | None = None,
        groups: Mapping[str, Sequence[str | int]] | None = None,
        resample_by: str = 'auto',
        images: str | None = None,
    ) -> None:
        self._options = HookOptions.from_arguments(locals())
        self._report_dirs: dict[str, ReportDir] = {}
        self._diagnosers: dict[str, list[Diagnoser]] = {}
        self._samples: list[Sample] = []

    def _before_epoch(self, runner: Any, mode: str = 'train') -> None:
        if mode != 'train' and mode not in self._diagnosers:
            self._diagnosers[mode] = []
            with outputs.never_fatal('prepare the diagnosis'):
                self._diagnosers[mode] = self._plan(getattr(runner, f'{mode}_evaluator'))
        self._samples = []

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
            self._samples += [_slim(sample, keeps_records) for sample in outputs or ()]

    def after_val_epoch(self, runner: Any, metrics: dict[str, float] | None = None) -> None:
        self._finish(runner, 'val', metrics)

    def after_test_epoch(self, runner: Any, metrics: dict[str, float] | None = None) -> None:
        self._finish(runner, 'test', metrics)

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
                keys.update(diagnoser.keys(samples, metrics, meta.get('dataset_name')))
        shared = [keys]
        with outputs.never_fatal('share the diagnosis'):
            broadcast_object_list(shared)
            outputs.keep_unsmoothed(shared[0])
        metrics.update(shared[0])


def _slim(sample: Any, keeps_record: bool) -> Sample:
    """What the diagnosis reads of a data sample. A fault waits until the end, to be told once."""
    try:
        kept = {key: sample.get(key) for key in _META_KEYS if key in sample}
        if 'raw_ann_info' in sample:
            kept['raw_ann_info'] = sample.get('raw_ann_info') if keeps_record else None
        for part in ('pred_instances', 'gt_instances'):
            fields = sample.get(part, {}).items()
            kept[part] = {name: value for name, value in fields if isinstance(value, np.ndarray)}
        return kept
    except Exception as error:
        return dict(fault=f'{type(error).__name__}: {error}')
