import io
import json
import zipfile

import numpy as np
import pytest

import barchan as bc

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
    rewrite(saved, "model.json", lambda text: text.replace(b'"Grid"', b'"Path"'))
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
