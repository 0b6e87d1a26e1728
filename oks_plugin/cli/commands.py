"""Calls a command's workflow, prints its result and writes its outputs."""

from __future__ import annotations

import io
import os
import sys
from contextlib import suppress
from importlib import import_module
from typing import Any

from ..formats.metainfo import refuse_existing_metainfo
from ..formats.table import files_read_with
from ..formats.writing import refuse_unsafe_outputs
from ..model.findings import InputError
from ..render.exports import exporter_for
from ..workflows.result import photo_folder

# A command has a module of its name in `workflows`, and a function of that name or of this one.
_FUNCTIONS = dict(postprocess='postprocess_results', sigmas='estimate_sigmas')
_WRITTEN_BY_OUT = dict(postprocess='results', sigmas='metainfo')
_OUTPUTS = ('json', 'csv', 'table', 'out', 'html')
_INPUTS = (
    'annotations',
    'predictions',
    'a',
    'b',
    'metainfo',
    'prediction_metainfo',
    'settings',
    'nms',
    'split',
)


def run(arguments: dict[str, Any]) -> int:
    command = arguments.pop('command')
    images = arguments.pop('images', None)
    outputs = {kind: arguments.pop(kind) for kind in _OUTPUTS if kind in arguments}
    given = [arguments.get(name) or [] for name in _INPUTS]
    inputs = [path for each in given for path in ([each] if isinstance(each, str) else each)]
    if any(map(os.path.isfile, outputs.values())):
        inputs += [
            file for path in inputs for file in files_read_with(path, arguments.get('split'))
        ]
    refuse_unsafe_outputs({f'--{kind}': path for kind, path in outputs.items()}, inputs)
    if command == 'sigmas' and 'out' in outputs:
        refuse_existing_metainfo(outputs['out'])
    if images and 'html' not in outputs:
        raise InputError('--images is for the page. Add --html FILE, or leave it out.')
    photo_folder(images)
    if 'table' in outputs:
        exporter_for(outputs['table'])

    # Only this one, as the others would slow the start.
    workflow = import_module(f'..workflows.{command}', __package__)
    result = getattr(workflow, _FUNCTIONS.get(command, command))(**arguments)
    text, unshown = str(result), None
    try:
        _show(text)
    except OSError as error:
        unshown = error  # The files are owed even if nobody reads the text.
    for kind, path in outputs.items():
        write = getattr(result, f'write_{_WRITTEN_BY_OUT[command] if kind == "out" else kind}')
        if kind == 'html':
            write(path, images)
        else:
            write(path)
    if unshown:
        raise unshown
    return int(command == 'check' and not result.ok)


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
