"""Synthetic files for the benchmark: crowds, many categories, and each stated limit.

Each function writes into a folder, and returns the arguments of `oks-plugin diagnose`.
"""

from __future__ import annotations

import json
import pickle
from functools import partial
from pathlib import Path
from typing import Any, Callable

import numpy as np
from PIL import Image
from simulate import as_samples, simulate

from oks_plugin.structures import limits

_NEARLY = 0.97


def as_coco(folder: Path, truth: Any, results: Any, *flags: Any) -> list[Any]:
    for name, content in (('labels', truth), ('poses', results)):
        (folder / f'{name}.json').write_text(json.dumps(content))
    return [folder / 'labels.json', folder / 'poses.json', '--sigmas', 0.06, *flags]


def dense_scene(
    count: int, images: int, density: float, folder: Path, swaps_nearby: bool = True
) -> list[Any]:
    """`density` is the objects on 640 by 480 pixels."""
    zoom = np.sqrt(count / density)
    scenes = simulate(0, images, 17, 1, (count, count), (1, 1), 12, zoom, swaps_nearby)
    return as_coco(folder, *scenes, '--max-dets', count)


def categories(count: int, folder: Path) -> list[Any]:
    truth, results = simulate(0, 3000)
    for each in truth['annotations'] + results:
        each['category_id'] = each['image_id'] % count
    truth['categories'] = [{**truth['categories'][0], 'id': i, 'name': i} for i in range(count)]
    return as_coco(folder, truth, results)


def keypoints(folder: Path) -> list[Any]:
    return as_coco(folder, *simulate(0, 100, limits.MAX_KEYPOINTS))


def slices(folder: Path) -> list[Any]:
    truth, results = simulate(0, 3000)
    for each in truth['annotations']:
        each['track'] = each['id'] % limits.MAX_SLICES
    return as_coco(folder, truth, results, '--slice-by', 'track')


def pile(folder: Path) -> list[Any]:
    truth, results = simulate(1, 1, objects=(1, 1), poses_per_object=(1, 1))
    count = int(np.sqrt(limits.MAX_MATCHING_PAIRS))
    label = truth['annotations'][0]
    truth['annotations'] = [{**label, 'id': i} for i in range(count)]
    return as_coco(
        folder,
        truth,
        [{**results[0], 'keypoints': label['keypoints']}] * count,
        '--max-dets',
        count,
    )


def _repeated(truth: dict[str, Any], copies: int) -> dict[str, Any]:
    """Copy `n` has `n` millions added to its ids."""
    images = [
        {**i, 'id': i['id'] + n * 10**6} for n in range(1, copies + 1) for i in truth['images']
    ]
    labels = [
        {**a, 'id': a['id'] + n * 10**6, 'image_id': a['image_id'] + n * 10**6}
        for n in range(1, copies + 1)
        for a in truth['annotations']
    ]
    return {**truth, 'images': images, 'annotations': labels}


def large_json(folder: Path) -> list[Any]:
    truth, results = simulate(0, 500, poses_per_object=(0, 24))
    text = json.dumps([{**each, 'image_id': f'@{each["image_id"]:06}@'} for each in results])[1:-1]
    copies = int(_NEARLY * limits.MAX_BYTES['json'] / len(text))
    arguments = as_coco(folder, _repeated(truth, copies), [])
    with arguments[1].open('w') as file:
        for n in range(1, copies + 1):
            file.write('[,'[n > 1] + text.replace('"@', str(n)).replace('@"', ''))
        file.write(']')
    return arguments


def large_dump(folder: Path) -> list[Any]:
    truth, results = simulate(0, 500, poses_per_object=(0, 24))
    copies = int(_NEARLY * limits.MAX_BYTES['binary'] / len(pickle.dumps(as_samples(results), 2)))
    labels, _, *flags = as_coco(folder, _repeated(truth, copies), [])
    samples = [
        {**s, 'img_id': s['img_id'] + n * 10**6}
        for n in range(1, copies + 1)
        for s in as_samples(results)
    ]
    with (folder / 'dump.pkl').open('wb') as file:
        pickle.dump(samples, file, 2)
    return [labels, folder / 'dump.pkl', *flags]


