"""No page hides or misreports the cases that matter most, on a desk or on a phone."""

import re

import numpy as np
import planting as plant
import pytest
from browsing import expect, facts, follow, is_in_view, tiles
from helpers import people, points_of, result
from PIL import Image

from oks_plugin import InputError, audit, compare, diagnose, diff
from oks_plugin.jobs.diff import page as diff_page


@pytest.fixture
def show(tmp_path, visit):
    def show(report, address=''):
        report.write_html(tmp_path / 'a.html')
        return visit(tmp_path / 'a.html', address)

    return show


def moved(poses, by):
    return [result(points_of(p)[:, :2] + by, p['score'], p['image_id']) for p in poses]


def test_a_comparison_draws_a_pose_that_is_too_far_off_to_be_judged(show):
    truth, poses = people(20, noise=1)
    page = show(compare(truth, [poses, moved(poses[:1], [45, 30]) + poses[1:]]), '#cause=broken')
    assert 0 < float(re.search(r'OKS [\d.]+ to ([\d.]+)', page.inner_text('#grid'))[1]) < 0.1
    page.click('#grid a')
    assert 'not predicted' not in page.inner_text('#case')


def test_a_bar_that_got_worse_opens_with_cases_that_got_worse(show):
    truth, poses = people(40, noise=1)
    later = [dict(each, keypoints=list(each['keypoints'])) for each in poses]
    for i, each in enumerate(later[:12]):
        for k in range(6 if i < 2 else 3):
            each['keypoints'][3 * (16 - k) + 1] += 150
    # The first two objects are newly found, and have more misses than any other.
    page = show(compare(truth, [poses[2:], later]))
    follow(page, 'ol.bars >> text=miss')
    assert set(tiles(page)) == set(map(str, range(3, 13)))


def test_a_comparison_by_pck_states_its_radius_and_refuses_photos(show, tmp_path):
    rng = np.random.default_rng(0)
    labels = rng.uniform(0, 200, (40, 5, 2))
    models = [labels + rng.normal(0, noise, labels.shape) for noise in (2, 5)]
    compared = compare(labels, models, threshold=0.3, scale=np.full(40, 10))
    assert 'right within 0.3 x ' in show(compared).inner_text('#overview')
    with pytest.raises(InputError, match='has no use'):
        compared.write_html(tmp_path / 'b.html', tmp_path)


def test_later_models_are_tested_against_each_other_and_runs_are_told(show):
    def runs(noise):
        return [people(40, 2, noise=noise + more)[1] for more in (0, 0.1)]

    compared = compare(people(40, 2)[0], dict(base=runs(6), small=runs(8), large=runs(2)))
    page = show(compared)
    assert 'large is better than small' in page.inner_text('#overview')
    assert "those of each model's first run" in page.inner_text('main')
    assert [(each['a'], each['b']) for each in compared.to_dict()['pairs']] == [('small', 'large')]


def test_a_diff_names_its_files_and_shows_what_is_near_a_lost_pose(show, save):
    poses = people(20, 2)[1]
    page = show(diff(save(poses, 'torch.json'), save(poses[:-1], 'onnx.json')))
    assert page.inner_text('#files').split() == ['A', 'torch.json', 'B', 'onnx.json']
    assert f'only in A, score {poses[-1]["score"]:#.3g}' in page.inner_text('#grid a')
    page.click('#grid a')
    assert "B's nearest pose's score" in facts(page)


def test_each_of_a_diffs_worst_images_leads_to_cases(show, monkeypatch):
    monkeypatch.setattr(diff_page, 'MOST_OF_A_KIND', 25)
    poses = people(80)[1]
    # The poses that are listed first are not those with the best scores.
    page = show(diff(poses, poses[:20]))
    for link in page.locator('#images a').all():
        link.click()
        expect(page.locator('#grid a')).to_have_count(1)


def test_a_diffs_tiles_name_the_keypoints_that_moved_most(show):
    poses = people(20)[1]
    far = np.zeros((17, 2))
    far[:, 0] = [9] * 15 + [40, 60]
    page = show(diff(poses, moved(poses[:1], far) + poses[1:], metainfo='coco'))
    assert page.locator('#grid small').first.inner_text().startswith('right_ankle, left_ankle')


