"""The options that say how labels and predictions are read and measured."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Literal, Optional, Sequence, Union

from ..structures.findings import InputError, quote_first
from ..structures.instances import Id
from ..structures.options import (
    Count,
    Flag,
    Groups,
    Index,
    Name,
    Names,
    Options,
    PathName,
    Sigmas,
    distinct,
)
from ..structures.protocol import COCO_MAX_DETS, IouType, Protocol
from ..structures.units import AUTO, NONE

FormatName = Literal[
    'coco', 'yolo', 'deeplabcut', 'sleap', 'mmpose', 'inferencer', 'alphapose', 'openpose'
]


@dataclass(frozen=True)
class InputOptions(Options):
    """`diagnose` describes each option. Without labels, the folder `photos` tells the images."""

    metainfo: Optional[PathName] = None
    sigmas: Optional[Sigmas] = None
    iou_type: Optional[IouType] = None
    use_area: Optional[Flag] = None
    max_dets: Optional[Count] = None
    groups: Optional[Groups] = None
    slice_by: Optional[Names] = None
    resample_by: Name = AUTO
    category: Union[Name, Index, None] = None
    split: Optional[PathName] = None
    format: Optional[FormatName] = None
    prediction_format: Optional[FormatName] = None
    prediction_metainfo: Optional[PathName] = None
    photos: Optional[PathName] = None

    @property
    def slice_fields(self) -> list[str]:
        named = [self.slice_by] if isinstance(self.slice_by, str) else self.slice_by
        return distinct('slice_by', named or [])

    @property
    def named_fields(self) -> dict[str, str]:
        """Each field of the images or annotations that an option names comes with that option."""
        unit = {} if self.resample_by in (AUTO, NONE) else {self.resample_by: 'resample_by'}
        return {**unit, **dict.fromkeys(self.slice_fields, 'slice_by')}

    def protocol(self, usual_max_dets: int = COCO_MAX_DETS) -> Protocol:
        groups = {str(name): members for name, members in (self.groups or {}).items()}
        use_area = self.use_area is None or bool(self.use_area)
        max_dets = self.max_dets or usual_max_dets
        return Protocol(self.iou_type or 'keypoints', use_area, max_dets, groups)

    def chosen_category(self, ids: Sequence[Id], names: Sequence[str]) -> Id | None:
        """The id of the category that was asked for, by its name or its id."""
        if self.category is None:
            return None
        known = {**{str(each): each for each in ids}, **dict(zip(names, ids))}
        if str(self.category) not in known:
            raise InputError(
                f'`category` must be one of {quote_first(names, 20)}, or an id '
                f'({quote_first(ids, 20)}), not {self.category!r}.'
            )
        return known[str(self.category)]
