import numpy as np
import pandas as pd
import pytest

import barchan as bc
from barchan.io import embed_to_file, open_collection, read_collection
from barchan.io.collections import streaming, vectors


@pytest.fixture
def table(rng, monkeypatch):
    """30 clouds, read in pieces that are shorter than some of them, and embedded in several parts."""
    monkeypatch.setattr(streaming, "_ROWS_PER_CHUNK", 16)
    monkeypatch.setattr(vectors, "_SAMPLES_TO_FIT", 10)
    monkeypatch.setattr(vectors, "_BYTES_A_ROW_GROUP", 1500)
    ids = np.repeat(rng.permutation(30), [40, *rng.integers(1, 9, 29)])
    points = pd.DataFrame(rng.random((len(ids), 3)), columns=["x", "y", "mass"])
    return points.assign(id=[f"s{number}" for number in ids], label=ids % 2)


def embedding(kappa=0.5, **options):
    return bc.LinearEmbedding(bc.HellingerKantorovich(kappa), n_points=5, n_jobs=1, **options)


def embedded(folder, table, name="out.parquet", model=None):
    table.to_parquet(folder / "in.parquet", row_group_size=50)
    return embed_to_file(model or embedding(), open_collection(folder / "in.parquet"), folder / name)


def test_a_stream_gives_what_the_whole_table_gives(tmp_path, table):
    embedded(tmp_path, table.set_index("id"))
    assert isinstance(open_collection(tmp_path / "in.parquet"), streaming.PointStream)
    whole, model = read_collection(tmp_path / "in.parquet"), embedding()
    embed_to_file(model, whole, tmp_path / "out.npy")
    written = pd.read_parquet(tmp_path / "out.parquet")
    assert written.pop("id").tolist() == table["id"].unique().tolist()
    assert written.pop("label").tolist() == whole.labels.tolist()
    np.testing.assert_array_equal(written, model.transform(whole.samples))
    np.testing.assert_array_equal(written, np.load(tmp_path / "out.npy"))
    assert sorted(path.name for path in tmp_path.iterdir()) == ["in.parquet", "out.npy", "out.parquet"]


def test_long_vectors_are_one_column_of_lists(tmp_path, table, monkeypatch):
    embedded(tmp_path, table, "out.npy")
    monkeypatch.setattr(vectors, "_MOST_COLUMNS", 4)
    embedded(tmp_path, table)
    written = pd.read_parquet(tmp_path / "out.parquet")
    assert list(written) == ["id", "label", "vector"]
    np.testing.assert_array_equal(np.stack(written["vector"]), np.load(tmp_path / "out.npy"))


@pytest.mark.parametrize("each_from_zero", [False, True])
def test_shards_stream_as_one_table(tmp_path, table, each_from_zero):
    for label, shard in table.groupby("label"):
        shard["id"] = pd.factorize(shard["id"])[0] if each_from_zero else shard["id"]
        (tmp_path / f"class {label}").mkdir()
        shard.drop(columns="label").to_parquet(tmp_path / f"class {label}" / "part.parquet")
    stream, whole = open_collection(tmp_path), read_collection(tmp_path)
    assert isinstance(stream, streaming.PointStream)
    assert (stream.names.tolist(), stream.labels.tolist()) == (whole.names.tolist(), whole.labels.tolist())
    taken = stream.take(np.array([3, 29]))
    assert [each.total for each in taken.samples] == whole.totals[[3, 29]].tolist()


def test_a_sample_that_two_shards_share_is_refused(tmp_path, table):
    table = table[::-1]
    table[:-9].to_parquet(tmp_path / "0.parquet")
    pd.concat([table[-9:], table[:1].assign(id="last")]).to_parquet(tmp_path / "1.parquet")
    with pytest.raises(bc.InputError, match=r"ends 0\.parquet and begins 1\.parquet"):
        open_collection(tmp_path)


def test_scattered_rows_are_gathered_or_refused_but_never_split(tmp_path, table, monkeypatch):
    scattered = pd.concat([table[1:], table[:1]])
    embedded(tmp_path, scattered)
    assert len(pd.read_parquet(tmp_path / "out.parquet")) == 30
    monkeypatch.setattr(streaming, "_MOST_SCATTERED_ROWS", 100)
    with pytest.raises(bc.InputError, match="Sort it by 'id'"):
        embedded(tmp_path, scattered)


def test_a_bad_cell_is_named_by_its_row_in_the_file(tmp_path, table):
    table.loc[99, "y"] = np.nan
    with pytest.raises(bc.InputError, match=r"in\.parquet, row 100, column 'y'"):
        embedded(tmp_path, table)


def test_only_parts_of_the_same_samples_and_embedding_are_reused(tmp_path, table, monkeypatch):
    def interrupted():
        with monkeypatch.context() as patch, pytest.raises(ZeroDivisionError):
            patch.setattr(vectors, "_join", lambda *_: 1 / 0)
            embedded(tmp_path, table, model=embedding(reference=reference))

    reference = bc.Measure(np.eye(2))
    interrupted()
    assert len(open_collection(tmp_path)) == 30  # The parts are not taken for samples.
    assert embedded(tmp_path, table, model=embedding(reference=reference).set_params(n_jobs=2)) == 30
    interrupted()
    assert embedded(tmp_path, table, model=embedding(0.6, reference=reference)) == 0
    interrupted()
    table.loc[len(table) - 1, "mass"] += 1
    model = embedding(reference=reference)
    assert embedded(tmp_path, table, model=model) < 30
    expected = model.transform(read_collection(tmp_path / "in.parquet").samples)
    np.testing.assert_array_equal(pd.read_parquet(tmp_path / "out.parquet").iloc[:, 2:], expected)
