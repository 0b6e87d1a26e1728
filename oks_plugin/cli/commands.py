"""Calls a command's workflow, prints its result and writes its outputs."""

from __future__ import annotations

import io
import os
import sys
from contextlib import suppress
from typing import Any, Callable

from .. import api
from ..formats.metainfo import refuse_existing_metainfo
from ..formats.table import files_read_with
from ..formats.writing import refuse_unsafe_outputs
from ..render.exports import require_table_suffix
from ..render.result import figure_suffix, require_photo_folder
from ..structures.findings import InputError
from .flags import with_flags

_WORKFLOWS: dict[str, Callable[..., Any]] = dict(
    diagnose=api.diagnose,
    check=api.check,
    compare=api.compare,
    thresholds=api.thresholds,
    diff=api.diff,
    audit=api.audit,
    tune=api.tune,
    postprocess=api.postprocess_results,
    sigmas=api.estimate_sigmas,
)
_OUTPUTS = ('json', 'csv', 'table', 'figure', 'out', 'html')
_INPUTS = (
    *('annotations', 'predictions', 'a', 'b'),
    *('metainfo', 'prediction_metainfo', 'settings', 'nms', 'split', 'cutoff', 'scale'),
)


def run(arguments: dict[str, Any]) -> int:
    """Returns the exit status."""
    command = arguments.pop('command')
    # `diff` needs the photos too, for their names and sizes.
    images = arguments.get('images') if command == 'diff' else arguments.pop('images', None)
    columns = arguments.pop('columns', None)
    outputs = {kind: arguments.pop(kind) for kind in _OUTPUTS if kind in arguments}
    if columns and 'table' not in outputs:
        raise InputError('--columns is for the table. Add --table FILE, or leave it out.')
    _refuse_bad_outputs(command, outputs, images, arguments)

    result = _WORKFLOWS[command](**arguments)
    text, unshown = with_flags(str(result)), None
    try:
        _show(text)
    except OSError as error:
        unshown = error  # The files are written even if nobody reads the text.
    for kind, path in outputs.items():
        _write(result, command, kind, path, images, columns)
    if unshown:
        raise unshown
    return int((command == 'check' and not result.ok) or (command == 'diff' and not result.same))


def _refuse_bad_outputs(
    command: str, outputs: dict[str, str], images: str | None, arguments: dict[str, Any]
) -> None:
    """Before any work, so that none is lost."""
    given = [arguments.get(name) for name in _INPUTS]
    given = [path for each in given for path in (each if isinstance(each, list) else [each])]
    inputs = [path for path in given if isinstance(path, str)]
    if any(map(os.path.isfile, outputs.values())):
        split = arguments.get('split')
        inputs += [file for path in inputs for file in files_read_with(path, split)]
    refuse_unsafe_outputs({f'--{kind}': path for kind, path in outputs.items()}, inputs)
    if command == 'sigmas' and 'out' in outputs:
        refuse_existing_metainfo(outputs['out'])
    if 'table' in outputs:
        require_table_suffix(outputs['table'])
    if 'figure' in outputs:
        figure_suffix(outputs['figure'])
    if images is not None:
        if 'html' not in outputs and command != 'diff':
            raise InputError('--images is for the page. Add --html FILE, or leave it out.')
        require_photo_folder(images)


def _write(
    result: Any, command: str, kind: str, path: str, images: str | None, columns: list[str] | None
) -> None:
    if kind == 'json':
        result.write_json(path)
    elif kind == 'csv':
        result.write_csv(path)
    elif kind == 'table':
        result.write_table(path, columns)
    elif kind == 'figure':
        result.plot(path)
    elif kind == 'html':
        result.write_html(path, images)
    elif command == 'sigmas':
        result.write_metainfo(path)
    else:
        result.write_results(path)


def _show(text: str) -> None:
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors='backslashreplace')  # For names that a console cannot show.
    try:
        print(text, flush=True)
    except OSError:
        # Python would try again on its way out, and print the failure.
        with suppress(OSError):
            os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        raise
