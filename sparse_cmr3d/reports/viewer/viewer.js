// A scan and its objects, each {id, label, box, score?, storey?, room?, suggested?}.

import { Camera } from "camera";
import { clouds, sidesOf, storeyAt } from "cloud";
import { $, element, isPressed, notice, plural, press, shortcut } from "dom";
import { add, bottom, centre, corners, crosses, volume } from "geometry";
import { listen } from "gestures";
import { List } from "list";
import { Overlay } from "overlay";
import { Renderer } from "renderer";

const MOVING_POINTS = 250_000; // drawn while the view moves; the rest follow when it stops
export const ARROWS = { ArrowLeft: [-1, 0], ArrowRight: [1, 0], ArrowUp: [0, -1], ArrowDown: [0, 1] };

export class Viewer {
  camera = new Camera();
  overlay = new Overlay($("boxes"));
  list = new List(this);
  objects = [];
  listed = []; // those that pass the filter
  shown = []; // and are on this storey
  /** May have tap, drag, key and cursor, which get the first say, and draw and selected, which are told. */
  tool = {};

  constructor() {
    this.startRenderer();
    $("points").addEventListener("webglcontextlost", (event) => event.preventDefault());
    $("points").addEventListener("webglcontextrestored", () => (this.startRenderer(), this.refresh()));
    new ResizeObserver(() => this.resize()).observe($("boxes"));
    listen($("boxes"), {
      hover: (pixel) => this.point(pixel),
      tap: (pixel, touch) => this.tool.tap?.(pixel) || this.tap(pixel, touch),
      drag: (start, event) => (event.button === 0 && this.tool.drag?.(start, event)) || this.drag(event),
      pan: (step) => this.move(() => this.camera.pan(step)),
      zoom: (factor, pixel) => this.move(() => this.camera.zoom(factor, pixel)),
    });
    for (const id of ["plan", "walls", "colors", "names"]) {
      $(id).onclick = () => {
        press($(id), !isPressed($(id)));
        this.camera.plan = isPressed($("plan"));
        if (id === "plan" && !this.moved) this.frameAll();
        this.redraw(true);
      };
    }
    $("fit").onclick = () => (this.selected ? this.move(() => this.camera.frame(corners(this.selected.box), 0.45)) : this.frameAll());
    $("cut").oninput = () => this.redraw(true);
    $("help-button").onclick = () => $("help").showModal();
    // After a click, Enter is a shortcut again, and does not press the same button.
    addEventListener("click", ({ detail }) => detail && document.activeElement.matches("button") && $("boxes").focus());
    addEventListener("keydown", (event) => {
      const key = shortcut(event);
      if (key && (this.tool.key?.(key, event) || this.key(key))) event.preventDefault();
    });
  }

  startRenderer() {
    const gl = $("points").getContext("webgl2", { antialias: false, alpha: false });
    this.renderer = gl && new Renderer(gl);
    if (!gl) notice("This browser has no WebGL 2, so only the boxes are drawn.");
  }

  open(scene, objects) {
    Object.assign(this, { floors: scene.floors, classes: scene.classes, palette: scene.palette, objects });
    this.cloudOf = clouds(scene);
    this.selectedId = this.hovered = null;
    $("colors").hidden = !scene.colors;
    this.list.clear();
    this.showStorey(0);
    const [width, depth] = add(this.cloud.high, this.cloud.low, -1);
    this.camera.azimuth = depth > 1.15 * width ? 1.12 : 0.45;
    this.moved = false;
    this.resize();
  }

  close() {
    Object.assign(this, { cloud: null, objects: [], listed: [], shown: [] });
    $("storeys").replaceChildren();
    $("facts").textContent = "";
    delete document.body.dataset.ready;
  }

  colorOf(label) {
    if (!this.classes.includes(label)) this.classes.push(label);
    return this.palette[this.classes.indexOf(label) % this.palette.length];
  }

  storeyOf({ storey, box }) {
    return storey ?? storeyAt(this.floors, bottom(box) + Math.min(box[5] / 2, 0.3) - 0.1);
  }

  get selected() {
    return this.shown.find((object) => object.id === this.selectedId);
  }

  /** Which points are left out, as `Renderer` takes it. */
  get hiding() {
    const { value, max } = $("cut");
    return {
      sides: isPressed($("walls")) ? 0 : sidesOf(this.camera.axes[2]),
      above: Number(value) < max - 0.06 ? this.cloud.floor + Number(value) : 1e9,
    };
  }

  showStorey(storey) {
    this.storey = storey;
    this.cloud = this.cloudOf(storey);
    $("cut").max = (Math.max(this.cloud.height, this.cloud.cut) + 0.3).toFixed(1);
    $("cut").value = this.cloud.cut;
    this.refresh();
    if (!this.moved) this.frameAll();
  }

