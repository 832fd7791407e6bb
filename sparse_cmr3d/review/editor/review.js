// The review page: goes from scan to scan, and says whether the edits are saved.

import { post } from "api";
import { $, content, element, notice } from "dom";
import { Draft } from "draft";
import { Editor } from "editor";
import { Viewer } from "viewer";

for (const part of document.querySelectorAll("[data-into]")) {
  document.querySelector(part.dataset.into).append(...part.children);
}

const scans = content(); // each {name, labelled}
const viewer = (window.viewer = new Viewer());
const editor = (viewer.tool = new Editor(viewer));
let index = 0, file = "", openings = 0;

function alarm(text, canRetry) {
  $("alarm").hidden = !text;
  $("alarm-text").textContent = text;
  $("retry").hidden = !canRetry;
}

function showState() {
  const { draft } = editor;
  if (draft) {
    scans[index].labelled = draft.labelled;
    const settled = draft.labelled ? `Saved in ${file}` : "Detected, not saved";
    $("status").textContent = draft.error ? "Not saved" : draft.unsaved ? "Saving…" : settled;
    alarm(draft.error && `Your last edit is not saved: ${draft.error.message}.`, draft.error?.status !== 409);
  }
  $("scans").replaceChildren(...scans.map(({ name, labelled }, at) =>
    element("option", { selected: at === index }, `${labelled ? "✓ " : ""}${name} (${at + 1}/${scans.length})`)));
  $("previous").disabled = index === 0;
  $("next").disabled = index === scans.length - 1;
  editor.showControls();
  viewer.redraw();
}

async function open(wanted, discard = false) {
  await editor.draft?.pending;
  if (editor.draft?.unsaved && !discard && !confirm("Leave this scan, and lose the edit that is not saved?")) return showState();
  const opening = ++openings;
  [index, editor.draft] = [wanted, null];
  viewer.close();
  history.replaceState(null, "", `#${encodeURIComponent(scans[index].name)}`);
  document.title = `${scans[index].name} · review`;
  $("status").textContent = "";
  alarm("");
  notice(`Reading ${scans[index].name}…`);
  showState();
  try {
    const scene = await post(`scans/${index}`);
    if (opening !== openings) return;
    file = scene.file;
    $("facts").title = scene.frame;
    viewer.open(scene, scene.objects);
    editor.open(new Draft(scene, showState), scene);
    showState();
  } catch (error) {
    if (opening !== openings) return;
    notice();
    alarm(error.message, false);
  }
}

async function finish() {
  const { draft } = editor;
  draft.keep = true;
  await draft.save();
  if (draft.error || draft !== editor.draft) return;
  if (index < scans.length - 1) return open(index + 1);
  const left = scans.filter(({ labelled }) => !labelled).length;
  notice(`That was the last scan. ${left ? `Still without labels: ${left}.` : "All have labels."}`);
  setTimeout(() => editor.adding || notice(), 4000);
}

$("scans").onchange = () => (open($("scans").selectedIndex), $("scans").blur());
$("previous").onclick = () => open(index - 1);
$("next").onclick = () => open(index + 1);
$("done").onclick = finish;
$("retry").onclick = () => editor.draft.save();
$("reopen").onclick = () => open(index, true);
addEventListener("beforeunload", (event) => editor.draft?.unsaved && event.preventDefault());

open(Math.max(scans.findIndex(({ name }) => `#${encodeURIComponent(name)}` === location.hash), 0));
