"""Each tool's files give what the same scene gives as COCO, and real files their known answers."""

import pickle
import shutil
import sys

import numpy as np
import pytest
import writers
from helpers import SIGMAS, codes, figure, load, points_of, result, words
from PIL import Image
from simulate import simulate
from writers import RESULTS, TRUTH, write

from oks_plugin import Annotations, InputError, Predictions, check, diagnose
from oks_plugin.formats import table
from oks_plugin.formats.input_options import InputOptions
from oks_plugin.structures.protocol import WHOLEBODY_FIELDS, WHOLEBODY_PARTS

CLEAN = diagnose(TRUTH, RESULTS)
BY_POINTS = {
    **TRUTH,
    'annotations': [
        {**a, 'area': np.ptp(np.delete(points_of(a), 3, 0)[:, :2], axis=0).prod()}
        for a in TRUTH['annotations']
    ],
}


def assert_like(expected, *files, **options):
    report = diagnose(*files, **options)
    assert report.counts == expected.counts
    assert codes(report, 'warning') == []
    assert report.metrics['AP'] == pytest.approx(expected.metrics['AP'])
    assert 0.2 < report.metrics['AP'] < 1
    assert report.to_dict()['pixel_error'] == pytest.approx(
        expected.to_dict()['pixel_error'], abs=1e-4
    )
    return report


@pytest.mark.parametrize(
    'options',
    [
        dict(),
        dict(entry='path: /home/someone/datasets/poses\nval: images/val', newline='\r\n'),
        dict(entry='val: ../images/val', turned=True),
        dict(entry='val: ../valid/images', photos='valid/images'),
        dict(entry='val: val/images', photos='valid/images'),
        dict(entry='valid: [images/val, images/val/]'),
        dict(entry='val: C:\\data\\poses\\images\\val'),
        dict(entry='path: ../datasets/poses\nval: images/val', photos='poses/images/val'),
        dict(entry='val: val.txt'),
        dict(width=2),
    ],
    ids=str,
)
def test_yolo_datasets_and_text_predictions(tmp_path, options):
    write(
        tmp_path / 'val.txt',
        './images/val/0001.jpg\n/old/images/val/0002.jpg\n\nimages/val/0003.jpg\nimages\\val\\0004.jpg',
    )
    sigmas = dict(metainfo='coco') if options.get('width') else {}
    files = writers.yolo(tmp_path, **options)
    if options.get('width'):  # With two numbers, only a negative one says "no label".
        for file in tmp_path.glob('labels/val/*.txt'):
            file.write_text(file.read_text().replace(' 0.0 0.0 ', ' -0.001 -0.001 '))
    text = words(assert_like(CLEAN, *files, **sigmas))
    assert 'Data: YOLO' in text
    assert '(YOLO text)' in text
    assert text.count("Ultralytics' own mAP") == 1


@pytest.mark.parametrize('category, more', [(0, {}), (1, {}), (1, dict(file_name='x.jpg'))])
def test_ultralytics_json_counts_classes_from_0_or_1(tmp_path, category, more):
    poses = write(
        tmp_path / 'predictions.json', [{**r, 'category_id': category, **more} for r in RESULTS]
    )
    assert_like(CLEAN, writers.yolo(tmp_path)[0], poses)


def test_yolo_classes_with_boxes_only_and_the_description(tmp_path):
    description, poses = writers.yolo(tmp_path)
    mirror = [0, 2, 1, *range(3, 17)]
    write(
        description,
        f'val: images/val\nkpt_shape: [17, 3]\nflip_idx: {mirror}\nnames: {{0: a, 1: ball}}',
    )
    for file, line in (
        (tmp_path / 'labels/val/0001.txt', '1 .5 .5 .1 .1' + ' 0' * 51),
        (poses / '0001.txt', '1' + ' .5' * 56),
    ):
        write(file, f'{file.read_text()}\n{line}\n{line}')
    assert 'Mirror pairs: 1/2.' in words(check(description))
    assert 'lines-repeated' in codes(assert_like(CLEAN, description, poses, metainfo='coco'))


