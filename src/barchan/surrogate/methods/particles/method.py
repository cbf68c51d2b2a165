"""The ways of fitting particles among which validation chooses."""

from collections.abc import Sequence
from functools import partial
from typing import NamedTuple

import numpy as np

from barchan.runtime.arrays import Integers
from barchan.surrogate.combined import residual_modes
from barchan.surrogate.methods.particles.background import find_backgrounds
from barchan.surrogate.methods.particles.features import MOST_TRACKED, one_feature, tracked_features
from barchan.surrogate.methods.particles.fitting import fit_trajectories
from barchan.surrogate.methods.particles.model import Particles
from barchan.surrogate.methods.particles.normalised import NormalisedSnapshots
from barchan.surrogate.methods.particles.segmentation import Detections, separate_features
from barchan.surrogate.methods.particles.settings import SETTINGS, SUPPLE, TRACKED, TRACKED_FOLD, Settings
from barchan.surrogate.methods.particles.walls import reachable_nodes
from barchan.surrogate.protocol import Candidate, Effort
from barchan.surrogate.snapshots import Snapshots
from barchan.surrogate.validation import held_out_masks

# Every optimiser step visits this many values, within these limits on the nodes.
_FITTED_VALUES = 2_000_000
_FITTED_NODES = (4_000, 40_000)
# The refinement adds this many fixed modes, for what stays put, such as a background that varies.
_RESIDUAL_MODES = 6


def candidates(snapshots: Snapshots, random_state: int | None, n_jobs: int | None) -> list[Candidate]:
    """Over each plausible background, each of the settings, and tracking if features are separate."""
    reachable = reachable_nodes(snapshots)
    seen = snapshots if reachable is None else snapshots.at(reachable)
    sample = seen.sampled(int(np.clip(_FITTED_VALUES // len(seen), *_FITTED_NODES)))
    views = (NormalisedSnapshots.of(sample, each, seen.domain) for each in find_backgrounds(sample))
    # Where too few runs allow no validation, the smoothest trajectories are the safest.
    choices = SETTINGS if held_out_masks(snapshots.runs) else (SUPPLE,)
    fitters: list[_Fitter] = []
    for view in filter(None, views):
        fitter = partial(_Fitter, snapshots, reachable, view, random_state)
        fitters += map(fitter, choices)
        if detections := separate_features(view, sample.domain.points):
            fitters.append(fitter(TRACKED, detections))
    return [each.candidate() for each in fitters]


class _Fitter(NamedTuple):
    """Particles for the `whole` study as one `view` shows it, in one frame or in one for each feature."""

    whole: Snapshots
    reachable: Integers | None
    view: NormalisedSnapshots
    random_state: int | None
    settings: Settings
    detections: Sequence[Detections] = ()

    def candidate(self) -> Candidate:
        # However many features there are, their particles reach about as many nodes as one frame's.
        count, values = self.settings.particles, self.whole.values[0].size
        frames = max((len(each.frames) for each in self.detections), default=1)
        return Candidate(
            "tracked features" if self.detections else f"{count} particles",
            self.fit,
            query_seconds=5e-6 * frames + values * (1 + count / 50) * 1e-9,
            fit_seconds=1.0,
            refinements=[residual_modes(self.whole, _RESIDUAL_MODES)],
        )

    def fit(self, training: Snapshots, effort: Effort) -> Particles:
        """Every fold starts from its own snapshots alone, since a matching depends on the parameters."""
        rng, settings, features = np.random.default_rng(self.random_state), self.settings, []
        kept = training.rows[training.thinned_rows(MOST_TRACKED if self.detections else None)]
        rows = np.flatnonzero(np.isin(self.whole.rows, kept))
        view = self.view.take(rows)
        if self.detections:
            settings = settings if effort.final else TRACKED_FOLD
            features = tracked_features(view, [self.detections[row] for row in rows.tolist()], settings, rng)
        trajectories = fit_trajectories(view, features or one_feature(view, settings, rng), settings)
        particles = Particles(trajectories, self.whole.domain.points, self.reachable)
        return particles if training.nodes is None else particles.at(training.nodes)
