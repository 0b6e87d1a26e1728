"""What a pose is made of: named keypoints, their sigmas, mirror pairs and limbs."""

from __future__ import annotations

import re
from dataclasses import dataclass, replace
from typing import Mapping, Sequence, Union

import numpy as np

from .findings import InputError, some

Sigmas = Union[float, Sequence[float], Mapping[str, float], np.ndarray]

# What may stand for a side, and what then stands for the other: `left_x`, `L_x`, `Lsho`, `x.l`.
_SIDE_SPELLINGS = ((r'left', 'right'), (r'(?<![a-z])l', 'r'), (r'l(?![a-z])', 'r'))


@dataclass(frozen=True, eq=False)
class Skeleton:
    """The one source of sigmas for NMS, AP and the diagnosis.

    Attributes:
        names: One for each keypoint.
        sigmas: Empty while unknown. MMPose's are float32 and stay so, as parity depends on it.
        mirror: The index of each keypoint's left-right counterpart, or its own.
        limbs: Pairs of keypoint indices, for drawing.
        source: Where the sigmas came from, in words.
    """

    names: tuple[str, ...]
    sigmas: np.ndarray
    mirror: np.ndarray
    limbs: tuple[tuple[int, int], ...] = ()
    source: str = ''
    mirror_is_inferred: bool = False

    def __len__(self) -> int:
        return len(self.names)

    @property
    def variances(self) -> np.ndarray:
        return (self.sigmas * 2) ** 2

    @property
    def mirror_pairs(self) -> list[tuple[str, str]]:
        return [(self.names[i], self.names[j]) for i, j in enumerate(self.mirror) if i < j]

    def describe_mirror(self) -> str:
        pairs = ', '.join('/'.join(pair) for pair in self.mirror_pairs) or 'none'
        return f'{pairs} (inferred from the names)' if self.mirror_is_inferred else pairs

    def indices(self, keypoints: Sequence[str | int], option: str) -> np.ndarray:
        """The indices of keypoints that `option` gives by name or by index."""
        known = {key: i for i, name in enumerate(self.names) for key in (i, name)}
        unknown = [key for key in keypoints if key not in known]
        if unknown or not len(keypoints):
            raise InputError(
                f'`{option}` names {some(unknown) or "no keypoint"}, but the keypoints are '
                f'0 to {len(self) - 1}, or {some(self.names, 20)}.'
            )
        return np.array([known[key] for key in keypoints])

    def with_sigmas(self, sigmas: Sigmas | None) -> Skeleton:
        """Override the sigmas with a list, one number for all, or a mapping by name."""
        if sigmas is None:
            return self
        if not isinstance(sigmas, Mapping):
            return replace(self, sigmas=as_sigmas(sigmas, len(self)), source='the `sigmas` option')

        values = np.full(len(self), np.nan)
        if len(self.sigmas) == len(self):
            values[:] = self.sigmas
        values[self.indices(list(sigmas), 'sigmas')] = as_sigmas(list(sigmas.values()), len(sigmas))
        missing = [name for name, value in zip(self.names, values) if np.isnan(value)]
        if missing:
            raise InputError(f'`sigmas` has no value for {some(missing)}. Add one for each.')
        rest = f' and {self.source}' if len(sigmas) < len(self) else ''
        return replace(self, sigmas=values, source=f'the `sigmas` option{rest}')


def as_sigmas(sigmas: object, keypoint_count: int) -> np.ndarray:
    """Sigmas as an array, in which one number stands for all keypoints."""
    values = np.asarray(sigmas)
    if values.ndim > 1 or values.dtype.kind not in 'fiu' or not np.all(values > 0):
        raise InputError(f'`sigmas` must be numbers above 0, such as 0.05, not {sigmas!r}.')
    return values if values.ndim else np.full(keypoint_count, float(values))


def infer_mirror(names: Sequence[str]) -> np.ndarray:
    """Pair the names that differ only in their side."""
    position = {name.lower(): i for i, name in enumerate(names)}
    mirror = np.arange(len(names))
    for pattern, opposite in _SIDE_SPELLINGS:
        for name, i in position.items():
            for side in re.finditer(pattern, name):
                j = position.get(name[: side.start()] + opposite + name[side.end() :])
                if j is not None and mirror[i] == i and mirror[j] == j:
                    mirror[i], mirror[j] = j, i
    return mirror


def _coco_person() -> Skeleton:
    sided = dict(eye=25, ear=35, shoulder=79, elbow=72, wrist=62, hip=107, knee=87, ankle=89)
    names = ('nose', *(f'{side}_{part}' for part in sided for side in ('left', 'right')))
    sigmas = np.array([0.26, *np.repeat(list(sided.values()), 2) / 100]) / 10
    chains = ((3, 1, 0, 2, 4), (9, 7, 5, 6, 8, 10), (15, 13, 11, 12, 14, 16), (5, 11), (6, 12))
    limbs = tuple(limb for chain in chains for limb in zip(chain, chain[1:]))
    return Skeleton(names, sigmas, infer_mirror(names), limbs, 'COCO')


COCO_PERSON = _coco_person()
