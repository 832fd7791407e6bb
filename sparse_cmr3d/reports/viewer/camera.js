// A parallel projection, so that the plan is to scale. Pixels count from the view's top left.

import { add, clamp, dot, rotate } from "geometry";

const TOOLBAR = 44; // pixels

export class Camera {
  target = [0, 0, 0]; // what is at the centre of the view
  azimuth = 0.45;
  elevation = 0.85;
  scale = 100; // pixels to a metre
  plan = false;
  width = 1;
  height = 1;

  /** Right, up and towards the eye, as directions in the scene. */
  get axes() {
    const [sin, cos] = this.plan ? [1, 0] : [Math.sin(this.elevation), Math.cos(this.elevation)];
    return [[1, 0, 0], [0, sin, cos], [0, -cos, sin]].map((axis) => rotate(axis, this.plan ? 0 : this.azimuth));
  }

  /** A function from a point in the scene to its pixel. */
  projection() {
    const [right, up] = this.axes, { width, height, scale, target } = this;
    return (point) => {
      const offset = add(point, target, -1);
      return [width / 2 + scale * dot(offset, right), height / 2 - scale * dot(offset, up)];
    };
  }

  /** A point in the scene that is drawn at this pixel. */
  unproject([x, y]) {
    const [right, up] = this.axes;
    return add(add(this.target, right, (x - this.width / 2) / this.scale), up, (this.height / 2 - y) / this.scale);
  }

  /** The level step in the scene that looks like this step in pixels. */
  levelStep([dx, dy]) {
    const [right, , eye] = this.axes, ahead = rotate(right, Math.PI / 2);
    return add(right.map((value) => (value * dx) / this.scale), ahead, -dy / this.scale / eye[2]);
  }

  orbit([dx, dy]) {
    this.azimuth -= dx / 160;
    this.elevation = clamp(this.elevation + dy / 160, 0.15, Math.PI / 2);
  }

  pan(step) {
    this.target = add(this.target, this.levelStep(step), -1);
  }

  /** What is at the pixel stays there. */
  zoom(factor, [x, y] = [this.width / 2, this.height / 2]) {
    const offset = [x - this.width / 2, y - this.height / 2];
    this.pan(offset.map((value) => -value));
    this.scale = clamp(this.scale * factor, 0.5, 4000);
    this.pan(offset);
  }

  /** Make the points fill a share of the view that is left under the toolbar. */
  frame(points, share) {
    const ends = (direction) => {
      const along = points.map((point) => dot(point, direction));
      return [along.reduce((a, b) => Math.min(a, b)), along.reduce((a, b) => Math.max(a, b))];
    };
    const [[left, right], [low, high]] = this.axes.slice(0, 2).map(ends), heights = ends([0, 0, 1]);
    this.scale = share * Math.min(this.width / Math.max(right - left, 1), Math.max(this.height - TOOLBAR, 1) / Math.max(high - low, 1));
    const [across, up, eye] = this.axes;
    const middle = add(across.map((value) => (value * (left + right)) / 2), up, (low + high + TOOLBAR / this.scale) / 2);
    this.target = add(middle, eye, ((heights[0] + heights[1]) / 2 - middle[2]) / eye[2]);
  }
}
