"""The choices that a diagnosis leaves open."""

from __future__ import annotations

from dataclasses import dataclass, fields
from typing import Any, Mapping

from ..model.findings import InputError, require_choice

RULES = ('paper', 'coco-analyze')
ASSOCIATIONS = ('greedy', 'best')
SWAP_SCALES = ('target', 'own')
# Below this OKS, a prediction and an annotation have nothing to do with each other.
RELATED = 0.1


@dataclass(frozen=True)
class Options:
    """The keys of the metric's `diagnosis` argument. `docs/definitions.md` explains each."""

    rule: str = 'paper'
    association: str = 'greedy'
    swap_scale: str = 'target'
    ks_limits: tuple[float, float] = (0.5, 0.85)
    oracle_nms: bool = True

    def __post_init__(self) -> None:
        require_choice('rule', self.rule, RULES)
        require_choice('association', self.association, ASSOCIATIONS)
        require_choice('swap_scale', self.swap_scale, SWAP_SCALES)
        if len(self.ks_limits) != 2 or not 0 < self.ks_limits[0] < self.ks_limits[1] < 1:
            raise InputError(
                f'`ks_limits` must be two rising numbers between 0 and 1, not {self.ks_limits!r}.'
            )

    @classmethod
    def from_config(cls, config: Mapping[str, Any]) -> Options:
        for key in config:
            require_choice('a key of diagnosis', key, [field.name for field in fields(cls)])
        return cls(**config)
