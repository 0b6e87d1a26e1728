"""Small files that stand for gigabytes are refused by name, before they are unpacked."""

import pickle
import tracemalloc

import numpy as np
import pytest
import writers
from helpers import annotation, dataset
from simulate import as_samples
from writers import RESULTS, TRUTH, write

from oks_plugin import InputError, check


def aliases(folder, merged=False):
    lines = ['a0: &a0 {x: 1}']
    for level in range(1, 10):
        nine = f'[{", ".join([f"*a{level - 1}"] * 9)}]'
        lines.append(f'a{level}: &a{level} ' + (f'{{<<: {nine}}}' if merged else nine))
    return [write(folder / 'bomb.yaml', '\n'.join([*lines, 'kpt_shape: [17, 3]', 'val: *a9']))]


def edited_sleap(folder, edit):
    h5py = pytest.importorskip('h5py')
    path = writers.sleap(folder)[0].rename(folder / 'bomb.slp')
    with h5py.File(path, 'a') as file:
        edit(file)
    return [path]


def sleap_table(name, rows, **layout):
    def edit(file):
        dtype = file.pop(name).dtype
        file.create_dataset(name, (rows,), dtype, compression='gzip', **layout)

    return lambda folder: edited_sleap(folder, edit)


def sleap_frames_that_share_instances(folder):
    def edit(file):
        frames = np.repeat(file.pop('frames')[:1], 1000)
        frames['instance_id_end'] = len(file['instances'])
        file['frames'] = frames

    return edited_sleap(folder, edit)


def individuals_with_a_part_each(folder):
    owners = np.repeat(np.arange(1500), 2)
    rows = dict(
        scorer=['me'] * len(owners),
        individuals=[f'm{i}' for i in owners],
        bodyparts=[f'p{i}' for i in owners],
        coords=['x', 'y'] * 1500,
        **{'img1.png': ['5'] * len(owners)},
    )
    return [write(folder / 'bomb.csv', '\n'.join(','.join([k, *v]) for k, v in rows.items()))]


def one_long_name_in_every_row(folder):
    h5py = pytest.importorskip('h5py')
    path = writers.deeplabcut(folder, '.h5')[0].rename(folder / 'bomb.h5')
    with h5py.File(path, 'a') as file:
        group = file['df_with_missing']
        del group['axis1_level0'], group['axis1_label0']
        group['axis1_level0'] = np.array([b'x' * 50_000])
        group['axis1_label0'] = np.zeros(50_000, np.int8)
    return [path]


def yolo_boxes_beside_a_large_skeleton(folder):
    writers.yolo(folder / 'bomb')
    lines = (f'0 .5 .5 .1 .{i}1' for i in range(20_000))
    write(folder / 'bomb/labels/val/0001.txt', '\n'.join(lines))
    return [write(folder / 'bomb/data.yaml', 'val: images/val\nkpt_shape: [2000, 3]')]


def coco_boxes_beside_a_large_skeleton(folder):
    labels = dataset([annotation(np.ones((2000, 2)), 0)])
    labels['annotations'] += [dict(id=i, image_id=1) for i in range(1, 20_000)]
    return [write(folder / 'bomb.json', labels)]


def pickled(folder, samples):
    (folder / 'bomb.pkl').write_bytes(pickle.dumps(samples))
    return [TRUTH, folder / 'bomb.pkl']


def one_sample_again_and_again(folder):
    (sample,) = as_samples(RESULTS[:1])
    sample['pred_instances'] = {k: v.repeat(500, 0) for k, v in sample['pred_instances'].items()}
    return pickled(folder, [sample] * 20_000)


def nested_lists(folder):
    (sample,), nested = as_samples(RESULTS[:1]), [0.5]
    for _ in range(9):
        nested = [nested] * 9
    sample['pred_instances']['keypoints'] = nested
    return pickled(folder, [sample])


CASES = {
    'aliases': aliases,
    'merge keys': lambda folder: aliases(folder, merged=True),
    'sleap frames': sleap_table('frames', 30_000_000),
    'fewer sleap frames': sleap_table('frames', 400_000),
    'sleap points': sleap_table('points', 400_000_000),
    'one large chunk': sleap_table('points', 1, chunks=(100_000_000,), maxshape=(None,)),
    **{
        make.__name__: make
        for make in (
            sleap_frames_that_share_instances,
            individuals_with_a_part_each,
            one_long_name_in_every_row,
            yolo_boxes_beside_a_large_skeleton,
            coco_boxes_beside_a_large_skeleton,
            one_sample_again_and_again,
            nested_lists,
        )
    },
}


@pytest.mark.parametrize('name', CASES)
def test_it_is_refused_by_name_and_in_little_memory(name, tmp_path):
    files = CASES[name](tmp_path)
    tracemalloc.start()
    try:
        with pytest.raises(InputError, match=r'bomb.*(limit|do not share|refer to more)'):
            check(*files)
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert peak < 50e6


def test_a_few_aliases_are_read(tmp_path):
    description, _ = writers.yolo(tmp_path, entry='train: &both images/val\nval: *both')
    assert check(description).ok
