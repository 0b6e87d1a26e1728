"""Ultralytics' pose models. It is imported only by the other files here, and so only when used."""

from __future__ import annotations

import atexit
import os
import tempfile
from importlib import import_module
from typing import Any, Mapping, Sequence

from ...formats.files import is_path, optional_library
from ...structures.findings import InputError
from ..hook_options import HookOptions

_MODEL_ENDINGS = ('.pt', '.onnx', '.engine', '.torchscript', '.tflite', '_openvino_model')


def add_yolo_callbacks(
    model: Any,
    report_dir: str | bool | None = None,
    slice_by: Sequence[str] | None = None,
    groups: Mapping[str, Sequence[str | int]] | None = None,
    resample_by: str = 'auto',
    images: str | None = None,
    rerun: float = 60,
) -> Any:
    """Have an Ultralytics model diagnose each `val`, and each validation of `train`.

    The arguments are those of `DiagnosisHook`. Whatever goes wrong later is a warning.

    Args:
        model: A `YOLO` whose task is 'pose'.
        report_dir: Where to write the reports. By default the run's own folder. False writes none.
        images: The folder of the photos, to embed them in the page.

    Returns:
        The same model.
    """
    options = HookOptions.from_arguments(locals())
    if getattr(model, 'task', None) != 'pose':
        found = getattr(model, 'task', type(model).__name__)
        raise InputError(f"`model` must be a `YOLO` whose task is 'pose', not {found!r}.")
    module('callbacks').Callbacks(options).attach_to(model)
    return model


def module(name: str) -> Any:
    """Import one of the files here that need Ultralytics."""
    optional_library('ultralytics', 'yolo', 'Running this model')
    return import_module(f'.{name}', __name__)


def is_model_file(source: Any) -> bool:
    return is_path(source) and os.fspath(source).lower().rstrip('/\\').endswith(_MODEL_ENDINGS)


def isolate() -> None:
    """Keep Ultralytics off the network and out of the user's settings, for the whole process."""
    folder = tempfile.TemporaryDirectory()
    atexit.register(folder.cleanup)
    os.environ.update(
        YOLO_OFFLINE='1', YOLO_AUTOINSTALL='0', YOLO_VERBOSE='0', YOLO_CONFIG_DIR=folder.name
    )
