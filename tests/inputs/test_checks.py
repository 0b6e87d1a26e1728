"""Each fault that people make, through `oks-plugin check` and `diagnose`."""

import copy
import json
import re

import numpy as np
import pytest
from helpers import ROOT, annotation, codes, dataset, figure, load, people, points_of, result

from oks_plugin import diagnose

RNG = np.random.default_rng(0)
FIGURES = [figure() * RNG.uniform(0.6, 1.5) + RNG.uniform([300, 50], [700, 500]) for _ in range(12)]
TRUTH = dataset(
    [
        annotation(points, i + 1, i // 2 + 1, area=round(0.5 * np.ptp(points, axis=0).prod()))
        for i, points in enumerate(FIGURES)
    ]
)
RESULTS = [
    result(points + RNG.normal(0, 4, (17, 2)), RNG.integers(1, 4) / 4, i // 2 + 1)
    for i, points in enumerate(FIGURES)
]
DOCUMENTED = (ROOT / 'docs/troubleshooting.md').read_text('utf-8')
MIRROR = [0, *(k + 1 if k % 2 else k - 1 for k in range(1, 17))]


def edit(records, first=None, **changes):
    """A copy in which fields of the first records are set, computed, or with None removed."""
    records = copy.deepcopy(records)
    for record in records[:first]:
        for field, new in changes.items():
            record[field] = new(record) if callable(new) else new
            if new is None:
                del record[field]
    return records


def truth(first=None, **changes):
    return {**TRUTH, 'annotations': edit(TRUTH['annotations'], first, **changes)}


def poses(first=None, **changes):
    return edit(RESULTS, first, **changes)


def keypoints(change):
    return lambda record: np.ravel(change(np.reshape(record['keypoints'], (-1, 3)))).tolist()


def as_corners(record):
    x, y, w, h = record['bbox']
    return [x, y, x + w, y + h]


def as_centre(record):
    x, y, w, h = record['bbox']
    return [x + w / 2, y + h / 2, w, h]


FAULTS = {
    'area 0 on most': (
        truth(7, area=0),
        RESULTS,
        'error',
        r'`area` is 0 in 7 of 12.*use_area=False',
    ),
    'area 0 on a few': (
        truth(2, area=0),
        RESULTS,
        'warning',
        r'`area` is 0 in 2 of 12 .*ids 1, 2\)',
    ),
    'area missing': (truth(area=None), RESULTS, 'error', r'`area` is missing.*use_area=False'),
    'area constant': (truth(area=90.12), RESULTS, 'warning', r'`area` is the same, 90.12'),
    'area far from the box': (
        truth(area=lambda a: a['area'] / 100),
        RESULTS,
        'warning',
        r'`area` is far from',
    ),
    'ids repeat': (truth(3, id=2), RESULTS, 'error', r'ids repeat: 3 of 12 annotations \(ids 2\)'),
    'records repeat': (
        {**TRUTH, 'annotations': TRUTH['annotations'] * 2},
        RESULTS,
        'warning',
        '12 extra',
    ),
    'image id of two files': (
        {**TRUTH, 'images': TRUTH['images'] + edit(TRUTH['images'][:1], file_name='x.jpg')},
        RESULTS,
        'error',
        'Different files share 1 image id',
    ),
    'annotation without image': (
        truth(1, image_id=99),
        RESULTS,
        'warning',
        r'`image_id` of 1 annotation \(99\)',
    ),
    'unknown image': (
        TRUTH,
        poses(1, image_id=99),
        'error',
        r'pred.json \(int: 99\) is not in \S*ann.json',
    ),
    'image id in quotes': (
        TRUTH,
        poses(image_id=lambda r: str(r['image_id'])),
        'error',
        r"\(str: '1'.*\(int: 1,",
    ),
    'part of the images': (TRUTH, RESULTS[:4], 'warning', 'cover only 33% of the images'),
    'other category': (
        dataset(truth(category_id=0)['annotations']),
        RESULTS,
        'warning',
        r'12 predictions \(1\).*categories \(0\)',
    ),
    'category without predictions': (
        dataset(truth(1, category_id=5)['annotations']),
        RESULTS,
        'warning',
        "no predictions in 1 category: 'kind_5'",
    ),
    'no confidence': (
        TRUTH,
        poses(3, keypoints=keypoints(lambda k: k * [1, 1, 0])),
        'warning',
        'above 0 in 3 of 12',
    ),
    'corner boxes': (truth(bbox=as_corners), RESULTS, 'warning', 'looks like x1, y1, x2, y2'),
    'centre boxes': (truth(bbox=as_centre), RESULTS, 'warning', 'looks like centre x'),
    'predicted corner boxes': (
        TRUTH,
        poses(bbox=as_corners),
        'warning',
        'x1, y1, x2, y2 in the 12 predictions',
    ),
    'box missing': (truth(1, bbox=None), RESULTS, 'warning', '`bbox` is missing'),
    'outside the box': (
        truth(1, bbox=[0, 0, 100, 150]),
        RESULTS,
        'warning',
        r'far outside their box in 1 of 12',
    ),
    'outside the image': (
        {**TRUTH, 'images': edit(TRUTH['images'], width=100)},
        RESULTS,
        'warning',
        'outside their image',
    ),
    'other polygon': (
        truth(1, segmentation=[[0, 0, 50, 0, 50, 50]]),
        RESULTS,
        'warning',
        'disagrees with the `segmentation`',
    ),
    'annotations normalised': (
        truth(keypoints=keypoints(lambda k: k / [1000, 1000, 1])),
        RESULTS,
        'error',
        'normalised',
    ),
    'normalised': (
        TRUTH,
        poses(keypoints=keypoints(lambda k: k / [1000, 1000, 1])),
        'warning',
        'normalised to 0..1',
    ),
    'x and y': (
        TRUTH,
        poses(keypoints=keypoints(lambda k: k[:, [1, 0, 2]])),
        'warning',
        'x and y exchanged',
    ),
    'offset': (
        TRUTH,
        poses(keypoints=keypoints(lambda k: np.add(k, [200, -30, 0]))),
        'warning',
        r'offset of \(\+(199|200)\.\d, -(29|30)',
    ),
    'scale': (
        TRUTH,
        poses(keypoints=keypoints(lambda k: k * [0.5, 0.25, 1])),
        'warning',
        r'scale of 0.(5|49)\d* in x and 0.2[45]',
    ),
    'left and right': (
        TRUTH,
        poses(keypoints=keypoints(lambda k: k[MIRROR])),
        'warning',
        'left and right exchanged',
    ),
    'not triples': (
        truth(1, keypoints=lambda a: a['keypoints'][:-1]),
        RESULTS,
        'error',
        r'ids 1\).*\(50\) is not a multiple of 3',
    ),
    'wrong length': (
        truth(2, keypoints=lambda a: a['keypoints'][:-3]),
        RESULTS,
        'error',
        r'ids 1, 2\).*\(48\) differs from the 51',
    ),
    'pairs of another skeleton': (
        TRUTH,
        poses(keypoints=keypoints(lambda k: k[1:, :2])),
        'error',
        r'\(32\) is not a multiple of 3',
    ),
    'other skeleton': (
        TRUTH,
        poses(keypoints=keypoints(lambda k: k[:14])),
        'error',
        '17 sigmas.*14 keypoints in the predictions',
    ),
    'keypoints missing': (
        truth(1, keypoints=None),
        RESULTS,
        'warning',
        '`keypoints` is missing from 1',
    ),
    'null keypoint': (
        truth(1, keypoints=lambda a: [None, *a['keypoints'][1:]]),
        RESULTS,
        'error',
        'null or NaN',
    ),
    'v of 3': (
        truth(1, keypoints=keypoints(lambda k: np.add(k, [0, 0, 1]))),
        RESULTS,
        'warning',
        r'outside 0..2 \(3.0\) in 1 of',
    ),
    'num_keypoints': (
        truth(1, num_keypoints=3),
        RESULTS,
        'warning',
        r'`num_keypoints` is not.*ids 1\)',
    ),
    'whole-body fields': (TRUTH, poses(face_kpts=[1, 2, 1]), 'warning', 'whole-body fields'),
    'empty list': (TRUTH, [], 'warning', 'no predictions to score, so AP is 0'),
    'too many predictions': (TRUTH, RESULTS[:1] * 5001, 'error', 'limit is 5,000'),
    'too many annotations': (
        dataset([annotation(figure(), i) for i in range(5001)]),
        [],
        'error',
        'limit is 5,000',
    ),
}


@pytest.mark.parametrize('fault', FAULTS)
def test_a_fault_is_named(cli, save, fault):
    annotations, results, level, pattern = FAULTS[fault]
    files = save(annotations, 'ann.json'), save(results, 'pred.json')
    status, _, document = cli('check', *files)
    assert status == (level == 'error')
    (finding,) = [f for f in document['findings'] if re.search(pattern, f['message'])]
    assert finding['level'] == level
    assert f'`{finding["code"]}`' in DOCUMENTED
    status, text, document = cli('diagnose', *files)
    assert status == (2 if level == 'error' else 0)
    assert re.search(pattern, text)
    assert level == 'error' or len(document['metrics']) == 32


def test_crowdposes_own_way_of_counting_is_no_fault(cli, save):
    for stated, suspect in ((15, False), (0, True), (40, True)):
        text = cli('check', save(truth(1, num_keypoints=stated)), '--iou-type', 'keypoints_crowd')[
            1
        ]
        assert ('`num_keypoints` is not' in text) == suspect


def test_clean_files_get_only_notes(cli, save):
    status, text, _ = cli('check', save(TRUTH), save(RESULTS))
    assert status == 0
    assert '0 errors, 0 warnings' in text
    assert 'v = 2: 100.0%' in text


def test_all_errors_come_in_one_message(cli, save):
    _, text, _ = cli('diagnose', save(truth(id=1, area=None)), save(poses(1, image_id=99)))
    assert '3 problems' in text


def test_an_area_that_is_the_box_is_stated(cli, save):
    _, text, _ = cli(
        'diagnose', save(truth(area=lambda a: a['bbox'][2] * a['bbox'][3])), save(RESULTS)
    )
    assert '`area` is the box itself' in text


def renumbered(change):
    annotations = truth(id=lambda a: change(a['id']), image_id=lambda a: change(a['image_id']))
    annotations['images'] = edit(TRUTH['images'], id=lambda image: change(image['id']))
    return annotations, poses(image_id=lambda r: change(r['image_id']))


HARMLESS = {
    'image records repeat': ({**TRUTH, 'images': TRUTH['images'] * 2}, RESULTS),
    'id 0': renumbered(lambda n: n - 1),
    'string ids': renumbered(lambda n: str(5 * n)),
    'named ids': renumbered(lambda n: f'frame_{n:02}'),
    'float ids': (renumbered(float)[0], RESULTS),
    'no annotation ids': (truth(id=None), RESULTS),
    'boolean iscrowd': (truth(iscrowd=False), RESULTS),
    'no iscrowd or num_keypoints': (truth(iscrowd=None, num_keypoints=None), RESULTS),
    'extra fields': (
        truth(attributes=dict(note='NaN, Infinity'), segmentation=dict(counts='ab')),
        poses(center=[1, 2]),
    ),
    'floats for integers': (
        truth(num_keypoints=17.0, iscrowd=0.0, category_id=1.0),
        poses(category_id=1.0),
    ),
}


@pytest.mark.parametrize('variant', HARMLESS)
def test_a_harmless_variant_gives_the_clean_result(cli, save, variant):
    def document(annotations, results):
        return cli('diagnose', save(annotations, 'ann.json'), save(results, 'pred.json'))[2]

    assert document(*HARMLESS[variant]) == document(TRUTH, RESULTS)


@pytest.mark.parametrize('encoding', ['utf-8', 'utf-8-sig', 'utf-16'])
def test_encodings_line_ends_and_paths(cli, save, tmp_path, encoding):
    annotations = {**TRUTH, 'categories': edit(TRUTH['categories'], name='人, NaN]')}
    paths = tmp_path / 'données 标注.json', tmp_path / 'résultats.json'
    for path, content in zip(paths, (annotations, RESULTS)):
        path.write_bytes(
            json.dumps(content, indent=1, ensure_ascii=False).replace('\n', '\r\n').encode(encoding)
        )
    document = cli('diagnose', *paths)[2]
    assert document['metrics'] == cli('diagnose', save(TRUTH), save(RESULTS))[2]['metrics']
    assert '人, NaN]' in [each['name'] for each in document['slices']]


UNUSABLE = {
    'no annotations': ({**TRUTH, 'annotations': []}, RESULTS, 'has no annotations'),
    'nothing labelled': (
        truth(keypoints=[0] * 51),
        RESULTS,
        'no annotation with a labelled keypoint',
    ),
    'wrong order': (RESULTS, TRUTH, 'order of the arguments'),
    'annotations twice': (TRUTH, TRUTH, 'like an annotation file'),
    'box annotations': (truth(keypoints=None), RESULTS, 'boxes only'),
    'box results': (TRUTH, poses(keypoints=None), 'boxes only'),
    'no score': (TRUTH, poses(1, score=None), '`score` is missing from 1 result'),
    'no image id': (TRUTH, poses(1, image_id=None), 'missing required field `image_id`'),
    'keypoints as objects': (
        TRUTH,
        poses(keypoints=[dict(x=1, y=2)] * 17),
        '`keypoints` must be a list of numbers',
    ),
    'too many keypoints': (truth(keypoints=[1, 1, 2] * 2001), RESULTS, 'limit is 2,000'),
    'truncated': (json.dumps(TRUTH)[:500].encode(), RESULTS, 'not complete, valid JSON'),
    'empty file': (TRUTH, b'', 'not complete, valid JSON'),
    'not text': (TRUTH, b'["caf\xe9"]', 'Save it as UTF-8'),
    'absent': (TRUTH, None, 'No such file'),
}


@pytest.mark.parametrize('command', ['check', 'diagnose'])
@pytest.mark.parametrize('case', UNUSABLE)
def test_an_unusable_file_gets_one_message(cli, tmp_path, command, case):
    *contents, message = UNUSABLE[case]
    paths = tmp_path / 'ann.json', tmp_path / 'pred.json'
    for path, content in zip(paths, contents):
        if content is not None:
            path.write_bytes(
                content if isinstance(content, bytes) else json.dumps(content).encode()
            )
    status, text, _ = cli(command, *paths)
    assert status == 2
    assert text.startswith('oks-plugin: error: ')
    assert message in text


@pytest.mark.parametrize(
    'annotations, results, options',
    [
        ('coco538/annotations', 'coco538/rle_predictions', ''),
        ('bottom_up/annotations', 'bottom_up/model_a', ''),
        ('bottom_up/annotations', 'bottom_up/model_b', ''),
        ('xtcocotools/coco_annotations', 'xtcocotools/coco_predictions', ''),
        (
            'xtcocotools/wholebody_annotations',
            'xtcocotools/wholebody_predictions',
            '',
        ),
        (
            'xtcocotools/crowdpose_annotations',
            'xtcocotools/crowdpose_predictions',
            '--iou-type keypoints_crowd --no-use-area --metainfo crowdpose',
        ),
    ],
)
def test_real_files_pass_in_silence(cli, data, annotations, results, options):
    files = data / f'{annotations}.json', data / f'{results}.json'
    findings = cli('check', *files, *options.split())[2]['findings']
    expected = ['before-nms'] if 'coco538' in results else []
    assert [each['code'] for each in findings if each['level'] != 'note'] == expected


@pytest.mark.parametrize(
    'names, expected, messages',
    [
        (
            ['diver_annotations', 'diver_predictions'],
            0,
            ['`area` is the same, 90.12', '--sigmas', 'Rsho/Lsho'],
        ),
        (
            ['cars_annotations', 'cars_predictions'],
            0,
            ['repeats annotation records', '`area` is the same'],
        ),
        (['coco_annotator'], 0, ['0 errors']),
        (['cvat_numbered'], 0, ['--sigmas', 'Mirror pairs: none']),
        (['cvat_no_annotations'], 2, ['has no annotations']),
    ],
)
def test_real_exports(cli, data, names, expected, messages):
    status, text, _ = cli('check', *(data / f'exports/{name}.json' for name in names))
    assert status == expected
    assert all(message in text for message in messages)


def test_the_cars_export_gives_the_result_of_its_clean_copy(cli, data, save):
    files = data / 'exports/cars_annotations.json', data / 'exports/cars_predictions.json'
    clean = load(files[0])
    for section in ('images', 'annotations'):
        clean[section] = list({each['id']: each for each in clean[section]}.values())
    assert (
        cli('diagnose', *files)[2]['metrics']
        == cli('diagnose', save(clean), files[1])[2]['metrics']
    )


def test_labels_that_make_ap_meaningless_are_refused(cli, save):
    truth, results = people(4)
    shared = {**truth, 'images': [*truth['images'], {**truth['images'][0], 'file_name': 'b.jpg'}]}
    status, text, _ = cli('diagnose', save(shared), save(results))
    assert (status, 'share 1 image id' in text) == (2, True)
    for each in truth['annotations']:
        each['keypoints'] = (points_of(each) / [700, 700, 1]).ravel().tolist()
    status, text, _ = cli('diagnose', save(truth), save(results))
    assert (status, 'look normalised' in text) == (2, True)


def test_small_categories_are_said_to_raise_ap():
    truth, results = people(8)
    assert 'categories-small' not in codes(diagnose(truth, results))
    truth['categories'].append({**truth['categories'][0], 'id': 2})
    for each in truth['annotations'][:4] + results[:4]:
        each['category_id'] = 2
    assert 'The median category has 4 instances' in str(diagnose(truth, results))


@pytest.mark.filterwarnings('ignore::RuntimeWarning')
def test_a_label_at_the_end_of_the_floats_is_only_far_off():
    truth, results = people(4)
    truth['annotations'][0]['keypoints'][0] = 1e308
    assert 'labels-outside-image' in codes(diagnose(truth, results))


@pytest.mark.parametrize('without, level', [(4, 'note'), (5, 'warning')])
def test_over_a_fifth_of_the_images_without_a_prediction_is_a_warning(without, level):
    truth, results = people(20)
    assert 'images-uncovered' in codes(diagnose(truth, results[without:]), level)
