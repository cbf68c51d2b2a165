"""POD of a flow that oscillates in time, with its coefficients regressed on the phase as well."""

from dataclasses import replace

from barchan.surrogate.modes import Modes, query_seconds
from barchan.surrogate.phase import InPhase, find_phase
from barchan.surrogate.protocol import Candidate, Effort, OnlineModel
from barchan.surrogate.snapshots import Snapshots


def candidates(snapshots: Snapshots, random_state: int | None, n_jobs: int | None) -> list[Candidate]:
    """One, if the snapshots oscillate."""
    seconds = query_seconds(snapshots, len(snapshots))
    return [Candidate("POD in phase", _fit, seconds, fit_seconds=0.0)] if find_phase(snapshots) else []


def _fit(snapshots: Snapshots, effort: Effort) -> OnlineModel:
    # Each fold finds the phase anew, so that the runs it holds out lend it no frequency.
    phase = find_phase(snapshots)
    if phase is None:
        return Modes.fit(snapshots)
    return InPhase(Modes.fit(replace(snapshots, params=phase(snapshots.params))), phase)
