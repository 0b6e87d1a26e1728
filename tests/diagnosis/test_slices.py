import numpy as np
import pytest
from helpers import figure, people, points_of, result, run_of, xtcocotools
from simulate import simulate
from xtcocotools import mask

from oks_plugin import diagnose

TRUTH, RESULTS = simulate(4, 24, categories=2, objects=(1, 14), poses_per_object=(0, 2))


def slices_of(annotation):
    others = [
        each['bbox']
        for each in TRUTH['annotations']
        if each['image_id'] == annotation['image_id']
        and each is not annotation
        and not each['iscrowd']
    ]
    overlaps = np.sum(np.array(mask.iou([annotation['bbox']], others, [0] * len(others))) > 0.1)
    crowding = '0' if overlaps == 0 else '1-2' if overlaps < 3 else '3+'
    band = ('1-5', '6-10', '11-15', '16-17')[(annotation['num_keypoints'] - 1) // 5]
    sizes = ('under 32x32', '32x32 to 64x64', '64x64 to 96x96', '96x96 to 128x128', 'over 128x128')
    size = sizes[min(int(annotation['area'] ** 0.5 // 32), 4)]
    return size, f'{crowding} overlaps, {band} keypoints', f'kind_{annotation["category_id"]}'


def test_slice_aps_are_xtcocotools_on_the_slices_poses_with_the_rest_ignored():
    diagnosis = run_of(TRUTH, RESULTS).diagnosis
    filled = [part for part in diagnosis.slices if part.kind != 'visibility' and part.count]
    assert len(filled) > 12
    label_ids = np.append(diagnosis.annotations.ids, None)[diagnosis.roles.nearest]
    label_of = dict(zip(diagnosis.predictions.position, label_ids))
    for part in filled:
        inside = [a for a in TRUTH['annotations'] if part.name in slices_of(a)]
        assert part.count == sum(a['num_keypoints'] > 0 for a in inside)
        # It overwrites the `ignore` field, so the flags are set after its own preparation.
        own = [r for i, r in enumerate(RESULTS) if label_of.get(i) in {a['id'] for a in inside}]
        if not own:
            assert part.score == 0
            continue
        evaluation = xtcocotools(TRUTH, RESULTS if part.kind == 'category' else own)
        evaluation._prepare = lambda: None
        for each in evaluation.cocoGt.anns.values():
            each['ignore'] = each['ignore'] or each['id'] not in {a['id'] for a in inside}
        evaluation.evaluate()
        evaluation.accumulate()
        for ours, name in ((part.score, 'precision'), (part.recall, 'recall')):
            values = evaluation.eval[name][..., 0, 0]
            assert ours == pytest.approx(values[values > -1].mean(), abs=1e-9)


def test_each_kind_of_slice_shares_out_all_keypoints():
    diagnosis = run_of(TRUTH, RESULTS).diagnosis
    for kind in ('size', 'crowding', 'visibility', 'category'):
        counts = [part.class_counts for part in diagnosis.slices if part.kind == kind]
        assert np.sum(counts, axis=0).tolist() == list(diagnosis.counts.values())
    by_category = [part.score for part in diagnosis.slices if part.kind == 'category']
    assert np.mean(by_category) == pytest.approx(diagnosis.score)


@pytest.mark.parametrize(
    'count, bands', [(1, ['1']), (133, ['1-39', '40-78', '79-117', '118-133'])]
)
def test_keypoint_bands_scale_with_the_skeleton(count, bands):
    slices = diagnose(*simulate(0, 4, count), sigmas=0.05).to_dict()['slices']
    names = [each['name'] for each in slices if each['name'].startswith('0 overlaps')]
    assert names == [f'0 overlaps, {band} keypoints' for band in bands]


def aps_by_age(truth, results):
    for each in truth['annotations']:
        each['age'] = 'young' if each['id'] <= 3 else 'old'
    slices = diagnose(truth, results, slice_by='age').to_dict()['slices']
    return {each['name']: each['ap'] for each in slices if each['kind'] == 'age'}


def test_background_poses_lower_no_slice_of_annotations():
    truth, results = people(30, noise=0)
    results += [result(figure(500, 400), 2, image) for image in range(1, 11)]
    assert aps_by_age(truth, results) == pytest.approx(dict(young=1, old=1))


def test_the_poor_poses_of_one_slice_do_not_lower_another():
    truth, results = people(30, noise=0)
    for each in results[3:]:
        each.update(score=2, keypoints=(points_of(each) + np.array([9, 0, 0])).ravel().tolist())
    aps = aps_by_age(truth, results)
    assert aps['old'] < 0.6
    assert aps['young'] == pytest.approx(1)
