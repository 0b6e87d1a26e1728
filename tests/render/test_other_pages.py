"""The pages of a comparison, an audit and a diff, in a real browser."""

import copy
import re

import numpy as np
import pytest
from browsing import (
    HOSTILE,
    RESULTS,
    TRUTH,
    expect,
    facts,
    follow,
    is_in_view,
    listed,
    printed,
    tiles,
)
from helpers import people, points_of, result

from oks_plugin import audit, compare, diff


def test_the_comparison_names_its_models_and_lists_every_change(tmp_path, visit):
    compared = compare(
        TRUTH, {HOSTILE[1]: RESULTS, 'half': RESULTS[: len(RESULTS) // 2]}, sigmas=0.06
    )
    compared.write_html(tmp_path / 'a.html')
    page = visit(tmp_path / 'a.html')
    assert page.inner_text('h1') == f'half against {HOSTILE[1]}'
    assert 'half is worse' in page.inner_text('.verdict')
    page.select_option('[name=cause]', 'broken')
    changes = [
        float(a) - float(b)
        for a, b in re.findall(r'([\d.]+) to ([\d.]+)', page.inner_text('#grid'))
    ]
    assert np.all(np.diff(changes) < 0.021)
    assert changes[0] > changes[-1]
    assert sorted(map(int, listed(page))) == sorted(compared.to_dict()['broken'])


@pytest.fixture(scope='module')
def three(tmp_path_factory):
    """Its page, and its JSON."""
    path, truth = tmp_path_factory.mktemp('three') / 'a.html', people(80, 2)[0]
    noises = dict(hrnet_w32_256x192=3, rtmpose_l_384x288=4.5, vitpose_base_simple=7)
    compared = compare(truth, {name: people(80, 2, noise=n)[1] for name, n in noises.items()})
    compared.write_html(path)
    return path, compared.to_dict()


def test_three_models_fit_every_width(three, visit):
    page = visit(three[0])
    for width in (1440, 1024, 390):
        page.set_viewport_size(dict(width=width, height=3000))
        assert is_in_view(page, '#models th:nth-child(4)')


def test_the_verdict_the_table_and_the_bars_agree(three, visit):
    page = visit(three[0])
    rows = [row.split('\t') for row in page.locator('#models tbody tr').all_inner_texts()]
    for later in (1, 2):
        table = {
            row[0].split()[-1]: re.search(r'\((.*)\)', row[1 + later])[1]
            for row in rows
            if row[0].startswith('lost to')
        }
        bars = page.locator('ol.bars').nth(later - 1)
        assert table == dict(zip(*(bars.locator(s).all_inner_texts() for s in ('b', '.bar'))))
        named = re.findall(r'more to (\w+)', page.locator('.verdict').nth(later).inner_text())
        assert set(named) == {cause for cause in table if '*' in table[cause]} != set()
    assert 'AP rewards poses by their OKS' in page.inner_text('#overview')


def test_a_broken_case_crosses_the_threshold_and_a_bar_leads_to_cases(three, visit):
    page = visit(three[0], '#cause=broken-2&sort=mildest')
    changes = re.findall(r'OKS ([\d.]+) to ([\d.]+)', page.inner_text('#grid'))
    assert len(changes) == 12
    assert all(float(before) >= 0.75 > float(after) for before, after in changes)
    follow(page, 'ol.bars >> nth=1 >> text=jitter')
    assert page.input_value('[name=cause]') == 'jitter-2'
    assert len(tiles(page)) == 12


def test_a_keypoints_row_leads_to_its_changes(tmp_path, visit):
    (truth, a), b = people(20), people(20)[1]
    for each in b[:3]:
        each['keypoints'][28] += 40
    compare(truth, [a, b]).write_html(tmp_path / 'a.html')
    page = visit(tmp_path / 'a.html')
    page.click('#keypoints >> text=left_wrist')
    expect(page.locator('[name=keypoint]')).to_have_value('9')
    assert sorted(tiles(page)[:3]) == ['1', '2', '3']


def test_the_audit_shows_its_ranking(folder, tmp_path, visit):
    found = audit(TRUTH, [RESULTS], sigmas=0.06)
    found.write_html(tmp_path / 'a.html', folder / 'photos')
    ids = [str(each['annotation_id']) for each in found.suspects]
    assert list(filter(None, listed(visit(tmp_path / 'a.html')))) == ids


def test_the_audit_shows_where_suspicion_ends(tmp_path, visit):
    truth, poses = people(60, 2, noise=3)
    truth['annotations'].append({**copy.deepcopy(truth['annotations'][8]), 'id': 99})
    stray = points_of(poses[0])[:, :2] + [0, 500]
    audit(truth, [[*poses, result(stray, 2.56, 3)]]).write_html(tmp_path / 'a.html')
    page = visit(tmp_path / 'a.html')
    titles = [each.split(',')[0] for each in page.locator('#grid b, #grid .end').all_inner_texts()]
    end = next(i for i, each in enumerate(titles) if each.startswith('Suspicion ends'))
    assert (set(titles[: end - 1]), titles[end - 1]) == ({'labelled twice'}, 'may lack a label')
    assert set(titles[end + 1 :]) == {'no suspect'}
    assert page.inner_text('h1').startswith(f'{end - 1} suspect')
    assert 'log odds of a fault' in page.inner_text('#overview')
    assert all(
        f'id {each}' in ''.join(printed(page, tmp_path / 'a.pdf')) for each in tiles(page)[:1]
    )

    page.click('#grid a')
    assert re.fullmatch(r'It repeats annotation (9|99)\.', page.inner_text('#case-note'))
    page.click('#close-case')
    page.click('#grid >> text=may lack a label')
    assert facts(page)["Model's score"] == '2.56'
    box = list(map(float, facts(page)['x, y, w, h'].split(', ')))
    assert box == pytest.approx([*stray.min(axis=0), *np.ptp(stray, axis=0)], abs=1)
    page.click('#zoom [name=photo]')
    assert page.get_attribute('#case svg', 'viewBox') == '0 0 1000 1000'


def test_the_diff_shows_the_most_different_first(tmp_path, visit):
    a, b = people(20, 2)[1], people(20, 2)[1]
    b[6]['keypoints'][0] += 30
    diff(a, b[:-1]).write_html(tmp_path / 'a.html')
    page = visit(tmp_path / 'a.html')
    assert 'Poses are lost: 1 only in A' in page.inner_text('#overview')
    assert tiles(page)[:2] == ['19', '6']
    follow(page, '#images a >> nth=1')
    assert tiles(page) == ['6', '7']
    page.click('#grid a')
    assert '30.0 px apart' in page.inner_text('#case-faults')
