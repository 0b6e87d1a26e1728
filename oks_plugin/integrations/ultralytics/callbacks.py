"""Diagnoses Ultralytics' validations, and leaves its own figures, weights and files as they are."""

from __future__ import annotations

import csv
import math
import random
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any, Callable, Iterator

from ultralytics.utils import LOGGER, RANK

from ...diagnosis.definitions import CAUSES
from ...evaluator import Evaluator, explain
from ...evaluator.collector import of_all_processes
from ...explain.rerun import Clock, Rerun
from ...formats import reports
from ...formats.batches import ImagePoses, join_poses
from ...formats.coco.results import write_results
from ...formats.yolo.labels import of_loaded_dataset
from ...inputs.saved_poses import prepare_saved
from ...inputs.sequence import AS_THE_RUN_DID, Inputs, read_inputs
from ...render.commands import SavedFiles
from ...render.layout import as_text, printable, warnings_in
from ...report import Report
from ...report.content import ReportContent
from ...structures.sources import PREDICTIONS_IN_MEMORY, GroundTruth, PredictionFile
from ..hook_options import HookOptions, write_page
from .lent_model import MAP_KEY, YOLOModel, note_on_map
from .network import Network, poses_in

_COLUMNS = [f'diagnosis/{key}' for key in ('AP', *(f'loss_{cause}' for cause in CAUSES))]


