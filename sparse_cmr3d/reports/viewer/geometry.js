// Vectors, and boxes as [cx, cy, cz, dx, dy, dz, yaw]: metres, z up.

export const dot = (a, b) => a.reduce((sum, value, axis) => sum + value * b[axis], 0);
export const add = (a, b, times = 1) => a.map((value, axis) => value + times * b[axis]);
export const clamp = (value, low, high) => Math.min(Math.max(value, low), high);
export const centre = (box) => box.slice(0, 3);
export const bottom = (box) => box[2] - box[5] / 2;
export const volume = (box) => box[3] * box[4] * box[5];

export function rotate([x, y, z], yaw) {
  const cos = Math.cos(yaw), sin = Math.sin(yaw);
  return [x * cos - y * sin, x * sin + y * cos, z];
}

/** Where a spot, given in half extents along the box's own axes, lies in the scene. */
export function place(box, spot) {
  return add(centre(box), rotate(spot.map((half, axis) => (half * box[3 + axis]) / 2), box[6]));
}

// The bottom ring, then the top ring. Each face goes round its corners; the front, +x, is first.
const RING = [[-1, -1], [1, -1], [1, 1], [-1, 1]];
export const FACES = [[1, 2, 6, 5], [2, 3, 7, 6], [3, 0, 4, 7], [0, 1, 5, 4], [4, 5, 6, 7], [0, 1, 2, 3]];
export const EDGES = RING.flatMap((_, i) => [[i, (i + 1) % 4], [i + 4, ((i + 1) % 4) + 4], [i, i + 4]]);
export const corners = (box) => [-1, 1].flatMap((z) => RING.map(([x, y]) => place(box, [x, y, z])));

const toOwn = (box, point) => rotate(add(point, box, -1), -box[6]);

export function contains(box, point, margin = 0) {
  return toOwn(box, point).every((value, axis) => Math.abs(value) <= box[3 + axis] / 2 + margin);
}

/** Whether the line through a point passes through the box, grown by a margin. */
export function crosses(box, point, direction, margin) {
  const origin = toOwn(box, point), step = rotate(direction, -box[6]);
  let enter = -Infinity, leave = Infinity;
  for (const axis of [0, 1, 2]) {
    const half = box[3 + axis] / 2 + margin;
    const ends = [-half, half].map((side) => (side - origin[axis]) / step[axis]);
    enter = Math.max(enter, Math.min(...ends));
    leave = Math.min(leave, Math.max(...ends));
  }
  return enter <= leave;
}
