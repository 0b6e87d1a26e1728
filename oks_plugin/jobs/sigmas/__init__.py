"""`estimate_sigmas`: sigmas from two labellings, or what those in use ask of a model."""

from __future__ import annotations

from abc import abstractmethod
from dataclasses import replace
from typing import Any, Sequence

import numpy as np

from ...formats import table
from ...formats.files import FilePath
from ...formats.input_options import FormatName, InputOptions
from ...formats.metainfo import write_metainfo
from ...inputs.argument_types import AnnotationSource, PredictionSource, SigmaValues
from ...inputs.labels import check_annotations
from ...inputs.sequence import read_inputs
from ...render.layout import Summary, warnings_in
from ...render.result import Result, document, job, resampling_document
from ...structures.annotations import Annotations
from ...structures.findings import Finding, InputError, option, quote_first, refuse_errors
from ...structures.instances import positions
from ...structures.options import refuse_unused
from ...structures.protocol import IouType
from ...structures.skeleton import Skeleton
from ...structures.sources import AnnotationFile
from ...structures.units import NONE
from ..faults import with_faults
from . import estimate as sigma_estimate
from .meaning import SigmaMeaning, explain_sigmas
from .text import summarise_estimate, summarise_meaning


class SigmaResult(Result):
    """Sigmas that were estimated, or those in use.

    Attributes:
        names: The keypoints' names.
        sigmas: One for each, and NaN where there is no estimate.
        findings: Warnings and notes about the inputs.
    """

    def __init__(self, sigmas: np.ndarray, skeleton: Skeleton, findings: Sequence[Finding]) -> None:
        self.names, self.sigmas, self.findings = skeleton.names, sigmas, findings
        self._skeleton = skeleton

    def to_dict(self) -> dict[str, Any]:
        content = dict(names=self.names, sigmas=self.sigmas, findings=self.findings)
        return document(**{**content, **self._figures()})

    def write_metainfo(self, path: FilePath) -> None:
        """Write a new MMPose metainfo file. A keypoint without an estimate gets the median."""
        values = np.nan_to_num(self.sigmas, nan=np.nanmedian(self.sigmas))
        skeleton = self._skeleton.with_sigmas(values.tolist())
        write_metainfo(self._output(path), skeleton, f'MMPose metainfo, {self._origin()}.')

    @abstractmethod
    def _figures(self) -> dict[str, Any]: ...

    @abstractmethod
    def _origin(self) -> str: ...


class _Explained(SigmaResult):
    def __init__(
        self, meaning: SigmaMeaning, skeleton: Skeleton, findings: Sequence[Finding]
    ) -> None:
        super().__init__(skeleton.sigmas, skeleton, findings)
        self._meaning = meaning

    def _figures(self) -> dict[str, Any]:
        return vars(self._meaning)

    def _origin(self) -> str:
        return 'written by `oks-plugin sigmas`'

    def _summary(self) -> Summary:
        return [warnings_in(self.findings), *summarise_meaning(self._meaning, self._skeleton)]


class _Estimated(SigmaResult):
    def __init__(
        self,
        estimate: sigma_estimate.SigmaEstimate,
        skeleton: Skeleton,
        findings: Sequence[Finding],
    ) -> None:
        super().__init__(estimate.sigmas, skeleton, findings)
        self._estimate = estimate

    def _figures(self) -> dict[str, Any]:
        figures = dict(vars(self._estimate))
        figures['resampling'] = resampling_document(figures.pop('units'))
        return figures

    def _origin(self) -> str:
        return f'with sigmas from {self._estimate.pairs:,} instances labelled twice'

    def _summary(self) -> Summary:
        return [warnings_in(self.findings), *summarise_estimate(self._estimate, self._skeleton)]


@job
def estimate_sigmas(
    a: AnnotationSource,
    b: AnnotationSource | None = None,
    *,
    predictions: PredictionSource | None = None,
    metainfo: FilePath | None = None,
    sigmas: SigmaValues | None = None,
    iou_type: IouType | None = None,
    use_area: bool | None = None,
    max_dets: int | None = None,
    resample_by: str = 'auto',
    category: str | int | None = None,
    split: FilePath | None = None,
    format: FormatName | None = None,
    prediction_format: FormatName | None = None,
    prediction_metainfo: FilePath | None = None,
) -> SigmaResult:
    """Estimate sigmas from two labellings of the same images. With one, explain those in use.

    Any other argument is as in `diagnose`.

    Args:
        a: Annotations, as in `diagnose`.
        b: A second person's.
        predictions: Without `b`, a model to set against the sigmas.

    Returns:
        A sigma for each keypoint. `write_metainfo` saves them for MMPose.

    Example:
        >>> estimate_sigmas('val.json', 'val_again.json').write_metainfo('mouse.py')
    """
    options = InputOptions.from_arguments(locals())
    if b is None:
        refuse_unused({'resample_by'} & set(options.changed()), 'Without a second labelling')
        sources = [] if predictions is None else [predictions]
        inputs = with_faults(read_inputs(a, sources, options, every_image=not sources).usable())
        inputs.require_scores()
        poses = next((each.poses for each in inputs.predictions), None)
        return _Explained(
            explain_sigmas(inputs.truth, poses), inputs.truth.skeleton, inputs.findings
        )
    if predictions is not None:
        raise InputError(
            'Estimate first and write a metainfo file. Then give the predictions, and that file as '
            f'{option("metainfo")}.'
        )

    unused = ('sigmas', 'max_dets', 'prediction_format', 'prediction_metainfo')
    refuse_unused([name for name in options.changed() if name in unused], 'With two labellings')
    first = read_inputs(a, [], options, if_no_sigmas='accept', every_image=True).truth
    as_named = replace(
        options,
        metainfo=None,
        resample_by=NONE,
        iou_type=first.protocol.iou_type,
    )
    second = check_annotations(table.read_annotations(b, as_named), as_named)
    findings = first.findings + [finding.about('B') for finding in second.findings]
    refuse_errors(findings)
    other = _reordered(first.file.skeleton.names, second)
    estimate = sigma_estimate.estimate_sigmas(
        first.annotations, other, first.skeleton.mirror, first.units
    )
    return _Estimated(estimate, first.skeleton, findings)


def _reordered(names: Sequence[str], file: AnnotationFile) -> Annotations:
    annotations, own = file.annotations, file.skeleton.names
    if tuple(names) == own:
        return annotations
    if sorted(names) != sorted(own):
        raise InputError(
            f'{file.name} has {len(own)} keypoints ({quote_first(own, 20)}), and the other file '
            f'{len(names)} ({quote_first(names, 20)}). Give both the same keypoint names.'
        )
    order = positions(names, own)
    return annotations.with_keypoints(
        annotations.x[:, order], annotations.y[:, order], annotations.visibility[:, order]
    )
