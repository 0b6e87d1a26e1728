"""The choices that a diagnosis leaves open."""

from __future__ import annotations

from dataclasses import dataclass
from typing import List, Literal, Tuple, Union

from msgspec import Meta
from typing_extensions import Annotated

from ..structures.findings import InputError
from ..structures.options import Flag, Number, Options

# Below this OKS, a prediction and an annotation have nothing to do with each other.
RELATED = 0.1

Rule = Literal['paper', 'coco-analyze']
Association = Literal['greedy', 'best']
SwapScale = Literal['target', 'own']
_Inside = Annotated[float, Meta(ge=1e-6, le=1 - 1e-6)]
_ByKeypoint = Annotated[List[Number], Meta(description='one for each keypoint')]
_TWO_LIMITS = 'two rising numbers between 0 and 1'


@dataclass(frozen=True)
class ErrorDefinitions(Options):
    """The keys of the metric's `diagnosis` argument. `docs/definitions.md` explains each."""

    rule: Rule = 'paper'
    association: Association = 'greedy'
    swap_scale: SwapScale = 'target'
    ks_limits: Annotated[Tuple[_Inside, _Inside], Meta(description=_TWO_LIMITS)] = (0.5, 0.85)
    oracle_nms: Flag = True
    cutoff: Union[Number, _ByKeypoint, None] = None

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.ks_limits[0] >= self.ks_limits[1]:
            raise InputError(f'`ks_limits` must be {_TWO_LIMITS}, not {self.ks_limits!r}.')
