"""Reading studies whose shape changes, and the named parts of their files."""

import numpy as np
import pandas as pd
import pytest
import pyvista as pv

import barchan as bc


def study_of(folder, datasets, suffix=".vtu", **options):
    files = [folder / f"run{number}{suffix}" for number in range(len(datasets))]
    for dataset, file in zip(datasets, files, strict=True):
        for block in dataset.recursive_iterator() if suffix == ".vtm" else [dataset]:
            block.cell_data["T"] = block.cell_centers().points @ [1, 2, 3]
        dataset.save(file)
    return bc.io.read_study(pd.DataFrame({"a": np.arange(len(files)) / 2, "file": files}), "T", **options)


@pytest.mark.filterwarnings("error::UserWarning")
@pytest.mark.parametrize("remeshed", [False, True])
def test_each_run_keeps_its_own_mesh_and_the_central_one_is_the_domain(tmp_path, annulus, remeshed):
    radii = [0.2, 0.4, 0.3]
    study = study_of(tmp_path, [annulus(r, around=40 + k * remeshed) for k, r in enumerate(radii)])
    assert study.fields["T"].meshes == study.domains
    for values, mesh, radius in zip(study.fields["T"], study.domains, radii, strict=True):
        np.testing.assert_allclose(values, mesh.points @ [1, 2], atol=1e-6)
        assert mesh.volumes.sum() == pytest.approx(np.pi * (1 - radius**2), rel=0.01)
    np.testing.assert_array_equal(study.domain.points, study.domains[2].points)


def test_a_plain_array_takes_the_studys_meshes_or_is_refused(tmp_path, annulus):
    study = study_of(tmp_path, [annulus(radius) for radius in (0.2, 0.25, 0.3, 0.35, 0.4)])
    plain = np.array(study.fields["T"])
    assert bc.PODSurrogate(study.domain).fit(study.params, plain).shape_
    with pytest.raises(bc.InputError, match=r"Give it as bc\.ShapedField"):
        bc.PODSurrogate(study.domain).fit(study.params[:4], plain[:4])


def test_a_curved_wall_that_is_only_remeshed_is_the_same_shape(tmp_path, annulus):
    with pytest.warns(UserWarning, match="resampled"):
        study = study_of(tmp_path, [annulus(0.3, around=count) for count in (40, 57, 90)])
    assert type(study.fields["T"]) is np.ndarray


def test_a_flat_plate_that_bends_is_a_surface(tmp_path):
    plates = [pv.Plane(i_resolution=12, j_resolution=3).cast_to_unstructured_grid() for _ in range(6)]
    for number, plate in enumerate(plates):
        plate.clear_data()
        plate.points[:, 2] = number / 2 * plate.points[:, 0] ** 2
    study = study_of(tmp_path, plates)
    model = bc.PODSurrogate(study.domain).fit(study.params, study.fields)
    x, _, z = model.domain_at([1.2]).layout.vertices.T
    np.testing.assert_allclose(z, 1.2 * x**2, atol=1e-3)
    on_and_off = model.predict_at([1.2], [[0.3, 0.1, 0.108], [-0.45, 0.1, 0.7]])["T"]
    np.testing.assert_allclose(on_and_off, [0.824, np.nan], atol=0.01)
    flat = bc.io.read_study(tmp_path / "run0.vtu").domain
    assert model.errors([[0]], bc.ShapedField(study.fields["T"][:1], [flat]))["T"] < 1e-3


def pipe(length, thickness):
    """Two named blocks, and patches for the left end and for the front."""
    depths = np.linspace(0, thickness, 2 if thickness < 1 else 4)
    halves = [
        pv.RectilinearGrid(
            np.linspace(0, length, 5) + start, np.linspace(0, 1, 4), depths
        ).cast_to_structured_grid()
        for start in (0, length)
    ]
    patches = {
        "inlet": halves[0].extract_subset((0, 0, 0, 3, 0, 9)),
        "front": halves[0].extract_subset((0, 4, 0, 3, 0, 0)),
    }
    return pv.MultiBlock({"steel": halves[0], "copper": halves[1], "boundary": pv.MultiBlock(patches)})


