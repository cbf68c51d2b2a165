"""The explorer and the report in headless browsers. Tests marked `firefox` run in Firefox as well."""

import shutil
import threading

import numpy as np
import pytest
import uvicorn

from barchan.app import create_app, listen

playwright = pytest.importorskip("playwright.sync_api")

QUIET = ["--disable-gpu", "--disable-quic", "--no-first-run", "--disable-background-networking"]
QUIET += ["--disable-component-update", "--disable-sync"]
PROGRAMS = {
    "chromium": ("chromium", "chromium-browser", "google-chrome"),
    "firefox": ("firefox-esr", "firefox"),
}
# A stock Firefox is driven over WebDriver BiDi, which cannot yet override these.
SYSTEM_MEDIA = dict.fromkeys(("color_scheme", "reduced_motion", "forced_colors", "contrast"), "null")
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


def pytest_generate_tests(metafunc):
    if metafunc.definition.get_closest_marker("firefox"):
        metafunc.parametrize("engine", PROGRAMS)


@pytest.fixture
def engine():
    return "chromium"


@pytest.fixture(scope="package")
def browsers():
    """A function from an engine's name to its browser, which is started once."""
    started = {}

    def browser(engine):
        program = next(filter(None, map(shutil.which, PROGRAMS[engine])), None)
        if program is None:
            pytest.skip(f"needs {engine} on PATH")
        if engine not in started:
            options = {"args": QUIET} if engine == "chromium" else {"channel": "moz-firefox"}
            started[engine] = getattr(driver, engine).launch(executable_path=program, **options)
        return started[engine]

    with playwright.sync_playwright() as driver:
        yield browser


@pytest.fixture
def page(request, browsers, engine):
    """A desktop's page, or a touch screen's for a test marked `phone`. It must raise no error."""
    options = {"viewport": {"width": 1200, "height": 700}}
    if request.node.get_closest_marker("phone"):
        options = {"viewport": {"width": 390, "height": 740}, "has_touch": True, "is_mobile": True}
    page, faults = browsers(engine).new_page(**options, **SYSTEM_MEDIA), []
    page.on("pageerror", lambda error: faults.append(error))
    yield page
    page.close()
    assert faults == []


@pytest.fixture
def explorer(page):
    """The page may ask no other server for anything."""
    explorer = Explorer(page)
    yield explorer
    foreign = page.evaluate(
        "performance.getEntriesByType('resource').filter((each) => !each.name.startsWith(origin))"
    )
    page.goto("about:blank")
    explorer.stop()
    assert foreign == []


class Explorer:
    """A server, and what a person does on its page."""

    def __init__(self, page):
        self.page, self.port, self.server = page, 0, None

    def serve(self, model, title="model"):
        """Start the server, on the same port as before."""
        listener = listen("127.0.0.1", self.port)
        self.port = listener.getsockname()[1]
        self.server = uvicorn.Server(uvicorn.Config(create_app(model, title), log_level="error", ws="none"))
        self.thread = threading.Thread(target=self.server.run, args=([listener],))
        self.thread.start()

    def stop(self):
        if self.server:
            self.server.should_exit = True
            self.thread.join()

    @property
    def address(self):
        return f"http://127.0.0.1:{self.port}/"

    def open(self, model, title="model", view=""):
        self.serve(model, title)
        self.page.goto(self.address + view)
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
