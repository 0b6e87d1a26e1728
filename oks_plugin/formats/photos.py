"""The photos in a folder, and their sizes."""

from __future__ import annotations

import os
from pathlib import Path
from typing import Iterator

from ..structures.file_names import PHOTO_SUFFIXES, as_unicode
from .files import reading_as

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


def upright_size(photo: Path) -> tuple[int, int]:
    """Width and height once the photo is upright, which is how Ultralytics reads it."""
    from PIL import Image

    with reading_as('image data', photo), Image.open(photo) as image:
        # A PNG without EXIF at its start would be decoded whole in search of it.
        may_turn = image.format != 'PNG' or 'exif' in image.info
        is_turned = may_turn and image.getexif().get(_EXIF_ORIENTATION) in _QUARTER_TURNS
        return (image.height, image.width) if is_turned else image.size