@pytest.mark.parametrize("thickness", [0.1, 1])
def test_named_blocks_and_patches_are_kept(tmp_path, thickness):
    study = study_of(tmp_path, [pipe(length, thickness) for length in (1, 1.5, 2, 2.5)], ".vtm")
    bc.PODSurrogate(study.domain).fit(study.params, study.fields).save(tmp_path / "pipe.barchan")
    mesh = bc.load(tmp_path / "pipe.barchan").domain_at([0.8])
    assert mesh.volumes[mesh.blocks["copper"]].sum() == pytest.approx(1.8, rel=1e-3)
    assert mesh.points[mesh.blocks["copper"], 0].min() > 1.8
    inlet = mesh.patches["inlet"]
    np.testing.assert_allclose((inlet.areas @ inlet.normals)[:2], [-1, 0], atol=1e-6)
    assert ("front" in mesh.patches) == (thickness == 1)


def test_a_part_is_read_alone(tmp_path):
    pipes = [pipe(length, 1) for length in (1, 1.5, 2)]
    copper = study_of(tmp_path, pipes, ".vtm", part="copper")
    assert [mesh.volumes.sum() for mesh in copper.domains] == pytest.approx([1, 1.5, 2])
    inlet = study_of(tmp_path, pipes, ".vtm", part="inlet")
    np.testing.assert_allclose(inlet.fields["T"][1], inlet.domain.points @ [2, 3], rtol=1e-6)
    with pytest.raises(bc.InputError, match=r"run0\.vtm: It has no patch or block 'outlet'.*'inlet'"):
        study_of(tmp_path, pipes, ".vtm", part="outlet")


def test_the_wall_of_a_file_without_patches_can_be_fitted(tmp_path):
    ramps = [pv.ImageData(dimensions=(9, 5, 1)).cast_to_structured_grid() for _ in range(5)]
    for number, ramp in enumerate(ramps):
        ramp.points[:, 1] += (0.1 + number / 20) * ramp.points[:, 0] * (1 - ramp.points[:, 1] / 4)
    study = study_of(tmp_path, ramps, ".vts", part="wall")
    wall = bc.PODSurrogate(study.domain).fit(study.params, study.fields).domain_at([1.2])
    np.testing.assert_allclose(wall.points[:, 1], 0.22 * wall.points[:, 0], atol=2e-3)
    assert wall.volumes.sum() == pytest.approx(8 * np.hypot(1, 0.22), rel=1e-3)


def test_masks_that_differ_are_read_but_one_runs_nan_is_refused(tmp_path):
    def read(masks):
        for number, mask in enumerate(masks):
            np.save(tmp_path / f"{number}.npy", np.where(mask, np.nan, 1.0))
        files = [tmp_path / f"{number}.npy" for number in range(len(masks))]
        return bc.io.read_study(pd.DataFrame({"a": np.arange(len(masks)) / 2, "file": files}))

    x = np.arange(20)
    (field,) = read([abs(x - centre) < 3 for centre in (5, 7, 9, 11)]).fields.values()
    assert np.isnan(field).sum(axis=1).tolist() == [5] * 4
    with pytest.raises(bc.InputError, match=r"2\.npy.*diverged"):
        read([x < 3, x < 3, x < 9, x < 3])


def test_grids_that_stretch_are_a_shape(tmp_path):
    lengths = np.linspace(1, 2, 6)
    for number, length in enumerate(lengths):
        x, y = np.linspace(0, length, 30), np.linspace(0, 1, 8)
        np.savez(tmp_path / f"{number}.npz", x=x, y=y, T=np.add.outer(x**2, y))
    table = pd.DataFrame({"length": lengths, "file": [tmp_path / f"{number}.npz" for number in range(6)]})
    study = bc.io.read_study(table)
    model = bc.PODSurrogate(study.domain).fit(study.params, study.fields)
    bc.io.write_field(tmp_path / "out.npz", model.domain_at([1.5]), model.predict([1.5]))
    written = np.load(tmp_path / "out.npz")
    assert written["x"].max() == pytest.approx(1.5, abs=1e-3)
    np.testing.assert_allclose(written["T"], written["x"] ** 2 + written["y"], atol=2e-3)
    again = bc.io.read_study(table[:1], domain=model.domain)
    assert model.errors(again.params, again.fields)["T"] < 1e-3
