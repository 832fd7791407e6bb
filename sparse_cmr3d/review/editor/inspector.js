// The panel with the selected box's class and measures.

import { $, element } from "dom";
import { bottom } from "geometry";
import { moved, resized } from "shapes";

const DEGREE = Math.PI / 180;
const size = (axis, side) => ({ get: (box) => box[3 + axis], set: (box, value) => resized(box, axis, value, side) });

// `floor` is the height of the storey's.
const FIELDS = {
  depth: size(0, 0),
  width: size(1, 0),
  height: size(2, 1),
  lift: {
    get: (box, floor) => bottom(box) - floor,
    set: (box, value, floor) => moved(box, [0, 0, floor + value - bottom(box)]),
  },
  turn: {
    get: (box) => Math.atan2(Math.sin(box[6]), Math.cos(box[6])) / DEGREE,
    set: (box, value) => box.with(6, value * DEGREE),
    digits: 0,
  },
};

/** What "Garbage bin", "garbage_bin" and "garbagebin" have in common. */
const spelling = (name) => name.normalize().toLowerCase().replace(/[\s_\p{Cf}-]/gu, "");

export class Inspector {
  /** `change` is called with the object as it should now be. */
  constructor(viewer, change) {
    this.viewer = viewer;
    for (const [id, { set }] of Object.entries(FIELDS)) {
      $(id).onchange = () => {
        const { object } = this, { valueAsNumber, validity } = $(id);
        if (Math.abs(valueAsNumber) < 1e4 && !validity.rangeUnderflow) change({ ...object, box: set(object.box, valueAsNumber, viewer.cloud.floor) });
        else this.show(object);
      };
    }
    // Emptied, the field offers every class, and not only those like the present one.
    $("label").onfocus = () => ($("label").value = "");
    $("label").onblur = () => {
      const typed = $("label").value.trim().replace(/\s+/g, " "), { object } = this;
      const label = viewer.classes.find((known) => spelling(known) === spelling(typed)) ?? typed;
      if (object && spelling(typed)) change({ ...object, label }, label);
      else this.show(object);
    };
    $("label").oninput = ({ inputType }) => {
      const wasPicked = [undefined, "insertReplacementText"].includes(inputType);
      if (wasPicked && viewer.classes.includes($("label").value)) $("boxes").focus();
    };
    $("inspector").onkeydown = ({ key, target, isComposing }) => {
      if (!target.matches("input") || isComposing) return;
      if (key === "Escape") this.show(this.object);
      if (key === "Escape" && target === $("label")) target.value = "";
      if (key === "Enter" || key === "Escape") $("boxes").focus();
    };
  }

  show(object) {
    if (object?.id !== this.object?.id) $("label").value = ""; // what was being typed is not for this one
    this.object = object;
    $("inspector").hidden = !object;
    if (!object) return;
    $("selected-id").textContent = object.suggested ? "?" : `#${object.id}`;
    $("label").placeholder = object.label;
    if (document.activeElement !== $("label")) $("label").value = object.label;
    $("accept").hidden = !object.suggested;
    $("front").hidden = Boolean(object.suggested);
    $("classes").replaceChildren(...this.viewer.classes.toSorted().map((value) => element("option", { value })));
    for (const [id, { get, digits = 2 }] of Object.entries(FIELDS)) {
      $(id).value = (Number(get(object.box, this.viewer.cloud.floor).toFixed(digits)) + 0).toFixed(digits);
    }
  }
}
