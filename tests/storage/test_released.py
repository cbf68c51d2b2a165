"""Files that released versions wrote still open, and give the results that were recorded with them.

Never rewrite these files. For a new format version, run this module to add a folder for it. Given a
path, it writes there instead.
"""

import json
import sys
import tempfile
import zipfile
from dataclasses import replace
from functools import partial
from importlib import import_module
from itertools import chain
from pathlib import Path

import numpy as np
import pytest

import barchan as bc
from barchan import storage
from barchan.storage.archive import FORMAT_VERSION
from barchan.storage.migration import from_format_1
from barchan.storage.schema import SCHEMAS
from barchan.surrogate.combined import Blend, Corrected
from barchan.surrogate.matched import SparsePGD
from barchan.surrogate.methods.network.adaptive import TOLERANCE
from barchan.surrogate.snapshots import Snapshots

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
    if isinstance(model, bc.TransportRegressor):
        return model.predict(images)
    if isinstance(model, bc.EnergyMover):
        return np.array(model.distance(bc.Measure([[0, 0]], [1]), bc.Measure([[0.3, 0.4]], [2])))
    if isinstance(model, bc.TangentMixture):
        return model.sample(2, random_state=0)
    return model.inverse_transform(model.transform(images))


@pytest.mark.parametrize(
    "path", sorted(RELEASED.glob("*/*.barchan")), ids=lambda path: f"{path.parent.name}/{path.stem}"
)
def test_a_released_file_gives_its_recorded_results(path):
    recorded = np.load(path.with_suffix(".npy"))
    # Another processor's rounding may tip the choice of which nodes a network skips.
    skips = '"adaptive_network"' in zipfile.Path(path, "model.json").read_text()
    tolerance = (TOLERANCE if skips else 1e-4) * np.nanmax(abs(recorded))
    np.testing.assert_allclose(results(bc.load(path)), recorded, rtol=1e-4, atol=tolerance)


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
    assert missing_kinds(RELEASED.glob("*/*.barchan")) == []


def missing_kinds(paths):
    for package in ("embedding", "io", "surrogate"):
        import_module(f"barchan.{package}")
    headers = json.dumps(
        from_format_1([json.loads(zipfile.Path(path, "model.json").read_text()) for path in paths])
    )
    return [kind for kind in SCHEMAS if f'"kind": "{kind}"' not in headers]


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


def moving_features():
    """Particles that track two features round a period, beside a result; and models made of others."""
    runs, x = bc.surrogate.first_design({"a": (0, 1), "b": (0, 1)}, 12), np.arange(96) / 96

    def bump(places):
        return np.exp(-((((x - places.to_numpy()[:, None] + 0.5) % 1 - 0.5) / 0.03) ** 2))

    grid, fields = bc.Grid(x, period=1.0), {"pair": bump(0.8 + 0.4 * runs.a) + 0.5 * bump(0.6 - 0.2 * runs.b)}
    model = bc.Surrogate(grid, "joint", bounds=(0, 2), conserve=True)
    yield "tracked", model.fit(runs, fields, results={"drag": np.exp(runs.a) + runs.b})
    (field,), (pod,) = model.fields_, model.baseline().fields_
    rows = np.arange(len(runs))
    snapshots = Snapshots(
        model.parameter_space_.to_unit(runs.to_numpy()), field.training_values, grid, rows, rows
    )
    combined = Corrected.fit(Blend(field.model.model, pod.model, 0.8), snapshots, 4)
    model.fields_ = [replace(field, model=replace(field.model, model=combined).with_rates(2, 1e3))]
    yield "blend", model


def networks():
    """Briefly trained, on a mesh large enough for skipping, and on runs that oscillate."""
    runs, square = (
        bc.surrogate.first_design({"a": (0, 1), "b": (0, 1)}, 4),
        bc.Grid(*[np.linspace(0, 1, 72)] * 2),
    )
    ramps = np.float32(
        [np.tanh(square.points @ [1, b] - a).reshape(square.shape) for a, b in runs.to_numpy()]
    )
    x, series = np.linspace(0, 1, 24), np.array([(a, t) for a in (0, 0.3, 1) for t in np.linspace(0, 1, 20)])
    waves = np.sin(5 * x - (14 + 3 * series[:, :1]) * series[:, 1:])
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("barchan.surrogate.methods.network.ensemble.steps_for", lambda values, usual: 200)
        yield "adaptive-network", bc.Surrogate(square, "network").fit(runs, {"ramp": ramps})
        yield "network-in-phase", bc.Surrogate(bc.Grid(x), "network").fit(series, {"wave": waves})