  /** Bring everything up to date with the objects and the filter. */
  refresh() {
    if (!this.cloud) return;
    const here = (object) => this.storeyOf(object) === this.storey;
    const matching = this.objects.filter(this.list.matcher());
    this.shown = matching.filter(here);
    this.listed = this.list.query ? matching : this.shown; // a search looks on every storey
    const kept = (objects) => objects.filter((object) => !object.suggested);
    $("facts").textContent = plural(kept(this.objects).length, "object");
    $("storeys").hidden = this.floors.length < 2;
    $("storeys").replaceChildren(...this.floors.map((_, storey) => {
      const count = kept(matching).filter((object) => this.storeyOf(object) === storey).length;
      const button = element("button", { onclick: () => this.showStorey(storey) }, `Storey ${storey} (${count})`);
      button.dataset.key = storey;
      press(button, storey === this.storey);
      return button;
    }));
    this.list.showLegend(this.objects.filter(here));
    this.list.showRows(this.listed);
    this.cloud.mark(kept(this.shown).map(({ box, label }) => ({ box, color: this.colorOf(label) })));
    this.renderer?.load(this.cloud);
    this.select(this.selected);
    this.redraw(true);
  }

  /** With `reveal`, the view goes to an object that is out of sight or tiny. */
  select(object, reveal = false) {
    const { camera } = this;
    this.selectedId = object?.id;
    if (object && this.storeyOf(object) !== this.storey) this.showStorey(this.storeyOf(object));
    if (object && reveal) {
      const [x, y] = camera.projection()(centre(object.box));
      if (camera.scale < 25 || x < 20 || y < 50 || x > camera.width - 20 || y > camera.height - 20) {
        this.move(() => Object.assign(camera, { target: centre(object.box), scale: Math.max(camera.scale, 50) }));
      }
    }
    this.tool.selected?.(this.selected);
    this.list.showSelection(object);
    this.redraw();
  }

  hover(object) {
    if (object === this.hovered) return;
    this.hovered = object;
    this.redraw();
  }

  /** The objects under a pixel: one whose name is there, or else the smallest first. */
  objectsAt(pixel, margin = 3) {
    const named = this.overlay.namedAt(pixel), { camera } = this;
    const point = camera.unproject(pixel), eye = camera.axes[2];
    const crossed = this.shown.filter(({ box }) => crosses(box, point, eye, margin / camera.scale));
    return [...new Set([named ?? [], crossed.sort((a, b) => volume(a.box) - volume(b.box))].flat())];
  }

  point(pixel) {
    const [object] = pixel ? this.objectsAt(pixel) : [];
    this.hover(object);
    $("boxes").style.cursor = (pixel && this.tool.cursor?.(pixel)) || (object ? "pointer" : "grab");
  }

  tap(pixel, touch) {
    const objects = this.objectsAt(pixel, touch ? 8 : 3);
    this.select(objects[(objects.indexOf(this.selected) + 1) % objects.length]);
  }

  drag({ button, shiftKey }) {
    const pans = this.camera.plan || button > 0 || shiftKey;
    return { move: (_, step) => this.move(() => this.camera[pans ? "pan" : "orbit"](step)) };
  }

  /** Whether the key did something. A control's key is its `data-key`. */
  key(key) {
    const control = [...document.querySelectorAll("[data-key]")].find((node) => node.dataset.key === key);
    const { listed, camera } = this, at = listed.indexOf(this.selected);
    if (control) control[control.matches("input") ? "select" : "click"]();
    else if (key === "j") this.select(listed[(at + 1) % listed.length], true);
    else if (key === "k") this.select(listed.at(Math.max(at, 0) - 1), true);
    else if (key === "Escape") this.select(null);
    else if (["+", "=", "-"].includes(key)) this.move(() => camera.zoom(key === "-" ? 0.8 : 1.25));
    else if (key in ARROWS) this.move(() => camera.pan(ARROWS[key].map((way) => -20 * way)));
    else return false;
    return true;
  }

  resize() {
    const { clientWidth, clientHeight } = $("boxes");
    Object.assign(this.camera, { width: Math.max(clientWidth, 1), height: Math.max(clientHeight, 1) });
    if (!this.moved) this.frameAll();
    this.redraw(true);
  }

  frameAll() {
    if (!this.cloud) return;
    const points = [...this.cloud.outline(), ...this.shown.flatMap(({ box }) => corners(box))];
    if (points.length) this.camera.frame(points, 0.9);
    this.moved = false;
    this.redraw(true);
  }

  /** Change the camera, drawing fewer points until it comes to rest. */
  move(change) {
    if (!this.cloud) return;
    change();
    this.moved = true;
    clearTimeout(this.moving);
    this.moving = this.cloud.count > MOVING_POINTS && setTimeout(() => ((this.moving = false), this.redraw(true)), 200);
    this.redraw(true);
  }

  /** Draw the boxes in the next frame, and the points too if they have changed. */
  redraw(points = false) {
    this.stalePoints ||= points;
    this.frame ||= requestAnimationFrame(() => {
      this.frame = null;
      if (this.cloud) this.draw();
    });
  }

  draw() {
    const { camera, selected, hovered, hiding } = this, ownColors = isPressed($("colors")) && Boolean(this.cloud.colors);
    if (this.stalePoints) this.renderer?.draw(camera, hiding, ownColors, this.moving ? MOVING_POINTS : Infinity);
    this.stalePoints = false;
    $("cut-height").value = hiding.above < 1e9 ? `cut at ${Number($("cut").value).toFixed(1)} m` : "no cut";
    const colorOf = (label) => this.colorOf(label);
    this.overlay.draw(camera, this.shown, { colorOf, selected, hovered, names: isPressed($("names")), halos: ownColors });
    this.tool.draw?.(this.overlay);
    document.body.dataset.ready = true;
  }
}
