"""The command line's grammar. Values become numbers and lists here, and are checked later."""

from __future__ import annotations

from argparse import SUPPRESS, Action, ArgumentParser
from typing import Any, Sequence

_LABELS = "labels: COCO JSON, YOLO's data.yaml, DeepLabCut's CollectedData or a SLEAP .slp"
_POSES = 'predictions of the same tools, an MMPose dump, or those of AlphaPose or OpenPose'
_LIST: dict[str, Any] = dict(nargs='+', action='extend')


def parse(argv: Sequence[str] | None) -> dict[str, Any]:
    """The command and the arguments that were given, under the names that the workflows use."""
    parser = ArgumentParser('oks-plugin', description='Find why a pose model loses AP.')
    subparsers = parser.add_subparsers(title='commands', required=True, dest='command')

    def command(name: str, purpose: str, *outputs: str) -> ArgumentParser:
        sub = subparsers.add_parser(
            name, help=purpose, description=purpose, argument_default=SUPPRESS
        )
        _add_outputs(sub, 'json', *outputs)
        _add_reading(sub)
        if name not in ('postprocess', 'sigmas'):
            sub.add_argument('annotations', metavar='ANN', help=_LABELS)
        return sub

    sub = command('diagnose', 'Score predictions, and show why they lose AP.', 'csv', 'html')
    sub.add_argument('predictions', metavar='PRED', help=_POSES)
    _add_diagnosis(sub)

    sub = command('check', 'List what is wrong or suspect in labels and predictions.')
    sub.add_argument('predictions', metavar='PRED', nargs='?', default=None, help=_POSES)

    sub = command(
        'compare',
        'Tell which differences between models are more than noise. '
        "Given a training run's report_dir alone, show how each loss moved.",
        'table',
        'html',
    )
    sub.add_argument(
        'predictions',
        metavar='PRED',
        nargs='*',
        default=[],
        help='of each model; the first is the reference',
    )
    sub.add_argument(
        '--names', **_LIST, metavar='NAME', help='one for each; runs of one model share theirs'
    )
    _add_diagnosis(sub)

    sub = command('audit', 'Rank the labels that a person should check.', 'csv', 'html')
    sub.add_argument(
        'predictions', metavar='PRED', nargs='+', help='of models that were not trained on them'
    )

    sub = command('tune', 'Search for the best score mode and NMS, and print config lines.')
    sub.add_argument('predictions', metavar='PRED', help='predictions from before NMS')
    _add_crop_aspect(sub)
    _add_resample_by(sub)
    sub.set_defaults(progress=True)

    sub = command('postprocess', 'Apply tuned settings, and write COCO results to submit.')
    sub.add_argument('predictions', metavar='PRED', help='predictions from before NMS')
    sub.add_argument('--settings', required=True, metavar='FILE', help='the JSON of tune')
    sub.add_argument('--out', required=True, metavar='FILE', help='the results to write')

    sub = command('sigmas', 'Estimate sigmas from two labellings, or explain those in use.')
    sub.add_argument('a', metavar='A', help=_LABELS)
    sub.add_argument(
        'b', metavar='B', nargs='?', default=None, help='a second labelling of the same images'
    )
    sub.add_argument('--out', metavar='FILE', help='write a metainfo file with the sigmas')
    sub.add_argument('--predictions', metavar='PRED', help='a model to set against the sigmas')
    _add_resample_by(sub)
    return vars(parser.parse_args(argv))


def _add_outputs(parser: ArgumentParser, *kinds: str) -> None:
    add = parser.add_argument_group('outputs').add_argument
    contents = dict(
        json='the result as JSON',
        csv='a row for each instance',
        html='a page that opens offline',
        table='the table as .tex, .md or .csv',
    )
    for kind in kinds:
        add(f'--{kind}', metavar='FILE', help=f'also write {contents[kind]}')
    if 'html' in kinds:
        add('--images', metavar='DIR', help='the photos for that page')


