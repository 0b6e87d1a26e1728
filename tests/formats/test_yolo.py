"""YOLO's files as Ultralytics finds, skips and writes them."""

import re

import labs
import numpy as np
import pytest
from helpers import codes, figure, words
from labs import PARTS, SIDES, mice, off_by, with_score, yolo_dataset, yolo_json, yolo_line
from writers import write

from oks_plugin import InputError, check, diagnose
from oks_plugin.cli import main
from oks_plugin.structures.skeleton import COCO_PERSON

POINTS = mice(20)
POSES = off_by(POINTS, 0.3)


def is_perfect(*files, images=20):
    report = diagnose(*files)
    return report.metrics['AP'] == 1 and f'{images} images' in words(report)


def test_a_run_is_given_by_its_folder_and_of_several_one_is_asked_for(tmp_path):
    yolo_dataset(tmp_path, POINTS)
    write(tmp_path / 'args.yaml', 'task: pose')
    yolo_json(tmp_path / 'runs/val', POSES)
    write(tmp_path / 'runs/val/labels/cage0.txt', yolo_line(with_score(POSES[0])))
    assert is_perfect(tmp_path, tmp_path / 'runs/val')
    assert is_perfect(tmp_path, tmp_path / 'runs')
    yolo_json(tmp_path / 'runs/val2', POSES)
    with pytest.raises(InputError, match=r'one of them:\n.*val/predictions.json\n.*val2/pred'):
        diagnose(tmp_path, tmp_path / 'runs')


@pytest.mark.parametrize('x, is_skipped', [(1.02, True), (-0.02, True), (1.005, False)])
def test_photos_that_ultralytics_skips_are_named_and_left_out(tmp_path, x, is_skipped):
    points = POINTS.copy()
    points[:2, 5, 0] = x * labs.PHOTO[0]
    labels, stems = yolo_dataset(tmp_path, points), [f'cage{i}' for i in range(2, 20)]
    assert ("'cage0.txt', 'cage1.txt'" in words(check(labels))) == is_skipped
    assert is_perfect(labels, yolo_json(tmp_path, POSES[2:], stems), images=18) == is_skipped
    assert is_perfect(labels, yolo_json(tmp_path, points))  # `predict` runs on them all.


def test_hidden_folders_are_passed_over_and_links_followed(tmp_path):
    home = tmp_path / '.cache'
    labels = yolo_dataset(home, POINTS[:10])
    labs.yolo_photos(home, ['.ipynb_checkpoints/cage0-checkpoint'], POINTS)
    labs.yolo_photos(tmp_path / 'more', [f'cage{i}' for i in range(10, 20)], POINTS[10:])
    for kind in ('images', 'labels'):
        (home / kind / 'val/more').symlink_to(tmp_path / 'more' / kind / 'val')
    (home / 'images/val/again').symlink_to('.')
    assert is_perfect(labels, yolo_json(tmp_path, POSES))


@pytest.mark.parametrize('labels_move_too', [True, False])
def test_a_linked_split_has_its_labels_at_either_end(tmp_path, labels_move_too):
    labels = yolo_dataset(tmp_path, POINTS, root='store')
    (tmp_path / 'images').mkdir()
    (tmp_path / 'images/val').symlink_to(tmp_path / 'store/images/val')
    if not labels_move_too:
        (tmp_path / 'store/labels').rename(tmp_path / 'labels')
    assert is_perfect(labels, yolo_json(tmp_path, POSES))


@pytest.mark.parametrize('root', ['datasets/mice', '../datasets/mice'])
def test_a_path_is_sought_among_the_datasets(tmp_path, root):
    (tmp_path / 'project').mkdir()
    labels = yolo_dataset(tmp_path / 'project', POINTS, root=root, path='mice')
    assert is_perfect(labels, yolo_json(tmp_path, POSES))


