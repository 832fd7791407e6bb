// Changes to a box. Each returns a new one.

import { add, centre, rotate } from "geometry";

const THINNEST = 0.01;

export const moved = (box, step) => [...add(centre(box), step), ...box.slice(3)];
export const turned = (box, angle) => box.with(6, box[6] + angle);

/** The same volume, with the next side as its front. */
export const refronted = (box) => [...centre(box), box[4], box[3], box[5], box[6] + Math.PI / 2];

/** With a new size along one of its own axes. The face on `side`, 1 or -1, moves; with 0, both do. */
export function resized(box, axis, size, side) {
  const growth = Math.max(size, THINNEST) - box[3 + axis];
  const shift = rotate([0, 0, 0].with(axis, (side * growth) / 2), box[6]);
  return moved(box, shift).with(3 + axis, box[3 + axis] + growth);
}
