"""Makes one mistake at a time in a test's set-up, and checks the hook's first explanation.

A mistake is named if the first fault or clue has the expected words. Where the log gives
`--cfg-options`, the test is run again with them. The cases on `coco100` need that folder of real
photos and a checkpoint; the others use the demo, so run `tools/demo.sh` first.
"""

from __future__ import annotations

import argparse
import contextlib
import io
import json
import re
import tempfile
import time
from pathlib import Path
from typing import Any, Callable, NamedTuple

import stack_compat

stack_compat.enable()

import mmpose  # noqa: E402
import spoilers  # noqa: E402
import torch  # noqa: E402
from mmengine.config import Config  # noqa: E402
from mmengine.runner import Runner  # noqa: E402
from tabulate import tabulate  # noqa: E402

DEMO = Path(__file__).resolve().parents[1] / 'configs/demo/hrnet-tiny_synthetic-128x96'
DS, PRE, DEC = 'test_dataloader.dataset.', 'model.data_preprocessor.', 'model.head.decoder.'
CROP, PADDING = f'{DS}pipeline.2.', f'{DS}pipeline.1.padding'
FLIP = {'model.test_cfg.flip_test': True}
NO_PAIRS = {f'{DS}metainfo.from_file': '{folder}/no_pairs.py'}
FEW_PAIRS = {f'{DS}metainfo.from_file': '{folder}/few_pairs.py'}
CORNERS, BOXES = {f'{DS}bbox_file': '{folder}/corners.json'}, {f'{DS}bbox_file': '{boxes}'}
THRESHOLD = f'{DS}filter_cfg.bbox_score_thr'
RENAMED = {'load_from': '{folder}/renamed.pth'}
_STRICT_SIGMAS = (spoilers.COCO_PERSON.sigmas / 10).tolist()
RANDOM_STEP = {
    f'{DS}pipeline': [
        *(dict(type=name) for name in ('LoadImage', 'GetBBoxCenterScale', 'RandomBBoxTransform')),
        dict(type='TopdownAffine', input_size=(192, 192)),
        dict(type='PackPoseInputs'),
    ]
}
IMAGENET = {f'{PRE}mean': [123.675, 116.28, 103.53], f'{PRE}std': [58.395, 57.12, 57.375]}


def size(width: int, height: int, cells: tuple[int, int] | None = None) -> dict[str, Any]:
    both = dict.fromkeys((f'{CROP}input_size', f'{DEC}input_size'), (width, height))
    return {**both, f'{DEC}heatmap_size': cells} if cells else both


class Mistake(NamedTuple):
    """`cause` is a pattern for the first fault or clue, or None if there must be neither.

    `remark` is a pattern for some finding, and `spoil` changes the photos or the labels.
    """

    model: str
    options: dict[str, Any]
    cause: str | None
    spoil: Callable[[spoilers.Data], None] | None = None
    remark: str = ''


