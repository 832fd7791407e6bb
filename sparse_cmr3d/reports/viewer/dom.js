// Helpers for the page's elements. Users' text only ever becomes text nodes.

export const $ = (id) => document.getElementById(id);
export const content = () => JSON.parse($("content").textContent);
export const plural = (count, noun) => `${count.toLocaleString("en")} ${noun}${count === 1 ? "" : "s"}`;

export function element(tag, properties, ...children) {
  const node = Object.assign(document.createElement(tag), properties);
  node.append(...children);
  return node;
}

export const isPressed = (button) => button.getAttribute("aria-pressed") === "true";
export const press = (button, pressed) => button.setAttribute("aria-pressed", pressed);

/** Show a message over the view; with none, take it away. */
export function notice(text = "") {
  Object.assign($("notice"), { textContent: text, hidden: !text });
}

/** The key that was pressed as a shortcut, such as "p", "Delete" or "Control+z"; null if it was typed. */
export function shortcut(event) {
  const field = event.target.matches("input:not([type=range])");
  const moves = event.target.matches("[type=range], select") && /^(Arrow|Page|Home|End)/.test(event.key);
  const presses = event.target.matches("button, select") && event.key === "Enter";
  if (field || moves || presses || $("help").open) return null;
  const key = event.key.length === 1 ? event.key.toLowerCase() : event.key;
  // AltGr, which types the brackets on many keyboards, can report both Control and Alt.
  if (event.altKey) return event.key.length === 1 && !/\w/.test(key) ? key : null;
  return event.ctrlKey || event.metaKey ? `Control+${key}` : key;
}
