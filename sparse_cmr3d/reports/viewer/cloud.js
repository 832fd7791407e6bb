// The points of one storey: which of them are in a box, and which would hide the room.

import { corners, dot, volume } from "geometry";
import { Grid, SIDES } from "grid";

export const BOXED = 16; // a point's flags: this, and a bit for each side from which it is a near wall
const KNEE = 0.3; // metres: walls are cut down to this height
const HIGHEST_CUT = 2.2;
const SAMPLE = 20_000; // points come in a random order, so the first ones stand for all

function bytes(base64) {
  const text = atob(base64), array = new Uint8Array(text.length);
  for (let at = 0; at < text.length; at++) array[at] = text.charCodeAt(at);
  return array;
}

/** The index of the storey that a height belongs to. A floor's own points scatter around it. */
export const storeyAt = (floors, z) => Math.max(0, floors.findLastIndex((floor) => z >= floor - 0.15));

/** A function from a storey's index to its cloud, which is made when first asked for. */
export function clouds({ points, colors, low, step, floors }) {
  const cells = new Uint16Array(bytes(points).buffer), rgb = colors && bytes(colors), made = [];
  const storeys = Uint8Array.from({ length: 0x10000 }, (_, cell) => storeyAt(floors, low[2] + step[2] * cell));
  function make(storey) {
    const positions = new Float32Array(cells.length), own = new Uint8Array(cells.length);
    let end = 0;
    for (let at = 0; at < cells.length; at += 3) {
      if (storeys[cells[at + 2]] !== storey) continue;
      for (let axis = 0; axis < 3; axis++, end++) {
        positions[end] = low[axis] + step[axis] * cells[at + axis];
        if (rgb) own[end] = rgb[at + axis];
      }
    }
    return new Cloud(positions.slice(0, end), rgb && own.slice(0, end), floors[storey]);
  }
  return (storey) => (made[storey] ??= make(storey));
}

class Cloud {
  constructor(positions, colors, floor) {
    Object.assign(this, { positions, colors, floor, count: positions.length / 3 });
    const sample = Math.min(this.count, SAMPLE);
    const sorted = [0, 1, 2].map((axis) => Float32Array.from({ length: sample }, (_, i) => positions[3 * i + axis]).sort());
    const quantile = (share) => sorted.map((values) => values[Math.floor(share * (sample - 1))] ?? 0);
    [this.low, this.high] = [quantile(0.003), quantile(0.997)];
    this.height = Math.max(this.high[2] - floor, 0);
    this.cut = this.height > 1.9 ? Math.min(this.height - 0.25, HIGHEST_CUT) : HIGHEST_CUT; // under the ceiling
    this.grid = new Grid(positions, floor);
    this.spacing = Math.sqrt(this.grid.area() / Math.max(this.count, 1));
    this.walls = this.grid.nearWalls(this.cut);
    for (let i = 0; i < this.count; i++) if (positions[3 * i + 2] < floor + KNEE) this.walls[i] = 0;
    this.marks = new Uint8Array(4 * this.count); // the colour of a point's box, and its flags
  }

  /** Some points that outline what is shown. */
  outline() {
    const points = [];
    for (let i = 0; i < Math.min(this.count, 3000); i++) {
      const point = [...this.positions.subarray(3 * i, 3 * i + 3)];
      const usual = point.every((value, axis) => value >= this.low[axis] && value <= this.high[axis]);
      if (usual && point[2] <= this.floor + this.cut) points.push(point);
    }
    return points;
  }

  /** Give each point the colour of the smallest of the {box, color} around it. */
  mark(boxes) {
    const { positions, marks } = this;
    for (let i = 0; i < this.count; i++) marks[4 * i + 3] = this.walls[i];
    for (const { box, color } of boxes.toSorted((a, b) => volume(b.box) - volume(a.box))) {
      const cos = Math.cos(box[6]), sin = Math.sin(box[6]);
      const tall = box[2] + box[5] / 2 > this.floor + 1.4; // so it hides the room like a wall
      this.grid.visit(corners(box), (i) => {
        const x = positions[3 * i] - box[0], y = positions[3 * i + 1] - box[1], z = positions[3 * i + 2] - box[2];
        const beyond = Math.max(
          Math.abs(x * cos + y * sin) - box[3] / 2,
          Math.abs(y * cos - x * sin) - box[4] / 2,
          Math.abs(z) - box[5] / 2,
        );
        if (beyond > 0.01) return;
        marks.set(color, 4 * i);
        marks[4 * i + 3] = BOXED | (tall ? this.walls[i] : 0);
      });
    }
  }

  /** The point that is drawn at a pixel or close to it, or null. `hiding` is as `Renderer` takes it. */
  pick(camera, pixel, hiding) {
    const { positions, marks } = this, [right, up, eye] = camera.axes, origin = camera.unproject(pixel);
    const drawn = Math.max(this.spacing, 2 / camera.scale), reach = drawn + 12 / camera.scale;
    let best = null, lowest = Infinity;
    for (let i = 0; i < this.count; i++) {
      const x = positions[3 * i] - origin[0], y = positions[3 * i + 1] - origin[1], z = positions[3 * i + 2] - origin[2];
      const across = x * right[0] + y * right[1], along = x * up[0] + y * up[1] + z * up[2];
      if (Math.abs(across) > reach || Math.abs(along) > reach) continue;
      const flags = marks[4 * i + 3], distance = Math.hypot(across, along);
      if (flags & hiding.sides || (!(flags & BOXED) && positions[3 * i + 2] > hiding.above)) continue;
      // The foremost of the points under the pointer; failing those, the closest beside it.
      const cost = distance <= drawn ? -dot([x, y, z], eye) : 1e6 + distance;
      if (cost < lowest) [best, lowest] = [i, cost];
    }
    return best === null ? null : [...positions.subarray(3 * best, 3 * best + 3)];
  }
}

/** A bit for each of the sides that the eye is on. */
export function sidesOf(eye) {
  return SIDES.reduce((bits, side, bit) => bits | ((dot(side, eye) > 0.1) << bit), 0);
}