MISTAKES = {
    '1': Mistake('coco100', {f'{PRE}bgr_to_rgb': False}, 'bgr_to_rgb=True'),
    '2': Mistake('coco100', IMAGENET, 'mean='),
    '3': Mistake('coco100', size(256, 256), r'input_size=\(192,192\)'),
    '4': Mistake('coco100', size(192, 256), r'input_size=\(192,192\)'),
    '5': Mistake('coco100', {f'{CROP}input_size': (256, 256)}, r'input_size=\(192,192\)'),
    '6': Mistake('coco100', {**FLIP, **NO_PAIRS}, '`swap`'),
    '7': Mistake('coco100', {**FLIP, **FEW_PAIRS}, '`swap`.*wrist'),
    '8': Mistake('coco100', {PADDING: 1.6}, 'padding='),
    '9': Mistake('coco100', {**CORNERS, THRESHOLD: 0.3}, 'x1, y1, x2, y2'),
    '10': Mistake('coco100', {**BOXES, THRESHOLD: 0.99}, 'bbox_score_thr'),
    '11': Mistake('coco100', {'test_evaluator.score_mode': 'bbox'}, 'score_mode'),
    '12': Mistake('coco100', RENAMED, 'pose_head'),
    '13': Mistake('demo', {f'{PRE}bgr_to_rgb': True}, 'bgr_to_rgb=False'),
    '14': Mistake('demo', {f'{PRE}mean': [0] * 3, f'{PRE}std': [255] * 3}, 'mean='),
    '15': Mistake('demo', size(192, 256, (48, 64)), r'input_size=\(96,128\)'),
    '16': Mistake('demo', size(128, 128, (32, 32)), r'input_size=\(96,128\)'),
    '17': Mistake('demo', {f'{CROP}input_size': (128, 160)}, r'input_size=\(96,128\)'),
    '18': Mistake('demo', {f'{CROP}use_udp': False}, 'use_udp=True'),
    '19': Mistake('demo', {f'{DEC}type': 'MSRAHeatmap'}, 'type=UDPHeatmap'),
    '20': Mistake('demo', {**FLIP, **NO_PAIRS, 'model.test_cfg.shift_heatmap': True}, 'shift_'),
    '21': Mistake('demo', FLIP, 'RandomFlip'),
    '22': Mistake('demo', {PADDING: 1.0}, 'padding=1.25'),
    '23': Mistake('demo', {PADDING: 1.6}, 'padding=1.25'),
    '24': Mistake('demo', CORNERS, 'x1, y1, x2, y2'),
    '25': Mistake('demo', {THRESHOLD: 0.7}, 'bbox_score_thr'),
    '26': Mistake('demo', RENAMED, 'pose_head'),
    'exif': Mistake('coco100', {}, 'EXIF', spoilers.exif),
    'smaller': Mistake('coco100', {}, '`width` and `height`', spoilers.smaller),
    '12-bit': Mistake('coco100', {}, 'mean=', spoilers.twelve_bits),
    'grey': Mistake('coco100', {}, None, spoilers.grey, 'are grey'),
    'random': Mistake('coco100', RANDOM_STEP, 'RandomBBoxTransform'),
    'next-file': Mistake('coco100', {}, r'numbers 6\d to 100', spoilers.next_file),
    'sides': Mistake('coco100', {}, 'exchanged, in whole images', spoilers.sides),
    'width': Mistake('coco100', {}, None, spoilers.width_for_height, 'never run on 45 '),
    'turned': Mistake('coco100', {}, '90 degrees to the right', spoilers.turned),
    'sigmas': Mistake('coco100', {f'{DS}metainfo.from_file': '{folder}/strict.py'}, 'sigmas allow'),
    'origin': Mistake('coco100', {}, None, spoilers.unlabelled_at_origin, 'exactly 0, 0'),
    'centred': Mistake('coco100', {}, None, spoilers.boxes_from_centre, 'centre x'),
    'nms': Mistake('demo', {'test_evaluator.nms_thr': 0.02}, 'nms_thr=0.9'),
    'raw': Mistake('coco100', {f'{PRE}mean': [0] * 3, f'{PRE}std': [1] * 3}, r'mean=\(127.5'),
}
HARMLESS = {
    'coco100': Mistake('coco100', {}, None),
    'demo': Mistake('demo', {}, None),
    'udp': Mistake('coco100', {f'{CROP}use_udp': True}, None),
    'unshifted': Mistake('coco100', {**FLIP, 'model.test_cfg.shift_coords': False}, None),
    'score-mode': Mistake('coco100', {'test_evaluator.score_mode': 'bbox_keypoint'}, None),
    'old-keys': Mistake('coco100', {'load_from': '{folder}/old_keys.pth'}, None),
    'threshold': Mistake('coco100', {**BOXES, THRESHOLD: 0.3}, None),
    'imagenet': Mistake('demo', IMAGENET, None),
}


