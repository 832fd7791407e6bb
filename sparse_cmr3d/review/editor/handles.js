// The handles of the selected box: where they are drawn, and what dragging each does.

import { add, centre, dot, place, rotate } from "geometry";
import { moved, resized, turned } from "shapes";

const SIDES = [[1, 0, 0], [0, 1, 0], [-1, 0, 0], [0, -1, 0]];
const ENDS = [[0, 0, 1], [0, 0, -1]];
const CORNERS = [[1, 1, 0], [1, -1, 0], [-1, 1, 0], [-1, -1, 0]];
const SNAP = Math.PI / 90; // a box that is turned this close to the walls' directions takes them

/** Each is {kind, pixel, drag}. `drag` takes the pointer's whole step in pixels, and gives a box. */
export function handlesOf(box, camera) {
  const project = camera.projection(), middle = project(centre(box));
  const onScreen = (direction) => add(project(add(centre(box), direction)), middle, -1);

  function face(spot) {
    const axis = spot.findIndex(Boolean), along = onScreen(rotate(spot, box[6]));
    if (Math.hypot(...along) < 0.2 * camera.scale) return []; // it is seen head on
    const drag = (step) => resized(box, axis, box[3 + axis] + dot(step, along) / dot(along, along), spot[axis]);
    return { kind: "resize", pixel: project(place(box, spot)), drag };
  }

  function corner(spot) {
    const drag = (step) => {
      const own = rotate(camera.levelStep(step), -box[6]);
      return [0, 1].reduce((grown, axis) => resized(grown, axis, box[3 + axis] + spot[axis] * own[axis], spot[axis]), box);
    };
    return { kind: "resize", pixel: project(place(box, spot)), drag };
  }

  // Clear of the front handle, at the height of the top, where the arrow is.
  const front = rotate([1, 0, 0], box[6]), arm = box[3] / 2 + 36 / Math.hypot(...onScreen(front));
  const turn = {
    kind: "turn",
    from: project(place(box, [1, 0, 1])),
    pixel: project(add(place(box, [0, 0, 1]), front, arm)),
    drag(step) {
      const [x, y] = add(camera.levelStep(step), front, arm), yaw = Math.atan2(y, x);
      const square = (Math.round(yaw / (Math.PI / 2)) * Math.PI) / 2;
      return turned(box, (Math.abs(yaw - square) < SNAP ? square : yaw) - box[6]);
    },
  };
  const move = { kind: "move", pixel: middle, drag: (step) => moved(box, camera.levelStep(step)) };
  const resizers = [...[...SIDES, ...ENDS].flatMap(face), ...(camera.plan ? CORNERS.map(corner) : [])];
  // The middle of a flat or distant box is left free to move it by.
  return [move, turn, ...resizers.filter(({ pixel }) => Math.hypot(...add(pixel, middle, -1)) > 7)];
}

/** The nearest handle within reach of a pixel. */
export function handleAt(handles, pixel, reach) {
  const distance = (handle) => Math.hypot(...add(handle.pixel, pixel, -1));
  return handles.filter((handle) => distance(handle) <= reach).sort((a, b) => distance(a) - distance(b))[0];
}

export function drawHandles(overlay, handles, color) {
  for (const { kind, from, pixel: [x, y] } of handles) {
    const ring = (count, radius) =>
      Array.from({ length: count + 1 }, (_, at) => add([x, y], rotate([radius, 0], ((2 * at + 1) * Math.PI) / count)));
    if (kind === "turn") {
      overlay.paint([[from, [x, y]]], { stroke: color, width: 1.5 });
      overlay.paint([ring(20, 7)], { fill: color, stroke: "white", width: 2 });
    } else if (kind === "resize") {
      overlay.paint([ring(4, 6.5)], { fill: "white", stroke: color, width: 2 });
    }
  }
}
