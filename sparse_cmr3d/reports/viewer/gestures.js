// Turns mouse, pen and touch events into taps, drags and pinches.

import { add } from "geometry";

/**
 * `on` has hover(pixel), tap(pixel, touch), zoom(factor, pixel), pan(step) and drag(start, event).
 * The last returns {move(pixel, step, event), end?(), cancel?()} for the drag that is starting.
 */
export function listen(canvas, on) {
  const pointers = new Map(); // each one's last pixel
  let press = null; // the single pointer that is down: {start, event, drag}

  function pixelOf(event) {
    const { left, top } = canvas.getBoundingClientRect();
    return [event.clientX - left, event.clientY - top];
  }

  canvas.onpointerdown = (event) => {
    canvas.focus();
    canvas.setPointerCapture(event.pointerId);
    pointers.set(event.pointerId, pixelOf(event));
    press?.drag?.cancel?.();
    press = pointers.size === 1 ? { start: pixelOf(event), event } : null;
  };

  canvas.onpointermove = (event) => {
    const pixel = pixelOf(event), last = pointers.get(event.pointerId);
    if (!last) return on.hover(pixel);
    const step = add(pixel, last, -1);
    if (press && !press.drag && Math.hypot(...step) < (event.pointerType === "touch" ? 8 : 4)) return;
    pointers.set(event.pointerId, pixel);
    if (press) {
      press.drag ??= on.drag(press.start, press.event);
      press.drag.move(pixel, step, event);
    } else if (pointers.size === 2) {
      const [, other] = [...pointers].find(([id]) => id !== event.pointerId);
      const [before, after] = [last, pixel].map((end) => Math.max(Math.hypot(...add(end, other, -1)), 1));
      on.pan(step.map((value) => value / 2));
      on.zoom(after / before, add(pixel, other).map((value) => value / 2));
    }
  };

  canvas.onpointerup = (event) => {
    pointers.delete(event.pointerId);
    if (press?.drag) press.drag.end?.();
    else if (press?.event.button === 0) on.tap(press.start, event.pointerType === "touch");
    press = null;
  };

  canvas.onpointercancel = (event) => {
    pointers.delete(event.pointerId);
    press?.drag?.cancel?.();
    press = null;
  };

  canvas.onpointerleave = () => on.hover(null);
  canvas.oncontextmenu = (event) => event.preventDefault();
  canvas.addEventListener("wheel", (event) => {
    event.preventDefault();
    // A pinch on a touchpad comes as small steps with Control held.
    const pixels = event.deltaY * (event.deltaMode ? 30 : 1) * (event.ctrlKey ? 6 : 1);
    on.zoom(Math.exp(-pixels / 600), pixelOf(event));
  }, { passive: false });
}
