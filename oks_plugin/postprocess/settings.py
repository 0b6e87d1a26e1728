"""The options of OKS-NMS, checked once."""

from __future__ import annotations

from dataclasses import dataclass, fields
from numbers import Real
from typing import Any, Mapping, Sequence

from ..model.findings import InputError, require_choice
from ..model.geometry import AREA_PER_BOX

_CHOICES = dict(
    mode=('hard', 'gaussian', 'linear'),
    area=('box', 'keypoints', 'crop'),
    normalize=('kept', 'mean'),
    visibility=('both', 'candidate'),
    preset=(None, 'mmpose', 'hrnet'),
)
_PRESET = dict(area='crop', normalize='mean', per_category=False)
RESCORE_TERMS = (
    *('bias', 'score', 'box_score', 'confidence', 'certainty', 'size'),
    *('duplicates', 'agreement', 'consensus', 'outranked'),
)


@dataclass
class NMSSettings:
    """The arguments of `OKSNMS`, which describes them."""

    threshold: float = 0.9
    mode: str = 'hard'
    decay: float | None = None
    area: str = 'box'
    area_ratio: float | str = AREA_PER_BOX
    crop_aspect: float = 0.75
    normalize: str = 'kept'
    visibility_thr: float | None = None
    visibility: str = 'both'
    merge_thr: float | None = None
    rescore: Mapping[str, float] | None = None
    per_category: bool = True
    preset: str | None = None
    merge_powers: Sequence[float] = (2, 1)

    def __post_init__(self) -> None:
        for name, choices in _CHOICES.items():
            require_choice(name, getattr(self, name), choices)
        for name in ('threshold', 'merge_thr'):
            value = getattr(self, name)
            optional = value is None and name == 'merge_thr'
            if not optional and not (isinstance(value, Real) and 0 <= float(value) <= 1):
                raise InputError(f'`{name}` is an OKS, from 0 to 1, not {value!r}.')
        if self.decay is None:
            # The originals have one number for both purposes.
            self.decay = self.threshold if self.preset and self.mode == 'gaussian' else 2.0
        for name in ('decay', 'crop_aspect', 'area_ratio'):
            value = getattr(self, name)
            by_name = (name, value) == ('area_ratio', 'dataset')
            if not by_name and not (isinstance(value, Real) and float(value) > 0):
                raise InputError(f'`{name}` must be a number above 0, not {value!r}.')
        self.merge_powers = tuple(self.merge_powers)
        if len(self.merge_powers) != 2 or min(self.merge_powers) < 0:
            raise InputError(f'`merge_powers` must be two numbers from 0, not {self.merge_powers}.')
        for term in self.rescore or ():
            require_choice('a key of rescore', term, RESCORE_TERMS)
        if self.preset:
            vars(self).update(_PRESET, visibility='candidate' if self.preset == 'hrnet' else 'both')

    def __str__(self) -> str:
        """The options that differ from the defaults, as one would write them."""
        plain = NMSSettings(preset=self.preset, mode=self.mode, threshold=self.threshold)
        shown: dict[str, Any] = {'preset': self.preset} if self.preset else {}
        shown.update(mode=self.mode, threshold=self.threshold)
        for name in (field.name for field in fields(self)):
            if getattr(self, name) != getattr(plain, name):
                shown[name] = 'fitted' if name == 'rescore' else getattr(self, name)
        return ', '.join(f'{name} {value}' for name, value in shown.items())
