"""A model is judged on the frames that it ran on, and was not trained on."""

import pickle

import numpy as np
import pytest
from helpers import codes, words

from oks_plugin import InputError, audit, check, compare, diagnose, tune

pandas = pytest.importorskip('pandas')
ROWS = [('labeled-data', video, f'img{i:03}.png') for video in ('walk', 'run') for i in range(20)]
LABELS = np.random.default_rng(0).uniform(0, 100, (len(ROWS), 4, 2))
IS_TEST = np.arange(len(ROWS)) % 20 >= 14


def write_sheet(path, values, coordinates, rows=slice(None)):
    columns = pandas.MultiIndex.from_product(
        [['me'], list('abcd'), coordinates], names=['scorer', 'bodyparts', 'coords']
    )
    frame = pandas.DataFrame(
        values.reshape(len(ROWS), -1), pandas.MultiIndex.from_tuples(ROWS), columns
    )
    frame.iloc[rows].to_csv(path)
    return path


def write_split(path, is_test=IS_TEST):
    examples = [dict(image=row) for row, test in zip(ROWS, is_test) if not test]
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(
        pickle.dumps([examples, np.flatnonzero(~is_test), np.flatnonzero(is_test), 0.7])
    )


def write_poses(path, rows=slice(None)):
    """They are 1 px off on training frames, and 5 px on test frames."""
    points = LABELS + np.where(IS_TEST, 5, 1)[:, None, None] * np.array([1, 0])
    values = np.dstack([points, np.ones(points.shape[:2])])
    path.parent.mkdir(parents=True, exist_ok=True)
    return write_sheet(path, values, ['x', 'y', 'likelihood'], rows)


@pytest.fixture
def files(tmp_path):
    write_split(tmp_path / 'Documentation_data-a_70shuffle1.pickle')
    labels = write_sheet(tmp_path / 'CollectedData_me.csv', LABELS, ['x', 'y'])
    return labels, write_poses(tmp_path / 'DLC_shuffle1.csv')


def pixel_error(*files, **options):
    return diagnose(*files, **options).to_dict()['pixel_error']


def test_the_headline_is_of_the_test_frames_and_training_is_one_more_row(files):
    report = diagnose(*files)
    rows = report.to_pandas('slices').query('kind == "split"')
    assert rows[['name', 'count']].values.tolist() == [['test', 12], ['train', 28]]
    assert rows.pixel_error.tolist() == pytest.approx([5, 1])
    assert report.metrics['AP'] == pytest.approx(rows.score.iloc[0])
    assert 'Evaluated on 12 test frames of the 40 labelled' in str(report).partition('Largest')[0]
    assert '\ntrain ' in str(report)


def test_compare_and_tune_take_the_test_frames_and_audit_all(files):
    test, train = (diagnose(*files, split=name).metrics['AP'] for name in ('test', 'train'))
    model = compare(files[0], [files[1]] * 2).to_dict()['models'][0]
    assert (model['metrics']['AP'], model['training_ap']) == pytest.approx((test, train))
    assert tune(*files).baseline_ap == pytest.approx(test)
    assert len(audit(*files).suspects) == check(*files).to_dict()['contents']['instances'] == 40


def test_the_split_goes_by_name_and_not_by_row(files):
    write_sheet(files[0], LABELS, ['x', 'y'], slice(None, None, -1))
    assert pixel_error(*files) == pytest.approx(5)


def test_models_are_compared_on_the_frames_that_neither_was_trained_on(files, tmp_path):
    other = write_poses(tmp_path / 'DLC_shuffle2.csv')
    write_split(tmp_path / 'Documentation_data-a_70shuffle2.pickle', np.roll(IS_TEST, -2))
    assert 'Evaluated on 8 test frames' in words(compare(files[0], [files[1], other]))
    write_split(tmp_path / 'Documentation_data-a_70shuffle2.pickle', ~IS_TEST)
    with pytest.raises(InputError, match="`split='all'`"):
        compare(files[0], [files[1], other])


def test_predictions_of_one_video_are_judged_on_that_video(files):
    write_poses(files[1], slice(20))
    report = diagnose(*files, split='all')
    assert report.budget['undetected'] == 0
    assert '20 labelled frames of videos without predictions' in words(report)
    assert 'images-uncovered' not in codes(check(*files))
    assert pixel_error(*files) == pytest.approx(5)


def test_a_video_without_test_frames_is_said_to_flatter(files, tmp_path):
    write_split(tmp_path / 'Documentation_data-a_70shuffle1.pickle', np.arange(40) >= 30)
    write_poses(files[1], slice(20))
    assert codes(diagnose(*files), 'warning') == ['training-frames']


def test_an_unknown_split_is_told_and_cannot_be_chosen_from(files, tmp_path):
    (tmp_path / 'Documentation_data-a_70shuffle1.pickle').unlink()
    assert 'not told apart' in str(diagnose(*files)).partition('Largest')[0]
    with pytest.raises(InputError, match='is not known'):
        diagnose(*files, split='test')


def test_the_split_is_found_in_the_project_by_fraction_and_iteration(tmp_path):
    (tmp_path / 'labeled-data/all').mkdir(parents=True)
    labels = write_sheet(tmp_path / 'labeled-data/all/CollectedData_me.csv', LABELS, ['x', 'y'])
    for iteration, fraction in ((0, 70), (1, 70), (1, 50)):
        name = f'iteration-{iteration}/set/Documentation_data-a_{fraction}shuffle1.pickle'
        is_ours = (iteration, fraction) == (1, 70)
        write_split(tmp_path / 'training-datasets' / name, is_ours == IS_TEST)
    poses = write_poses(tmp_path / 'results/iteration-1/a-trainset70shuffle1/DLC_shuffle1.csv')
    assert pixel_error(labels, poses) == pytest.approx(5)
    elsewhere = write_poses(tmp_path / 'DLC_shuffle1.csv')
    assert codes(diagnose(labels, elsewhere), 'warning') == ['split-unusable']
