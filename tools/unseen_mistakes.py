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
from run_mistakes import DEC, DEMO, PRE, Model
from spoilers import Data

import oks_plugin


def one_site_overexposed(data: Data) -> None:
    data.change_photos(lambda photo: cv2.add(photo, photo + 60), slice(1, None, 3))
    for place, each in enumerate(data.images):
        each['site'] = 'xyz'[place % 3]


def camera_moved_after_labelling(data: Data) -> None:
    data.change_photos(lambda photo: np.roll(photo, 14, axis=1), slice(-60, None))


def lens_left_distorted(data: Data) -> None:
    camera = np.array([[250, 0, 200], [0, 250, 150], [0, 0, 1.0]])
    data.change_photos(lambda photo: cv2.undistort(photo, camera, np.array([0.5, 0, 0, 0])))


def first_photos_are_placeholders(data: Data) -> None:
    data.change_photos(lambda photo: np.full_like(photo, 255), slice(25))


def all_photos_mirrored(data: Data) -> None:
    data.change_photos(np.fliplr)


def photos_equalised(data: Data) -> None:
    data.change_photos(lambda photo: cv2.merge([*map(cv2.equalizeHist, cv2.split(photo))]))


CONFIGS: dict[str, dict[str, Any]] = dict(
    mean_with_the_wrong_sign={f'{PRE}mean': [-128] * 3},
    decoder_of_a_larger_model={f'{DEC}input_size': (192, 256)},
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


def hands_and_feet_labelled_at_their_tips(files: Files) -> None:
    for each in files.labels:
        points = each['keypoints']
        for end, joint in ((9, 7), (10, 8), (15, 13), (16, 14)):
            if points[end, 2] and points[joint, 2]:
                points[end, :2] += 0.6 * (points[end, :2] - points[joint, :2])


def right_side_listed_first(files: Files) -> None:
    for each in files.labels:
        each['keypoints'] = each['keypoints'][[0, *range(2, 17, 2), *range(1, 17, 2)]]


def hidden_points_guessed_by_one_team(files: Files) -> None:
    rng = np.random.default_rng(0)
    for each in files.labels:
        each['team'] = files.place[each['image_id']] % 3
        if each['team'] == 1 and each['num_keypoints']:
            guess = np.c_[each['bbox'][:2] + rng.random((17, 2)) * each['bbox'][2:], np.ones(17)]
            each['keypoints'] = np.where(each['keypoints'][:, 2:] > 1, each['keypoints'], guess)
            each['num_keypoints'] = 17


def labels_on_a_retina_screen(files: Files) -> None:
    for each in files.labels:
        each['keypoints'][:, :2] *= 2


def area_of_the_photo(files: Files) -> None:
    for each in files.labels:
        image = files.images[each['image_id']]
        each['area'] = image['width'] * image['height']


def last_labels_never_finished(files: Files) -> None:
    done = 0.6 * len(files.images)
    files.labels[:] = [each for each in files.labels if files.place[each['image_id']] < done]


def tiles_not_put_back(files: Files) -> None:
    for each in files.poses:
        each['keypoints'][:, :2] -= np.array(each['bbox'][:2]) // 256 * 256


def origin_in_the_middle(files: Files) -> None:
    for each in files.poses:
        image = files.images[each['image_id']]
        each['keypoints'][:, :2] -= image['width'] / 2, image['height'] / 2


def flip_averaged_without_exchanging(files: Files) -> None:
    for each in files.poses:
        pairs = each['keypoints'][1:].reshape(8, 2, 3)
        pairs[:] = pairs.mean(axis=1, keepdims=True)


def ranks_gathered_out_of_order(files: Files) -> None:
    ids = list(files.images)
    gathered = ids[::2] + ids[1::2]
    for each in files.poses:
        each['image_id'] = gathered[files.place[each['image_id']]]


def scores_of_the_pose_before(files: Files) -> None:
    for each, score in zip(files.poses, np.roll([each['score'] for each in files.poses], 7)):
        each['score'] = float(score)


def one_worker_had_old_weights(files: Files) -> None:
    rng = np.random.default_rng(0)
    for each in files.poses:
        if files.place[each['image_id']] // 135 == 2:
            each['keypoints'][:, :2] += rng.normal(0, 0.08 * each['bbox'][3], (17, 2))


IN_PHOTOS = (
    *(one_site_overexposed, camera_moved_after_labelling, lens_left_distorted),
    *(first_photos_are_placeholders, all_photos_mirrored, photos_equalised),
)
IN_FILES: tuple[Callable[[Files], None], ...] = (
    *(hands_and_feet_labelled_at_their_tips, right_side_listed_first),
    *(hidden_points_guessed_by_one_team, labels_on_a_retina_screen, area_of_the_photo),
    *(last_labels_never_finished, tiles_not_put_back, origin_in_the_middle),
    *(flip_averaged_without_exchanging, ranks_gathered_out_of_order),
    *(scores_of_the_pose_before, one_worker_had_old_weights),
)


def show(name: str, report: dict[str, Any]) -> None:
    print(f'\n{name}: AP {100 * report["metrics"]["AP"]:.1f}')
    told = ' '.join(each['message'] for each in report['explanations'])
    for each in report['findings']:
        if each['level'] == 'warning' and each['message'][:40] not in told:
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
