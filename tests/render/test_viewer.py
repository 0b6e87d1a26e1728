"""The cases of a page by keyboard, through the history, on a phone and in print."""

import re
from base64 import b64decode

import numpy as np
import pytest
from browsing import expect, facts, is_in_view, printed, tiles


def place(page):
    return page.locator('#case-place')


def test_the_arrow_keys_work_after_any_control_and_leave_alt_alone(folder, visit):
    page = visit(folder / 'report.html')
    page.click('#grid a')
    for number, control in enumerate(
        ('#case-ids button', '#layers [name=pose]', '#zoom button'), 2
    ):
        page.click(control)
        page.keyboard.press('ArrowRight')
        expect(place(page)).to_contain_text(f'{number} of')
    page.keyboard.press('Alt+ArrowRight')
    page.keyboard.press('ArrowLeft')
    expect(place(page)).to_contain_text('3 of')


def test_escape_stays_with_the_last_case_and_back_does_not_reopen_it(folder, visit):
    page = visit(folder / 'report.html')
    page.click('#next-page')
    page.click('#grid a >> nth=11')
    page.keyboard.press('ArrowRight')
    page.keyboard.press('Escape')
    expect(page.locator('#page')).to_contain_text('Page 3 of')
    expect(page.locator('#grid a').first).to_be_focused()
    page.go_back()
    expect(page.locator('#page')).to_contain_text('Page 1 of')
    assert page.locator('#case').is_hidden()


def test_back_after_a_section_link_stays_in_the_report(folder, visit):
    page = visit(folder / 'report.html', '#cause=miss')
    count = page.inner_text('#count')
    page.click('nav >> text=Slices')
    assert is_in_view(page, '#slices h2')
    assert page.inner_text('#count') == count
    page.go_back()
    assert page.url.endswith('report.html#cause=miss')


@pytest.mark.parametrize('address, seen', [('#cause=swap', '#count'), ('#section=paper', '#gains')])
def test_a_bookmark_opens_at_its_place(folder, visit, address, seen):
    assert is_in_view(visit(folder / 'report.html', address), seen)


def test_every_sort_button_sorts(folder, visit):
    idle = visit(folder / 'report.html').eval_on_selector_all(
        'th button',
        """buttons => buttons.filter((button) => {
            const order = () => (button.click(), button.closest('table').tBodies[0].textContent);
            return order() === order();
        }).map((button) => button.textContent)""",
    )
    assert idle == []


def test_the_viewer_zooms_and_shows_the_rank(folder, visit):
    page = visit(folder / 'report.html', '#sort=score')

    def side():
        return float(page.get_attribute('#case svg', 'viewBox').split()[-1])

    page.click('#grid a >> nth=1')
    assert facts(page)['Rank by score'].startswith('2 of ')
    whole = side()
    page.click('#zoom [name=in]')
    assert side() == pytest.approx(whole / 2)
    page.click('#zoom [name=object]')
    assert side() == whole


def test_a_group_is_framed_and_listed_alone(folder, visit):
    page = visit(folder / 'report.html')
    page.click('#groups td:nth-child(9) a')
    page.click('#grid a')
    assert set(page.locator('#case-faults b').all_inner_texts()) <= {'left_7', 'right_7'}
    assert page.locator('#case-faults b').count() > 0


def test_each_name_is_nearest_to_its_own_ring(folder, visit):
    page, named = visit(folder / 'report.html', '#cause=miss'), 0
    page.click('#grid a')
    for _ in range(24):
        rings = page.eval_on_selector_all(
            '#case [data-layer=faults] > g',
            """groups => groups.map((group) => ['.ring', '.name'].map((part) => {
                const box = group.querySelector(part)?.getBoundingClientRect();
                return box && [box.x + box.width / 2, box.y + box.height / 2];
            }))""",
        )
        centres = np.array([ring for ring, _ in rings])
        for own, (_, name) in enumerate(rings):
            if name:
                named += 1
                assert np.linalg.norm(centres - name, axis=1).argmin() == own
        page.keyboard.press('ArrowRight')
    assert named > 48


@pytest.mark.parametrize('width, height', [(1440, 900), (1024, 768), (390, 844), (844, 390)])
def test_a_case_opens_in_view_and_next_starts_at_the_top(folder, visit, width, height):
    page = visit(folder / 'report.html')
    page.set_viewport_size(dict(width=width, height=height))
    page.click('#next-page')
    assert is_in_view(page, '#grid svg')
    assert page.eval_on_selector_all(
        '#grid small', 'l => l.every(s => s.scrollWidth <= s.clientWidth)'
    )
    page.click('#grid a')
    page.locator('#layers').scroll_into_view_if_needed()
    page.click('#next-case')
    assert all(is_in_view(page, each) for each in ('#case svg', '#case-title', '#close-case'))


def test_no_letter_is_too_small_on_a_phone(folder, visit):
    page = visit(folder / 'report.html')
    page.set_viewport_size(dict(width=390, height=844))
    page.eval_on_selector_all('details', 'all => all.forEach((each) => (each.open = true))')
    charts = page.eval_on_selector_all(
        'img:not([hidden])', 'all => all.map((i) => [i.src, i.width])'
    )
    assert len(charts) > 5
    for source, shown in charts:
        drawing = b64decode(source.partition(',')[2]).decode()
        scale = shown / float(re.search(r'viewBox="0 0 ([\d.]+)', drawing)[1])
        assert scale * min(map(float, re.findall(r'font(?:-size)?(?:: |=")([\d.]+)', drawing))) >= 9
    page.click('#grid a')
    heights = page.eval_on_selector_all(
        '#case text', 'l => l.map(t => t.getBoundingClientRect().height)'
    )
    assert min(heights) >= 12


def test_print_has_no_controls_no_open_case_and_whole_words(folder, visit, tmp_path):
    page = visit(folder / 'report.html', '#cause=background')
    page.click('#grid a')
    text = '\n'.join(printed(page, tmp_path / 'a.pdf'))
    assert not re.search('Search|Previous|Copy|Whole photo|Order', text)
    assert 'cases · background: ' in text
    assert not re.search(r'backgroun\b|undetecte\b', text)
    assert len(tiles(page)) > 0
