import os
import shutil

import pytest
from browsing import HOSTILE, RESULTS, TRUTH
from PIL import Image

from oks_plugin import diagnose


@pytest.fixture(scope='session')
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
    page.on('request', lambda r: r.url.startswith(('data:', 'file:')) or incidents.append(r.url))
    yield lambda path, address='': page.goto(path.as_uri() + address) and page
    assert page.evaluate('[...document.images].every(image => image.naturalWidth > 0)')
    page.set_viewport_size(dict(width=380, height=800))
    assert page.evaluate('document.documentElement.scrollWidth') <= 380
    assert incidents == []
    page.close()


@pytest.fixture(scope='session')
def folder(browser, tmp_path_factory):
    """Photos, and the report of the synthetic set with hostile names."""
    folder = tmp_path_factory.mktemp('pages')
    (folder / 'photos').mkdir()
    for image in TRUTH['images']:
        Image.new('RGB', (640, 480), 'tan').save(folder / 'photos' / image['file_name'])
    report = diagnose(
        TRUTH, RESULTS, sigmas=0.06, slice_by=['camera'], groups={HOSTILE[0]: [13, 14]}
    )
    report.write_html(folder / 'report.html', folder / 'photos')
    report.write_csv(folder / 'report.csv')
    report.write_json(folder / 'report.json')
    return folder
