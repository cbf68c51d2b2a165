"""Fitting the particles' attributes, as functions of the parameters, to all snapshots at once."""

import numpy as np

from barchan.runtime.arrays import Floats
from barchan.solvers.lbfgs import descend
from barchan.solvers.splat.misfit import misfit
from barchan.surrogate.gaussian_process import Hyperparameters, Regression, fit_hyperparameters
from barchan.surrogate.methods.particles.model import ParticleTrajectories
from barchan.surrogate.methods.particles.normalised import NormalisedSnapshots
from barchan.surrogate.methods.particles.settings import Settings
from barchan.surrogate.methods.particles.whitened import MOST_INDUCING_POINTS, WhitenedProcess

# Transport leaves noise in the start, which would blow up between the snapshots unless it were smoothed.
_FIRST_RIDGE = 10.0
_LATER_RIDGE = 1e-3
_BLUR = 1.1


def fit_trajectories(
    snapshots: NormalisedSnapshots, start: Floats, settings: Settings
) -> ParticleTrajectories:
    """Descend from the attributes `start` (P, N, K) in rounds, each with a weaker prior than the last."""
    if len(start) > MOST_INDUCING_POINTS:
        order = np.random.default_rng(0).permutation(len(start))
        snapshots, start = snapshots.take(order), start[order]
    fit = _JointFit(snapshots, start, settings)
    for index, smoothing in enumerate(settings.smoothing):
        if index > 0 and settings.relearn:
            fit.relearn_priors()
        fit.run_round(smoothing, _FIRST_RIDGE if index == 0 else _LATER_RIDGE)
    return fit.trajectories()