@pytest.mark.parametrize('pattern', ['cam{0}/{1}', 'day/cam{0}/{1}', 'j{0}{1}.png', 'a.{0}.{1}'])
def test_text_files_find_their_photos(tmp_path, pattern):
    names = [pattern.format(i // 10, i % 10) for i in range(20)]
    for name, pose in zip(names, POSES):
        stem = name.replace('day/', '').replace('/', '_')
        write(tmp_path / f'run/labels/{stem}.txt', yolo_line(with_score(pose), more=[0.9]))
    labels = yolo_dataset(tmp_path, POINTS, names)
    assert is_perfect(labels, tmp_path / 'run')
    stems = [name.rpartition('/')[2] for name in names]
    if stems == names:
        assert is_perfect(labels, yolo_json(tmp_path, POSES, stems))
    else:
        with pytest.raises(InputError, match='Several photos are called'):
            diagnose(labels, yolo_json(tmp_path, POSES, stems))


def half_mirrored(folder, points, order, **entries):
    poses = off_by(points, 0.3)
    poses[::2] = poses[::2, order]
    return diagnose(yolo_dataset(folder, points, **entries), yolo_json(folder, poses))


@pytest.mark.parametrize(
    'flips, names, warning',
    [
        (SIDES, None, None),
        (SIDES, PARTS, None),
        (SIDES, [f'point{k}' for k in range(6)], None),
        (SIDES, ['palm', 'thumb', 'index', 'middle', 'ring', 'pinky'], "pairs 'thumb/index'"),
        ([0, 1, 2, 3, 4, 5], PARTS, 'pairs nothing, so the pairs are taken from the names'),
        ([0, 4, 3, 2, 1, 5], PARTS, 'left_ear to right_hip'),
        ([0, 2, 1, 4, 3, 3], None, f'Write {SIDES}'),
        ([0, 2, 1], PARTS, 'must have 6 numbers'),
    ],
)
def test_flip_idx_is_held_against_the_names(tmp_path, flips, names, warning):
    report = half_mirrored(tmp_path, POINTS, SIDES, flip_idx=flips, kpt_names={0: names or []})
    assert report.counts['inversion'] == 40
    assert codes(report, 'warning') == ['flip-pairs'] * bool(warning)
    assert warning in words(report) if warning else 'flip_idx' not in report.explanations[0].fix
    assert warning or report.explanations[0].kind == 'clue'
    assert 'metainfo' not in words(report)


def test_a_flip_idx_that_pairs_nothing(tmp_path):
    people = np.array([figure(50 + i, 50) for i in range(20)])
    report = half_mirrored(
        tmp_path / 'a', people, [*range(11), *COCO_PERSON.mirror[11:]], flip_idx=list(range(17))
    )
    assert report.verdict == ['inversion']
    assert '`flip_idx` pairs nothing' in words(report)
    report = half_mirrored(tmp_path / 'b', POINTS, SIDES, flip_idx=list(range(6)))
    assert '`flip_idx` pairs nothing' in words(report)
    assert [each.fix for each in report.explanations] == ['']


@pytest.mark.parametrize('is_always_the_same', [True, False])
def test_keypoints_that_save_txt_zeroed(tmp_path, is_always_the_same):
    for i, pose in enumerate(POSES):
        triples = with_score(pose)
        triples[0 if is_always_the_same else i % 6] = 0, 0, 0.2
        write(tmp_path / f'run/cage{i}.txt', yolo_line(triples, pose, more=[0.9 - i / 100]))
    report = diagnose(yolo_dataset(tmp_path, POINTS), tmp_path / 'run')
    assert codes(report, 'warning') == ['keypoints-zeroed']
    assert 'predictions.json' in words(report)
    assert report.explanations == []


@pytest.mark.parametrize(
    'is_wrong, kind', [(lambda i: i % 4 == 0, 'training'), (lambda i: i % 3 == 2, 'fault')]
)
def test_good_poses_of_another_class(tmp_path, is_wrong, kind):
    points, classes, wrong = mice(48), np.arange(48) % 3, is_wrong(np.arange(48))
    labels = yolo_dataset(tmp_path, points, classes=classes, names=list('abcd'))
    report = diagnose(labels, yolo_json(tmp_path, off_by(points, 0.3), classes=classes + wrong))
    assert [(each.code, each.kind) for each in report.explanations] == [('class-confused', kind)]
    assert f'{wrong.sum()} objects' in report.explanations[0].message
    assert report.to_dict()['undetected_by_reason']['category'] == wrong.sum()
    assert '48 predictions' in words(report)
    assert 'MMPose' not in str(report.findings)


def test_boxes_beside_their_keypoints_are_told_in_yolos_layout(tmp_path):
    labels = yolo_dataset(tmp_path, POINTS)
    for path in tmp_path.glob('labels/val/*.txt'):
        category, x, y, w, h, *points = map(float, path.read_text().split())
        write(path, ' '.join(map(str, [int(category), 1 - x, 1 - y, w / 4, h / 4, *points])))
    text = words(check(labels))
    assert "the centre, width and height, as fractions of the photo's size" in text
    assert 'x, y, w, h' not in text


def test_tune_prints_a_command_that_runs_and_no_config_of_mmpose(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    stems = [f'cage{i}' for i in range(20)] * 2
    labels, twice = yolo_dataset(tmp_path, POINTS), np.repeat(POSES, 2, axis=0)
    poses = str(yolo_json(tmp_path, twice, sorted(stems, key=lambda stem: int(stem[4:]))))
    assert main(['tune', str(labels), poses, '--json', 'tune.json']) == 0
    text = words(capsys.readouterr().out)
    assert 'evaluator' not in text
    line = re.search(r'`oks-plugin (postprocess .*?)`', text)[1]
    assert main([poses if word == 'PRED' else word for word in line.split()]) == 0
    assert diagnose(labels, 'tuned.json').metrics['AP'] == 1 > diagnose(labels, poses).metrics['AP']


def test_a_model_given_as_predictions_is_told_both_ways_on(tmp_path):
    with pytest.raises(InputError, match=r'`save_json=True`.*`model=\.\.\.`'):
        diagnose(yolo_dataset(tmp_path, POINTS), write(tmp_path / 'best.pt', 'weights'))
