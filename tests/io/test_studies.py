import sys

import numpy as np
import pytest

import barchan as bc


@pytest.fixture
def read(tmp_path):
    """Reads a table of this text, beside files `runs/0.npy` to `runs/3.npy` filled with their numbers."""
    (tmp_path / "runs").mkdir()
    for run in range(4):
        np.save(tmp_path / "runs" / f"{run}.npy", np.full((4, 5), run, dtype=np.float32))

    def read(text, **options):
        (tmp_path / "study.csv").write_text(text)
        return bc.io.read_study(tmp_path / "study.csv", **options)

    return read


def test_windows_paths_find_their_files(read):
    study = read("a;File\n0,5;runs\\2.npy\n1,5;RUNS\\0.NPY\n2;C:\\Users\\me\\study\\runs\\1.npy\n")
    assert study.params["a"].tolist() == [0.5, 1.5, 2]
    assert study.fields["field"][:, 0, 0].tolist() == [2, 0, 1]
    assert study.fields["field"].dtype == np.float32


def test_ids_and_remarks_are_not_parameters(read):
    text = ",Run ID,ID,Reynolds number,Comment,aside,file\n"
    text += "0,7,0.25,100,ok,,runs/0.npy\n1,9,0.5,200,3,why,runs/1.npy\n"
    with pytest.warns(UserWarning, match="Not taken as parameters: 'column 1', 'Run ID', 'Comment', 'aside'"):
        assert list(read(text).params) == ["ID", "Reynolds number"]
    assert list(read(text, parameters=["run id"]).params) == ["run id"]


def test_a_column_that_counts_the_rows_is_pointed_out(read):
    text = "Lauf,a,file\n" + "".join(f"{run + 1},{run**2},runs/{run}.npy\n" for run in range(4))
    with pytest.warns(UserWarning, match="'Lauf' is taken as a parameter, though it counts the rows"):
        read(text)
    assert list(read(text, ignore=["lauf"]).params) == ["a"]


@pytest.mark.parametrize(
    ("text", "options", "message"),
    [
        ("a,file\n1,runs/0.npy\n\n2,runs/9.npy\n", {}, "row 4, column 'file': There is no file runs/9.npy"),
        ("a,file\n1,runs/0.npy\n2,\n", {}, "row 3, column 'file': It is empty"),
        ("a,b\n1,2\n", {}, "no column 'file'"),
        ("a,file\n1,runs/0.npy\nfast,runs/1.npy\n", {}, "row 3, column 'a': It is 'fast'"),
        ("a,b,file\n1,2,runs/0.npy\n,3,runs/1.npy\n", {}, "row 3, column 'a': It is empty"),
        ("scheme,file\nupwind,runs/0.npy\nlinear,runs/1.npy\n", {}, "'scheme': It is the text 'upwind'"),
        ("a,file\n1,runs/0.npy\n", {"parameters": ["a", "b"]}, "no column 'b'"),
        ("a,file\n1,runs/0.npy\n", {"fields": ["T", "p"]}, "0.npy: It holds a single array"),
        ("a,file\n1,runs\n", {}, "runs: It is no OpenFOAM case"),
        (
            "a,file\n1,runs/0.npy\n",
            {"domain": bc.Grid(range(5), range(4))},
            "0.npy: It is on a different mesh",
        ),
    ],
)
def test_bad_tables_name_the_cause(read, text, options, message):
    with pytest.raises(bc.InputError, match=message):
        read(text, **options)


def test_nan_is_a_hole_only_if_it_is_in_every_snapshot(read, tmp_path):
    values = np.ones((4, 5))
    values[1, 2] = np.nan
    np.save(tmp_path / "hole.npy", values)
    assert np.isnan(read("a,file\n1,hole.npy\n2,hole.npy\n").fields["field"]).sum() == 2
    with pytest.raises(bc.InputError, match=r"hole.npy \(row 3\): 'field' is NaN.* at 1 of 20"):
        read("a,file\n1,runs/0.npy\n2,hole.npy\n")


def test_a_hole_stays_put_when_a_finer_grid_in_another_order_is_resampled(read, tmp_path):
    for name, count in ("coarse", 11), ("fine", 31):
        x, y = np.meshgrid(np.linspace(0, 1, count), np.linspace(0, 2, count), indexing="ij")
        values = np.where(np.hypot(x - 0.5, y - 1) < 0.25, np.nan, x + y**2)
        np.savez(
            tmp_path / name,
            **({"x": x.T, "y": y.T, "T": values.T} if count > 11 else {"x": x, "y": y, "T": values}),
        )
    with pytest.warns(UserWarning, match="resampled"):
        coarse, fine = read("a,file\n1,coarse.npz\n2,fine.npz\n").fields["T"]
    np.testing.assert_allclose(fine, coarse, atol=1e-9)


def test_bare_arrays_take_a_given_domain(read, tmp_path):
    np.savez(tmp_path / "grid.npz", x=[0, 1, 2, 4], y=np.arange(5) / 10)
    study = read("a,file\n1,runs/0.npy\n", domain=bc.io.read_domain(tmp_path / "grid.npz"))
    assert study.domain.points[-1].tolist() == [4, 0.4]


def test_a_missing_extra_gives_its_install_command(read, tmp_path, monkeypatch):
    (tmp_path / "a.vtu").touch()
    monkeypatch.setitem(sys.modules, "pyvista", None)
    with pytest.raises(bc.MissingExtraError, match=r"pip install .*\[mesh\]"):
        read("a,file\n1,a.vtu\n")
