"""The ways of fitting particles among which validation chooses."""

from functools import partial

import numpy as np

from barchan.runtime.arrays import Floats, Integers
from barchan.runtime.parallel import parallel_map
from barchan.surrogate.combined import residual_modes
from barchan.surrogate.methods.particles.background import find_backgrounds
from barchan.surrogate.methods.particles.fitting import fit_trajectories
from barchan.surrogate.methods.particles.model import Particles
from barchan.surrogate.methods.particles.normalised import NormalisedSnapshots
from barchan.surrogate.methods.particles.settings import SETTINGS, SUPPLE, Settings
from barchan.surrogate.methods.particles.start import transport_start
from barchan.surrogate.methods.particles.walls import reachable_nodes
from barchan.surrogate.protocol import Candidate, Effort
from barchan.surrogate.snapshots import Snapshots
from barchan.surrogate.validation import held_out_masks

# Every optimiser step visits this many values, within these limits on the nodes.
_FITTED_VALUES = 2_000_000
_FITTED_NODES = (4_000, 40_000)
_RESIDUAL_MODES = 6


def candidates(snapshots: Snapshots, random_state: int | None, n_jobs: int | None) -> list[Candidate]:
    """Each of the settings over each plausible background; none if there is no feature to follow."""
    reachable = reachable_nodes(snapshots)
    seen = snapshots if reachable is None else snapshots.at(reachable)
    sample = seen.sampled(int(np.clip(_FITTED_VALUES // len(seen), *_FITTED_NODES)))
    views = (NormalisedSnapshots.of(sample, each, seen.domain) for each in find_backgrounds(sample))
    # Where too few runs allow no validation, the smoothest trajectories are the safest.
    choices = SETTINGS if held_out_masks(snapshots.runs) else (SUPPLE,)
    pairs = [(view, settings) for view in views if view is not None for settings in choices]

    def start(pair: tuple[NormalisedSnapshots, Settings]) -> Floats:
        return transport_start(pair[0], pair[1].particles, pair[1].width, np.random.default_rng(random_state))

    return [
        Candidate(
            f"{settings.particles} particles",
            partial(_fit, snapshots, reachable, view, attributes, settings),
            query_seconds=5e-6 + snapshots.values[0].size * (1 + settings.particles / 50) * 1e-9,
            fit_seconds=1.0,
            refinements=[residual_modes(snapshots, _RESIDUAL_MODES)],
        )
        for (view, settings), attributes in zip(
            pairs, parallel_map(start, pairs, n_jobs, "Transporting"), strict=True
        )
    ]


def _fit(
    whole: Snapshots,
    reachable: Integers | None,
    view: NormalisedSnapshots,
    start: Floats,
    settings: Settings,
    training: Snapshots,
    effort: Effort,
) -> Particles:
    rows = np.isin(whole.rows, training.rows)
    trajectories = fit_trajectories(view.take(rows), start[rows], settings)
    particles = Particles(trajectories, whole.domain.points, reachable)
    return particles if training.nodes is None else particles.at(training.nodes)
