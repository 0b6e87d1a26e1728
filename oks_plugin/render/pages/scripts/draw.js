// Draws one case over its photo.
import { cases, data, faultsOf, neighboursOf, photoOf, pointsOf, poses, skeleton, annotations } from 'data';
import { byId, svg } from 'dom';

const MARGIN = 1.25;
const SMALLEST_CROP = 48;
const isDense = skeleton.names.length > 40;

/** A square around the box and the poses. A far keypoint may widen it only so much. */
function frameOf(box, points) {
  const corners = box ? [[box[0], box[1]], [box[0] + box[2], box[1] + box[3]]] : [];
  const reach = box && Math.max(box[2], box[3], SMALLEST_CROP);
  const isNear = ([x, y]) => !box || Math.hypot(x - box[0] - box[2] / 2, y - box[1] - box[3] / 2) < 1.5 * reach;
  const shown = [...corners, ...points.filter((point) => point && isNear(point))];
  const [xs, ys] = [0, 1].map((axis) => (shown.length ? shown.map((point) => point[axis]) : [0]));
  const [left, right, top, bottom] = [Math.min(...xs), Math.max(...xs), Math.min(...ys), Math.max(...ys)];
  const side = Math.max(MARGIN * (right - left), MARGIN * (bottom - top), SMALLEST_CROP);
  return { x: (left + right - side) / 2, y: (top + bottom - side) / 2, side };
}

const outlined = (d, kind = '') => (d ? [svg('path', { d, class: `halo ${kind}` }), svg('path', { d, class: kind })] : []);
const circle = ([x, y], r) => `M${x - r} ${y}a${r} ${r} 0 1 0 ${2 * r} 0a${r} ${r} 0 1 0 ${-2 * r} 0`;
const square = ([x, y], r) => `M${x - r} ${y - r}h${2 * r}v${2 * r}h${-2 * r}z`;

function figure(points, layer, radius, isLettered = false) {
  const { limbs, sides, right } = skeleton;
  const lines = (isRight) =>
    limbs
      .filter(([a, b]) => points[a] && points[b] && (Math.sign(sides[a] + sides[b]) === right) === isRight)
      .map(([a, b]) => `M${points[a]}L${points[b]}`)
      .join('');
  const joints = points.map((point, k) => (point ? (sides[k] === right ? square : circle)(point, radius) : ''));
  const dots = svg('path', { d: joints.join(''), class: 'joint' });
  const isEnd = (k) => points[k] && sides[k] && limbs.filter((limb) => limb.includes(k) && limb.every((end) => points[end])).length === 1;
  const letters = (isLettered && !isDense ? [...points.keys()].filter(isEnd) : []).map((k) => {
    const place = { x: points[k][0], y: points[k][1] + (layer === 'label' ? 5 : -2.5) * radius };
    return svg('text', { ...place, 'font-size': 3.6 * radius, 'text-anchor': 'middle' }, sides[k] === right ? 'R' : 'L');
  });
  return svg('g', { class: layer, 'data-layer': layer }, outlined(lines(false)), outlined(lines(true), 'right'), dots, letters);
}

/** A ring on each faulty keypoint, a line to where it belongs, and in large its name. */
function faults(list, label, pose, frame, isLarge) {
  const size = frame.side / 48;
  const taken = [];
  const rings = list.map(({ keypoint, name, mark }) => {
    // In an audit it is the label that is in doubt.
    const at = (data.marks[mark].name !== 'suspect' && pose[keypoint]) || label[keypoint];
    const leader = pose[keypoint] && label[keypoint] ? `M${pose[keypoint]}L${label[keypoint]}` : '';
    const isLeftHalf = at[0] < frame.x + frame.side / 2;
    let y = at[1];
    while (taken.some(([u, v]) => Math.abs(u - at[0]) < 8 * size && Math.abs(v - y) < size)) y += size / 2;
    taken.push([at[0], y]);
    const isInward = Math.abs(at[0] - frame.x - frame.side / 2) > frame.side / 2 - 9 * size;
    const toRight = isLeftHalf === isInward;
    const text = { x: at[0] + (toRight ? size : -size), y, 'font-size': size, 'text-anchor': toRight ? 'start' : 'end', color: '#fff' };
    const ring = outlined(circle(at, (isLarge || list.length > 4 ? 0.8 : 1.8) * size));
    return svg('g', { color: data.marks[mark].colour }, outlined(leader, 'thin'), ring, isLarge && list.length <= 20 && svg('text', text, name));
  });
  return svg('g', { 'data-layer': 'faults' }, rings);
}

/** `isAsked` picks the faults to ring in a small picture. A large one has all, and the neighbours. */
export function draw(id, { isLarge = false, isAsked = null } = {}) {
  const row = cases.annotation[id];
  const box = row >= 0 && [...annotations.box.subarray(4 * row, 4 * row + 4)];
  const label = row >= 0 ? pointsOf(annotations, row) : [];
  const [pose, other] = [cases.pose[id], cases.other[id]].map((each) => (each >= 0 ? pointsOf(poses, each) : []));
  const frame = frameOf(box, [...label, ...pose, ...other]);
  const radius = frame.side / (isLarge ? 170 : 80) / (isDense ? 2 : 1);
  const ringed = faultsOf(id).filter(({ keypoint }) => isLarge || !isAsked || isAsked(id, keypoint));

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
    label.length > 0 && figure(label, 'label', radius, isLarge),
    pose.length > 0 && figure(pose, 'pose', radius, isLarge),
    ringed.length > 0 && faults(ringed, label, pose, frame, isLarge),
  );
}
