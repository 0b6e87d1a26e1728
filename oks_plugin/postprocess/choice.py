"""The options by which a command is told to score and suppress saved predictions first."""

from __future__ import annotations

import os
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Mapping, Optional

from ..formats.files import is_path
from ..structures.findings import InputError
from ..structures.options import Options, Positive
from ..structures.sources import PredictionFile
from .nms import OKSNMS
from .recipe import Recipe
from .scoring import ScoreMode
from .settings import NMSSettings

_BY_NAME = dict(mmpose=dict(preset='mmpose'), default={})
MMPOSE_NMS = NMSSettings.parse(_BY_NAME['mmpose'])


@dataclass(frozen=True)
class Postprocessing(Options):
    """`nms` takes too many kinds of object to declare, so `asked_for` checks it."""

    nms: Any = None
    score_mode: Optional[ScoreMode] = None
    crop_aspect: Optional[Positive] = None

    @cached_property
    def asked_for(self) -> Recipe | None:
        """What `nms` names. None leaves the choice to each file."""
        return None if self.nms is None else _parse_nms(self.nms)

    def recipe_for(self, file: PredictionFile) -> Recipe:
        recipe = self.asked_for or Recipe(nms=nms_awaited_by(file))
        if self.score_mode:
            recipe = replace(recipe, score_mode=self.score_mode)
        if self.crop_aspect and recipe.nms:
            recipe = replace(recipe, nms=replace(recipe.nms, crop_aspect=self.crop_aspect))
        return recipe.scoring(file)


def nms_awaited_by(file: PredictionFile) -> NMSSettings | None:
    """The NMS is that of the run which saved the file, or else MMPose's usual one."""
    if file.run is not None:
        return None if file.run.nms is None else NMSSettings.parse(file.run.nms)
    return MMPOSE_NMS if file.precedes_nms else None


def _parse_nms(nms: Any) -> Recipe:
    if isinstance(nms, str) and nms == 'none':
        return Recipe()
    if isinstance(nms, OKSNMS):
        return replace(nms._tuned, nms=nms)
    if isinstance(nms, str) and nms in _BY_NAME:
        return Recipe(nms=NMSSettings.parse(_BY_NAME[nms]))
    if isinstance(nms, Mapping) and 'config' not in nms:
        return Recipe(nms=NMSSettings.parse(nms))
    if (
        isinstance(nms, Mapping)
        or hasattr(nms, 'to_dict')
        or (is_path(nms) and os.path.exists(nms))
    ):
        return Recipe.tuned(nms)
    raise InputError(
        f"`nms` must be 'none', 'mmpose', 'default' or the JSON file of `tune`, not {nms!r}."
    )
