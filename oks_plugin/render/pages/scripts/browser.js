// The browser of cases: its controls, and a page of the selection.
import { cases, data, faultsOf, images, skeleton, annotations } from 'data';
import { byId, countOf, html } from 'dom';
import { draw } from 'draw';
import { keypointTest, ORDERS, select } from 'select';
import { addressWith, change, state } from 'state';
import { showCase, titleOf } from 'viewer';

const PAGE_SIZE = 12;
const form = byId('controls');
let shown = {};

function tile(id, isAsked) {
  const faults = faultsOf(id).filter(({ keypoint }) => !isAsked || isAsked(id, keypoint));
  const names = faults.slice(0, 2).map(({ name }) => name).join(', ') + (faults.length > 2 ? ` +${faults.length - 2}` : '');
  const image = images.names[cases.image[id]] || `Image ${images.ids[cases.image[id]]}`;
  const link = { href: addressWith({ case: id }), 'data-annotation': annotations.ids[cases.annotation[id]] };
  return html('li', {}, html('a', link, draw(id, { isAsked }), html('b', {}, titleOf(id)), html('small', {}, names), html('small', {}, image)));
}

function chips({ group, by, slice }) {
  const chip = (text, changes) => html('button', { type: 'button', title: 'Remove', click: () => change({ ...changes, page: '' }) }, `${text} ×`);
  return [group && chip(`group: ${group}`, { group: '' }), by && chip(`${by}: ${slice}`, { by: '', slice: '' })].filter(Boolean);
}

function showSelection(now) {
  const { ids, keypoints } = select(now);
  const pages = Math.max(1, Math.ceil(ids.length / PAGE_SIZE));
  const page = Math.min(Math.max(parseInt(now.page) || 1, 1), pages);
  const isAsked = keypointTest(now);
  byId('count').textContent = countOf(ids.length, 'case') + (isAsked ? `, with ${countOf(keypoints, 'such keypoint')}` : '');
  byId('chips').replaceChildren(...chips(now));
  byId('grid').replaceChildren(...ids.slice((page - 1) * PAGE_SIZE, page * PAGE_SIZE).map((id) => tile(id, isAsked)));
  byId('page').textContent = `Page ${page} of ${pages.toLocaleString('en')}`;
  byId('pages').hidden = pages === 1;
  return { ids, page, pages };
}

function render() {
  const { case: id, ...now } = state();
  for (const control of form.elements) control.value = now[control.name] ?? '';
  // Opening a case leaves the tiles as they are, so that focus can return to its own.
  const key = JSON.stringify(now);
  if (key !== shown.key) shown = { key, ...showSelection(now) };
  showCase(Number(id), shown.ids);
}

const options = (pairs) => pairs.map(([value, label]) => html('option', { value }, label));
form.cause.append(...options([['', 'all cases'], ...data.filters.map(({ key, label }) => [key, label])]));
form.keypoint.append(...options([['', 'any'], ...skeleton.names.entries()]));
form.keypoint.parentElement.hidden = !data.marks.length;
form.sort.append(...options(Object.entries(ORDERS).map(([key, { label }]) => [key, label])));
form.addEventListener('submit', (event) => event.preventDefault());
form.addEventListener('input', ({ target }) => {
  change({ [target.name]: target.value, page: '' }, { replace: target.name === 'q' && 'q' in state() });
});
byId('previous-page').addEventListener('click', () => shown.page > 1 && change({ page: shown.page - 1 }));
byId('next-page').addEventListener('click', () => shown.page < shown.pages && change({ page: shown.page + 1 }));

// A link in a chart or table selects its cases, and brings them into view.
for (const link of document.querySelectorAll('main a[href*="="]')) {
  link.addEventListener('click', () => {
    setTimeout(() => (byId('cases').scrollIntoView(), byId('cases').focus({ preventScroll: true })));
  });
}
addEventListener('hashchange', render);
addEventListener('pageshow', () => setTimeout(render));
render();