class _JointFit:
    """The frames (P, F), attributes (P, N, K) and mirrors as they stand, and the priors on them."""

    def __init__(self, snapshots: NormalisedSnapshots, start: Floats, settings: Settings) -> None:
        self.snapshots, self.settings = snapshots, settings
        self.first_mass = snapshots.ndim * (snapshots.ndim + 3) // 2
        self.frames, self.attributes = snapshots.frames, start.copy()
        self.faces = np.column_stack([snapshots.box.ravel(), np.full(snapshots.box.size, settings.mirror)])
        self.targets = np.array([snapshots.blocks.pack(field) for field in snapshots.departures])
        self.volumes = snapshots.blocks.pack(snapshots.volumes[:, None])
        self.energies, self.emphasis = snapshots.energies(), np.ones(len(start))
        self.fill = self._fill()
        self.attributes[..., self.first_mass :] *= settings.overshoot * self.fill
        self.spreads = self._prior_spreads()
        self.frame_priors = [
            fit_hyperparameters(snapshots.params, (column - column.mean())[:, None])[0]
            for column in self.frames.T
        ]
        self.prior = Hyperparameters.isotropic(
            snapshots.params.shape[1], settings.log_length, settings.family
        )

    def _fill(self) -> float:
        """The factor that the masses need, since a curved surface or a thin ring fills little of its box."""
        drawn, *_ = misfit(
            self.frames,
            self.attributes.astype(np.float32),
            self.faces * [1, 0],
            self.snapshots.blocks,
            0 * self.targets,
            self.volumes,
            1 / self.energies,
            (-2.0, 2.0),
        )
        # Where the domain does fill its box, the particles' blur alone makes them fainter than the snapshots.
        return min(_BLUR / np.sqrt(np.median(drawn) + 1e-12), 1.0)

    def _prior_spreads(self) -> Floats:
        """(N, K) how far each attribute is expected to vary. Heavy particles are held more firmly."""
        masses = np.linalg.norm(self.attributes[..., self.first_mass :], axis=2).mean(axis=0) + 1e-9
        spreads = np.full(self.attributes.shape[1:], self.settings.shape_spread)
        spreads[:, : self.snapshots.ndim] = 1.0
        spreads[:, self.first_mass :] = self.settings.mass_spread * masses[:, None]
        importance = np.sqrt(masses)
        return spreads / np.sqrt(importance / importance.sum())[:, None]

    def _curvatures(self) -> Floats:
        """(N, K) roughly how the relative squared error of a snapshot curves with each attribute."""
        ndim = self.snapshots.ndim
        log_radii = np.clip(self.attributes[..., ndim : 2 * ndim], -6, 6)
        log_sizes = 2 * self.frames[:, -1] - self.frames[:, ndim:-1].sum(axis=1) - np.log(self.energies)
        by_mass = (
            0.6**ndim * np.exp(np.median(log_sizes[:, None] - log_radii.sum(axis=2), axis=0)) / self.fill**2
        )
        energy = by_mass * np.square(self.attributes[..., self.first_mass :]).sum(axis=2).mean(axis=0)
        energy += 0.01 * energy.mean() + 1e-12
        curvatures = np.outer(0.5 * energy, np.ones(self.attributes.shape[2]))
        curvatures[:, :ndim] = 5 * energy[:, None] * np.exp(-2 * np.median(log_radii, axis=0))
        curvatures[:, self.first_mass :] = by_mass[:, None]
        return curvatures

    def relearn_priors(self) -> None:
        params = self.snapshots.params
        self.frame_priors = [
            fit_hyperparameters(params, (column - column.mean())[:, None], prior)[0]
            for column, prior in zip(self.frames.T, self.frame_priors, strict=True)
        ]
        varied = ((self.attributes - self.attributes.mean(axis=0)) / self.spreads).reshape(len(params), -1)
        self.prior = fit_hyperparameters(params, varied, self.prior, (self.settings.family,))[0]

    def _whiten(self, smoothing: float, ridge: float) -> list[WhitenedProcess]:
        params, ndim = self.snapshots.params, self.snapshots.ndim
        curvatures = np.append(np.exp(-2 * np.median(self.frames[:, ndim:-1], axis=0)), np.ones(ndim + 1))
        variances = np.exp([prior.log_variance for prior in self.frame_priors]) + 1e-6
        stiffness = smoothing * self.settings.frame_stiffness / variances
        frames = [
            WhitenedProcess(params, prior, self.frames[:, [at]], curvatures[[at]], stiffness[[at]], ridge)
            for at, prior in enumerate(self.frame_priors)
        ]
        values, penalties = self.attributes.reshape(len(params), -1), smoothing / self.spreads.ravel() ** 2
        return [
            *frames,
            WhitenedProcess(params, self.prior, values, self._curvatures().ravel(), penalties, ridge),
        ]

    def run_round(self, smoothing: float, ridge: float) -> None:
        """One round, after which snapshots are weighed so that the loss is near the mean unsquared error."""
        self.processes = self._whiten(smoothing, ridge)
        self.mirror_step = (0.02 * len(self.frames)) ** -0.5
        starts = [*(each.start for each in self.processes), self.faces[:, 1] / self.mirror_step]
        edges = np.cumsum([0, *map(len, starts)])
        self.slices = list(map(slice, edges[:-1], edges[1:]))
        self.variables = descend(
            self._objective, np.concatenate(starts, dtype=np.float32), self.settings.steps
        )
        self._objective(self.variables)
        errors = np.sqrt(self.errors / self.emphasis)
        emphasis = np.maximum(errors, 0.3 * np.median(errors) + 1e-9) ** -1.0
        self.emphasis = emphasis / emphasis.mean()

    def _objective(self, variables: Floats) -> tuple[float, Floats]:
        *parts, mirrors = (variables[part] for part in self.slices)
        *columns, attributes = (each.values(part) for each, part in zip(self.processes, parts, strict=True))
        self.frames, self.attributes = (
            np.hstack(columns, dtype=np.float64),
            attributes.reshape(self.attributes.shape),
        )
        self.faces[:, 1] = self.mirror_step * mirrors
        snapshots, weights = self.snapshots, self.emphasis / self.energies
        self.errors, by_frames, by_attributes, by_mirrors = misfit(
            self.frames,
            self.attributes,
            self.faces,
            snapshots.blocks,
            self.targets,
            self.volumes,
            weights,
            snapshots.bounds,
        )
        by_values = [*by_frames.astype(np.float32).T[:, :, None], by_attributes.reshape(len(weights), -1)]
        penalties, gradients = zip(
            *map(WhitenedProcess.pull_back, self.processes, parts, by_values), strict=True
        )
        gradient = np.concatenate([*gradients, self.mirror_step * by_mirrors], dtype=np.float32)
        return self.errors.sum() / 2 + sum(penalties), gradient

    def trajectories(self) -> ParticleTrajectories:
        """The fitted functions."""
        *frames, local = self.processes
        *weights, loadings = (
            each.weights(self.variables[part])
            for each, part in zip(self.processes, self.slices, strict=False)
        )
        columns = [each.mixing @ weight for each, weight in zip(frames, weights, strict=True)]
        regression = Regression(
            np.array([each.process.hyperparameters.packed() for each in self.processes]),
            np.array([each.process.inputs for each in self.processes]),
            np.append(np.arange(len(self.processes)), len(frames) + len(loadings)),
            np.hstack([*columns, local.mixing]).T.copy(),
            np.concatenate([*(each.mean for each in frames), np.zeros(len(loadings))]),
        )
        mean = local.mean.reshape(self.attributes.shape[1:]).astype(np.float32)
        snapshots = self.snapshots
        return ParticleTrajectories(
            regression,
            mean,
            loadings,
            self.faces,
            snapshots.axes,
            snapshots.origin,
            snapshots.lengths,
            snapshots.level,
            snapshots.scale,
        )
