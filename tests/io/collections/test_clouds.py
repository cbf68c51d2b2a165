import numpy as np
import pandas as pd
import pytest

import barchan as bc
from barchan.io import read_collection, write_samples

TABLE = "jet,y,phi,pt\n7,0.5,1,2\n3,2,3,4\n7,1,1.5,6\n"


def read(folder, text, labels=None, **options):
    (folder / "points.csv").write_text(text)
    if labels is not None:
        (folder / "labels.csv").write_text(labels)
    return read_collection(folder / "points.csv", labels and folder / "labels.csv", **options)


def contents(collection):
    return [(each.points.tolist(), each.masses.tolist()) for each in collection.samples]


@pytest.mark.parametrize(
    ("text", "options"),
    [
        (TABLE, {}),
        ("Jets\n\nJET;Y;Phi;pT\n7;0,5;1;2\n\n3;2;3;4\n7;1;1,5;6\n", {}),
        (",weight,y,x,id\n0,2,1,0.5,7\n1,4,3,2,3\n2,6,1.5,1,7\n", {}),
        ("cell,u,v,mass,note\n7,0.5,1,2,a\n3,2,3,4,\n7,1,1.5,6,b\n", {}),
        ("id,event,x,y,mass\n0,7,0.5,1,2\n1,3,2,3,4\n2,7,1,1.5,6\n", {}),
        ("Jet ID,y,phi [rad],pT (GeV)\n7.0,0.5,1,2\n3.0,2,3,4\n7.0,1,1.5,6\n", {}),
        (",jet,y,phi,part_pt\n0,7,0.5,1,2\n0,3,2,3,4\n1,7,1,1.5,6\n", {}),
        ("7,0.5,1,2\n3,2,3,4\n7,1,1.5,6\n", {"mass": "column 4"}),
        (
            "q,b,a,k,t\n2,1,0.5,7,9\n4,3,2,3,9\n6,1.5,1,7,9\n",
            {"id_column": "K", "coordinates": ["a", "b"], "mass": "q"},
        ),
    ],
)
def test_tables_give_the_same_clouds_in_order_of_appearance(tmp_path, text, options):
    clouds = read(tmp_path, text, **options)
    assert clouds.names.tolist() == [7, 3]
    assert contents(clouds) == [([[0.5, 1], [1, 1.5]], [2, 6]), ([[2, 3]], [4])]


def test_a_file_with_no_id_is_one_cloud_and_columns_match_by_name(tmp_path):
    (tmp_path / "a.csv").write_text("u,v\n0.5,1\n0.5,2\n")
    (tmp_path / "b.csv").write_text("id,V,U\n1,1,0.5\n2,2,0.5\n")
    clouds = read_collection(tmp_path)
    assert clouds.names.tolist() == ["a.csv", "b.csv"]
    assert contents(clouds) == [([[0.5, 1], [0.5, 2]], [0.5, 0.5])] * 2


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (TABLE.replace("3,2,3", "3,two,3"), "row 3, column 'y': It is 'two'"),
        (TABLE.replace("3,2,3", "3,,3"), "row 3, column 'y': It is empty"),
        (TABLE.replace("\n3,", "\n,"), "row 3, column 'jet': It is empty"),
        (TABLE.replace(",4\n", ",-4\n"), "row 3, column 'pt': It is -4"),
        (TABLE.replace(",4\n", ",0\n"), "Empty.*sample 3"),
        (TABLE.replace("phi", "mass"), "mass or pt"),
        (TABLE.replace("phi,pt", "x,charge"), "which columns are coordinates"),
        ("jet,y,phi,charge,pt\n7,0.5,1,1,2\n7,1,1.5,-1,6\n", "which columns are coordinates"),
        ("event,jet,y,phi\n0,0,1,1\n0,1,2,2\n1,0,3,3\n", "id could be event or jet"),
        ("px,py,intensity\n1,1,9\n1,2,8\n2,1,7\n", "'px' could be the sample's id or a coordinate"),
        (TABLE.partition("\n")[2], "which columns are coordinates"),
    ],
)
def test_a_doubt_or_a_bad_cell_is_named(tmp_path, text, message):
    with pytest.raises(bc.InputError, match=message):
        read(tmp_path, text)


@pytest.mark.parametrize(
    "labels",
    [
        "jet,label\n3,b\n7,a\n9,c\n",
        "Class;note;JET\nb;x;003\na;y;007\na;z;007\n",
        "number,process\n3,b\n7,a\n",
        ",label\n3,b\n7,a\n",
        "3,b\n7,a\n",
        "label\na\nb\n",
        "Jet ID,label\n3.0,b\n7.0,a\n",
    ],
)
def test_labels_find_their_samples(tmp_path, labels):
    assert read(tmp_path, TABLE, labels).labels.tolist() == ["a", "b"]


