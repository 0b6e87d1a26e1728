"""Pages in one file each. Autoescaping keeps whatever comes from users' files as text."""

from __future__ import annotations

from base64 import b64encode
from pathlib import Path
from typing import Any, Mapping

import numpy as np
from jinja2 import Environment, PackageLoader, StrictUndefined
from matplotlib import style
from matplotlib.figure import Figure

from ... import __version__
from ...diagnosis.base import Diagnosis
from ...diagnosis.definitions import CAUSES
from ...diagnosis.paper.gains import Gains
from ...formats.files import FilePath
from ...metrics.matching import AT_75, THRESHOLDS
from ...results import tables as numbers
from ...results.audit import Audit
from ...results.comparison import Comparison, History
from ...results.diff import Diff
from ...results.report_content import ReportContent
from .. import audit as audited
from .. import comparison as compared
from .. import diff as differing
from .. import figures, pixels, plots, sentences, tables
from .. import history as trained
from ..explanations import MOST_SHOWN, other_findings
from ..layout import is_on_top, percent
from ..log import LONG_SKELETON
from ..plots import COLOURS
from . import audit_cases, comparison_cases, diagnosis_cases, diff_cases, histograms, links
from .explanations import explanation_blocks
from .links import LinkedTable
from .packing import pack
from .photos import Photos

_IMAGES_LISTED = 20


@style.context('default')
def report_page(content: ReportContent, images: Path | None, page: FilePath) -> str:
    photos = Photos.choose(content.photos, images)
    diagnosis = content.diagnosis
    is_long = len(diagnosis.skeleton) > LONG_SKELETON
    blocks, groups = explanation_blocks(content)
    has_pies = not is_long and diagnosis.classes.counts.any()
    return _render(
        'diagnosis.html',
        title=sentences.title(diagnosis),
        headline=pixels.headline(content) or sentences.headline(content),
        score=sentences.headline(content) if content.pixel_errors else '',
        left_out=pixels.left_out(content),
        findings=other_findings(content),
        facts=sentences.facts(content),
        data=pack(diagnosis_cases.of_diagnosis(diagnosis, groups), photos, page),
        measure=diagnosis.measure,
        verdict=sentences.verdict(content),
        explanations=blocks,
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
    details, causes = comparison.details, comparison.models[0].budget
    changes: list[dict[str, dict[str, Any]]] = [
        {
            cause: dict(
                change=each[f'loss_{cause}'].delta,
                star='*' * comparison.is_beyond_noise(later - 1, f'loss_{cause}'),
                key=comparison_cases.filter_key(cause, later, comparison),
            )
            for cause in sorted(causes, key=lambda cause: -abs(each[f'loss_{cause}'].delta))
        }
        for later, each in enumerate(comparison.differences, 1)
    ]
    runs, keypoints = comparison.diagnoses, compared.keypoint_difference_table(comparison)
    return _render(
        'comparison.html',
        title='Comparison',
        headline=f'{", ".join(names[1:])} against {names[0]}',
        findings=comparison.findings,
        facts={},
        data=runs and pack(comparison_cases.of_comparison(comparison), photos, page),
        names=names,
        measure=comparison.measure,
        digits=compared.digits(comparison),
        verdicts=compared.verdicts(comparison, names),
        models=LinkedTable(compared.model_table(comparison, range(len(names)), names)),
        note=compared.note(comparison),
        keypoint_note=compared.KEYPOINT_NOTE,
        changes=changes,
        meanings={c: runs[0].meaning(c) if runs else CAUSES[c].meaning for c in causes},
        largest=max(abs(cause['change']) for each in changes for cause in each.values()),
        keypoints=LinkedTable(
            keypoints, {(k, 0): links.link(keypoint=k) for k in range(len(keypoints.rows))}
        ),
        details=details and LinkedTable(compared.overall_table(details)),
    )


def diff_page(diff: Diff, known: Path | None, images: Path | None, page: FilePath) -> str:
    photos = Photos.choose(images or known, images)
    worst, by_keypoint = differing.image_table(diff, _IMAGES_LISTED), differing.keypoint_table(diff)
    place = {name: k for k, name in enumerate(diff.skeleton.names)}
    return _render(
        'diff.html',
        title='Two files of predictions',
        headline=differing.headline(diff),
        findings=diff.findings,
        facts=dict(Poses=differing.contents(diff)),
        data=pack(diff_cases.of_diff(diff, photos.folder), photos, page),
        explanations=differing.explanations(diff),
        images=LinkedTable(
            worst, {(r, 0): links.link(image=row[0]) for r, row in enumerate(worst.rows)}
        ),
        keypoints=LinkedTable(
            by_keypoint,
            {
                (r, 0): links.link(keypoint=place[row[0]])
                for r, row in enumerate(by_keypoint.rows)
                if r
            },
        ),
        most=diff_cases.MOST_OF_A_KIND,
    )


def audit_page(audit: Audit, images: Path | None, page: FilePath) -> str:
    photos = Photos.choose(audit.truth.file.photos, images)
    suspected = audit.suspects.kind[audit.suspects.is_suspect]
    return _render(
        'audit.html',
        title='Audit of the labels',
        headline=audited.headline(audit),
        findings=audit.findings,
        facts=dict(
            Data=sentences.contents(audit.truth.annotations, audit.truth.file.conventions),
            Models=', '.join(audit.models),
        ),
        data=pack(audit_cases.of_audit(audit), photos, page),
        caveat=audited.CAVEAT,
        score_meaning=audited.SCORE_MEANING,
        unlabelled=len(audit.unlabelled),
        kinds=[
            (kind, audit_cases.key_of(kind), meaning, np.sum(suspected == i))
            for i, (kind, meaning) in enumerate(audited.MEANINGS.items())
        ],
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
        chart=history.causes and plots.as_svg(figures.losses_over_training(history, width=7)),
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


def _svgs(by_caption: Mapping[str, Figure]) -> dict[str, str]:
    return {caption: plots.as_svg(figure) for caption, figure in by_caption.items()}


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
        modules=modules,
    )
    return environment.get_template(template).render(variables)
