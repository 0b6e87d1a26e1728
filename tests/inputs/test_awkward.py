"""COCO files as users have reported them."""

import copy

import numpy as np
import pytest
from helpers import annotation, codes, figure, people, points_of, result, words

from oks_plugin import InputError, check, diagnose
from oks_plugin.formats.metainfo import OUTPUT_NAMES, keypoint_names_in
from oks_plugin.structures.file_names import find_images
from oks_plugin.structures.skeleton import COCO_PERSON

TRUTH, RESULTS = people(24, 2, noise=4)
RNG = np.random.default_rng(0)
for image, place in zip(TRUTH['images'], RNG.uniform(0, 500, (12, 2))):
    image.update(file_name=f'val/frame_{image["id"]:03}.jpg', width=2000, height=2000)
    for each in (r for r in TRUTH['annotations'] + RESULTS if r['image_id'] == image['id']):
        each['keypoints'] = (points_of(each) + np.append(place, 0)).ravel().tolist()
        each['bbox'] = np.add(each['bbox'], [*place, 0, 0]).tolist()
PERSON, NAMES, CLEAN = TRUTH['categories'][0], list(COCO_PERSON.names), diagnose(TRUTH, RESULTS)


def categories(*listed):
    return {**TRUTH, 'categories': list(listed)}


def poses(**changes):
    return [{**each, **{field: new(each) for field, new in changes.items()}} for each in RESULTS]


def by_name(pattern):
    return poses(image_id=lambda each: pattern.format(each['image_id']))


def reordered(order):
    return poses(keypoints=lambda each: points_of(each)[order].ravel().tolist())


AS_CLEAN = {
    'other category first': (
        categories(dict(id=0, name='marker', keypoints=list('abcdefghijklmnopq')), PERSON),
        RESULTS,
    ),
    'unused category of another size': (
        categories(PERSON, dict(id=5, name='kite', keypoints=['a'])),
        RESULTS,
    ),
    'names by number': (
        categories({**PERSON, 'keypoints': dict(reversed(list(enumerate(NAMES, 1))))}),
        RESULTS,
    ),
    'numbers by name': (
        categories({**PERSON, 'keypoints': {n: NAMES.index(n) for n in sorted(NAMES)}}),
        RESULTS,
    ),
    'more names than points': (
        categories({**PERSON, 'keypoints': [*NAMES, 'left_toe', 'right_toe']}),
        RESULTS,
    ),
    'file names': (TRUTH, by_name('frame_{:03}.jpg')),
    'stems': (TRUTH, by_name('frame_{:03}')),
    'paths': (TRUTH, by_name('/home/me/data/val/frame_{:03}.jpg')),
    'Windows paths': (TRUTH, by_name('C:\\photos\\frame_{:03}.PNG')),
    'xy pairs': (TRUTH, poses(keypoints=lambda each: points_of(each)[:, :2].ravel().tolist())),
    'nested triples': (TRUTH, poses(keypoints=lambda each: points_of(each).tolist())),
    'labels as pairs': (
        {
            **TRUTH,
            'annotations': [
                {**a, 'keypoints': points_of(a)[:, :2].tolist()} for a in TRUTH['annotations']
            ],
        },
        RESULTS,
    ),
}


@pytest.mark.parametrize('case', AS_CLEAN)
def test_it_gives_the_clean_result(case):
    report = diagnose(*AS_CLEAN[case])
    assert report.metrics == CLEAN.metrics
    assert codes(report, 'warning') == []
    assert [each['name'] for each in report.to_dict()['keypoints']] == NAMES


@pytest.mark.parametrize('shift', [1, 5])
def test_stems_that_are_other_images_ids(shift):
    def stem(image_id):
        return (image_id + shift) % 12 + shift

    truth = {
        **TRUTH,
        'images': [{**i, 'file_name': f'{stem(i["id"]):06}.jpg'} for i in TRUTH['images']],
    }
    report = diagnose(truth, poses(image_id=lambda each: stem(each['image_id'])))
    assert report.metrics == CLEAN.metrics
    assert codes(report, 'warning') == ['ids-are-file-names']
    honest = diagnose(truth, RESULTS)
    assert honest.metrics == CLEAN.metrics
    assert codes(honest, 'warning') == []


def test_ids_stand_where_names_would_lose_an_image():
    first = min(each['id'] for each in TRUTH['images'])
    images = [{**each, 'file_name': f'{each["id"] - 1:06}.jpg'} for each in TRUTH['images']]
    last = max(each['id'] for each in images)
    shifted = poses(
        image_id=lambda each: each['image_id'] - 1 if each['image_id'] > first else last
    )
    assert 'ids-are-file-names' not in codes(diagnose({**TRUTH, 'images': images}, shifted))


def test_a_name_finds_one_image_or_none():
    files = ['a/1.jpg', 'b/1.jpg', 'b/2.jpg', 'c.jpg', 'c.png']
    assert find_images(['x\\b\\1.jpg', '1.jpg', 2, 'c.png', 'c', 'a/1'], files).tolist() == [
        1,
        -1,
        2,
        4,
        -1,
        0,
    ]
    assert find_images(['b/2.jpg', 'z/2.jpg'], files).tolist() == [2, -1]


