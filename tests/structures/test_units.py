"""What is resampled: by default videos, where a field or the file names tell them."""

import numpy as np
import pytest
import writers
from helpers import load, people, points_of, words

from oks_plugin import (
    Annotations,
    InputError,
    compare,
    diagnose,
    diagnose_pck,
    estimate_sigmas,
    tune,
)
from oks_plugin.structures.units import Units, videos_in_names

TRUTH, RESULTS = people(40, noise=4)


def with_field(name, value=lambda i: i % 4, section='images'):
    return {**TRUTH, section: [{**each, name: value(each['id'])} for each in TRUTH[section]]}


def resampling(truth, **options):
    return diagnose(truth, RESULTS, **options).to_dict()['resampling']


def units_of(names):
    points = np.zeros((len(names), 1, 2))
    return Units.choose(Annotations.from_arrays(points, names, names=['a']))


@pytest.mark.parametrize('name', ['video', 'video_id', 'vid_id'])
def test_a_video_field_makes_the_units(name):
    assert resampling(with_field(name)) == dict(by=name, units=4)


def test_the_headline_names_the_videos_and_does_not_slice_by_them():
    report = diagnose(with_field('video'), RESULTS)
    assert ', over 4 videos)' in str(report).splitlines()[0]
    assert 'video' not in [each['kind'] for each in report.to_dict()['slices']]


def test_none_takes_single_images():
    assert resampling(with_field('video'), resample_by='none') == dict(by='image', units=40)


@pytest.mark.parametrize('section', ['images', 'annotations'])
def test_any_field_can_make_them(section):
    truth = with_field('animal', section=section)
    assert resampling(truth, resample_by='animal') == dict(by='animal', units=4)


def test_a_field_that_differs_within_an_image_is_refused():
    truth, results = people(4, 2)
    with pytest.raises(InputError, match="`resample_by` names 'area', but image 1 has"):
        diagnose(truth, results, resample_by='area')


def test_a_field_that_is_not_there_is_refused():
    with pytest.raises(InputError, match=r"`resample_by` names 'animal', but .*'file_name'"):
        resampling(TRUTH, resample_by='animal')


def test_an_image_without_a_video_stands_alone():
    assert resampling(with_field('video', lambda i: 'a' if i <= 20 else None))['units'] == 21


@pytest.mark.parametrize(
    'pattern',
    [
        'clip_0{video}/0000{frame}.jpg',
        'clip_0{video}_frame{frame}.png',
        'walk{video}\\img{frame}.png',
        'frame{frame}_cam{video}.png',
        'data/video{video}_{frame}.jpg',
        'run{video}_mp4-{frame}_jpg.rf.{frame}af3{frame}.jpg',
    ],
)
def test_names_that_are_plainly_frames(pattern):
    names = [pattern.format(video=v, frame=f) for v in range(3) for f in range(8, 12)]
    videos = videos_in_names(names)
    assert [videos.index(each) for each in videos] == [0] * 4 + [4] * 4 + [8] * 4


@pytest.mark.parametrize(
    'names',
    [
        ['000000000139.jpg', '000000000285.jpg'],
        ['COCO_val2014_000000000139.jpg', 'COCO_val2014_000000000285.jpg'],
        ['val2017/000139.jpg', 'val2017/000285.jpg', 'train2017/000009.jpg'],
        ['flickr/0/image00002.jpg', 'flickr/2/image00013.jpg'],
        ['cat/0001.jpg', 'cat/0002.jpg', 'dog/0001.jpg', 'dog/0002.jpg'],
        ['david_001.jpg', 'david_002.jpg', 'eclipse_3.jpg'],
        ['/mnt/videos/sets/mpii/images/015601864.jpg'],
    ],
)
def test_numbered_photos_are_not_frames(names):
    assert videos_in_names(names) == [None] * len(names)


def test_one_video_is_cut_into_blocks_of_consecutive_frames():
    units = units_of([f'walk_frame{i}.png' for i in range(20)])
    by_frame = sorted(zip((int(name[10:-4]) for name in units.names), units.unit.tolist()))
    assert [unit for _, unit in by_frame] == np.repeat(range(5), 4).tolist()


def test_one_video_speaks_for_itself_alone():
    report = diagnose(with_field('video', lambda _: 'a'), RESULTS)
    assert report.to_dict()['resampling'] == dict(by='video', units=5, blocks=True)
    assert 'for this video alone' in str(report).splitlines()[0]


@pytest.mark.parametrize('sizes, freedom', [((9, 9, 9, 9), 3), ((70, 10, 10, 10), 100 / 52)])
def test_a_video_that_outweighs_the_rest_costs_freedom(sizes, freedom):
    units = units_of([f'clip{v}/{i}.jpg' for v, size in enumerate(sizes) for i in range(size)])
    assert units.freedom == pytest.approx(freedom)


