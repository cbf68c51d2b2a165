"""The boxes, the training runs, the quantities and the downloads, with a mouse and with a finger."""

import json

import numpy as np
import pandas as pd
import pytest
from PIL import Image

import barchan as bc

expect = pytest.importorskip("playwright.sync_api").expect

LOW, HIGH = 0.0100049, 0.0378951
# Whether the middle of an element is on the screen, with nothing over it.
UNCOVERED = """element => {
  const { x, y, width, height } = element.getBoundingClientRect();
  return element.contains(document.elementFromPoint(x + width / 2, y + height / 2));
}"""


@pytest.fixture(scope="module")
def ramp():
    """A field that is the parameter `x0` throughout, beside three that do nothing."""
    runs = bc.surrogate.first_design({"x0": (0, 1), "load": (0, 1), "c": (0, 1), "d": (0, 1)}, 16)
    runs = (runs - runs.min()) / (runs.max() - runs.min()) * [HIGH - LOW, 3000, 1, 1] + [LOW, 0, 0, 0]
    fields = runs.x0.to_numpy()[:, None, None] * np.ones((3, 3))
    return bc.PODSurrogate(bc.Grid(range(3), range(3))).fit(runs, fields)


def in_use(explorer, name):
    """The value that the page last sent to the server."""
    explorer.settle()
    return float(
        explorer.page.evaluate("name => new URLSearchParams(location.hash.slice(1)).get(name)", name)
    )


def test_the_box_shows_the_value_in_use_and_takes_what_a_person_means(page, explorer, ramp):
    explorer.open(ramp)
    explorer.slider("x0").press("ArrowRight")
    assert float(explorer.box("x0").input_value()) == in_use(explorer, "x0")
    for typed, meant in {"0,02": 0.02, " 2.5E\N{MINUS SIGN}2 ": 0.025, "0.0239123": 0.0239123}.items():
        explorer.type("x0", typed)
        assert in_use(explorer, "x0") == float(explorer.box("x0").input_value()) == meant
    assert float(page.locator("#readout b").first.inner_text()) == pytest.approx(0.0239123, rel=1e-3)
    explorer.box("x0").press("ArrowUp")
    expect(explorer.box("x0")).to_have_value("0.0242")

    printed = page.locator(".ends").first.locator("span").all_inner_texts()[::2]
    assert printed == ["0.01", "0.0379"]
    for typed, end in zip(printed, ramp.parameter_ranges_[0], strict=True):
        explorer.type("x0", typed)
        assert in_use(explorer, "x0") == end
        expect(page.locator("#notice")).not_to_contain_text("outside")
    explorer.type("x0", 0.04)
    expect(page.locator("#notice")).to_contain_text("x0 = 0.04 is outside the training range")


def test_text_that_is_unclear_is_refused_and_typing_stops_the_play(page, explorer, ramp):
    explorer.open(ramp, view="#load=7")
    for typed, fault in (("1,500", "may mean 1.5 or 1500"), ("7 kN", "is not a number")):
        explorer.type("load", typed)
        expect(page.locator("#notice")).to_contain_text(f"{fault}, so load is still 7")
    for typed, meant in (("1,500.5", "1500.5"), ("1.500,25", "1500.25"), ("2 000", "2000"), ("4,500", "4.5")):
        explorer.type("load", typed)
        expect(explorer.box("load")).to_have_value(meant)

    page.get_by_label("Play along load").click()
    expect(explorer.box("load")).not_to_have_value("4.5")
    explorer.box("load").click()
    explorer.box("load").press("ControlOrMeta+a")
    explorer.box("load").press_sequentially("123\n", delay=60)
    assert in_use(explorer, "load") == 123


def test_runs_are_marked_and_play_sweeps_until_stopped(page, explorer, model):
    explorer.open(model)
    expect(page.locator(".marks").first.locator("span:not(.nearest)")).to_have_count(6)
    explorer.slider("at").press("Home")
    explorer.slider("tilt").press("Home")
    expect(page.locator("#nearest-run")).to_have_text("1 of 6: Run 1")
    page.get_by_label("Next training run").click()
    expect(explorer.box("tilt")).to_have_value("3")
    explorer.slider("at").press("Space")
    explorer.eventually(lambda: explorer.spot()[0] > 0.5, True, 0)
    page.get_by_label("Play along at").click()
    expect(page.get_by_label("Play along at")).to_have_attribute("aria-pressed", "false")


def test_a_run_has_its_name_its_simulation_and_the_difference(page, explorer, tmp_path):
    slopes = np.linspace(1, 2, 9)
    runs = pd.DataFrame({"slope": slopes}, index=[f"case_{index}.vtu" for index in range(9)])
    noisy = slopes + 0.05 * np.random.default_rng(0).normal(size=9)
    model = bc.PODSurrogate(bc.Grid([0, 1], [0, 1])).fit(runs, {"T": noisy[:, None, None] * np.ones((2, 2))})
    model.save(tmp_path / "whole.barchan")
    explorer.open(bc.load(tmp_path / "whole.barchan"), view="#slope=1.26")
    explorer.pick("Simulation")
    expect(page.locator("#nearest-run")).to_have_text("3 of 9: case_2.vtu")
    page.hover("#picture")
    assert explorer.reading("simulated T")[1] == pytest.approx([noisy[2]], rel=1e-3)
    explorer.pick("Difference")
    page.get_by_label("Next training run").press("Enter")
    explorer.settle()
    page.hover("#picture", position={"x": 9, "y": 9})
    miss = model.predict([slopes[3]])["T"][0, 0] - noisy[3]
    explorer.eventually(lambda: explorer.reading("error of T")[1][0] / miss, 1, 0.01)
    explorer.type("slope", 1.3)
    expect(page.get_by_role("radio", name="Prediction")).to_be_checked()


