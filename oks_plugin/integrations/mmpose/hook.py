"""`DiagnosisHook`: the diagnosis beside a config's own metrics, with no edit of the config."""

from __future__ import annotations

import math
from contextlib import nullcontext
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, Mapping, Sequence

from mmengine.dist import broadcast_object_list, collect_results, is_distributed, is_main_process
from mmengine.hooks import Hook
from mmengine.logging import print_log

from ...diagnosis.definitions import ErrorDefinitions
from ...explain.rerun import Clock, Rerun
from ...formats.input_options import InputOptions
from ...formats.samples import Sample, slim
from ...render.layout import as_text, percent, warnings_in
from ...report.content import ReportContent
from ...structures.findings import Finding
from ...structures.options import refuses_unknown_options
from ..hook_options import HookOptions
from .before_training import check_before_training
from .checkpoint import Checkpoint
from .coco_feed import CocoFeed, StockOptions
from .feed import Feed
from .lent_model import RunnerModel
from .pck_feed import PCKFeed
from .publisher import Publisher
from .runtime import is_final, keep_unsmoothed, never_fatal, warn
from .state import Weights, keeping_random_state, unwrapped
from .stock import ON_OKS, NotServed, Target, find_target, metrics_by_dataset

# The other processes wait for the first one meanwhile, and give up after ten minutes.
_MOST_SECONDS_ALONE = 300
# Equal scores may leave NMS in another order than MMPose's, which moves AP by less than this.
_SAME_AP = 0.001


@dataclass
class _Served:
    """This is one dataset that the hook explains.

    Attributes:
        held: Where an `OKSDiagnosisMetric` leaves what it measured. Others get None.
        content: The last evaluation, until it is published.
    """

    target: Target
    feed: Feed
    publisher: Publisher
    held: list[ReportContent] | None = None
    content: ReportContent | None = None

    @property
    def prefix(self) -> str:
        return '/'.join(filter(None, ['diagnosis', self.target.dataset]))


class DiagnosisHook(Hook):
    """Logs why the run loses AP or PCK, and adds the keys `diagnosis/loss_<cause>`.

    It takes its settings from the run's evaluator, and leaves that evaluator's keys as they are.
    It also checks the config and the checkpoint, and runs the model again with other settings.
    Whatever goes wrong in it is a warning.

    Any other argument is as in `diagnose`.

    Args:
        report_dir: Where to write the reports. By default a test writes them to its log folder,
            and a validation writes none. False writes none.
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
        self._served: dict[str, list[_Served]] = {}
        self._publishers: dict[str | None, Publisher] = {}
        self._samples: list[Sample] = []
        self._checkpoint: Checkpoint | None = None
        self._weights: Weights | None = None

    def after_load_checkpoint(self, runner: Any, checkpoint: Mapping[str, Any]) -> None:
        if is_main_process():
            with never_fatal('read the checkpoint'):
                self._checkpoint = Checkpoint(checkpoint, unwrapped(runner.model))

    def before_train(self, runner: Any) -> None:
        # Training moves the weights away from those that were loaded.
        checkpoint, self._checkpoint = self._checkpoint, None
        served = self._served_in(runner, 'val') if runner.val_loop else []
        if is_main_process():
            with never_fatal('check the set-up'), keeping_random_state():
                feed = served[0].feed if len(served) == 1 else None
                if findings := check_before_training(runner, feed, checkpoint):
                    warn(f'In the set-up:\n{as_text([warnings_in(findings)])}')

    def _before_epoch(self, runner: Any, mode: str = 'train') -> None:
        self._samples = []
        for each in self._served_in(runner, mode) if mode != 'train' else ():
            if each.target.is_ours and not each.target.partitions:
                each.held = each.target.metric.hold_next_report()

    def _after_iter(
        self,
        runner: Any,
        batch_idx: int,
        data_batch: Any = None,
        outputs: Any = None,
        mode: str = 'train',
    ) -> None:
        if targets := self._reading_samples(mode):
            keeps_records = any(getattr(each.metric, 'coco', None) is None for each in targets)
            self._samples += [slim(sample, keeps_records) for sample in outputs or ()]

    def after_val_epoch(self, runner: Any, metrics: dict[str, float] | None = None) -> None:
        self._add_keys(runner, 'val', metrics)

    def after_test_epoch(self, runner: Any, metrics: dict[str, float] | None = None) -> None:
        self._add_keys(runner, 'test', metrics)

    def after_val(self, runner: Any) -> None:
        self._publish(runner, 'val')

    def after_test(self, runner: Any) -> None:
        self._publish(runner, 'test')

    def _served_in(self, runner: Any, mode: str) -> list[_Served]:
        """This depends on the config alone, so all processes agree on whether to gather samples."""
        if mode not in self._served:
            self._served[mode] = []
            with never_fatal('prepare the diagnosis'):
                for dataset, metrics in metrics_by_dataset(
                    getattr(runner, f'{mode}_evaluator')
                ).items():
                    try:
                        self._served[mode].append(self._serve(find_target(dataset, metrics)))
                    except NotServed as reason:
                        warn(f'No diagnosis{f" of {dataset}" if dataset else ""}: {reason}.')
        return self._served[mode]

    def _serve(self, target: Target) -> _Served:
        own = self._options
        usual = Publisher(own.report_dir, own.images, target.dataset or '')
        publisher = self._publishers.setdefault(target.dataset, usual)
        if not target.is_ours:
            return _Served(target, feed_beside(target, own.input_options), publisher)
        # What the metric was told itself comes first.
        theirs = target.metric.publisher
        if theirs.given not in (None, True) or theirs.images:
            given = own.report_dir if theirs.given in (None, True) else theirs.given
            publisher = Publisher(given, theirs.images or own.images)
        return _Served(target, target.metric.feed, publisher)

    def _reading_samples(self, mode: str) -> list[Target]:
        return [each.target for each in self._served.get(mode, ()) if not each.target.is_ours]

    def _add_keys(self, runner: Any, mode: str, metrics: dict[str, float] | None) -> None:
        served, own, samples, self._samples = self._served.get(mode), self._samples, [], []
        if not served or metrics is None:
            return
        if targets := self._reading_samples(mode):
            with never_fatal('collect the samples for the diagnosis'):
                size = len(getattr(runner, f'{mode}_dataloader').dataset)
                samples = collect_results(own, size, targets[0].metric.collect_device)
        # `save_best` raises on a key that is missing, so a diagnosis that fails gives NaN.
        keys = {f'{each.prefix}/{key}': math.nan for each in served for key in each.feed.keys}
        for each in served if is_main_process() else ():
            with never_fatal('diagnose the errors'):
                meta = getattr(runner, f'{mode}_evaluator').dataset_meta or {}
                if content := _measured(each, samples, metrics, meta.get('dataset_name')):
                    found = {'PCK': content.diagnosis.score, **content.diagnosis.losses}
                    keys.update({f'{each.prefix}/{key}': found[key] for key in each.feed.keys})
                    each.content = content
                if self._options.rerun and _can_inspect(runner, each.target):
                    self._weights = Weights(unwrapped(runner.model))
        shared = [keys]
        with never_fatal('share the diagnosis'):
            broadcast_object_list(shared)
            keep_unsmoothed(shared[0])
        metrics.update(shared[0])

    def _publish(self, runner: Any, mode: str) -> None:
        weights, self._weights = self._weights, None
        for each in self._served.get(mode, ()):
            content, each.content = each.content, None
            prefix = each.target.metric.prefix if each.target.is_ours else each.prefix
            if content is not None:
                as_evaluated = weights.loaded() if weights else nullcontext()
                with never_fatal('publish the diagnosis'), keeping_random_state(), as_evaluated:
                    each.publisher.publish(
                        each.feed, content, prefix, self._rerun(runner, mode, each)
                    )

    def _rerun(self, runner: Any, mode: str, served: _Served) -> Rerun | None:
        seconds = min(self._options.rerun, _MOST_SECONDS_ALONE if is_distributed() else math.inf)
        if _can_inspect(runner, served.target):
            with never_fatal('read the set-up'):
                model = RunnerModel(runner, mode, served.feed, self._checkpoint)
                return Rerun(model, Clock(seconds, partial(print_log, logger='current')))
        return None


def _can_inspect(runner: Any, target: Target) -> bool:
    """The set-up is inspected once a run, and only for a config's one whole dataset."""
    is_whole = not (target.dataset or target.partitions)
    return is_whole and is_final() and bool(getattr(runner, 'cfg', None))


