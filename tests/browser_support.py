"""A browser tab that is worked as a person would, by mouse or by finger."""

import io

import numpy as np
from PIL import Image

SIZES = {
    "desktop": {"viewport": {"width": 860, "height": 520}},
    "phone": {"viewport": {"width": 360, "height": 700}, "has_touch": True, "is_mobile": True},
}


class Tab:
    def __init__(self, page, touch):
        self.page, self.touch, self.faults, self.requests = page, touch, [], []
        self.devtools = page.context.new_cdp_session(page)
        page.set_default_timeout(60_000)
        page.on("pageerror", lambda error: self.faults.append(error.stack))
        page.on("request", lambda request: self.requests.append(request.url))
        page.on("dialog", self._answer)

    def _answer(self, dialog):
        if dialog.type == "alert":
            self.faults.append(dialog.message)
        dialog.accept()

    def open(self, url):
        self.requests.clear()
        self.page.goto(url)
        return self.ready()

    def ready(self):
        self.page.wait_for_selector("body[data-ready]", state="attached")
        return self

    def pixel(self, point):
        """Where a point of the levelled scan is drawn."""
        script = """point => {
            const {left, top} = boxes.getBoundingClientRect();
            const [x, y] = viewer.camera.projection()(point);
            return [left + x, top + y];
        }"""
        return np.array(self.page.evaluate(script, list(map(float, point))))

    def tap(self, pixel):
        (self.page.touchscreen.tap if self.touch else self.page.mouse.click)(*pixel)

    def click(self, selector):
        (self.page.tap if self.touch else self.page.click)(selector)

    def keys(self, *keys):
        for key in keys:
            self.page.keyboard.press(key)

    def drag(self, *strokes):
        """Each stroke is a start and an end. Two need two fingers."""
        steps = np.linspace(*np.swapaxes(strokes, 0, 1), 3).tolist()
        if self.touch:
            for kind, step in zip(("Start", "Move", "Move", "End"), [*steps, []], strict=True):
                fingers = [{"x": x, "y": y, "id": at} for at, (x, y) in enumerate(step)]
                event = {"type": f"touch{kind}", "touchPoints": fingers}
                if not fingers:
                    self.page.wait_for_timeout(100)  # or it is a fling, which the next tap stops
                self.devtools.send("Input.dispatchTouchEvent", event)
        else:
            self.page.mouse.move(*steps[0][0])
            self.page.mouse.down()
            self.page.mouse.move(*steps[-1][0], steps=2)
            self.page.mouse.up()

    def listed(self):
        return self.page.locator(".row > :nth-child(2)").all_text_contents()

    def selected(self):
        return self.page.locator(".row[aria-selected=true] > :first-child").all_text_contents()

    def picture(self):
        """(height, width, 3) of the whole tab."""
        self.page.evaluate("new Promise(requestAnimationFrame)")
        return np.asarray(Image.open(io.BytesIO(self.page.screenshot())), int)[..., :3]
