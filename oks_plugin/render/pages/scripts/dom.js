// Elements are built and never parsed, so text from users' files stays text.

function build(node, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) {
    if (typeof value === 'function') node.addEventListener(name, value);
    else if (value !== undefined) node.setAttribute(name, value);
  }
  node.append(...children.flat().filter((child) => child || child === 0));
  return node;
}

export const html = (tag, attributes = {}, ...children) => build(document.createElement(tag), attributes, children);
export const svg = (tag, attributes = {}, ...children) =>
  build(document.createElementNS('http://www.w3.org/2000/svg', tag), attributes, children);

/** Copies the text of a node, and has the button say whether that worked. The text stays selected. */
export async function copy(node, button) {
  getSelection().selectAllChildren(node);
  // A page on plain http has no clipboard, but may still copy its selection.
  const bySelection = () => document.execCommand('copy');
  const isCopied = await (navigator.clipboard?.writeText(node.textContent).then(() => true, bySelection) ?? bySelection());
  button.dataset.label ??= button.textContent;
  button.textContent = isCopied ? 'Copied' : 'Press Ctrl+C';
  if (isCopied) setTimeout(() => (button.textContent = button.dataset.label), 2000);
}

export const byId = (id) => document.getElementById(id);
export const countOf = (count, noun) => `${count.toLocaleString('en')} ${noun}${count === 1 ? '' : 's'}`;
