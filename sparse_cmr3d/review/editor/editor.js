// The viewer's tool for editing: it turns taps, drags and keys into changes to a draft.

import { $, isPressed, notice, press } from "dom";
import { overlap } from "draft";
import { add, contains, dot, rotate } from "geometry";
import { drawHandles, handleAt, handlesOf } from "handles";
import { Inspector } from "inspector";
import { css } from "overlay";
import { moved, refronted, resized, turned } from "shapes";
import { ARROWS } from "viewer";

const STEP = 0.02; // metres to a key press
const LIKELY = 0.2; // the score above which the model's guess helps with a new box
const LIFTS = { PageUp: 1, PageDown: -1 };
const TURNS = { q: 1, e: -1 };

export class Editor {
  draft = null;
  lastClass = null; // the last that was typed, which new boxes get
  presses = 0;

  constructor(viewer) {
    this.viewer = viewer;
    this.inspector = new Inspector(viewer, (object, typedClass) => {
      this.lastClass = typedClass ?? this.lastClass;
      this.put([object]);
    });
    $("add").onclick = () => this.setAdding(!this.adding);
    $("undo").onclick = () => this.step(-1);
    $("redo").onclick = () => this.step(1);
    $("delete").onclick = () => this.remove();
    $("front").onclick = () => this.reshape(refronted);
    $("accept").onclick = () => this.put([viewer.selected]);
    $("accept-all").onclick = () => this.put(this.nearMisses);
    $("threshold").oninput = () => this.update();
  }

  open(draft, { threshold, lowest, labelled }) {
    this.draft = draft;
    // Labels have been looked at before: nothing is suggested beside them until asked for.
    Object.assign($("threshold"), { min: Math.floor(100 * lowest) / 100, value: labelled ? 1 : Math.ceil(100 * threshold) / 100 });
    this.setAdding(false);
    this.update();
  }

  /** Not while edits cannot be saved. */
  get active() {
    return Boolean(this.draft) && !this.draft.error;
  }

  get adding() {
    return isPressed($("add"));
  }

  /** Those in sight. */
  get nearMisses() {
    return this.viewer.shown.filter((object) => object.suggested);
  }

  /** Show the draft as it is now, with the object of this id selected. */
  update(id = this.viewer.selectedId) {
    const { viewer, draft } = this;
    viewer.objects = [...draft.objects, ...draft.nearMisses($("threshold").valueAsNumber)];
    const object = viewer.objects.find((each) => each.id === id);
    if (object && !viewer.list.matcher()(object)) viewer.list.clear();
    viewer.hovered = null;
    viewer.refresh();
    viewer.select(object);
  }

  selected(object) {
    this.inspector.show(object);
    this.showControls();
  }

  showControls() {
    const { active, draft } = this, count = this.nearMisses.length;
    $("threshold-value").value = $("threshold").valueAsNumber.toFixed(2);
    $("accept-all").textContent = `Accept ${count}`;
    $("accept-all").disabled = !active || !count;
    $("undo").disabled = !active || !draft.can(-1);
    $("redo").disabled = !active || !draft.can(1);
    $("add").disabled = $("done").disabled = $("inspector").disabled = !active;
  }

  put(objects, gesture) {
    if (this.active) this.update(this.draft.put(objects, gesture));
  }

  reshape(change, gesture) {
    const { selected } = this.viewer;
    if (selected) this.put([{ ...selected, box: change(selected.box) }], gesture);
  }

  remove() {
    this.draft.remove(this.viewer.selected);
    this.update(null);
  }

  step(way) {
    if (this.draft.can(way)) this.update(this.draft.step(way));
  }

  setAdding(adding) {
    press($("add"), adding);
    if (adding) this.viewer.select(null);
    notice(adding ? "Click on an object, or drag around it in the plan" : "");
    this.viewer.redraw();
  }

  /** Add the box that the server fits to one spot, or to the area between two. */
  async addAt(spots) {
    const { draft, viewer } = this;
    press($("add"), false);
    // Someone who is labelling a class that the model does not know has no use for its guesses.
    const guesses = this.lastClass && !draft.known.includes(this.lastClass) ? [] : draft.nearMisses(LIKELY);
    guesses.sort((a, b) => b.score - a.score);
    try {
      const hint = spots.length === 1 ? guesses.find(({ box }) => contains(box, spots[0], 0.05)) : null;
      const box = await draft.fit(spots, viewer.storey, hint);
      if (draft !== this.draft) return;
      const label = (hint ?? guesses.find((guess) => overlap(guess, { box })))?.label ?? this.lastClass;
      this.setAdding(false);
      this.put([{ label: label ?? "object", box }]);
      if (!label) $("label").focus();
    } catch (error) {
      press($("add"), true);
      notice(error.message);
    }
  }

