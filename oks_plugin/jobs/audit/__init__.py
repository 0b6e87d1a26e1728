"""`audit`: the labels that a person should check."""

from __future__ import annotations

from typing import Any, Iterator, Mapping

import numpy as np

from ...formats.files import FilePath
from ...formats.input_options import FormatName, InputOptions
from ...formats.writing import write_file
from ...inputs.argument_types import AnnotationSource, ModelSources, SigmaValues
from ...inputs.sequence import WITHOUT_NMS, read_inputs
from ...render.exports import as_csv, as_rows, without_folders
from ...render.layout import Summary
from ...render.result import Result, document, job, photo_folder
from ...structures.findings import Finding, InputError, format_count, refuse_errors
from ...structures.predictions import Predictions
from ...structures.protocol import IouType
from ...structures.sources import GroundTruth
from ..faults import with_faults
from ..names import named_sources
from .ranking import FEWEST_TO_LEARN, Audit, rank_suspects
from .text import summarise_audit
from .unclaimed import Unclaimed


class AuditResult(Result):
    """The labels that a person should check.

    Attributes:
        suspects: A dict for each label, as in the JSON, the most suspect first.
        unlabelled: A dict for each object that may lack a label.
        findings: Warnings and notes about the inputs.
    """

    def __init__(self, found: Audit, inputs: dict[str, Any]) -> None:
        self._inputs = inputs
        self._audit, self.findings = found, found.findings
        lists = document(
            suspects=as_rows(without_folders(found.suspect_columns())),
            unlabelled=as_rows(without_folders(found.unlabelled_columns())),
        )
        self.suspects, self.unlabelled = lists['suspects'], lists['unlabelled']

    def to_dict(self) -> dict[str, Any]:
        return document(
            suspects=self.suspects,
            unlabelled=self.unlabelled,
            inputs=self._inputs,
            findings=self.findings,
        )

    def write_csv(self, path: FilePath) -> None:
        """Write a row for each suspect, to work through in a labelling tool."""
        table = self._audit.suspect_columns()
        write_file(
            self._output(path),
            as_csv({**table, 'keypoints': list(map(', '.join, table['keypoints']))}),
        )

    def write_html(self, path: FilePath, images: FilePath | None = None) -> None:
        """Write a page that opens offline, and embeds photos if their folder `images` is given."""
        from .page import audit_page  # Jinja and Pillow are slow to import.

        write_file(self._output(path), audit_page(self._audit, photo_folder(images), path))

    def _summary(self) -> Summary:
        return summarise_audit(self._audit)


@job
def audit(
    annotations: AnnotationSource,
    predictions: ModelSources,
    *,
    metainfo: FilePath | None = None,
    sigmas: SigmaValues | None = None,
    iou_type: IouType | None = None,
    use_area: bool | None = None,
    category: str | int | None = None,
    split: FilePath | None = None,
    format: FormatName | None = None,
    prediction_format: FormatName | None = None,
    prediction_metainfo: FilePath | None = None,
) -> AuditResult:
    """Rank the labels by how likely they are to be wrong. They are never changed.

    Any other argument is as in `diagnose`.

    Args:
        predictions: A list with those of each model. None should have been trained on these labels.

    Returns:
        Every label, the most suspect first, and the objects that may lack one.

    Example:
        >>> audit('val.json', ['predictions.json']).suspects[:10]
    """
    options = InputOptions.from_arguments(locals())
    named = named_sources(predictions)
    if not named or len(dict(named)) < len(named):
        raise InputError(
            'An audit needs the predictions of one or more models, each under its own name.'
        )
    inputs = read_inputs(
        annotations,
        [source for _, source in named],
        options,
        WITHOUT_NMS,
        if_no_sigmas='accept',
        every_image=True,
    )
    findings = with_faults(inputs).findings_by([name * (len(named) > 1) for name, _ in named])
    refuse_errors(findings)

    truth = inputs.truth
    models = {name: each.poses for (name, _), each in zip(named, inputs.predictions)}
    unclaimed = Unclaimed.find(truth.annotations, list(models.values()), truth.skeleton)
    suspects = rank_suspects(truth.annotations, list(models.values()), truth.skeleton, unclaimed)
    rows = unclaimed.objects(truth.skeleton)
    found_by = [named[i][0] for i in unclaimed.model[rows]]
    # What only changes AP is beside the point here.
    findings = [
        f
        for f in findings
        if f.code
        not in (
            'max-dets-low',
            'sigmas-uniform',
            'convention',
            'split-unknown',
            'split-unusable',
            'scores-missing',
        )
    ]
    findings += [
        Finding('note', 'audit-limited', text) for text in _left_out(truth, models, len(suspects))
    ]
    return AuditResult(
        Audit(truth, models, suspects, unclaimed.poses.take(rows), found_by, findings),
        inputs.document,
    )


def _left_out(truth: GroundTruth, models: Mapping[str, Predictions], judged: int) -> Iterator[str]:
    if not truth.skeleton.mirror_pairs:
        yield 'There are no mirror pairs, so mirrored labels and exchanged limbs were left out.'
    for name, poses in models.items():
        if len(poses) and np.all(np.isin(poses.confidence, (0, poses.confidence.max()))):
            yield f'{name} has no keypoint scores, so all its keypoints were trusted alike.'
    if judged < FEWEST_TO_LEARN:
        yield (
            f'With too few labels (under {FEWEST_TO_LEARN}) to learn their usual shape, evidence '
            'from the labels alone was left out, and the scores are rough.'
        )
    if sizeless := int((~truth.annotations.ignored).sum()) - judged:
        yield f'Left out for having no area: {format_count(sizeless, "label")}.'