def test_yolo_takes_the_sigmas_of_the_description(tmp_path):
    description, poses = writers.yolo(tmp_path)
    write(description, f'{description.read_text()}kpt_oks_sigmas: {(0.9 * SIGMAS).tolist()}')
    assert_like(diagnose(TRUTH, RESULTS, sigmas=0.9 * SIGMAS), description, poses)


def test_one_yolo_class_is_evaluated_alone(tmp_path):
    description, poses = writers.yolo(tmp_path)
    write(description, description.read_text().replace('[person]', '[person, statue]'))
    statue = '1' + writers.yolo_line(TRUTH['annotations'][0])[1:]
    labels = tmp_path / 'labels/val/0001.txt'
    write(labels, labels.read_text() + statue)
    assert diagnose(description, poses).metrics['AP'] == pytest.approx(CLEAN.metrics['AP'] / 2)
    assert_like(CLEAN, description, poses, category='person')


def test_yolo_boxes_are_centres_and_sides(tmp_path):
    labels = table.read_annotations(writers.yolo(tmp_path)[0], InputOptions())
    expected = np.array([each['bbox'] for each in TRUTH['annotations']])
    assert labels.annotations.box == pytest.approx(expected, abs=1e-3)


def test_a_table_that_unpacks_past_the_limit(tmp_path):
    h5py = pytest.importorskip('h5py')
    with h5py.File(tmp_path / 'large.h5', 'w') as file:
        group = file.create_group('df_with_missing')
        group.attrs['pandas_type'] = 'frame'
        group.create_dataset('block0_values', (100_000, 1_000), float)
    with pytest.raises(InputError, match='unpacks to more than the limit of 500 MB'):
        check(tmp_path / 'large.h5')


def test_yolo_files_that_do_not_fit_each_other(tmp_path):
    description, poses = writers.yolo(tmp_path)
    shutil.copy(poses / '0001.txt', poses / 'other.txt')
    with pytest.raises(InputError, match="no image with a known size for 'other'"):
        diagnose(description, poses)


def test_yolo_text_without_scores_against_coco_labels(tmp_path):
    for image, records in writers.by_image(RESULTS).items():
        write(tmp_path / f'txt/{image}.txt', '\n'.join(map(writers.yolo_line, records)))
    truth = {
        **TRUTH,
        'images': [{**each, 'width': 1000, 'height': 500} for each in TRUTH['images']],
    }
    assert 'without scores' in words(
        assert_like(CLEAN, truth, tmp_path / 'txt', score_mode='keypoint')
    )


@pytest.mark.parametrize(
    'options',
    [
        dict(),
        dict(separator='\\'),
        dict(suffix='.h5'),
        dict(suffix='.h5', separator='/'),
        dict(suffix='.h5', separator='\\', layout='table'),
    ],
    ids=str,
)
def test_deeplabcut_tables(tmp_path, options):
    assert_like(
        diagnose(BY_POINTS, RESULTS), *writers.deeplabcut(tmp_path, **options), sigmas=SIGMAS
    )


def test_deeplabcut_saved_by_a_spreadsheet(tmp_path):
    labels, poses = writers.deeplabcut(tmp_path)
    text = labels.read_text().replace(',', ';').replace('.', ',').replace(',png', '.png')
    labels.write_text(text + ';;;\n', 'utf-8-sig')
    assert_like(diagnose(BY_POINTS, RESULTS), labels, poses, sigmas=SIGMAS)


def test_deeplabcuts_minus_one_is_no_pose(tmp_path):
    labels, poses = writers.deeplabcut(tmp_path)
    frame = writers.deeplabcut_frame(RESULTS, ['x', 'y', 'likelihood'])
    frame.iloc[0, : 3 * 17] = -1
    frame.to_csv(poses)
    assert check(labels, poses).to_dict()['contents']['predictions'] == len(RESULTS) - 1


