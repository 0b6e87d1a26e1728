"""What the public functions take. The `Options` classes check the values."""

from __future__ import annotations

from typing import Any, Callable, Mapping, Protocol, Sequence, Union

import numpy as np

from ..formats.files import FilePath
from ..formats.settings import TuningDocument
from ..postprocess.nms import OKSNMS
from ..structures.annotations import Annotations
from ..structures.predictions import Predictions


class CocoObject(Protocol):
    """The `COCO` of pycocotools or xtcocotools, or what its `loadRes` returns."""

    dataset: Any


AnnotationSource = Union[FilePath, Mapping[str, Any], CocoObject, Annotations]
PredictionSource = Union[FilePath, Sequence[Mapping[str, Any]], CocoObject, Predictions]
# One model, a list of them, or by name one or several runs of each.
ModelSources = Union[
    PredictionSource,
    Sequence[PredictionSource],
    Mapping[str, Union[PredictionSource, Sequence[PredictionSource]]],
]
ModelSource = Union[FilePath, Callable[..., Any]]
ModelSettings = Mapping[str, Any]
SigmaValues = Union[float, Sequence[float], np.ndarray, Mapping[str, float]]
KeypointGroups = Mapping[str, Sequence[Union[str, int]]]
TunedSettings = Union[FilePath, Mapping[str, Any], TuningDocument]
NMSChoice = Union[str, OKSNMS, TunedSettings]
CutoffValues = Union[float, Sequence[float], TunedSettings]
