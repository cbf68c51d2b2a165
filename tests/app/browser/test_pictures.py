"""What is drawn, judged by its pixels, and what is read from it."""

import numpy as np
import pytest
from matplotlib import colormaps

import barchan as bc

expect = pytest.importorskip("playwright.sync_api").expect


def colours(fractions, palette="magma"):
    return colormaps[palette](np.asarray(fractions, float), bytes=True)


@pytest.fixture(scope="module")
def cloud():
    """A ball that travels along x through 4,000 scattered nodes, and fades."""
    points = np.random.default_rng(0).random((4000, 3)) * [4, 2, 1]
    at = np.linspace(0.5, 3.5, 13)
    balls = [np.exp(-np.square(points - [x, 1, 0.5]).sum(axis=1) / 0.3) / x**2 for x in at]
    return bc.PODSurrogate(bc.Mesh(points, np.full(4000, 0.002))).fit({"at": at}, {"C": np.array(balls)})


def test_dragging_redraws_the_librarys_prediction_before_the_button_is_let_go(page, explorer, model):
    explorer.open(model)
    track = explorer.slider("at").bounding_box()
    middle = track["y"] + track["height"] / 2
    page.mouse.move(track["x"] + track["width"] / 2, middle)
    page.mouse.down()
    nodes = np.array([[5, 7], [8, 6], [12, 9], [15, 7], [1, 1]])  # The last is in the hole, and clear.
    places = np.c_[(nodes[:, 0] + 0.5) / 21, 1 - (nodes[:, 1] + 0.5) / 11].tolist()
    for across, at in ((track["x"], 0.5), (track["x"] + track["width"], 1.5)):
        page.mouse.move(across, middle, steps=3)
        values = model.predict([at, 2.5])["T"][tuple(nodes.T)]
        explorer.eventually(lambda: explorer.pixels(places), colours(values), 6)
    page.mouse.up()


def test_the_keyboard_moves_sliders_the_probe_and_the_choice_of_field(page, explorer, model):
    explorer.open(model)
    explorer.slider("tilt").press("End")
    explorer.slider("tilt").press("ArrowLeft")
    expect(explorer.box("tilt")).to_have_value("3.97")
    page.get_by_role("radio", name="T", exact=True).press("ArrowRight")
    page.locator("#picture").press("Shift+ArrowRight")
    speed = np.linalg.norm(model.predict([1, 3.97])["U"][12, 5])
    expect(page.locator("#readout")).to_contain_text(f"x 1.21 y 0.5 |U| {speed:.4g} ±")

    explorer.pick("y")
    explorer.pick("Uncertainty")
    expect(page.locator("#quantity")).to_have_text("\N{GREEK SMALL LETTER SIGMA} of U y")
    page.hover("#picture")
    mean, deviation = (part["U"][10, 5, 1] for part in model.predict([1, 3.97], return_std=True))
    assert explorer.reading("U y")[1] == [pytest.approx(mean, rel=1e-3), pytest.approx(deviation, rel=0.05)]


def test_a_curve_moves_and_names_stay_text(page, explorer):
    name, x = "<img src=x id=planted>", np.linspace(0, 1, 5)
    levels = np.linspace(0, 1, 5)
    fields = {name: np.outer(levels, np.ones(5)), "other": np.outer(levels, x)}
    page.emulate_media(color_scheme="dark")
    explorer.open(bc.PODSurrogate(bc.Grid(x)).fit({name: levels}, fields), name)
    page.get_by_label("Scale to this frame").uncheck()
    explorer.type(name, 0.75)
    explorer.eventually(explorer.spot, [0.5, 0.29 / 1.08], 0.01)
    page.hover("#picture")
    for place in ("#title", ".name", "#quantity", "#readout", "#fields"):
        expect(page.locator(place)).to_contain_text(name)
    expect(page.locator("#planted")).to_have_count(0)


