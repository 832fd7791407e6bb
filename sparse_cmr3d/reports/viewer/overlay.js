// Boxes, their names and a ruler, drawn over the points so that nothing can hide them.

import { EDGES, FACES, corners, place } from "geometry";

const INK = "#1f2933";
const MAX_NAMES = 300;

export const css = (color, opacity = 1) => `rgb(${color.join(" ")} / ${opacity})`;

function bounds(pixels) {
  const [xs, ys] = [0, 1].map((axis) => pixels.map((pixel) => pixel[axis]));
  const x = Math.min(...xs), y = Math.min(...ys);
  return { x, y, width: Math.max(...xs) - x, height: Math.max(...ys) - y };
}

export class Overlay {
  plates = []; // the names that were drawn: {object, x, y, width, height}

  constructor(canvas) {
    this.context = canvas.getContext("2d");
  }

  /** Add a line through some pixels to the path. */
  trace(pixels) {
    pixels.forEach((pixel, at) => this.context[at ? "lineTo" : "moveTo"](...pixel));
  }

  paint(lines, { stroke, fill, width = 1, dash = [] }) {
    const { context } = this;
    context.beginPath();
    lines.forEach((line) => this.trace(line));
    Object.assign(context, { fillStyle: fill, strokeStyle: stroke, lineWidth: width, lineCap: "round" });
    context.setLineDash(dash);
    if (fill) context.fill();
    if (stroke) context.stroke();
  }

  draw(camera, objects, { colorOf, selected, hovered, names, halos }) {
    const { context } = this, { canvas } = context, project = camera.projection();
    const [width, height] = [camera.width, camera.height].map((side) => Math.ceil(side * devicePixelRatio));
    if (canvas.width !== width || canvas.height !== height) Object.assign(canvas, { width, height });
    context.setTransform(devicePixelRatio, 0, 0, devicePixelRatio, 0, 0);
    context.clearRect(0, 0, width, height);
    Object.assign(context, { font: "600 12px system-ui, sans-serif", textBaseline: "middle" });

    const rank = (object) => 2 * (object === selected) + (object === hovered);
    const shapes = objects
      .map((object) => ({ object, color: colorOf(object.label), pixels: corners(object.box).map(project) }))
      .sort((a, b) => rank(a.object) - rank(b.object));
    for (const { object, color, pixels } of shapes) {
      const edges = EDGES.map((edge) => edge.map((corner) => pixels[corner]));
      const dash = object.suggested ? [4, 5] : [];
      if (rank(object)) {
        for (const face of FACES) this.paint([face.map((corner) => pixels[corner])], { fill: css(color, 0.05 * rank(object)) });
      }
      if (halos || object === selected) this.paint(edges, { stroke: "white", width: rank(object) ? 6 : 3.5 });
      if (object === selected) {
        const arrow = [[0.45, 0.3, 1], [0.9, 0, 1], [0.45, -0.3, 1]].map((spot) => project(place(object.box, spot)));
        this.paint([arrow], { fill: css(color) }); // to its front
      }
      this.paint(edges, { stroke: css(color, selected && !rank(object) ? 0.7 : 1), width: rank(object) ? 3 : 1.5, dash });
    }

    this.plates = [];
    this.taken = []; // by names, and by the selected box
    for (const shape of shapes.reverse()) {
      if (rank(shape.object) || (names && this.plates.length < MAX_NAMES)) this.name(shape, camera, rank(shape.object) > 0, shape.object === selected);
      if (shape.object === selected) this.taken.push(bounds(shape.pixels));
    }
    this.ruler(camera);
  }

  /** At the far edge of the box's top, where that covers no other name; failing that, the id alone. */
  name({ object, color, pixels }, camera, inFull, isSelected) {
    const { context } = this, { id, label, score, suggested } = object;
    const [far, next] = pixels.slice(4).sort((a, b) => a[1] - b[1]), height = 17;
    const middle = (far[0] + next[0]) / 2;
    const y = isSelected ? far[1] - 27 : (far[1] + next[1]) / 2 - (camera.plan ? 9 : 18);
    if (middle < 0 || middle > camera.width || y < -height || y > camera.height) return;
    const short = label.length > 24 ? `${label.slice(0, 23)}…` : label;
    const chance = score != null && (inFull || suggested) ? ` (${score.toFixed(2)})` : "";
    const roomy = inFull || camera.scale > 30;
    for (const text of suggested ? [`${short}?${chance}`] : [`${short} #${id}${chance}`, `#${id}`].slice(roomy ? 0 : 1)) {
      const width = context.measureText(text).width + 8, x = middle - width / 2;
      const covers = (other) => x < other.x + other.width && other.x < x + width && y < other.y + other.height && other.y < y + height;
      if (!inFull && this.taken.some(covers)) continue;
      this.taken.push({ object, x, y, width, height });
      this.plates.push(this.taken.at(-1));
      context.fillStyle = suggested ? "#fffd" : css(color);
      context.beginPath();
      context.roundRect(x, y, width, height, 3);
      context.fill();
      context.fillStyle = suggested ? css(color) : "white";
      context.fillText(text, x + 4, y + 9);
      return;
    }
  }

  /** The object whose name is drawn at a pixel. */
  namedAt([x, y]) {
    return this.plates.find((plate) => x >= plate.x && x <= plate.x + plate.width && y >= plate.y && y <= plate.y + plate.height)?.object;
  }

  ruler({ scale, height }) {
    const longest = 110 / scale, power = 10 ** Math.floor(Math.log10(longest));
    const metres = power * [5, 2, 1].find((step) => step * power <= longest);
    const y = height - 16, end = 14 + metres * scale;
    this.paint([[[14, y - 5], [14, y], [end, y], [end, y - 5]]], { stroke: INK });
    this.context.fillStyle = INK;
    this.context.fillText(`${Number(metres.toPrecision(1))} m`, end + 6, y - 2);
  }
}
