"""What running a model again would change, and how it is put back."""

from __future__ import annotations

import random
from contextlib import contextmanager
from typing import Any, Iterator

import numpy as np
import torch
from mmengine.model import is_model_wrapper


class Weights:
    """A copy of the weights that were evaluated, since `EMAHook` swaps them out afterwards."""

    def __init__(self, model: torch.nn.Module) -> None:
        self._model, self._saved = model, _copy_of(model)

    @contextmanager
    def loaded(self) -> Iterator[None]:
        """Give the model the saved weights, and then its own again."""
        current = _copy_of(self._model)
        try:
            _load(self._model, self._saved)
            yield
        finally:
            _load(self._model, current)


@contextmanager
def keeping_buffers(model: torch.nn.Module) -> Iterator[None]:
    """Lend the model copies of its buffers, as a quantiser's observers learn in any mode."""
    originals = {module: module._buffers.copy() for module in model.modules()}
    try:
        for module, buffers in originals.items():
            module._buffers.update({k: v.clone() for k, v in buffers.items() if v is not None})
        yield
    finally:
        for module, buffers in originals.items():
            module._buffers.clear()
            module._buffers.update(buffers)


@contextmanager
def keeping_random_state() -> Iterator[None]:
    states = random.getstate(), np.random.get_state()
    devices = [torch.cuda.current_device()] if torch.cuda.is_initialized() else []
    try:
        with torch.random.fork_rng(devices):
            yield
    finally:
        random.setstate(states[0])
        np.random.set_state(states[1])


def _tensors_of(model: torch.nn.Module) -> list[torch.Tensor]:
    return [*model.parameters(), *model.buffers()]


def _copy_of(model: torch.nn.Module) -> list[torch.Tensor]:
    return [each.detach().to('cpu', copy=True) for each in _tensors_of(model)]


def _load(model: torch.nn.Module, values: list[torch.Tensor]) -> None:
    for tensor, value in zip(_tensors_of(model), values):
        # A buffer may be an expanded view, which cannot be written to, and which never changes.
        if not torch.equal(tensor.detach().cpu(), value):
            tensor.data.copy_(value)


def unwrapped(model: Any) -> Any:
    """Take off a distributed wrapper, so that one process can run the model alone."""
    return model.module if is_model_wrapper(model) else model
