import numpy as np
import pandas as pd
import pytest
from pytest import approx

import barchan as bc
from barchan.io import open_collection, read_collection

CENTRES = np.array([8, 20, 12, 25, 5, 17])
SIGNALS = np.exp(-(((np.arange(30) - CENTRES[:, None]) / 4) ** 2)).round(6)
NAMES, LABELS = list("uvwxyz"), [0, 1, 0, 1, 0, 1]


@pytest.fixture(autouse=True)
def _in_scratch(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.mark.parametrize(
    ("header", "positions"),
    [
        ([f"t{k}" for k in range(30)], np.arange(30)),
        ([f"x_{k + 1}" for k in range(30)], np.arange(1, 31)),
        ([f"{400 + 2.5 * k} nm" for k in range(30)], 400 + 2.5 * np.arange(30)),
        (400 + np.arange(30) ** 2, 400 + np.arange(30) ** 2),
    ],
)
@pytest.mark.parametrize("suffix", ["csv", "parquet"])
def test_a_table_gives_signals_with_their_names_labels_and_positions(header, positions, suffix):
    table = pd.DataFrame(SIGNALS, columns=list(map(str, header))).assign(label=LABELS)
    table.insert(0, "id", NAMES)
    getattr(table, f"to_{suffix}")(f"signals.{suffix}", index=False)
    found = open_collection(f"signals.{suffix}")
    assert (found.names.tolist(), found.labels.tolist()) == (NAMES, LABELS)
    np.testing.assert_array_equal(found.samples, SIGNALS)
    np.testing.assert_array_equal(found.grid.x, positions)
    assert str(found) == "6 signals of 30 values"


@pytest.mark.parametrize(
    ("name", "save"),
    [
        ("s.npy", lambda: np.save("s.npy", SIGNALS)),
        ("s.csv", lambda: np.savetxt("s.csv", SIGNALS, delimiter=",")),
        ("s.csv", lambda: np.savetxt("s.csv", np.c_[LABELS, SIGNALS], delimiter=",")),
        ("s.csv", lambda: pd.DataFrame(SIGNALS).to_csv("s.csv")),
        ("s.csv", lambda: pd.DataFrame(SIGNALS).to_csv("s.csv", index=False)),
        ("s.csv", lambda: pd.DataFrame(SIGNALS).add_prefix("t").assign(age=CENTRES).to_csv("s.csv")),
        ("s.csv", lambda: pd.DataFrame(SIGNALS).add_prefix("t").sort_index(axis=1).to_csv("s.csv")),
    ],
)
def test_however_they_were_saved_the_values_are_the_same(name, save):
    save()
    found = read_collection(name)
    assert found.samples == approx(SIGNALS)
    assert found.names.tolist() == list(range(6))


def test_clouds_in_many_dimensions_and_images_stay_what_they_are(rng):
    pd.DataFrame(rng.normal(np.arange(30), size=(40, 30))).add_prefix("x").to_csv("cloud.csv", index=False)
    pd.DataFrame(SIGNALS).add_prefix("x").assign(id=LABELS).to_csv("clouds.csv", index=False)
    np.save("image.npy", np.outer(SIGNALS[0], SIGNALS[1]) + 0.1)
    assert [each.points.shape for each in read_collection("cloud.csv").samples] == [(40, 30)]
    assert [each.points.shape for each in read_collection("clouds.csv").samples] == [(3, 30), (3, 30)]
    assert read_collection("image.npy").samples.shape == (1, 30, 30)
    for name, count in (("cloud.csv", 40), ("image.npy", 30)):
        assert read_collection(name, signals=True).samples.shape == (count, 30)


def test_several_files_of_signals_must_be_called_so():
    np.save("a.npy", SIGNALS)
    np.save("b.npy", -SIGNALS)
    with pytest.raises(bc.InputError, match="--no-signals or --signals"):
        read_collection(["a.npy", "b.npy"])
    assert str(read_collection(["a.npy", "b.npy"], signals=True)) == "12 signed signals of 30 values"
    assert str(read_collection(["a.npy", "b.npy"], signals=False)) == "2 signed images of 6 x 30"


def test_written_signals_read_back():
    pd.DataFrame(SIGNALS - 0.2, columns=[f"t{k / 4}" for k in range(30)]).to_csv("s.csv", index=False)
    found = read_collection("s.csv")
    bc.io.write_samples("again.csv", found.measures, found)
    again = read_collection("again.csv")
    assert (again.samples, again.grid.x) == (approx(SIGNALS - 0.2), approx(np.arange(30) / 4))


def test_a_gap_in_a_signal_is_named():
    table = pd.DataFrame(SIGNALS).add_prefix("t")
    table.loc[2, "t7"] = np.nan
    table.to_csv("s.csv", index=False)
    with pytest.raises(bc.InputError) as caught:
        read_collection("s.csv")
    assert (caught.value.row, caught.value.column) == (4, "t7")


def test_a_misspelt_header_drops_no_value():
    pd.DataFrame(SIGNALS).add_prefix("t").rename(columns={"t10": "t1O"}).to_csv("s.csv", index=False)
    with pytest.raises(bc.InputError, match=r"t1O.*not named like them"):
        read_collection("s.csv")
