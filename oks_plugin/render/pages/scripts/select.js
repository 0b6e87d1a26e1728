// Which cases a state selects, and in what order.
import { cases, data, imageName, images, keypointCount, markOf, membersOf, NOT_JUDGED, poses, annotations, visibilityOf } from 'data';

const byName = new Intl.Collator(undefined, { numeric: true }).compare;
const scoreOf = (id) => poses.score[cases.pose[id]] ?? -Infinity;

export const ORDERS = {
  '': { label: 'worst first', by: (weights) => (a, b) => weights[b] - weights[a] },
  mildest: { label: 'mildest first', by: (weights) => (a, b) => weights[a] - weights[b] },
  score: { label: 'highest model score', by: () => (a, b) => scoreOf(b) - scoreOf(a) || 0 },
  name: { label: 'file name', by: () => (a, b) => byName(imageName(a), imageName(b)) },
};

/** A test of each keypoint that the state asks about, or null if it asks about none. */
export function keypointTest({ cause, keypoint, group, by, slice }) {
  const mark = data.filters.find(({ key }) => key === cause)?.mark;
  const members = membersOf(group) && new Set(membersOf(group));
  const isByVisibility = by === 'visibility' && !Object.hasOwn(data.slices, by);
  if (mark === undefined && !keypoint && !members && !isByVisibility) return null;
  return (id, k) =>
    (mark === undefined ? markOf(id, k) !== NOT_JUDGED : markOf(id, k) === mark) &&
    (!keypoint || k === Number(keypoint)) &&
    (!members || members.has(k)) &&
    (!isByVisibility || visibilityOf(cases.annotation[id], k) === slice);
}

function caseTest({ cause, by, slice, image, q }) {
  const filter = data.filters.find(({ key }) => key === cause) ?? {};
  const listed = filter.order && new Set(filter.order);
  const slices = Object.hasOwn(data.slices, by) ? data.slices[by] : null;
  const code = slices?.names.indexOf(slice);
  const query = q?.trim().toLowerCase();
  const inImage = query && images.ids.map((id, i) => id.toLowerCase() === query || images.names[i].toLowerCase().includes(query));
  // A slice's own row counts each instance once, so there its duplicates are left out.
  const isExtra = (id) => !cause && data.kinds[cases.kind[id]].isExtra;
  return (id) =>
    (!filter.kinds || filter.kinds.includes(cases.kind[id])) &&
    (!listed || listed.has(id)) &&
    (!image || images.ids[cases.image[id]] === image) &&
    (!slices || (slices.codes[cases.annotation[id]] === code && !isExtra(id))) &&
    (!query || inImage[cases.image[id]] || annotations.ids[cases.annotation[id]]?.toLowerCase() === query);
}

/** The selected cases in order, and how many of their keypoints were asked about. */
export function select(state) {
  const [hasCase, hasKeypoint] = [caseTest(state), keypointTest(state)];
  const weights = Float32Array.from(cases.weight);
  data.filters.find(({ key }) => key === state.cause)?.order?.forEach((id, place) => (weights[id] = -place));
  const ids = [];
  let keypoints = 0;
  for (let id = 0; id < (hasKeypoint ? cases.marks.length / keypointCount : weights.length); id++) {
    if (!hasCase(id)) continue;
    if (hasKeypoint) {
      let [found, severity, judged] = [0, 0, 0];
      for (let k = 0; k < keypointCount; k++) {
        judged += markOf(id, k) !== NOT_JUDGED;
        if (!hasKeypoint(id, k)) continue;
        found += 1;
        severity += cases.severity[id * keypointCount + k];
      }
      if (!found) continue;
      keypoints += found;
      if (data.ordersBySeverity) weights[id] = ((data.worth[cases.annotation[id]] ?? 1) * severity) / (state.keypoint ? 1 : judged);
    }
    ids.push(id);
  }
  const order = Object.hasOwn(ORDERS, state.sort) ? ORDERS[state.sort] : ORDERS[''];
  return { ids: ids.sort(order.by(weights)), keypoints };
}
