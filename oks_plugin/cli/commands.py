"""Parses a command, calls its job, prints the result and writes the outputs."""

from __future__ import annotations

import io
import os
import sys
from argparse import SUPPRESS, ArgumentParser
from contextlib import suppress
from typing import Any, Callable, Mapping, NamedTuple, Sequence

from .. import __version__, api
from ..formats.metainfo import refuse_existing_metainfo
from ..formats.table import files_read_with
from ..formats.writing import refuse_unsafe_outputs
from ..integrations import ultralytics
from ..render.exports import require_table_suffix
from ..render.layout import printable
from ..render.result import figure_suffix, require_photo_folder
from ..structures.findings import InputError, spelling_options
from .flags import LIST, add_flags, as_flag, options_of


class _Command(NamedTuple):
    """`files` are the arguments of its job that are not keyword-only, with how to parse each."""

    job: Callable[..., Any]
    purpose: str
    files: Mapping[str, Any]
    outputs: Sequence[str] = ()


_LABELS = dict(
    metavar='ANN',
    help=(
        "labels: COCO JSON, YOLO's data.yaml, a DeepLabCut project or table, SLEAP's .slp or model"
    ),
)
_POSES = dict(
    metavar='PRED',
    help="predictions of those tools or of MMPose, AlphaPose or OpenPose: a file or a run's folder",
)
_RAW_POSES = dict(metavar='PRED', help='predictions from before NMS')
_OPTIONAL = dict(nargs='?', default=None)
_BOTH = dict(annotations=_LABELS, predictions={**_POSES, **_OPTIONAL})
_COMMANDS = dict(
    diagnose=_Command(
        api.diagnose,
        'Score predictions, and show why they lose AP.',
        _BOTH,
        ('csv', 'figure', 'html'),
    ),
    check=_Command(api.check, 'List what is wrong or suspect in labels and predictions.', _BOTH),
    compare=_Command(
        api.compare,
        'Tell which differences between models are more than noise. '
        "Given a training run's report_dir alone, show how each loss moved.",
        dict(
            annotations=_LABELS,
            predictions=dict(
                metavar='PRED',
                nargs='*',
                default=[],
                help='those of each model; the first is the reference',
            ),
        ),
        ('table', 'figure', 'html'),
    ),
    thresholds=_Command(
        api.thresholds, 'Choose the scores from which poses can be trusted.', _BOTH, ('figure',)
    ),
    diff=_Command(
        api.diff,
        'Tell whether two files of predictions are the same, and if not, how. Needs no labels.',
        dict(
            a={**_POSES, 'metavar': 'A'},
            b=dict(
                metavar='B',
                help='predictions on the same images, in any format. Either may be an Ultralytics '
                'model, which is run on --images. Loading a model runs its code',
            ),
        ),
        ('csv', 'html'),
    ),
    audit=_Command(
        api.audit,
        'Rank the labels that a person should check.',
        dict(
            annotations=_LABELS,
            predictions=dict(
                metavar='PRED', nargs='+', help='those of models that were not trained on them'
            ),
        ),
        ('csv', 'html'),
    ),
    tune=_Command(
        api.tune,
        'Search for the best score mode and NMS, and print config lines.',
        dict(annotations=_LABELS, predictions=_RAW_POSES),
    ),
    postprocess=_Command(
        api.postprocess_results,
        'Apply tuned settings or cut-offs, and write COCO results.',
        {
            'predictions': _RAW_POSES,
            '--settings': dict(metavar='FILE', help='the JSON of tune, or of thresholds'),
            '--out': dict(required=True, metavar='FILE', help='the results to write'),
        },
    ),
    sigmas=_Command(
        api.estimate_sigmas,
        'Estimate sigmas from two labellings, or explain those in use.',
        {
            'a': {**_LABELS, 'metavar': 'A'},
            'b': dict(**_OPTIONAL, metavar='B', help='a second labelling of the same images'),
            '--out': dict(metavar='FILE', help='write a new metainfo file with the sigmas'),
        },
    ),
)
_OUTPUT_HELP = dict(
    json='also write the result as JSON',
    csv='also write a row for each instance, or image',
    table='also write the table as .tex, .md or .csv',
    figure='also write a figure as .pdf, .svg or .png',
    html='also write a page that opens offline',
)
_OUTPUTS = ('json', 'csv', 'table', 'figure', 'out', 'html')
_INPUTS = (
    *('annotations', 'predictions', 'a', 'b'),
    *('metainfo', 'prediction_metainfo', 'settings', 'nms', 'split', 'cutoff', 'scale', 'model'),
)
# These options have no flag.
_PYTHON_ONLY = ('progress',)