def test_one_animals_pixel_error_counts_every_frame_and_the_split(tmp_path):
    labels, poses = writers.deeplabcut(tmp_path, animals=1)
    frame = writers.deeplabcut_frame(RESULTS, ['x', 'y', 'likelihood'], 1)
    frame.iloc[3, 0::3] += 900
    frame.to_csv(poses)
    true = (
        writers.deeplabcut_frame(TRUTH['annotations'], ['x', 'y'], 1).to_numpy().reshape(4, 17, 2)
    )
    predicted = frame.to_numpy().reshape(4, 17, 3)
    distance = np.where(
        predicted[..., 2] >= 0.7, np.linalg.norm(predicted[..., :2] - true, axis=2), np.nan
    )
    (tmp_path / 'Documentation_data-a_95shuffle1.pickle').write_bytes(
        pickle.dumps([[], np.array([0, 1, 2, -1]), [3], 0.75])
    )
    (tmp_path / 'Documentation_data-a_95shuffle2.pickle').write_bytes(
        pickle.dumps([[], [3], [0, 1, 2], 0.75])
    )

    def errors(**options):
        document = diagnose(labels, poses, cutoff=0.7, **options).to_dict()
        return [
            document['pixel_error'],
            *(s['pixel_error'] for s in document['slices'] if s['kind'] == 'split'),
        ]

    every, test, train = (np.nanmean(distance[rows]) for rows in ([0, 1, 2, 3], [3], [0, 1, 2]))
    assert errors() == pytest.approx([test, test, train])
    assert errors(split='all') == pytest.approx([every, test, train])
    assert errors(split='train') == pytest.approx([train, train])
    given = write(tmp_path / 'mine.json', dict(test=['walk/img001.png']))
    assert errors(split=given)[0] == pytest.approx(np.nanmean(distance[0]))


@pytest.mark.parametrize('name', ['walkDLC_resnet50.csv', 'renamedDLC_resnet50.csv'])
def test_a_videos_frames_find_their_labels(tmp_path, name):
    frame = writers.deeplabcut_frame(RESULTS, ['x', 'y', 'likelihood']).set_axis(range(1, 5))
    frame.reindex(range(9), method='nearest').to_csv(tmp_path / name)
    assert_like(
        diagnose(BY_POINTS, RESULTS),
        writers.deeplabcut(tmp_path)[0],
        tmp_path / name,
        sigmas=SIGMAS,
    )


def test_sleap_pairs_by_video_name_frame_and_node_name(tmp_path):
    files = writers.sleap(tmp_path, order=slice(None, None, -1), spare_frames=3)
    assert_like(diagnose(BY_POINTS, RESULTS), *files, sigmas=SIGMAS)
    document = diagnose(*files).to_dict()
    assert document['keypoints'][0]['sigma'] == 0.025
    assert document['settings']['max_dets'] == 5000
    with pytest.raises(InputError, match="paired by the video's file name"):
        diagnose(*writers.sleap(tmp_path, videos=('a.mp4', 'b.mp4')))


@pytest.mark.parametrize('model', ['body_25', 'coco_18'])
def test_openpose_folders(tmp_path, model):
    report = diagnose(*writers.openpose(tmp_path, model))
    assert report.counts == CLEAN.counts
    assert f'OpenPose {model.upper()}' in words(report)


@pytest.mark.parametrize('halpe', [False, True])
def test_alphapose_results(tmp_path, halpe):
    assert 'AlphaPose' in str(assert_like(CLEAN, *writers.alphapose(tmp_path, halpe)))


@pytest.mark.parametrize('protocol', [2, 4, 5])
def test_mmpose_dumps_with_tensors_in_them(tmp_path, protocol):
    import torch

    files = writers.dump(
        tmp_path, protocol, gt_instance_labels=dict(weights=torch.ones(2)), size=np.int64(3)
    )
    assert 'score mode bbox_keypoint; NMS: preset mmpose' in words(assert_like(CLEAN, *files))
    poses = table.read_predictions(files[1], None, InputOptions()).predictions
    assert poses.box[0] == pytest.approx(RESULTS[0]['bbox'], abs=1e-3)
    assert poses.crop_area[0] > np.prod(poses.box[0, 2:])


