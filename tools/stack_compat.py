"""Lets MMPose 1.3 run on today's pip stack. Only `tools/` and the tests switch this on."""

from __future__ import annotations

import importlib.machinery
import importlib.util
import sys
import types
from typing import Any, Callable, NoReturn


def enable() -> None:
    """Call before anything imports `mmpose.models`. Changes nothing on an older, full stack."""
    _stand_in_for_compiled_ops()
    _allow_mmengine_checkpoints()


class _MissingOps(types.ModuleType):
    def __getattr__(self, name: str) -> Callable[..., NoReturn]:
        if name.startswith('__'):
            raise AttributeError(name)

        def refuse(*args: Any, **kwargs: Any) -> NoReturn:
            raise RuntimeError(
                f'This model calls the compiled op `{name}`, which mmcv-lite lacks. '
                'Install the full mmcv 2.1.0, for example from conda-forge.'
            )

        return refuse


def _stand_in_for_compiled_ops() -> None:
    # `mmpose.models` imports the ops although few models call them.
    name = 'mmcv._ext'
    if importlib.util.find_spec(name) is None:
        module = sys.modules[name] = _MissingOps(name)
        module.__spec__ = importlib.machinery.ModuleSpec(name, loader=None)


def _allow_mmengine_checkpoints() -> None:
    # From torch 2.6, `torch.load` refuses the training history that MMEngine saves.
    import numpy as np
    import torch
    from mmengine.logging import HistoryBuffer
    from mmengine.utils import digit_version

    if digit_version(torch.__version__) < digit_version('2.6.0'):
        return

    def history_statistic(owner: object, name: str) -> Any:
        # The real `getattr` would let a checkpoint reach, and run, any function.
        if owner is not HistoryBuffer or name not in ('min', 'max', 'mean', 'current'):
            raise RuntimeError(f'Refused to load a checkpoint that asks for {owner!r}.{name}.')
        return getattr(HistoryBuffer, name)

    rebuild_array = np.zeros(1).__reduce__()[0]
    rebuild_scalar = np.float64().__reduce__()[0]
    dtypes = [type(np.dtype(name)) for name in ('float64', 'float32', 'int64', 'uint8')]
    allowed: list[Any] = [HistoryBuffer, np.ndarray, np.dtype, rebuild_array, rebuild_scalar]
    # An empty array's data is pickled as a call to `bytes`.
    torch.serialization.add_safe_globals(
        [*allowed, *dtypes, bytes, (history_statistic, 'builtins.getattr')]
    )
