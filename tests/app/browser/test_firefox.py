"""One visit in Firefox. Playwright cannot drive a stock build, so Mozilla's own driver does."""

import shutil

import pytest
from matplotlib import colormaps

driver = pytest.importorskip("marionette_driver")
# At the node (15, 7).
COLOUR = """const canvas = document.getElementById("picture");
const [across, down] = [canvas.width * 15.5 / 21, canvas.height * 3.5 / 11];
return [...canvas.getContext("2d").getImageData(across, down, 1, 1).data];"""


@pytest.fixture
def firefox(tmp_path):
    program = shutil.which("firefox-esr") or shutil.which("firefox")
    if program is None:
        pytest.skip("needs Firefox on PATH")
    options = {"headless": True, "port": 0, "gecko_log": str(tmp_path / "log"), "workspace": str(tmp_path)}
    browser = driver.marionette.Marionette(bin=program, **options)
    browser.start_session()
    yield browser
    browser.quit(clean=True, in_app=False)


def test_typing_drawing_reading_reloading_and_recovering(server, firefox, model):
    def find(selector):
        return firefox.find_element("css selector", selector)

    def until(condition):
        missing = driver.errors.NoSuchElementException
        driver.Wait(firefox, 60, ignored_exceptions=missing).until(lambda _: condition())

    server.start(model)
    firefox.navigate(server.address + "#view.scale=training")
    until(lambda: find("#plot[aria-busy=false]"))
    find(".exact").send_keys(driver.keys.Keys.END, driver.keys.Keys.BACK_SPACE, "1,4", driver.keys.Keys.ENTER)
    until(lambda: "at=1.4&" in firefox.get_url())
    firefox.refresh()
    until(lambda: find("#plot[aria-busy=false]"))
    assert find(".exact").get_property("value") == "1.4"
    predicted = model.predict([1.4, 2.5])["T"]
    assert firefox.execute_script(COLOUR) == pytest.approx(
        colormaps["magma"](predicted[15, 7], bytes=True), abs=6
    )

    find("#picture").click()
    until(lambda: "±" in find("#readout").text)
    assert float(find("#readout b").text) == pytest.approx(predicted[10, 5], abs=0.02)

    server.stop()
    find("#reset").click()
    until(lambda: find("#stale").is_displayed())
    server.start(model)
    until(lambda: not find("#stale").is_displayed() and not find("#connection").is_displayed())
