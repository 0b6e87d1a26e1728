"""`tune`: the best score mode and NMS for a model."""

from __future__ import annotations

import os
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, Sequence

from ..formats.files import FilePath
from ..formats.input_options import FormatName, InputOptions
from ..inputs.argument_types import AnnotationSource, PredictionSource, SigmaValues
from ..inputs.poses import PreparedPredictions
from ..inputs.sequence import WITHOUT_NMS, Inputs, read_inputs
from ..metrics.evaluation import evaluate
from ..postprocess import tuning
from ..postprocess.recipe import Recipe
from ..postprocess.settings import NMSSettings
from ..postprocess.tuning import Tuning
from ..render.commands import postprocess_line
from ..render.layout import (
    Paragraph,
    Summary,
    interval_scope,
    percent,
    percent_range,
    remarks_in,
    signed_percent,
    warnings_in,
)
from ..render.result import Result, document, job, resampling_document
from ..structures.findings import Finding
from ..structures.options import Flag, Options, Positive
from ..structures.protocol import IouType
from ..structures.sources import GroundTruth
from ..structures.units import FEWEST_IMAGES
from .faults import with_faults

_EVALUATORS = ('val_evaluator', 'test_evaluator')


@dataclass(frozen=True)
class TuneOptions(Options):
    crop_aspect: Positive = 0.75
    progress: Flag = False


class TuningResult(Result):
    """The best settings for scoring and NMS. It can stand wherever the JSON of `tune` can.

    Attributes:
        config: The metric's arguments. Unless the gain is beyond noise, they are the baseline's.
        baseline_ap: The AP of the run that saved the poses, or else of the file with or without
            MMPose's NMS.
        held_out_ap: The AP of the search, on images that it did not see.
        findings: Warnings and notes about the inputs.
    """

    def __init__(
        self, found: tuning.Tuning, findings: Sequence[Finding], inputs: Inputs, baseline: str
    ) -> None:
        self._inputs, self._baseline = inputs.document, baseline
        self._found, self.findings, self.config = found, findings, found.config
        self.baseline_ap, self.held_out_ap = found.baseline_ap, found.held_out_ap
        self._is_for_mmpose = inputs.predictions[0].origin.may_be_mmposes
        self._saved_as: str | None = None

    def write_json(self, path: FilePath) -> None:
        """Write `to_dict()`. From then on, the printed config lines name that file."""
        super().write_json(path)
        self._saved_as = os.fspath(path)

    def to_dict(self) -> dict[str, Any]:
        content = dict(vars(self._found))
        resampling = resampling_document(content.pop('units'))
        return document(
            **content,
            beats_baseline=self._found.beats_baseline,
            resampling=resampling,
            inputs=self._inputs,
            findings=self.findings,
        )

    def _summary(self) -> Summary:
        return [
            [*warnings_in(self.findings), *remarks_in(self.findings)],
            *summarise_tuning(self._found, self._baseline),
            *self._how_to_apply(),
        ]

    def _how_to_apply(self) -> Summary:
        if not self._found.beats_baseline:
            return []
        if not self._is_for_mmpose:
            first = '' if self._saved_as else 'save this result as JSON, and '
            line = postprocess_line(self._saved_as or 'tune.json')
            return [[Paragraph(f'To apply them, {first}run `{line}`.')]]
        config, hint = self.config, 'Save this result as JSON, and these lines name that file.'
        if self._saved_as:
            config, hint = dict(nms=self._saved_as), ''
            config.update({key: self.config[key] for key in ('sigmas',) if key in self.config})
        evaluator = _as_python({'type': 'oks_plugin.OKSDiagnosisMetric', **config})
        # Each evaluator keeps its other arguments, whether this file sets them or inherits them.
        lines = [f"{name} = {{**globals().get('{name}', {{}}), **tuned}}" for name in _EVALUATORS]
        return [[hint], ['\n'.join([f'tuned = {evaluator}', *lines])]]


