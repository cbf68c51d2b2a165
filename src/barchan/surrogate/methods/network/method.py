"""The network as a candidate."""

from functools import partial

import numpy as np

from barchan.runtime.arrays import sobol_points
from barchan.surrogate.methods.network.adaptive import skip_smooth_regions
from barchan.surrogate.methods.network.ensemble import FOLD_STEPS, SMALL_MESH, Trainer, steps_for
from barchan.surrogate.phase import InPhase, find_phase
from barchan.surrogate.protocol import Candidate, Effort, OnlineModel
from barchan.surrogate.snapshots import Snapshots

# Rough seconds for a training step, and for a node of a query with an ensemble and with skipping.
_STEP_SECONDS, _ENSEMBLE_SECONDS, _SKIPPING_SECONDS = 3e-4, 5e-7, 6e-8
# At this many parameters between the runs, networks are compared and distilled, and skipping is checked.
# An ensemble, or longer training, left 0.6 to 0.95 of a single short network's error on six studies.
_FINAL_SHARE = 0.8
_UNSEEN = 256


def candidates(snapshots: Snapshots, random_state: int | None, n_jobs: int | None) -> list[Candidate]:
    """One network."""
    count, nodes, _ = snapshots.values.shape
    query = 1e-5 + nodes * (_ENSEMBLE_SECONDS if nodes <= SMALL_MESH else _SKIPPING_SECONDS)
    fold = _STEP_SECONDS * steps_for(count * nodes, FOLD_STEPS)
    return [Candidate("network", partial(_fit, random_state), query, fold, final_share=_FINAL_SHARE)]


def _fit(random_state: int | None, snapshots: Snapshots, effort: Effort) -> OnlineModel:
    params, domain, phase = snapshots.params, snapshots.domain, find_phase(snapshots)
    # Some lie on the faces of the cube, where features are at their smallest or their sharpest.
    unseen = np.clip(1.2 * sobol_points(_UNSEEN, params.shape[1], np.random.default_rng(0)) - 0.1, 0, 1)
    if phase:
        params, unseen = phase(params), phase(unseen)
    field = Trainer(params, [domain] * len(params), list(snapshots.values), effort, random_state).fit(unseen)
    exact = field.on(domain.points)
    model: OnlineModel = exact
    if effort.final and len(domain.points) > SMALL_MESH:
        model = skip_smooth_regions(exact, unseen, float(np.ptp(snapshots.values)))
    return InPhase(model, phase) if phase else model
