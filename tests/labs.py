"""Synthetic animals, saved as YOLO, DeepLabCut, Lightning Pose and SLEAP leave them."""

import pickle

import numpy as np
import pytest
import yaml
from PIL import Image
from writers import write

PARTS = ['snout', 'left_ear', 'right_ear', 'left_hip', 'right_hip', 'tail']
SIDES = [0, 2, 1, 4, 3, 5]
BODY = np.array([[0, -45], [-30, -25], [30, -25], [-40, 25], [40, 25], [0, 50]])
PHOTO = np.array([400, 300])
SCORER = 'DLC_resnet50_gaitJun3shuffle1_900'


def mice(count, seed=0):
    """(count, 6, 2)"""
    rng = np.random.default_rng(seed)
    return BODY + rng.uniform(90, 210, (count, 1, 2)) + rng.normal(0, 4, (count, 6, 2))


def off_by(points, pixels):
    """Each point so far off, and each in a direction of its own."""
    angle = np.random.default_rng(1).uniform(0, 2 * np.pi, points.shape[:-1])
    return points + np.stack([np.cos(angle), np.sin(angle)], axis=-1) * pixels


def with_score(points, score=0.9):
    return np.concatenate([points, np.ones_like(points[..., :1]) * score], axis=-1)


def yolo_line(triples, around=None, category=0, more=()):
    around = triples[:, :2] if around is None else around
    box = np.r_[(around.max(0) + around.min(0)) / 2, np.ptp(around, axis=0) + 12] / [*PHOTO, *PHOTO]
    return ' '.join(map(str, [category, *box, *(triples / [*PHOTO, 1]).ravel(), *more])) + '\n'


def yolo_photos(root, names, points, classes=None):
    for i, (name, pose) in enumerate(zip(names, points)):
        line = yolo_line(with_score(pose, 2), category=0 if classes is None else classes[i])
        write(root / f'labels/val/{name}.txt', line)
        Image.new('L', tuple(PHOTO)).save(write(root / f'images/val/{name}.png', ''))


def yolo_dataset(folder, points, names_of_photos=None, root='.', classes=None, **entries):
    stems = names_of_photos or [f'cage{i}' for i in range(len(points))]
    yolo_photos(folder / root, stems, points, classes)
    content = {
        'val': 'images/val',
        'kpt_shape': [points.shape[1], 3],
        'names': ['mouse'],
        **entries,
    }
    return write(folder / 'data.yaml', yaml.safe_dump(content))


def yolo_json(folder, poses, stems=None, classes=None):
    records = [
        dict(
            image_id=stems[i] if stems else f'cage{i}',
            category_id=1 + (0 if classes is None else int(classes[i])),
            score=0.9 - i / 1000,
            keypoints=with_score(pose).ravel().tolist(),
        )
        for i, pose in enumerate(poses)
    ]
    return write(folder / 'predictions.json', records)


def table(values, scorer=None):
    """Of (frames, [animals,] 6, 2 or 3). Even frames are of one video, and odd ones of another."""
    import pandas

    coords = ['x', 'y', 'likelihood'][: values.shape[-1]]
    animals = dict(individuals=list('abc'[: values.shape[1]])) if values.ndim == 4 else {}
    scorer = scorer or (SCORER if len(coords) == 3 else 'ann')
    levels = dict(scorer=[scorer], **animals, bodyparts=PARTS, coords=coords)
    return pandas.DataFrame(
        values.reshape(len(values), -1),
        [f'labeled-data/run{i % 2}/img{i:03}.png' for i in range(len(values))],
        pandas.MultiIndex.from_product(levels.values(), names=list(levels)),
    )


def save(path, frame):
    path.parent.mkdir(parents=True, exist_ok=True)
    if path.suffix == '.h5':
        pytest.importorskip('tables')
        frame.to_hdf(path, key='df_with_missing')
    else:
        frame.to_csv(path)
    return path


def tables(folder, points, poses):
    return save(folder / 'CollectedData_ann.csv', table(points)), save(
        folder / f'{SCORER}.csv', table(poses)
    )


def deeplabcut_project(folder, percentages=(75,), **config):
    """Of 40 frames, 30 for training are 1 px off and the rest 4, but for unsure tails at 10."""
    points = mice(40)
    poses = with_score(off_by(points, np.repeat([1, 4], [30, 10])[:, None, None]))
    poses[30:, 5] = with_score(off_by(points[30:, 5], 10), 0.3)
    config = dict(Task='gait', scorer='ann', iteration=1, bodyparts=PARTS, **config)
    write(folder / 'config.yaml', yaml.safe_dump(config))
    for video in (0, 1):
        save(folder / f'labeled-data/run{video}/CollectedData_ann.h5', table(points)[video::2])
    for iteration, rows in enumerate((slice(8), slice(None))):
        dataset = folder / f'training-datasets/iteration-{iteration}/UnaugmentedDataSet_gaitJun3'
        save(dataset / 'CollectedData_ann.h5', table(points)[rows])
        save(dataset / 'CollectedData_ann.csv', table(points)[rows])
    for share in percentages:
        split = [[], *np.split(np.arange(40), [40 * share // 100]), share / 100]
        path = dataset / f'Documentation_data-gait_{share}shuffle1.pickle'
        path.write_bytes(pickle.dumps(split))
    results = folder / 'evaluation-results/iteration-1/gaitJun3-trainset75shuffle1'
    return save(results / f'{SCORER}-snapshot-900.h5', table(poses))


def slp(path, videos, are_predicted=False, first=0, empty=0):
    """`videos` has (frames, [animals,] nodes, 2) by path. `empty` frames follow, marked as such."""
    sio = pytest.importorskip('sleap_io')
    skeleton, frames = sio.Skeleton(PARTS[: next(iter(videos.values())).shape[-2]]), []

    def instance(points, score):
        if are_predicted:
            return sio.PredictedInstance.from_numpy(with_score(points), skeleton, score=score)
        return sio.Instance.from_numpy(points, skeleton)

    for name, points in videos.items():
        video = sio.Video(name, open_backend=False)
        for i, frame in enumerate(points):
            animals = frame.reshape(-1, *frame.shape[-2:])
            instances = [instance(each, 0.1 + i / 100) for each in animals]
            frames.append(sio.LabeledFrame(video, first + i, instances))
        frames += [sio.LabeledFrame(video, len(points) + i, is_negative=True) for i in range(empty)]
    path.parent.mkdir(parents=True, exist_ok=True)
    sio.save_slp(sio.Labels(frames), str(path))
    return path


def slp_pair(folder, points, poses, **options):
    labels = slp(folder / 'labels.slp', {'box.mp4': points}, **options)
    return labels, slp(folder / 'poses.slp', {'box.mp4': poses}, True)
