"""The explorer in headless Chromium, judged by its pixels."""

import shutil
import threading

import numpy as np
import pandas as pd
import pytest
import uvicorn
from matplotlib import colormaps

import barchan as bc
from barchan.app import create_app, listen

playwright = pytest.importorskip("playwright.sync_api")
expect = playwright.expect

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


@pytest.fixture(scope="module")
def page():
    chromium = next(filter(None, map(shutil.which, ("chromium", "chromium-browser", "google-chrome"))), None)
    if chromium is None:
        pytest.skip("needs Chromium on PATH")
    with playwright.sync_playwright() as driver:
        browser = driver.chromium.launch(executable_path=chromium, args=QUIET)
        yield browser.new_page(viewport={"width": 1200, "height": 600})


@pytest.fixture
def explore(page):
    """Serve a model and open it. The page must raise no error and ask no other server for anything."""
    running, faults = [], []
    page.on("pageerror", lambda error: faults.append(error))

    def start(model, title="model"):
        listener = listen("127.0.0.1", 0)
        server = uvicorn.Server(uvicorn.Config(create_app(model, title), log_level="error", ws="none"))
        running.append((server, threading.Thread(target=server.run, args=([listener],))))
        running[-1][1].start()
        page.goto(f"http://127.0.0.1:{listener.getsockname()[1]}/")
        page.wait_for_selector("#readout b")

    yield start
    foreign = page.evaluate(
        "performance.getEntriesByType('resource').filter((each) => !each.name.startsWith(origin))"
    )
    page.goto("about:blank")
    for server, thread in running:
        server.should_exit = True
        thread.join()
    assert faults == foreign == []


def eventually(page, script, expected, tolerance, argument=None):
    """Frames arrive a moment after the control has moved."""
    for _ in range(200):
        seen = np.array(page.evaluate(script, argument), float)
        if np.allclose(seen, expected, rtol=0, atol=tolerance):
            return
        page.wait_for_timeout(50)
    np.testing.assert_allclose(seen, expected, rtol=0, atol=tolerance)


def colours(fractions, palette="magma"):
    return colormaps[palette](np.asarray(fractions, float), bytes=True)


def slider(page, name):
    return page.get_by_role("slider", name=name, exact=True)


def type_value(page, name, value):
    box = page.get_by_label(f"{name}, exact value")
    box.fill(str(value))
    box.press("Enter")


def test_dragging_redraws_the_librarys_prediction_before_the_button_is_let_go(page, explore, model):
    explore(model)
    track = slider(page, "at").bounding_box()
    middle = track["y"] + track["height"] / 2
    page.mouse.move(track["x"] + track["width"] / 2, middle)
    page.mouse.down()
    nodes = np.array([[5, 7], [8, 6], [12, 9], [15, 7], [1, 1]])
    places = np.c_[(nodes[:, 0] + 0.5) / 21, 1 - (nodes[:, 1] + 0.5) / 11].tolist()
    for across, at in ((track["x"], 0.5), (track["x"] + track["width"], 1.5)):
        page.mouse.move(across, middle, steps=3)
        values = model.predict([at, 2.5])["T"][tuple(nodes.T)]
        eventually(page, PIXELS, colours(values), 6, places)  # The last node is in the hole, and clear.
    page.mouse.up()


def test_the_keyboard_moves_sliders_the_probe_and_the_choice_of_field(page, explore, model):
    explore(model)
    slider(page, "tilt").press("End")
    slider(page, "tilt").press("ArrowLeft")
    expect(page.get_by_label("tilt, exact value")).to_have_value("3.97")
    page.get_by_role("radio", name="T", exact=True).press("ArrowRight")
    page.locator("#picture").press("Shift+ArrowRight")
    speed = np.linalg.norm(model.predict([1, 3.97])["U"][12, 5])
    expect(page.locator("#readout")).to_have_text(f"x 1.21 y 0.5 |U| {speed:.4g}")

    page.get_by_role("radio", name="y", exact=True).press("Space")
    page.get_by_role("radio", name="Uncertainty").press("Space")
    expect(page.locator("#quantity")).to_have_text("\N{GREEK SMALL LETTER SIGMA} of U y")
    page.hover("#picture")
    deviation = model.predict([1, 3.97], return_std=True)[1]["U"][10, 5, 1]
    assert float(page.locator("#readout b").inner_text()) == pytest.approx(deviation, rel=1e-3)


