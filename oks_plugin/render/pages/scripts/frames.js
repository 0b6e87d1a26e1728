// The square of a photo that a picture shows: its corner, and its side.
import { cases, images, photoOf, pointsOf, poses, annotations } from 'data';

const MARGIN = 1.25;
const [SMALLEST, SMALLEST_OF_A_PART] = [48, 20];

export const boxOf = (id) => (cases.annotation[id] >= 0 ? [...annotations.box.subarray(4 * cases.annotation[id]).subarray(0, 4)] : (cases.boxes[id] ?? null));

/** The points of a case's label, its pose and its other pose. */
export function layersOf(id) {
  const points = (instances, row) => (row >= 0 ? pointsOf(instances, row) : []);
  return [points(annotations, cases.annotation[id]), points(poses, cases.pose[id]), points(poses, cases.other[id])];
}

export function extentOf(points) {
  const [xs, ys] = [0, 1].map((axis) => (points.length ? points.map((point) => point[axis]) : [0]));
  const [left, top] = [Math.min(...xs), Math.min(...ys)];
  return [left, top, Math.max(...xs) - left, Math.max(...ys) - top];
}

function around(points, smallest, margin = MARGIN) {
  const [left, top, width, height] = extentOf(points);
  const side = Math.max(margin * width, margin * height, smallest);
  return { x: left + (width - side) / 2, y: top + (height - side) / 2, side };
}

/** Around a box and some points. A far point may widen it only so much. */
function aroundBox([x, y, width, height], points, smallest, margin) {
  const reach = 1.5 * Math.max(width, height, smallest);
  const near = points.filter(([u, v]) => Math.hypot(u - x - width / 2, v - y - height / 2) < reach);
  return around([[x, y], [x + width, y + height], ...near], smallest, margin);
}

/** Around the object; or if some of the keypoints in `members` are labelled, around those. */
export function frameOf(id, members = null) {
  const layers = layersOf(id);
  const chosen = (points) => points.filter((point, k) => point && members?.includes(k));
  const labelled = chosen(layers[0]);
  if (labelled.length > 2) return aroundBox(extentOf(labelled), layers.flatMap(chosen), SMALLEST_OF_A_PART, 1.5);
  const [box, all] = [boxOf(id), layers.flat().filter(Boolean)];
  return box ? aroundBox(box, all, SMALLEST) : around(all, SMALLEST);
}

export function keypointFrame(id, keypoint) {
  const points = layersOf(id).map((layer) => layer[keypoint]).filter(Boolean);
  return around(points, frameOf(id).side / 8, 2.5);
}

/** A photo of unknown size reaches at least to the object. */
export function photoFrame(id) {
  const [image, { x, y, side }] = [cases.image[id], frameOf(id)];
  const photo = photoOf(image);
  const [width, height] = photo?.width ? [photo.width, photo.height] : images.sizes.subarray(2 * image);
  return around([[0, 0], width ? [width, height] : [x + side, y + side]], SMALLEST, 1);
}

/** With its side times `factor`, and the point at these shares of it staying where it is. */
export function zoomed({ x, y, side }, factor, [across, down] = [0.5, 0.5]) {
  const next = Math.min(Math.max(side * factor, 8), 30000);
  return { x: x + (side - next) * across, y: y + (side - next) * down, side: next };
}
