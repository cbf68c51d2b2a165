import io
import json
import pickle
import zipfile

import numpy as np
import pytest

import barchan as bc
from barchan.storage import stored

X = np.linspace(0, 1, 5)


@pytest.fixture
def saved(tmp_path):
    path = tmp_path / "ramp.barchan"
    bc.PODSurrogate(bc.Grid(X)).fit([1, 2, 3, 4], np.outer([1, 2, 3, 4], X)).save(path)
    return path


def rewrite(path, name, change):
    with zipfile.ZipFile(path) as archive:
        members = {member: archive.read(member) for member in archive.namelist()}
    members[name] = change(members[name])
    with zipfile.ZipFile(path, "w") as archive:
        for member, content in members.items():
            archive.writestr(member, content)


def test_a_model_saves_again_as_it_was_loaded(saved):
    model, again = bc.load(saved), saved.with_name("again.barchan")
    np.testing.assert_allclose(model.predict([2.5]), 2.5 * X, atol=1e-4)
    model.save(again)
    assert again.read_bytes() == saved.read_bytes()


@pytest.mark.parametrize("keep", [0, 0.1, 0.5, 0.99])
def test_a_truncated_file_is_named(keep, saved):
    saved.write_bytes(saved.read_bytes()[: int(keep * saved.stat().st_size)])
    with pytest.raises(bc.InputError, match=r"ramp\.barchan is not a barchan model, or it is truncated"):
        bc.load(saved)


def test_a_foreign_or_missing_file_is_named(tmp_path):
    np.savez(tmp_path / "arrays.npz", x=X)
    with pytest.raises(bc.InputError, match="not a barchan model"):
        bc.load(tmp_path / "arrays.npz")
    with pytest.raises(bc.InputError, match="No such file"):
        bc.load(tmp_path / "absent.barchan")


def test_a_newer_format_asks_for_an_upgrade(saved):
    rewrite(saved, "model.json", lambda text: json.dumps(json.loads(text) | {"version": 999}))
    with pytest.raises(bc.InputError, match="Upgrade barchan"):
        bc.load(saved)


def test_pickles_and_unknown_classes_are_refused(saved):
    original, pickled = saved.read_bytes(), io.BytesIO()
    np.save(pickled, np.array([{}], dtype=object))
    rewrite(saved, "0.npy", lambda _: pickled.getvalue())
    with pytest.raises(bc.InputError, match="allow_pickle"):
        bc.load(saved)
    saved.write_bytes(original)
    rewrite(saved, "model.json", lambda text: text.replace(b'"grid"', b'"Path"'))
    with pytest.raises(bc.InputError, match="Path"):
        bc.load(saved)


def test_a_failed_save_leaves_the_old_file(saved, monkeypatch):
    model, original = bc.load(saved), saved.read_bytes()

    def full_disk(*_, **__):
        raise OSError(28, "No space left on device")

    monkeypatch.setattr(np.lib.format, "write_array", full_disk)
    with pytest.raises((OSError, bc.InputError), match="No space left"):
        model.save(saved)
    assert saved.read_bytes() == original
    assert list(saved.parent.iterdir()) == [saved]


@pytest.fixture
def large(tmp_path):
    """A saved model whose snapshots are large enough to be left in the file, and those snapshots."""
    x, path = np.linspace(0, 1, 30_000), tmp_path / "large.barchan"
    fields = np.outer(np.arange(1.0, 7), x)
    bc.PODSurrogate(bc.Grid(x)).fit(np.arange(6), fields).save(path)
    return path, fields[..., None]


@pytest.mark.parametrize("event", ["deleted", "replaced", "saved over", "pickled"])
def test_snapshots_are_read_late_whatever_became_of_the_file(event, large, saved):
    path, fields = large
    model = bc.load(path)
    if event == "deleted":
        path.unlink()
    elif event == "replaced":
        saved.replace(path)
    elif event == "saved over":
        model.save(path)
        model = bc.load(path)
    else:
        model = pickle.loads(pickle.dumps(model))
    np.testing.assert_array_equal(model.fields_[0].training_values, fields)


def test_snapshots_that_were_overwritten_in_place_are_never_returned(large):
    path, fields = large
    model = bc.load(path)
    path.write_bytes(path.read_bytes().replace(fields[3].tobytes(), fields[2].tobytes()))
    np.testing.assert_allclose(model.predict([2]), fields[2, :, 0], atol=1e-4)
    with pytest.raises(bc.InputError, match="overwritten in place"):
        model.baseline()


def test_a_model_without_snapshots_is_smaller_and_predicts_the_same(large, tmp_path):
    (path, fields), lean = large, tmp_path / "lean.barchan"
    model = bc.load(path)
    model.save(lean, snapshots=False)
    assert model.has_snapshots_
    assert lean.stat().st_size < path.stat().st_size - fields.nbytes
    np.testing.assert_array_equal(
        bc.load(lean).predict([[1.5], [2]], True), model.predict([[1.5], [2]], True)
    )
    with pytest.raises(bc.InputError, match="saved without them"):
        bc.load(lean).baseline()


def test_a_schema_that_would_lose_an_argument_is_refused():
    with pytest.raises(TypeError, match="lose the argument"):
        stored("incomplete", "points")(bc.Mesh)
