import re

import numpy as np
import pytest

import barchan as bc
from barchan.plot import report_figures
from barchan.plot.report import write_report
from barchan.runtime.display import percent

LINE = bc.Grid(np.linspace(0, 1, 40))


def bumps(centres):
    return np.exp(-(((LINE.x - np.array(centres)[:, None]) / 0.1) ** 2))


def test_the_report_states_the_models_own_figures_and_keeps_names_as_text(tmp_path):
    name, field, train, test = "<b>$at^$", "<i>T", np.linspace(0.2, 0.8, 6), [0.21, 0.5, 0.36]
    model = bc.PODSurrogate(LINE).fit({name: train}, {field: bumps(train)})
    rival = bc.PODSurrogate(LINE).fit({name: train[::2]}, {field: bumps(train[::2])})
    study = {name: test}, {field: bumps(test)}
    write_report(tmp_path / "r.html", model, *study, ["a", "<u>b", "c"], "<s>{x}", baseline=rival)

    page = (tmp_path / "r.html").read_text("utf-8")
    errors = model.errors(*study)[field]
    assert f"<dt>Mean error</dt><dd>{percent(errors.mean())}" in page
    assert f"<dt>POD's mean error</dt><dd>{percent(rival.errors(*study)[field].mean())}" in page
    assert f"90% band</dt><dd>{percent(model.coverage(*study)[field])}" in page
    assert f"Typical case: {percent(np.median(errors))}" in page
    assert f"Worst case: {percent(errors.max())}</h3><p>Snapshot {errors.argmax() + 1}: " in page
    assert not re.search("<[bius]>", page)
    assert "&lt;u&gt;b" in page
    assert [link[:15] for link in re.findall(r'(?:src|href)="(.*?)"', page)] == ["data:image/png;"] * 4


def test_a_model_without_error_bars_still_gets_a_report(tmp_path):
    model = bc.PODSurrogate(LINE).fit([0.2, 0.8], bumps([0.2, 0.8]))
    write_report(tmp_path / "r.html", model, [[0.5]], bumps([0.5]))
    assert "no error bars" in (tmp_path / "r.html").read_text("utf-8")
    with pytest.raises(bc.InputError, match="one label for each of the 1 snapshots"):
        write_report(tmp_path / "r.html", model, [[0.5]], bumps([0.5]), ["a", "b"])


def test_a_volume_is_compared_on_a_slice_through_its_feature():
    grid = bc.Grid(range(6), range(6), range(5))
    true = np.zeros(grid.shape)
    true[2, 3, 4] = 8
    panels = report_figures.comparison(grid, true, 0.75 * true).axes
    assert [ax.get_title("left") for ax in panels] == [
        f"{part} at z = 4" for part in ("Truth", "Prediction", "Difference")
    ]
    assert [ax.images[0].get_clim() for ax in panels] == [(0, 8), (0, 8), (-2, 2)]
    assert panels[2].images[0].get_array().min() == pytest.approx(-2, abs=0.05)
