"""The flags that commands share. Values become numbers and lists here, and are checked later."""

from __future__ import annotations

import re
from argparse import Action, ArgumentParser
from typing import Any, Collection

LIST: dict[str, Any] = dict(nargs='+', action='extend')


def add_flags(parser: ArgumentParser, names: Collection[str]) -> None:
    for title, flags in _FLAGS.items():
        group = parser.add_argument_group(title)
        for flag, description in flags.items():
            if flag[len('--') :] in names:
                group.add_argument(flag, **description)


def with_flags(text: str) -> str:
    """Messages give options as Python does. This turns `nms='none'` into --nms none, and so on."""
    known = {flag for flags in _FLAGS.values() for flag in flags}

    def as_flag(option: re.Match[str]) -> str:
        name, value = option[1].replace('_', '-'), option[2].strip("'")
        flag = f'--no-{name}' if value == 'False' else f'--{name}'
        if flag not in known:
            return option[0]
        if value == 'False':  # The flag is then spelled unlike the key in a config.
            return f'{flag} ({option[1]}=False)'
        return flag if value == '...' else f'{flag} {value}'

    return re.sub(r'`(\w+)=([^`\s]+)`', as_flag, text)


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


def _number_or_path(text: str) -> float | str:
    try:
        return float(text)
    except ValueError:
        return text


_FLAGS: dict[str, dict[str, dict[str, Any]]] = {
    'outputs': {
        '--json': dict(metavar='FILE', help='also write the result as JSON'),
        '--csv': dict(metavar='FILE', help='also write a row for each instance, or image'),
        '--table': dict(metavar='FILE', help='also write the table as .tex, .md or .csv'),
        '--columns': dict(**LIST, metavar='NAME', help='of that table, such as AP AP50 APM miss'),
        '--figure': dict(metavar='FILE', help='also write a figure as .pdf, .svg or .png'),
        '--html': dict(metavar='FILE', help='also write a page that opens offline'),
        '--images': dict(metavar='DIR', help='embed the photos from this folder in that page'),
    },
    'reading': {
        '--category': dict(metavar='NAME_OR_ID', help='evaluate only this one'),
        '--split': dict(
            help="YOLO's (default val); else test (default), validation, train, all or a file"
        ),
        '--format': dict(
            metavar='NAME',
            help='coco, yolo, deeplabcut, sleap, mmpose, inferencer, alphapose or openpose',
        ),
        '--prediction-format': dict(metavar='NAME', help='the format of the predictions alone'),
        '--prediction-metainfo': dict(
            metavar='FILE_OR_NAME',
            help="the model's skeleton, such as halpe26, or MMPose metainfo (it is executed)",
        ),
    },
    'measuring': {
        '--metainfo': dict(
            metavar='FILE_OR_NAME', help='MMPose metainfo (it is executed), such as ap10k'
        ),
        '--sigmas': dict(
            nargs='+', action=_Sigmas, help='one number, one a keypoint, or NAME=SIGMA'
        ),
        '--iou-type': dict(
            metavar='TYPE', help='keypoints, keypoints_crowd or keypoints_wholebody'
        ),
        '--no-use-area': dict(
            dest='use_area', action='store_false', help='use 0.53 x w x h for `area`'
        ),
        '--max-dets': dict(
            type=int, metavar='N', help="predictions an image (by default the format's; COCO 20)"
        ),
        '--groups': dict(nargs='+', action=_Groups, metavar='NAME=A,B', help='an AP for each'),
        '--slice-by': dict(**LIST, metavar='FIELD', help='fields of images or annotations'),
        '--resample-by': dict(
            metavar='FIELD|auto|none',
            help='what intervals draw whole, such as animal (default auto: videos, if any)',
        ),
        '--cutoff': dict(
            type=_number_or_path,
            metavar='SCORE|FILE',
            help='the lowest keypoint score that counts, or the JSON of thresholds',
        ),
        '--precision': dict(type=float, help='the share of right points to reach (default 0.95)'),
        '--unlabelled': dict(
            metavar='wrong|ignored',
            help='a keypoint without a label (default: wrong for DeepLabCut and SLEAP)',
        ),
        '--tolerance': dict(
            type=float, metavar='PIXELS', help='for 95%% of the keypoints (default 1)'
        ),
    },
    'PCK': {
        '--threshold': dict(
            type=float, metavar='SHARE', help='compare by PCK within this share of the scale'
        ),
        '--scale': dict(
            type=_number_or_path, metavar='PIXELS|FILE', help='for labels in a .npy: one, or a .npy'
        ),
    },
    'scoring and NMS': {
        '--nms': dict(
            metavar='none|mmpose|default|FILE',
            help='apply this first, and not the NMS of the run that saved the poses; '
            "FILE is tune's JSON",
        ),
        '--score-mode': dict(
            metavar='MODE', help="score poses again, as the metric's score_mode does"
        ),
        '--crop-aspect': dict(
            type=float,
            metavar='RATIO',
            help="width / height of the model's input, for a file without `crop_area` "
            '(default 0.75)',
        ),
    },
    'definitions': {
        '--rule': dict(metavar='paper|coco-analyze', help='how errors are classed and corrected'),
        '--association': dict(metavar='greedy|best', help='which poses are judged'),
        '--swap-scale': dict(metavar='target|own', help='whose area counts in a swap'),
        '--ks-limits': dict(nargs=2, type=float, metavar=('NEAR', 'GOOD'), help='default 0.5 0.85'),
        '--no-oracle-nms': dict(
            dest='oracle_nms', action='store_false', help='keep oracle scores as is'
        ),
    },
}