class Callbacks:
    """Each event gets the trainer or the validator. What has no event is wrapped on that object."""

    def __init__(self, options: HookOptions) -> None:
        self._options = options
        self._trainer: Any = None
        self._validator: Any = None
        self._backend: Any = None
        self._truth: GroundTruth | None = None
        self._poses: list[tuple[str, ImagePoses]] = []
        self._row: dict[str, float] = {}

    def __reduce__(self) -> Any:
        """Ultralytics pickles its callbacks for the processes of a training on several GPUs."""
        return type(self), (self._options,)

    def attach_to(self, model: Any) -> None:
        for event in ('on_train_start', 'on_val_start', 'on_val_end', 'teardown'):
            # A notebook's cell may be run twice.
            others = [each for each in model.callbacks[event] if not _is_ours(each)]
            model.callbacks[event] = [*others, getattr(self, event)]

    def on_train_start(self, trainer: Any) -> None:
        self._trainer = trainer
        with _never_fatal('prepare the diagnosis'):
            self._follow(trainer.validator)
        if RANK > 0:
            return
        with _never_fatal('add the losses to results.csv'):
            # A resumed training must keep the columns that it began with.
            if not trainer.csv.exists() or _COLUMNS[0] in trainer.csv.read_text('utf-8'):
                trainer.save_metrics = partial(self._save_with_losses, trainer.save_metrics)
                trainer.plot_metrics = partial(_without_losses, trainer.csv, trainer.plot_metrics)
        with _never_fatal('check the set-up'):
            if (root := self._root(trainer)) and not trainer.start_epoch:
                _make_room(root, list(reports.validation_folders(root).values()))
            if warnings := warnings_in(self._labels(trainer.validator, trainer.data).findings):
                LOGGER.warning(f'In the set-up:\n{as_text([warnings])}')

    def on_val_start(self, validator: Any) -> None:
        self._poses = []
        with _never_fatal('prepare the diagnosis'):
            self._follow(validator)

    def on_val_end(self, validator: Any) -> None:
        state, rerun = random.getstate(), None
        with _never_fatal('diagnose the errors'):
            content = self._measure(validator)
            if validator.training:
                self._record_epoch(content)
            else:
                rerun = self._rerun(validator)
                self._publish(content, validator, rerun)
        random.setstate(state)  # Ultralytics' datasets draw from it, even in a validation.
        self._poses, self._backend = [], None
        if rerun and rerun.clock.was_interrupted:
            raise KeyboardInterrupt

    def teardown(self, trainer: Any) -> None:
        self._trainer = self._validator = self._truth = None

    def _follow(self, validator: Any) -> None:
        """Have the validator hand over its model and its poses, for which it has no event."""
        if validator is self._validator:
            return
        self._validator, self._truth = validator, None
        for name, first in dict(
            init_metrics=self._keep_backend,
            update_metrics=self._keep_poses,
            gather_stats=self._gather_poses,
        ).items():
            setattr(validator, name, partial(_after, first, getattr(validator, name)))

    def _keep_backend(self, backend: Any) -> None:
        self._backend = backend

    def _keep_poses(self, found: Any, batch: Any) -> None:
        self._poses += poses_in(self._validator, found, batch)

    def _gather_poses(self) -> None:
        if RANK >= 0:
            self._poses = [each for share in of_all_processes(self._poses) for each in share]

    def _labels(self, validator: Any, data: Any) -> GroundTruth:
        if self._truth is None:
            photos, args = validator.dataloader.dataset.im_files, validator.args
            is_training = self._trainer and self._trainer.validator is validator
            trained = self._trainer.train_loader.dataset.im_files if is_training else None
            file = of_loaded_dataset(
                data, photos, trained, args.split, args.classes, args.single_cls
            )
            self._truth = read_inputs(file, [], self._options.input_options).usable().truth
        return self._truth

    def _measure(self, validator: Any) -> ReportContent:
        truth, options = self._labels(validator, validator.data), self._options.input_options
        catalogue, folder = truth.annotations.catalogue, Path(truth.file.photos or '')
        ids = {
            str(folder / name): key for name, key in zip(catalogue.file_names, catalogue.image_ids)
        }
        poses = join_poses(
            {ids[str(Path(path))]: own for path, own in self._poses}, len(truth.skeleton)
        )
        description = f'Ultralytics, at imgsz {validator.args.imgsz}'
        file = PredictionFile(PREDICTIONS_IN_MEMORY, poses, description, tool='yolo', boxes='none')
        prepared = prepare_saved(file, truth, options, AS_THE_RUN_DID)
        prepared = prepared.with_findings([note_on_map(validator.metrics.results_dict[MAP_KEY])])
        return Evaluator.of(options).measure(Inputs(truth, [prepared]))

    def _record_epoch(self, content: ReportContent) -> None:
        diagnosis = content.diagnosis
        self._row = dict(zip(_COLUMNS, [diagnosis.score, *diagnosis.budget.values()]))
        if root := self._root(self._trainer):
            report = Report(explain(content, is_thorough=False))
            report.write_json(root / f'epoch_{self._trainer.epoch + 1}' / 'diagnosis.json')

    def _save_with_losses(self, save: Callable[..., None], metrics: dict[str, float]) -> None:
        row, self._row = self._row, {}
        save({**metrics, **dict.fromkeys(_COLUMNS, math.nan), **row})

    def _rerun(self, validator: Any) -> Rerun | None:
        truth = self._labels(validator, validator.data)
        with _never_fatal('run the model again'):
            network = Network(self._backend, vars(validator.args))
            context = truth, truth.file.photos, self._options.input_options, AS_THE_RUN_DID
            return Rerun(YOLOModel(network, *context), Clock(self._options.rerun, LOGGER.info))
        return None

    def _publish(self, content: ReportContent, validator: Any, rerun: Rerun | None) -> None:
        root = self._root(validator)
        with _never_fatal(f'save the predictions in {root}'):
            content = replace(
                content, files=self._save_poses(content, validator, root) if root else None
            )
        report = Report(explain(content, rerun))
        LOGGER.info(f'\n{report}')
        if root:
            report.write_json(root / 'diagnosis.json')
            report.write_csv(root / 'instances.csv')
            write_page(report, root / 'report.html', self._options.images, LOGGER.warning)
            LOGGER.info(f'Report: {root / "report.html"}')

    def _save_poses(self, content: ReportContent[Any], validator: Any, root: Path) -> SavedFiles:
        truth, path = self._labels(validator, validator.data), root / 'predictions.json'
        # With `save_json`, Ultralytics is about to write that file itself.
        is_theirs = validator.args.save_json and root == validator.save_dir
        _make_room(root, [each for each in reports.reports_outside_training(root) if not is_theirs])
        if not is_theirs:
            poses = content.diagnosis.before_nms
            # Its own file counts the classes from 1.
            ids = [each + 1 for each in poses.catalogue.category_ids]
            poses = replace(poses, catalogue=replace(poses.catalogue, category_ids=ids))
            write_results(path, poses, truth.protocol, ['bbox'])
        split = None if validator.args.split == 'val' else validator.args.split
        return SavedFiles(
            truth.file.name, str(path), replace(self._options.input_options, split=split)
        )

    def _root(self, run: Any) -> Path | None:
        given = self._options.report_dir
        return None if given is False else Path(given if isinstance(given, str) else run.save_dir)


def _is_ours(callback: Any) -> bool:
    return isinstance(getattr(callback, '__self__', None), Callbacks)


def _after(first: Any, own: Callable[..., Any], *arguments: Any) -> Any:
    with _never_fatal('collect the poses'):
        first(*arguments)
    return own(*arguments)


def _make_room(root: Path, earlier: list[Path]) -> None:
    if earlier:
        LOGGER.info(f"An earlier run's reports are now in {reports.move_aside(root, earlier)}")


def _without_losses(table: Path, plot: Callable[[], None]) -> None:
    """Ultralytics would add each column that has 'loss' in its name to its own plot."""
    whole = table.read_bytes() if table.exists() else None
    if whole is None:
        return plot()
    try:
        rows = (row[: -len(_COLUMNS)] for row in csv.reader(whole.decode().splitlines()))
        table.write_text(''.join(f'{",".join(row)}\n' for row in rows), 'utf-8')
        return plot()
    finally:
        table.write_bytes(whole)


@contextmanager
def _never_fatal(what: str) -> Iterator[None]:
    """Turn any failure into a warning: no extra is worth a training run."""
    try:
        yield
    except Exception as error:
        reason = printable(f'{type(error).__name__}: {error}')
        LOGGER.warning(f"Could not {what} ({reason}). Ultralytics' own figures are not affected.")
