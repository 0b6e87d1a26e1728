"""The cases of a diff. A stands where a label would."""

from __future__ import annotations

from dataclasses import replace
from pathlib import Path
from typing import Sequence

import numpy as np

from ...diagnosis.classes import GOOD, UNLABELLED
from ...diagnosis.unmatched import nearest_poses
from ...formats.files import FilePath
from ...formats.photos import photo_names
from ...render.pages import LinkedTable, link, render_page
from ...render.pages.cases import Cases, pack
from ...render.pages.photos import Photos
from ...structures.annotations import Annotations
from ...structures.file_names import find_images
from ...structures.instances import positions
from ...structures.predictions import Predictions
from .pairing import Side
from .text import contents, explanations, headline, image_table, keypoint_table
from .verdict import Diff

_IMAGES_LISTED = 20
MOST_OF_A_KIND = 2_000
_LAX_VARIANCE = 0.2**2
_PAIRED, _ONLY_A, _ONLY_B = range(3)


def diff_page(
    diff: Diff, files: Sequence[str | None], known: Path | None, images: Path | None, page: FilePath
) -> str:
    photos = Photos.choose(images or known, images)
    worst, by_keypoint = image_table(diff, _IMAGES_LISTED), keypoint_table(diff)
    place = {name: k for k, name in enumerate(diff.skeleton.names)}
    return render_page(
        'diff.html',
        title='Two files of predictions',
        headline=headline(diff),
        findings=diff.findings,
        facts=dict(Poses=contents(diff)),
        files=[name or 'predictions in memory' for name in files],
        has_limbs=bool(diff.skeleton.limbs),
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
    """The cases are the pairs that differ most, and the best-scored of the poses that are lost."""
    (a, b), catalogue = diff.sides, diff.sides[0].poses.catalogue
    listed = positions(diff.image_columns['image_id'][:_IMAGES_LISTED], catalogue.image_ids)

    def worst(image: np.ndarray, badness: np.ndarray) -> np.ndarray:
        """The images of the table come first, so that each of its links leads to cases."""
        return np.lexsort((-badness, ~np.isin(image, listed)))[:MOST_OF_A_KIND]

    pairs = worst(a.poses.image[diff.rows[0]], -diff.similarity)
    only_a, only_b = (
        rows[worst(side.poses.image[rows], side.poses.score[rows])]
        for side, rows in zip(diff.sides, diff.lost)
    )
    of_a = np.r_[diff.rows[0][pairs], only_a]
    near_a, near_b = _nearest(a, only_a, b), _nearest(b, only_b, a)
    distance = diff.distance[pairs]
    finite = np.isfinite(distance)
    mean = np.where(finite, distance, 0).sum(axis=1) / finite.sum(axis=1).clip(1)
    lost = np.ones(len(only_a) + len(only_b))
    files = photo_names(photos) if photos else []
    found = find_images(catalogue.image_ids, files)
    catalogue = replace(catalogue, file_names=[files[i] if i >= 0 else '' for i in found])
    names = dict(annotation='A', pose='B')
    return Cases(
        replace(_as_labels(a, of_a), catalogue=catalogue),
        diff.skeleton,
        Predictions.joined([b.poses, a.poses.take(near_b[near_b >= 0])]),
        annotation=np.r_[np.arange(len(of_a)), np.full(len(only_b), -1)],
        pose=np.r_[diff.rows[1][pairs], np.full(len(only_a), -1), only_b],
        other=np.r_[
            np.full(len(pairs), -1),
            near_a,
            np.where(near_b >= 0, len(b.poses) + np.cumsum(near_b >= 0) - 1, -1),
        ],
        kind=np.repeat([_PAIRED, _ONLY_A, _ONLY_B], [len(pairs), len(only_a), len(only_b)]),
        own_score=np.r_[np.full(len(pairs), np.nan), a.poses.score[only_a], b.poses.score[only_b]],
        guesses_limbs=False,
        weight=np.r_[1 - diff.similarity[pairs], lost],
        value=np.r_[mean, np.nan * lost],
        value_name='mean px',
        kinds=[
            dict(label='', **names),
            dict(label='only in A', other="B's nearest pose", **names),
            dict(label='only in B', other="A's nearest pose", **names),
        ],
        filters=[
            dict(key='moved', label='beyond the tolerance', mark=GOOD + 1),
            dict(key='only-a', label='only in A', kinds=[_ONLY_A]),
            dict(key='only-b', label='only in B', kinds=[_ONLY_B]),
        ],
        marks=np.where(np.isnan(distance), UNLABELLED, GOOD + (distance > diff.tolerance)),
        severity=np.nan_to_num(distance / a.size[diff.rows[0][pairs], None]).clip(0, 1) ** 0.5,
        mark_names=('same', 'moved'),
    )


def _as_labels(side: Side, rows: np.ndarray) -> Annotations:
    points, poses = side.points[rows], side.poses
    ids = poses.position[rows].astype(object)
    return Annotations.build(
        poses.catalogue, poses.image[rows], np.dstack([points.real, points.imag]), ids=ids
    )


def _nearest(side: Side, rows: np.ndarray, other: Side) -> np.ndarray:
    """Give the row of the other file's pose that is most like each of these, or -1."""
    if not len(rows):
        return rows
    variances = np.full(side.poses.keypoint_count, _LAX_VARIANCE)
    return nearest_poses(_as_labels(side, rows), other.poses, variances)[0]
