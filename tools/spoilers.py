"""Mistakes in a copy of the photos and their labels, as people make them."""

from __future__ import annotations

import json
import shutil
from pathlib import Path
from typing import Any, Callable, Iterator

import cv2
import numpy as np
from PIL import Image

from oks_plugin.structures.skeleton import COCO_PERSON


class Data:
    """A copy in `folder`. The labels are saved by `save`."""

    def __init__(self, labels: Path, photos: Path, folder: Path) -> None:
        self.labels, self.path = json.loads(labels.read_bytes()), folder / 'labels.json'
        self.photos = Path(
            shutil.copytree(photos, folder / 'photos', copy_function=shutil.copyfile)
        )
        self.photos.chmod(0o755)
        self.images = self.labels['images']

    def save(self) -> None:
        self.path.write_text(json.dumps(self.labels))

    def change_photos(self, change: Callable[[Any], Any], images: slice = slice(None)) -> None:
        """They keep their names, and their format unless that cannot hold them."""
        for path in (self.photos / each['file_name'] for each in self.images[images]):
            photo = change(cv2.imread(str(path)))
            suffix = path.suffix if photo.dtype == np.uint8 else '.png'
            path.write_bytes(cv2.imencode(suffix, photo)[1].tobytes())

    def objects(self, images: slice = slice(None)) -> Iterator[tuple[Any, Any, np.ndarray]]:
        """Give each annotation with its image and its (K, 3) keypoints, which may be changed."""
        by_id = {each['id']: each for each in self.images[images]}
        for each in self.labels['annotations']:
            if image := by_id.get(each['image_id']):
                points = np.reshape(each['keypoints'], (-1, 3)).astype(float)
                yield each, image, points
                each['keypoints'] = points.ravel().tolist()


def exif(data: Data) -> None:
    tags = Image.Exif()
    tags[274] = 6
    for path in (data.photos / each['file_name'] for each in data.images[::3]):
        Image.open(path).convert('RGB').save(path, 'JPEG', quality=95, exif=tags)


def smaller(data: Data) -> None:
    data.change_photos(lambda photo: cv2.resize(photo, None, fx=0.8, fy=0.8))


def twelve_bits(data: Data) -> None:
    data.change_photos(lambda photo: photo.astype(np.uint16) * 16)


def grey(data: Data) -> None:
    data.change_photos(lambda photo: cv2.cvtColor(photo, cv2.COLOR_BGR2GRAY))


def next_file(data: Data) -> None:
    last = data.images[-len(data.images) * 2 // 5 :]
    for image, name in zip(last, np.roll([each['file_name'] for each in last], -1).tolist()):
        image['file_name'] = name


def sides(data: Data) -> None:
    for _, _, points in data.objects(slice(None, None, 3)):
        points[:] = points[COCO_PERSON.mirror]


def width_for_height(data: Data) -> None:
    for each in data.images:
        each.update(width=each['height'], height=each['width'])


def turned(data: Data) -> None:
    data.change_photos(np.rot90)
    for each, image, points in data.objects():
        x, y, w, h = each['bbox']
        each.update(bbox=[y, image['width'] - x - w, h, w], segmentation=[])
        points[:, :2] = np.c_[points[:, 1], image['width'] - 1 - points[:, 0]] * (points[:, 2:] > 0)
    width_for_height(data)


def unlabelled_at_origin(data: Data) -> None:
    for each, _, points in data.objects():
        if each['num_keypoints']:
            points[points[:, 2] == 0] = 0, 0, 2
            each['num_keypoints'] = len(points)


def boxes_from_centre(data: Data) -> None:
    for each, _, _ in data.objects():
        x, y, w, h = each['bbox']
        each['bbox'] = [x + w / 2, y + h / 2, w, h]
