// The address is the only state, so Back, Forward and a copied link all show what they should.

export function state() {
  return Object.fromEntries(new URLSearchParams(location.hash.slice(1)));
}

/** The present address with some values changed. An empty value is left out. */
export function addressWith(changes) {
  const entries = Object.entries({ ...state(), section: '', ...changes });
  return `#${new URLSearchParams(entries.filter(([, value]) => value !== '' && value !== undefined))}`;
}

/** `mark` is kept with a new entry of the history. */
export function change(changes, { replace = false, mark = null } = {}) {
  if (replace) history.replaceState(history.state, '', addressWith(changes));
  else history.pushState(mark, '', addressWith(changes));
  dispatchEvent(new Event('hashchange'));
}

/** Whether a click asks for no more than to follow its link in this tab. */
export const isPlain = (event) => !(event.altKey || event.ctrlKey || event.metaKey || event.shiftKey);
