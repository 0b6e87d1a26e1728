"""Makes 20 mistakes that no detector was written for, and prints what the log says of each.

A person must judge each answer. Those in photos and configs are made in the demo, so run
`tools/demo.sh` first. Those in labels and exports are made in the COCO files that you give.
"""

from __future__ import annotations

import argparse
import json
import tempfile
from pathlib import Path
from typing import Any, Callable

import cv2
import numpy as np
from run_mistakes import DEMO, DS, PADDING, PRE, Model, size
from spoilers import Data

import oks_plugin


def filmed_at_dusk(data: Data) -> None:
    data.change_photos(lambda photo: photo // 6, slice(-40, None))


def some_photos_upside_down(data: Data) -> None:
    data.change_photos(lambda photo: photo[::-1, ::-1], slice(None, None, 6))


def names_sorted_as_text(data: Data) -> None:
    names = [each['file_name'] for each in data.images[:40]]
    for image, place in zip(data.images, sorted(range(40), key=str)):
        image['file_name'] = names[place]


def thumbnails_from_the_web(data: Data) -> None:
    def enlarged(photo: np.ndarray) -> np.ndarray:
        return cv2.resize(cv2.resize(photo, None, fx=0.12, fy=0.12), photo.shape[1::-1])

    data.change_photos(enlarged, slice(None, None, 3))
    for place, each in enumerate(data.images):
        each['source'] = 'studio' if place % 3 else 'web'


def photos_made_square(data: Data) -> None:
    data.change_photos(lambda photo: cv2.resize(photo, (320, 320)))
    for each in data.images:
        each.update(width=320, height=320)


def downloads_cut_short(data: Data) -> None:
    def cut_short(photo: np.ndarray) -> np.ndarray:
        photo[len(photo) // 3 :] = 128
        return photo

    data.change_photos(cut_short, slice(2, None, 5))


CONFIGS: dict[str, dict[str, Any]] = dict(
    variance_as_std={f'{PRE}std': [58.395**2, 57.12**2, 57.375**2]},
    size_as_rows_and_columns=size(128, 96, (32, 24)),
    padding_as_margin={PADDING: 0.25},
    boxes_of_the_training_set={f'{DS}bbox_file': 'data/synthetic/train/boxes.json'},
)


class Files:
    """The labels and the poses, with each one's `keypoints` as a (K, 3) array."""

    def __init__(self, labels: Path, poses: Path) -> None:
        self.truth, self.poses = (json.loads(each.read_bytes()) for each in (labels, poses))
        self.labels = self.truth['annotations']
        self.images = {each['id']: each for each in self.truth['images']}
        self.place = {key: place for place, key in enumerate(self.images)}
        for each in (*self.labels, *self.poses):
            each['keypoints'] = np.reshape(each['keypoints'], (-1, 3)).astype(float)


def labels_in_percent(files: Files) -> None:
    for each in files.labels:
        image = files.images[each['image_id']]
        each['keypoints'][:, :2] *= 100 / np.array([image['width'], image['height']])


def template_left_as_it_was(files: Files) -> None:
    template = np.c_[0.5 + 0.3 * np.array([0, *[1, -1] * 8]), np.linspace(0.05, 0.95, 17)]
    for each in files.labels:
        each['task'] = files.place[each['image_id']] % 6
        if each['task'] == 4:
            points = each['bbox'][:2] + template * each['bbox'][2:]
            each['keypoints'][:, :2] = points * (each['keypoints'][:, 2:] > 0)


def side_as_area(files: Files) -> None:
    for each in files.labels:
        each['area'] **= 0.5


def head_top_put_first(files: Files) -> None:
    for each in files.labels:
        each['keypoints'] = each['keypoints'][[0, *range(16)]]
        each['num_keypoints'] = int(np.count_nonzero(each['keypoints'][:, 2]))


def later_labels_on_smaller_copies(files: Files) -> None:
    for each in files.labels:
        if files.place[each['image_id']] > 0.7 * len(files.images):
            each['keypoints'][:, :2] *= 0.75
            each.update(bbox=[0.75 * value for value in each['bbox']], segmentation=[])


def planar_layout(files: Files) -> None:
    for each in files.poses:
        each['keypoints'] = each['keypoints'].T.reshape(-1, 3)


def outputs_in_few_bits(files: Files) -> None:
    for each in files.poses:
        corner, step = np.array(each['bbox'][:2]), max(each['bbox'][2:]) / 8
        each['keypoints'][:, :2] = (
            corner + ((each['keypoints'][:, :2] - corner) / step).round() * step
        )


def last_shard_lost(files: Files) -> None:
    kept = 0.75 * len(files.images)
    files.poses[:] = [each for each in files.poses if files.place[each['image_id']] < kept]


def rotation_not_undone(files: Files) -> None:
    for each in files.poses:
        x, y, w, h = each['bbox']
        centre = complex(x + w / 2, y + h / 2)
        points = (each['keypoints'] @ [1, 1j, 0] - centre) * np.exp(0.35j) + centre
        each['keypoints'][:, :2] = np.c_[points.real, points.imag]


def smoothed_across_photos(files: Files) -> None:
    for before, each in zip(files.poses, files.poses[1:]):
        each['keypoints'][:, :2] += 0.1 * (before['keypoints'] - each['keypoints'])[:, :2]


IN_PHOTOS = (
    *(filmed_at_dusk, some_photos_upside_down, names_sorted_as_text),
    *(thumbnails_from_the_web, photos_made_square, downloads_cut_short),
)
IN_FILES: tuple[Callable[[Files], None], ...] = (
    *(labels_in_percent, template_left_as_it_was, side_as_area, head_top_put_first),
    *(later_labels_on_smaller_copies, planar_layout, outputs_in_few_bits, last_shard_lost),
    *(rotation_not_undone, smoothed_across_photos),
)


def show(name: str, report: dict[str, Any]) -> None:
    print(f'\n{name}: AP {100 * report["metrics"]["AP"]:.1f}')
    for each in report['findings']:
        if each['level'] == 'warning':
            print(f'  warning: {each["message"]}')
    for each in report['explanations'][:3]:
        print('  {kind}: {message} {fix}'.format(**each), flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument('files', nargs=2, type=Path, metavar='FILE', help='COCO labels and results')
    paths = parser.parse_args().files
    for mistake in IN_FILES:
        mistake(files := Files(*paths))
        for each in (*files.labels, *files.poses):
            each['keypoints'] = each['keypoints'].ravel()
        show(
            mistake.__name__, oks_plugin.diagnose(files.truth, files.poses, nms='mmpose').to_dict()
        )
    with tempfile.TemporaryDirectory() as folder:
        model = Model(DEMO, Path(folder, 'demo'), {})
        spoiled = {each.__name__: model.spoiled(each) for each in IN_PHOTOS}
        for name, options in {**spoiled, **CONFIGS}.items():
            show(name, model.test(options, type='oks_plugin.DiagnosisHook')[1])


if __name__ == '__main__':
    main()
