"""`tune`: the best score mode and NMS for a model."""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import partial
from typing import Any, Sequence

from ..formats.reading import Reading
from ..model.findings import Finding
from ..model.options import Flag, Options, Positive, split_options
from ..postprocess import tuning
from ..render.documents import document, resampling_document
from ..render.layout import Summary, warnings_in
from ..render.tuning import summarise_tuning
from .inputs import read_inputs
from .result import Result


@dataclass(frozen=True)
class Search(Options):
    crop_aspect: Positive = 0.75
    progress: Flag = False


class TuningResult(Result):
    """`config` has the metric's arguments, and `held_out_ap` what they are worth."""

    def __init__(self, found: tuning.Tuning, findings: Sequence[Finding]) -> None:
        self._found, self.findings, self.config = found, findings, found.config
        self.baseline_ap, self.held_out_ap = found.baseline_ap, found.held_out_ap

    def to_dict(self) -> dict[str, Any]:
        content = dict(vars(self._found))
        resampling = resampling_document(content.pop('units'))
        return document(
            **content,
            beats_baseline=self._found.beats_baseline,
            resampling=resampling,
            findings=self.findings,
        )

    def _summary(self) -> Summary:
        return [warnings_in(self.findings), *summarise_tuning(self._found)]


def tune(annotations: Any, predictions: Any, **options: Any) -> TuningResult:
    """Search for the best score mode and NMS, and measure the search on held-out images.

    Args:
        annotations: As in `diagnose`.
        predictions: From before NMS.
        options: How to read them, as in `diagnose`; `crop_aspect`, the width over the height of
            the model's input, for poses without `crop_area`; and `progress`, to show a bar.
    """
    from tqdm import tqdm

    reading, search = split_options(options, Reading, Search)
    inputs = read_inputs(annotations, [predictions], reading).usable()
    poses = inputs.submissions[0].poses
    findings = [finding for finding in inputs.findings if finding.code != 'before-nms']
    if poses.box_score is None:
        message = (
            'The results have no `bbox_score`, so `score` stands in for it, and the lines below '
            'hold only if it is the box score. The metric saves a complete file in `report_dir`.'
        )
        findings.append(Finding('warning', 'box-score-missing', message))
    bar = partial(
        tqdm, desc='Tuning', unit='setting', ncols=80, mininterval=1, disable=not search.progress
    )
    found = tuning.tune(inputs.truth, poses, search.crop_aspect, bar)
    if reading.sigmas is not None:
        found = replace(found, config={**found.config, 'sigmas': found.sigmas.tolist()})
    return TuningResult(found, findings)
