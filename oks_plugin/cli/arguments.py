"""The command line's grammar."""

from __future__ import annotations

from argparse import Action, ArgumentParser, ArgumentTypeError
from typing import Any, Callable

from ..diagnosis.options import ASSOCIATIONS, RULES, SWAP_SCALES, Options
from ..model.protocol import IOU_TYPES
from . import commands


def build_parser() -> ArgumentParser:
    parser = ArgumentParser('oks-plugin', description='Find why a pose model loses AP.')
    subparsers = parser.add_subparsers(title='commands', required=True, dest='command')

    def command(run: Callable[..., Any], first: str = 'ANN') -> ArgumentParser:
        sub = subparsers.add_parser(run.__name__, help=run.__doc__, description=run.__doc__)
        sub.set_defaults(run=run)
        sub.add_argument('annotations', metavar=first, help='COCO keypoint annotations')
        sub.add_argument('--json', metavar='FILE', help='also write the result as JSON')
        _add_evaluation(sub)
        return sub

    results = 'COCO keypoint results'
    sub = command(commands.diagnose)
    sub.add_argument('predictions', metavar='PRED', help=results)
    sub.add_argument('--csv', metavar='FILE', help='also write one row for each instance')
    _add_diagnosis(sub)

    command(commands.check).add_argument('predictions', metavar='PRED', nargs='?', help=results)

    sub = command(commands.compare)
    sub.add_argument('a', metavar='A', help=f'{results} of the reference')
    sub.add_argument('b', metavar='B', help=f'{results} to compare with it')
    _add_diagnosis(sub)

    sub = command(commands.tune)
    sub.add_argument('predictions', metavar='PRED', help=f'{results} from before NMS')
    sub.add_argument(
        '--crop-aspect',
        type=float,
        default=0.75,
        metavar='RATIO',
        help="width / height of the model's input, for a file without `crop_area` (default 0.75)",
    )

    sub = command(commands.sigmas, 'A')
    sub.add_argument('second', metavar='B', nargs='?', help='a second labelling of the same images')
    sub.add_argument('--out', metavar='FILE', help='write a metainfo file with the sigmas')
    sub.add_argument('--predictions', metavar='PRED', help=f'{results} to set against the sigmas')
    return parser


def _add_evaluation(parser: ArgumentParser) -> None:
    add = parser.add_argument_group('evaluation').add_argument
    add(
        '--metainfo', metavar='FILE_OR_NAME', help='MMPose metainfo (it is executed), such as ap10k'
    )
    add('--sigmas', nargs='+', action=_Sigmas, help='one number, one a keypoint, or NAME=SIGMA')
    add('--iou-type', choices=IOU_TYPES, default='keypoints', help='the protocol')
    add('--no-use-area', dest='use_area', action='store_false', help='use 0.53 x w x h for `area`')
    add('--max-dets', type=int, default=20, metavar='N', help='predictions an image (default 20)')
    add('--groups', nargs='+', type=_group, default=[], metavar='NAME=A,B', help='extra APs')


def _add_diagnosis(parser: ArgumentParser) -> None:
    parser.add_argument('--html', metavar='FILE', help='also write a self-contained report')
    parser.add_argument('--images', metavar='DIR', help="the photos for the report's gallery")
    add, default = parser.add_argument_group('diagnosis').add_argument, Options()
    add('--rule', choices=RULES, default=default.rule, help='how errors are classed and corrected')
    add('--association', choices=ASSOCIATIONS, default=default.association, help='of poses')
    add('--swap-scale', choices=SWAP_SCALES, default=default.swap_scale, help='whose area counts')
    add('--ks-limits', nargs=2, type=float, default=default.ks_limits, metavar=('NEAR', 'GOOD'))
    add('--no-oracle-nms', dest='oracle_nms', action='store_false', help='keep oracle scores as is')


class _Sigmas(Action):
    """Values may be parted by spaces or commas, and pasted with a list's brackets."""

    def __call__(self, parser: Any, namespace: Any, values: Any, option: Any = None) -> None:
        items = [item.strip() for value in values for item in value.strip('[]').split(',')]
        items = [item for item in items if item]
        try:
            if all('=' in item for item in items):
                pairs = (item.rpartition('=') for item in items)
                namespace.sigmas = {name: float(value) for name, _, value in pairs}
            else:
                numbers = [float(number) for item in items for number in item.split()]
                namespace.sigmas = numbers[0] if len(numbers) == 1 else numbers
        except ValueError:
            parser.error(
                f'--sigmas takes numbers or NAME=SIGMA, not {values}; put it after the files'
            )


def _group(text: str) -> tuple[str, list[str | int]]:
    name, _, members = text.partition('=')
    if not members:
        raise ArgumentTypeError(f'write a group as NAME=KEYPOINT,KEYPOINT, not {text!r}')
    return name, [int(member) if member.isdecimal() else member for member in members.split(',')]
