"""The commands, and the arguments and flags of each."""

from __future__ import annotations

from argparse import SUPPRESS, ArgumentParser
from typing import Any, Sequence

from .. import __version__
from .flags import LIST, add_flags

_LABELS = (
    "labels: COCO JSON, YOLO's data.yaml, a DeepLabCut project or table, SLEAP's .slp or model"
)
_POSES = "predictions of those tools or of MMPose, AlphaPose or OpenPose: a file or a run's folder"
_PROTOCOL = ('metainfo', 'sigmas', 'iou-type', 'no-use-area')
_FORMATS = ('category', 'split', 'format', 'prediction-format', 'prediction-metainfo')
_NMS = ('nms', 'score-mode', 'crop-aspect')
_DEFINITIONS = ('rule', 'association', 'swap-scale', 'ks-limits', 'no-oracle-nms')


def parse(argv: Sequence[str] | None) -> dict[str, Any]:
    """The command and the arguments that were given, under the names that the workflows use."""
    parser = ArgumentParser('oks-plugin', description='Find why a pose model loses AP.')
    parser.add_argument('--version', action='version', version=f'oks-plugin {__version__}')
    subparsers = parser.add_subparsers(title='commands', required=True, dest='command')

    def command(name: str, purpose: str, *flags: str) -> ArgumentParser:
        sub = subparsers.add_parser(
            name, help=purpose, description=purpose, argument_default=SUPPRESS
        )
        add_flags(sub, ['json', *flags])
        if name not in ('postprocess', 'sigmas', 'diff'):
            sub.add_argument('annotations', metavar='ANN', help=_LABELS)
        return sub

    evaluating = (*_PROTOCOL, 'max-dets', 'resample-by', *_FORMATS)
    diagnosing = (*evaluating, 'groups', *_NMS, *_DEFINITIONS, 'html', 'images')

    purpose = 'Score predictions, and show why they lose AP.'
    sub = command('diagnose', purpose, *diagnosing, 'slice-by', 'cutoff', 'csv', 'figure')
    sub.add_argument('predictions', metavar='PRED', nargs='?', default=None, help=_POSES)

    purpose = 'List what is wrong or suspect in labels and predictions.'
    sub = command('check', purpose, *_PROTOCOL, 'max-dets', *_FORMATS)
    sub.add_argument('predictions', metavar='PRED', nargs='?', default=None, help=_POSES)

    purpose = (
        'Tell which differences between models are more than noise. '
        "Given a training run's report_dir alone, show how each loss moved."
    )
    sub = command(
        'compare', purpose, *diagnosing, 'table', 'columns', 'figure', 'threshold', 'scale'
    )
    sub.add_argument(
        'predictions',
        metavar='PRED',
        nargs='*',
        default=[],
        help='of each model; the first is the reference',
    )
    sub.add_argument(
        '--names', **LIST, metavar='NAME', help='one for each; runs of one model share theirs'
    )

    purpose = 'Choose the score from which each keypoint can be trusted.'
    sub = command('thresholds', purpose, *evaluating, *_NMS, 'precision', 'unlabelled', 'figure')
    sub.add_argument('predictions', metavar='PRED', nargs='?', default=None, help=_POSES)

    purpose = (
        'Tell whether two files of predictions are the same, and if not, how. Needs no labels.'
    )
    sub = command('diff', purpose, 'tolerance', 'metainfo', 'format', 'csv', 'html', 'images')
    sub.add_argument('a', metavar='A', help=_POSES)
    sub.add_argument('b', metavar='B', help='of the same images, in the same format or another')

    purpose = 'Rank the labels that a person should check.'
    sub = command('audit', purpose, *_PROTOCOL, *_FORMATS, 'csv', 'html', 'images')
    sub.add_argument(
        'predictions', metavar='PRED', nargs='+', help='of models that were not trained on them'
    )

    purpose = 'Search for the best score mode and NMS, and print config lines.'
    sub = command('tune', purpose, *evaluating, 'crop-aspect')
    sub.add_argument('predictions', metavar='PRED', help='predictions from before NMS')
    sub.set_defaults(progress=True)

    purpose = 'Apply tuned settings or cut-offs, and write COCO results.'
    sub = command(
        'postprocess',
        purpose,
        'metainfo',
        'sigmas',
        'iou-type',
        'format',
        'prediction-format',
        'cutoff',
    )
    sub.add_argument('predictions', metavar='PRED', help='predictions from before NMS')
    sub.add_argument('--settings', metavar='FILE', help='the JSON of tune, or of thresholds')
    sub.add_argument('--out', required=True, metavar='FILE', help='the results to write')

    purpose = 'Estimate sigmas from two labellings, or explain those in use.'
    sub = command('sigmas', purpose, *evaluating)
    sub.add_argument('a', metavar='A', help=_LABELS)
    sub.add_argument(
        'b', metavar='B', nargs='?', default=None, help='a second labelling of the same images'
    )
    sub.add_argument('--out', metavar='FILE', help='write a new metainfo file with the sigmas')
    sub.add_argument('--predictions', metavar='PRED', help='a model to set against the sigmas')
    return vars(parser.parse_args(argv))
