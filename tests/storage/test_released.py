"""Files that released versions wrote still open, and give the results that were recorded with them.

Never rewrite these files. For a new format version, run this module to add a folder for it.
"""

import json
import tempfile
import zipfile
from importlib import import_module
from pathlib import Path

import numpy as np
import pytest

import barchan as bc
from barchan.storage.archive import FORMAT_VERSION
from barchan.storage.migration import from_format_1
from barchan.storage.schema import SCHEMAS
from barchan.surrogate.matched import SparsePGD

RELEASED = Path(__file__).parent / "released"
QUERY = [0.45, 0.55]


def blobs(count, seed):
    x, y = np.mgrid[:10, :10]
    a, b = np.random.default_rng(seed).uniform(3, 6, (2, count, 1, 1))
    return np.exp(-((x - a) ** 2 + (y - b) ** 2) / 2), a.ravel() > 4.5


def results(model):
    images, _ = blobs(3, 1)
    if isinstance(model, bc.surrogate.base.FieldModel):
        parts = model.predict(QUERY, return_std=True)
        return np.concatenate([np.ravel(field) for part in parts for field in part.values()])
    if isinstance(model, bc.TransportClassifier):
        return model.decision_function(images)
    if isinstance(model, bc.TangentMixture):
        return model.sample(2, random_state=0)
    return model.inverse_transform(model.transform(images))


@pytest.mark.parametrize(
    "path", sorted(RELEASED.glob("*/*.barchan")), ids=lambda path: f"{path.parent.name}/{path.stem}"
)
def test_a_released_file_gives_its_recorded_results(path):
    recorded = np.load(path.with_suffix(".npy"))
    np.testing.assert_allclose(
        results(bc.load(path)), recorded, rtol=1e-4, atol=1e-4 * np.nanmax(abs(recorded))
    )


@pytest.mark.parametrize("path", sorted(RELEASED.glob("1/*.barchan")), ids=lambda path: path.stem)
def test_a_format_1_file_is_saved_again_with_nothing_lost(path, tmp_path):
    def keys(node):
        if isinstance(node, dict):
            own = {(node["kind"], key) for key in node["values"]} if "kind" in node else set()
            return own | keys(list(node.values()))
        return set().union(*map(keys, node)) if isinstance(node, list) else set()

    model, copy = bc.load(path), tmp_path / path.name
    model.save(copy)
    old, new = (json.loads(zipfile.Path(each, "model.json").read_text()) for each in (path, copy))
    assert new["version"] == FORMAT_VERSION
    assert keys(from_format_1(old["model"])) <= keys(new["model"])
    np.testing.assert_array_equal(results(bc.load(copy)), results(model))


@pytest.mark.skipif(not (RELEASED / str(FORMAT_VERSION)).exists(), reason="This format is not released yet.")
def test_the_released_files_hold_every_kind_that_can_be_stored():
    for package in ("embedding", "io", "surrogate"):
        import_module(f"barchan.{package}")
    models = (
        json.loads(zipfile.Path(path, "model.json").read_text()) for path in RELEASED.glob("*/*.barchan")
    )
    headers = json.dumps(from_format_1(list(models)))
    assert [kind for kind in SCHEMAS if f'"kind": "{kind}"' not in headers] == []


def studies(folder):
    """A bump that travels over a slope, and one that only swells, read from each kind of file."""
    import pyvista as pv
    import xarray as xr

    runs = bc.surrogate.first_design({"a": (0, 1), "b": (0, 1)}, 12)
    image = pv.ImageData(dimensions=(24, 3, 1), spacing=(1 / 23, 0.1, 1))
    meshes = {
        "vti": image,
        "vtu": image.triangulate(),
        "vtp": pv.Sphere(theta_resolution=8, phi_resolution=8),
    }
    for suffix, mesh in meshes.items():
        files = [f"{row}.{suffix}" for row in range(len(runs))]
        for file, a in zip(files, runs.a, strict=True):
            x = mesh.points[:, 0]
            mesh.point_data.clear()
            mesh["moves"] = np.exp(-(((x - 0.2 - 0.6 * a) / 0.08) ** 2))
            if suffix == "vti":
                mesh["on_slope"] = mesh["moves"] + 3 * x
            mesh.save(folder / file)
        runs.assign(file=files).to_csv(folder / "study.csv", index=False)
        yield bc.io.read_study(folder / "study.csv", ["moves", "on_slope"] if suffix == "vti" else None)
    x = xr.DataArray(np.linspace(0, 1, 9), dims="x")
    a, b = (xr.DataArray(np.linspace(0, 1, 4), dims=name) for name in "ab")
    swells = (np.exp(a + b) * np.sin((2 + b) * x)).assign_coords(a=a, b=b, x=x)
    yield bc.io.read_study(swells.to_dataset(name="swells"), parameters=["a", "b"])


def models(folder):
    from sklearn.linear_model import Ridge

    grid, mesh, surface, array = studies(folder)
    for name, model, study in (
        ("surrogate", bc.Surrogate(grid.domain), grid),
        (
            "matched",
            bc.MatchedSurrogate(mesh.domain, 10, regressor=SparsePGD(), center_regressor=Ridge()),
            mesh,
        ),
        ("pod-on-surface", bc.PODSurrogate(surface.domain), surface),
        ("pod-on-array", bc.PODSurrogate(array.domain), array),
    ):
        yield name, model.fit(study.params, study.fields)
    images, labels = blobs(20, 0)
    yield "embedding", bc.LinearEmbedding(bc.HellingerKantorovich(3.0), n_points=12).fit(images)
    yield "pca", bc.TangentPCA(bc.Wasserstein(), n_points=12).fit(images)
    yield "mixture", bc.TangentMixture(bc.Wasserstein(), 2, n_points=12).fit(images)
    for method in ("lda", "knn", "svm"):
        yield method, bc.TransportClassifier([3.0], [method], n_points=12).fit(images, labels)


if __name__ == "__main__":
    target = RELEASED / str(FORMAT_VERSION)
    target.mkdir(parents=True)
    with tempfile.TemporaryDirectory() as scratch:
        for name, model in models(Path(scratch)):
            model.save(target / f"{name}.barchan")
            np.save(target / f"{name}.npy", results(model))
