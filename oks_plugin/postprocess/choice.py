"""The options by which a command is told to score and suppress saved predictions first."""

from __future__ import annotations

import os
from dataclasses import dataclass, replace
from typing import Any, Mapping, Optional

from ..formats.files import is_path
from ..model.findings import InputError
from ..model.options import Options, Positive
from .nms import OKSNMS
from .recipe import Recipe, nms_of_config
from .scoring import ScoreMode

_BY_NAME = dict(mmpose=dict(preset='mmpose'), default={})


@dataclass(frozen=True)
class Postprocessing(Options):
    """`nms` takes too many kinds of object to declare, so `recipe` checks it."""

    nms: Any = None
    score_mode: Optional[ScoreMode] = None
    crop_aspect: Optional[Positive] = None

    def recipe(self) -> Recipe:
        recipe = _recipe_of(self.nms)
        if self.score_mode:
            recipe = replace(recipe, score_mode=self.score_mode)
        if self.crop_aspect and recipe.nms:
            recipe = replace(recipe, nms=replace(recipe.nms, crop_aspect=self.crop_aspect))
        return recipe


def _recipe_of(nms: Any) -> Recipe:
    if nms is None:
        return Recipe()
    if isinstance(nms, OKSNMS):
        return replace(nms._tuned, nms=nms)
    if isinstance(nms, str) and nms in _BY_NAME:
        return Recipe(nms=nms_of_config(_BY_NAME[nms]))
    if isinstance(nms, Mapping) and 'config' not in nms:
        return Recipe(nms=nms_of_config(nms))
    if (
        isinstance(nms, Mapping)
        or hasattr(nms, 'to_dict')
        or (is_path(nms) and os.path.exists(nms))
    ):
        return Recipe.tuned(nms)
    raise InputError(f"`nms` must be 'mmpose', 'default' or the JSON file of `tune`, not {nms!r}.")
