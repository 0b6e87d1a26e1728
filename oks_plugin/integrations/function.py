"""A plain function that takes a photo and gives its poses."""

from __future__ import annotations

from pathlib import Path
from typing import Any, Callable, Iterator, Mapping, Sequence

import numpy as np

from ..explain.rerun import QUARTER_TURNS, Changes, PhotoCache, Variant
from ..formats.batches import ImagePoses
from ..formats.photos import read_pixels
from ..structures.findings import InputError
from .photo_model import OTHER_CHANNELS, Output, PhotoModel, listed_settings, turned_back


class FunctionModel(PhotoModel):
    """`settings` has the values to try for some keywords. The first of each is the one in use."""

    other_channels = (
        'The model does better if the function is given BGR in place of RGB.',
        'Reverse the channels in it, as `image[..., ::-1]` does.',
    )

    def __init__(
        self, function: Callable[..., Any], settings: Mapping[str, Sequence[Any]], *context: Any
    ) -> None:
        super().__init__(*context)
        self._function, self._settings, self._cache = function, settings, PhotoCache()
        self.description = f'the function {getattr(function, "__name__", type(function).__name__)}'

    def predict(self, changes: Changes, images: Sequence[int]) -> Iterator[Output]:
        keywords = {name: changes.get(name, values[0]) for name, values in self._settings.items()}
        turns, step = changes.get(QUARTER_TURNS, 0), -1 if changes.get(OTHER_CHANNELS) else 1
        count = 'K' if self._options.prediction_metainfo else len(self.truth.skeleton)
        for image in images:
            photo = self._cache.get(str(self.photos[image]), lambda path: read_pixels(Path(path)))
            photo = np.ascontiguousarray(np.rot90(photo[..., ::step], turns))
            output = self._function(photo, **keywords)
            try:
                poses = ImagePoses.read(output, count)
            except InputError as error:
                raise InputError(f'What `model` gave for {self.photos[image]}: {error}') from None
            yield image, turned_back(poses, photo.shape, turns)

    def settings_to_try(self, changes: Changes) -> list[Variant]:
        return listed_settings(self._settings)