def test_a_curves_uncertainty_is_the_librarys_band_round_the_curve(page, explorer):
    x, at = np.linspace(0, 1, 41), np.linspace(0.2, 0.8, 6)
    model = bc.PODSurrogate(bc.Grid(x)).fit({"at": at}, np.exp(-(((x - at[:, None]) / 0.1) ** 2)))
    explorer.open(model, view="#at=0.5&view.show=uncertainty&view.scale=frame")
    expect(page.locator("#quantity")).to_have_text("field, with its 90% band")
    low, high = model.predict_band([0.5])
    downs = np.arange(0.001, 1, 0.002)
    opacity = explorer.pixels([[0.5, down] for down in downs])[:, 3]
    values = high.max() + (high.max() - low.min()) * (0.04 - 1.08 * downs)
    seen = [values[opacity > 30].min(), values[opacity.argmax()], values[opacity > 30].max()]
    assert high[20] - low[20] > 0.1
    np.testing.assert_allclose(seen, [low[20], model.predict([0.5])[20], high[20]], atol=0.02)


def test_a_slice_moves_through_a_grid_and_between_its_layers(explorer):
    grid = bc.Grid(np.linspace(0, 1, 5), np.linspace(0, 2, 5), np.linspace(0, 3, 5))
    height = grid.points[:, 2].reshape(grid.shape)
    explorer.open(bc.PODSurrogate(grid).fit([1, 2], [height, height]), view="#view.scale=training")
    explorer.pick("z")
    for z in (3, 0, 1):
        explorer.type("z", z)
        explorer.eventually(lambda: explorer.pixels([[0.1, 0.1], [0.8, 0.9]]), colours([z / 3] * 2), 3)


def test_a_slice_finds_the_feature_keeps_its_place_and_scales_to_itself(page, explorer, cloud):
    explorer.open(cloud, view="#at=1")
    explorer.type("at", 3)
    explorer.pick("x")
    explorer.eventually(lambda: float(explorer.box("x").input_value()), 3, 0.1)
    expect(page.get_by_label("Scale to this slice")).to_be_checked()
    explorer.eventually(explorer.spot, [0.5, 0.5], 0.12)
    explorer.type("at", 2)
    explorer.eventually(lambda: float(explorer.box("x").input_value()), 2, 0.1)

    explorer.type("x", 2.8)
    expect(page.get_by_label("Follow the feature")).not_to_be_checked()
    explorer.pick("y")
    explorer.pick("x")
    explorer.settle()
    expect(explorer.box("x")).to_have_value("2.8")
    assert 0.01 < explorer.colour_range()[1] < 0.12  # The volume reaches 0.25.

    explorer.type("x", 9)
    expect(page.locator("#notice")).to_contain_text("A slice at 9 misses the domain")
    expect(page.locator("#stale")).to_be_visible()


def test_pointing_at_a_slice_gives_the_models_value_there_and_its_error_bar(page, explorer, cloud):
    explorer.open(cloud, view="#at=2.1&view.slice=z&view.z=0.4")
    page.mouse.move(*explorer.place(0.6, 0.4))
    place, (value, error) = explorer.reading("C")
    np.testing.assert_allclose(place, [2.4, 1.2, 0.4], atol=0.01)
    mean, deviation = (part["C"][0] for part in cloud.predict_at([2.1], [place], return_std=True))
    assert (value, error) == (pytest.approx(mean, rel=0.005), pytest.approx(deviation, rel=0.06))
    nearest = np.linalg.norm(cloud.domain.points - place, axis=1).argmin()
    assert cloud.predict([2.1])["C"][nearest] != pytest.approx(value, rel=0.02)


def test_a_surface_turns(explorer):
    turns, heights = np.reshape(np.meshgrid(np.arange(60) * np.pi / 30, np.linspace(-1, 1, 20)), (2, -1))
    tube = bc.Mesh(np.c_[np.cos(turns), np.sin(turns), heights], np.full(1200, np.pi / 300))
    explorer.open(bc.PODSurrogate(tube).fit([1, 2], [1.0 * (np.cos(turns) > 0)] * 2))
    explorer.type("Tilt", 0)
    lit = 0.55 + 0.45 * 6 / 7
    for azimuth, fraction in ((0, 1), (180, 0)):
        explorer.type("Turn", azimuth)
        expected = [colours(fraction, "plasma") * np.array([lit, lit, lit, 1]), [0] * 4]
        explorer.eventually(lambda: explorer.pixels([[0.5, 0.5], [0, 0]]), expected, 8)
    explorer.page.hover("#picture")
    place, (value,) = explorer.reading("field")
    np.testing.assert_allclose([*place, value], [-1, 0, 0, 0], atol=0.12)


