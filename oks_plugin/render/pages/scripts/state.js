// The address is the only state, so Back, Forward and a copied link all show what they should.

export function state() {
  return Object.fromEntries(new URLSearchParams(location.hash.slice(1)));
}

/** The present address with some values changed. An empty value is left out. */
export function addressWith(changes) {
  const entries = Object.entries({ ...state(), ...changes });
  return `#${new URLSearchParams(entries.filter(([, value]) => value !== '' && value !== undefined))}`;
}

export function change(changes, { replace = false } = {}) {
  history[replace ? 'replaceState' : 'pushState'](null, '', addressWith(changes));
  dispatchEvent(new Event('hashchange'));
}
