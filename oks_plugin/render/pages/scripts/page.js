// What every page does: sortable tables, links between sections, the threshold and printing.
import { byId, copy } from 'dom';
import { change, isPlain, state } from 'state';

const inOrder = new Intl.Collator(undefined, { numeric: true }).compare;

function sortBy(heading) {
  const body = heading.closest('table').tBodies[0];
  const sign = heading.getAttribute('aria-sort') === 'descending' ? 1 : -1;
  const text = (row) => row.cells[heading.cellIndex].textContent;
  const number = (row) => parseFloat(text(row).replaceAll(',', ''));
  // Names keep the order that they came in, which is the skeleton's or a natural one.
  const byPlace = (a, b) => sign * (a.dataset.place - b.dataset.place);
  const byText = (a, b) => sign * inOrder(text(a), text(b));
  const byNumber = (a, b) => isNaN(number(a)) - isNaN(number(b)) || sign * (number(a) - number(b)) || 0;
  const rows = [...body.rows];
  rows.forEach((row, place) => (row.dataset.place ??= place));
  const isText = heading.classList.contains('text') || rows.every((row) => isNaN(number(row)));
  body.append(...rows.sort(isText ? (heading.cellIndex ? byText : byPlace) : byNumber));
  for (const other of heading.parentElement.cells) other.removeAttribute('aria-sort');
  heading.setAttribute('aria-sort', sign > 0 ? 'ascending' : 'descending');
}

for (const button of document.querySelectorAll('th button')) {
  button.addEventListener('click', () => sortBy(button.parentElement));
}

for (const button of document.querySelectorAll('[data-copy]')) {
  button.addEventListener('click', () => copy(button.previousElementSibling, button));
}

export function reveal(id) {
  const section = byId(id);
  if (!section?.matches('section, .section')) return;
  section.open = true;
  section.tabIndex = -1;
  section.focus({ preventScroll: true });
  section.scrollIntoView();
}

// A section joins the selection of cases in the address, so that Back returns to where one was.
for (const link of document.querySelectorAll('[data-section]')) {
  link.addEventListener('click', (event) => {
    if (!isPlain(event)) return;
    event.preventDefault();
    const section = link.hash.slice(1);
    if (state().section !== section) change({ section });
    reveal(section);
  });
}

// A bookmark opens at what it selects. A reload and Back keep their own place.
addEventListener('load', () => {
  const isFresh = performance.getEntriesByType('navigation')[0]?.type === 'navigate';
  if (isFresh && location.hash.includes('=')) reveal(state().section ?? 'cases');
});

const threshold = byId('threshold');
function showThreshold() {
  for (const curve of document.querySelectorAll('[data-threshold]')) {
    curve.hidden = curve.dataset.threshold !== threshold.value;
    byId('printed-threshold').textContent = threshold.value;
  }
}
threshold?.addEventListener('change', showThreshold);
addEventListener('pageshow', () => setTimeout(showThreshold));

let openedForPrint = [];
addEventListener('beforeprint', () => {
  openedForPrint = [...document.querySelectorAll('details:not([open])')];
  for (const section of openedForPrint) section.open = true;
});
addEventListener('afterprint', () => {
  for (const section of openedForPrint) section.open = false;
});
