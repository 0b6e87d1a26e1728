"""Damaged files give a result or an `InputError`, and never another exception.

Set FUZZ_ROUNDS for a longer run.
"""

import json
import os
import pickle
import re
from functools import partial

import numpy as np
import pytest
import writers
from writers import write

from oks_plugin import InputError, audit, check, diagnose, postprocess_results
from oks_plugin.formats import sleap
from oks_plugin.structures import limits

ROUNDS = int(os.environ.get('FUZZ_ROUNDS', 25))
FORMATS = dict(
    coco=writers.coco,
    yolo=writers.yolo,
    deeplabcut=writers.deeplabcut,
    deeplabcut_h5=partial(writers.deeplabcut, suffix='.h5'),
    sleap=writers.sleap,
    openpose=writers.openpose,
    alphapose=writers.alphapose,
    dump=writers.dump,
)
ODD = [None, True, -1, 0.5, 1e308, 10**30, '', 'x', [], [[]], [None], {}, {'a': 1}, float('nan')]
ODD_WORDS = ['', 'x', '-1', 'nan', 'inf', '1e308', '99', '[]', '{}', 'null', '\n', '\0']


def swap_somewhere(value, rng):
    """Gives a random place in parsed data another type, or takes it out."""
    while True:
        key = (
            list(value)[rng.integers(len(value))]
            if isinstance(value, dict)
            else rng.integers(len(value))
        )
        if not (isinstance(value[key], (dict, list)) and value[key] and rng.random() < 0.85):
            break
        value = value[key]
    if rng.random() < 0.25:
        del value[key]
    else:
        value[key] = ODD[rng.integers(len(ODD))]


def damaged(content, suffix, rng):
    if rng.random() < 0.15:
        return content[: rng.integers(len(content))]
    if suffix in ('.json', '.pkl'):
        codec = json if suffix == '.json' else pickle
        parsed = codec.loads(content)
        swap_somewhere(parsed, rng)
        return json.dumps(parsed).encode() if codec is json else pickle.dumps(parsed)
    if suffix in ('.h5', '.slp'):
        start = rng.integers(len(content))
        return content[:start] + bytes(len(content) - start)
    pieces = re.split(r'([\s,:\[\]]+)', content.decode())
    pieces[rng.integers(min(len(pieces), rng.choice([12, 300, 10**6])))] = ODD_WORDS[
        rng.integers(len(ODD_WORDS))
    ]
    return ''.join(pieces).encode()


@pytest.mark.parametrize('name', FORMATS)
def test_seeded_damage(tmp_path, name):
    inputs, rng, refused = FORMATS[name](tmp_path), np.random.default_rng(0), 0
    paths = sorted(path for path in tmp_path.rglob('*.*') if path.suffix != '.jpg')
    paths = [
        path for path in paths if name == 'coco' or path.name not in ('labels.json', 'poses.json')
    ]
    for _ in range(ROUNDS):
        path = paths[rng.integers(len(paths))]
        content = path.read_bytes()
        path.write_bytes(damaged(content, path.suffix, rng))
        try:
            measure = 'AR' if name == 'openpose' else 'AP'
            assert f'OKS diagnosis: {measure}' in str(diagnose(*inputs))
        except InputError:
            refused += 1
        path.write_bytes(content)
    assert refused