def test_a_list_of_labels_needs_no_header(tmp_path):
    assert read(tmp_path, f"{TABLE}9,0,0,1\n", "qcd\nW\nqcd\n").labels.tolist() == ["qcd", "W", "qcd"]


def test_samples_that_are_not_selected_may_be_empty_or_unlabelled(tmp_path):
    chosen = read(tmp_path, f"{TABLE}9,0,0,0\n", "jet,label\n3,b\n7,a\n", select=["3", "7"])
    assert (chosen.names.tolist(), chosen.labels.tolist()) == ([3, 7], ["b", "a"])


def test_tables_must_agree_on_having_masses(tmp_path):
    (tmp_path / "a.csv").write_text("x,y,mass\n0,1,2\n")
    (tmp_path / "b.csv").write_text("x,y\n0,1\n")
    with pytest.raises(bc.InputError, match=r"b\.csv: It has .*equal masses"):
        read_collection(tmp_path)


def test_a_slip_of_letter_case_makes_no_new_class(tmp_path):
    table = "id,x,label\n1,0,qcd\n2,0,QCD\n3,0,QCD\n4,0,a\n5,0,A\n5,1,A\n"
    assert read(tmp_path, table).labels.tolist() == ["QCD", "QCD", "QCD", "a", "A"]


def test_labels_may_be_a_column_or_name_files_in_another_way(tmp_path):
    assert read(tmp_path, "id,x,label\n1,0,a\n1,1,a\n2,0,b\n").labels.tolist() == ["a", "b"]
    for name in ("One", "two", "three"):
        np.save(tmp_path / name, np.eye(4))
    (tmp_path / "labels.csv").write_text("file,label\nC:\\scans\\TWO.npy,2\none,1\n./three.npy,3\n")
    assert read_collection(tmp_path, tmp_path / "labels.csv").labels.tolist() == [1, 3, 2]


@pytest.mark.parametrize(
    ("labels", "message"),
    [
        ("jet,label\n7,a\n8,b\n", "No label for sample 3"),
        ("jet,label\n7,a\n3,\n", "No label for sample 3"),
        ("jet,label\n7,a\n3,NA\n", "No label for sample 3"),
        ("jet,label\n7,a\n3,b\n7,b\n", "row 4.*7 has two labels"),
        ("label\na\nb\nc\n", "3 labels.* 2 samples"),
        ("jet,colour,size\n7,a,b\n3,c,d\n", "Call the one that holds the labels"),
    ],
)
def test_a_missing_or_doubtful_label_is_named(tmp_path, labels, message):
    with pytest.raises(bc.InputError, match=message):
        read(tmp_path, TABLE, labels)


def test_written_clouds_keep_their_column_names(tmp_path):
    clouds = read(tmp_path, TABLE)
    write_samples(tmp_path / "out.parquet", clouds.measures, clouds)
    assert list(pd.read_parquet(tmp_path / "out.parquet")) == ["jet", "y", "phi", "pt"]
    assert contents(read_collection(tmp_path / "out.parquet")) == contents(clouds)


@pytest.mark.parametrize(
    ("name", "values", "period"),
    [
        ("phi", [-3.1, 3.1], 2 * np.pi),
        ("jetPhi", [0.1, 6.9], 2 * np.pi),
        ("Azimuth", [10.5, 350.5], 360),
        ("phi [deg]", [0.5, 2.5], 360),
        ("lon", [-3.1, 3.1], 360),
        ("longitude (rad)", [-3.1, 3.1], 2 * np.pi),
        ("phi", [0.5, 2000.5], None),
        ("cos_phi", [-0.5, 0.5], None),
        ("philosophy", [-3.1, 3.1], None),
    ],
)
def test_azimuths_and_longitudes_are_periodic(tmp_path, name, values, period):
    pd.DataFrame({"eta": [0.5, 1.5], name: values}).to_csv(tmp_path / "points.csv", index=False)
    assert read_collection(tmp_path / "points.csv").period == (period and (None, period))


def test_one_file_in_degrees_settles_it_for_all(tmp_path):
    for name, azimuth in (("a", 2.5), ("b", 359.5)):
        pd.DataFrame({"azimuth": [0.5, azimuth]}).to_csv(tmp_path / f"{name}.csv", index=False)
    assert read_collection(tmp_path).period == (360,)
