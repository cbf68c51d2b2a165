"""The ways of fitting particles among which validation chooses."""

from typing import NamedTuple


class Recipe(NamedTuple):
    """How many particles to fit, how wide, and how smoothly they must move.

    Attributes
    ----------
    count : int
    width : float
        A particle's first radius, in spacings.
    overshoot : float
        The factor on its first mass. Clipped to a bound, an excess makes flat plateaus.
    smoothing : tuple of floats
        The weight of the prior against the relative squared error, falling from round to round.
    steps : int
        L-BFGS steps a round.
    log_length : float
        The prior's length for all parameters, in the unit cube.
    relearn : bool
        Whether the priors are chosen anew, by marginal likelihood, after each round.
    frame_stiffness : float
        How much more the prior weighs on the frame than on the particles.
    """

    count: int
    width: float
    overshoot: float
    smoothing: tuple[float, ...]
    steps: int
    log_length: float
    relearn: bool
    frame_stiffness: float
    caution: float = 10.0
    mass_spread: float = 2.0
    shape_spread: float = 0.7
    importance: float = 0.5
    mirror: float = 0.0
    irls: float = 1.0
    family: int = 1


SUPPLE = Recipe(30, 3.2, 1.0, (1e-2, 3e-4, 1e-5, 1e-6, 1e-7), 80, 0.25, True, 0.03, mirror=1.0, family=2)
STIFF = Recipe(
    100, 2.5, 1.5, (0.3, 0.03, 3e-3, 3e-4, 5e-5), 60, 1.2, False, 2.0, mass_spread=1.0, shape_spread=0.5
)
MID = Recipe(
    40,
    2.8,
    1.0,
    (0.1, 1e-2, 1e-3, 1e-4, 1e-5),
    60,
    1.2,
    False,
    0.5,
    mass_spread=1.5,
    shape_spread=0.5,
    mirror=1.0,
)
RECIPES = (STIFF, MID, SUPPLE)
UNVALIDATED = MID
