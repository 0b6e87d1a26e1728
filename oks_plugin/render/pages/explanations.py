"""Each explanation for the page: its words, its picture, its cases and what there is to copy."""

from __future__ import annotations

from typing import Any

import numpy as np

from ...diagnosis.definitions import CAUSES
from ...explain.hypothesis import Conclusion
from ...results.report_content import ReportContent
from ..commands import cfg_options_line, join_words
from ..explanations import explanations_of, label_of
from ..plots import as_svg
from .evidence import picture_of
from .links import link

# The cause whose cases show an explanation best. For the others, the costliest of all do.
_CAUSE_OF = {
    'scoring': 'score',
    'postprocessing': 'score',
    'class-confused': 'undetected',
    'outside-crop': 'miss',
    'coarse-output': 'jitter',
}


def explanation_blocks(
    content: ReportContent,
) -> tuple[list[dict[str, Any]], dict[str, np.ndarray]]:
    """And the groups of keypoints that their links select."""
    diagnosis, blocks, groups = content.diagnosis, [], {}
    for conclusion, words in zip(content.conclusions, explanations_of(content)):
        cause = words.code if words.code in CAUSES else _CAUSE_OF.get(words.code)
        selection: dict[str, Any] = (
            dict(cause=cause) if cause in diagnosis.budget else dict(sort='')
        )
        if words.keypoints and words.code not in CAUSES:
            selection = dict(group=words.code)
            groups[words.code] = np.flatnonzero(
                np.isin(diagnosis.skeleton.names, list(words.keypoints))
            )
        picture = picture_of(conclusion, diagnosis)
        blocks.append(
            dict(
                label=label_of(words),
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
    if hypothesis.command and not content.has_fault:
        # Files are named without their folders, since the page is shared.
        files = content.annotation_file or 'ANN', content.origin.file_name or 'predictions.json'
        return join_words(['oks-plugin', hypothesis.command, *files])
    if offsets := hypothesis.evidence.get('offsets'):
        rounded = {name: [round(v, 2) for v in xy] for name, xy in offsets.items() if any(xy)}
        return f'offsets = {rounded!r}  # Subtract these from x and y.'
    return ''
