"""Each explanation for the page: its words, its picture, its cases and what there is to copy."""

from __future__ import annotations

from pathlib import Path
from typing import Any, Mapping

import numpy as np
from matplotlib import style
from matplotlib.figure import Figure

from ...diagnosis.base import Diagnosis
from ...diagnosis.definitions import CAUSES
from ...diagnosis.paper.gains import Gains
from ...explain.hypothesis import Conclusion
from ...formats.files import FilePath
from ...metrics.matching import AT_75, THRESHOLDS
from ...render import plots
from ...render.commands import as_keywords, cfg_options_line, command_line
from ...render.explanations import label_of
from ...render.pages import LinkedTable, link, render_page
from ...render.pages.cases import pack
from ...render.pages.photos import Photos
from ...render.plots import as_svg
from .. import columns as numbers
from .. import pixels, sentences, tables
from ..content import ReportContent
from ..log import LONG_SKELETON
from ..sentences import MOST_SHOWN, explanations_of, other_findings
from . import histograms, links
from .cases import of_diagnosis
from .evidence import picture_of


@style.context('default')
def report_page(content: ReportContent, images: Path | None, page: FilePath) -> str:
    photos = Photos.choose(content.photos, images)
    diagnosis = content.diagnosis
    is_long = len(diagnosis.skeleton) > LONG_SKELETON
    blocks, groups = explanation_blocks(content)
    has_pies = not is_long and diagnosis.classes.counts.any()
    return render_page(
        'diagnosis.html',
        title=sentences.title(diagnosis),
        headline=pixels.headline(content) or sentences.headline(content),
        score=sentences.headline(content) if content.pixel_errors else '',
        left_out=pixels.left_out(content),
        findings=other_findings(content),
        facts=sentences.facts(content),
        data=pack(of_diagnosis(diagnosis, groups, content.conclusions), photos, page),
        measure=diagnosis.measure,
        verdict=sentences.verdict(content),
        explanations=blocks,
        checked=sentences.checked(content),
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


def _of_ap(diagnosis: Diagnosis, gains: Gains) -> dict[str, Any]:
    curves = {
        f'{t:.2f}': histograms.precision_recall(gains, i)
        for i, t in enumerate(THRESHOLDS)
        if len(diagnosis.predictions)
    }
    return dict(
        limits=diagnosis.settings['ks_limits'],
        gains=links.paper_gains(gains),
        curves=curves,
        first_curve=f'{THRESHOLDS[AT_75]:.2f}',
        scores=_svgs(histograms.score_figures(gains)),
        false_positives=histograms.false_positive_figures(gains),
        false_negatives=histograms.false_negative_figures(gains),
    )


def _svgs(by_caption: Mapping[str, Figure]) -> dict[str, str]:
    return {caption: plots.as_svg(figure) for caption, figure in by_caption.items()}


def explanation_blocks(
    content: ReportContent,
) -> tuple[list[dict[str, Any]], dict[str, np.ndarray]]:
    """The blocks come with the groups of keypoints that their links select."""
    diagnosis, blocks, groups = content.diagnosis, [], {}
    for conclusion, words in zip(content.conclusions, explanations_of(content)):
        cause = conclusion.detector.shown_by
        selection: dict[str, Any] = (
            dict(cause=cause) if cause in diagnosis.budget else dict(sort='')
        )
        if words.keypoints and words.code not in CAUSES:
            selection = dict(group=words.code)
            groups[words.code] = np.flatnonzero(
                np.isin(diagnosis.skeleton.names, list(words.keypoints))
            )
        if conclusion.hypothesis.image_ids:
            selection = dict(cause=words.code)
        picture = picture_of(conclusion, diagnosis)
        blocks.append(
            dict(
                label=label_of(conclusion),
                words=words,
                caption=picture and picture[0],
                picture=picture and as_svg(picture[1]),
                cases=link(**selection),
                to_copy=_to_copy(conclusion, content),
            )
        )
    return blocks, groups


def _to_copy(conclusion: Conclusion, content: ReportContent) -> str:
    hypothesis = conclusion.hypothesis
    if hypothesis.cfg_options:
        return cfg_options_line(hypothesis.cfg_options)
    if hypothesis.settings:
        return as_keywords(hypothesis.settings)
    if hypothesis.command and (files := content.files) and not content.has_fault:
        return command_line(hypothesis.command, files.without_folders())
    return hypothesis.snippet
