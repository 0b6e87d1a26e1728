"""Whether a diagnosis' page shows the right cases first, and says what happened to them."""

import re

import numpy as np
import pytest
from browsing import expect, facts, follow, tiles
from helpers import annotation, dataset, figure, load, people, points_of, reference_ap, result

from oks_plugin import diagnose
from oks_plugin.structures.skeleton import COCO_PERSON


def opened(report, tmp_path, visit, address=''):
    report.write_html(tmp_path / 'a.html')
    return visit(tmp_path / 'a.html', address)


def test_background_goes_by_what_deleting_each_pose_wins(tmp_path, visit):
    truth, poses = people(20)
    far = points_of(poses[0])[:, :2] + [0, 400]
    truth['annotations'].append(annotation(far, 99, 1, v=0, iscrowd=1))
    poses += [result(far, 0.99, 1), result(far, 0.6, 2), result(far, 0.95, 3), result(far, 0.8, 4)]
    wins = {i: reference_ap(truth, poses[:i] + poses[i + 1 :]).mean() for i in range(20, 24)}
    page, shown = opened(diagnose(truth, poses), tmp_path, visit, '#cause=background'), []
    page.click('#grid a')
    for _ in wins:
        shown.append(int(facts(page)['Prediction']))
        page.keyboard.press('ArrowRight')
    assert shown == sorted(wins, key=wins.get, reverse=True) == [22, 23, 21, 20]
    assert page.inner_text('#case-title') == 'background, which AP ignores'


def test_an_object_whose_pose_a_neighbour_took(tmp_path, visit):
    pose = figure() + np.array([5, 0])
    neighbour = annotation(pose, 2, v=np.isin(np.arange(17), [5, 6]) * 2)
    report = diagnose(dataset([annotation(figure(), 1), neighbour]), [result(pose)])
    assert report.to_pandas().reason.dropna().tolist() == ['taken']
    page = opened(report, tmp_path, visit, '#cause=undetected')
    assert '1 whose pose a neighbour took' in page.inner_text('#overview')
    page.click('#grid a')
    note = page.inner_text('#case-note')
    assert re.fullmatch(
        r'.* OKS 0\.\d\d with it, and went to annotation 2 \(2 labelled points\)\.', note
    )
    assert page.locator('#case [data-layer=other]').is_visible()


def test_points_that_are_1_by_convention_or_a_fraction_are_not_occluded(tmp_path, visit):
    truth, poses = people(30, noise=6)
    for i, each in enumerate(truth['annotations']):
        each['keypoints'][2::3] = [1] * 9 + [1 if i < 4 else 0.4 if i < 6 else 2] * 8
    page = opened(diagnose(truth, poses), tmp_path, visit)
    rows = [row.split('\t') for row in page.locator('#slice-visibility tbody tr').all_inner_texts()]
    assert {row[0]: row[2] for row in rows} == {
        'visible': '192',
        'occluded': '32',
        'not stated': '286',
    }
    follow(page, '#slice-visibility >> text=occluded')
    assert page.inner_text('#count') == '4 cases, with 32 such keypoints'


def test_each_causes_count_is_that_of_its_cases(folder, visit):
    page = visit(folder / 'report.html')
    for cause in load(folder / 'report.json')['budget'].keys() - {'score'}:
        count = re.search(r'\(([\d,]+) ', page.inner_text(f'#budget a[href$={cause}] .note'))[1]
        page.select_option('[name=cause]', cause)
        assert re.findall(r'\d[\d,]*', page.inner_text('#count'))[-1] == count


def stretched(points):
    return points.mean(axis=0) + 1.12 * (points - points.mean(axis=0))


def biased(points):
    return points + np.isin(np.arange(17), [11, 12])[:, None] * [0, 25]


def collapsed(points):
    return np.r_[points[:11], ((points + points[COCO_PERSON.mirror]) / 2)[11:]]


@pytest.mark.parametrize(
    'spoil, caption, ringed',
    [
        (stretched, 'From the labels to the predictions', ''),
        (biased, "Each keypoint's median offset", r'\w+_hip, \w+_hip'),
        (
            collapsed,
            'Left and right should be as far apart',
            r'\w+_(ankle|knee), \w+_(ankle|knee) \+4',
        ),
    ],
)
def test_an_explanation_leads_with_its_picture_cases_and_fix(
    tmp_path, visit, spoil, caption, ringed
):
    truth, poses = people(60, 2)
    poses = [result(spoil(points_of(p)[:, :2]), p['score'], p['image_id']) for p in poses]
    report = diagnose(truth, poses)
    page = opened(report, tmp_path, visit)
    first = page.locator('#overview > *').first
    assert report.explanations[0].message in first.inner_text()
    first.locator('summary').click()
    assert first.locator('img').get_attribute('alt').startswith(caption)
    # A sentence is of no use in a clipboard.
    assert first.locator('[data-copy]').count() == (spoil is biased)
    if spoil is biased:
        first.locator('[data-copy]').click()
        assert (
            report.explanations[0].snippet.strip()
            == page.evaluate('getSelection().toString()').strip()
        )
    first.locator('text=See its cases').click()
    expect(page.locator('#cases')).to_be_focused()
    assert len(tiles(page)) == 12
    assert re.match(ringed, page.locator('#grid small').first.inner_text())
