"""`compare`: which differences between models are more than noise."""

from __future__ import annotations

from pathlib import Path
from statistics import fmean
from typing import TYPE_CHECKING, Any, Mapping, Optional, Sequence, Union

from ...diagnosis.definitions import Association, ErrorDefinitions, Rule, SwapScale
from ...diagnosis.oks import OKSDiagnosis
from ...evaluator.measures import measure_ap, measure_pck_by_boxes
from ...formats.files import FilePath, is_path
from ...formats.input_options import FormatName, InputOptions
from ...formats.matrices import is_matrix
from ...formats.reports import is_report_dir, latest_report
from ...formats.writing import write_file
from ...inputs.argument_types import (
    AnnotationSource,
    KeypointGroups,
    ModelSources,
    NMSChoice,
    SigmaValues,
)
from ...inputs.sequence import IfNoSigmas, Inputs, read_inputs
from ...metrics.evaluation import evaluate
from ...postprocess.choice import Postprocessing
from ...postprocess.scoring import ScoreMode
from ...render.exports import exporter_for
from ...render.layout import Summary
from ...render.result import PlottedResult, data_frame, job, photo_folder
from ...report import Report
from ...structures.file_names import base_name
from ...structures.findings import InputError, refuse_errors
from ...structures.options import Names, checked, refuse_unused
from ...structures.protocol import IouType
from ..faults import with_faults
from ..names import is_given, named_sources, several
from . import runs
from .differences import Comparison, ModelRuns, compare_in_detail, differences_from_first
from .history import HistoryResult, read_history
from .paper_table import comparison_export
from .text import comparison_document, summarise_comparison

if TYPE_CHECKING:
    import pandas
    from matplotlib.figure import Figure
    from numpy.typing import ArrayLike

Reports = Union[Report, Sequence[Report], Mapping[str, Union[Report, Sequence[Report]]]]


class ComparisonResult(PlottedResult):
    """Models on the same annotations, each against the first.

    Attributes:
        metrics: Each model's, by its name. Those of several runs are their mean.
        best: The name of the one with the highest score.
        tied_with_best: The models that are within noise of the best.
        findings: Warnings and notes about the inputs.
    """

    def __init__(self, comparison: Comparison, inputs: dict[str, Any]) -> None:
        self._inputs = inputs
        self._comparison, self.findings = comparison, comparison.findings
        self.metrics = {model.name: model.metrics for model in comparison.models}
        self.best, *self.tied_with_best = (model.name for model in comparison.leaders)

    def to_dict(self) -> dict[str, Any]:
        return comparison_document(self._comparison, self._inputs)

    def to_pandas(self) -> pandas.DataFrame:
        """A row for each model, with the columns of the CSV table: in points, from 0 to 100."""
        return data_frame(comparison_export(self._comparison).columns)

    def write_table(self, path: FilePath, columns: Sequence[str] | None = None) -> None:
        """Write a row for each model as .tex, .md or .csv. `columns` are such as 'AP50'."""
        chosen = checked('columns', columns, Optional[Names])
        export = comparison_export(
            self._comparison, [chosen] if isinstance(chosen, str) else chosen
        )
        write_file(self._output(path), exporter_for(path)(export))

    def write_html(self, path: FilePath, images: FilePath | None = None) -> None:
        """Write a page that opens offline, and embeds photos if their folder `images` is given."""
        from .page import comparison_page  # Jinja and Pillow are slow to import.

        write_file(
            self._output(path), comparison_page(self._comparison, photo_folder(images), path)
        )

    def _summary(self) -> Summary:
        return summarise_comparison(self._comparison)

    def _figure(self) -> Figure:
        from ...render import figures  # Matplotlib is slow to import.

        by_model = {model.name: model.budget for model in self._comparison.models}
        return figures.budgets(self._comparison.measure, by_model)


