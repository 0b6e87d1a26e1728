"""The photos in a folder, and what they are like once a tool has decoded them."""

from __future__ import annotations

import os
from pathlib import Path
from typing import Any, Iterator, NamedTuple

import numpy as np

from ..structures.file_names import PHOTO_SUFFIXES, as_unicode
from .files import reading_as

UPRIGHT = 1
_EXIF_ORIENTATION, _QUARTER_TURNS = 274, (5, 6, 7, 8)


def photos_below(root: Path) -> Iterator[Path]:
    """Photos are found as Ultralytics finds them: through links, and never in hidden folders."""
    entered = set()
    for folder, folders, files in os.walk(root, followlinks=True):
        if (real := os.path.realpath(folder)) in entered:
            folders.clear()  # A link may lead in a circle.
            continue
        entered.add(real)
        folders[:] = sorted(name for name in folders if not name.startswith('.'))
        for name in files:
            if not name.startswith('.') and name.rpartition('.')[2].lower() in PHOTO_SUFFIXES:
                yield Path(folder, name)


def photo_names(root: Path) -> list[str]:
    return sorted(as_unicode(each.relative_to(root).as_posix()) for each in photos_below(root))


class Header(NamedTuple):
    """`stored` is the width and height before the EXIF `orientation` is applied."""

    stored: tuple[int, int]
    orientation: int
    mode: str
    format: str

    @property
    def upright(self) -> tuple[int, int]:
        """OpenCV obeys EXIF, and so this is the size that MMPose and Ultralytics see."""
        return self.stored[::-1] if self.orientation in _QUARTER_TURNS else self.stored


def read_header(photo: Path) -> Header:
    from PIL import Image

    with reading_as('image data', photo), Image.open(photo) as image:
        # A PNG without EXIF at its start would be decoded whole in search of it.
        may_turn = image.format != 'PNG' or 'exif' in image.info
        tag: Any = image.getexif().get(_EXIF_ORIENTATION) if may_turn else None
        orientation = tag if tag in range(2, 9) else UPRIGHT
        return Header(image.size, orientation, image.mode, str(image.format))


def read_pixels(photo: Path, least_side: int | None = None) -> np.ndarray:
    """Decode to (height, width, 3) RGB bytes as OpenCV does: upright, and with the high 8 bits.

    With `least_side`, a JPEG may come smaller, which is far faster.
    """
    from PIL import Image, ImageOps

    with reading_as('image data', photo), Image.open(photo) as image:
        if least_side:
            image.draft(None, (least_side, least_side))
        upright = ImageOps.exif_transpose(image) or image
        if upright.mode.startswith('I'):
            upright = Image.fromarray((np.asarray(upright) >> 8).astype(np.uint8))
        return np.array(upright.convert('RGB'))
