"""The phase of a flow that oscillates in time, at a frequency that depends on the other parameters."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from barchan.runtime.arrays import Floats, Integers, round_to_24_bits
from barchan.storage import stored
from barchan.surrogate.gaussian_process import Hyperparameters, Regression
from barchan.surrogate.protocol import OnlineModel, slopes
from barchan.surrogate.snapshots import Snapshots

# A run oscillates if it has this many times and cycles, and a few harmonics explain this share of its change.
_FEWEST_TIMES, _FEWEST_CYCLES, _EXPLAINED = 10, 1.15, 0.85
_HARMONICS, _MOST_CYCLES = 3, 250
# This share of the runs must oscillate. The others get the frequency that these foretell.
_MOST_RUNS = 0.7
# The frequency is found from about this many values of each snapshot, reduced to this many modes.
_VALUES, _MODES = 2_000, 8
# The times, in the unit cube, at which all runs may have been in phase: often before the first one saved.
_ORIGINS = np.linspace(-4, 1, 501)


@stored("phase", "axis origin frequency")
@dataclass(frozen=True, eq=False)
class Phase:
    """The angle `frequency * (time - origin)`, where time is the unit cube's `axis`.

    The angular `frequency` is regressed on all the parameters, with time set to zero.
    """

    axis: int
    origin: float
    frequency: Regression

    def __call__(self, params: Floats) -> Floats:
        """The `params` (M, Q) followed by the phase's cosine and sine, scaled to the unit cube as well."""
        angles = self._angles(params)
        return np.hstack([params, (1 + np.cos(angles)) / 2, (1 + np.sin(angles)) / 2])

    def _angles(self, params: Floats) -> Floats:
        return self.frequency(_timeless(params, self.axis)) * (params[:, [self.axis]] - self.origin)

    def slopes(self, point: Floats) -> Floats:
        """The derivatives (Q, Q + 2) at a `point` (Q,). Only the angle, which is smooth, is differenced."""
        angle, turning = self._angles(point[None])[0], slopes(self._angles, point)
        return np.hstack([np.eye(len(point)), -np.sin(angle) * turning / 2, np.cos(angle) * turning / 2])

    def formula(self, point: Floats) -> Floats:
        angle = self.frequency.formula(_timeless(point, self.axis)) * (point[self.axis] - self.origin)
        return np.concatenate([point, (1 + np.cos(angle)) / 2, (1 + np.sin(angle)) / 2])


def _timeless(params: Floats, axis: int) -> Floats:
    return params * (np.arange(params.shape[-1]) != axis)


class _Oscillation(NamedTuple):
    """A run's parameters, its angular frequency, and the complex amplitudes of its first harmonic."""

    params: Floats
    frequency: float
    amplitudes: np.ndarray


def find_phase(snapshots: Snapshots) -> Phase | None:
    """The phase of the snapshots, or None unless they are series that oscillate."""
    params = snapshots.params
    axis = 0 if params.shape[1] == 1 else snapshots.time_axis
    if axis is None:
        return None
    step = max(snapshots.values[0].size // _VALUES, 1) | 1
    roots = np.sqrt(snapshots.domain.volumes[::step, None])
    others, run = np.unique(_timeless(params, axis), axis=0, return_inverse=True)
    found = []
    for index, point in enumerate(others):
        rows = np.flatnonzero(run.ravel() == index)
        values = (snapshots.values[rows, ::step] * roots).reshape(len(rows), -1)
        if oscillation := _oscillation(point, params[rows, axis], values):
            found.append(oscillation)
        elif index + 1 - len(found) > (1 - _MOST_RUNS) * len(others):
            return None
    points, frequencies, _ = map(np.array, zip(*found, strict=True))
    # Marginal likelihood would take slight curvature for noise, and an error in frequency grows with time.
    smooth = Hyperparameters.isotropic(params.shape[1], log_length=1.0).packed()[None]
    frequency = Regression.fit(points, [round_to_24_bits(frequencies[:, None])], smooth)
    return Phase(axis, _origin(found), frequency)


def _oscillation(params: Floats, times: Floats, values: Floats) -> _Oscillation | None:
    """From a run's `values` (T, D) at its `times`."""
    from scipy.optimize import minimize_scalar

    changes = values - values.mean(axis=0)
    if len(times) < _FEWEST_TIMES or not changes.any():
        return None
    changes /= np.linalg.norm(changes)
    scores = changes @ np.linalg.svd(changes[:: -(-len(times) // 100)], full_matrices=False).Vh[:_MODES].T
    cycle, nyquist = 2 * np.pi / np.ptp(times), np.pi / np.median(np.diff(np.sort(times)))
    trials = np.arange(cycle / 2, min(nyquist, _MOST_CYCLES * cycle), cycle / 4)
    peak = max(trials, key=lambda trial: float(np.linalg.norm(np.exp(1j * trial * times) @ scores)))
    harmonics = min(_HARMONICS, len(times) // 5)

    def unexplained(frequency: float) -> float:
        terms = _harmonics(frequency * times, harmonics)
        return float(np.square(scores - terms @ np.linalg.lstsq(terms, scores)[0]).sum())

    fit = minimize_scalar(unexplained, bounds=(peak - cycle / 4, peak + cycle / 4))
    if fit.x < _FEWEST_CYCLES * cycle or fit.fun > (1 - _EXPLAINED) * np.square(scores).sum():
        return None
    _, cosine, sine = np.linalg.lstsq(_harmonics(fit.x * times, 1), changes)[0]
    return _Oscillation(params, float(fit.x), cosine - 1j * sine)


def _harmonics(angles: Floats, count: int) -> Floats:
    multiples = np.outer(angles, np.arange(1, count + 1))
    return np.column_stack([np.ones(len(angles)), np.cos(multiples), np.sin(multiples)])


def _origin(runs: list[_Oscillation]) -> float:
    """The time at which the runs are most nearly in phase; of those that do as well, that nearest zero."""
    amplitudes = np.array([run.amplitudes for run in runs])
    turns = np.exp(1j * np.outer(_ORIGINS, [run.frequency for run in runs]))
    coherence = np.einsum("or,or->o", turns @ (amplitudes @ amplitudes.conj().T), turns.conj()).real
    return float(_ORIGINS[np.argmax(coherence * (1 - 0.01 * abs(_ORIGINS)))])


@stored("in_phase", "model phase")
@dataclass(frozen=True, eq=False)
class InPhase:
    """A `model` that takes the cosine and sine of a `phase` as two more parameters."""

    model: OnlineModel
    phase: Phase

    def __call__(self, params: Floats) -> Floats:
        return self.model(self.phase(params))

    def jacobian(self, params: Floats) -> Floats:
        inner = (slopes(self.model, point) for point in self.phase(params))
        return np.array(
            [np.tensordot(self.phase.slopes(row), each, 1) for row, each in zip(params, inner, strict=True)]
        )

    def formula(self, point: Floats) -> Floats:
        return self.model.formula(self.phase.formula(point))

    def at(self, nodes: Integers) -> "InPhase":
        return InPhase(self.model.at(nodes), self.phase)

    def describe(self) -> str:
        return f"{self.model.describe()}, in the phase of an oscillation"