@pytest.mark.parametrize('videos, folds', [(3, 3), (12, 5)])
def test_a_fold_takes_whole_videos(videos, folds):
    units = units_of([f'clip{v}/{i}.jpg' for v in range(videos) for i in range(v + 2)])
    fold = units.folds(5)
    assert len(set(fold)) == folds
    assert len(set(zip(units.unit, fold))) == videos


def test_other_tools_videos_are_kept(tmp_path):
    assert diagnose(*writers.deeplabcut(tmp_path)).to_dict()['resampling']['by'] == 'video'


def test_pck_on_arrays_takes_videos_from_the_ids():
    labels = np.random.default_rng(0).uniform(0, 100, (12, 3, 2))
    ids = [f'clip_{i % 3}/{i}' for i in range(12)]
    report = diagnose_pck(labels, labels + 1, np.full(12, 100), 0.1, image_ids=ids)
    assert report.to_dict()['resampling'] == dict(by='video', units=3)


def shifted(pixels_by_video):
    moves = [[pixels_by_video[each['image_id'] % 4], 0, 0] for each in RESULTS]
    return [
        {**each, 'keypoints': (points_of(each) + move).ravel().tolist()}
        for each, move in zip(RESULTS, moves)
    ]


def test_an_offset_must_show_across_videos():
    truth, of_one = with_field('video'), shifted([5, 5, 0, 0])
    assert diagnose(truth, of_one, resample_by='none').to_dict()['offset']
    assert diagnose(truth, of_one).to_dict()['offset'] is None
    assert diagnose(truth, shifted([5] * 4)).to_dict()['offset']


def test_a_difference_in_one_video_is_no_difference():
    models = [shifted([30, 0, 0, 0]), RESULTS]
    assert 'B is better' in words(compare(with_field('video'), models, resample_by='none'))
    result = compare(with_field('video'), models)
    assert result.to_dict()['models'][1]['beyond_noise'] == []
    assert result.to_dict()['resampling'] == dict(by='video', units=4)


def test_a_keypoint_of_one_video_gets_no_interval():
    truth = with_field('video')
    truth['annotations'] = [
        {**each, 'keypoints': [0, 0, 0, *each['keypoints'][3:]]} if each['image_id'] % 4 else each
        for each in truth['annotations']
    ]
    intervals = compare(truth, [shifted([3] * 4), RESULTS]).to_dict()['interval']
    assert intervals['ks_nose'] is None
    assert intervals['ks_left_eye'] is not None


def test_a_labeller_who_is_worse_on_one_video_widens_the_sigmas_intervals():
    rng, truth = np.random.default_rng(0), with_field('video')
    noise = [[4, 4, 0] if each['image_id'] % 4 else [1, 1, 0] for each in TRUTH['annotations']]
    again = [
        {**each, 'keypoints': rng.normal(points_of(each), spread).ravel().tolist()}
        for each, spread in zip(TRUTH['annotations'], noise)
    ]
    by_video, by_image = (
        estimate_sigmas(truth, {**truth, 'annotations': again}, resample_by=by).to_dict()
        for by in ('auto', 'none')
    )
    assert by_video['resampling'] == dict(by='video', units=4)
    assert np.diff(by_video['interval']).mean() > 1.5 * np.diff(by_image['interval']).mean()


@pytest.mark.parametrize(
    'labels, poses, expected',
    [
        ('rides/annotations.json', 'rides/hrnet_w32.json', dict(by='video', units=4)),
        ('coco538/annotations.json', 'coco538/rle_predictions.json', dict(by='image', units=538)),
    ],
)
def test_real_sets(data, labels, poses, expected):
    assert diagnose(data / labels, data / poses).to_dict()['resampling'] == expected


@pytest.mark.slow
def test_tuning_on_three_rides_promises_nothing_about_the_fourth(data):
    truth, results = load(data / 'rides/annotations.json'), load(data / 'rides/hrnet_w32.json')

    def on(is_chosen):
        images = [each for each in truth['images'] if is_chosen(each['video'])]
        ids = {each['id'] for each in images}
        labels, poses = (
            [r for r in rs if r['image_id'] in ids] for rs in (truth['annotations'], results)
        )
        return {**truth, 'images': images, 'annotations': labels}, poses

    tuned = tune(*on(lambda video: video != '10'))
    assert not tuned.to_dict()['beats_baseline']
    fourth = diagnose(*on(lambda video: video == '10'), nms=tuned)
    assert fourth.metrics['AP'] == pytest.approx(0.930, abs=5e-4)
