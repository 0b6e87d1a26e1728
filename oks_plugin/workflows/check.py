"""`check`: what is wrong or suspect in labels and predictions."""

from __future__ import annotations

from typing import Any

from ..formats.reading import Reading
from ..model.findings import count_of
from ..model.options import split_options
from ..render import sentences
from ..render.documents import document
from ..render.layout import Paragraph, Summary, all_findings
from .inputs import Inputs, read_inputs
from .result import Result


class CheckResult(Result):
    """`findings` each have a `level`, a `code`, a `message` and `ids`. `ok` means no error."""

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
            predictions=next((len(each.poses) for each in self._inputs.submissions), None),
        )
        return document(findings=self.findings, contents=contents)

    def _summary(self) -> Summary:
        truth = self._inputs.truth
        levels = [finding.level for finding in self.findings]
        contents = [
            Paragraph(sentences.contents(truth.annotations, truth.file.conventions), 'Data')
        ]
        for each in self._inputs.submissions:
            contents.append(
                Paragraph(f'{count_of(len(each.poses), "pose")} in {each.origin}', 'Model')
            )
        total = ', '.join(count_of(levels.count(level), level) for level in ('error', 'warning'))
        return [contents, all_findings(self.findings), [f'{total}.']]


def check(annotations: Any, predictions: Any = None, **options: Any) -> CheckResult:
    """List what is wrong or suspect. The inputs, and how to read them, are as in `diagnose`.

    Raises:
        InputError: Only if an input cannot be read at all.
    """
    (reading,) = split_options(options, Reading)
    sources = [] if predictions is None else [predictions]
    return CheckResult(read_inputs(annotations, sources, reading, if_no_sigmas='warn'))
