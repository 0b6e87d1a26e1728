"""What a checkpoint tells: the config that it was trained with, and `weights-missing`."""

from __future__ import annotations

from collections import Counter
from itertools import chain, takewhile
from operator import eq
from typing import Any, Hashable, Iterator, Mapping

import torch

from ...explain.hypothesis import ANY_TOOL, Detector
from ...explain.rerun import Variant
from .config import LoopConfig, parse_config

WEIGHTS_MISSING = Detector('weights-missing')

# Parameters with these in their names serve the training alone, so checkpoints often lack them.
_UNUSED_IN_TESTS = ('loss', 'teacher')
_VALUES_COMPARED = 8


class Checkpoint:
    """Keeps what is needed of one that is about to be loaded into `model`, and not its weights."""

    def __init__(self, checkpoint: Mapping[str, Any], model: torch.nn.Module) -> None:
        self._before = _marks_of(model)
        weights = checkpoint.get('state_dict', checkpoint)
        self._marks = {k: _mark(v) for k, v in weights.items() if isinstance(v, torch.Tensor)}
        self._averages = set(map(_mark, checkpoint.get('ema_state_dict', {}).values()))
        meta = checkpoint.get('meta')
        self._config = meta.get('cfg') if isinstance(meta, Mapping) else None

    def training(self) -> LoopConfig | None:
        return (
            LoopConfig(parse_config(self._config), 'train')
            if isinstance(self._config, str)
            else None
        )

    def weights_missing(
        self, model: torch.nn.Module, will_train: bool = False
    ) -> Iterator[Variant]:
        """Find what loading left unset. This goes by values, as models rename old keys to load."""
        marks = _marks_of(model)
        used = [name for name in marks if not any(word in name for word in _UNUSED_IN_TESTS)]
        stored = {*self._marks.values(), *self._averages}
        unchanged = [name for name in used if marks[name] == self._before.get(name)]
        if not (unset := [name for name in unchanged if marks[name] not in stored]):
            return
        evidence: dict[str, Any] = dict(unset=len(unset), weights=len(used), first=unset[0])
        seen = 'The checkpoint left {unset:,} of {weights:,} weights unset, `{first}` first.'
        seen += ' They start untrained.' if will_train else ''
        fix = '' if will_train else 'Test it with the config that it was trained with.'
        if unset[0] in self._marks:
            seen += ' Its shape is {stored} there, and {own} here.'
            evidence.update(stored=self._marks[unset[0]][0], own=marks[unset[0]][0])
        elif renaming := self._likely_renaming({name: marks[name] for name in unset}, marks):
            fix = 'Rename its keys from `{stored}*` to `{own}*`.'
            evidence.update(stored=renaming[0], own=renaming[1])
        yield Variant(
            'fault',
            seen,
            {ANY_TOOL: fix},
            evidence,
            name='weights',
            is_last=True,
            detector=WEIGHTS_MISSING,
        )

    def _likely_renaming(
        self, unset: Mapping[str, Any], own: Mapping[str, Any]
    ) -> tuple[str, str] | None:
        """The start of the checkpoint's keys, and what it would have to be."""
        spare: dict[Hashable, list[str]] = {}
        for key, (shape, _) in self._marks.items():
            if key not in own:
                spare.setdefault(shape, []).append(key)
        votes = Counter(
            starts
            for name, (shape, _) in unset.items()
            for key in spare.get(shape, ())
            if (starts := _differing_starts(key, name))
        )
        return votes.most_common(1)[0][0] if votes else None


def _marks_of(model: torch.nn.Module) -> dict[str, Any]:
    # Other buffers may be constants that no checkpoint holds.
    statistics = ((name, each) for name, each in model.named_buffers() if '.running_' in name)
    return {name: _mark(each) for name, each in chain(model.named_parameters(), statistics)}


def _mark(tensor: torch.Tensor) -> tuple[tuple[int, ...], bytes]:
    """A mark is a tensor's shape and a few values, which are the same in any precision."""
    values = tensor.detach().flatten()
    values = values[:: len(values) // _VALUES_COMPARED + 1].float().cpu()
    return tuple(tensor.shape), values.numpy().tobytes()


def _differing_starts(a: str, b: str) -> tuple[str, str] | None:
    """What is left of two dotted keys without their common end, if they have one."""
    first, second = a.split('.'), b.split('.')
    shared = sum(takewhile(bool, map(eq, reversed(first), reversed(second))))
    start, other = (
        ''.join(f'{name}.' for name in each[: len(each) - shared]) for each in (first, second)
    )
    return (start, other) if shared else None
