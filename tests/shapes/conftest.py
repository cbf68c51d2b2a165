"""Meshes of shapes whose fields are known in closed form."""

import numpy as np
import pytest

import barchan as bc


def annulus(radius, centre=0.0, around=40, across=10, layers=0):
    """Quadrilaterals between a circle and the unit circle; hexahedra if there are layers along z."""
    import pyvista as pv

    angles, shares = np.linspace(0, 2 * np.pi, around, endpoint=False), np.linspace(0, 1, across + 1)
    outer = np.column_stack([np.cos(angles), np.sin(angles), 0 * angles])
    inner = radius * outer + [centre, 0, 0]
    points = (inner + shares[:, None, None] * (outer - inner)).reshape(-1, 3)
    first = np.arange(across * around).reshape(across, around)
    second = np.roll(first, -1, axis=1)
    quads = np.stack([first, first + around, second + around, second], axis=-1).reshape(-1, 4)
    if not layers:
        return pv.UnstructuredGrid({pv.CellType.QUAD: quads}, points)
    floors = np.concatenate([quads + layer * len(points) for layer in range(layers)])
    points = np.concatenate([points + np.array([0, 0, z]) for z in np.linspace(0, 1, layers + 1)])
    top = floors + len(points) // (layers + 1)
    return pv.UnstructuredGrid({pv.CellType.HEXAHEDRON: np.hstack([floors, top])}, points)


@pytest.fixture(name="annulus", scope="session")
def annulus_fixture():
    return annulus


@pytest.fixture
def as_mesh(tmp_path):
    def read(dataset, point_data=False):
        dataset.cast_to_unstructured_grid().save(tmp_path / "mesh.vtu")
        return bc.io.read_domain(tmp_path / "mesh.vtu", point_data)

    return read
