// A scan's labels as they are being edited, their history, and the saving of every step.

import { post } from "api";
import { centre, contains } from "geometry";

const same = (a, b) => a?.label === b?.label && String(a?.box) === String(b?.box);

/** Whether two boxes are, by all appearances, of one object. */
export function overlap(a, b) {
  if (Math.abs(a.box[0] - b.box[0]) > (a.box[3] + a.box[4] + b.box[3] + b.box[4]) / 2) return false;
  const inside = contains(a.box, centre(b.box)) + contains(b.box, centre(a.box));
  return inside >= (a.label === b.label ? 1 : 2);
}

export class Draft {
  sequence = 0; // of the last save that was sent
  saved = 0; // and of the last that is on disk
  error = null; // why the last save failed
  keep = false; // whether the detections are to be the labels, even unedited

  /** `changed` is called when the state of saving changes. */
  constructor({ draft, objects, suggestions, labelled, known }, changed) {
    Object.assign(this, { path: `drafts/${draft}`, labelled, known, changed });
    this.opened = new Map(objects.map((object) => [object.id, object]));
    this.nextId = objects.reduce((next, { id }) => (typeof id === "number" ? Math.max(next, id + 1) : next), 0);
    this.suggestions = suggestions.map((entry, at) => ({ ...entry, id: `s${at}`, suggested: true }));
    // `rejected` are the boxes that were deleted: they are not suggested again.
    this.history = [{ objects, rejected: [] }];
    this.at = 0;
  }

  get objects() {
    return this.history[this.at].objects;
  }

  /** What the model scores above a threshold, and nobody has labelled, corrected or rejected. */
  nearMisses(threshold) {
    const { objects, rejected } = this.history[this.at], settled = [...new Set([...objects, ...rejected, ...this.opened.values()])];
    return this.suggestions.filter((entry) => entry.score > threshold && !settled.some((other) => overlap(entry, other)));
  }

  /** Put objects in the place of those with their ids. New ones and suggestions get ids. Returns the last one's. */
  put(entries, gesture = null) {
    const objects = new Map(this.objects.map((object) => [object.id, object]));
    const made = entries.map(({ id, label, box, score }) => ({ id: objects.has(id) ? id : this.nextId++, label, box, score }));
    if (made.every((object) => same(object, objects.get(object.id)))) return made.at(-1)?.id;
    for (const object of made) objects.set(object.id, object);
    const { rejected } = this.history[this.at];
    // Steps of one gesture, such as a key that is held, are undone together.
    if (gesture && this.history.at(-1) === this.history[this.at] && this.history[this.at].gesture === gesture) this.at--;
    this.record({ objects: [...objects.values()], rejected, gesture, id: made.at(-1).id });
    return made.at(-1).id;
  }

  remove(object) {
    const { objects, rejected } = this.history[this.at];
    this.record({ objects: objects.filter(({ id }) => id !== object.id), rejected: [...rejected, object], id: object.id });
  }

  record(step) {
    this.history.splice(++this.at, Infinity, step);
    this.save();
  }

  can(way) {
    return this.at + way in this.history;
  }

  /** Undo with -1, and redo with 1. Returns the id of the object that this concerns. */
  step(way) {
    this.at += way;
    this.save();
    return this.history[this.at + (way < 0)].id;
  }

  /** Each save holds all that differs from the opened scan, so it does not wait for the one before. */
  async save() {
    const sequence = ++this.sequence, ids = new Set(this.objects.map(({ id }) => id));
    const changes = [
      ...this.objects.filter((object) => !same(object, this.opened.get(object.id))).map(({ id, label, box }) => [id, { label, box }]),
      ...[...this.opened.keys()].filter((id) => !ids.has(id)).map((id) => [id, null]),
    ];
    this.pending = post(`${this.path}/save`, { sequence, changes, keep: this.keep }, sequence - this.saved <= 4).then(
      ({ labelled }) => {
        this.saved = Math.max(this.saved, sequence);
        if (sequence === this.sequence) Object.assign(this, { labelled, error: null });
      },
      (error) => sequence === this.sequence && (this.error = error),
    ).then(this.changed);
    this.changed();
    return this.pending;
  }

  get unsaved() {
    return this.saved < this.sequence;
  }

  fit(spots, storey, hint) {
    return post(`${this.path}/fit`, { spots, storey, hint: hint?.box, taken: this.objects.map(({ box }) => box) });
  }
}
