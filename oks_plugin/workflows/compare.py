"""`compare`: which differences between models are more than noise."""

from __future__ import annotations

from pathlib import Path
from statistics import fmean
from typing import TYPE_CHECKING, Any, Mapping, Sequence

from ..diagnosis.comparison import ModelRuns, compare_in_detail, differences_from_first
from ..diagnosis.options import Association, ErrorDefinitions, Rule, SwapScale
from ..formats.files import FilePath, is_path
from ..formats.input_options import FormatName, InputOptions
from ..formats.reports import is_report_dir
from ..formats.writing import write_file
from ..metrics.evaluation import evaluate
from ..model.findings import InputError, refuse_errors
from ..model.options import Names, checked, refuse_unused, refuses_unknown_options
from ..model.protocol import IouType
from ..postprocess.choice import Postprocessing
from ..postprocess.scoring import ScoreMode
from ..render.comparison import comparison_document, comparison_export, summarise_comparison
from ..render.exports import exporter_for
from ..render.layout import Summary
from ..results.comparison import Comparison
from .argument_types import (
    AnnotationSource,
    KeypointGroups,
    ModelSources,
    NMSChoice,
    SigmaValues,
)
from .diagnose import evaluate_and_diagnose
from .explain import with_faults
from .history import HistoryResult, history
from .inputs import Inputs, read_inputs
from .result import Result, data_frame, photo_folder

if TYPE_CHECKING:
    import pandas


class ComparisonResult(Result):
    """Models on the same annotations, each against the first.

    Attributes:
        metrics: Each model's, by its name. Those of several runs are their mean.
        findings: Warnings and notes about the inputs.
    """

    def __init__(self, comparison: Comparison, inputs: dict[str, Any]) -> None:
        self._inputs = inputs
        self._comparison, self.findings = comparison, comparison.findings
        self.metrics = {model.name: model.metrics for model in comparison.models}

    def to_dict(self) -> dict[str, Any]:
        return comparison_document(self._comparison, self._inputs)

    def to_pandas(self) -> pandas.DataFrame:
        """A row for each model, with the columns of the CSV table: in points, from 0 to 100."""
        return data_frame(comparison_export(self._comparison).columns)

    def write_table(self, path: FilePath) -> None:
        """Write a row for each model, as LaTeX (.tex), Markdown (.md) or CSV (.csv)."""
        write_file(path, exporter_for(path)(comparison_export(self._comparison)))

    def write_html(self, path: FilePath, images: FilePath | None = None) -> None:
        """Write a page that opens offline, and embeds photos if their folder `images` is given."""
        from ..render.pages import comparison_page  # Jinja and Pillow are slow to import.

        write_file(path, comparison_page(self._comparison, photo_folder(images), path))

    def _summary(self) -> Summary:
        return summarise_comparison(self._comparison)


@refuses_unknown_options
def compare(
    annotations: AnnotationSource,
    predictions: ModelSources = (),
    *,
    names: Sequence[str] | None = None,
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

    Args:
        annotations: As in `diagnose`. Or alone, with no option, the `report_dir` of a training run.
        predictions: A list with those of each model, or a mapping from names to them. Under one
            name, a list stands for several training runs.
        names: One for each of a list. Those that share a name are runs of one model.
        metainfo: As in `diagnose`.
        sigmas: As in `diagnose`.
        iou_type: As in `diagnose`.
        use_area: As in `diagnose`.
        max_dets: As in `diagnose`.
        groups: As in `diagnose`.
        resample_by: As in `diagnose`.
        category: As in `diagnose`.
        split: As in `diagnose`.
        format: As in `diagnose`.
        prediction_format: As in `diagnose`.
        prediction_metainfo: As in `diagnose`.
        nms: As in `diagnose`.
        score_mode: As in `diagnose`.
        crop_aspect: As in `diagnose`.
        rule: As in `diagnose`.
        association: As in `diagnose`.
        swap_scale: As in `diagnose`.
        ks_limits: As in `diagnose`.
        oracle_nms: As in `diagnose`.

    Returns:
        Each model's metrics and its differences from the first, or those of each validation.

    Example:
        >>> print(compare('val.json', dict(plain='predictions.json', soft='soft.json')))
    """
    options = InputOptions.from_arguments(locals())
    definitions = ErrorDefinitions.from_arguments(locals())
    postprocessing = Postprocessing.from_arguments(locals())
    named = named_sources(predictions, names)
    last: Any = named[-1][1] if named else annotations
    if len(named) < 2 and is_path(last) and is_report_dir(Path(last)):
        refuse_unused(
            [*options.changed(), *definitions.changed(), *postprocessing.changed()],
            'As the reports of a training run are measured already',
        )
        return history(last)
    if len(dict(named)) < 2:
        raise InputError(
            'There is nothing to compare. Give the predictions of two or more models under '
            'different names, or the `report_dir` of a training run.'
        )
    inputs = read_inputs(annotations, [source for _, source in named], options, postprocessing)
    inputs = with_faults(inputs)
    findings = inputs.findings_by('AB' if len(named) == 2 else [name for name, _ in named])
    refuse_errors(findings)

    runs = [evaluate_and_diagnose(inputs.truth, each, definitions) for each in inputs.predictions]
    models = []
    for model in dict(named):
        members = [i for i, (name, _) in enumerate(named) if name == model]
        own = [runs[i] for i in members]
        diagnoses = [run.diagnosis for run in own]
        training_ap = _mean_ap(inputs.training, members) if inputs.training else None
        models.append(ModelRuns(model, diagnoses, [run.metrics for run in own], training_ap))
    details = compare_in_detail(models[0].runs[0], models[1].runs[0]) if len(runs) == 2 else None
    photos = inputs.truth.file.photos
    return ComparisonResult(
        Comparison(models, differences_from_first(models), details, findings, photos),
        inputs.document,
    )


def _mean_ap(inputs: Inputs, members: Sequence[int]) -> float:
    return fmean(evaluate(inputs.truth, inputs.predictions[i].poses).baseline.ap for i in members)


def named_sources(predictions: Any, names: Sequence[str] | None = None) -> list[tuple[str, Any]]:
    if isinstance(predictions, Mapping):
        if names is not None:
            raise InputError('Give `names` or a mapping from names to predictions, and not both.')
        return [(str(name), run) for name, runs in predictions.items() for run in _several(runs)]
    sources = (
        [] if isinstance(predictions, (list, tuple)) and not predictions else _several(predictions)
    )
    if names is None:
        return list(zip(_default_names(sources), sources))
    given = checked('names', names, Names)
    if isinstance(given, str) or len(given) != len(sources):
        raise InputError(
            f'`names` must have one name for each of the {len(sources)} predictions, not {names!r}.'
        )
    return list(zip(given, sources))


def _several(given: Any) -> list[Any]:
    """Parsed results are a list too, but of records."""
    is_several = isinstance(given, (list, tuple)) and given and not isinstance(given[0], Mapping)
    return list(given) if is_several else [given]


def _default_names(sources: Sequence[Any]) -> list[str]:
    """The files' stems, or the folders that tell them apart, or else letters."""
    if all(map(is_path, sources)):
        paths = [Path(source).absolute() for source in sources]
        for name in (
            lambda p: p.stem,
            lambda p: p.parent.name,
            lambda p: f'{p.parent.name}/{p.name}',
        ):
            if len(set(map(name, paths))) == len(paths):
                return list(map(name, paths))
    return [chr(ord('A') + i % 26) * (1 + i // 26) for i in range(len(sources))]
