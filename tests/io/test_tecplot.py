"""Tecplot's text format, in the forms that solvers write."""

import numpy as np
import pytest

import barchan as bc

X, Y = (axis.ravel() for axis in np.meshgrid([0.0, 1, 2], [0.0, 1, 2]))
CELLS = "1 2 5 4\n2 3 6 5\n4 5 8 7\n5 6 9 8\n"
QUADS = "Nodes=9, Elements=4, ZONETYPE=FEQuadrilateral"


def lines(*rows):
    return "".join(" ".join(map(str, row)) + "\n" for row in rows)


def points(values):
    return lines(*zip(X, Y, values, strict=True))


def shared(values, first, later, tail=""):
    return (
        f"{first}\n{lines(X, Y, values)}{tail}" if values[0] == 10 else f"{first}, {later}\n{lines(values)}"
    )


ZONES = {
    "points": lambda v: (
        f'{QUADS}\n DATAPACKING=POINT\n AUXDATA Time="0"\n DT=(SINGLE SINGLE)\n{points(v)}{CELLS}'
    ),
    "blocks": lambda v: f"{QUADS}\n# a comment\n{lines(X, Y, v)}{CELLS}",
    "old": lambda v: f"n=9, e=4, f=fepoint, et=quadrilateral\n{points(v)}{CELLS}",
    "unquoted": lambda v: f"T=FIELD, I=3, J=3\n{points(v)}",
    "fortran": lambda v: f"I=3 J=3 F=BLOCK\n{lines(X)}3*0, 3*1, 3*2\n{lines(f'{n / 10}D+01' for n in v)}",
    "shared": lambda v: shared(v, QUADS, "VARSHARELIST=([1-2]=1), CONNECTIVITYSHAREZONE=1", CELLS),
    "duplicated": lambda v: shared(v, "I=3, J=3, F=BLOCK", "D=(1,2)"),
}


def written(path, zone, variables='"X"\n"Y"\n"T"'):
    zones = (f"ZONE SOLUTIONTIME={time}, {zone(10 * time + X + 3 * Y)}" for time in (1, 2))
    path.write_text(f'TITLE = "a"\nVARIABLES = {variables}\n{"".join(zones)}')
    return path


@pytest.mark.parametrize("form", ZONES)
def test_every_form_gives_the_same_series(tmp_path, form):
    study = bc.io.read_study(written(tmp_path / "a.dat", ZONES[form]))
    np.testing.assert_allclose(study.fields["T"], [[10], [20]] + study.domain.points @ [1, 3])
    assert (study.params["time"].tolist(), study.domain.volumes.sum()) == ([1, 2], pytest.approx(4))


@pytest.mark.parametrize(
    ("variables", "volume"), [('"x (m)", "y (m)", "T (K)"', 4), ("a, b, T", 4), ('"R" "Z" "T"', 8 * np.pi)]
)
def test_coordinates_are_found_by_name_or_place(tmp_path, variables, volume):
    study = bc.io.read_study(written(tmp_path / "a.tec", ZONES["old"], variables), "T")
    assert study.domain.volumes.sum() == pytest.approx(volume, rel=1e-3)


def test_cell_values_and_large_coordinates_are_exact(tmp_path):
    def zone(values):
        return f"I=3, J=3, VARLOCATION=([3]=CELLCENTERED)\n{lines(X / 10, 5e6 + Y / 10, values[:4])}"

    study = bc.io.read_study(written(tmp_path / "a.dat", zone))
    assert study.fields["T"][0].tolist() == [10, 11, 12, 13]
    np.testing.assert_allclose(study.domain.volumes, 0.01, rtol=1e-6)


def test_a_short_zone_is_refused(tmp_path):
    with pytest.raises(bc.InputError, match="zone 1 has 26 numbers, not 27"):
        bc.io.read_study(written(tmp_path / "a.dat", lambda v: f"I=3, J=3, F=BLOCK\n{lines(X, Y, v[1:])}"))
