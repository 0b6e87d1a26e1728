"""The choices that a diagnosis leaves open."""

from __future__ import annotations

from dataclasses import dataclass
from typing import List, Literal, Mapping, NamedTuple, Tuple, Union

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
# A verdict names every cause that costs at least this share of the largest.
_ABOUT_EQUAL = 0.8
NEGLIGIBLE = 1e-9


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


class Cause(NamedTuple):
    """`point_class` is the class whose keypoints its edit moves onto their labels, if any."""

    meaning: str
    counted_in: str
    point_class: str | None = None


CAUSES = dict(
    miss=Cause('far from any plausible keypoint', 'keypoint', 'miss'),
    swap=Cause("on another object's keypoint", 'keypoint', 'swap'),
    inversion=Cause('left and right confused', 'keypoint', 'inversion'),
    jitter=Cause('near the label, but not close', 'keypoint', 'jitter'),
    fine=Cause('close, but not exact', 'keypoint', 'good'),
    score=Cause('worse poses ranked above better ones', 'pose'),
    duplicate=Cause('extra pose on an object already taken', 'pose'),
    background=Cause('pose on no labelled object', 'pose'),
    undetected=Cause('labelled object left without a pose', 'object'),
)
POINT_CAUSES = {name: cause.point_class for name, cause in CAUSES.items() if cause.point_class}


def largest_first(budget: Mapping[str, float]) -> list[str]:
    return sorted(budget, key=lambda cause: -budget[cause])


def largest_causes(budget: Mapping[str, float]) -> list[str]:
    least = max(_ABOUT_EQUAL * max(budget.values()), NEGLIGIBLE)
    return [cause for cause in largest_first(budget) if budget[cause] >= least]