@pytest.mark.parametrize("moving", ["mesh", "solid"])
def test_a_shape_is_drawn_as_it_changes_between_axes_that_stay(page, explorer, moving):
    grid, lengths = bc.Grid(np.linspace(0, 2, 41), np.linspace(0, 1, 11)), np.linspace(1, 2, 6)
    if moving == "mesh":
        meshes = [bc.Mesh(grid.points * [length / 2, 1], grid.volumes * length / 2) for length in lengths]
        domain, fields = meshes[0], bc.ShapedField([1 + mesh.points[:, 0] for mesh in meshes], meshes)
    else:
        x = grid.points[:, 0].reshape(grid.shape)
        domain, fields = grid, np.where(x < 0.95 * lengths[:, None, None], 1 + x, np.nan)
    explorer.open(bc.PODSurrogate(domain).fit({"length": lengths}, fields))
    axis = page.locator("#x-axis").inner_text()
    for length, opacities in ((1.1, [255, 0, 0]), (1.7, [255, 255, 0])):
        explorer.type("length", length)
        explorer.eventually(
            lambda: explorer.pixels([[0.4, 0.5], [0.7, 0.5], [0.95, 0.5]])[:, 3], opacities, 0
        )
        assert page.locator("#x-axis").inner_text() == axis
    page.mouse.move(*explorer.place(0.7, 0.5))
    place, numbers = explorer.reading("field")
    assert numbers[0] == pytest.approx(1 + place[0], abs=0.03)
    page.mouse.move(*explorer.place(0.97, 0.5))
    expect(page.locator("#readout")).to_contain_text("outside")


def test_a_mode_moves_an_image_with_its_rows_downwards_and_resets(page, explorer, image_modes):
    explorer.open(image_modes)
    explorer.type("mode1", 2)
    image = image_modes.at([2, 0])
    column = image.sum(axis=0) @ np.arange(16) / image.sum()
    assert abs(column - 7) == pytest.approx(4, abs=0.1)
    explorer.eventually(explorer.spot, [(column + 0.5) / 16, 2.5 / 12], 0.02)
    page.mouse.move(*explorer.place((round(column) + 0.5) / 16, 2.5 / 12))
    place, (value,) = explorer.reading("density")
    np.testing.assert_allclose([*place, value], [2, round(column), image[2, round(column)]], atol=0.05)
    page.get_by_role("button", name="Reset to the mean").click()
    expect(explorer.box("mode1")).to_have_value("0")
    explorer.eventually(explorer.spot, [7.5 / 16, 2.5 / 12], 0.02)


def test_the_colours_hold_a_mode_at_three_standard_deviations(page, explorer):
    radii = np.hypot(*np.indices((15, 15)) - 7)
    blobs = np.exp(-((radii / np.array([2.4, 3, 3.6])[:, None, None]) ** 2))
    modes = bc.TangentPCA(n_components=1).fit(blobs / blobs.sum(axis=(1, 2), keepdims=True))
    score = max((-3, 3), key=lambda score: modes.at([score]).max())
    peak = modes.at([score]).max()
    assert peak > 1.5 * modes.at([score / 2]).max()
    explorer.open(modes, view=f"#mode1={score}&view.scale=training")
    expected = colours(modes.at([score])[7, [7, 8]] / peak)
    np.testing.assert_allclose(explorer.pixels([[0.5, 0.5], [8.5 / 15, 0.5]]), expected, atol=8)


def test_a_mode_moves_a_cloud(explorer, cloud_modes):
    explorer.open(cloud_modes)
    explorer.slider("mode1").press("End")
    side = np.sign(cloud_modes.at([3]).points[:, 0].mean() - 2)
    explorer.eventually(lambda: explorer.spot()[0], 0.5 + side * 0.5 / 1.12, 0.01)
