"""`check`: what is wrong or suspect in labels and predictions."""

from __future__ import annotations

from typing import Any

from ..formats.files import FilePath
from ..formats.input_options import FormatName, InputOptions
from ..inputs.argument_types import AnnotationSource, PredictionSource, SigmaValues
from ..inputs.sequence import Inputs, read_inputs
from ..render.layout import Paragraph, Summary, all_findings
from ..render.result import Result, document, job
from ..report import sentences
from ..structures.findings import format_count
from ..structures.protocol import IouType
from .faults import with_faults


class CheckResult(Result):
    """What is wrong or suspect in the inputs.

    Attributes:
        findings: Errors, warnings and notes.
        ok: Whether none of them is an error.
    """

    def __init__(self, inputs: Inputs) -> None:
        self._inputs, self.findings = inputs, inputs.findings
        self.ok = all(finding.level != 'error' for finding in self.findings)

    def to_dict(self) -> dict[str, Any]:
        truth = self._inputs.truth
        counted = ~truth.annotations.ignored
        contents = dict(
            format=truth.file.conventions.format,
            images=len(truth.annotations.catalogue.image_ids),
            instances=counted.sum(),
            ignored=(~counted).sum(),
            points=truth.annotations.labelled_count[counted].sum(),
            predictions=next((len(each.before_nms) for each in self._inputs.predictions), None),
        )
        return document(findings=self.findings, contents=contents, inputs=self._inputs.document)

    def _summary(self) -> Summary:
        truth = self._inputs.truth
        levels = [finding.level for finding in self.findings]
        contents = [
            Paragraph(sentences.contents(truth.annotations, truth.file.conventions), 'Data')
        ]
        for each in self._inputs.predictions:
            count = format_count(len(each.before_nms), 'pose')
            contents.append(
                Paragraph(f'{count} in {sentences.describe_origin(each.origin)}', 'Model')
            )
        total = ', '.join(
            format_count(levels.count(level), level) for level in ('error', 'warning')
        )
        return [contents, all_findings(self.findings), [f'{total}.']]


@job
def check(
    annotations: AnnotationSource,
    predictions: PredictionSource | None = None,
    *,
    metainfo: FilePath | None = None,
    sigmas: SigmaValues | None = None,
    iou_type: IouType | None = None,
    use_area: bool | None = None,
    max_dets: int | None = None,
    category: str | int | None = None,
    split: FilePath | None = None,
    format: FormatName | None = None,
    prediction_format: FormatName | None = None,
    prediction_metainfo: FilePath | None = None,
) -> CheckResult:
    """List what is wrong or suspect in annotations, and in predictions if there are any.

    Any other argument is as in `diagnose`.

    Returns:
        The findings, and whether they are free of errors.

    Raises:
        InputError: Only if an input cannot be read at all.

    Example:
        >>> [finding.code for finding in check('val.json', 'predictions.json').findings]
    """
    options = InputOptions.from_arguments(locals())
    sources = [] if predictions is None else [predictions]
    inputs = read_inputs(annotations, sources, options, if_no_sigmas='warn', every_image=True)
    return CheckResult(with_faults(inputs))
