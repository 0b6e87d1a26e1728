"""What MMEngine's logger and message hub tell of the running loop, and how to warn in it."""

from __future__ import annotations

import logging
import os
from contextlib import contextmanager, suppress
from typing import Iterable, Iterator

from mmengine.logging import MessageHub, MMLogger, print_log

from ...render.layout import printable
from .config import LoopConfig, parse_config


def warn(message: str) -> None:
    print_log(printable(message), 'current', logging.WARNING)


@contextmanager
def never_fatal(what: str) -> Iterator[None]:
    """Turn any failure into a warning: no extra is worth a training run."""
    try:
        yield
    except Exception as error:
        warn(f'Could not {what} ({type(error).__name__}: {error}). Stock metrics are not affected.')


def training_progress() -> tuple[str, int] | None:
    """The unit and count of finished training, or None outside training."""
    hub = MessageHub.get_current_instance()
    if hub.get_info('loop_stage') != 'val' or hub.get_info('max_iters') is None:
        return None
    # An iteration-based loop calls its whole run one epoch.
    unit = 'epoch' if hub.get_info('max_epochs', 1) > 1 else 'iter'
    return unit, hub.get_info(unit, 0) + 1


def is_final() -> bool:
    """Whether this is a test or a run's last validation, and so is worth the costliest trials."""
    hub = MessageHub.get_current_instance()
    if training_progress() is None:
        return hub.get_info('loop_stage') in ('val', 'test')
    return bool(hub.get_info('iter', 0) + 1 >= hub.get_info('max_iters'))


def running_config() -> LoopConfig:
    """Return the config of the running loop. It is empty without a runner."""
    hub = MessageHub.get_current_instance()
    loop = 'val' if hub.get_info('loop_stage') == 'val' else 'test'
    with suppress(SyntaxError, ValueError):  # MMEngine prints objects in a config as it can.
        return LoopConfig(parse_config(hub.get_info('cfg') or ''), loop)
    return LoopConfig({}, loop)


def log_folder_of_test() -> str | None:
    """A test's reports go here by default. A validation, or a metric without a runner, has none."""
    log_file = MMLogger.get_current_instance().log_file
    is_test = MessageHub.get_current_instance().get_info('loop_stage') == 'test'
    return os.path.dirname(log_file) if is_test and log_file else None


def keep_unsmoothed(keys: Iterable[str]) -> None:
    """MMEngine logs a key with `loss` in it as the mean of its last values, so forget those."""
    scalars = MessageHub.get_current_instance().log_scalars
    for key in keys:
        for stage in ('val', 'test') if '/loss_' in key else ():
            scalars.pop(f'{stage}/{key}', None)


def registered_ann_file(dataset_name: str | None) -> str | None:
    """MMPose's datasets leave their annotation file in the message hub for their metric."""
    return MessageHub.get_current_instance().get_info(f'{dataset_name}_ann_file')
