"""One small synthetic scene, written as each tool would write it."""

import json
import pickle

import numpy as np
import pytest
from helpers import people, points_of
from PIL import Image
from simulate import as_samples

from oks_plugin.formats.metainfo import OUTPUT_NAMES
from oks_plugin.structures.skeleton import COCO_PERSON

NAMES = list(COCO_PERSON.names)
TRUTH, RESULTS = people(8, 2, noise=4)
SIZE = np.array([1000, 500])
for each in TRUTH['annotations']:
    each['area'] = 0.53 * each['bbox'][2] * each['bbox'][3]
    each['keypoints'][9:12], each['num_keypoints'] = [0, 0, 0], 16
for each in RESULTS:
    each['score'] = points_of(each)[:, 2].mean()


def write(path, content):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes((content if isinstance(content, str) else json.dumps(content)).encode())
    return path


def by_image(records):
    return {i: [r for r in records if r['image_id'] == i] for i in range(1, 5)}


def coco(folder):
    return write(folder / 'labels.json', TRUTH), write(folder / 'poses.json', RESULTS)


def yolo_line(record, width=3, more=()):
    x, y, w, h = record['bbox']
    box = np.array([[x + w / 2, y + h / 2], [w, h]]) / SIZE
    points = (points_of(record) / [*SIZE, 1])[:, :width]
    return ' '.join(map(str, [0, *box.ravel().tolist(), *points.ravel().tolist(), *more]))


def yolo(folder, photos='images/val', entry='val: images/val', width=3, turned=False, newline='\n'):
    exif = Image.Exif()
    exif[274] = 6 if turned else 1
    for image, records in by_image(TRUTH['annotations']).items():
        (folder / photos).mkdir(parents=True, exist_ok=True)
        size = SIZE[::-1] if turned else SIZE
        Image.new('L', tuple(size)).save(folder / photos / f'{image:04}.jpg', exif=exif)
        lines = [yolo_line(each, width) for each in records]
        write(
            folder / photos.replace('images', 'labels') / f'{image:04}.txt',
            newline.join([*lines, '']),
        )
    for image, records in by_image(RESULTS).items():
        lines = [yolo_line(each, width, [float(each['score'])]) for each in records]
        write(folder / f'predict/labels/{image:04}.txt', newline.join(lines))
    description = f'{entry}\nkpt_shape: [17, {width}]\nnames: [person]\n'
    return write(folder / 'data.yaml', description), folder / 'predict/labels'


def deeplabcut_frame(records, coordinates, animals=2, separator=None):
    import pandas

    values = np.array(
        [[points_of(each) for each in own[:animals]] for own in by_image(records).values()]
    )
    values[values[..., 2] == 0] = np.nan
    levels = dict(
        scorer=['me'], individuals=['m1', 'm2'][:animals], bodyparts=NAMES, coords=coordinates
    )
    levels = {name: level for name, level in levels.items() if animals > 1 or name != 'individuals'}
    rows = [('labeled-data', 'walk', f'img{i:03}.png') for i in range(1, 5)]
    return pandas.DataFrame(
        values[..., : len(coordinates)].reshape(4, -1),
        [separator.join(row) for row in rows] if separator else pandas.MultiIndex.from_tuples(rows),
        pandas.MultiIndex.from_product(levels.values(), names=list(levels)),
    )


def deeplabcut(folder, suffix='.csv', layout='fixed', **options):
    paths = folder / f'CollectedData_me{suffix}', folder / f'walkDLC_resnet50_shuffle1{suffix}'
    for path, records, more in zip(paths, (TRUTH['annotations'], RESULTS), ([], ['likelihood'])):
        frame = deeplabcut_frame(records, ['x', 'y', *more], **options)
        if suffix == '.csv':
            frame.to_csv(path)
        else:
            pytest.importorskip('tables')
            frame.to_hdf(path, key='df_with_missing', format=layout)
    return paths


def sleap(folder, videos=('/lab/a.mp4', 'D:\\copy\\a.mp4'), order=slice(None), spare_frames=0):
    sio = pytest.importorskip('sleap_io')

    def labelled(record, skeleton):
        points = points_of(record)
        return sio.Instance.from_numpy(np.where(points[:, 2:] > 0, points[:, :2], np.nan), skeleton)

    def predicted(record, skeleton):
        points = points_of(record)[order]
        return sio.PredictedInstance.from_numpy(
            points[:, :2], skeleton, points[:, 2], record['score']
        )

    paths = folder / 'labels.slp', folder / 'poses.slp'
    sides = (
        (TRUTH['annotations'], labelled, NAMES),
        (RESULTS, predicted, np.array(NAMES)[order].tolist()),
    )
    for path, name, (records, make, names) in zip(paths, videos, sides):
        skeleton, video = sio.Skeleton(list(names)), sio.Video(name, open_backend=False)
        frames = by_image(records)
        frames.update({100 + i: records[:1] for i in range(spare_frames * (make is predicted))})
        sio.save_slp(
            sio.Labels(
                [
                    sio.LabeledFrame(video, i, [make(r, skeleton) for r in own])
                    for i, own in frames.items()
                ]
            ),
            str(path),
        )
    return paths


def on_skeleton(record, name):
    return (
        points_of(record)[[NAMES.index(n) if n in NAMES else 0 for n in OUTPUT_NAMES[name]]]
        .ravel()
        .tolist()
    )


def openpose(folder, model='body_25'):
    for image, records in by_image(RESULTS).items():
        people = [
            dict(person_id=[-1], pose_keypoints_2d=on_skeleton(each, model)) for each in records
        ]
        write(folder / f'openpose/{image}_keypoints.json', dict(version=1.3, people=people))
    return coco(folder)[0], folder / 'openpose'


def alphapose(folder, halpe=False):
    records = [
        dict(
            image_id=f'{each["image_id"]}.jpg',
            category_id=1,
            keypoints=on_skeleton(each, 'halpe26') if halpe else each['keypoints'],
            score=3 * each['score'],
            box=each['bbox'],
            idx=[0.0],
        )
        for each in RESULTS
    ]
    return coco(folder)[0], write(folder / 'alphapose-results.json', records)


def dump(folder, protocol=2, **more):
    samples = as_samples([{**each, 'bbox_score': 1} for each in RESULTS])
    (folder / 'dump.pkl').write_bytes(
        pickle.dumps([{**each, **more} for each in samples], protocol)
    )
    return coco(folder)[0], folder / 'dump.pkl'
