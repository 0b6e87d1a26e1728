"""Prints the AP of saved predictions under each kind of NMS: the table in docs/nms.md."""

from __future__ import annotations

import argparse
from typing import Any

from tabulate import tabulate

from oks_plugin.metrics.evaluation import Evaluation
from oks_plugin.model.protocol import Protocol
from oks_plugin.postprocess.pipeline import apply_nms
from oks_plugin.postprocess.settings import NMSSettings
from oks_plugin.workflows.inputs import read_ground_truth

CANDIDATES: list[dict[str, Any]] = [
    dict(preset='mmpose'),
    dict(),
    dict(visibility_thr=0.2),
    dict(mode='gaussian'),
    dict(threshold=0.7),
    dict(threshold=0.7, merge_thr=0.7),
]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument('annotations')
    parser.add_argument('predictions', help='from before NMS, with their final scores')
    parser.add_argument('--metainfo', default='coco')
    parser.add_argument('--crop-aspect', type=float, default=0.75, help='as in `oks-plugin tune`')
    args = parser.parse_args()

    truth = read_ground_truth(args.annotations, Protocol(), args.metainfo)
    poses, _ = truth.usable_predictions(args.predictions)
    outputs = {'no NMS': poses}
    for options in CANDIDATES:
        name = ', '.join(f'{key}={value!r}' for key, value in options.items()) or 'the defaults'
        settings = NMSSettings(crop_aspect=args.crop_aspect, **options)
        outputs[name] = apply_nms(poses, truth.skeleton.variances, settings)

    rows = []
    for name, kept in outputs.items():
        evaluation = Evaluation(truth.annotations, kept, truth.skeleton, truth.protocol)
        rows.append([name, 100 * evaluation.baseline.curves.ap])
    print(tabulate(rows, ['Settings', 'AP'], floatfmt='.2f'))


if __name__ == '__main__':
    main()
