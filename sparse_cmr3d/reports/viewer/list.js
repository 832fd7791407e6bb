// The filter, the legend and the list of objects.

import { $, element, press } from "dom";
import { css } from "overlay";

export class List {
  only = new Set(); // the classes picked in the legend; if none, all are shown
  rows = new Map();

  constructor(viewer) {
    this.viewer = viewer;
    $("filter").oninput = () => viewer.refresh();
    $("filter").onkeydown = ({ key }) => {
      if (key === "Enter") viewer.select(viewer.listed[0], true);
      if (key === "Enter" || key === "Escape") $("boxes").focus();
    };
  }

  get query() {
    return $("filter").value.trim().toLowerCase();
  }

  clear() {
    $("filter").value = "";
    this.only.clear();
  }

  /** A function that says whether an object passes the filter. */
  matcher() {
    const { query, only } = this;
    return ({ id, label, room }) =>
      (!only.size || only.has(label)) &&
      (label.toLowerCase().includes(query) || [`${id}`, `#${id}`, `room ${room}`].includes(query));
  }

  swatch(label) {
    const swatch = element("span", { className: "swatch" });
    swatch.style.color = css(this.viewer.colorOf(label));
    return swatch;
  }

  /** Count the classes of some objects. A click on a class shows it alone, or adds it to those shown. */
  showLegend(objects) {
    const counts = new Map([...this.only].map((label) => [label, 0]));
    for (const { label, suggested } of objects) counts.set(label, (counts.get(label) ?? 0) + !suggested);
    const focused = document.activeElement.closest("#legend button")?.value;
    const buttons = [...counts].sort((a, b) => b[1] - a[1] || a[0].localeCompare(b[0])).map(([label, count]) => {
      const button = element("button", { value: label }, this.swatch(label), `${label} `, element("b", {}, count));
      press(button, this.only.has(label));
      button.onclick = () => {
        if (!this.only.delete(label)) this.only.add(label);
        this.viewer.refresh();
      };
      return button;
    });
    $("legend").replaceChildren(...buttons);
    buttons.find((button) => button.value === focused)?.focus();
  }

  showRows(objects) {
    this.rows = new Map(objects.map((object) => [object.id, this.row(object)]));
    const empty = this.viewer.objects.length ? "Nothing here matches." : "No objects.";
    $("list").replaceChildren(...(objects.length ? this.rows.values() : [element("p", { className: "muted" }, empty)]));
  }

  row(object) {
    const { id, label, box, score, room, suggested } = object, { viewer } = this;
    const size = box.slice(3, 6).map((side) => side.toFixed(2)).join(" × ");
    const row = element(
      "div",
      { className: suggested ? "row suggested" : "row", role: "option", title: `${label}, ${size} m` },
      element("span", { className: "muted" }, suggested ? "?" : `#${id}`),
      element("span", {}, this.swatch(label), label),
      element("span", { className: "muted" }, room >= 0 ? `room ${room}` : `${size} m`),
      element("span", { className: "muted", title: "score" }, score?.toFixed(2) ?? ""),
    );
    row.dataset.id = id;
    row.onclick = () => viewer.select(object, true);
    row.onpointerenter = () => viewer.hover(object);
    row.onpointerleave = () => viewer.hover(null);
    return row;
  }

  showSelection(selected) {
    for (const [id, row] of this.rows) row.setAttribute("aria-selected", id === selected?.id);
    this.rows.get(selected?.id)?.scrollIntoView({ block: "nearest" });
  }
}
