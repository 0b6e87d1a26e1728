"""An audit as text."""

from __future__ import annotations

import re

from ...render.exports import as_rows
from ...render.layout import Paragraph, Summary, Table, all_findings, listed, shorten, warnings_in
from ...structures.file_names import shared_folders, split_path
from ...structures.findings import format_count
from .ranking import KINDS, LEAST_SUSPECT, OF_SOME_KEYPOINTS, Audit

_SHOWN = 15
CAVEAT = (
    'These are suspects for a person to check. A model tends to agree with the labels that it was '
    'trained on, so use held-out predictions. Correcting a test set only where one model disagrees '
    'flatters that model.'
)
SCORE_MEANING = (
    'The score is the log odds of a fault: above 0, it seems likelier than not, and below '
    f'{LEAST_SUSPECT} a label is no suspect.'
)
MEANINGS = dict(
    zip(
        KINDS,
        (
            'left and right are exchanged throughout',
            'left and right are exchanged in some keypoints',
            'one keypoint is far from where it belongs',
            "its keypoints are a neighbour's, or lie outside its box",
            'another label has nearly the same keypoints and box',
        ),
    )
)


def headline(audit: Audit) -> str:
    likely = int((audit.suspects.score > 0).sum())
    labels = format_count(len(audit.suspects), 'label')
    models = format_count(len(audit.models), 'model')
    suspects = format_count(audit.suspects.is_suspect.sum(), 'suspect')
    return f'{suspects} among {labels}, by {models}; {likely:,} probably wrong'


def summarise_audit(audit: Audit) -> Summary:
    places = audit.unlabelled_columns()
    images = [name or key for name, key in zip(places['file_name'], places['image_id'])]
    unlabelled = f'Objects that may lack a label: {len(images):,}'
    if images:
        unlabelled += f', first in {listed(list(map(str, dict.fromkeys(images)))[:3])}'
    return [
        [f'Audit: {headline(audit)}.', *warnings_in(audit.findings)],
        [
            _suspect_table(audit),
            Paragraph(f'{SCORE_MEANING} The CSV and the page rank all.'),
        ],
        [Paragraph(f'{unlabelled}.')],
        [
            *all_findings(each for each in audit.findings if each.code == 'audit-limited'),
            Paragraph(CAVEAT),
        ],
    ]


def _suspect_table(audit: Audit) -> Table:
    shown = min(_SHOWN, audit.suspects.is_suspect.sum())
    suspects = as_rows({name: cells[:shown] for name, cells in audit.suspect_columns().items()})
    images = [row['file_name'] or str(row['image_id']) for row in suspects]
    # An image's own folder stays even if all share it, as it is often the video.
    shared = len(shared_folders([image.rpartition('/')[0] for image in images]))
    rows = [
        [
            '/'.join(split_path(image)[shared:]),
            # Some formats' ids are the image's name, with the animal's after it.
            shorten(re.sub(f'^{re.escape(row["file_name"])}(:|$)', '', str(row['annotation_id']))),
            f'{row["score"]:+.1f}',
            row['kind'],
            _keypoints(row),
        ]
        for image, row in zip(images, suspects)
    ]
    table = Table(['Image', 'Annotation', 'Score', 'Kind', 'Keypoints'], rows, (0, 1, 3, 4))
    if not any(row[1] for row in rows):
        table = Table(
            ['Image', 'Score', 'Kind', 'Keypoints'], [[r[0], *r[2:]] for r in rows], (0, 2, 3)
        )
    return table.with_names_filling_the_line()


def _keypoints(row: dict) -> str:
    if KINDS.index(row['kind']) not in OF_SOME_KEYPOINTS:
        return ''
    first, *rest = row['keypoints']
    return f'{shorten(first)} +{len(rest)}' if rest else shorten(first)
