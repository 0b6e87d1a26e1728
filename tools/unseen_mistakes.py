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
from run_mistakes import DEC, DEMO, DS, PRE, Model
from spoilers import Data

import oks_plugin


def mirrored_photos(data: Data) -> None:
    data.change_photos(np.fliplr, slice(None, None, 4))


def negative_photos(data: Data) -> None:
    data.change_photos(np.invert)


def camera_out_of_focus(data: Data) -> None:
    data.change_photos(lambda photo: cv2.blur(photo, (15, 15)), slice(-45, None))


def some_photos_in_bgr(data: Data) -> None:
    data.change_photos(lambda photo: photo[..., ::-1], slice(None, None, 5))


def bordered_photos(data: Data) -> None:
    data.change_photos(lambda photo: np.pad(photo, ((40, 40), (40, 40), (0, 0))))


def some_photos_cropped(data: Data) -> None:
    data.change_photos(lambda photo: photo[30:, 30:], slice(None, None, 4))
    for each in data.images[::4]:
        each.update(width=each['width'] - 30, height=each['height'] - 30)


_STEPS = ('LoadImage', 'GetBBoxCenterScale', 'RandomFlip')
_CROP = dict(type='TopdownAffine', input_size=(96, 128), use_udp=True)
CONFIGS: dict[str, dict[str, Any]] = dict(
    mean_for_fractions={f'{PRE}mean': [0.485, 0.456, 0.406], f'{PRE}std': [0.229, 0.224, 0.225]},
    random_flip={
        f'{DS}pipeline': [*(dict(type=each) for each in _STEPS), _CROP, dict(type='PackPoseInputs')]
    },
    heatmap_as_rows_and_columns={f'{DEC}heatmap_size': (32, 24)},
    keypoint_threshold={'test_evaluator.keypoint_score_thr': 1.5},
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


def y_from_the_bottom(files: Files) -> None:
    for each in files.labels:
        height, (x, y, w, h) = files.images[each['image_id']]['height'], each['bbox']
        each['keypoints'][:, 1] = (height - each['keypoints'][:, 1]) * (each['keypoints'][:, 2] > 0)
        each.update(bbox=[x, height - y - h, w, h], segmentation=[])


def one_labeller_has_another_order(files: Files) -> None:
    for each in files.labels:
        each['labeller'] = 'abcde'[files.place[each['image_id']] % 5]
        if each['labeller'] == 'c':
            each['keypoints'][5:] = each['keypoints'][5:].reshape(2, 6, 3)[::-1].reshape(12, 3)


def ids_off_by_one(files: Files) -> None:
    ids = list(files.images)
    for each in files.labels:
        each['image_id'] = ids[files.place[each['image_id']] - 1]


def portraits_labelled_sideways(files: Files) -> None:
    for each in files.labels:
        image, (x, y, w, h) = files.images[each['image_id']], each['bbox']
        if image['height'] > image['width']:
            each.update(
                keypoints=each['keypoints'][:, [1, 0, 2]], bbox=[y, x, h, w], segmentation=[]
            )


def later_labels_on_thumbnails(files: Files) -> None:
    for each in files.labels:
        if files.place[each['image_id']] > len(files.images) / 2:
            each['keypoints'][:, :2] = each['keypoints'][:, :2] // 24 * 24


def two_exports_merged(files: Files) -> None:
    for each in list(files.labels):
        moved = each['keypoints'] + [0.5, 0.5, 0]
        files.labels.append(dict(each, id=-each['id'], keypoints=moved))


def uncertainty_as_score(files: Files) -> None:
    for each in files.poses:
        each['score'] = -each['score']


def stale_buffer(files: Files) -> None:
    ids = list(files.images)
    files.poses[:] = [each for each in files.poses if files.place[each['image_id']] % 8 != 7]
    stale = [each for each in files.poses if files.place[each['image_id']] % 8 == 6]
    files.poses += [dict(each, image_id=ids[files.place[each['image_id']] + 1]) for each in stale]


def coordinates_in_bytes(files: Files) -> None:
    for each in files.poses:
        each['keypoints'][:, :2] = each['keypoints'][:, :2].round() % 256


def box_corner_added_twice(files: Files) -> None:
    for each in files.poses:
        each['keypoints'][:, :2] += each['bbox'][:2]


IN_PHOTOS = (
    *(mirrored_photos, negative_photos, camera_out_of_focus),
    *(some_photos_in_bgr, bordered_photos, some_photos_cropped),
)
IN_FILES: tuple[Callable[[Files], None], ...] = (
    *(y_from_the_bottom, one_labeller_has_another_order, ids_off_by_one),
    *(portraits_labelled_sideways, later_labels_on_thumbnails, two_exports_merged),
    *(uncertainty_as_score, stale_buffer, coordinates_in_bytes, box_corner_added_twice),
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
