"""A server of our own, and headless Chromium to visit it."""

import shutil
import threading

import numpy as np
import pytest
import uvicorn

from barchan.app import create_app, listen

playwright = pytest.importorskip("playwright.sync_api")

QUIET = ["--disable-gpu", "--disable-quic", "--no-first-run", "--disable-background-networking"]
QUIET += ["--disable-component-update", "--disable-sync"]
PIXELS = """places => places.map(([across, down]) => {
  const canvas = document.getElementById("picture");
  return [...canvas.getContext("2d").getImageData(across * canvas.width, down * canvas.height, 1, 1).data];
})"""
# The centre of the bright, opaque pixels, as fractions of the picture.
SPOT = """() => {
  const { width, height } = picture;
  const { data } = picture.getContext("2d").getImageData(0, 0, width, height);
  let [count, across, down] = [0, 0, 0];
  for (let pixel = 0; pixel < width * height; pixel++) {
    if (data[4 * pixel] < 200 || data[4 * pixel + 3] < 255) continue;
    [count, across, down] = [count + 1, across + (pixel % width), down + pixel / width];
  }
  return [across / count / width, down / count / height];
}"""
playwright.expect.set_options(timeout=20_000)


@pytest.fixture(scope="package")
def chromium():
    program = next(filter(None, map(shutil.which, ("chromium", "chromium-browser", "google-chrome"))), None)
    if program is None:
        pytest.skip("needs Chromium on PATH")
    with playwright.sync_playwright() as driver:
        yield driver.chromium.launch(executable_path=program, args=QUIET)


@pytest.fixture
def page(request, chromium):
    """A desktop's page, or a touch screen's for a test marked `phone`. It must raise no error."""
    options = {"viewport": {"width": 1200, "height": 700}}
    if request.node.get_closest_marker("phone"):
        options = {"viewport": {"width": 390, "height": 740}, "has_touch": True, "is_mobile": True}
    page, faults = chromium.new_page(**options), []
    page.on("pageerror", lambda error: faults.append(error))
    yield page
    page.close()
    assert faults == []


@pytest.fixture
def server():
    server = Server()
    yield server
    server.stop()


@pytest.fixture
def explorer(page, server):
    """The page may ask no other server for anything."""
    yield Explorer(page, server)
    foreign = page.evaluate(
        "performance.getEntriesByType('resource').filter((each) => !each.name.startsWith(origin))"
    )
    page.goto("about:blank")
    assert foreign == []


class Server:
    """It keeps its port when it is started again."""

    port, running = 0, None

    def start(self, model, title="model"):
        listener = listen("127.0.0.1", self.port)
        self.port = listener.getsockname()[1]
        self.address = f"http://127.0.0.1:{self.port}/"
        self.running = uvicorn.Server(uvicorn.Config(create_app(model, title), log_level="error", ws="none"))
        self.thread = threading.Thread(target=self.running.run, args=([listener],))
        self.thread.start()

    def stop(self):
        if self.running:
            self.running.should_exit = True
            self.thread.join()


class Explorer:
    """What a person does on the page."""

    def __init__(self, page, server):
        self.page, self.server = page, server

    def open(self, model, title="model", view=""):
        self.server.start(model, title)
        self.page.goto(self.server.address + view)
        self.settle()

    def settle(self):
        self.page.wait_for_selector("#plot[aria-busy=false]", state="attached")

    def slider(self, name):
        return self.page.get_by_role("slider", name=name, exact=True)

    def box(self, name):
        return self.page.get_by_label(f"{name}, exact value")

    def type(self, name, value):
        self.box(name).fill(str(value))
        self.box(name).press("Enter")

    def pick(self, name):
        self.page.get_by_role("radio", name=name, exact=True).press("Space")

    def place(self, across, down):
        """The page's coordinates of these fractions of the picture."""
        box = self.page.locator("#picture").bounding_box()
        return box["x"] + across * box["width"], box["y"] + down * box["height"]

    def reading(self, label):
        """The readout's coordinates, and its value with any error bar, once it names this `label`."""
        last = self.page.locator("#readout span").last
        playwright.expect(last).to_contain_text(label)
        *place, value = self.page.locator("#readout span").all_inner_texts()
        numbers = value.removeprefix(label).split("±")
        return [float(part.split()[-1]) for part in place], [float(part) for part in numbers]

    def colour_range(self):
        """The first and the last label of the colour bar."""
        labels = self.page.locator("#colour-axis span").all_inner_texts()
        return float(labels[0]), float(labels[-1])

    def download(self, label):
        with self.page.expect_download() as event:
            self.page.get_by_role("button", name=label, exact=True).click()
        return event.value.suggested_filename, event.value.path()

    def pixels(self, places):
        return np.array(self.page.evaluate(PIXELS, places))

    def spot(self):
        return np.array(self.page.evaluate(SPOT), float)

    def eventually(self, measure, expected, tolerance):
        """Frames arrive a moment after the control has moved."""
        for _ in range(200):
            if np.allclose(seen := measure(), expected, rtol=0, atol=tolerance):
                return
            self.page.wait_for_timeout(50)
        np.testing.assert_allclose(seen, expected, rtol=0, atol=tolerance)
