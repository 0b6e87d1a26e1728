"""The options of OKS-NMS, checked once."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any, Dict, List, Literal, Mapping, Optional, Tuple, Union

from msgspec import Meta
from typing_extensions import Annotated, get_args

from ..structures.findings import InputError
from ..structures.geometry import AREA_PER_BOX
from ..structures.options import Flag, Number, Options, Positive, checked, describe

RescoreTerm = Literal[
    'bias', 'score', 'box_score', 'confidence', 'certainty', 'size',
    'duplicates', 'agreement', 'consensus', 'outranked',
    'peak', 'sharpness', 'size_squared', 'fill', 'inside', 'confidence_inside',
]  # fmt: skip
RESCORE_TERMS = get_args(RescoreTerm)

OKS = Annotated[float, Meta(ge=0, le=1, description='an OKS, from 0 to 1')]
_Power = Annotated[float, Meta(ge=0, le=64)]
_Powers = Annotated[Tuple[_Power, _Power], Meta(description='two numbers from 0 to 64')]
_Coefficients = Annotated[
    Dict[RescoreTerm, Number],
    Meta(description=f'a mapping to finite numbers, whose keys are each {describe(RescoreTerm)}'),
]
_Rows = Annotated[
    List[Annotated[List[Number], Meta(min_length=6, max_length=6)]],
    Meta(min_length=1, description='rows of six finite numbers: one, or one for each keypoint'),
]
_PRESET = dict(area='crop', normalize='mean', per_category=False)


@dataclass
class NMSSettings(Options):
    """The arguments of `OKSNMS`, which describes them."""

    threshold: OKS = 0.9
    mode: Literal['hard', 'gaussian', 'linear'] = 'hard'
    decay: Optional[Positive] = None
    area: Literal['box', 'keypoints', 'crop'] = 'box'
    area_ratio: Union[Positive, Literal['dataset']] = AREA_PER_BOX
    crop_aspect: Positive = 0.75
    normalize: Literal['kept', 'mean'] = 'kept'
    visibility_thr: Optional[Number] = None
    visibility: Literal['both', 'candidate'] = 'both'
    merge_thr: Optional[OKS] = None
    rescore: Optional[_Coefficients] = None
    per_category: Flag = True
    preset: Optional[Literal['mmpose', 'hrnet']] = None
    merge_powers: _Powers = (2, 1)
    nudge: Optional[_Rows] = None

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.rescore == {}:
            raise InputError('`rescore` is empty, so all poses would tie. Give terms, or None.')
        if self.decay is None:
            # The originals have one number for both purposes.
            is_original = self.preset and self.mode == 'gaussian'
            self.decay = checked('threshold', self.threshold, Positive) if is_original else 2.0
        if self.preset:
            vars(self).update(_PRESET, visibility='candidate' if self.preset == 'hrnet' else 'both')

    @classmethod
    def parse(cls, config: Any) -> NMSSettings:
        """`dict(type='OKSNMS', ...)` is read without the registry, which is slow to import."""
        if isinstance(config, NMSSettings):
            return config
        if isinstance(config, Mapping):
            kind = config.get('type', 'OKSNMS')
            # A config names a class by itself, or as text with or without its package.
            if str(getattr(kind, '__name__', kind)).rpartition('.')[2] != 'OKSNMS':
                raise InputError(f"The `type` of `nms` must be 'OKSNMS', not {kind!r}.")
            config = {key: value for key, value in config.items() if key not in ('type', '_scope_')}
        return NMSSettings.from_config(config, 'nms')

    @property
    def as_config(self) -> dict[str, Any]:
        """The mode, the threshold, and the options that differ from their defaults."""
        plain = NMSSettings(preset=self.preset, mode=self.mode, threshold=self.threshold)
        config: dict[str, Any] = {'preset': self.preset} if self.preset else {}
        config.update(mode=self.mode, threshold=self.threshold)
        for name in self.option_names():
            if getattr(self, name) != getattr(plain, name):
                config[name] = getattr(self, name)
        return config

    def __str__(self) -> str:
        return ', '.join(
            f'{name} {"fitted" if name in ("rescore", "nudge") else value}'
            for name, value in self.as_config.items()
        )
