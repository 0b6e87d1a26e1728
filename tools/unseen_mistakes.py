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
from run_mistakes import DEMO, DS, PRE, Model
from spoilers import Data

import oks_plugin


def infrared_at_the_end(data: Data) -> None:
    data.change_photos(lambda photo: photo[..., [2, 2, 2]], slice(-50, None))


def one_noisy_camera(data: Data) -> None:
    def noisy(photo: np.ndarray) -> np.ndarray:
        noise = np.random.default_rng(0).normal(0, 90, photo.shape)
        return (photo + noise).clip(0, 255).astype(np.uint8)

    data.change_photos(noisy, slice(None, None, 4))
    for place, each in enumerate(data.images):
        each['camera'] = place % 4


def photos_letterboxed(data: Data) -> None:
    data.change_photos(lambda photo: np.pad(photo, ((50, 50), (0, 0), (0, 0))))
    for each in data.images:
        each['height'] += 100


def frames_extracted_from_1(data: Data) -> None:
    names = [each['file_name'] for each in data.images]
    for place, image in enumerate(data.images):
        image['file_name'] = names[place - 1]


def photos_in_hsv(data: Data) -> None:
    data.change_photos(lambda photo: cv2.cvtColor(photo, cv2.COLOR_BGR2HSV))


CONFIGS: dict[str, dict[str, Any]] = dict(
    mean_and_std_exchanged={
        f'{PRE}mean': [58.395, 57.12, 57.375],
        f'{PRE}std': [123.675, 116.28, 103.53],
    },
    subset_left_from_debugging={f'{DS}indices': 200},
    nms_switched_off={'test_evaluator.nms_mode': 'none'},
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


def hidden_as_visible(files: Files) -> None:
    for each in files.labels:
        each['keypoints'][:, 2] = each['keypoints'][:, 2] == 0
        each['num_keypoints'] = int(each['keypoints'][:, 2].sum())


def labels_within_their_box(files: Files) -> None:
    for each in files.labels:
        each['keypoints'][:, :2] -= each['bbox'][:2] * (each['keypoints'][:, 2:] > 0)


def legs_as_the_viewer_sees_them(files: Files) -> None:
    for each in files.labels:
        each['keypoints'][11:] = each['keypoints'][[12, 11, 14, 13, 16, 15]]


def small_people_filtered_out(files: Files) -> None:
    files.labels[:] = [each for each in files.labels if each['area'] > 96**2]


def keypoints_joined_to_other_boxes(files: Files) -> None:
    for a, b in zip(files.labels[::2], files.labels[1::2]):
        if a['image_id'] == b['image_id']:
            for key in ('keypoints', 'num_keypoints'):
                a[key], b[key] = b[key], a[key]


def one_day_under_a_toolbar(files: Files) -> None:
    for each in files.labels:
        day = files.images[each['image_id']]['day'] = files.place[each['image_id']] % 4
        each['keypoints'][:, 1] += 24 * (day == 2) * (each['keypoints'][:, 2] > 0)


def clamped_to_the_input(files: Files) -> None:
    for each in files.poses:
        each['keypoints'][:, :2] = each['keypoints'][:, :2].clip(0, 384)


def threshold_of_a_demo(files: Files) -> None:
    lowest = np.quantile([each['score'] for each in files.poses], 0.9)
    files.poses[:] = [each for each in files.poses if each['score'] > lowest]


def height_for_both_axes(files: Files) -> None:
    for each in files.poses:
        image = files.images[each['image_id']]
        each['keypoints'][:, 0] *= image['height'] / image['width']


def sigmoid_applied_twice(files: Files) -> None:
    for each in files.poses:
        corner, size = np.reshape(each['bbox'], (2, 2))
        inside = (each['keypoints'][:, :2] - corner) / size
        each['keypoints'][:, :2] = corner + size / (1 + np.exp(-inside))


def score_before_y(files: Files) -> None:
    for each in files.poses:
        each['keypoints'] = each['keypoints'][:, [0, 2, 1]]


def batches_reversed(files: Files) -> None:
    ids = list(files.images)
    for each in files.poses:
        each['image_id'] = ids[min(files.place[each['image_id']] ^ 3, len(ids) - 1)]


IN_PHOTOS = (
    *(infrared_at_the_end, one_noisy_camera, photos_letterboxed),
    *(frames_extracted_from_1, photos_in_hsv),
)
IN_FILES: tuple[Callable[[Files], None], ...] = (
    *(hidden_as_visible, labels_within_their_box, legs_as_the_viewer_sees_them),
    *(small_people_filtered_out, keypoints_joined_to_other_boxes, one_day_under_a_toolbar),
    *(clamped_to_the_input, threshold_of_a_demo, height_for_both_axes),
    *(sigmoid_applied_twice, score_before_y, batches_reversed),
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
        try:
            report = oks_plugin.diagnose(files.truth, files.poses, nms='mmpose')
        except oks_plugin.InputError as error:
            print(f'\n{mistake.__name__}:\n  error: {error}')
        else:
            show(mistake.__name__, report.to_dict())
    with tempfile.TemporaryDirectory() as folder:
        model = Model(DEMO, Path(folder, 'demo'), {})
        spoiled = {each.__name__: model.spoiled(each) for each in IN_PHOTOS}
        for name, options in {**spoiled, **CONFIGS}.items():
            show(name, model.test(options, type='oks_plugin.DiagnosisHook')[1])


if __name__ == '__main__':
    main()
