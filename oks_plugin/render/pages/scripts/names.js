// Places the names of ringed keypoints, so that none can be taken for another ring's.

const LETTER_WIDTH = 0.62;
// Where a name may stand: its middle's offset from the ring, in halves of its own size.
const SIDES = [[0, -1], [0, 1], [1, 0], [-1, 0], [1, -1], [-1, -1], [1, 1], [-1, 1]];

const toMiddle = ({ x, y }, [u, v]) => Math.hypot(u - x, v - y);
const toEdge = ({ x, y, w, h }, [u, v]) => Math.hypot(Math.max(Math.abs(u - x) - w / 2, 0), Math.max(Math.abs(v - y) - h / 2, 0));
const overlap = (a, b) => Math.abs(a.x - b.x) < (a.w + b.w) / 2 && Math.abs(a.y - b.y) < (a.h + b.h) / 2;

/** The middle of each ring's name, or null where there is no room. Zooming in makes room. */
export function placeNames(rings, { x, y, side }, size, gap) {
  const taken = [];
  return rings.map(({ at, name }) => {
    const [w, h] = [LETTER_WIDTH * size * name.length, 1.2 * size];
    const others = rings.map((ring) => ring.at).filter((other) => other !== at);
    const isClear = (box) =>
      [toMiddle, toEdge].every((distance) => others.every((other) => distance(box, other) > distance(box, at) + size / 3)) &&
      !taken.some((other) => overlap(box, other)) &&
      Math.abs(box.x - x - side / 2) < (side - w) / 2 &&
      Math.abs(box.y - y - side / 2) < (side - h) / 2;
    const box = SIDES.map(([u, v]) => ({ x: at[0] + u * (w / 2 + gap), y: at[1] + v * (h / 2 + gap), w, h })).find(isClear);
    if (box) taken.push(box);
    return box ?? null;
  });
}