@pytest.mark.parametrize('can_copy, said', [('true', 'Copied'), ('false', 'Press Ctrl+C')])
def test_a_button_says_whether_it_copied_without_a_clipboard(folder, visit, can_copy, said):
    page = visit(folder / 'report.html')
    page.evaluate(f"""() => {{
        Object.defineProperty(navigator, 'clipboard', {{ value: undefined }});
        document.execCommand = () => {can_copy};
    }}""")
    page.click('#grid a')
    page.click('#case-ids button')
    expect(page.locator('#case-ids button').first).to_have_text(said)


def test_a_shift_is_drawn_as_one_arrow(show):
    truth, poses = people(60, 2)
    page = show(diagnose(truth, moved(poses, [8, -5])))
    assert page.get_attribute('#overview img', 'alt').startswith('Each dot is a prediction')


def test_the_curves_are_found_by_their_name_and_fit_a_phone(folder, visit):
    page = visit(folder / 'report.html')
    page.set_viewport_size(dict(width=390, height=3000))
    page.click('nav >> text=precision')
    assert 'over all ten OKS thresholds' in page.inner_text('#paper')
    assert is_in_view(page, '[data-threshold]:visible')


def test_back_from_a_bookmarked_case_closes_it(folder, visit):
    page = visit(folder / 'report.html')
    page.click('#grid a')
    bookmark = '#' + page.url.partition('#')[2]
    page.goto('about:blank')
    page = visit(folder / 'report.html', bookmark)
    expect(page.locator('#case')).to_be_visible()
    page.go_back()
    expect(page.locator('#case')).to_be_hidden()
    assert 'report.html' in page.url


def test_plus_and_minus_zoom(folder, visit):
    page = visit(folder / 'report.html')
    page.click('#grid a')

    def width_after(key):
        page.keyboard.press(key)
        return float(page.get_attribute('#case svg', 'viewBox').split()[2])

    assert width_after('Shift') > width_after('+') < width_after('-')


def test_tiles_by_score_show_it_and_ties_share_their_ranks(show):
    truth, poses = people(20)
    page = show(diagnose(truth, [{**each, 'score': 1} for each in poses]), '#sort=score')
    assert 'score 1.00' in page.inner_text('#grid a')
    page.click('#grid a')
    assert facts(page)['Rank by score'] == '1 to 20 of 20, tied'


def test_code_in_a_note_is_set_as_code(show):
    page = show(diagnose(*people(20), sigmas=0.05))
    assert page.locator('.finding code, dd code').count()
    assert '`' not in page.text_content('main')


def test_an_object_without_a_label_has_the_box_of_the_json(show):
    truth, poses = people(60, 2, noise=3)
    found = audit(truth, [poses + moved([{**poses[0], 'score': 3}], [0, 500])])
    page = show(found)
    page.click('#grid >> text=may lack a label')
    box = [float(each) for each in facts(page)['x, y, w, h'].split(', ')]
    assert box == pytest.approx(found.to_dict()['unlabelled'][0]['bbox'], abs=0.51)


def test_a_folder_without_the_labelled_photos_is_refused(tmp_path):
    Image.new('RGB', (8, 8)).save(tmp_path / 'holiday.jpg')
    with pytest.raises(InputError, match='none of'):
        diagnose(*people(5)).write_html(tmp_path / 'a.html', tmp_path)


def test_a_clue_opens_the_cases_of_its_part(show):
    model, images = plant.synthetic(200), range(3, 100, 6)
    rows = np.isin(model.image, images)
    model.points[rows] += np.random.default_rng(0).normal(0, 60, model.points[rows].shape)
    for image in model.truth['images']:
        image['camera'] = 'side' if image['id'] in images else 'top'
    page = show(model.diagnose())
    page.click('#overview summary')
    follow(page, 'text=See its cases')
    failing = {str(e['id']) for e in model.truth['annotations'] if e['image_id'] in images}
    assert set() != set(tiles(page)) - {None} <= failing
