"""The heat and mass-transfer problems of Torregrosa et al. (2022), solved by finite elements.

The elements are products of high-order line elements, so a solution is a matrix of coefficients
and each operator a product with small dense matrices on its left and right.
"""

from functools import partial

import numpy as np
import skfem
from scipy.integrate import RK45
from scipy.linalg import eigh

from barchan.datasets.problem import Problem
from barchan.geometry import Grid
from barchan.runtime.arrays import Floats, checked_count
from barchan.runtime.errors import InputError

_DEGREE = 6
# The higher modes are inaccurate, and would force short time steps.
_MODES_AN_ELEMENT = 3
_HEAT_SOURCE_WIDTH = 0.05
_RELEASE_HEIGHT = 0.2
_NARROWEST_RELEASE = 0.45  # element lengths


class LineElements:
    """Finite elements on [0, 1], in the basis of the modes of diffusion between insulated ends.

    In that basis the mass matrix is the identity and the stiffness matrix is diagonal, `decay`.
    """

    def __init__(self, n_elements: int, nodes: Floats) -> None:
        mesh = skfem.MeshLine(np.linspace(0, 1, n_elements + 1))
        self.basis = skfem.Basis(mesh, skfem.ElementLinePp(_DEGREE), intorder=2 * _DEGREE + 4)
        stiffness = skfem.BilinearForm(lambda u, v, _: u.grad[0] * v.grad[0]).assemble(self.basis)
        mass = skfem.BilinearForm(lambda u, v, _: u * v).assemble(self.basis)
        self.decay, self.modes = eigh(
            stiffness.toarray(), mass.toarray(), subset_by_index=(0, _MODES_AN_ELEMENT * n_elements)
        )
        self.at_nodes = self.basis.probes(nodes[None]) @ self.modes

    def operator(self, form: skfem.BilinearForm) -> Floats:
        """The matrix of a bilinear form."""
        return self.modes.T @ (form.assemble(self.basis) @ self.modes)

    def gaussian(self, center: float, width: float) -> Floats:
        """The coefficients of the projection of a normal density."""
        load = skfem.LinearForm(lambda v, w: np.exp(-0.5 * ((w.x[0] - center) / width) ** 2) * v)
        return load.assemble(self.basis) @ self.modes / (width * np.sqrt(2 * np.pi))


def heat(
    n_train: int = 32, n_test: int = 32, *, n_nodes: int = 65, n_elements: int = 20, random_state: int = 0
) -> Problem:
    """A Gaussian hot spot of width 0.05 that spreads in an insulated, anisotropic unit square.

    The temperature `T` depends on the source's centre `sx`, `sy` (0.2 to 0.8), the time `t` (0.1 to
    0.5) and the conductivities `kx`, `ky` (0.002 to 0.01); the heat capacity is 1. The equation is
    (42) of Torregrosa et al., who give no ranges: these are ours.

    Parameters
    ----------
    n_train, n_test : int
        The numbers of training and test runs.
    n_nodes : int
        Nodes a side of the grid that holds the results.
    n_elements : int
        Sixth-order elements a side.
    random_state : int
        Seeds the choice of runs.

    Examples
    --------
    >>> run = {"sx": 0.5, "sy": 0.5, "t": 0.25, "kx": 0.005, "ky": 0.005}
    >>> print(bc.datasets.heat().solve(run).max().round(2))
    31.83
    """
    grid, line = _unit_square(n_nodes, n_elements)
    ranges = {"sx": (0.2, 0.8), "sy": (0.2, 0.8), "t": (0.1, 0.5), "kx": (0.002, 0.01), "ky": (0.002, 0.01)}
    return Problem(grid, "T", ranges, partial(_temperature, line), n_train, n_test, random_state)


def mass_transfer(
    n_train: int = 32, n_test: int = 32, *, n_nodes: int = 65, n_elements: int = 20, random_state: int = 0
) -> Problem:
    """A Gaussian puff carried, sheared and stretched by the flow (0, 2 x (1 - x) + y / 2) as it diffuses.

    The concentration `C` on the unit square depends on the release point (`sx`, 0.2) with `sx` from
    0.2 to 0.8, the time `t` (0.05 to 0.7), the diffusivity `D` (0.0005 to 0.003) and the first width
    `sigma` (0.03 to 0.06). The equation is (43) of Torregrosa et al., who give no ranges: these are
    ours. The arguments are those of `heat`.

    Examples
    --------
    >>> bc.datasets.mass_transfer(n_train=2, n_test=1).test_fields.shape
    (1, 65, 65)
    """
    grid, line = _unit_square(n_nodes, n_elements)
    profile = line.operator(skfem.BilinearForm(lambda u, v, w: 2 * w.x[0] * (1 - w.x[0]) * u * v))
    slope = line.operator(skfem.BilinearForm(lambda u, v, _: u.grad[0] * v))
    stretch = line.operator(skfem.BilinearForm(lambda u, v, w: (w.x[0] * u.grad[0] + u) * v / 2))
    solver = partial(_concentration, line, profile, slope, stretch)
    ranges = {"sx": (0.2, 0.8), "t": (0.05, 0.7), "D": (0.0005, 0.003), "sigma": (0.03, 0.06)}
    return Problem(grid, "C", ranges, solver, n_train, n_test, random_state)


def _unit_square(n_nodes: int, n_elements: int) -> tuple[Grid, LineElements]:
    nodes = np.linspace(0, 1, checked_count(n_nodes, "n_nodes", 2))
    return Grid(nodes, nodes), LineElements(checked_count(n_elements, "n_elements", 1), nodes)


def _temperature(line: LineElements, sx: float, sy: float, t: float, kx: float, ky: float) -> Floats:
    if min(t, kx, ky) < 0:
        raise InputError("t, kx and ky cannot be negative.")
    along_x = line.gaussian(sx, _HEAT_SOURCE_WIDTH) * np.exp(-kx * t * line.decay)
    along_y = line.gaussian(sy, _HEAT_SOURCE_WIDTH) * np.exp(-ky * t * line.decay)
    return np.outer(line.at_nodes @ along_x, line.at_nodes @ along_y)


def _concentration(
    line: LineElements, profile: Floats, slope: Floats, stretch: Floats, **run: float
) -> Floats:
    if min(run["t"], run["D"]) < 0:
        raise InputError("t and D cannot be negative.")
    if run["sigma"] < (narrowest := _NARROWEST_RELEASE / line.basis.nelems):
        raise InputError(f"These elements resolve sigma from {narrowest:.3g}. For less, raise n_elements.")
    start = np.outer(line.gaussian(run["sx"], run["sigma"]), line.gaussian(_RELEASE_HEIGHT, run["sigma"]))
    diffusion = run["D"] * np.add.outer(line.decay, line.decay)

    def rate(_: float, state: Floats) -> Floats:
        now = state.reshape(start.shape)
        return -(diffusion * now + profile @ now @ slope.T + now @ stretch.T).ravel()

    stepper = RK45(rate, 0, start.ravel(), run["t"], rtol=1e-5, atol=1e-7)
    while stepper.status == "running":
        stepper.step()
    return line.at_nodes @ stepper.y.reshape(start.shape) @ line.at_nodes.T
