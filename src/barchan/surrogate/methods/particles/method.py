"""The ways of fitting particles among which validation chooses."""

from functools import partial

import numpy as np

from barchan.runtime.arrays import Integers
from barchan.surrogate.combined import residual_modes
from barchan.surrogate.methods.particles.background import find_backgrounds
from barchan.surrogate.methods.particles.features import MOST_TRACKED, one_feature, tracked_features
from barchan.surrogate.methods.particles.fitting import fit_trajectories
from barchan.surrogate.methods.particles.model import Particles
from barchan.surrogate.methods.particles.normalised import NormalisedSnapshots
from barchan.surrogate.methods.particles.segmentation import Detections, separate_features
from barchan.surrogate.methods.particles.settings import SETTINGS, SUPPLE, TRACKED, Settings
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
    found = []
    for view in filter(None, views):
        fit = partial(_fit, snapshots, reachable, view, random_state)
        ways = [(f"{each.particles} particles", each.particles, partial(fit, each, None)) for each in choices]
        if detections := separate_features(view, sample.domain.points):
            count = TRACKED.particles * max(len(each.frames) for each in detections)
            ways.append(("tracked features", count, partial(fit, TRACKED, detections)))
        found += [
            Candidate(
                name,
                fitter,
                query_seconds=5e-6 + snapshots.values[0].size * (1 + count / 50) * 1e-9,
                fit_seconds=1.0,
                refinements=[residual_modes(snapshots, _RESIDUAL_MODES)],
            )
            for name, count, fitter in ways
        ]
    return found


def _fit(
    whole: Snapshots,
    reachable: Integers | None,
    view: NormalisedSnapshots,
    random_state: int | None,
    settings: Settings,
    detections: list[Detections] | None,
    training: Snapshots,
    effort: Effort,
) -> Particles:
    """Features are matched anew in each fold, since the matching depends on the parameters."""
    rng, features = np.random.default_rng(random_state), []
    kept = training.rows[training.thinned_rows(MOST_TRACKED if detections else None)]
    rows = np.flatnonzero(np.isin(whole.rows, kept))
    view = view.take(rows)
    if detections:
        features = tracked_features(view, [detections[row] for row in rows], settings, rng)
    trajectories = fit_trajectories(view, features or one_feature(view, settings, rng), settings)
    particles = Particles(trajectories, whole.domain.points, reachable)
    return particles if training.nodes is None else particles.at(training.nodes)
