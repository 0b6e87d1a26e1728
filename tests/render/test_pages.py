"""The page of a diagnosis in a real browser."""

import re

import numpy as np
import pytest
from browsing import HOSTILE, RESULTS, TRUTH, expect, follow, listed, printed, rows_in
from helpers import load, people
from simulate import simulate

from oks_plugin import diagnose, diagnose_pck


def test_the_first_screen_has_one_verdict(folder, visit):
    page, document = visit(folder / 'report.html'), load(folder / 'report.json')
    assert page.inner_text('h1').startswith(f'AP {100 * document["metrics"]["AP"]:.1f}')
    causes = page.locator('#budget b').all_inner_texts()
    assert causes == sorted(document['budget'], key=lambda cause: -document['budget'][cause])
    assert f'Largest loss: {causes[0]}' in page.inner_text('.verdict')
    assert page.content().count('Largest') == 1
    assert page.locator('details[open]').count() == 0
    page.click('nav >> text=precision')
    page.select_option('#threshold', '0.90')
    assert page.locator('[data-threshold]:visible').get_attribute('data-threshold') == '0.90'


def test_from_each_number_to_the_cases_of_the_csv(folder, visit):
    page, rows = visit(folder / 'report.html'), rows_in(folder)
    cell = '#keypoints tbody tr:nth-child(14) td:nth-child(6)'
    expected = [row['annotation_id'] for row in rows if row['classes'][13:14] == 'i']
    assert page.inner_text(f'{cell} small') == f'({len(expected)})'
    follow(page, f'{cell} a')
    assert sorted(listed(page)) == sorted(expected) != []

    selections = {
        '#budget >> text=undetected': lambda row: row['role'] == 'undetected',
        '#groups td:nth-child(9) a': lambda row: 'm' in row['classes'][13:15],
        '#slice-camera >> text=cam10': lambda row: (
            int(row['image_id']) % 3 == 2 and row['annotation_id']
        ),
    }
    for selector, is_selected in selections.items():
        follow(page, selector)
        assert (
            sorted(listed(page))
            == sorted(row['annotation_id'] for row in rows if is_selected(row))
            != []
        )
    follow(page, '#budget b >> text=duplicate')
    assert len(listed(page)) == sum(row['role'] == 'duplicate' for row in rows)
    cell = '#slice-visibility tr:nth-child(2) td:nth-child(9)'
    follow(page, f'{cell} a')
    assert f'with {page.inner_text(f"{cell} small")[1:-1]} such' in page.inner_text('#count')


def test_search_order_and_back(folder, visit):
    page, rows = visit(folder / 'report.html'), rows_in(folder)
    assert page.inner_text('#count') == f'{len(rows):,} cases'
    page.select_option('[name=cause]', 'miss')
    misses, worst = page.inner_text('#count'), page.locator('#grid b').first.inner_text()
    page.select_option('[name=sort]', 'mildest')
    assert page.locator('#grid b').first.inner_text() > worst
    page.select_option('[name=cause]', '')
    page.fill('[name=q]', '17.jpg')
    assert len(listed(page)) == sum(row['file_name'] == '17.jpg' for row in rows) > 0
    page.goto((folder / 'report.json').as_uri())
    while 'sort' in page.url or 'cause=miss' not in page.url:
        page.go_back()
    expect(page.locator('#count')).to_have_text(misses)
    assert [page.input_value(f'[name={name}]') for name in ('cause', 'sort', 'q')] == [
        'miss',
        '',
        '',
    ]