@pytest.mark.parametrize('content', [dict(a=1), [dict(img_id=1)], [1]], ids=str)
def test_a_pickle_of_something_else(tmp_path, content):
    (tmp_path / 'other.pkl').write_bytes(pickle.dumps(content))
    with pytest.raises(InputError, match='is not a list of data samples'):
        diagnose(TRUTH, tmp_path / 'other.pkl')


def test_a_pickle_that_asks_for_more_is_refused_by_name(tmp_path):
    class Creates:
        def __reduce__(self):
            return shutil.copyfile, (__file__, str(tmp_path / 'made'))

    with pytest.raises(InputError, match=r'asks for shutil\.copyfile'):
        diagnose(*writers.dump(tmp_path, extra=Creates()))
    assert not (tmp_path / 'made').exists()


def test_the_format_can_be_stated(tmp_path):
    labels, poses = (path.rename(path.with_suffix('.csv')) for path in writers.coco(tmp_path))
    assert_like(CLEAN, labels, poses, format='coco')
    assert_like(
        CLEAN, TRUTH, writers.dump(tmp_path)[1].rename(tmp_path / 'dump.bin'), format='mmpose'
    )


@pytest.mark.parametrize(
    'module, name, extra', [('h5py', 'a.h5', 'deeplabcut'), ('sleap_io', 'a.slp', 'sleap')]
)
def test_a_missing_library_names_its_extra(tmp_path, monkeypatch, module, name, extra):
    monkeypatch.setitem(sys.modules, module, None)
    with pytest.raises(InputError, match=rf'pip install "\.\[{extra}\]"'):
        check(write(tmp_path / name, ''))


def test_real_yolo(data, tmp_path):
    folder = shutil.copytree(
        data / 'yolo/coco21', tmp_path / 'coco21', copy_function=shutil.copyfile
    )
    folder.chmod(0o755)
    (folder / 'images/val').mkdir(parents=True)
    for name, size in load(folder / 'image_sizes.json').items():
        Image.new('L', (size['width'], size['height'])).save(folder / 'images/val' / name)
    for poses in ('predictions.json', 'predicted_labels'):
        metrics = diagnose(folder / 'data.yaml', folder / poses).metrics
        assert (metrics['AP'], metrics['AP (M)']) == pytest.approx((0.523135, 0.421963), abs=1e-6)
    for name, counts in dict(coco8=(4, 14, 0, 116), robot=(6, 3, 69, 12)).items():
        contents = check(data / f'yolo/{name}/data.yaml').to_dict()['contents']
        assert (
            tuple(contents[key] for key in ('images', 'instances', 'ignored', 'points')) == counts
        )


@pytest.mark.parametrize(
    'name, keypoints, images, count',
    [
        ('yolo/samples/k8_no_conf.txt', 8, ['k8_no_conf'], 2),
        ('yolo/samples/k17_zeroed_appended.txt', 17, ['k17_zeroed_appended'], 1),
        (
            'yolo/samples/k3_xy_predictions.json',
            3,
            [
                'top_20240401T153939_2085',
                'top_20240401T153939_3465',
                'flir_above_20200617_223240_0_10',
            ],
            4,
        ),
        ('other_tools/test_keypoints.json', 17, ['test'], 3),
        ('other_tools/alphapose-results.json', 17, ['1', '2', '3'], 25),
    ],
)
def test_real_predictions_of_other_tools(data, tmp_path, name, keypoints, images, count):
    for image in images:
        write(tmp_path / f'{image}.txt', '0 .5 .5 .4 .4' + ' .5 .5 2' * keypoints)
        Image.new('L', (640, 640)).save(tmp_path / f'{image}.jpg')
    found = check(
        write(tmp_path / 'data.yaml', f'val: .\nkpt_shape: [{keypoints}, 3]'), data / name
    )
    assert found.ok
    assert found.to_dict()['contents']['predictions'] == count