def long_video(suffix: str, folder: Path) -> list[Any]:
    import pandas

    def table(frames: int, coordinates: list[str]) -> Any:
        levels = [['me'], [f'part{k}' for k in range(20)], coordinates]
        columns = pandas.MultiIndex.from_product(levels, names=['scorer', 'bodyparts', 'coords'])
        values = np.random.default_rng(0).uniform(100, 999, (frames, 20, 3))[
            ..., : len(coordinates)
        ]
        return pandas.DataFrame(values.reshape(frames, -1), columns=columns)

    labels = folder / 'CollectedData_me.csv'
    poses = folder / f'walkDLC{suffix}'
    table(200, ['x', 'y']).rename(lambda n: f'labeled-data/walk/img{n}.png').to_csv(labels)
    limit, per_number = (
        (limits.MAX_BYTES['csv'], 18.3) if suffix == '.csv' else (limits.MAX_BYTES['binary'], 8.2)
    )
    frame = table(int(_NEARLY * limit / per_number / 60), ['x', 'y', 'likelihood'])
    frame.to_csv(poses) if suffix == '.csv' else frame.to_hdf(
        poses, key='df_with_missing', format='table'
    )
    return [labels, poses]


def large_sleap(folder: Path) -> list[Any]:
    import sleap_io as sio

    skeleton = sio.Skeleton([f'part{k}' for k in range(17)])
    video = sio.Video('a.mp4', open_backend=False)
    points = (
        np.random.default_rng(0).uniform(0, 99, (10, 17, 2)) + 100 * np.arange(10)[:, None, None]
    )
    makers = dict(
        labels=lambda each: sio.Instance.from_numpy(each, skeleton),
        poses=lambda each: sio.PredictedInstance.from_numpy(each + 1, skeleton, np.ones(17), 1),
    )
    for name, make in makers.items():
        frames = [
            sio.LabeledFrame(video, n, list(map(make, points)))
            for n in range(limits.MAX_SLEAP_INSTANCES // 10)
        ]
        sio.save_slp(sio.Labels(frames), str(folder / f'{name}.slp'))
    return [folder / 'labels.slp', folder / 'poses.slp']


def large_yolo(folder: Path) -> list[Any]:
    """One image whose text files are as large as they may be, and likewise the description."""
    rng = np.random.default_rng(0)
    count = limits.MAX_INSTANCES_PER_IMAGE
    size = int(_NEARLY * limits.MAX_BYTES['image'] / count / 27) - 2
    centres = rng.random((count, 1, 2))
    points = np.dstack([centres + rng.random((count, size, 2)) / 100, np.ones((count, size))])
    rows = np.c_[
        np.zeros(count), centres[:, 0] + 0.005, np.full((count, 2), 0.01), points.reshape(count, -1)
    ]
    np.savetxt(folder / 'a.txt', rows, '%.6f')
    Image.new('1', (8000, 8000)).save(folder / 'a.png')
    classes = ''.join(f'  {i}: class_{i:06}\n' for i in range(limits.MAX_BYTES['yaml'] // 23))
    (folder / 'data.yaml').write_text(f'val: .\nkpt_shape: [{size}, 3]\nnames:\n{classes}')
    return [folder / 'data.yaml', folder / 'a.txt']


CASES: dict[str, Callable[[Path], list[Any]]] = {
    'dense-500': partial(dense_scene, 500, 4, 20),
    'dense-5000': partial(dense_scene, limits.MAX_INSTANCES_PER_IMAGE, 4, 20),
    'scattered-5000': partial(
        dense_scene, limits.MAX_INSTANCES_PER_IMAGE, 4, 20, swaps_nearby=False
    ),
    'categories-1': partial(categories, 1),
    'categories-54': partial(categories, 54),
    'limit-instances': partial(
        dense_scene, limits.MAX_INSTANCES_PER_IMAGE, 1, 5000, swaps_nearby=False
    ),
    'limit-pairs': pile,
    'limit-keypoints': keypoints,
    'limit-slices': slices,
    'limit-json': large_json,
    'limit-dump': large_dump,
    'limit-csv': partial(long_video, '.csv'),
    'limit-h5': partial(long_video, '.h5'),
    'limit-sleap': large_sleap,
    'limit-yolo': large_yolo,
}