def test_a_case_opens_large_by_keyboard(folder, visit):
    page = visit(folder / 'report.html')
    page.select_option('[name=cause]', 'inversion')
    first, second = listed(page)[:2]
    page.goto((folder / 'report.html').as_uri() + '#cause=inversion')
    page.locator(f'#grid [data-annotation="{first}"]').press('Enter')
    (row,) = [row for row in rows_in(folder) if row['annotation_id'] == first]
    expect(page.locator('#case-ids code').first).to_have_text(row['file_name'])
    names = TRUTH['categories'][0]['keypoints']
    assert page.locator('#case-faults b').all_inner_texts() == [
        n for n, c in zip(names, row['classes']) if c in 'jism'
    ]
    assert page.locator('#case image').count() == 1

    drawn = page.get_attribute('#case [data-layer=pose] .joint', 'd')
    radius = float(re.search(r'a([\d.]+)', drawn)[1])
    x, y = map(float, re.match(r'M(\S+) ([^a]+)', drawn).groups())
    assert [x + radius, y] == pytest.approx(
        RESULTS[int(row['prediction_index'])]['keypoints'][:2], abs=0.05
    )
    page.uncheck('#layers [name=pose]')
    assert page.locator('#case [data-layer=pose]').is_hidden()
    assert page.locator('#case [data-layer=label]').is_visible()
    page.keyboard.press('ArrowRight')
    expect(page.locator('#case-ids code').nth(2)).to_have_text(second)
    page.go_back()
    expect(page.locator('#case')).to_be_hidden()
    page.go_forward()
    expect(page.locator('#case')).to_be_visible()
    page.keyboard.press('Escape')
    expect(page.locator('#case')).to_be_hidden()


def test_tables_sort_keep_their_names_in_view_and_show_text_as_text(folder, visit):
    page = visit(folder / 'report.html')
    assert page.locator('#keypoints td:first-child').all_inner_texts()[:3] == HOSTILE
    assert page.locator('[name=keypoint] option').all_text_contents()[1:4] == HOSTILE
    losses = page.locator('#keypoints td:nth-child(2)')
    original = list(map(float, losses.all_inner_texts()))
    for descending in (True, False):
        page.click('#keypoints th:nth-child(2) button')
        assert (
            list(map(float, losses.all_inner_texts()))
            == sorted(original, reverse=descending)
            != original
        )
    page.set_viewport_size(dict(width=380, height=800))
    assert (
        page.eval_on_selector(
            '#keypoints', 't => (t.parentElement.scrollLeft = 999, t.parentElement.scrollLeft)'
        )
        > 100
    )
    assert page.locator('#keypoints td').first.bounding_box()['x'] >= 0


def test_a_long_skeleton_leads_with_groups_and_prints_whole(tmp_path, visit):
    truth, results = simulate(0, 6, 133)
    report = diagnose(truth, results, sigmas=0.06, groups=dict(top=range(20), rest=range(20, 133)))
    report.write_html(tmp_path / 'a.html')
    page = visit(tmp_path / 'a.html')
    assert page.locator('#groups').is_visible()
    assert page.locator('#keypoints').is_hidden()
    assert page.locator('.pies').count() == 0
    assert page.locator('#no-photos').is_visible()
    sheets = printed(page, tmp_path / 'a.pdf')
    assert all(
        'Keypoint Loss Count' in sheet for sheet in sheets if re.search(r'left_\d+ \d', sheet)
    )
    text = '\n'.join(sheets)
    for each in report.to_dict()['keypoints']:
        assert re.search(
            rf'{each["name"]} .* {each["mean_ks"]:.2f} {each["median_error"]:.1f}', text
        )


@pytest.mark.parametrize('case', ['nothing', 'perfect', 'one keypoint', 'PCK'])
def test_odd_reports_have_sentences_for_charts(tmp_path, visit, case):
    truth, poses = people(2, noise=0)
    labels = np.random.default_rng(0).uniform(0, 99, (12, 3, 2))
    report, sentence = {
        'nothing': lambda: (diagnose(truth, []), 'there is no curve'),
        'perfect': lambda: (diagnose(truth, poses), 'There are none'),
        'one keypoint': lambda: (diagnose(*simulate(0, 6, 1, 2), sigmas=0.06), 'Category'),
        'PCK': lambda: (
            diagnose_pck(labels, labels.round(-1), np.full(12, 8), 0.5),
            'within a radius',
        ),
    }[case]()
    report.write_html(tmp_path / 'a.html')
    page = visit(tmp_path / 'a.html')
    page.click('#grid a')
    assert sentence in page.text_content('main')
    assert page.locator('#case .joint').count() > 0
