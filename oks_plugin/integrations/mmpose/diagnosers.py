"""What the hook does for one dataset at the end of an evaluation."""

from __future__ import annotations

import math
from dataclasses import dataclass, replace
from functools import cached_property, partial
from pathlib import Path
from typing import Callable, Mapping, Optional, Sequence

from msgspec import Meta
from typing_extensions import Annotated

from ...diagnosis.definitions import CAUSES, ErrorDefinitions
from ...diagnosis.pck import PCK_CAUSES
from ...explain.case import Case
from ...explain.sampling import case_of_pck
from ...formats.coco.fields import Record
from ...formats.input_options import InputOptions
from ...formats.samples import Sample, collect_all
from ...render.layout import percent
from ...report.content import ReportContent
from ...structures.annotations import Annotations
from ...structures.findings import Finding
from ...structures.options import Groups, Name, Names, Options, PathName
from ...structures.units import AUTO
from .evaluated import Evaluated
from .ground_truth import load_image_records
from .oks_job import OKSJob, StockOptions
from .pck_job import diagnose_pck_samples
from .report_dir import ReportDir, ReportFolder
from .stock import ON_OKS, Target

# Equal scores may leave NMS in another order than MMPose's, which moves AP by less than this.
_SAME_AP = 0.001


@dataclass(frozen=True)
class HookOptions(Options):
    report_dir: ReportFolder = None
    slice_by: Optional[Names] = None
    groups: Optional[Groups] = None
    resample_by: Name = AUTO
    images: Optional[PathName] = None
    rerun: Annotated[float, Meta(ge=0, le=1e6, description='seconds, from 0')] = 60