def test_each_category_on_its_own_skeleton():
    kite = figure()[:3]
    truth = categories(PERSON, dict(id=2, name='kite', keypoints=['top', 'left_tip', 'right_tip']))
    truth['annotations'] = [annotation(kite, 99, category_id=2), *TRUTH['annotations']]
    results = [result(kite, category_id=2), *RESULTS]
    report = diagnose(truth, results)
    assert report.metrics == CLEAN.metrics
    assert "leaves out 'kite'" in words(report)
    for category in ('kite', 2):
        kites = diagnose(truth, results, category=category, sigmas=0.05)
        assert kites.metrics['AP'] == pytest.approx(1)
        assert kites.counts['good'] == 3
    with pytest.raises(InputError, match="one of 'kind_1', 'kite'"):
        diagnose(truth, results, category='bird')


def test_a_placeholder_category_is_named_before_the_verdict():
    text = words(
        diagnose(categories(dict(id=0, name='people'), PERSON), poses(category_id=lambda _: 0))
    )
    assert text.index("is 'people' (ids 0), which has no annotation") < text.index(
        'Largest loss: undetected'
    )


@pytest.mark.parametrize('results', [[], RESULTS[:1]])
def test_the_box_file_is_blamed_only_for_categories_other_than_1(results):
    truth = copy.deepcopy(categories(PERSON, {**PERSON, 'id': 2}))
    assert 'bbox_file' not in str(check(truth, results))
    truth['annotations'][-1]['category_id'] = 2
    assert '`bbox_file` drops every box whose category is not 1' in words(check(truth, results))


@pytest.mark.parametrize(
    'order',
    [RNG.permutation(17), np.roll(np.arange(17), 1), [*range(9), 15, 10, 11, 12, 13, 14, 9, 16]],
)
def test_another_keypoint_order_is_found(order):
    (finding,) = [
        each for each in check(TRUTH, reordered(order)).findings if each.level == 'warning'
    ]
    assert finding.code == 'keypoint-order'
    assert np.take(order, finding.ids).tolist() == list(range(17))


@pytest.mark.parametrize('name', [*OUTPUT_NAMES, 'halpe', 'coco_openpose'])
def test_a_larger_skeleton_is_mapped_by_name(name):
    results = reordered(
        [NAMES.index(each) if each in NAMES else 0 for each in keypoint_names_in(name)]
    )
    if len(keypoint_names_in(name)) == 136:
        assert diagnose(TRUTH, results).metrics == CLEAN.metrics
    else:
        with pytest.raises(InputError, match='`prediction_metainfo='):
            diagnose(TRUTH, results)
    assert diagnose(TRUTH, results, prediction_metainfo=name).metrics == CLEAN.metrics


def test_metainfo_of_another_skeleton_is_suspect_but_another_spelling_is_not():
    assert codes(check(TRUTH, metainfo='ap10k'), 'warning') == ['metainfo-names']
    spelled = ['snout', *(name[0].upper() + name.split('_')[1].title() for name in NAMES[1:])]
    assert (
        codes(check(categories({**PERSON, 'keypoints': spelled}), metainfo='coco'), 'warning') == []
    )


def test_metainfo_in_another_order_names_the_keypoints_that_moved():
    moved = categories({**PERSON, 'keypoints': [NAMES[-1], *NAMES[1:-1], NAMES[0]]})
    (finding,) = [
        each for each in check(moved, metainfo='coco').findings if each.level == 'warning'
    ]
    assert finding.code == 'metainfo-order'
    assert list(finding.ids) == ['nose', 'right_ankle']


def test_prediction_metainfo_of_another_size_is_refused():
    with pytest.raises(InputError, match='names 26 keypoints, but the predictions have 17'):
        diagnose(TRUTH, RESULTS, prediction_metainfo='halpe26')


@pytest.mark.parametrize('use_area', [True, False])
def test_every_flat_box_is_named(use_area):
    flat = [
        annotation(figure(), 100 + i, bbox=[50, 50, 100 * (i % 2), 0], area=0) for i in range(7)
    ]
    findings = check(
        {**TRUTH, 'annotations': TRUTH['annotations'] + flat}, use_area=use_area
    ).to_dict()['findings']
    (finding,) = [each for each in findings if each['code'] in ('box-flat', 'area-zero')]
    assert finding['ids'] == list(range(100, 107))
    assert 'counts as undetected' in finding['message']


@pytest.mark.parametrize(
    'case, expected',
    [
        *(
            (case, None)
            for case in (
                'other_category_first',
                'names_as_mapping',
                'more_names_than_points',
                'ids_are_file_names',
                'xy_pairs',
            )
        ),
        ('skeleton_per_category', 'several-skeletons'),
        ('placeholder_category', 'category-unlabelled'),
        ('keypoint_order', 'keypoint-order'),
        ('flat_box', 'box-flat'),
        ('halpe26', None),
    ],
)
def test_the_reported_files(data, case, expected):
    options = dict(prediction_metainfo='halpe26') if case == 'halpe26' else {}
    files = [data / f'awkward/{case}.{part}.json' for part in ('annotations', 'predictions')]
    report = diagnose(
        *(f if f.exists() else f.with_name(f.name.replace(case, 'clean')) for f in files), **options
    )
    assert next(iter(codes(report, 'warning')), None) == expected
    assert expected not in (None, 'several-skeletons') or report.metrics['AP'] == pytest.approx(
        0.44352, abs=1e-5
    )
