"""Finds each image's photo, and embeds those of the worst cases."""

from __future__ import annotations

import io
import os
from base64 import b64encode
from pathlib import Path
from typing import Any, Iterable, Mapping
from urllib.parse import quote

from PIL import Image, ImageOps

from ...formats.files import FilePath
from ...model.instances import Catalogue
from ...results.run import Photos

_LONGEST_SIDE, _QUALITY = 1280, 65


def photo_data(
    photos: Photos, catalogue: Catalogue, worst_first: Iterable[int], budget: int, page: FilePath
) -> dict[str, Any]:
    """Photos as data URLs up to `budget` bytes, and for all that exist a path from the page."""
    names = [name.replace('\\', '/') for name in catalogue.file_names]
    folder = _folder_of(photos, catalogue, names)
    paths = [None if folder is None else _within(folder, name) for name in names]
    embedded = {}
    for image in dict.fromkeys(worst_first):
        if (path := paths[image]) and (photo := _encode(path)):
            if (budget := budget - len(photo['url'])) < 0:
                break
            embedded[str(image)] = photo
    inside = [
        path and folder and quote(os.fsencode(path.relative_to(folder).as_posix()))
        for path in paths
    ]
    return dict(embedded=embedded, folder=_link(folder, page), paths=inside)


def _folder_of(photos: Photos, catalogue: Catalogue, names: list[str]) -> Path | None:
    if not isinstance(photos, Mapping):
        return photos and photos.resolve()
    # An image without a detector box never reaches the metric, so the others tell its folder.
    known = [photos.get(image_id, '').replace('\\', '/') for image_id in catalogue.image_ids]
    folders = (
        p[: -len(n)] for p, n in zip(known, names) if n and p.endswith(n) and not os.path.isabs(n)
    )
    return next((Path(folder).resolve() for folder in folders), None)


def _within(folder: Path, name: str) -> Path | None:
    """A name from a user's file must not lead out of the folder, by `..`, a root or a link."""
    if '\0' in name:
        return None
    path = Path(os.path.realpath(folder / name))
    return path if folder in path.parents and os.path.isfile(path) else None


def _link(folder: Path | None, page: FilePath) -> str | None:
    """Relative, so that the page names no more of this machine than it must."""
    if folder is None or folder.anchor != (home := Path(os.path.realpath(page)).parent).anchor:
        return None if folder is None else f'{folder.as_uri()}/'
    return f'./{quote(os.fsencode(Path(os.path.relpath(folder, home)).as_posix()))}/'


def _encode(path: Path) -> dict[str, Any] | None:
    try:
        with Image.open(path) as file:
            # MMPose and Ultralytics read through OpenCV, which obeys EXIF. So does the browser.
            upright = (ImageOps.exif_transpose(file) or file).convert('RGB')
    except (OSError, ValueError, SyntaxError, Image.DecompressionBombError):
        return None  # The case is drawn without its photo.
    width, height = upright.size
    upright.thumbnail((_LONGEST_SIDE, _LONGEST_SIDE))
    jpeg = io.BytesIO()
    upright.save(jpeg, 'JPEG', quality=_QUALITY)
    return dict(
        url=f'data:image/jpeg;base64,{b64encode(jpeg.getvalue()).decode()}',
        width=width,
        height=height,
    )
