"""Prints the AP of saved predictions under each kind of NMS: the table in docs/nms.md."""

from __future__ import annotations

import argparse
from typing import Any

from tabulate import tabulate

import oks_plugin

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

    def ap(nms: dict[str, Any] | str) -> float:
        options = dict(metainfo=args.metainfo, nms=nms, crop_aspect=args.crop_aspect)
        return (
            100 * oks_plugin.diagnose(args.annotations, args.predictions, **options).metrics['AP']
        )

    rows: list[list[Any]] = [['no NMS', ap('none')]]
    for options in CANDIDATES:
        name = ', '.join(f'{key}={value!r}' for key, value in options.items()) or 'the defaults'
        rows.append([name, ap(options)])
    print(tabulate(rows, ['Settings', 'AP'], floatfmt='.2f'))


if __name__ == '__main__':
    main()
