"""Finds the labelled photos in the folder that the user named."""

from __future__ import annotations

import os
from pathlib import Path
from typing import Sequence

from ..formats.files import FilePath
from ..structures.findings import InputError, option, quote_first
from ..structures.sources import AnnotationFile


def labelled_photos(images: FilePath, file: AnnotationFile) -> Path:
    """Return the folder that the labels' file names start from."""
    return folder_with_photos(Path(images), file.photos, file.annotations.catalogue.file_names)


def folder_with_photos(named: Path, known: Path | None, names: Sequence[str]) -> Path:
    """`known` is where the labels' own format has its photos, which `named` may hold.

    Raises:
        InputError: If none of the photos is there.
    """
    is_inside = known is not None and named.resolve() in known.resolve().parents
    folder = known if known and is_inside else named
    if not any(os.path.isfile(folder / name.replace('\\', '/')) for name in names):
        sought = (
            f', such as {quote_first(names, 2)}' if any(names) else ' by any name of the inputs'
        )
        raise InputError(
            f'{named} has none of the photos{sought}. Give {option("images")} the folder that '
            'their file names start from.'
        )
    return folder
