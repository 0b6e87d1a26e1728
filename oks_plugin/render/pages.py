"""Self-contained HTML pages. Autoescaping keeps whatever comes from users' files as text."""

from __future__ import annotations

from typing import Any, Mapping, Sequence

from jinja2 import Environment, PackageLoader, StrictUndefined
from matplotlib import style
from matplotlib.figure import Figure

from ..diagnosis.comparison import Comparison
from ..metrics.evaluation import Evaluation
from ..metrics.matching import AT_75, THRESHOLDS
from ..model.findings import Finding
from ..results.run import Run
from . import comparison as compared
from . import gallery, histograms, pictures, plots, tables
from .palette import COLOURS


@style.context('default')
def run_page(run: Run, photos: pictures.Photos) -> str:
    diagnosis, evaluation = run.diagnosis, run.diagnosis.evaluation
    return _render(
        'diagnosis.html',
        gallery=_gallery(gallery.worst_cases(diagnosis), evaluation, photos),
        headline=tables.headline(run),
        verdict=tables.verdict(diagnosis),
        findings=run.findings,
        facts=tables.facts(run),
        official=tables.official_table(run),
        errors=tables.error_table(diagnosis, with_intervals=True),
        error_note=tables.error_note(diagnosis),
        waterfall=plots.as_svg(plots.waterfall(diagnosis)),
        curves={
            f'{threshold:.2f}': plots.as_svg(plots.precision_recall(diagnosis, i))
            for i, threshold in enumerate(THRESHOLDS)
        },
        first_curve=f'{THRESHOLDS[AT_75]:.2f}',
        skeleton=plots.as_svg(plots.skeleton_errors(diagnosis)),
        keypoints=tables.keypoint_table(diagnosis, range(len(evaluation.skeleton))),
        keypoint_note=tables.KEYPOINT_NOTE,
        groups=tables.group_table(run),
        slices=[
            tables.slice_table(diagnosis, kind)
            for kind in ('size', 'crowding', 'visibility', 'category')
        ],
        scores=_svgs(histograms.score_figures(diagnosis)),
        false_positives=_svgs(histograms.false_positive_figures(diagnosis)),
        false_negatives=_svgs(histograms.false_negative_figures(diagnosis)),
    )


@style.context('default')
def comparison_page(
    comparison: Comparison,
    names: tuple[str, str],
    findings: Sequence[Finding],
    photos: pictures.Photos,
) -> str:
    return _render(
        'comparison.html',
        gallery=_gallery(gallery.changed_cases(comparison), comparison.a.evaluation, photos),
        headline='B against A',
        verdict=compared.verdict(comparison),
        findings=findings,
        facts=dict(zip('AB', names)),
        differences=plots.as_svg(plots.differences(comparison)),
        overall=compared.overall_table(comparison),
        keypoints=compared.keypoint_table(comparison),
        note=compared.NOTE,
        changes=compared.changes(comparison),
    )


def _gallery(
    cases: Mapping[str, list[gallery.Case]], evaluation: Evaluation, photos: pictures.Photos
) -> dict[str, list[pictures.Picture]]:
    paths = pictures.photo_paths(photos, evaluation.annotations.catalogue)
    return {
        kind: [pictures.draw(case, evaluation.skeleton.limbs, paths[case.image]) for case in each]
        for kind, each in cases.items()
    }


def _svgs(figures: Mapping[str, Figure]) -> dict[str, str]:
    return {caption: plots.as_svg(figure) for caption, figure in figures.items()}


def _render(template: str, **content: Any) -> str:
    environment = Environment(
        loader=PackageLoader('oks_plugin.render'),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.globals.update(colours=COLOURS, meanings=tables.MEANINGS, side=pictures.SIDE)
    return environment.get_template(template).render(content)
