// The browser of cases: its controls, and a page of the selection.
import { cases, data, faultsOf, imageName, membersOf, skeleton, annotations } from 'data';
import { byId, countOf, html } from 'dom';
import { draw } from 'draw';
import { frameOf } from 'frames';
import { reveal } from 'page';
import { keypointTest, ORDERS, select } from 'select';
import { addressWith, change, isPlain, state } from 'state';
import { showCase, titleOf } from 'viewer';

const PAGE_SIZE = 12;
// Marks the entry of the history that opening a case added.
const OPENED = 'opened';
const form = byId('controls');
let shown = {};

function tile(id, isAsked, members) {
  const faults = faultsOf(id).filter(({ keypoint }) => !isAsked || isAsked(id, keypoint));
  const severity = ({ keypoint }) => cases.severity[id * skeleton.names.length + keypoint];
  const names = [...faults].sort((a, b) => severity(b) - severity(a)).slice(0, 2).map(({ name }) => name).join(', ') + (faults.length > 2 ? ` +${faults.length - 2}` : '');
  const [image, annotation] = [imageName(id), annotations.ids[cases.annotation[id]]];
  // Some formats' ids are the image's name, with the animal's after it.
  const place = annotation?.startsWith(`${image}:`) || annotation === image ? [annotation] : [image, annotation && `id ${annotation}`];
  const click = (event) => isPlain(event) && (event.preventDefault(), change({ case: id }, { mark: OPENED }));
  const link = { href: addressWith({ case: id }), 'data-case': id, 'data-annotation': annotation, click };
  const picture = draw(id, frameOf(id, members), faults);
  return html('li', {}, html('a', link, picture, html('b', {}, titleOf(id)), [names, ...place].map((line) => html('small', {}, line))));
}

/** In an audit, the line between the suspects and the other labels. */
function endOfSuspicion(ids, place) {
  const isCleared = (id) => data.kinds[cases.kind[id]]?.isCleared;
  const isFirst = isCleared(ids[place]) && !isCleared(ids[place - 1]) && !state().sort;
  return isFirst ? [html('li', { class: 'end' }, 'Suspicion ends here. The labels from here on show no sign of a fault.')] : [];
}

function chips({ group, by, slice, image }) {
  const chip = (text, changes) => html('button', { type: 'button', title: 'Remove', click: () => change({ ...changes, page: '' }) }, `${text} ×`);
  return [group && chip(`group: ${group}`, { group: '' }), by && chip(`${by}: ${slice}`, { by: '', slice: '' }), image && chip(`image: ${image}`, { image: '' })].filter(Boolean);
}

function showSelection(now) {
  const { ids, keypoints } = select(now);
  const pages = Math.max(1, Math.ceil(ids.length / PAGE_SIZE));
  const page = Math.min(Math.max(parseInt(now.page) || 1, 1), pages);
  const isAsked = keypointTest(now);
  byId('count').textContent = countOf(ids.length, 'case') + (isAsked ? `, with ${countOf(keypoints, 'such keypoint')}` : '');
  byId('chips').replaceChildren(...chips(now));
  const chosen = [form.cause, form.keypoint].filter(({ value }) => value).map((control) => control.selectedOptions[0].text);
  byId('filter').textContent = [...chosen, now.group, now.slice, now.image, now.q].filter(Boolean).map((text) => ` · ${text}`).join('');
  const first = (page - 1) * PAGE_SIZE;
  const tiles = ids.slice(first, first + PAGE_SIZE).flatMap((id, i) => [...endOfSuspicion(ids, first + i), tile(id, isAsked, membersOf(now.group))]);
  byId('grid').replaceChildren(...tiles);
  byId('page').textContent = `Page ${page} of ${pages.toLocaleString('en')}`;
  byId('pages').hidden = pages === 1;
  return { ids, page, pages };
}

function render() {
  const { case: id, section: _, ...now } = state();
  for (const control of form.elements) control.value = now[control.name] ?? '';
  // Opening a case leaves the tiles as they are, so that focus can return to its own.
  const key = JSON.stringify(now);
  if (key !== shown.key) shown = { key, ...showSelection(now) };
  showCase(Number(id), shown.ids);
}

// Closing takes back the entry that opening added, and shows the page that the last case is on.
byId('case').addEventListener('leave', ({ detail: id }) => {
  const page = Math.floor(shown.ids.indexOf(id) / PAGE_SIZE) + 1;
  const finish = () => {
    change({ case: '', page: page > 1 ? page : '' }, { replace: true });
    byId('grid').querySelector(`[data-case="${id}"]`)?.focus();
  };
  if (history.state !== OPENED) return finish();
  addEventListener('popstate', () => setTimeout(finish), { once: true });
  history.back();
});

// The buttons are below the tiles, where a small screen shows none of them.
function turnTo(page) {
  if (page < 1 || page > shown.pages) return;
  change({ page });
  if (byId('selection').getBoundingClientRect().top < 0) byId('selection').scrollIntoView();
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
byId('previous-page').addEventListener('click', () => turnTo(shown.page - 1));
byId('next-page').addEventListener('click', () => turnTo(shown.page + 1));

// A link in a chart or table selects its cases, and brings them into view.
for (const link of document.querySelectorAll('main a[href*="="]')) {
  link.addEventListener('click', (event) => isPlain(event) && setTimeout(reveal, 0, 'cases'));
}
// A bookmarked case gets its list below it in the history, so that Back closes it.
if (state().case && history.state !== OPENED) {
  const { case: id } = state();
  change({ case: '' }, { replace: true });
  change({ case: id }, { mark: OPENED });
}
addEventListener('hashchange', render);
addEventListener('pageshow', () => setTimeout(render));
render();