@pytest.mark.parametrize('name', FORMATS)
def test_cut_empty_and_exchanged_files_get_one_message(cli, tmp_path, name):
    labels, poses = FORMATS[name](tmp_path)
    status, text, _ = cli('diagnose', poses, labels)
    assert status == 2
    assert text.startswith('oks-plugin: error: ')
    path = min(poses.iterdir()) if poses.is_dir() else poses
    for content in (path.read_bytes()[: path.stat().st_size * 2 // 3], b'')[
        : 1 if name == 'yolo' else 2
    ]:
        path.write_bytes(content)
        status, text, _ = cli('diagnose', labels, poses)
        assert status == 2
        assert text.count('error:') == 1
        assert path.name in text


def test_keypoints_that_do_not_fit_are_explained(tmp_path):
    description, poses = writers.yolo(tmp_path)
    write(poses / '0002.txt', '0 .5 .5 .1 .1 .5 .5 1')
    with pytest.raises(InputError, match=r'Line 1 of .*0002.txt has 8 numbers'):
        check(description, poses)
    write(description, 'val: images/val\nkpt_shape: [5, 3]')
    with pytest.raises(InputError, match=r'has 56 numbers, but `kpt_shape` \[5, 3\] needs 20'):
        check(description)
    labels, poses = writers.deeplabcut(tmp_path)
    write(poses, poses.read_text().replace('left_', 'near_').replace('right_', 'far_'))
    with pytest.raises(InputError, match="no keypoint called 'left_eye'"):
        diagnose(labels, poses)


@pytest.mark.parametrize(
    'name, start',
    [
        ('a.json', ''),
        ('a.json', '{"info":'),
        ('a.json', '[{"image_id":1,"keypoints":'),
        ('a.yaml', 'names: '),
    ],
)
def test_deep_nesting_is_refused(tmp_path, name, start):
    path = write(tmp_path / name, start + '[' * 50_000 + ']' * 50_000)
    for read in (
        check,
        partial(check, writers.TRUTH),
        partial(postprocess_results, writers.RESULTS),
    ):
        with pytest.raises(InputError, match=re.escape(name)):
            read(path)


@pytest.mark.parametrize('name', ['a.json', 'a.pkl', 'a.csv', 'a.h5', 'a.yaml'])
def test_a_file_past_the_limit_is_refused_unread(tmp_path, name):
    with (tmp_path / name).open('wb') as file:
        file.truncate(max(limits.MAX_BYTES.values()) + 1)
    with pytest.raises(InputError, match=rf'{name} has 1,000.0 MB, and the limit'):
        check(writers.TRUTH, tmp_path / name) if name == 'a.pkl' else check(tmp_path / name)


def test_too_many_sleap_instances_are_refused(tmp_path, monkeypatch):
    monkeypatch.setattr(sleap.frames, 'MAX_SLEAP_INSTANCES', 7)
    with pytest.raises(InputError, match='has 8 instances, and the limit is 7'):
        check(writers.sleap(tmp_path)[0])


def test_a_pile_of_poses_on_a_pile_of_labels_is_refused():
    truth = {
        **writers.TRUTH,
        'annotations': [{**writers.TRUTH['annotations'][0], 'id': i} for i in range(400)],
    }
    assert check(truth, writers.RESULTS[:1] * 400).ok
    with pytest.raises(InputError, match=r'about 160,000 pairs.*limit is 50,000'):
        diagnose(truth, writers.RESULTS[:1] * 400, max_dets=400)


@pytest.mark.parametrize(
    'name, step',
    [
        ('coco', 'files._standard_json'),
        ('dump', 'mmpose_dump.collect_all'),
        ('deeplabcut', 'deeplabcut.text.takewhile'),
        ('deeplabcut_h5', 'deeplabcut.hdf._fixed'),
        ('yolo', 'yolo.dataset._photos'),
        ('sleap', 'sleap.frames._refuse_too_large'),
    ],
)
def test_a_fault_of_ours_is_not_blamed_on_the_file(name, step, tmp_path, monkeypatch):
    files = FORMATS[name](tmp_path)
    monkeypatch.setattr(f'oks_plugin.formats.{step}', lambda *_: None.bug)
    with pytest.raises(AttributeError):
        check(*files)


@pytest.mark.parametrize('encoding', ['utf-8-sig', 'utf-16', 'utf-16-be', 'utf-32'])
@pytest.mark.parametrize('name', ['coco', 'deeplabcut', 'alphapose'])
def test_text_opens_in_every_unicode_encoding(name, encoding, tmp_path):
    files = FORMATS[name](tmp_path)
    expected = diagnose(*files).metrics
    for path in files:
        path.write_bytes(path.read_bytes().decode().encode(encoding))
    assert diagnose(*files).metrics == expected


def test_a_file_name_that_is_not_utf8_is_spelled_out(tmp_path):
    description, poses = writers.yolo(tmp_path)
    for folder, suffix in (('images/val', 'jpg'), ('labels/val', 'txt'), (poses, 'txt')):
        path = tmp_path / folder / f'0001.{suffix}'
        path.rename(path.with_name(os.fsdecode(b'caf\xe9.') + suffix))
    for result in (diagnose(description, poses), audit(description, poses)):
        result.write_json(tmp_path / 'out.json')
        result.write_csv(tmp_path / 'out.csv')
        assert 'caf%E9.jpg' in (tmp_path / 'out.csv').read_text()