def _measured(
    served: _Served, samples: Sequence[Sample], metrics: Mapping[str, float], default: str | None
) -> ReportContent | None:
    """`default` is the dataset of the samples that name none."""
    target = served.target
    if target.is_ours:
        return served.held.pop() if served.held else None
    own = [each for each in samples if target.dataset in (None, each.get('dataset_name', default))]
    if not own:
        raise ValueError('no samples')
    if faults := [sample['fault'] for sample in own if 'fault' in sample]:
        raise ValueError(faults[0])
    content = served.feed.measure(own)
    return replace(content, findings=[*_on_other_ap(target, content, metrics), *content.findings])


def _on_other_ap(
    target: Target, content: ReportContent, metrics: Mapping[str, float]
) -> list[Finding]:
    """A subclass of the stock metric may score, suppress or evaluate in a way of its own."""
    ours, theirs = (
        content.official.get('AP'),
        metrics.get('/'.join(filter(None, [target.metric.prefix, 'AP']))),
    )
    if ours is None or theirs is None or target.partitions or abs(theirs - ours) < _SAME_AP:
        return []
    message = (
        f'{type(target.metric).__name__} gives AP {percent(theirs)}, but the same poses have '
        f'{percent(ours)} by the rules of {target.kind}. What follows explains the latter. To '
        'explain the former, set `outfile_prefix` and run `oks-plugin diagnose` on that file.'
    )
    return [Finding('warning', 'ap-differs', message)]


def feed_beside(target: Target, options: InputOptions) -> Feed:
    """Make a feed that measures as the target's stock metric does."""
    if target.kind not in ON_OKS:
        return PCKFeed(target, options)
    metric, meta, sigmas = target.metric, target.meta, None
    stock = StockOptions.from_arguments(vars(metric))  # Older MMPose has no converters.
    if stock.gt_converter is not None:
        # The stock metric has converted the sigmas in place, and left the names as they were.
        meta, sigmas = {**meta, 'sigmas': ()}, meta['sigmas']
    options = replace(
        options,
        sigmas=sigmas,
        iou_type='keypoints_wholebody' if target.kind == 'CocoWholeBodyMetric' else metric.iou_type,
        use_area=metric.use_area,
        groups=options.groups or {name: list(k) for name, k in target.partitions.items()},
    )
    feed = CocoFeed(type(metric).__name__, stock, options, ErrorDefinitions())
    feed.describe(meta)
    return feed
