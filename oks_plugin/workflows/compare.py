"""`compare`: which differences between models are more than noise."""

from __future__ import annotations

from pathlib import Path
from typing import Any, Mapping, Sequence

from ..diagnosis.comparison import Model, details_of, differences_from_first
from ..diagnosis.oks import OKSDiagnosis
from ..diagnosis.options import Rules
from ..formats.files import FilePath, is_path
from ..formats.reading import Reading
from ..formats.reports import is_report_dir
from ..formats.writing import write_file
from ..model.findings import InputError, refuse_errors
from ..model.options import Names, checked, split_options
from ..postprocess.choice import Postprocessing
from ..render.comparison import comparison_document, comparison_export, summarise_comparison
from ..render.exports import exporter_for
from ..render.layout import Summary
from ..results.comparison import Comparison
from .diagnose import run_of
from .history import HistoryResult, history
from .inputs import read_inputs
from .result import Result, photos_in


class ComparisonResult(Result):
    """`metrics` has each model's by its name. Those of several runs are their mean."""

    def __init__(self, comparison: Comparison) -> None:
        self._comparison, self.findings = comparison, comparison.findings
        self.metrics = {model.name: model.metrics for model in comparison.models}

    def to_dict(self) -> dict[str, Any]:
        return comparison_document(self._comparison)

    def write_table(self, path: FilePath) -> None:
        """Write a row for each model, as LaTeX (.tex), Markdown (.md) or CSV (.csv)."""
        write_file(path, exporter_for(path)(comparison_export(self._comparison)))

    def write_html(self, path: FilePath, images: FilePath | None = None) -> None:
        from ..render.pages import comparison_page  # Jinja and Pillow are slow to import.

        photos = photos_in(images, self._comparison.photos)
        write_file(path, comparison_page(self._comparison, photos, path))

    def _summary(self) -> Summary:
        return summarise_comparison(self._comparison)


def compare(
    annotations: Any, predictions: Any = (), *, names: Sequence[str] | None = None, **options: Any
) -> ComparisonResult | HistoryResult:
    """Compare each model with the first, or the validations of one training run with each other.

    Args:
        annotations: As in `diagnose`. Or alone, the `report_dir` of a training run.
        predictions: A list with those of each model, or a mapping from names to them. Under one
            name, a list stands for several training runs.
        names: One for each of a list. Those that share a name are runs of one model.
        options: Those of `diagnose`.
    """
    reading, rules, postprocessing = split_options(options, Reading, Rules, Postprocessing)
    named = named_sources(predictions, names)
    last = named[-1][1] if named else annotations
    if len(named) < 2 and is_path(last) and is_report_dir(Path(last)):
        return history(last)
    if len(dict(named)) < 2:
        raise InputError(
            'There is nothing to compare. Give the predictions of two or more models under '
            'different names, or the `report_dir` of a training run.'
        )
    inputs = read_inputs(
        annotations, [source for _, source in named], reading, postprocessing.recipe()
    )
    findings = inputs.findings_by('AB' if len(named) == 2 else [name for name, _ in named])
    refuse_errors(findings)

    runs = [run_of(inputs.truth, submission, rules) for submission in inputs.submissions]
    models = []
    for model in dict(named):
        own = [run for (name, _), run in zip(named, runs) if name == model]
        diagnoses = [run.diagnosis for run in own if isinstance(run.diagnosis, OKSDiagnosis)]
        models.append(Model(model, diagnoses, [run.metrics for run in own]))
    details = details_of(models[0].runs[0], models[1].runs[0]) if len(runs) == 2 else None
    photos = inputs.truth.file.photos
    return ComparisonResult(
        Comparison(models, differences_from_first(models), details, findings, photos)
    )


def named_sources(predictions: Any, names: Sequence[str] | None = None) -> list[tuple[str, Any]]:
    if isinstance(predictions, Mapping):
        if names is not None:
            raise InputError('Give `names` or a mapping from names to predictions, and not both.')
        return [(str(name), run) for name, runs in predictions.items() for run in _several(runs)]
    sources = (
        [] if isinstance(predictions, (list, tuple)) and not predictions else _several(predictions)
    )
    if names is None:
        return list(zip(_names_of(sources), sources))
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


def _names_of(sources: Sequence[Any]) -> list[str]:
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
