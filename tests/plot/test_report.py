import re

import numpy as np
import pytest

import barchan as bc
from barchan.plot import report_figures
from barchan.plot.report import write_report
from barchan.plot.report_scores import Cases, FieldScores
from barchan.runtime.display import percent
from barchan.surrogate.summary import Summary

LINE = bc.Grid(np.linspace(0, 1, 40))


def bumps(centres):
    return np.exp(-(((LINE.x - np.array(centres)[:, None]) / 0.1) ** 2))


def written(tmp_path, *arguments, **options):
    write_report(tmp_path / "r.html", *arguments, **options)
    return (tmp_path / "r.html").read_text("utf-8")


def test_the_report_states_the_models_own_figures_and_keeps_names_as_text(tmp_path):
    name, field, train, test = "<s>$at^$", "<i>T", np.linspace(0.2, 0.8, 6), [0.21, 0.5, 0.36, 0.9]
    model = bc.PODSurrogate(LINE).fit({name: train}, {field: 293 + bumps(train)})
    rival = bc.PODSurrogate(LINE).fit({name: train[::2]}, {field: 293 + bumps(train[::2])})
    study = {name: test}, {field: 293 + bumps(test)}
    page = written(tmp_path, model, *study, ["a", "<u>b", "c", "d"], "<s>{x}", baseline=rival)

    with pytest.warns(bc.ExtrapolationWarning):
        errors, pod = (each.errors(*study, "variation")[field] for each in (model, rival))
        coverage = model.coverage(*study)[field]
        singly = [model.coverage([[at]], {field: 293 + bumps([at])})[field] for at in test]
    assert f"<dt>Mean error</dt><dd>{percent(errors.mean())}" in page
    assert f"<dt>POD's mean error</dt><dd>{percent(pod.mean())}" in page
    assert f"90% band</dt><dd>{percent(coverage)}" in page
    assert f"Typical case: {percent(np.sort(errors)[1])}" in page
    assert f"Worst case: {percent(errors.max())}</h3><p>Snapshot 4: d" in page
    for figures in zip(errors, pod, singly, strict=True):
        assert "".join(f"<td>{percent(each)}</td>" for each in figures) in page
    assert "(snapshot 4, an extrapolation)" in page.split("<section>")[0]
    assert re.findall(r"<td>(\d)[^<]*\(extrapolated", page) == ["4"]
    assert not re.search("<[ius]>", page)
    assert "&lt;u&gt;b" in page
    assert {link[:15] for link in re.findall(r'(?:src|srcset|href)="(.*?)"', page)} == {
        "data:image/png;",
        "#terms",
    }


@pytest.mark.parametrize(
    ("estimate", "covered", "said"),
    [
        (0.1, [0.9, 0.9], ["10%, is borne out", "bars hold: the 90% band covers 90%"]),
        (0.01, [0.98, 0.98, 0.98, 0.44], ["well above the 1%", "not everywhere", "snapshot 4 only 44%"]),
        (0.5, [0.7, 0.72], ["50%, was cautious", "bars are too narrow"]),
        (0.1, [1, 1], ["bars are cautious"]),
    ],
)
def test_the_verdict_follows_the_scores(estimate, covered, said):
    errors, summary = np.full(len(covered), 0.1), Summary("T", 1, "", estimate, 0.3, 0, 1, relative_l2=0.001)
    scores = FieldScores(
        summary, None, errors, errors, 3 * errors, np.array(covered), np.full(5, np.mean(covered))
    )
    verdict = " ".join(scores.verdict(Cases(errors[:, None], [], errors < 0)))
    assert [words for words in [*said, "POD does worse, with 30%"] if words not in verdict] == []


def test_results_are_scored_by_a_model_that_was_saved_without_snapshots(tmp_path):
    train, test = np.linspace(0.2, 0.8, 6), np.array([0.3, 0.5])
    fitted = bc.PODSurrogate(LINE).fit(train, bumps(train), {"drag": 2 * train})
    fitted.save(tmp_path / "m.barchan", snapshots=False)
    model = bc.load(tmp_path / "m.barchan")
    page = written(tmp_path, model, test[:, None], bumps(test), results={"drag": 2 * test + 0.1})
    assert "<b>drag.</b> The error is 0.1, which is 24.4% of the training" in page
    assert "holds 0 of the 2 true values" in page
    assert "POD's" not in page


def test_a_model_without_error_bars_still_gets_a_report(tmp_path):
    model = bc.PODSurrogate(LINE).fit([0.2, 0.8], bumps([0.2, 0.8]))
    assert "no error bars" in written(tmp_path, model, [[0.5]], bumps([0.5]))
    with pytest.raises(bc.InputError, match="one label for each of the 1 snapshots"):
        write_report(tmp_path / "r.html", model, [[0.5]], bumps([0.5]), ["a", "b"])


def test_a_volume_is_compared_on_a_slice_through_its_feature():
    grid = bc.Grid(range(6), range(6), range(5))
    true = np.zeros(grid.shape)
    true[2, 3, 4] = 8
    panels = report_figures.comparison(*((grid, share * true) for share in (1, 0.75, -0.25)))(9).axes
    assert [ax.get_title("left") for ax in panels] == [
        f"{part} at z = 4" for part in ("Truth", "Prediction", "Difference")
    ]
    assert [ax.images[0].get_clim() for ax in panels] == [(0, 8), (0, 8), (-2, 2)]
    assert panels[2].images[0].get_array().min() == pytest.approx(-2, abs=0.05)
