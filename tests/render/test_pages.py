"""The HTML reports in a real browser."""

import os
import shutil

import pytest
from PIL import Image
from simulate import simulate

HOSTILE = ['<script>', '</script><img src=x onerror=alert(1)>', '$\\frac{$ "鼻"']


@pytest.fixture(scope='module')
def browser():
    program = shutil.which('chromium') or shutil.which('chromium-browser')
    if not os.environ.get('REQUIRE_BROWSER'):
        pytest.importorskip('playwright')
        if not program:
            pytest.skip('Chromium is not installed.')
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program)


@pytest.fixture
def visit(browser):
    """Opens a file, and afterwards checks that nothing went wrong or was fetched."""
    page, incidents = browser.new_page(), []
    page.on('console', lambda message: message.type == 'error' and incidents.append(message.text))
    page.on('pageerror', lambda error: incidents.append(error))
    page.on('dialog', lambda dialog: incidents.append(dialog) or dialog.dismiss())
    page.on(
        'request',
        lambda r: r.is_navigation_request() or r.url.startswith('data:') or incidents.append(r.url),
    )
    yield lambda path: page.goto(path.as_uri()) and page
    assert page.evaluate('[...document.images].every(image => image.naturalWidth > 0)')
    page.set_viewport_size(dict(width=380, height=800))
    assert page.evaluate('document.documentElement.scrollWidth') <= 380
    assert incidents == []


@pytest.fixture
def files(save, tmp_path):
    truth, results = simulate(0, 20)
    truth['categories'][0].update(
        name=HOSTILE[1], keypoints=HOSTILE + truth['categories'][0]['keypoints'][3:]
    )
    for image in truth['images']:
        Image.new('RGB', (640, 480), 'tan').save(tmp_path / image['file_name'])
    return save(truth), save(results), save(results[::2])


def test_the_report_and_its_controls(cli, files, tmp_path, visit):
    path = tmp_path / 'report.html'
    _, _, document = cli(
        'diagnose', *files[:2], '--sigmas', 0.06, '--html', path, '--images', tmp_path
    )
    page = visit(path)
    assert page.inner_text('h1').startswith(f'AP {100 * document["metrics"]["AP"]:.1f}')
    assert page.locator('#keypoints td:first-child').all_inner_texts()[:3] == HOSTILE
    assert page.locator('script').count() == 1

    gains = page.locator('#keypoints td:last-child')
    original = list(map(float, gains.all_inner_texts()))
    for descending in (True, False):
        page.click('#keypoints th:last-child button')
        assert (
            list(map(float, gains.all_inner_texts()))
            == sorted(original, reverse=descending)
            != original
        )

    for control, choice in (('threshold', '0.90'), ('kind', 'inversion')):
        shown = page.locator(f'[data-{control}]:visible')
        assert shown.get_attribute(f'data-{control}') != choice
        page.select_option(f'#{control}', choice)
        assert shown.get_attribute(f'data-{control}') == choice
    assert (
        page.locator('.cases:visible svg image').count()
        == page.locator('.cases:visible svg').count()
        > 0
    )
    assert page.locator('.cases:visible circle').count() > 0


def test_the_comparison_without_photos(cli, files, tmp_path, visit):
    cli('compare', *files, '--sigmas', 0.06, '--html', tmp_path / 'compare.html')
    page = visit(tmp_path / 'compare.html')
    page.select_option('#kind', 'broken')
    assert page.locator('.cases:visible svg path').count() > 0 == page.locator('svg image').count()
    assert 'No photo was found' in page.inner_text('#gallery') and '<script>' in page.inner_text(
        '#keypoints'
    )


@pytest.mark.parametrize('keypoints', [1, 133])
def test_other_skeletons(cli, save, tmp_path, visit, keypoints):
    cli(
        'diagnose',
        *map(save, simulate(0, 6, keypoints, 2)),
        '--sigmas',
        0.06,
        '--html',
        tmp_path / 'a.html',
    )
    assert visit(tmp_path / 'a.html').locator('#keypoints tbody tr').count() == keypoints
