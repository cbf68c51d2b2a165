import numpy as np
import pandas as pd
import pytest

import barchan as bc
from barchan.io.tables import numbers, require_column

SPELLINGS = {
    "plain": "x,time,file\n0.5,1.25,a\n1500,2.5,b\n-0.25,3,c\n",
    "mark and line ends": "\ufeffx,time,file\r\n0.5,1.25,a\r\n1500,2.5,b\r\n-0.25,3,c",
    "decimal commas": "x;time;file\n0,5;1,25;a\n1500;2,5;b\n\u22120,25;3;c\n",
    "quoted decimal commas": 'x,time,file\n"0,5","1,25",a\n1500,"2,5",b\n"-0,25",3,c\n',
    "tabs": "x\ttime\tfile\n0.5\t1.25\ta\n1.5e3\t2.5\tb\n-0.25\t3\tc\n",
    "aligned": "# x    time file\n 0.5   1.25 a\n1500\t2.5  b\n-0.25  3    c\n",
    "titles": "Study, second try\nRuns,3\n\nx,time,file\n0.5,1.25,a\n1500,2.5,b\n-0.25,3,c\n",
    "gaps": "x,time,file,\n0.5,1.25,a,\n\n  \n1500,2.5,b\n-0.25,3,c,\n,,,\n",
    "case and spaces": 'X , TIME, File\n0.5, 1.25, "a"\n1500 , 2.5, b \n-0.25, 3, c\n',
    "units": "x,time,file\n[m],(s),\n0.5,1.25,a\n1500,2.5,b\n-0.25,3,c\n",
    "index": ",x,time,file\n0,0.5,1.25,a\n1,1500,2.5,b\n2,-0.25,3,c\n",
    "remarks": 'x,time,file,note\n0.5,1.25,a,one; two\n1500,2.5,b,"x; y, z"\n-0.25,3,c,p; q\n',
}
VALUES = [[0.5, 1.25], [1500, 2.5], [-0.25, 3]]


def read(folder, text, name="table.txt"):
    (folder / name).write_bytes(text.encode())
    return bc.io.read_table(folder / name)


@pytest.mark.parametrize("spelling", SPELLINGS)
def test_every_spelling_gives_the_same_table(tmp_path, spelling):
    table = read(tmp_path, SPELLINGS[spelling])
    assert numbers(table, ["x", "time"]).tolist() == VALUES
    assert table[require_column(table, "file")].tolist() == ["a", "b", "c"]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("Title\n\nx,y\n1,2\n\nabout 3,4\n", "row 6, column 'x': It is 'about 3'"),
        ("x;y\n1,5;2\nn/a;4\n", "row 3, column 'x': It is 'n/a'"),
        ("x,y\n1,2\n,4\n", "row 3, column 'x': It is empty"),
        ("x,y\n1,2\ninf,4\n", "row 3, column 'x': It is 'inf'"),
        ('x,y\n0.5,2\n"1,500",4\n', "row 3, column 'x': '1,500' may hold decimals or thousands"),
        ("x;y\n2;0,5\n1.500;4\n", "row 3, column 'x': '1.500' may hold decimals or thousands"),
        ("x,y\n0,5,2\n1,5,4\n", "row 2: It has 3 cells, but the table has 2"),
        ("x\n0,5\n1,5\n", "row 2: It has 2 cells, but the table has 1"),
        ("x,x\n1,2\n", "two columns called 'x'"),
        ("a,b\n1,2\n", "no column 'x', only 'a', 'b'"),
        ("name,x\na,1\nb,2.5\nTotal,3.5\n", "row 4: This is a row of totals"),
        ("x,y\n", "no rows"),
        ("\n", "is empty"),
    ],
)
def test_a_doubtful_table_is_refused_with_its_own_row_number(tmp_path, text, message):
    with pytest.raises(bc.InputError, match=message):
        numbers(read(tmp_path, text, "table.csv"), ["x"])


@pytest.mark.parametrize("gap", ["\n", "  \n", ";\n"])
def test_a_long_table_is_exact_and_keeps_its_row_numbers(tmp_path, rng, gap):
    values = rng.normal(size=(500, 2))
    lines = [f"{x!r};{y!r}\n".replace(".", ",") for x, y in values.tolist()]
    table = read(tmp_path, "".join(["Title\n", "\n", "x;y\n", *lines[:300], gap, *lines[300:]]))
    np.testing.assert_array_equal(table, values)
    assert table.index.tolist() == [*range(4, 304), *range(305, 505)]


def test_tables_of_only_numbers_or_only_text(tmp_path):
    assert read(tmp_path, "1 2\n3 4\n").to_dict("list") == {"column 1": [1, 3], "column 2": [2, 4]}
    labels = read(tmp_path, "Labels\nid;label\n007;big cat, 2\n010;NA\n", "labels.csv")
    assert labels.to_dict("list") == {"id": ["007", "010"], "label": ["big cat, 2", "NA"]}


def test_a_workbook_with_notes_and_a_margin(tmp_path):
    with pd.ExcelWriter(tmp_path / "runs.xlsx") as book:
        pd.DataFrame({"Notes": ["Second try"]}).to_excel(book, sheet_name="Notes", index=False)
        pd.DataFrame(VALUES, columns=["x", "time"]).to_excel(book, index=False, startrow=2, startcol=1)
    table = bc.io.read_table(tmp_path / "runs.xlsx")
    assert (table.to_numpy().tolist(), table.index[0]) == (VALUES, 4)


@pytest.mark.parametrize("suffix", [".csv", ".tsv", ".xlsx", ".parquet"])
def test_written_tables_read_back_and_hold_no_formula(tmp_path, suffix):
    table = pd.DataFrame({"=x": [0.1, -1e-30], "name": ["=1+1", "-a"]})
    bc.io.write_table(tmp_path / f"out{suffix}", table)
    assert bc.io.read_table(tmp_path / f"out{suffix}").to_dict("list") == table.to_dict("list")
    if suffix == ".csv":
        assert (tmp_path / "out.csv").read_text().splitlines()[:2] == ["'=x,name", "0.1,'=1+1"]


@pytest.mark.parametrize("name", ["a.csv", "a.xlsx", "a.parquet", "a.xls"])
def test_a_foreign_file_is_named(tmp_path, name):
    (tmp_path / name).write_bytes(b"\xff\xfe\x00\x81" * 10)
    with pytest.raises(bc.InputError, match=name):
        bc.io.read_table(tmp_path / name)


def test_a_long_table_of_plain_decimals_is_exact_and_names_a_late_fault(tmp_path, rng):
    values = rng.normal(size=(500, 2)) * [1, 1e-9]
    lines = ["x,y,id\n", *(f"{x!r}, {y!r},007\n" for x, y in values.tolist())]
    table = read(tmp_path, "".join([*lines, "\n"]))
    np.testing.assert_array_equal(table[["x", "y"]], values)
    assert set(table["id"]) == {"007"}
    with pytest.raises(bc.InputError, match="row 502, column 'x': It is 'n/a'"):
        numbers(read(tmp_path, "".join([*lines, "n/a,1,2\n"])), ["x"])
