"""What the labelled photos are like: the header of each, and the pixels of a few."""

from __future__ import annotations

import math
import os
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Sequence

import numpy as np

from ..formats.photos import Header, read_header, read_pixels
from ..structures.findings import InputError
from ..structures.ragged import evenly

# So many of the worst images are decoded, and so many more at even steps, up to a second's work.
_WORST, _TYPICAL, _MOST_PIXELS = 12, 20, 100e6
_LEAST_SIDE = 128


@dataclass(frozen=True, eq=False)
class Photos:
    """Both attributes go by the image's position, and leave out the photos that cannot be read.

    Attributes:
        pixels: A thumbnail of some, as the tools decode them.
    """

    headers: dict[int, Header]
    pixels: dict[int, np.ndarray]

    @classmethod
    def survey(cls, folder: Path, names: Sequence[str], quality: np.ndarray) -> Photos:
        """Look at the images whose mean `quality` is a number."""
        paths = {i: folder / names[i].replace('\\', '/') for i in np.flatnonzero(quality >= 0)}
        headers, pixels = {}, {}
        for image, path in paths.items():
            with suppress(InputError):
                headers.update({image: read_header(path)} if os.path.isfile(path) else {})
        found, budget = list(headers), _MOST_PIXELS
        worst = sorted(found, key=quality.__getitem__)[:_WORST]
        for image in dict.fromkeys(found[evenly(len(found), _TYPICAL)] + worst):
            if (budget := budget - math.prod(headers[image].stored)) < 0:
                break
            with suppress(InputError):
                whole = read_pixels(paths[image], _LEAST_SIDE)
                step = min(whole.shape[:2]) // _LEAST_SIDE + 1
                pixels[image] = whole[::step, ::step].copy()
        return cls(headers, pixels)

    def fields(self, image_count: int) -> dict[str, np.ndarray]:
        """Give their properties as columns, by which a failing part may be told."""
        columns = np.full((3, image_count), None, object)
        for image, header in self.headers.items():
            columns[:, image] = str(header.orientation), header.mode, header.format
        return dict(zip(('EXIF orientation', 'pixel mode', 'photo format'), columns))
