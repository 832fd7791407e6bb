// The page that `detect` writes.

import { content } from "dom";
import { Viewer } from "viewer";

const scene = content();
window.viewer = new Viewer();
viewer.open(scene, scene.objects);
