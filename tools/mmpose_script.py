"""Runs one of the scripts that ship inside MMPose, so that ours take exactly its flags."""

from __future__ import annotations

import os
import runpy
import sys
from pathlib import Path
from typing import Any

import stack_compat


def run(name: str) -> None:
    """Run MMPose's `tools/<name>` with this process's arguments."""
    # A checkout works without being installed.
    sys.path.insert(1, str(Path(__file__).resolve().parents[1]))
    stack_compat.enable()
    import mmpose
    import torch

    if 'WORLD_SIZE' in os.environ and not torch.cuda.is_available():
        _distribute_over_cpus()
    package = Path(mmpose.__file__).parent
    runpy.run_path(str(package / '.mim' / 'tools' / name), run_name='__main__')


def _distribute_over_cpus() -> None:
    # MMEngine's launcher and its model wrapper both assume one GPU a process.
    import torch.distributed
    from mmengine.model import MMDistributedDataParallel

    torch.distributed.init_process_group('gloo')
    original = MMDistributedDataParallel.__init__

    def without_devices(self: Any, *args: Any, **kwargs: Any) -> None:
        original(self, *args, **{**kwargs, 'device_ids': None})

    MMDistributedDataParallel.__init__ = without_devices
