// One case, enlarged.
import { cases, data, faultsOf, images, pointsOf, poses, annotations } from 'data';
import { byId, html } from 'dom';
import { draw } from 'draw';
import { change } from 'state';

const dialog = byId('case');
const hiddenLayers = new Set();
let around = {};

export function titleOf(id) {
  const [value, before] = [cases.value[id], cases.before[id]];
  const digits = data.valueDigits;
  const from = before >= 0 ? `${before.toFixed(digits)} to ` : '';
  const figure = Number.isFinite(value) ? `${data.valueName} ${from}${value.toFixed(digits)}` : '';
  return [data.kinds[cases.kind[id]].label, figure].filter(Boolean).join(', ');
}

function identifiers(id) {
  const [image, pose] = [cases.image[id], cases.pose[id]];
  const ids = {
    File: images.names[image],
    'Image id': images.ids[image],
    'Annotation id': annotations.ids[cases.annotation[id]],
    Prediction: poses.index[pose],
  };
  return Object.entries({ ...ids, 'Its score': poses.score[pose]?.toPrecision(3) })
    .filter(([, value]) => value || value === 0)
    .flatMap(([name, value]) => {
      const code = html('code', {}, String(value));
      const click = () => {
        getSelection().selectAllChildren(code);
        navigator.clipboard?.writeText(code.textContent).catch(() => {}); // It stays selected.
      };
      const copy = Object.hasOwn(ids, name) && html('button', { type: 'button', 'aria-label': `Copy ${name}`, click }, 'Copy');
      return [html('dt', {}, name), html('dd', {}, code, copy)];
    });
}

function layerSwitches(id, picture) {
  const kind = data.kinds[cases.kind[id]];
  const names = { label: 'Label', pose: kind.pose ?? 'Model', other: kind.other, neighbour: 'Other labels', faults: 'Faulty keypoints', box: 'Box' };
  return Object.entries(names).flatMap(([layer, name]) => {
    const parts = picture.querySelectorAll(`[data-layer=${layer}]`);
    const show = () => parts.forEach((part) => part.toggleAttribute('hidden', hiddenLayers.has(layer)));
    const toggle = () => (hiddenLayers.delete(layer) || hiddenLayers.add(layer), show());
    show();
    const input = html('input', { type: 'checkbox', name: layer, checked: hiddenLayers.has(layer) ? undefined : '', change: toggle });
    const key = !['faults', 'box'].includes(layer) && html('i', { class: `key ${layer}` });
    return parts.length ? [html('label', {}, input, ` ${name} `, key)] : [];
  });
}

function faultList(id) {
  return faultsOf(id).map(({ keypoint, name, mark }) => {
    const label = pointsOf(annotations, cases.annotation[id])[keypoint];
    const pose = cases.pose[id] >= 0 && pointsOf(poses, cases.pose[id])[keypoint];
    const gap = pose ? `${Math.hypot(pose[0] - label[0], pose[1] - label[1]).toFixed(1)} px apart` : 'not predicted';
    const key = html('i', { class: 'key', style: `color: ${data.marks[mark].colour}` });
    return html('li', {}, html('b', {}, name), `: ${data.marks[mark].name} `, key, ` ${gap}`);
  });
}

/** Shows a case with its neighbours in the selection `ids`, or closes if there is no such case. */
export function showCase(id, ids) {
  if (!(id in cases.kind)) return dialog.close();
  const place = ids.indexOf(id);
  around = place < 0 ? {} : { previous: ids[place - 1], next: ids[place + 1] };
  const picture = draw(id, { isLarge: true });
  byId('case-picture').replaceChildren(picture);
  byId('case-title').textContent = titleOf(id);
  byId('case-ids').replaceChildren(...identifiers(id));
  byId('layers').replaceChildren(byId('layers').firstElementChild, ...layerSwitches(id, picture));
  byId('case-faults').replaceChildren(...faultList(id));
  for (const way of ['previous', 'next']) byId(`${way}-case`).ariaDisabled = around[way] === undefined;
  if (!dialog.open) dialog.showModal();
}

const go = (way) => around[way] !== undefined && change({ case: around[way] }, { replace: true });
const close = () => change({ case: '' });
byId('previous-case').addEventListener('click', () => go('previous'));
byId('next-case').addEventListener('click', () => go('next'));
byId('close-case').addEventListener('click', close);
dialog.addEventListener('cancel', close);
dialog.addEventListener('keydown', ({ key }) => go({ ArrowLeft: 'previous', ArrowRight: 'next' }[key]));
