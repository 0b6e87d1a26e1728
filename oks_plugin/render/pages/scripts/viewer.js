// One case, enlarged.
import { cases, data, faultsOf, images, membersOf, poses, annotations, rankOf } from 'data';
import { byId, copy, html } from 'dom';
import { draw } from 'draw';
import { boxOf, extentOf, frameOf, keypointFrame, layersOf, photoFrame, zoomed } from 'frames';
import { change, isPlain, state } from 'state';

const [dialog, holder] = [byId('case'), byId('case-picture')];
const hiddenLayers = new Set();
let shown = {};

export function titleOf(id) {
  const [value, before] = [cases.value[id], cases.before[id]];
  // Rounding up could carry an OKS across the threshold that it missed.
  const scale = 10 ** data.valueDigits;
  const figureOf = (number) => (before >= 0 ? Math.floor(number * scale + 1e-4) / scale : number).toFixed(data.valueDigits);
  const from = before >= 0 ? `${figureOf(before)} to ` : '';
  const figure = Number.isFinite(value) ? `${data.valueName} ${from}${figureOf(value)}` : '';
  const isByScore = state().cause?.startsWith('score') || state().sort === 'score';
  const score = [cases.ownScore[id], isByScore ? poses.score[cases.pose[id]] : NaN].find(Number.isFinite);
  return [data.kinds[cases.kind[id]].label, figure, score !== undefined && `score ${score.toPrecision(3)}`].filter(Boolean).join(', ');
}

function identifiers(id) {
  const [image, pose, other, kind] = [cases.image[id], cases.pose[id], cases.other[id], data.kinds[cases.kind[id]]];
  const box = boxOf(id) ?? extentOf(layersOf(id)[1].filter(Boolean));
  const ids = {
    File: images.names[image],
    'Image id': images.ids[image],
    [kind.annotation ? `Pose of ${kind.annotation}` : 'Annotation id']: annotations.ids[cases.annotation[id]],
    [kind.annotation ? `Pose of ${kind.pose}` : 'Prediction']: poses.index[pose],
    'x, y, w, h': box.map(Math.round).join(', '),
  };
  const figures = {
    [`${kind.pose ?? 'Model'}'s score`]: poses.score[pose]?.toPrecision(3),
    'Rank by score': rankOf(pose),
    [`${kind.other}'s score`]: poses.score[other]?.toPrecision(3),
  };
  return Object.entries({ ...ids, ...figures })
    .filter(([, value]) => value || value === 0)
    .flatMap(([name, value]) => {
      const code = html('code', {}, String(value));
      const button = { type: 'button', name, 'aria-label': `Copy ${name}`, click: ({ target }) => copy(code, target) };
      return [html('dt', {}, name), html('dd', {}, code, Object.hasOwn(ids, name) && html('button', button, 'Copy'))];
    });
}

function hideLayers() {
  for (const part of holder.querySelectorAll('[data-layer]')) part.toggleAttribute('hidden', hiddenLayers.has(part.dataset.layer));
}

function layerSwitches(id) {
  const kind = data.kinds[cases.kind[id]];
  const names = {
    label: kind.annotation ?? 'Label',
    pose: kind.pose ?? 'Model',
    other: kind.other,
    neighbour: kind.annotation ? `Others of ${kind.annotation}` : 'Other labels',
    faults: 'Rings and names',
    box: 'Box',
  };
  return Object.entries(names).flatMap(([layer, name]) => {
    const toggle = () => (hiddenLayers.delete(layer) || hiddenLayers.add(layer), hideLayers());
    const input = html('input', { type: 'checkbox', name: layer, checked: hiddenLayers.has(layer) ? undefined : '', change: toggle });
    const key = !['faults', 'box'].includes(layer) && html('i', { class: `key ${layer}` });
    return holder.querySelector(`[data-layer=${layer}]`) ? [html('label', {}, input, ` ${name} `, key)] : [];
  });
}

function faultList({ id, faults }) {
  const [label, pose] = layersOf(id);
  return faults.map(({ keypoint, name, mark }) => {
    const [a, b] = [label[keypoint], pose[keypoint]];
    const gap = a && b ? `${Math.hypot(b[0] - a[0], b[1] - a[1]).toFixed(1)} px apart` : 'not predicted';
    const key = html('i', { class: 'key', style: `color: ${data.marks[mark].colour}` });
    const zoom = html('button', { type: 'button', title: 'Zoom to it', click: () => look(keypointFrame(id, keypoint)) }, html('b', {}, name));
    return html('li', {}, zoom, `: ${data.marks[mark].name} `, key, ` ${gap}`);
  });
}

