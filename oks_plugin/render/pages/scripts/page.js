// What every page does: sortable tables, links between sections, the threshold and printing.

function sortBy(heading) {
  const body = heading.closest('table').tBodies[0];
  const sign = heading.getAttribute('aria-sort') === 'descending' ? 1 : -1;
  const text = (row) => row.cells[heading.cellIndex].textContent;
  const number = (row) => parseFloat(text(row).replaceAll(',', ''));
  // Names keep the order that they came in, which is the skeleton's or a natural one.
  const byPlace = (a, b) => sign * (a.dataset.place - b.dataset.place);
  const byNumber = (a, b) => isNaN(number(a)) - isNaN(number(b)) || sign * (number(a) - number(b)) || 0;
  const rows = [...body.rows];
  rows.forEach((row, place) => (row.dataset.place ??= place));
  body.append(...rows.sort(heading.classList.contains('text') ? byPlace : byNumber));
  for (const other of heading.parentElement.cells) other.removeAttribute('aria-sort');
  heading.setAttribute('aria-sort', sign > 0 ? 'ascending' : 'descending');
}

for (const button of document.querySelectorAll('th button')) {
  button.addEventListener('click', () => sortBy(button.parentElement));
}

// The address holds the selection of cases, so a link to a section leaves it alone.
for (const link of document.querySelectorAll('[data-section]')) {
  link.addEventListener('click', (event) => {
    event.preventDefault();
    const section = document.querySelector(link.hash);
    section.open = true;
    section.tabIndex = -1;
    section.focus({ preventScroll: true });
    section.scrollIntoView();
  });
}

const threshold = document.getElementById('threshold');
function showThreshold() {
  for (const curve of document.querySelectorAll('[data-threshold]')) {
    curve.hidden = curve.dataset.threshold !== threshold.value;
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
