"""The cases of an audit: the labels from the most suspect, and the objects that may lack one."""

from __future__ import annotations

from dataclasses import replace
from pathlib import Path

import numpy as np

from ...diagnosis.classes import GOOD, UNLABELLED
from ...formats.files import FilePath
from ...render.pages import render_page
from ...render.pages.cases import Cases, pack
from ...render.pages.photos import Photos
from ...report import sentences
from ...structures.file_names import without_home
from ...structures.predictions import Predictions
from .ranking import KINDS, LEAST_SUSPECT, OF_SOME_KEYPOINTS, Audit
from .text import CAVEAT, MEANINGS, SCORE_MEANING, headline

_UNSUSPECTED, _SUSPECT = UNLABELLED, GOOD + 1
_LABELS = (*KINDS, 'may lack a label', 'no suspect')
_UNLABELLED_OBJECT, _CLEARED = len(KINDS), len(KINDS) + 1


def audit_page(audit: Audit, images: Path | None, page: FilePath) -> str:
    photos = Photos.choose(audit.truth.file.photos, images)
    suspected = audit.suspects.kind[audit.suspects.is_suspect]
    return render_page(
        'audit.html',
        title='Audit of the labels',
        headline=headline(audit),
        findings=audit.findings,
        facts=dict(
            Data=sentences.contents(audit.truth.annotations, audit.truth.file.conventions),
            Models=', '.join(audit.models),
        ),
        data=pack(of_audit(audit), photos, page),
        caveat=CAVEAT,
        score_meaning=SCORE_MEANING,
        unlabelled=len(audit.unlabelled),
        kinds=[
            (kind, key_of(kind), meaning, np.sum(suspected == i))
            for i, (kind, meaning) in enumerate(MEANINGS.items())
        ],
    )


def of_audit(audit: Audit) -> Cases:
    """Each label has the first pose that was found on it."""
    suspects, annotations = audit.suspects, audit.truth.annotations
    models, extra = list(audit.models.values()), len(audit.unlabelled)
    starts = np.cumsum([0, *map(len, models)])
    model = (suspects.pose >= 0).argmax(axis=1)
    pose = suspects.pose[np.arange(len(suspects)), model]
    pose = np.r_[np.where(pose >= 0, pose + starts[model], -1), starts[-1] + np.arange(extra)]
    kind = np.where(suspects.is_suspect, suspects.kind, _CLEARED)
    is_marked = suspects.keypoints & np.isin(kind, OF_SOME_KEYPOINTS)[:, None]
    ids = without_home(list(map(str, annotations.ids)))
    # Objects without a label come between the suspects and the other labels.
    weight = np.where(suspects.is_suspect, suspects.score + 2, suspects.score)
    return Cases(
        annotations,
        audit.truth.skeleton,
        Predictions.joined([*models, replace(audit.unlabelled, score=audit.unlabelled_scores)]),
        annotation=np.r_[suspects.row, np.full(extra, -1)],
        pose=pose,
        other=np.full(len(pose), -1),
        kind=np.r_[kind, np.full(extra, _UNLABELLED_OBJECT)],
        weight=np.r_[weight, audit.unlabelled.score + LEAST_SUSPECT + 0.5],
        value=np.r_[suspects.score, np.full(extra, np.nan)],
        value_name='log odds',
        kinds=[dict(label=label, isCleared=i == _CLEARED) for i, label in enumerate(_LABELS)],
        filters=[
            dict(key='suspects', label='all suspects', kinds=list(range(len(KINDS)))),
            *(dict(key=key_of(label), label=label, kinds=[i]) for i, label in enumerate(_LABELS)),
        ],
        marks=np.where(is_marked, _SUSPECT, _UNSUSPECTED),
        severity=1.0 * is_marked,
        mark_names=('', 'suspect'),
        boxes=dict(enumerate(audit.unlabelled_columns()['bbox'], len(suspects))),
        value_digits=1,
        orders_by_severity=False,
        notes={
            i: f'It repeats annotation {ids[suspects.twin[i]]}.'
            for i in np.flatnonzero(suspects.twin >= 0).tolist()
        },
    )


def key_of(kind: str) -> str:
    return kind.replace(' ', '-')
