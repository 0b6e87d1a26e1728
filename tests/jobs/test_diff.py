import csv

import numpy as np
import pytest
import writers
from helpers import load, people, points_of, words

from oks_plugin import InputError, diff
from oks_plugin.structures.skeleton import COCO_PERSON

POSES = people(100, 2, noise=3)[1]


def moved(move, poses=POSES):
    """`move` takes (K, 2) points and the centre of their box."""

    def own(each):
        points, (x, y, w, h) = points_of(each), each['bbox']
        return np.c_[move(points[:, :2], np.array([x + w / 2, y + h / 2])), points[:, 2]]

    return [{**each, 'keypoints': own(each).ravel().tolist()} for each in poses]


def noisy(poses, spread, seed=0):
    rng = np.random.default_rng(seed)
    return moved(lambda points, _: points + rng.normal(0, spread, points.shape), poses)


def shuffled_and_rounded(poses):
    rounded = moved(lambda points, _: points.round(2), poses)
    return [rounded[i] for i in np.random.default_rng(0).permutation(len(poses))]


# How B is made from A, and what is then said of B against A and of A against B.
CHANGES = dict(
    shift=(
        lambda poses: moved(lambda points, _: points + np.array([2, -1]), poses),
        'B is shifted by (+2.0, -1.0) px.',
        'B is shifted by (-2.0, +1.0) px.',
    ),
    scale=(
        lambda poses: moved(lambda points, _: 1.02 * points, poses),
        'B is stretched by +2.0% in x and +2.0% in y, across the image.',
        'B is stretched by -2.0% in x and -2.0% in y, across the image.',
    ),
    stretch=(
        lambda poses: moved(lambda points, centre: 1.02 * points - 0.02 * centre, poses),
        'B is stretched by +2.0% in x and +2.0% in y, within each box.',
        'B is stretched by -2.0% in x and -2.0% in y, within each box.',
    ),
    sides=(
        lambda poses: moved(lambda points, _: points[COCO_PERSON.mirror], poses),
        'Left and right are exchanged.',
        'Left and right are exchanged.',
    ),
    grid=(
        lambda poses: moved(lambda points, _: 4 * (points / 4).round(), poses),
        'B is coarser: it lies on a grid of 4 px.',
        'A is coarser: it lies on a grid of 4 px.',
    ),
    dropped=(
        lambda poses: [each for i, each in enumerate(poses) if i % 10],
        'only in A, and 0 only in B.',
        'Poses are lost: 0 only in A, and',
    ),
)


@pytest.fixture(params=['synthetic', 'real'])
def poses(request):
    if request.param == 'synthetic':
        return POSES
    return load(request.getfixturevalue('data') / 'coco538/rle_predictions.json')[:3000]


def test_a_file_is_the_same_as_itself_shuffled_and_rounded(poses):
    result = diff(poses, shuffled_and_rounded(poses))
    assert (result.same, result.explanations) == (True, [])
    assert result.to_dict()['distance']['largest'] < 0.01


@pytest.mark.parametrize('change, forwards, backwards', CHANGES.values(), ids=CHANGES)
def test_a_change_is_named_alone_and_alike_both_ways(poses, change, forwards, backwards):
    results = diff(poses, change(poses)), diff(change(poses), poses)
    for result, message in zip(results, (forwards, backwards)):
        (explanation,) = result.explanations
        assert message in explanation.message
        assert not result.same
    there, back = (each.to_dict() for each in results)
    assert there['distance'] == pytest.approx(back['distance'])
    assert there['explanations'][0]['gain'] == pytest.approx(back['explanations'][0]['gain'])


def test_noise_is_given_no_cause(poses):
    result = diff(poses, noisy(poses, 2))
    assert (result.same, result.explanations) == (False, [])
    assert 'No shift, stretch, exchange or grid explains' in words(result)
    assert diff(poses, noisy(poses, 0.2)).same


def test_two_changes_are_both_named():
    changed = noisy(CHANGES['shift'][0](CHANGES['sides'][0](POSES)), 0.3)
    codes = [each.code for each in diff(POSES, changed).explanations]
    assert codes == ['pairs-exchanged', 'crop-mapping']