function look(frame) {
  shown.frame = frame;
  holder.replaceChildren(draw(shown.id, frame, shown.faults, holder.clientWidth));
  hideLayers();
}

/** Shows a case with its neighbours in the selection `ids`, or closes if there is no such case. */
export function showCase(id, ids) {
  if (!(id in cases.kind)) return dialog.close();
  const [place, members, focused] = [ids.indexOf(id), membersOf(state().group), document.activeElement];
  const faults = faultsOf(id).filter(({ keypoint }) => !members || members.includes(keypoint));
  shown = { id, faults, ...(place >= 0 && { previous: ids[place - 1], next: ids[place + 1] }) };
  if (!dialog.open) dialog.showModal();
  look(frameOf(id, members));
  byId('case-place').textContent = place < 0 ? '' : `${(place + 1).toLocaleString('en')} of ${ids.length.toLocaleString('en')}`;
  byId('case-title').textContent = titleOf(id);
  byId('case-note').textContent = cases.notes[id] ?? '';
  byId('case-ids').replaceChildren(...identifiers(id));
  byId('layers').replaceChildren(byId('layers').firstElementChild, ...layerSwitches(id));
  byId('case-faults').replaceChildren(...faultList(shown));
  for (const way of ['previous', 'next']) byId(`${way}-case`).ariaDisabled = shown[way] === undefined;
  // The control that had the focus may just have been replaced.
  if (!focused.isConnected) ([...dialog.querySelectorAll('[name]')].find(({ name }) => name === focused.name) ?? byId('next-case')).focus({ preventScroll: true });
  byId('case-facts').scrollTop = 0;
}

const step = (way) => shown[way] !== undefined && change({ case: shown[way] }, { replace: true });
const close = () => dialog.dispatchEvent(new CustomEvent('leave', { detail: shown.id }));
byId('previous-case').addEventListener('click', () => step('previous'));
byId('next-case').addEventListener('click', () => step('next'));
byId('close-case').addEventListener('click', close);
dialog.addEventListener('cancel', close);
addEventListener('keydown', (event) => {
  // Many keyboards need Shift for a plus.
  if (!dialog.open || event.ctrlKey || event.metaKey || event.altKey) return;
  const zoom = { '+': 'in', '=': 'in', '-': 'out', '−': 'out' }[event.key];
  if (zoom) look(ZOOMS[zoom]());
  else if (isPlain(event)) step({ ArrowLeft: 'previous', ArrowRight: 'next' }[event.key]);
});

const ZOOMS = {
  in: () => zoomed(shown.frame, 1 / 2),
  out: () => zoomed(shown.frame, 2),
  object: () => frameOf(shown.id),
  photo: () => photoFrame(shown.id),
};
for (const button of byId('zoom').children) button.addEventListener('click', () => look(ZOOMS[button.name]()));
addEventListener('resize', () => dialog.open && look(shown.frame));
holder.addEventListener('wheel', (event) => {
  event.preventDefault();
  const { left, top, width } = holder.getBoundingClientRect();
  look(zoomed(shown.frame, event.deltaY > 0 ? 1.25 : 0.8, [(event.clientX - left) / width, (event.clientY - top) / width]));
});

let dragged = null;
holder.addEventListener('pointerdown', ({ pointerId, clientX, clientY }) => {
  holder.setPointerCapture(pointerId);
  dragged = { clientX, clientY, ...shown.frame };
});
holder.addEventListener('pointermove', ({ clientX, clientY }) => {
  if (!dragged) return;
  const { x, y, side } = dragged;
  const pixel = side / holder.clientWidth;
  shown.frame = { x: x + (dragged.clientX - clientX) * pixel, y: y + (dragged.clientY - clientY) * pixel, side };
  holder.firstChild.setAttribute('viewBox', [shown.frame.x, shown.frame.y, side, side].join(' '));
});
holder.addEventListener('lostpointercapture', () => ((dragged = null), look(shown.frame)));