def _add_reading(parser: ArgumentParser) -> None:
    add = parser.add_argument_group('reading and measuring').add_argument
    add(
        '--metainfo', metavar='FILE_OR_NAME', help='MMPose metainfo (it is executed), such as ap10k'
    )
    add('--sigmas', nargs='+', action=_Sigmas, help='one number, one a keypoint, or NAME=SIGMA')
    add('--iou-type', metavar='TYPE', help='keypoints, keypoints_crowd or keypoints_wholebody')
    add('--no-use-area', dest='use_area', action='store_false', help='use 0.53 x w x h for `area`')
    add('--max-dets', type=int, metavar='N', help='predictions an image (default 20; SLEAP all)')
    add('--groups', nargs='+', action=_Groups, metavar='NAME=A,B', help='an AP for each')
    add('--category', metavar='NAME_OR_ID', help='evaluate only this one')
    add('--split', help="YOLO's (default val), or the file of DeepLabCut's train and test images")
    add(
        '--format',
        metavar='NAME',
        help='coco, yolo, deeplabcut, sleap, mmpose, alphapose or openpose',
    )
    add('--prediction-format', metavar='NAME', help='likewise, for the predictions alone')
    add(
        '--prediction-metainfo',
        metavar='FILE_OR_NAME',
        help="the model's skeleton, such as halpe26",
    )


def _add_diagnosis(parser: ArgumentParser) -> None:
    add = parser.add_argument_group('diagnosis').add_argument
    add('--slice-by', **_LIST, metavar='FIELD', help='fields of images or annotations')
    add(
        '--cutoff', type=float, metavar='SCORE', help='the lowest keypoint score in the pixel error'
    )
    add('--nms', metavar='mmpose|default|FILE', help="apply NMS first; FILE is tune's JSON")
    add('--score-mode', metavar='MODE', help="score poses again, as the metric's score_mode does")
    _add_crop_aspect(parser)
    _add_resample_by(parser)
    add = parser.add_argument_group('definitions').add_argument
    add('--rule', metavar='paper|coco-analyze', help='how errors are classed and corrected')
    add('--association', metavar='greedy|best', help='which poses are judged')
    add('--swap-scale', metavar='target|own', help='whose area counts in a swap')
    add('--ks-limits', nargs=2, type=float, metavar=('NEAR', 'GOOD'), help='default 0.5 0.85')
    add('--no-oracle-nms', dest='oracle_nms', action='store_false', help='keep oracle scores as is')


def _add_crop_aspect(parser: ArgumentParser) -> None:
    purpose = "width / height of the model's input, for a file without `crop_area` (default 0.75)"
    parser.add_argument('--crop-aspect', type=float, metavar='RATIO', help=purpose)


def _add_resample_by(parser: ArgumentParser) -> None:
    purpose = 'what intervals draw whole, such as animal (default auto: by video, if there is any)'
    parser.add_argument('--resample-by', metavar='FIELD|auto|none', help=purpose)


class _Collecting(Action):
    """A flag whose values, from all its repeats, are read together."""

    expected: str

    def __call__(self, parser: Any, namespace: Any, values: Any, option: Any = None) -> None:
        self.given = [*getattr(self, 'given', ()), *values]
        try:
            setattr(namespace, self.dest, self.read(self.given))
        except ValueError as error:
            parser.error(f'{option} takes {self.expected}, not {self.given}: {error}')

    def read(self, given: list[str]) -> Any:
        raise NotImplementedError


class _Sigmas(_Collecting):
    expected = 'numbers or NAME=SIGMA, and goes after the files'

    def read(self, given: list[str]) -> Any:
        """Values may be parted by spaces or commas, and pasted with a list's brackets."""
        items = [item.strip() for value in given for item in value.strip('[]').split(',')]
        items = [item for item in items if item]
        if all('=' in item for item in items):
            return {name: float(value) for name, value in _by_name(items, str.rpartition).items()}
        numbers = [float(number) for item in items for number in item.split()]
        return numbers[0] if len(numbers) == 1 else numbers


class _Groups(_Collecting):
    expected = 'NAME=KEYPOINT,KEYPOINT'

    def read(self, given: list[str]) -> Any:
        return {
            name: [int(each) if each.isdecimal() else each for each in members.split(',')]
            for name, members in _by_name(given, str.partition).items()
        }


def _by_name(items: list[str], split: Any) -> dict[str, str]:
    pairs = {name: value for name, _, value in (split(item, '=') for item in items)}
    if len(pairs) < len(items) or not all(pairs.values()):
        raise ValueError('give each name once, and with a value')
    return pairs