def run(argv: Sequence[str] | None) -> int:
    """Run one command, and return its exit status."""
    arguments = parse(argv)
    try:
        with spelling_options(_spell):
            return _run(arguments.pop('command'), arguments)
    except BrokenPipeError:
        raise
    except (InputError, OSError, MemoryError) as error:
        print(f'oks-plugin: error: {printable(str(error)) or "Out of memory."}', file=sys.stderr)
        return 2


def _spell(name: str, value: Any) -> str:
    # A switch is spelled unlike its key in a config, so both are given.
    return f'{as_flag(name, value)} ({name}=False)' if value is False else as_flag(name, value)


def parse(argv: Sequence[str] | None) -> dict[str, Any]:
    """Return the command and the arguments that were given, under the names that its job has."""
    parser = ArgumentParser('oks-plugin', description='Find why a pose model loses AP.')
    parser.add_argument('--version', action='version', version=f'oks-plugin {__version__}')
    subparsers = parser.add_subparsers(title='commands', required=True, dest='command')
    for name, command in _COMMANDS.items():
        sub = subparsers.add_parser(
            name, help=command.purpose, description=command.purpose, argument_default=SUPPRESS
        )
        for argument, parsing in command.files.items():
            sub.add_argument(argument, **parsing)
        outputs = sub.add_argument_group('outputs')
        for kind in ('json', *command.outputs):
            outputs.add_argument(f'--{kind}', metavar='FILE', help=_OUTPUT_HELP[kind])
        if 'table' in command.outputs:
            outputs.add_argument(
                '--columns', **LIST, metavar='NAME', help='those of the table, such as AP AP50 miss'
            )
        if 'html' in command.outputs and not _takes(command, 'images'):
            outputs.add_argument(
                '--images', metavar='DIR', help='embed the photos from this folder in the page'
            )
        add_flags(sub, command.job, but=_PYTHON_ONLY)
    return vars(parser.parse_args(argv))


def _takes(command: _Command, name: str) -> bool:
    return any(each.name == name for each in options_of(command.job))


def _run(name: str, arguments: dict[str, Any]) -> int:
    command = _COMMANDS[name]
    images = arguments.get('images') if _takes(command, 'images') else arguments.pop('images', None)
    columns = arguments.pop('columns', None)
    outputs = {kind: arguments.pop(kind) for kind in _OUTPUTS if kind in arguments}
    if columns and 'table' not in outputs:
        raise InputError('--columns is for the table. Add --table FILE, or leave it out.')
    if images is not None and 'html' not in outputs and 'images' not in arguments:
        raise InputError('--images is for the page. Add --html FILE, or leave it out.')
    _refuse_bad_outputs(name, outputs, images, arguments)
    if 'model' in arguments or any(ultralytics.is_model_file(arguments.get(each)) for each in 'ab'):
        ultralytics.isolate()
    result = command.job(**arguments, **dict(progress=True) if _takes(command, 'progress') else {})
    if name == 'tune' and 'json' in outputs:
        result.write_json(outputs.pop('json'))  # The lines that it prints name this file.
    unshown = None
    try:
        _show(str(result))
    except OSError as error:
        unshown = error  # The files are written even if nobody reads the text.
    for kind, path in outputs.items():
        _write(result, name, kind, path, images, columns)
    if unshown:
        raise unshown
    return int((name == 'check' and not result.ok) or (name == 'diff' and not result.same))


def _refuse_bad_outputs(
    command: str, outputs: dict[str, str], images: str | None, arguments: dict[str, Any]
) -> None:
    """The outputs are checked before any work, so that no work is lost."""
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
