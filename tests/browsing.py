"""The synthetic set that most pages are tested on, and what a reader does on a page."""

import csv

from simulate import simulate

HOSTILE = ['<script>', '</script><img src=x onerror=alert(1)>', '$\\frac{$ "鼻"']
TRUTH, RESULTS = simulate(0, 24, poses_per_object=(0, 3))
TRUTH['categories'][0]['keypoints'][:3] = HOSTILE
for image in TRUTH['images']:
    image['camera'] = f'cam{image["id"] % 3 * 5}'


def expect(locator):
    from playwright.sync_api import expect

    return expect(locator)


def rows_in(folder):
    return list(csv.DictReader((folder / 'report.csv').open(encoding='utf-8-sig')))


def listed(page):
    """The annotation ids of the selected cases, through all their pages."""
    expect(page.locator('#page')).to_contain_text('Page 1 of')
    ids = []
    for _ in range(int(page.text_content('#page').split()[-1])):
        ids += page.eval_on_selector_all('#grid a', 'links => links.map(a => a.dataset.annotation)')
        page.dispatch_event('#next-page', 'click')
    return ids


def follow(page, selector):
    before = page.text_content('#selection')
    page.click(selector)
    expect(page.locator('#selection')).not_to_have_text(before)


def tiles(page, attribute='annotation'):
    return page.eval_on_selector_all('#grid a', f'links => links.map(a => a.dataset.{attribute})')


def facts(page):
    """Of the open case, by their names."""
    names, values = (page.locator(f'#case-ids {tag}').all_inner_texts() for tag in ('dt', 'code'))
    return dict(zip(names, values))


def is_in_view(page, selector):
    box, size = page.locator(selector).first.bounding_box(), page.viewport_size
    is_across = box['x'] >= -1 and box['x'] + box['width'] <= size['width'] + 1
    return is_across and box['y'] >= -1 and box['y'] + box['height'] <= size['height'] + 1


def printed(page, path):
    """The text of each sheet."""
    from pypdf import PdfReader

    page.pdf(path=path, format='A4')
    return [sheet.extract_text() for sheet in PdfReader(path).pages]