@job
def tune(
    annotations: AnnotationSource,
    predictions: PredictionSource,
    *,
    crop_aspect: float = 0.75,
    progress: bool = False,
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
) -> TuningResult:
    """Search for the best score mode and NMS, and measure the search on held-out images.

    Any other argument is as in `diagnose`.

    Args:
        predictions: The poses from before NMS.
        crop_aspect: Width over height of the model's input, for poses without `crop_area`.
        progress: Whether to show a bar.

    Returns:
        The settings, as arguments of the metric, and their gain on held-out images.

    Example:
        >>> tune('val.json', 'predictions.json').write_json('tune.json')
    """
    from tqdm import tqdm

    options = InputOptions.from_arguments(locals())
    tune_options = TuneOptions.from_arguments(locals())
    inputs = with_faults(read_inputs(annotations, [predictions], options, WITHOUT_NMS).usable())
    inputs.require_scores()
    poses = inputs.predictions[0].poses
    findings = inputs.findings
    if poses.box_score is None:
        message = (
            'The results have no `bbox_score`, so `score` stands in for it, and the lines below '
            'hold only if it is the box score. The metric saves a complete file in `report_dir`.'
        )
        findings.append(Finding('warning', 'box-score-missing', message))
    bar = partial(
        tqdm,
        desc='Tuning',
        unit='setting',
        ncols=80,
        mininterval=1,
        disable=not tune_options.progress,
    )
    baseline = _baseline_config(inputs.predictions[0], inputs.truth, tune_options.crop_aspect)
    found = tuning.tune(inputs.truth, poses, baseline, bar)
    if options.sigmas is not None:
        found = replace(found, config={**found.config, 'sigmas': found.sigmas.tolist()})
    return TuningResult(found, findings, inputs, _name_of(baseline, inputs))


def _name_of(baseline: dict[str, Any], inputs: Inputs) -> str:
    if inputs.predictions[0].run is not None:
        return 'the run that saved the poses'
    return (
        "the file's scores under MMPose's NMS"
        if 'preset' in baseline['nms']
        else 'the file as it is'
    )


def _baseline_config(
    prepared: PreparedPredictions, truth: GroundTruth, crop_aspect: float
) -> dict[str, Any]:
    """Give the metric's arguments that the poses have without tuning.

    Those are their run's. A file that may be MMPose's and from before NMS gets its NMS, unless
    that loses AP. Any other file stays as it is.
    """
    run, poses = prepared.run, prepared.poses
    if run is None:
        usual = dict(type='OKSNMS', preset='mmpose', crop_aspect=crop_aspect)
        kept = Recipe(nms=NMSSettings.parse(usual)).suppress(poses, truth.skeleton.sigmas)
        without, with_nms = (evaluate(truth, each).baseline.ap for each in (poses, kept))
        is_awaited = prepared.origin.may_be_mmposes and with_nms >= without
        return dict(nms=usual if is_awaited else dict(type='OKSNMS', threshold=1))
    # No OKS is above 1, so that threshold stands for a run without NMS.
    nms: dict[str, Any] = dict(type='OKSNMS', **(run.nms or dict(threshold=1)))
    if nms.get('area_ratio') == 'dataset':
        nms['area_ratio'] = truth.annotations.area_per_box
    return dict(score_mode=run.score_mode, keypoint_score_thr=run.keypoint_score_thr, nms=nms)


def summarise_tuning(tuning: Tuning, baseline: str) -> Summary:
    change = signed_percent(tuning.held_out_ap - tuning.baseline_ap)
    if tuning.gain_interval is not None:
        change += f', 95% interval {percent_range(*tuning.gain_interval, "+.1f")}'
    figures = (
        f'AP of {baseline + ":":<38} {percent(tuning.baseline_ap, ".2f")}\n'
        f'AP of tuned settings on held-out images:     {percent(tuning.held_out_ap, ".2f")}'
        f'  ({change})'
    )
    method = Paragraph(
        f'Each of {tuning.folds} folds was tuned on the others'
        f'{interval_scope(tuning.units) or ", by image"}.'
    )
    if not tuning.beats_baseline:
        return [[figures, method], [Paragraph(f'{_why_not(tuning)} Keep your settings.')]]
    advice = (
        f'The settings, tuned on all images, give AP {percent(tuning.all_images_ap, ".2f")} on '
        'them. On new data of the same kind, expect the held-out gain.'
    )
    return [[figures, method], [Paragraph(advice)]]


def _why_not(tuning: Tuning) -> str:
    if tuning.held_out_ap <= tuning.baseline_ap:
        return 'Nothing beats the default on held-out images.'
    if tuning.gain_interval is None:
        return f'There are too few labelled images (under {FEWEST_IMAGES}) to tell gain from noise.'
    return 'The gain is within noise: nothing clearly beats the default.'


def _as_python(value: Any, indent: str = '') -> str:
    inner = indent + '    '
    if isinstance(value, list) and isinstance(value[0], list):
        rows = ''.join(f'{inner}{row},\n' for row in value)
        return f'[\n{rows}{indent}]'
    if not isinstance(value, dict):
        return repr(value)
    items = ''.join(f'{inner}{key}={_as_python(item, inner)},\n' for key, item in value.items())
    return f'dict(\n{items}{indent})'