  tap(pixel) {
    if (!this.active || !this.adding) return false;
    const { cloud, camera, hiding } = this.viewer, spot = cloud.pick(camera, pixel, hiding);
    if (spot) this.addAt([spot]);
    else notice("There are no points there");
    return true;
  }

  /** The selected box's handle at a pixel. All of the box is a handle to move it by. */
  handle(pixel, touch) {
    const { selected, camera } = this.viewer;
    if (!this.active || !selected) return null;
    const handles = handlesOf(selected.box, camera);
    return handleAt(handles, pixel, touch ? 22 : 10) ?? (this.viewer.objectsAt(pixel).includes(selected) ? handles[0] : null);
  }

  cursor(pixel) {
    return this.adding ? "crosshair" : { move: "move", resize: "pointer", turn: "alias" }[this.handle(pixel)?.kind];
  }

  drag(start, { pointerType, shiftKey }) {
    const { viewer } = this, handle = this.handle(start, pointerType === "touch"), { selected } = viewer;
    if (shiftKey) return null;
    if (this.active && this.adding && viewer.camera.plan) return this.dragArea(start);
    if (!handle) return null;
    // A copy is dragged, so the draft gets one change at the end.
    const copy = { ...selected };
    viewer.shown = viewer.shown.map((object) => (object === selected ? copy : object));
    viewer.hovered = null;
    return {
      move: (pixel) => {
        copy.box = handle.drag(add(pixel, start, -1));
        this.inspector.show(copy);
        viewer.redraw();
      },
      end: () => this.put([copy]),
      cancel: () => this.update(),
    };
  }

  dragArea(start) {
    const { viewer } = this, { camera, hiding, cloud } = viewer;
    const cancel = () => ((this.area = null), viewer.redraw());
    const top = Math.min(hiding.above, cloud.floor + cloud.height + 0.1);
    return {
      move: (pixel) => ((this.area = [start, pixel]), viewer.redraw()),
      end: () => (this.addAt(this.area.map((pixel) => camera.unproject(pixel).with(2, top))), cancel()),
      cancel,
    };
  }

  key(key, { shiftKey, repeat }) {
    if (!this.active) return false;
    const { selected, camera } = this.viewer;
    if (!repeat) this.presses++;
    if (key === "Control+z") this.step(shiftKey ? 1 : -1);
    else if (key === "Control+y") this.step(1);
    else if (key === "[" || key === "]") {
      $("threshold").valueAsNumber += key === "[" ? -0.05 : 0.05;
      this.update();
    } else if (this.adding && key === "Escape") this.setAdding(false);
    else if (this.adding && key === "Enter") this.tap([camera.width / 2, camera.height / 2]);
    else if (!selected) return false;
    else if (key === "Enter") this.put([selected]);
    else if (key === "Delete" || key === "Backspace") this.remove();
    else if (key in TURNS) this.reshape((box) => turned(box, (TURNS[key] * Math.PI) / (shiftKey ? 180 : 36)), this.presses);
    else if (key in ARROWS || key in LIFTS) this.reshape((box) => this.nudged(box, key, shiftKey), this.presses);
    else return false;
    return true;
  }

  /** Moved along the walls, or resized along its own axes, whichever way looks most like the key's. */
  nudged(box, key, resize) {
    if (key in LIFTS) {
      return resize ? resized(box, 2, box[5] + STEP * LIFTS[key], 1) : moved(box, [0, 0, STEP * LIFTS[key]]);
    }
    const way = this.viewer.camera.levelStep(ARROWS[key]), own = resize ? rotate(way, -box[6]) : way;
    const axis = Math.abs(own[0]) > Math.abs(own[1]) ? 0 : 1;
    if (resize) return resized(box, axis, box[3 + axis] + STEP * dot(ARROWS[key], [1, -1]), 0);
    return moved(box, [0, 0, 0].with(axis, STEP * Math.sign(own[axis])));
  }

  draw(overlay) {
    const { selected, camera } = this.viewer;
    if (this.active && selected) drawHandles(overlay, handlesOf(selected.box, camera), css(this.viewer.colorOf(selected.label)));
    if (this.area) {
      const [[left, top], [right, low]] = this.area;
      overlay.paint([[[left, top], [right, top], [right, low], [left, low], [left, top]]], { stroke: "#1565c0", fill: "#1565c022" });
    } else if (this.adding) {
      const x = camera.width / 2, y = camera.height / 2;
      overlay.paint([[[x - 8, y], [x + 8, y]], [[x, y - 8], [x, y + 8]]], { stroke: "#1f2933" });
    }
  }
}
