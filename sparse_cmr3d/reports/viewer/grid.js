// A storey's points, sorted into the columns of a grid on its floor.

export const SIDES = [[1, 0], [-1, 0], [0, 1], [0, -1]];
const LAYER = 0.1; // metres. A column has a bit for each layer that holds points
const REACH = 12; // columns

/** The bits of the layers between two heights. */
const layers = (low, high) => 2 ** Math.floor(high / LAYER) - 2 ** Math.floor(low / LAYER);

export class Grid {
  constructor(positions, floor) {
    const count = positions.length / 3;
    const low = [positions[0] ?? 0, positions[1] ?? 0], high = [...low];
    for (let at = 0; at < positions.length; at += 3) {
      for (let axis = 0; axis < 2; axis++) {
        low[axis] = Math.min(low[axis], positions[at + axis]);
        high[axis] = Math.max(high[axis], positions[at + axis]);
      }
    }
    this.size = Math.max(0.1, (high[0] - low[0]) / 1500, (high[1] - low[1]) / 1500);
    this.low = low.map((value) => value - (REACH + 1) * this.size);
    [this.width, this.depth] = high.map((value, axis) => this.index(value, axis) + REACH + 2);

    this.filled = new Uint32Array(this.width * this.depth);
    this.first = new Int32Array(this.filled.length).fill(-1); // each column is a linked list
    this.next = new Int32Array(count);
    for (let i = 0; i < count; i++) {
      const column = this.index(positions[3 * i], 0) + this.width * this.index(positions[3 * i + 1], 1);
      this.filled[column] |= 1 << Math.min(Math.max((positions[3 * i + 2] - floor) / LAYER, 0), 31);
      this.next[i] = this.first[column];
      this.first[column] = i;
    }
  }

  index(value, axis) {
    return Math.floor((value - this.low[axis]) / this.size);
  }

  /** Roughly, the square metres of surface that were scanned. */
  area() {
    let voxels = 0;
    for (let bits of this.filled) for (; bits; bits &= bits - 1) voxels++;
    return voxels * this.size * LAYER;
  }

  /** Call back with the index of every point in the columns that these points span. */
  visit(points, callback) {
    const [[left, right], [near, far]] = [this.width, this.depth].map((limit, axis) => {
      const indices = points.map((point) => this.index(point[axis], axis));
      return [Math.max(Math.min(...indices), 0), Math.min(Math.max(...indices), limit - 1)];
    });
    for (let y = near; y <= far; y++) {
      for (let x = left; x <= right; x++) {
        for (let i = this.first[x + this.width * y]; i >= 0; i = this.next[i]) callback(i);
      }
    }
  }

  /**
   * For each point, a bit for each of `SIDES` from which it hides a room. It does if open floor
   * lies behind its column, and the column is the scan's edge or a wall that rises to the cut.
   */
  nearWalls(cut) {
    const { filled } = this, flags = new Uint8Array(this.next.length);
    const lower = layers(0, 1.2), upper = layers(1.2, cut - 0.3), top = layers(cut - 0.3, cut);
    filled.forEach((bits, column) => {
      if (!bits) return;
      let sides = 0;
      for (let side = 0; side < SIDES.length; side++) {
        const stride = SIDES[side][0] + this.width * SIDES[side][1];
        let inFront = 0, openBehind = 0;
        for (let step = 3; step <= REACH; step++) {
          const behind = filled[column - step * stride];
          if (filled[column + step * stride]) inFront++;
          if (behind & lower && !(behind & upper)) openBehind++;
        }
        if (openBehind > 1 && (inFront < 2 || (bits & upper && bits & top))) sides |= 1 << side;
      }
      if (sides) for (let i = this.first[column]; i >= 0; i = this.next[i]) flags[i] = sides;
    });
    return flags;
  }
}