@job
def compare(
    annotations: AnnotationSource | ArrayLike | Reports,
    predictions: ModelSources | Mapping[str, ArrayLike] | Reports = (),
    *,
    names: Sequence[str] | None = None,
    threshold: float | None = None,
    scale: ArrayLike | FilePath | None = None,
    keypoint_names: Sequence[str] | None = None,
    metainfo: FilePath | None = None,
    sigmas: SigmaValues | None = None,
    iou_type: IouType | None = None,
    use_area: bool | None = None,
    max_dets: int | None = None,
    groups: KeypointGroups | None = None,
    resample_by: str = 'auto',
    category: str | int | None = None,
    split: FilePath | None = None,
    format: FormatName | None = None,
    prediction_format: FormatName | None = None,
    prediction_metainfo: FilePath | None = None,
    nms: NMSChoice | None = None,
    score_mode: ScoreMode | None = None,
    crop_aspect: float | None = None,
    rule: Rule = 'paper',
    association: Association = 'greedy',
    swap_scale: SwapScale = 'target',
    ks_limits: tuple[float, float] = (0.5, 0.85),
    oracle_nms: bool = True,
) -> ComparisonResult | HistoryResult:
    """Compare each model with the first, or the validations of one training run with each other.

    Any other argument is as in `diagnose`.

    Args:
        annotations: As in `diagnose`; or for PCK an (N, K, 2) array, a .npy or MPII's .mat. Or
            alone: several `Report`s, the folders of several runs under PCK, or of one training run.
        predictions: A list with those of each model, or a mapping from names to them. Under one
            name, a list stands for several training runs.
        names: A name for each model of a list. Runs of one model share a name.
        threshold: Compare by PCK, within this share of the scale. For MPII's file it is 0.5.
        scale: With labels in an array, (N,) pixels, one number or a .npy. Else it is the longer
            side of each label's box.
        keypoint_names: The names of an array's keypoints, which tell left from right.

    Returns:
        Each model's metrics and its differences from the first, or those of each validation.

    Example:
        >>> print(compare('val.json', dict(plain='predictions.json', soft='soft.json')))
    """
    options = InputOptions.from_arguments(locals())
    definitions = ErrorDefinitions.from_arguments(locals())
    postprocessing = Postprocessing.from_arguments(locals())
    radius = runs.RadiusOptions.from_arguments(locals())
    changed = [*options.changed(), *definitions.changed(), *postprocessing.changed()]
    for_pck = [*radius.changed(), *['scale'] * (scale is not None)]

    alone: Any = None if is_given(predictions) else annotations
    if is_path(alone) and is_report_dir(Path(alone)):
        refuse_unused([*changed, *for_pck], 'As reports are measured already')
        return read_history(alone)
    if reports := _reports_among(annotations, predictions):
        refuse_unused([*changed, *for_pck], 'As reports are measured already')
        return _of_reports(_require_several(named_sources(reports, names)))
    named = _require_several(named_sources(predictions, names))
    if is_matrix(annotations):
        refuse_unused(set(changed) - {'resample_by'}, 'With labels in an array')
        sources = [source for _, source in named]
        return _result(named, runs.of_arrays(annotations, sources, scale, radius, resample_by))
    refuse_unused(set(for_pck) - {'threshold'}, 'With labels that are not an array')
    if radius.threshold:
        return _of_files_by_pck(annotations, named, options, postprocessing, radius.threshold)
    return _of_files_by_ap(annotations, named, options, postprocessing, definitions)


def _of_files_by_ap(
    annotations: Any,
    named: Sequence[tuple[str, Any]],
    options: InputOptions,
    postprocessing: Postprocessing,
    definitions: ErrorDefinitions,
) -> ComparisonResult:
    inputs = _read(annotations, named, options, postprocessing, 'refuse')
    inputs.require_scores()
    contents = (measure_ap(inputs.truth, each, definitions) for each in inputs.predictions)
    return _result(named, list(map(runs.Measured.of, contents)), inputs)


def _of_files_by_pck(
    annotations: Any,
    named: Sequence[tuple[str, Any]],
    options: InputOptions,
    postprocessing: Postprocessing,
    threshold: float,
) -> ComparisonResult:
    inputs = _read(annotations, named, options, postprocessing, 'accept')
    contents = (measure_pck_by_boxes(inputs.truth, each, threshold) for each in inputs.predictions)
    return _result(named, list(map(runs.Measured.of, contents)), inputs)


