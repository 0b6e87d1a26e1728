"""Turns a gallery case into a square crop of its photo and SVG paths to lay over it."""

from __future__ import annotations

import io
from base64 import b64encode
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Iterable, Mapping, Sequence, Union

import numpy as np
from PIL import Image, ImageOps

from ..formats.files import FilePath
from ..model.findings import InputError
from ..model.instances import Catalogue
from .gallery import Case

# A folder that the annotations' file names start from, or the path of each image id.
Photos = Union[FilePath, Mapping[Any, str], None]
SIDE = 320
_MARGIN, _SMALLEST_CROP = 1.35, 48


@dataclass(frozen=True)
class Picture:
    """Paths are in a square of `SIDE`.

    Attributes:
        photo: A data URL, or None.
        poses: The colour, limb path and keypoint path of each.
        marks: A path from each faulty keypoint to where it belongs.
        rings: The centres of the faulty keypoints.
    """

    caption: str
    photo: str | None
    poses: list[tuple[str, str, str]]
    marks: str
    rings: list[tuple[float, float]]


def photo_paths(photos: Photos, catalogue: Catalogue) -> list[Path | None]:
    names = [name.replace('\\', '/') for name in catalogue.file_names]
    if photos is not None and not isinstance(photos, Mapping):
        if not Path(photos).is_dir():
            raise InputError(f'{photos} is not a folder. Give the one that holds the photos.')
        return [Path(photos, name) for name in names]

    known = [(photos or {}).get(image_id, '') for image_id in catalogue.image_ids]
    # An image without a detector box never reaches the metric, so the others tell its folder.
    folders = (p[: -len(name)] for p, name in zip(known, names) if name and p.endswith(name))
    folder = next(folders, None)
    return [
        Path(path) if path else None if folder is None else Path(folder, name)
        for path, name in zip(known, names)
    ]


def draw(case: Case, limbs: Sequence[tuple[int, int]], photo: Path | None) -> Picture:
    corner, side = _frame(np.concatenate([pose.points for pose in case.poses]))
    placed = [(pose.points - corner) * (SIDE / side) for pose in case.poses]
    poses = [
        (pose.colour, _path((at[a], at[b]) for a, b in limbs), _path(zip(at, at)))
        for pose, at in zip(case.poses, placed)
    ]
    wrong, right = placed[-1][case.faulty], placed[0][case.faulty]
    # A keypoint without a position is marked where it belongs.
    rings = [(round(z.real, 1), round(z.imag, 1)) for z in np.where(np.isnan(wrong), right, wrong)]
    crop = _crop(photo, corner, side) if photo else None
    return Picture(case.caption, crop, poses, _path(zip(wrong, right)), rings)


def _frame(points: np.ndarray) -> tuple[complex, float]:
    """The top left corner and the side of a square around the points."""
    points = points[abs(points) < 1e5]
    if not len(points):
        return 0j, _SMALLEST_CROP
    low = complex(points.real.min(), points.imag.min())
    extent = complex(points.real.max(), points.imag.max()) - low
    side = max(_MARGIN * extent.real, _MARGIN * extent.imag, _SMALLEST_CROP)
    return low + extent / 2 - side * (0.5 + 0.5j), side


def _path(segments: Iterable[tuple[complex, complex]]) -> str:
    return ''.join(
        f'M{a.real:.0f} {a.imag:.0f}L{b.real:.0f} {b.imag:.0f}'
        for a, b in segments
        if abs(a) + abs(b) < 1e6
    )


def _crop(path: Path, corner: complex, side: float) -> str | None:
    box = (corner.real, corner.imag, corner.real + side, corner.imag + side)
    try:
        with Image.open(path) as file:
            upright = (ImageOps.exif_transpose(file) or file).convert('RGB')
    except (OSError, ValueError, Image.DecompressionBombError):
        return None  # The page counts the pictures that have no photo.
    crop = upright.transform(
        (SIDE, SIDE), Image.Transform.EXTENT, box, Image.Resampling.BICUBIC, fillcolor='#6b7680'
    )
    jpeg = io.BytesIO()
    crop.save(jpeg, 'JPEG', quality=75)
    return f'data:image/jpeg;base64,{b64encode(jpeg.getvalue()).decode()}'
