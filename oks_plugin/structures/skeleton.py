"""What a pose is made of: named keypoints, their sigmas, mirror pairs and limbs."""

from __future__ import annotations

import re
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Mapping, Sequence

import numpy as np

from .findings import InputError, quote_first
from .options import Sigmas, checked, require_distinct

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
        sigmas_are_default: Whether they are a format's, for want of the user's own.
    """

    names: tuple[str, ...]
    sigmas: np.ndarray
    mirror: np.ndarray
    limbs: tuple[tuple[int, int], ...] = ()
    source: str = ''
    mirror_is_inferred: bool = False
    sigmas_are_default: bool = False

    def __post_init__(self) -> None:
        object.__setattr__(self, 'names', told_apart(self.names))

    @classmethod
    def named(cls, names: Sequence[str], limbs: Sequence[tuple[int, int]] = ()) -> Skeleton:
        """What names alone tell: mirror pairs, and for COCO's 17 the sigmas and limbs."""
        names, limbs = tuple(names), tuple(limbs)
        skeleton = cls(names, np.empty(0), infer_mirror(names), limbs, mirror_is_inferred=True)
        in_coco = find_names(names, COCO_PERSON.names)
        if sorted(in_coco) != list(range(len(COCO_PERSON))):
            return skeleton
        own = np.argsort(in_coco).tolist()
        return replace(
            skeleton,
            sigmas=COCO_PERSON.sigmas[in_coco],
            limbs=tuple((own[a], own[b]) for a, b in COCO_PERSON.limbs),
            source="COCO, by the keypoints' names",
            mirror_is_inferred=False,
        )

    @classmethod
    def numbered(cls, count: int) -> Skeleton:
        return cls.named([str(k) for k in range(count)])

    def __len__(self) -> int:
        return len(self.names)

    @property
    def variances(self) -> np.ndarray:
        return (self.sigmas * 2) ** 2

    @property
    def paired(self) -> np.ndarray:
        """Whether each keypoint has a mirror image other than itself."""
        return self.mirror != np.arange(len(self))

    @property
    def mirror_pairs(self) -> list[tuple[str, str]]:
        return [(self.names[i], self.names[j]) for i, j in enumerate(self.mirror) if i < j]

    @property
    def has_names(self) -> bool:
        return not all(name.isdecimal() for name in self.names)

    def with_default_sigmas(self, sigmas: Any, source: str) -> Skeleton:
        return replace(
            self, sigmas=np.full(len(self), sigmas, float), source=source, sigmas_are_default=True
        )

    def describe_mirror(self) -> str:
        pairs = ', '.join('/'.join(pair) for pair in self.mirror_pairs) or 'none'
        return f'{pairs} (inferred from the names)' if self.mirror_is_inferred else pairs

    def require_keypoints(self, keypoints: Sequence[Any], option: str) -> None:
        """Refuse an `option` that does not give some of these, each once, by name or by index."""
        unknown = [key for key in keypoints if key not in self._index]
        if unknown or not len(keypoints):
            raise InputError(
                f'`{option}` names {quote_first(unknown) or "no keypoint"}, but the keypoints are '
                f'0 to {len(self) - 1}, or {quote_first(self.names, 20)}.'
            )
        require_distinct(option, [self._index[key] for key in keypoints])

    def indices(self, keypoints: Sequence[Any], option: str) -> np.ndarray:
        self.require_keypoints(keypoints, option)
        return np.array([self._index[key] for key in keypoints])

    @cached_property
    def _index(self) -> dict[str | int, int]:
        return {
            **{name: i for i, name in enumerate(self.names)},
            **{i: i for i in range(len(self))},
        }

    def with_sigmas(self, sigmas: Sigmas | None) -> Skeleton:
        """Override the sigmas with a list, one number for all, or a mapping by name."""
        if sigmas is None:
            return self
        if not isinstance(sigmas, Mapping):
            return replace(
                self,
                sigmas=as_sigmas(sigmas, len(self)),
                source='the `sigmas` option',
                sigmas_are_default=False,
            )

        values = np.full(len(self), np.nan)
        if len(self.sigmas) == len(self):
            values[:] = self.sigmas
        values[self.indices(list(sigmas), 'sigmas')] = as_sigmas(list(sigmas.values()), len(sigmas))
        missing = [name for name, value in zip(self.names, values) if np.isnan(value)]
        if missing:
            raise InputError(f'`sigmas` has no value for {quote_first(missing)}. Add one for each.')
        rest = f' and {self.source}' if len(sigmas) < len(self) else ''
        return replace(
            self, sigmas=values, source=f'the `sigmas` option{rest}', sigmas_are_default=False
        )


def as_sigmas(sigmas: object, keypoint_count: int) -> np.ndarray:
    """Sigmas as an array, in which one number stands for all keypoints."""
    if isinstance(checked('sigmas', sigmas, Sigmas), dict):
        raise InputError('`sigmas` must be one number or a list here, as keypoints have no names.')
    values = np.asarray(sigmas)
    return values if values.ndim else np.full(keypoint_count, float(values))


def told_apart(names: Sequence[str]) -> tuple[str, ...]:
    """Number the keypoints that share a name, since reports and settings go by names."""
    distinct: dict[str, None] = {}
    for name in names:
        spellings = (f'{name}_{n}' if n > 1 else name for n in range(1, len(names) + 1))
        distinct[next(each for each in spellings if each not in distinct)] = None
    return tuple(distinct)


def find_names(names: Sequence[str], among: Sequence[str]) -> np.ndarray:
    """Each name gets its position, or -1, however it is spelled: `LBigToe` is `left_big_toe`."""
    position = {_spelled_plainly(name): i for i, name in enumerate(among)}
    return np.array([position.get(_spelled_plainly(name), -1) for name in names], np.intp)


def _spelled_plainly(name: str) -> tuple[str, str]:
    words = re.findall(r'[^\W_]+', re.sub(r'(?<=.)(?=[A-Z][a-z])', ' ', name).lower())
    sides = ('l', 'left', 'r', 'right')
    side = ''.join(word[0] for word in words if word in sides)
    return side, ''.join(word for word in words if word not in sides)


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
    # As COCO's evaluation lists them, which is ten times their value.
    tenfold_sigmas = dict(
        nose=0.26,
        left_eye=0.25, right_eye=0.25,
        left_ear=0.35, right_ear=0.35,
        left_shoulder=0.79, right_shoulder=0.79,
        left_elbow=0.72, right_elbow=0.72,
        left_wrist=0.62, right_wrist=0.62,
        left_hip=1.07, right_hip=1.07,
        left_knee=0.87, right_knee=0.87,
        left_ankle=0.89, right_ankle=0.89,
    )  # fmt: skip
    chains = (
        'left_ear left_eye nose right_eye right_ear',
        'left_wrist left_elbow left_shoulder right_shoulder right_elbow right_wrist',
        'left_ankle left_knee left_hip right_hip right_knee right_ankle',
        'left_shoulder left_hip',
        'right_shoulder right_hip',
    )
    names = tuple(tenfold_sigmas)
    joints = [[names.index(name) for name in chain.split()] for chain in chains]
    limbs = tuple(limb for chain in joints for limb in zip(chain, chain[1:]))
    sigmas = np.array([tenfold_sigmas[name] for name in names]) / 10
    return Skeleton(names, sigmas, infer_mirror(names), limbs, 'COCO')


COCO_PERSON = _coco_person()