def _read(
    annotations: Any,
    named: Sequence[tuple[str, Any]],
    options: InputOptions,
    postprocessing: Postprocessing,
    if_no_sigmas: IfNoSigmas,
) -> Inputs:
    sources = [source for _, source in named]
    inputs = with_faults(read_inputs(annotations, sources, options, postprocessing, if_no_sigmas))
    refuse_errors(inputs.findings_by(_names(named)))
    return inputs


def _reports_among(annotations: Any, predictions: Any) -> Any:
    """Return the reports, or the folders of runs, if those stand for labels and predictions."""

    def is_report(source: Any) -> bool:
        return isinstance(source, Report) or (is_path(source) and bool(latest_report(Path(source))))

    if not is_given(predictions):
        members = list(annotations.values()) if isinstance(annotations, Mapping) else annotations
        is_list = isinstance(members, (list, tuple)) and len(members)
        return annotations if is_list and is_report(several(members[0])[0]) else None
    later = [source for _, source in named_sources(predictions)]
    if is_report(annotations):
        return [annotations, *later]
    return predictions if any(isinstance(each, Report) for each in later) else None


def _of_reports(named: Sequence[tuple[str, Any]]) -> ComparisonResult:
    sources = [source for _, source in named]
    if not all(isinstance(each, Report) for each in sources):
        return _of_folders(named)
    contents = [each._content for each in sources]
    return _result(named, runs.of_reports(contents), photos=contents[0].photos)


def _of_folders(named: Sequence[tuple[str, Any]]) -> ComparisonResult:
    folders = [latest_report(Path(each)) if is_path(each) else None for _, each in named]
    if not all(folders):
        raise InputError(
            'Reports are compared with reports, and the folders of runs with such folders. For '
            'anything else, give the labels first and then the predictions.'
        )
    return _result(named, runs.of_folders(list(filter(None, folders))))


def _require_several(named: list[tuple[str, Any]]) -> list[tuple[str, Any]]:
    if len(dict(named)) < 2:
        raise InputError(
            'There is nothing to compare. Give the predictions of two or more models under '
            'different names, or the `report_dir` of a training run alone, without labels.'
        )
    return named


def _names(named: Sequence[tuple[str, Any]]) -> Sequence[str]:
    return [name for name, _ in named]


def _result(
    named: Sequence[tuple[str, Any]],
    measured: Sequence[runs.Measured],
    inputs: Inputs | None = None,
    photos: Path | None = None,
) -> ComparisonResult:
    """`inputs` are those that were read for it, if they have labels of any ordinary format."""
    models, key = [], measured[0].key
    for name in dict(named):
        members = [i for i, (own, _) in enumerate(named) if own == name]
        training = inputs.training if inputs and key == 'AP' else None
        own_runs, _, figures, *_ = zip(*(measured[i] for i in members))
        models.append(
            ModelRuns(
                name, own_runs, figures, _mean_ap(training, members) if training else None, key
            )
        )
    a, b, *more = (each.run for each in measured)
    details = None
    if isinstance(a, OKSDiagnosis) and isinstance(b, OKSDiagnosis) and not more:
        details = compare_in_detail(a, b)

    if inputs:
        findings, read = inputs.findings_by(_names(named)), inputs.document
        photos = inputs.truth.file.photos
    else:
        shared = [f for f in measured[0].findings if all(f in each.findings for each in measured)]
        own = zip(_names(named), measured)
        findings = shared + [
            f.about(n) for n, each in own for f in each.findings if f not in shared
        ]
        read = dict(
            annotations=None, predictions=[base_name(s) if is_path(s) else None for _, s in named]
        )
    comparison = Comparison(
        models, differences_from_first(models), details, findings, photos, measured[0].rule
    )
    return ComparisonResult(comparison, read)


def _mean_ap(inputs: Inputs, members: Sequence[int]) -> float:
    return fmean(evaluate(inputs.truth, inputs.predictions[i].poses).baseline.ap for i in members)
