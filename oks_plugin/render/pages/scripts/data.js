// Unpacks what cases.py wrote.

function unpack(key, value) {
  if (typeof value?.base64 !== 'string' || !String(value.type).endsWith('Array')) return value;
  const text = atob(value.base64);
  const bytes = new Uint8Array(text.length);
  for (let i = 0; i < text.length; i++) bytes[i] = text.charCodeAt(i);
  return new globalThis[value.type](bytes.buffer);
}

export const data = JSON.parse(document.getElementById('data').textContent, unpack);
export const { cases, images, poses, skeleton, annotations } = data;
export const keypointCount = skeleton.names.length;
export const NOT_JUDGED = -1;

/** The keypoints of a row of `annotations` or `poses`, as [x, y], or null where there is none. */
export function pointsOf(instances, row) {
  for (const { bounds, steps, absent } of instances.points) {
    if (row >= bounds.length / 4) {
      row -= bounds.length / 4;
      continue;
    }
    const [left, top, right, bottom] = bounds.subarray(4 * row, 4 * row + 4);
    return skeleton.names.map((_, k) => {
      const [x, y] = steps.subarray(2 * (row * keypointCount + k));
      if (x === absent) return null;
      return [left + (x / (absent - 1)) * (right - left), top + (y / (absent - 1)) * (bottom - top)];
    });
  }
  return [];
}

/** The index into `data.marks` of a case's keypoint, or `NOT_JUDGED`. */
export function markOf(id, keypoint) {
  const mark = cases.marks[id * keypointCount + keypoint];
  return mark < data.marks.length ? mark : NOT_JUDGED;
}

/** The keypoints of a case that are marked as anything but good. */
export function faultsOf(id) {
  const marks = skeleton.names.map((name, keypoint) => ({ keypoint, name, mark: markOf(id, keypoint) }));
  return marks.filter(({ mark }) => mark !== NOT_JUDGED && mark !== data.goodMark);
}

const bitAt = (bytes, place) => ((bytes[place >> 3] >> (7 - (place & 7))) & 1) === 1;

/** The name of the slice of visibility that a label is in. */
export function visibilityOf(annotation, keypoint) {
  return ['visible', 'occluded'].find((name) => bitAt(annotations[name], annotation * keypointCount + keypoint)) ?? 'not stated';
}

/** A pose's place by score among all that are ranked, in words. Null if it is not one of them. */
export function rankOf(pose) {
  if (pose < 0 || !bitAt(poses.isRanked, pose)) return null;
  const scores = poses.score.filter((_, row) => bitAt(poses.isRanked, row));
  const above = scores.filter((score) => score > poses.score[pose]).length;
  const tied = scores.filter((score) => score === poses.score[pose]).length;
  const [first, last, all] = [above + 1, above + tied, scores.length].map((count) => count.toLocaleString('en'));
  return tied > 1 ? `${first} to ${last} of ${all}, tied` : `${first} of ${all}`;
}

export const imageName = (id) => images.names[cases.image[id]] || images.ids[cases.image[id]];

/** The keypoints of a named group, or null. */
export const membersOf = (group) => (Object.hasOwn(skeleton.groups, group) ? skeleton.groups[group] : null);

export function neighboursOf(id) {
  const rows = [];
  annotations.image.forEach((image, row) => {
    if (image === cases.image[id] && row !== cases.annotation[id]) rows.push(row);
  });
  return rows;
}

export function photoOf(image) {
  const { embedded, folder, paths } = data.photos;
  return embedded[image] ?? (paths[image] ? { url: folder + paths[image] } : null);
}