class Model:
    """A config and its checkpoint, with the wrong files that the mistakes need in `folder`."""

    def __init__(self, stem: Path, folder: Path, options: dict[str, Any]) -> None:
        self._config, self._folder = f'{stem}.py', folder
        self._options = {'load_from': f'{stem}.pth', 'test_evaluator.type': 'CocoMetric', **options}
        self._boxes = Config.fromfile(self._config).test_dataloader.dataset.bbox_file
        folder.mkdir()

        coco = (Path(mmpose.__file__).parent / '.mim/configs/_base_/datasets/coco.py').read_text()
        for name, parts in dict(no_pairs=r'\w+', few_pairs='(wrist|ankle)').items():
            (folder / f'{name}.py').write_text(re.sub(rf"swap='\w+_{parts}'", "swap=''", coco))
        (folder / 'strict.py').write_text(f"{coco}\ndataset_info['sigmas'] = {_STRICT_SIGMAS}")
        boxes = json.loads(Path(self._boxes).read_bytes())
        for x, y, w, h, each in ((*each['bbox'], each) for each in boxes):
            each['bbox'] = [x, y, x + w, y + h]
        (folder / 'corners.json').write_text(json.dumps(boxes))
        weights = torch.load(f'{stem}.pth')
        for name, head in dict(renamed='pose_head.', old_keys='keypoint_head.').items():
            state = weights.get('state_dict', weights)
            state = {re.sub(r'^head\.', head, key): value for key, value in state.items()}
            torch.save(dict(state_dict=state), folder / f'{name}.pth')

    def spoiled(self, spoil: Callable[[spoilers.Data], None]) -> dict[str, Any]:
        """Return the options with which a test reads a spoiled copy of the data."""
        dataset = Config.fromfile(self._config).test_dataloader.dataset
        paths = (
            Path(dataset.data_root, each) for each in (dataset.ann_file, dataset.data_prefix.img)
        )
        data = spoilers.Data(next(paths), next(paths), Path(tempfile.mkdtemp(dir=self._folder)))
        spoil(data)
        data.save()
        labels = dict.fromkeys((f'{DS}ann_file', 'test_evaluator.ann_file'), str(data.path))
        return {**labels, f'{DS}data_prefix.img': f'{data.photos}/'}

    def test(self, options: dict[str, Any], **hook: Any) -> tuple[float, dict[str, Any]]:
        """AP, and the hook's JSON if it is given its `type`."""
        config, work_dir = Config.fromfile(self._config), tempfile.mkdtemp(dir=self._folder)
        paths = dict(folder=self._folder, boxes=self._boxes)
        options = {k: v.format(**paths) if isinstance(v, str) else v for k, v in options.items()}
        config.merge_from_dict({**self._options, **options, 'work_dir': work_dir})
        config.default_hooks = dict(diagnosis=hook) if hook else {}
        config.experiment_name = Path(work_dir).name
        with contextlib.redirect_stdout(io.StringIO()):
            runner = Runner.from_cfg(config)
            ap = runner.test()['coco/AP']
        return ap, json.loads(Path(runner.log_dir, 'diagnosis.json').read_bytes()) if hook else {}


class Outcome(NamedTuple):
    ap: float
    explanations: list[dict[str, Any]]
    is_right: bool
    ap_with_options: float | None
    seconds: float
    remarks: list[str]


def try_mistake(model: Model, mistake: Mistake, rerun: float = 60) -> Outcome:
    start = time.perf_counter()
    options = {**mistake.options, **(model.spoiled(mistake.spoil) if mistake.spoil else {})}
    ap, report = model.test(options, type='oks_plugin.DiagnosisHook', rerun=rerun)
    seconds, explanations = time.perf_counter() - start, report['explanations']
    causes = [f'{e["message"]} {e["fix"]}' for e in explanations if e['kind'] in ('fault', 'clue')]
    is_right = bool(causes and re.search(mistake.cause, causes[0])) if mistake.cause else not causes
    remarks = [each['message'] for each in report['findings'] if each['code'] != 'visibility']
    is_right &= bool(re.search(mistake.remark, ' '.join(remarks)))
    # A config has tuples where JSON has lists.
    fixes = {k: tuple(v) if isinstance(v, list) else v for k, v in report['cfg_options'].items()}
    after = model.test({**options, **fixes})[0] if fixes else None
    return Outcome(ap, explanations, is_right, after, seconds, remarks)


def main() -> int:
    cases = {**MISTAKES, **HARMLESS}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument('cases', nargs='*', metavar='CASE', help=f'of {", ".join(cases)}')
    parser.add_argument('--coco100', type=Path, metavar='DIR', help='without it, the demo alone')
    parser.add_argument('--verbose', action='store_true', help='also print the explanations')
    args = parser.parse_args()

    rows = []
    with tempfile.TemporaryDirectory() as folder:
        models = dict(demo=Model(DEMO, Path(folder, 'demo'), {}))
        if args.coco100:
            stem, options = args.coco100 / 'mobilenetv2_rle', {f'{DS}bbox_file': None}
            models['coco100'] = Model(stem, Path(folder, 'coco100'), options)
        sound = {name: model.test({})[0] for name, model in models.items()}
        for name in args.cases or cases:
            if (mistake := cases[name]).model in models:
                outcome = try_mistake(models[mistake.model], mistake)
                change = [
                    None if ap is None else 100 * (ap - sound[mistake.model])
                    for ap in (outcome.ap, outcome.ap_with_options)
                ]
                first = ''.join('{kind}: {code}'.format(**e) for e in outcome.explanations[:1])
                rows.append(
                    [name, first, 'yes' if outcome.is_right else 'NO', *change, outcome.seconds]
                )
                told = ['{kind}: {message} {fix}'.format(**each) for each in outcome.explanations]
                for line in told + outcome.remarks if args.verbose else ():
                    print(name, line, flush=True)
    headers = ['Case', 'First explanation', 'Right', 'AP - sound', 'With its options', 'Seconds']
    print(tabulate(rows, headers, floatfmt=['', '', '', '+.1f', '+.1f', '.0f']))
    return int(any(row[2] == 'NO' for row in rows))


if __name__ == '__main__':
    raise SystemExit(main())
