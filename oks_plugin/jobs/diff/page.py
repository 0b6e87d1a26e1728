"""The cases of a diff. A stands where a label would."""

from __future__ import annotations

from dataclasses import replace
from pathlib import Path

import numpy as np

from ...diagnosis.classes import GOOD, UNLABELLED
from ...formats.files import FilePath
from ...formats.photos import photo_names
from ...render.pages import LinkedTable, link, render_page
from ...render.pages.cases import Cases, pack
from ...render.pages.photos import Photos
from ...structures.annotations import Annotations
from ...structures.file_names import find_images
from .text import contents, explanations, headline, image_table, keypoint_table
from .verdict import Diff

_IMAGES_LISTED = 20
MOST_OF_A_KIND = 2_000
_PAIRED, _ONLY_A, _ONLY_B = range(3)


def diff_page(diff: Diff, known: Path | None, images: Path | None, page: FilePath) -> str:
    photos = Photos.choose(images or known, images)
    worst, by_keypoint = image_table(diff, _IMAGES_LISTED), keypoint_table(diff)
    place = {name: k for k, name in enumerate(diff.skeleton.names)}
    return render_page(
        'diff.html',
        title='Two files of predictions',
        headline=headline(diff),
        findings=diff.findings,
        facts=dict(Poses=contents(diff)),
        data=pack(of_diff(diff, photos.folder), photos, page),
        explanations=explanations(diff),
        images=LinkedTable(worst, {(r, 0): link(image=row[0]) for r, row in enumerate(worst.rows)}),
        keypoints=LinkedTable(
            by_keypoint,
            {(r, 0): link(keypoint=place[row[0]]) for r, row in enumerate(by_keypoint.rows) if r},
        ),
        most=MOST_OF_A_KIND,
    )


def of_diff(diff: Diff, photos: Path | None) -> Cases:
    """The pairs that differ most, and the best-scored of the poses that are lost."""
    a, b = diff.sides
    pairs = np.argsort(diff.similarity, kind='stable')[:MOST_OF_A_KIND]
    only_a, only_b = (
        rows[np.argsort(-side.poses.score[rows], kind='stable')[:MOST_OF_A_KIND]]
        for side, rows in zip(diff.sides, diff.lost)
    )
    of_a = np.r_[diff.rows[0][pairs], only_a]
    points = np.dstack([a.points[of_a].real, a.points[of_a].imag])
    ids = a.poses.position[of_a].astype(object)
    distance = diff.distance[pairs]
    finite = np.isfinite(distance)
    mean = np.where(finite, distance, 0).sum(axis=1) / finite.sum(axis=1).clip(1)
    lost = np.ones(len(only_a) + len(only_b))
    catalogue, files = a.poses.catalogue, photo_names(photos) if photos else []
    found = find_images(catalogue.image_ids, files)
    catalogue = replace(catalogue, file_names=[files[i] if i >= 0 else '' for i in found])
    names = dict(annotation='A', pose='B')
    return Cases(
        Annotations.build(catalogue, a.poses.image[of_a], points, ids=ids),
        diff.skeleton,
        b.poses,
        annotation=np.r_[np.arange(len(of_a)), np.full(len(only_b), -1)],
        pose=np.r_[diff.rows[1][pairs], np.full(len(only_a), -1), only_b],
        other=np.full(len(pairs) + len(lost), -1),
        kind=np.repeat([_PAIRED, _ONLY_A, _ONLY_B], [len(pairs), len(only_a), len(only_b)]),
        weight=np.r_[1 - diff.similarity[pairs], lost],
        value=np.r_[mean, np.nan * lost],
        value_name='mean px',
        kinds=[dict(label=label, **names) for label in ('', 'only in A', 'only in B')],
        filters=[
            dict(key='moved', label='beyond the tolerance', mark=GOOD + 1),
            dict(key='only-a', label='only in A', kinds=[_ONLY_A]),
            dict(key='only-b', label='only in B', kinds=[_ONLY_B]),
        ],
        marks=np.where(np.isnan(distance), UNLABELLED, GOOD + (distance > diff.tolerance)),
        severity=np.nan_to_num(distance / a.size[diff.rows[0][pairs], None]).clip(0, 1) ** 0.5,
        mark_names=('same', 'moved'),
    )
