"""Estimates sigmas from two labellings of the same images: σ² = E[d² / area]."""

from __future__ import annotations

from collections import Counter
from dataclasses import dataclass, replace
from pathlib import PureWindowsPath

import numpy as np

from ...metrics.matching import accept_in_order
from ...metrics.resampling import ERROR_RATE, Resampling, t_margin
from ...metrics.similarity import keypoint_similarity, widened
from ...structures.annotations import Annotations
from ...structures.findings import InputError, quote_first
from ...structures.instances import positions
from ...structures.pairing import Places, map_overlapping
from ...structures.ragged import CHUNK
from ...structures.units import Units

FEW_PAIRS = 30
# Instances are paired under a sigma so wide that only a different object fails it.
_PAIRING_VARIANCE, _PAIRING_OKS = np.array((2 * 0.15) ** 2), 0.3
# Under Gaussian error d² / (area·σ²) is exponential with mean 1, so 1 in 8,000 lies beyond 9.
_OUTLIER = 9.0
# The log-likelihood by which left and right must fit better exchanged, to be called confused.
_CONFUSED = 5.0
_ROUNDS = 10


@dataclass(frozen=True, eq=False)
class SigmaEstimate:
    """Arrays have one row for each keypoint.

    Attributes:
        sigmas: NaN where no pair has the keypoint, or where the labellings never differ on it.
        interval: 95%, as low and high.
        used: How many pairs each sigma rests on.
        confused: How many were set aside as left-right confusions.
        outliers: How many others were set aside as too far apart.
        unpaired: How many instances of each file, in shared images, found no partner.
        units: Of the images that have a pair.
    """

    images: int
    pairs: int
    unpaired: tuple[int, int]
    sigmas: np.ndarray
    interval: np.ndarray
    used: np.ndarray
    confused: np.ndarray
    outliers: np.ndarray
    units: Units


def estimate_sigmas(
    a: Annotations, b: Annotations, mirror: np.ndarray, units: Units
) -> SigmaEstimate:
    """`units` are those of the images of `a`."""
    image_in_a = positions(*_file_names(b, a))
    shared = image_in_a[image_in_a >= 0]
    if not len(shared):
        raise InputError(
            f'The two files share no image: one has {quote_first(a.catalogue.file_names, 3)} and '
            f'the other {quote_first(b.catalogue.file_names, 3)}. Images are paired by `file_name`.'
        )
    a = a.take(~a.ignored & (a.area > 0) & np.isin(a.image, shared))
    b = b.take(~b.ignored & (b.area > 0) & (image_in_a[b.image] >= 0))
    rows_a, rows_b = _pair_instances(a, b, image_in_a[b.image], mirror)
    if not len(rows_a):
        raise InputError(
            'No instance of one file lies on an instance of the other, so there are too few pairs '
            'to estimate from. Check that both label the same objects, in pixels of the same size.'
        )

    first, second = a.points[rows_a], b.points[rows_b]
    area = (a.area[rows_a] + b.area[rows_b])[:, None] / 2
    error = abs(first - second) ** 2 / area
    exchanged = abs(first - second[:, mirror]) ** 2 / area
    variance, used, confused = _robust_variance(error, exchanged, mirror)

    if np.isnan(variance).all():
        raise InputError('The two labellings are identical. Sigmas need two independent ones.')
    count = used.sum(axis=0)
    image = a.image[rows_a]
    is_paired = np.bincount(image, minlength=len(units.labelled)) > 0
    resampling = Resampling.of(replace(units, labelled=is_paired))
    scatter = resampling.variance(resampling.means(image, np.where(used, error, 0), used))
    # With few pairs the scatter is itself unsure, so it is never taken below the Gaussian's.
    relative = np.fmax(scatter / variance**2, 1 / count.clip(1))
    margin = np.exp(t_margin(relative, resampling.freedom_by_column(image, used), ERROR_RATE) / 2)
    sigmas = np.sqrt(variance)
    return SigmaEstimate(
        images=len(shared),
        pairs=len(rows_a),
        unpaired=(len(a) - len(rows_a), len(b) - len(rows_b)),
        sigmas=sigmas,
        interval=np.c_[sigmas / margin, sigmas * margin],
        used=count,
        confused=confused.sum(axis=0),
        outliers=(~np.isnan(error) & ~used & ~confused).sum(axis=0),
        units=resampling.units,
    )


def _file_names(*files: Annotations) -> list[list[str]]:
    """Image names lose their folders, unless that makes two of a file's names the same."""
    named = [zip(file.catalogue.file_names, file.catalogue.image_ids) for file in files]
    full = [[PureWindowsPath(name or str(key)) for name, key in each] for each in named]
    for spell in (lambda path: path.name, PureWindowsPath.as_posix):
        names = [[spell(path) for path in paths] for paths in full]
        repeated = [name for each in names for name, uses in Counter(each).items() if uses > 1]
        if not repeated:
            return names
    raise InputError(
        f'Images are paired by `file_name`, but several have the same ({quote_first(repeated)}). '
        'Give each image a name of its own, the same in both files.'
    )


def _pair_instances(
    a: Annotations, b: Annotations, image_of_b: np.ndarray, mirror: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Instances are paired one to one, the most similar first, and blind to left and right."""
    points_a, points_b = a.points, b.points

    def measure(row_b: np.ndarray, row_a: np.ndarray) -> list[np.ndarray]:
        first, second = points_a[row_a], points_b[row_b]
        offsets = np.stack([first - second, first - second[:, mirror]])
        ks = keypoint_similarity(offsets.real, offsets.imag, _PAIRING_VARIANCE, a.area[row_a, None])
        shared = (~np.isnan(offsets)).any(axis=0).sum(axis=1)
        return [row_a, row_b, ks.max(axis=0).sum(axis=1) / shared.clip(1)]

    reach = widened(a.bounds, _PAIRING_OKS, _PAIRING_VARIANCE, a.area)
    row_a, row_b, oks = map_overlapping(
        measure, Places(image_of_b, b.bounds), Places(a.image, reach), CHUNK // len(mirror) + 1
    )
    order = np.argsort(-oks, kind='stable')
    chosen = order[accept_in_order(row_a[order], row_b[order], oks[order] >= _PAIRING_OKS)]
    return row_a[chosen], row_b[chosen]


def _robust_variance(
    error: np.ndarray, exchanged: np.ndarray, mirror: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Each keypoint's σ² comes with the errors that it rests on, and the left-right confusions."""
    # Labels on whole pixels often agree exactly, and would pull the starting median to 0.
    differing = [column[column > 0] for column in error.T]
    variance = np.array([np.median(d) / np.log(2) if len(d) else np.nan for d in differing])
    for _ in range(_ROUNDS):
        advantage = np.nan_to_num((error - exchanged) / variance)
        confused = ~np.isnan(error) & (advantage + advantage[:, mirror] > _CONFUSED)
        used = ~np.isnan(error) & ~confused & ~(error > _OUTLIER * variance)
        total = np.where(used, error, 0).sum(axis=0)
        variance = np.where(total > 0, total, np.nan) / used.sum(axis=0).clip(1)
    return variance, used, confused
