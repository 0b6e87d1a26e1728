"""Links each image's photo, and embeds those of the worst cases if the user named their folder."""

from __future__ import annotations

import io
import os
from base64 import b64encode
from pathlib import Path
from typing import Any, Iterable, NamedTuple, Sequence
from urllib.parse import quote

import numpy as np
from PIL import Image, ImageOps

from ...formats.files import FilePath
from ...structures.limits import MAX_EMBEDDED_PIXELS

_LONGEST_SIDE, _QUALITY = 1280, 65


class Photos(NamedTuple):
    """The folder that the images' names start from, and whether its photos go into the page."""

    folder: Path | None
    embed: bool = False

    @classmethod
    def choose(cls, known: Path | None, named: Path | None) -> Photos:
        """A page is made to be shared, so a folder that was only found is only linked."""
        if named is None:
            return cls(known)
        is_inside = known is not None and named.resolve() in known.resolve().parents
        return cls(known if is_inside else named, embed=True)


def photo_data(
    photos: Photos, names: Sequence[str], worst_first: Iterable[int], budget: int, page: FilePath
) -> dict[str, Any]:
    """Photos as data URLs up to `budget` bytes, and for the others a path from the page."""
    folder = photos.folder and photos.folder.resolve()
    paths = [folder and _within(folder, name.replace('\\', '/')) for name in names]
    shown = dict.fromkeys(worst_first)
    embedded = {}
    for image in shown if photos.embed else ():
        if (path := paths[image]) and (photo := _encode(path)):
            if (budget := budget - len(photo['url'])) < 0:
                break
            embedded[str(image)] = photo
    links = [
        _url_path(path.relative_to(folder))
        if folder and path and image in shown and str(image) not in embedded
        else None
        for image, path in enumerate(paths)
    ]
    start = _link(photos.folder, page) if photos.folder and any(links) else None
    return dict(embedded=embedded, folder=start, paths=links)


def _within(folder: Path, name: str) -> Path | None:
    """A name from a user's file must not lead out of the folder, by `..`, a root or a link."""
    if '\0' in name:
        return None
    path = Path(os.path.realpath(folder / name))
    return path if folder in path.parents and os.path.isfile(path) else None


def _link(folder: Path, page: FilePath) -> str:
    """The link is relative, to name no more of this machine than it must."""
    folder, home = Path(os.path.abspath(folder)), Path(os.path.abspath(page)).parent
    if folder.anchor != home.anchor:
        return f'{folder.as_uri()}/'
    return f'./{_url_path(Path(os.path.relpath(folder, home)))}/'


def _url_path(path: Path) -> str:
    return quote(os.fsencode(path.as_posix()))


def _in_8_bits(photo: Image.Image) -> Image.Image:
    """Cameras fill any part of a deeper range, so it is stretched to what is used."""
    if not photo.mode.startswith(('I', 'F')):
        return photo
    values = np.nan_to_num(np.asarray(photo, np.float32))
    low, high = np.percentile(values, [0.1, 99.9])
    if low == high:
        low, high = min(values.min(), 0), max(values.max(), 1)
    return Image.fromarray((255 * (values - low) / (high - low)).clip(0, 255).astype(np.uint8))


def _encode(path: Path) -> dict[str, Any] | None:
    try:
        with Image.open(path) as file:
            if file.width * file.height > MAX_EMBEDDED_PIXELS:
                return None
            # MMPose and Ultralytics read through OpenCV, which obeys EXIF. So does the browser.
            upright = _in_8_bits(ImageOps.exif_transpose(file) or file).convert('RGB')
    except (OSError, ValueError, SyntaxError, Image.DecompressionBombError):
        return None  # The photo is linked instead.
    width, height = upright.size
    upright.thumbnail((_LONGEST_SIDE, _LONGEST_SIDE))
    jpeg = io.BytesIO()
    upright.save(jpeg, 'JPEG', quality=_QUALITY)
    return dict(
        url=f'data:image/jpeg;base64,{b64encode(jpeg.getvalue()).decode()}',
        width=width,
        height=height,
    )
