"""The settings of the joint fit."""

from typing import NamedTuple

from barchan.surrogate.gaussian_process import GAUSSIAN, MATERN_5_2


class Settings(NamedTuple):
    """How many particles to fit, how wide, and how smoothly they must move.

    Attributes
    ----------
    particles : int
        In each frame.
    width : float
        A particle's first radius, in spacings.
    smoothing : tuple of floats
        The weight of the prior against the relative squared error, in each round.
    frame_stiffness : float
        How much more the prior weighs on the frame than on the particles.
    mass_spread, shape_spread, place_spread : float
        How far a mass (relative to its mean), a log radius or shear, and a position may vary in the frame.
    steps : int
        L-BFGS steps a round.
    overshoot : float
        The factor on a particle's first mass. Clipped to a bound, an excess makes flat plateaus.
    mirror : float
        The mirrors' first strength.
    transport : bool
        Whether optimal transport gives the particles their first places, or all start as in one snapshot.
    family, log_length
        The kernel of the particles' prior, and its first length along every axis of the unit cube.
    relearn : tuple of ints
        The rounds before which the priors are chosen anew, by marginal likelihood.
    """

    particles: int
    width: float
    smoothing: tuple[float, ...]
    frame_stiffness: float
    mass_spread: float
    shape_spread: float = 0.5
    place_spread: float = 1.0
    steps: int = 60
    overshoot: float = 1.0
    mirror: float = 1.0
    transport: bool = True
    family: int = MATERN_5_2
    log_length: float = 1.2
    relearn: tuple[int, ...] = ()


STIFF = Settings(
    particles=100,
    width=2.5,
    smoothing=(0.3, 3e-2, 3e-3, 3e-4, 5e-5),
    frame_stiffness=2.0,
    mass_spread=1.0,
    overshoot=1.5,
    mirror=0.0,
)
# Few wide particles find their own way: on a puff and on a turning disc, transport only misled them.
MIDDLING = Settings(
    particles=40,
    width=2.8,
    smoothing=(0.1, 1e-2, 1e-3, 1e-4, 1e-5),
    frame_stiffness=0.5,
    mass_spread=1.5,
    transport=False,
)
SUPPLE = Settings(
    particles=30,
    width=3.2,
    smoothing=(1e-2, 3e-4, 1e-5, 1e-6, 1e-7),
    frame_stiffness=0.03,
    mass_spread=2.0,
    shape_spread=0.7,
    steps=80,
    family=GAUSSIAN,
    log_length=0.25,
    relearn=(1, 2, 3, 4),
)
# A tracked feature is nearly rigid, so that it is its frame that moves to where the feature is hidden.
TRACKED = SUPPLE._replace(
    particles=24,
    width=2.6,
    mass_spread=0.5,
    shape_spread=0.1,
    place_spread=0.1,
    mirror=0.0,
    family=MATERN_5_2,
    relearn=(2, 4),
)
# A fold need only show that the features can be followed, and not to the last tenth of a percent.
TRACKED_FOLD = TRACKED._replace(smoothing=(1e-2, 3e-4, 1e-5, 3e-7), steps=50, relearn=(3,))
SETTINGS = (STIFF, MIDDLING, SUPPLE)
