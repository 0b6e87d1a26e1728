"""Pages in one file each. Autoescaping keeps whatever comes from users' files as text."""

from __future__ import annotations

from base64 import b64encode
from pathlib import Path
from typing import Any, Mapping

from jinja2 import Environment, PackageLoader, StrictUndefined
from matplotlib import style
from matplotlib.figure import Figure

from ... import __version__
from ...diagnosis.base import Diagnosis
from ...diagnosis.causes import CAUSES
from ...diagnosis.gains import Gains
from ...formats.files import FilePath
from ...metrics.matching import AT_75, THRESHOLDS
from ...results import tables as numbers
from ...results.audit import Audit
from ...results.comparison import Comparison, History
from ...results.report_content import ReportContent
from .. import audit as audited
from .. import comparison as compared
from .. import history as trained
from .. import pixels, plots, sentences, tables
from ..explanations import MOST_SHOWN, explanations_of, label_of, other_findings
from ..layout import is_on_top, percent, signed_percent
from ..log import LONG_SKELETON
from ..palette import COLOURS
from . import cases, histograms, links
from .links import LinkedTable
from .packing import pack
from .photos import Photos


@style.context('default')
def report_page(content: ReportContent, images: Path | None, page: FilePath) -> str:
    photos = Photos.choose(content.photos, images)
    diagnosis = content.diagnosis
    is_long = len(diagnosis.skeleton) > LONG_SKELETON
    has_pies = not is_long and diagnosis.classes.counts.any()
    return _render(
        'diagnosis.html',
        title=sentences.title(diagnosis),
        headline=pixels.headline(content) or sentences.headline(content),
        score=sentences.headline(content) if content.pixel_errors else '',
        left_out=pixels.left_out(content),
        findings=other_findings(content),
        facts=sentences.facts(content),
        data=pack(cases.of_diagnosis(diagnosis), photos, page),
        measure=diagnosis.measure,
        verdict=sentences.verdict(content),
        explanations=[(label_of(each), each) for each in explanations_of(content)],
        most_shown=MOST_SHOWN,
        loses_points=bool(diagnosis.verdict),
        lost_at=sentences.lost_at(diagnosis),
        budget=[
            dict(
                row,
                meaning=diagnosis.meaning(row['cause']),
                unit=CAUSES[row['cause']].counted_in,
            )
            for row in tables.as_rows(numbers.budget_columns(diagnosis))
        ],
        official=LinkedTable(tables.official_table(content)),
        groups=links.groups(diagnosis),
        keypoints=links.keypoints(diagnosis),
        is_long=is_long,
        pies=has_pies and plots.as_svg(plots.skeleton_errors(diagnosis)),
        slices=links.slices(content),
        oks=_of_ap(diagnosis, diagnosis.gains) if diagnosis.gains else None,
    )


def comparison_page(comparison: Comparison, images: Path | None, page: FilePath) -> str:
    photos = Photos.choose(comparison.photos, images)
    names = [model.name for model in comparison.models]
    details = comparison.details
    saved = [
        {cause: -each[f'loss_{cause}'].delta for cause in CAUSES} for each in comparison.differences
    ]
    return _render(
        'comparison.html',
        title='Comparison',
        headline=f'{", ".join(names[1:])} against {names[0]}',
        findings=comparison.findings,
        facts={},
        data=pack(cases.of_comparison(comparison), photos, page),
        names=names,
        verdicts=compared.verdicts(comparison, names),
        models=LinkedTable(compared.model_table(comparison, range(len(names)), names)),
        note=compared.note(comparison),
        keypoint_note=compared.KEYPOINT_NOTE,
        saved=saved,
        largest=max(abs(change) for each in saved for change in each.values()),
        keypoints=LinkedTable(compared.keypoint_difference_table(comparison)),
        details=details and LinkedTable(compared.overall_table(details)),
    )


def audit_page(audit: Audit, images: Path | None, page: FilePath) -> str:
    photos = Photos.choose(audit.truth.file.photos, images)
    return _render(
        'audit.html',
        title='Audit of the labels',
        headline=audited.headline(audit),
        findings=audit.findings,
        facts=dict(
            Data=sentences.contents(audit.truth.annotations, audit.truth.file.conventions),
            Models=', '.join(audit.models),
        ),
        data=pack(cases.of_audit(audit), photos, page),
        caveat=audited.CAVEAT,
        score_meaning=audited.SCORE_MEANING,
        unlabelled=len(audit.unlabelled),
    )


@style.context('default')
def history_page(history: History) -> str:
    return _render(
        'history.html',
        title='Training',
        headline=f'{history.measure} lost to each cause, by {history.unit}',
        findings=(),
        facts={},
        data=None,
        trend=trained.trend(history),
        chart=history.causes and plots.as_svg(plots.losses_over_training(history)),
        losses=LinkedTable(trained.history_table(history)),
    )


def _of_ap(diagnosis: Diagnosis, gains: Gains) -> dict[str, Any]:
    curves = {
        f'{t:.2f}': plots.precision_recall(gains, i)
        for i, t in enumerate(THRESHOLDS)
        if len(diagnosis.predictions)
    }
    return dict(
        limits=diagnosis.settings['ks_limits'],
        gains=links.paper_gains(gains),
        curves=_svgs(curves),
        first_curve=f'{THRESHOLDS[AT_75]:.2f}',
        scores=_svgs(histograms.score_figures(gains)),
        false_positives=_svgs(histograms.false_positive_figures(gains)),
        false_negatives=_svgs(histograms.false_negative_figures(gains)),
    )


def _svgs(figures: Mapping[str, Figure]) -> dict[str, str]:
    return {caption: plots.as_svg(figure) for caption, figure in figures.items()}


def _render(template: str, **variables: Any) -> str:
    environment = Environment(
        loader=PackageLoader(__name__),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.policies['json.dumps_kwargs'] = dict(separators=(',', ':'))
    # An import map lets the scripts be modules in files of their own, with no build step.
    modules = {
        path.stem: f'data:text/javascript;base64,{b64encode(path.read_bytes()).decode()}'
        for path in sorted(Path(__file__).with_name('scripts').glob('*.js'))
    }
    environment.tests.update(on_top=is_on_top)
    environment.globals.update(
        version=__version__,
        colours=COLOURS,
        link=links.link,
        percent=percent,
        signed_percent=signed_percent,
        modules=modules,
    )
    return environment.get_template(template).render(variables)
