// Draws one case over its photo.
import { cases, data, neighboursOf, photoOf, pointsOf, skeleton, annotations } from 'data';
import { byId, svg } from 'dom';
import { boxOf, layersOf } from 'frames';
import { placeNames } from 'names';

// On the screen, in pixels.
const [LETTER, RING] = [13, 9];
const isDense = skeleton.names.length > 40;

const outlined = (d, kind = '') => (d ? [svg('path', { d, class: `halo ${kind}` }), svg('path', { d, class: kind })] : []);
const circle = ([x, y], r) => `M${x - r} ${y}a${r} ${r} 0 1 0 ${2 * r} 0a${r} ${r} 0 1 0 ${-2 * r} 0`;
const square = ([x, y], r) => `M${x - r} ${y - r}h${2 * r}v${2 * r}h${-2 * r}z`;

/** With a `letter` size, the ends of the limbs say L and R. */
function figure(points, layer, radius, letter = 0) {
  const { limbs, sides, right } = skeleton;
  const lines = (isRight) =>
    limbs
      .filter(([a, b]) => points[a] && points[b] && (Math.sign(sides[a] + sides[b]) === right) === isRight)
      .map(([a, b]) => `M${points[a]}L${points[b]}`)
      .join('');
  const joints = points.map((point, k) => (point ? (sides[k] === right ? square : circle)(point, radius) : ''));
  const dots = svg('path', { d: joints.join(''), class: 'joint' });
  const isEnd = (k) => points[k] && sides[k] && limbs.filter((limb) => limb.includes(k) && limb.every((end) => points[end])).length === 1;
  const letters = (letter && !isDense ? [...points.keys()].filter(isEnd) : []).map((k) => {
    const place = { x: points[k][0], y: points[k][1] + (layer === 'label' ? 1.4 : -0.7) * letter };
    return svg('text', { ...place, 'font-size': letter, 'text-anchor': 'middle' }, sides[k] === right ? 'R' : 'L');
  });
  return svg('g', { class: layer, 'data-layer': layer }, outlined(lines(false)), outlined(lines(true), 'right'), dots, letters);
}

/** A ring on each faulty keypoint, a line to where it belongs, and with a `pixel` size its name. */
function rings(faults, label, pose, frame, pixel) {
  // In an audit it is the label that is in doubt.
  const placeOf = ({ keypoint, mark }) => (data.marks[mark].name !== 'suspect' && pose[keypoint]) || label[keypoint];
  const placed = faults.map((fault) => ({ ...fault, at: placeOf(fault) })).filter(({ at }) => at);
  const radius = pixel ? RING * pixel * (isDense ? 0.6 : 1) : (frame.side / 48) * (faults.length > 4 ? 0.8 : 1.8);
  const names = pixel ? placeNames(placed, frame, LETTER * pixel, radius + pixel) : [];
  const parts = placed.map(({ keypoint, name, mark, at }, i) => {
    const leader = pose[keypoint] && label[keypoint] ? `M${pose[keypoint]}L${label[keypoint]}` : '';
    const text = names[i] && svg('text', { x: names[i].x, y: names[i].y, 'font-size': LETTER * pixel, class: 'name' }, name);
    return svg('g', { color: data.marks[mark].colour }, outlined(leader, 'thin'), outlined(circle(at, radius), 'ring'), text);
  });
  return svg('g', { 'data-layer': 'faults' }, parts);
}

/** `faults` are ringed. A picture whose `width` in pixels is given has names and neighbours too. */
export function draw(id, frame, faults, width = 0) {
  const [box, [label, pose, other], isLarge] = [boxOf(id), layersOf(id), width > 0];
  const pixel = isLarge ? frame.side / width : 0;
  const radius = (isLarge ? 3.5 * pixel : frame.side / 80) / (isDense ? 2 : 1);

  const photo = photoOf(cases.image[id]);
  const tellOfMissingPhoto = () => (byId('no-photos').hidden = false);
  if (!photo) tellOfMissingPhoto();
  const error = ({ target }) => (target.remove(), tellOfMissingPhoto());
  return svg(
    'svg',
    { class: isDense ? 'picture dense' : 'picture', viewBox: [frame.x, frame.y, frame.side, frame.side].join(' '), 'aria-hidden': true },
    photo && svg('image', { href: photo.url, width: photo.width, height: photo.height, preserveAspectRatio: 'none', error }),
    isLarge ? neighboursOf(id).map((each) => figure(pointsOf(annotations, each), 'neighbour', radius * 0.7)) : [],
    isLarge && box && svg('g', { class: 'label', 'data-layer': 'box' }, outlined(`M${box[0]} ${box[1]}h${box[2]}v${box[3]}h${-box[2]}z`, 'thin')),
    other.length > 0 && figure(other, 'other', radius),
    label.length > 0 && figure(label, 'label', radius, LETTER * pixel),
    pose.length > 0 && figure(pose, 'pose', radius, LETTER * pixel),
    faults.length > 0 && rings(faults, label, pose, frame, pixel),
  );
}