def test_absent_points_go_with_their_side():
    gaps = np.random.default_rng(0).random((len(POSES), 17, 1)) < 0.2
    a = [{**p, 'keypoints': (points_of(p) * ~gap).ravel().tolist()} for p, gap in zip(POSES, gaps)]
    b = [{**p, 'keypoints': points_of(p)[COCO_PERSON.mirror].ravel().tolist()} for p in a]
    assert [each.code for each in diff(a, b).explanations] == ['pairs-exchanged']
    assert [each.code for each in diff(POSES, a).explanations] == ['keypoints-lost']


def test_pairs_of_x_and_y_need_no_labels_to_be_read():
    pairs = [{**each, 'keypoints': points_of(each)[:, :2].ravel().tolist()} for each in POSES]
    assert diff(POSES, pairs).same


@pytest.mark.parametrize('poses', [[], moved(lambda points, _: np.nan * points)])
def test_two_broken_runs_are_not_the_same(poses):
    with pytest.raises(InputError, match='Neither file has a keypoint with a position'):
        diff(poses, poses)


def test_scores_and_classes():
    lower = diff(POSES, [{**each, 'score': each['score'] - 0.2} for each in POSES])
    assert 'Scores changed: by -0.2 at the median' in words(lower)
    assert not lower.same
    a, b = ([{**p, 'category_id': 1 + (i < n)} for i, p in enumerate(POSES)] for n in (50, 55))
    assert '5 poses have another class' in words(diff(a, b))
    assert not diff(a, b).same


def test_only_poses_that_matter_must_be_paired():
    (copy,) = noisy([{**POSES[0], 'score': POSES[0]['score'] - 0.1}], 5)
    (stray,) = moved(lambda points, _: points + np.array([0, 400]), POSES[:1])
    assert diff(POSES, [*POSES, copy]).same
    assert diff(POSES, [*POSES, {**stray, 'score': 0.01}]).same
    assert not diff(POSES, [*POSES, {**stray, 'score': 0.8}]).same
    assert not diff(POSES, []).same
    assert words(diff(POSES, POSES[9:])).startswith('A and B differ, although 95%')


def test_the_status_is_a_gate_and_the_images_are_ranked(cli, save, tmp_path):
    a, table = save(POSES), tmp_path / 'images.csv'
    b = save([*noisy(POSES[:12], 3), *noisy(POSES[12:14], 9), *POSES[14:]])
    status, text, document = cli('diff', a, b, '--csv', table)
    assert (status, document['same']) == (1, False)
    assert text.startswith('A and B differ')
    ranked = [int(row['image_id']) for row in csv.DictReader(table.open(encoding='utf-8-sig'))]
    assert (ranked[0], sorted(ranked[1:7]), len(ranked)) == (7, [1, 2, 3, 4, 5, 6], 50)
    assert cli('diff', a, b, '--tolerance', 10)[0] == cli('diff', a, a)[0] == 0


@pytest.mark.parametrize('write', [writers.dump, writers.openpose, writers.alphapose, writers.yolo])
def test_two_formats_of_the_same_poses(tmp_path, write):
    a, b = writers.coco(tmp_path)[1], write(tmp_path)[1]
    result = diff(a, b, images=tmp_path / 'images/val' if write is writers.yolo else None)
    # AlphaPose's scores run up to 3, which an application with a threshold would notice.
    assert [each.code for each in result.explanations] == ['scoring'] * (write is writers.alphapose)
    assert result.same == (not result.explanations)
    assert result.to_dict()['paired'] == len(writers.RESULTS)


@pytest.mark.parametrize('write', [writers.deeplabcut, writers.sleap])
def test_a_labs_file_against_itself(tmp_path, write):
    poses = write(tmp_path)[1]
    document = diff(poses, poses).to_dict()
    assert (document['same'], document['paired']) == (True, len(writers.RESULTS))
    assert document['keypoints'][0]['name'] == 'nose'


@pytest.mark.parametrize(
    'b, flags, message',
    [
        (POSES, ['--tolerance', -1], '`tolerance` must be a number from 0'),
        (people(2)[0], [], 'b.json'),
        (
            [{**each, 'image_id': each['image_id'] + 999} for each in POSES],
            [],
            'no image in common',
        ),
        ([{**each, 'keypoints': each['keypoints'][:15]} for each in POSES], [], 'and B has 5'),
    ],
)
def test_bad_input_is_refused_by_name(cli, save, b, flags, message):
    status, text, _ = cli('diff', save(POSES, 'a.json'), save(b, 'b.json'), *flags)
    assert status == 2
    assert message in text