def changing_shapes(folder):
    """A mesh that stretches, and a solid that moves over a grid."""
    import pyvista as pv

    runs = bc.surrogate.first_design({"a": (0, 1), "b": (0, 1)}, 8)
    for row, (a, b) in enumerate(runs.to_numpy()):
        mesh = pv.ImageData(dimensions=(6, 5, 1)).triangulate()
        mesh.points = mesh.points * [1 + a, 1, 1]
        mesh.cell_data["T"] = mesh.cell_centers().points @ [1, b, 0]
        mesh.save(folder / f"stretched{row}.vtu")
    runs.assign(file=[f"stretched{row}.vtu" for row in runs.index]).to_csv(folder / "shapes.csv", index=False)
    study, grid = bc.io.read_study(folder / "shapes.csv"), bc.Grid(*[np.linspace(0, 1, 16)] * 2)
    yield "moving-mesh", bc.PODSurrogate(study.domain).fit(study.params, study.fields)
    x, y = grid.points.T.reshape(2, *grid.shape)
    fields = [
        np.where(np.hypot(x - 0.4 - 0.2 * a, y - 0.5) < 0.25, np.nan, x + b * y) for a, b in runs.to_numpy()
    ]
    yield "moving-solid", bc.PODSurrogate(grid).fit(runs, {"T": fields})


def models(folder):
    from sklearn.linear_model import Ridge

    grid, mesh, surface, array = studies(folder)
    for name, model, study in (
        ("surrogate", bc.Surrogate(grid.domain, "joint"), grid),
        (
            "matched",
            bc.MatchedSurrogate(mesh.domain, 10, regressor=SparsePGD(), center_regressor=Ridge()),
            mesh,
        ),
        ("pod-on-surface", bc.PODSurrogate(surface.domain), surface),
        ("pod-on-array", bc.PODSurrogate(array.domain), array),
    ):
        yield name, model.fit(study.params, study.fields)
    yield from chain(moving_features(), networks(), changing_shapes(folder))
    images, labels = blobs(20, 0)
    yield "embedding", bc.LinearEmbedding(bc.HellingerKantorovich(3.0), n_points=12).fit(images)
    yield "pca", bc.TangentPCA(bc.Wasserstein(), n_points=12).fit(images)
    yield "mixture", bc.TangentMixture(bc.Wasserstein(), 2, n_points=12).fit(images)
    for method in ("lda", "knn", "svm"):
        yield method, bc.TransportClassifier([3.0], [method], n_points=12).fit(images, labels)
    places = images.sum(axis=2) @ np.arange(10) / images.sum(axis=(1, 2))
    for method in ("ridge", "neighbours", "kernel"):
        yield method, bc.TransportRegressor([3.0], [method], n_points=12).fit(images, places)
    signed = images - 0.5 * blobs(20, 2)[0]
    yield "signed", bc.LinearEmbedding(bc.Wasserstein(period=(10.0, None)), n_points=12).fit(signed)
    yield "aligned", bc.LinearEmbedding(bc.Wasserstein(), n_points=12, align=True).fit(images)
    yield "energy-mover", bc.EnergyMover(0.5)


if __name__ == "__main__":
    target = Path(sys.argv[1]) if len(sys.argv) > 1 else RELEASED / str(FORMAT_VERSION)
    target.mkdir(parents=True)
    with tempfile.TemporaryDirectory() as scratch:
        for name, model in models(Path(scratch)):
            getattr(model, "save", partial(storage.save, model))(target / f"{name}.barchan")
            np.save(target / f"{name}.npy", results(model))
    print("No file holds:", missing_kinds([*target.glob("*.barchan"), *RELEASED.glob("*/*.barchan")]))