def test_a_model_without_snapshots_offers_no_simulation(page, explorer, model, tmp_path):
    model.save(tmp_path / "light.barchan", snapshots=False)
    explorer.open(bc.load(tmp_path / "light.barchan"), view="#view.field=U&view.scale=training")
    expect(page.locator("#showings label")).to_have_text(["Prediction", "Uncertainty"])
    assert explorer.colour_range() == pytest.approx((5, 20), abs=2)


def test_results_and_quantities_follow_the_sliders_with_error_bars(page, explorer):
    x, load = np.linspace(0, 1, 5), np.linspace(1, 3, 7)
    fields, results = {"T": np.outer(load**2, x)}, {"drag (N)": np.sin(3 * load)}
    model = bc.PODSurrogate(bc.Grid(x)).fit({"load": load}, fields, results)
    explorer.open(model)
    for text in ("max(T)", "max(q)"):
        page.get_by_label("New quantity").fill(text)
        page.get_by_label("New quantity").press("Enter")
        expect(page.locator("#quantity-rows th")).to_have_text(["drag (N)", "max(T)"])
    expect(page.locator("#quantity-fault")).to_contain_text("q")
    explorer.type("load", 2.5)
    explorer.settle()
    page.reload()
    values, stds = model.quantity(["'drag (N)'", "max(T)"], [2.5], return_std=True)
    cells = page.locator("#quantity-rows th + td")
    expect(cells).to_contain_text(["±", "±"])
    shown = np.array([text.split("±") for text in cells.all_inner_texts()], float)
    np.testing.assert_allclose(shown[:, 0], list(values.values()), rtol=1e-3)
    np.testing.assert_allclose(shown[:, 1], list(stds.values()), rtol=0.05)


def test_a_model_of_results_alone_has_no_picture(page, explorer):
    load = np.linspace(1, 3, 7)
    explorer.open(bc.Surrogate().fit({"load": load}, results={"drag": 2 * load}))
    explorer.type("load", 3.5)
    expect(page.locator("#notice")).to_contain_text("outside the training range")
    explorer.eventually(lambda: float(page.locator("#quantity-rows b").inner_text()), 7, 0.1)
    expect(page.locator("#picture")).to_be_hidden()


def test_downloads_hold_the_prediction_and_its_parameters(explorer, model):
    explorer.open(model, "bump", "#at=0.75")
    name, path = explorer.download("Download as CSV")
    table = pd.read_csv(path)
    assert (name, set(table["at"]), set(table["tilt"])) == ("bump_at=0.75_tilt=2.5.csv", {0.75}, {2.5})
    np.testing.assert_allclose(table["T"], model.predict([0.75, 2.5])["T"].ravel())
    name, path = explorer.download("Download")
    assert (name, np.load(path)["at"]) == ("bump_at=0.75_tilt=2.5.npz", 0.75)
    name, path = explorer.download("Save this view as a PNG")
    assert name == "bump_T_prediction_at=0.75_tilt=2.5.png"
    assert json.loads(Image.open(path).text["Parameters"]) == {"at": 0.75, "tilt": 2.5}


def test_an_image_is_downloaded_as_it_is_seen(explorer, image_modes):
    explorer.open(image_modes, view="#mode1=1")
    expected = image_modes.at([1, 0])
    name, path = explorer.download("Download")
    picture = Image.open(path)
    white = json.loads(picture.text["Limits"])[1]
    assert name == "model_mode1=1_mode2=0.png"
    np.testing.assert_allclose(np.asarray(picture) / 255, expected / white, atol=0.002)
    table = pd.read_csv(explorer.download("Download as CSV")[1])
    np.testing.assert_allclose(table.pivot(index="row", columns="column", values="density"), expected)


@pytest.mark.phone
def test_a_tap_reads_the_place_tapped_and_the_reading_follows_a_slider(page, explorer, model):
    explorer.open(model)
    page.touchscreen.tap(*explorer.place(0.75, 0.3))
    place, numbers = explorer.reading("T")
    np.testing.assert_allclose(place, [1.525, 0.72], atol=0.02)
    assert numbers[0] == pytest.approx(model.predict_at([1, 2.5], [place])["T"][0], abs=0.002)
    track = explorer.slider("at").bounding_box()
    explorer.slider("at").tap(position={"x": track["width"] - 2, "y": 10})
    expected = model.predict_at([1.5, 2.5], [place])["T"][0]
    explorer.eventually(lambda: explorer.reading("T")[1][0], expected, 0.002)


@pytest.mark.phone
def test_on_a_phone_every_slider_is_in_reach_while_the_colour_bar_is_in_sight(page, explorer, ramp):
    explorer.open(ramp)
    assert page.evaluate("document.documentElement.scrollWidth") == 390
    assert page.locator("aside").evaluate("panel => panel.scrollHeight <= panel.clientHeight")
    for name in ramp.parameter_names_:
        explorer.slider(name).evaluate("slider => slider.scrollIntoView({ block: 'nearest' })")
        for part in (explorer.slider(name), page.locator("#colour-bar"), page.locator("#picture")):
            assert part.evaluate(UNCOVERED), name