class Diagnoser:
    """Diagnoses a target, or passes on the keys of an `OKSDiagnosisMetric` that already has.

    Attributes:
        reads_records: Whether it needs the annotations that come with the samples.
    """

    def __init__(self, target: Target, options: HookOptions, report_dir: ReportDir | None) -> None:
        self.target, self._options, self._report_dir = target, options, report_dir
        self._prefix = '/'.join(filter(None, ['diagnosis', target.dataset]))
        self.reads_samples = target.kind != 'OKSDiagnosisMetric'
        self.reads_records = getattr(target.metric, 'coco', None) is None
        self._handed_over: list[Evaluated] = []
        if not self.reads_samples:
            if target.metric.writes_by_default:
                target.metric.report_dir, target.metric.writes_by_default = report_dir, False
            target.metric.images = target.metric.images or options.images

    @property
    def unknown_keys(self) -> dict[str, float]:
        """What is logged if the diagnosis fails. `save_best` raises on a key that is missing."""
        if self.target.kind in ON_OKS:
            keys = [f'loss_{cause}' for cause in CAUSES]
        else:
            keys = ['PCK', *(f'loss_{cause}' for cause in PCK_CAUSES)]
        return {f'{self._prefix}/{key}': math.nan for key in keys}

    @property
    def labels(self) -> Annotations | None:
        """Under AP, unless they only come with the samples."""
        truth = self._oks_job.loader.truth if self.target.kind in ON_OKS else None
        return truth.annotations if truth else None

    def begin(self) -> None:
        """An `OKSDiagnosisMetric` leaves its report to the hook, which has more to say."""
        if not self.reads_samples and not self.target.partitions:
            self.target.metric.hand_over = self._handed_over.append

    def diagnose(
        self, samples: Sequence[Sample], metrics: Mapping[str, float], default_dataset: str | None
    ) -> tuple[dict[str, float], Evaluated | None]:
        """The keys, and what is still to be published."""
        if self.reads_samples:
            own = [
                s
                for s in samples
                if self.target.dataset in (None, s.get('dataset_name', default_dataset))
            ]
            found, evaluated = self._diagnose(own, metrics)
        else:
            start = f'{self.target.metric.prefix}/'
            found = {
                key[len(start) :]: v
                for key, v in metrics.items()
                if key.startswith(f'{start}loss_')
            }
            self.target.metric.hand_over = None
            evaluated = self._handed_over.pop() if self._handed_over else None
        return {f'{self._prefix}/{key}': value for key, value in found.items()}, evaluated

    def case_of(self, samples: Sequence[Sample], is_training: bool) -> Case:
        """Of a re-run."""
        if self.target.kind in ON_OKS:
            return self._oks_job.case_of_rerun(samples, self.target.meta, is_training)
        records = {} if is_training else self._image_records
        options = InputOptions() if is_training else self._input_options
        content = diagnose_pck_samples(self.target, samples, options, records)
        return case_of_pck(content.diagnosis, content.origin)

    def _diagnose(
        self, samples: Sequence[Sample], metrics: Mapping[str, float]
    ) -> tuple[dict[str, float], Evaluated | None]:
        if not samples:
            raise ValueError('no samples')
        if faults := [sample['fault'] for sample in samples if 'fault' in sample]:
            raise ValueError(faults[0])
        folder = self._report_dir.next_folder() if self._report_dir else None
        content: ReportContent
        keys = {}
        if self.target.kind in ON_OKS:
            content, case = self._diagnose_ap(samples, folder)
            content = replace(
                content, findings=[*self._on_other_ap(content, metrics), *content.findings]
            )
        else:
            content = pck = diagnose_pck_samples(
                self.target, samples, self._input_options, self._image_records
            )
            case = partial(case_of_pck, pck.diagnosis, pck.origin)
            keys['PCK'] = content.diagnosis.score
        keys.update(content.diagnosis.losses)
        return keys, Evaluated(content, case, self._prefix, folder, self._options.images)

    def _on_other_ap(self, content: ReportContent, metrics: Mapping[str, float]) -> list[Finding]:
        """A subclass of the stock metric may score, suppress or evaluate in a way of its own."""
        metric, ours = self.target.metric, content.official['AP']
        theirs = metrics.get('/'.join(filter(None, [metric.prefix, 'AP'])))
        if theirs is None or self.target.partitions or abs(theirs - ours) < _SAME_AP:
            return []
        message = (
            f'{type(metric).__name__} gives AP {percent(theirs)}, but the same poses have '
            f'{percent(ours)} by the rules of {self.target.kind}. What follows explains the '
            'latter. To explain the former, set `outfile_prefix` and run `oks-plugin diagnose` on '
            'that file.'
        )
        return [Finding('warning', 'ap-differs', message)]

    def _diagnose_ap(
        self, samples: Sequence[Sample], folder: Path | None
    ) -> tuple[ReportContent, Callable[[], Case]]:
        job = self._oks_job
        collected = collect_all(samples, job.needs_annotations_from_samples)
        truth = job.ground_truth(collected, self.target.meta)
        assert truth is not None  # A run with `format_only` is not served.
        prepared = job.prepare(collected, truth)
        return job.evaluate(collected, truth, prepared, job.save_before_nms(prepared, folder))

    @property
    def _input_options(self) -> InputOptions:
        own = self._options
        return InputOptions(groups=own.groups, slice_by=own.slice_by, resample_by=own.resample_by)

    @cached_property
    def _image_records(self) -> dict[str, Record]:
        return load_image_records(self.target.meta.get('dataset_name'))

    @cached_property
    def _oks_job(self) -> OKSJob:
        if not self.reads_samples:
            return self.target.metric.job
        metric, meta, sigmas = self.target.metric, self.target.meta, None
        stock = StockOptions.from_arguments(vars(metric))  # Older MMPose has no converters.
        if stock.gt_converter is not None:
            # The stock metric has converted the sigmas in place, and left the names as they were.
            meta, sigmas = {**meta, 'sigmas': ()}, meta['sigmas']
        input_options = replace(
            self._input_options,
            sigmas=sigmas,
            iou_type='keypoints_wholebody'
            if self.target.kind == 'CocoWholeBodyMetric'
            else metric.iou_type,
            use_area=metric.use_area,
            groups=self._options.groups or {n: list(k) for n, k in self.target.partitions.items()},
        )
        job = OKSJob(type(metric).__name__, stock, input_options, ErrorDefinitions())
        job.loader.describe(meta)
        return job
