for (const select of document.querySelectorAll('select')) {
  const show = () => {
    for (const item of document.querySelectorAll(`[data-${select.id}]`)) {
      item.hidden = item.dataset[select.id] !== select.value;
    }
  };
  select.addEventListener('change', show);
  show();
}

for (const button of document.querySelectorAll('th button')) {
  button.addEventListener('click', () => {
    const heading = button.parentElement;
    const body = heading.closest('table').tBodies[0];
    const sign = heading.getAttribute('aria-sort') === 'descending' ? 1 : -1;
    const text = (row) => row.cells[heading.cellIndex].textContent;
    const number = (row) => parseFloat(text(row).replaceAll(',', ''));
    const byText = (a, b) => sign * text(a).localeCompare(text(b), undefined, { numeric: true });
    // Cells without a number go last, whichever the direction.
    const byNumber = (a, b) => isNaN(number(a)) - isNaN(number(b)) || sign * (number(a) - number(b)) || 0;
    body.append(...[...body.rows].sort(heading.classList.contains('text') ? byText : byNumber));
    for (const other of heading.parentElement.cells) other.removeAttribute('aria-sort');
    heading.setAttribute('aria-sort', sign > 0 ? 'ascending' : 'descending');
  });
}