def test_runs_are_marked_and_play_sweeps_until_stopped(page, explore, model):
    explore(model)
    expect(page.locator(".marks").first.locator("span:not(.nearest)")).to_have_count(6)
    slider(page, "at").press("Home")
    slider(page, "tilt").press("Home")
    expect(page.locator("#nearest-run")).to_have_text("Snapshot 1 of 6")
    page.get_by_label("Next training run").click()
    expect(page.get_by_label("tilt, exact value")).to_have_value("3")

    slider(page, "at").press("Space")
    eventually(page, f"({SPOT})()[0] > 0.5", True, 0)
    page.get_by_label("Play along at").click()
    expect(page.get_by_label("Play along at")).to_have_attribute("aria-pressed", "false")

    type_value(page, "at", 2)
    expect(page.locator("#notice")).to_contain_text("Extrapolating: at")


def test_the_download_holds_the_current_prediction(page, explore, model):
    explore(model, "bump")
    type_value(page, "at", 0.75)
    with page.expect_download() as event:
        page.get_by_label("Download as CSV").click()
    assert event.value.suggested_filename == "bump-prediction.csv"
    np.testing.assert_allclose(pd.read_csv(event.value.path())["T"], model.predict([0.75, 2.5])["T"].ravel())


def test_a_curve_moves_and_names_stay_text(page, explore):
    name, x = "<img src=x id=planted>", np.linspace(0, 1, 5)
    levels = np.linspace(0, 1, 5)
    fields = {name: np.outer(levels, np.ones(5)), "other": np.outer(levels, x)}
    explore(bc.PODSurrogate(bc.Grid(x)).fit({name: levels}, fields), name)
    page.emulate_media(color_scheme="dark")
    page.get_by_label("Scale to this frame").uncheck()
    type_value(page, name, 0.75)
    eventually(page, SPOT, [0.5, 0.29 / 1.08], 0.01)
    page.hover("#picture")
    for place in ("#title", ".name", "#quantity", "#readout", "#fields"):
        expect(page.locator(place)).to_contain_text(name)
    expect(page.locator("#planted")).to_have_count(0)


def test_a_slice_moves_through_a_volume(page, explore):
    grid = bc.Grid(np.linspace(0, 1, 5), np.linspace(0, 2, 5), np.linspace(0, 3, 5))
    height = grid.points[:, 2].reshape(grid.shape)
    explore(bc.PODSurrogate(grid).fit([1, 2], [height, height]))
    page.get_by_role("radio", name="z").press("Space")
    for key, fraction in (("End", 1), ("Home", 0)):
        slider(page, "z").press(key)
        eventually(page, PIXELS, colours([fraction] * 2), 3, [[0.1, 0.1], [0.8, 0.9]])


def test_a_surface_turns(page, explore):
    turns, heights = np.reshape(np.meshgrid(np.arange(60) * np.pi / 30, np.linspace(-1, 1, 20)), (2, -1))
    tube = bc.Mesh(np.c_[np.cos(turns), np.sin(turns), heights], np.full(1200, np.pi / 300))
    explore(bc.PODSurrogate(tube).fit([1, 2], [1.0 * (np.cos(turns) > 0)] * 2))
    type_value(page, "Tilt", 0)
    lit = 0.55 + 0.45 * 6 / 7
    for azimuth, fraction in ((0, 1), (180, 0)):
        type_value(page, "Turn", azimuth)
        eventually(
            page,
            PIXELS,
            [colours(fraction, "plasma") * np.array([lit, lit, lit, 1]), [0] * 4],
            8,
            [[0.5, 0.5], [0, 0]],
        )


def test_a_mode_moves_an_image_with_its_rows_downwards(page, explore, image_modes):
    explore(image_modes)
    type_value(page, "mode1", 2)
    image = image_modes.at([2, 0])
    column = image.sum(axis=0) @ np.arange(16) / image.sum()
    assert abs(column - 7) == pytest.approx(4, abs=0.1)
    eventually(page, SPOT, [(column + 0.5) / 16, 2.5 / 12], 0.02)


def test_a_mode_moves_a_cloud(page, explore, cloud_modes):
    explore(cloud_modes)
    slider(page, "mode1").press("End")
    side = np.sign(cloud_modes.at([3]).points[:, 0].mean() - 2)
    eventually(page, f"({SPOT})()[0]", 0.5 + side * 0.5 / 1.12, 0.01)