@pytest.mark.parametrize('suffix', ['h5', 'csv'])
def test_real_deeplabcut(data, suffix):
    pytest.importorskip('h5py')
    files = data / f'deeplabcut/CollectedData_og.{suffix}', next(data.glob('deeplabcut/DLC*.h5'))
    document = diagnose(*files).to_dict()
    by_split = {
        each['name']: each['pixel_error'] for each in document['slices'] if each['kind'] == 'split'
    }
    assert by_split == pytest.approx(dict(train=2.194044, test=2.75168), abs=1e-6)
    assert document['pixel_error'] == pytest.approx(2.75168, abs=1e-6)
    for cutoff, expected in ((None, 2.2223), (0.6, 2.1622)):
        document = diagnose(*files, split='all', cutoff=cutoff).to_dict()
        assert document['pixel_error'] == pytest.approx(expected, abs=5e-5)

    files = (
        data / f'deeplabcut_multi/CollectedData_Maski.{suffix}',
        next(data.glob('deeplabcut_multi/*_el.h5')),
    )
    assert '66 instances, 606 points' in words(check(*files))
    report = diagnose(*files)
    assert "labels of 'How fast does an Ostrich" in words(report)
    assert '27 instances' in words(report)
    assert report.metrics['AP'] == pytest.approx(0.776, abs=5e-4)
    assert report.to_dict()['pixel_error'] < 5


def test_real_deeplabcut_labels_sorted_by_a_spreadsheet(data, tmp_path):
    pytest.importorskip('h5py')
    lines = (data / 'deeplabcut/CollectedData_og.csv').read_text().splitlines()
    by_image = sorted(lines[3:], key=lambda line: line.split(',')[2])
    assert by_image != lines[3:]
    labels = write(tmp_path / 'CollectedData_og.csv', '\n'.join(lines[:3] + by_image))
    shutil.copy(next(data.glob('deeplabcut/*.pickle')), tmp_path)
    document = diagnose(labels, next(data.glob('deeplabcut/DLC*.h5'))).to_dict()
    assert document['pixel_error'] == pytest.approx(2.75168, abs=1e-6)


def test_real_sleap(data):
    pytest.importorskip('sleap_io')
    report = diagnose(data / 'sleap/labels_gt.val.slp', data / 'sleap/labels_pr.val.slp')
    assert report.metrics['AP'] == pytest.approx(0.5296545400890864, abs=1e-9)
    assert codes(report, 'warning') == []


def in_five_parts(records):
    def split(record):
        triples = points_of(record)
        parts = {WHOLEBODY_FIELDS[p]: triples[k].ravel() for p, k in WHOLEBODY_PARTS.items()}
        return {**record, **parts}

    return list(map(split, records))


def test_whole_body_files_are_scored_on_the_whole_body():
    truth, results = simulate(0, 4, 133)
    files = {**truth, 'annotations': in_five_parts(truth['annotations'])}, in_five_parts(results)
    expected = diagnose(truth, results, metainfo='coco_wholebody').metrics
    assert 'AP_face' in expected
    assert diagnose(*files).metrics == expected
    assert 'AP_face' not in diagnose(*files, metainfo='coco').metrics


def test_whole_body_results_are_scored_on_the_body_against_its_labels():
    results = [{**each, 'face_kpts': [1] * 3 * 68} for each in RESULTS]
    report = diagnose(TRUTH, results)
    assert report.metrics == CLEAN.metrics
    assert codes(report, 'warning') == ['wholebody-unscored']


def test_yolo_and_arrays_count_as_many_poses_as_the_labels_need(tmp_path):
    points = np.array([figure(25 * i, 100) / [8, 1] + [20 * i, 0] for i in range(30)])
    labels = Annotations.from_arrays(points, [1] * 30, names=writers.NAMES)
    assert diagnose(labels, Predictions.from_arrays(points, [1] * 30)).metrics['AP'] == 1

    description, poses = writers.yolo(tmp_path)
    lines = [writers.yolo_line(result(each)) for each in points]
    write(tmp_path / 'labels/val/0001.txt', '\n'.join(lines))
    assert diagnose(description, poses).to_dict()['settings']['max_dets'] == 30
