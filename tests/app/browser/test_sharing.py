"""The address, a server that stops or changes, and the report on small screens and on paper."""

import numpy as np
import pytest

import barchan as bc
from barchan.plot import report_figures
from barchan.plot.report import write_report

expect = pytest.importorskip("playwright.sync_api").expect

PLACES = [[0.3, 0.3], [0.5, 0.3], [0.7, 0.3]]


def test_the_address_holds_the_view(page, explorer, model):
    explorer.open(model)
    explorer.type("at", 0.7123)
    for choice in ("U", "y", "Uncertainty"):
        explorer.pick(choice)
    explorer.settle()
    address, before = page.evaluate("location.href"), explorer.pixels(PLACES)
    page.goto("about:blank")
    page.goto(address)
    explorer.settle()
    expect(explorer.box("at")).to_have_value("0.7123")
    expect(page.locator("#quantity")).to_have_text("\N{GREEK SMALL LETTER SIGMA} of U y")
    np.testing.assert_array_equal(explorer.pixels(PLACES), before)

    page.evaluate("location.hash = 'at=1.2&speed=3&view.field=p'")
    expect(explorer.box("at")).to_have_value("1.2")
    expect(page.locator("#notice")).to_contain_text("cannot show part of the address: speed=3, view.field=p")


def test_a_stale_picture_is_marked_until_the_server_is_back(page, explorer, model):
    explorer.open(model)
    explorer.server.stop()
    explorer.type("at", 1.5)
    expect(page.locator("#stale")).to_be_visible()
    expect(page.get_by_role("alert")).to_contain_text("The server does not answer")
    explorer.server.start(model)
    expect(page.locator("#stale")).to_be_hidden()
    expect(page.locator("#connection")).to_be_hidden()
    assert explorer.spot()[0] == pytest.approx(1.55 / 2.1, abs=0.02)


def test_a_hung_server_is_noticed(page, explorer, model):
    explorer.open(model)
    held, hung = [], [True]
    page.route("**/page/*", lambda route: held.append(route) if hung else route.continue_())
    explorer.type("at", 1.5)
    expect(page.locator("#stale")).to_be_visible()
    expect(page.get_by_role("alert")).to_contain_text("The server does not answer")
    hung.clear()
    expect(page.locator("#stale")).to_be_hidden()
    assert explorer.spot()[0] == pytest.approx(1.55 / 2.1, abs=0.02)


@pytest.mark.parametrize("lost", ["page/setup", "static/stage.js"])
def test_a_failed_first_load_is_shown_and_tried_again(page, explorer, model, lost):
    explorer.server.start(model)
    page.route(f"**/{lost}", lambda route: route.abort(), times=1)
    page.goto(explorer.server.address + "#at=0.6")
    expect(page.get_by_role("alert")).to_contain_text("The model could not be loaded")
    expect(explorer.box("at")).to_have_value("0.6")


def test_another_model_at_the_same_address_reloads_the_page(page, explorer, model):
    explorer.open(model)
    explorer.type("at", 0.6)
    explorer.server.stop()
    x, at = np.linspace(0, 1, 7), np.linspace(0, 1, 4)
    explorer.server.start(bc.PODSurrogate(bc.Grid(x)).fit({"at": at}, {"T": np.outer(at, x)}))
    expect(page.locator("main")).to_have_class("curve")
    expect(explorer.box("at")).to_have_value("0.6")
    expect(page.locator("#readout")).to_contain_text("max 0.6")


def test_the_report_is_readable_on_small_screens_and_on_paper(page, tmp_path):
    grid, at = bc.Grid(np.linspace(0, 2, 21), np.linspace(0, 1, 11)), np.linspace(0.5, 1.5, 9)
    bumps = np.exp(-((grid.points[:, 0] - at[:, None]) ** 2) / 0.5).reshape(9, *grid.shape)
    runs = np.column_stack([at, 1.23456e-5 * at, 123456 * at])
    model = bc.PODSurrogate(grid).fit(runs[::2], bumps[::2])
    write_report(tmp_path / "r.html", model, runs[1::2], bumps[1::2], ["runs/a_rather_long_name.vtu"] * 4)
    page.set_content((tmp_path / "r.html").read_text("utf-8"))
    a4 = round(96 * 180 / 25.4)
    for media, width, inches in (("screen", 390, "NARROW"), ("screen", 600, "NARROW"), ("print", a4, "WIDE")):
        page.emulate_media(media=media)
        page.set_viewport_size({"width": width, "height": 800})
        drawn = getattr(report_figures, inches)
        page.wait_for_function(
            "width => document.images[0].naturalWidth == width",
            arg=round(drawn * (144 if media == "print" else 200)),
        )
        # Figures are drawn with text of 10 points.
        widths = np.array(page.evaluate("[...document.images].map((image) => image.clientWidth)"))
        assert (10 / 72 * widths / drawn > 10.5).all()
        assert page.evaluate("document.documentElement.scrollWidth") <= width
        lines = """[...document.querySelectorAll("dd, td:not(:last-child)")].map((cell) => {
          const range = new Range();
          range.selectNodeContents(cell);
          return range.getClientRects().length;
        })"""
        assert set(page.evaluate(lines)) == {1}
    parted = """[...document.querySelectorAll("h3")].filter((heading) => {
      const figure = heading.closest("figure");
      return !figure?.querySelector("img") || getComputedStyle(figure).breakInside !== "avoid";
    }).length"""
    assert page.evaluate(parted) == 0
