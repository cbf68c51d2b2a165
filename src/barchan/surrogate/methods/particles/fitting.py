"""Fitting the particles' attributes, as functions of the parameters, to all snapshots at once."""

import numpy as np

from barchan.runtime.arrays import Floats
from barchan.solvers.lbfgs import lbfgs
from barchan.solvers.splat.loss import loss_and_gradient
from barchan.surrogate.gaussian_process import Hyperparameters, Regression, fit_hyperparameters
from barchan.surrogate.methods.particles.features import Feature
from barchan.surrogate.methods.particles.model import ParticleTrajectories
from barchan.surrogate.methods.particles.normalised import NormalisedSnapshots
from barchan.surrogate.methods.particles.priors import regress_frames
from barchan.surrogate.methods.particles.settings import Settings
from barchan.surrogate.methods.particles.whitened import MOST_INDUCING_POINTS, WhitenedProcesses

# Transport leaves noise in the start, which would blow up between the snapshots unless it were smoothed.
_FIRST_RIDGE = 10.0
_LATER_RIDGE = 1e-3
# Where the domain fills its box, the particles' blur alone makes them this many times fainter than the data.
_BLUR = 1.1
# A feature that has faded to this share no longer shows where its frame is.
_FAINT = 0.05


def fit_trajectories(
    snapshots: NormalisedSnapshots, features: list[Feature], settings: Settings
) -> ParticleTrajectories:
    """Descend from the features' starts in rounds, each with a weaker prior than the last."""
    fit = _JointFit(snapshots, features, settings)
    for index, smoothing in enumerate(settings.smoothing):
        if index in settings.relearn:
            fit.relearn_priors()
        fit.run_round(smoothing, _FIRST_RIDGE if index == 0 else _LATER_RIDGE)
    return fit.trajectories()


class _JointFit:
    """The frames (P, F, 2 d + 1), attributes (P, F, N, K) and mirrors as they stand, and their priors."""

    def __init__(self, snapshots: NormalisedSnapshots, features: list[Feature], settings: Settings) -> None:
        frames, self.frame_priors, attributes, visible = zip(*features, strict=True)
        self.frames, self.attributes, self.visible = (
            np.stack(each, axis=1) for each in (frames, attributes, visible)
        )
        if len(self.frames) > MOST_INDUCING_POINTS:
            order = np.random.default_rng(0).permutation(len(self.frames))
            snapshots, self.visible = snapshots.take(order), self.visible[order]
            self.frames, self.attributes = self.frames[order], self.attributes[order]
        self.snapshots, self.settings = snapshots, settings
        self.first_mass = snapshots.ndim * (snapshots.ndim + 3) // 2
        self.faces = np.column_stack([snapshots.box.ravel(), np.zeros(snapshots.box.size)])
        self.targets = np.array([snapshots.blocks.pack(field) for field in snapshots.departures])
        self.volumes = snapshots.blocks.pack(snapshots.volumes[:, None])
        self.energies, self.emphasis = snapshots.energies(), np.ones(len(self.frames))
        self.fill = self._fill()
        self.attributes[..., self.first_mass :] *= settings.overshoot * self.fill
        self.faces[:, 1] = settings.mirror
        self.spreads = self._prior_spreads()
        prior = Hyperparameters.isotropic(snapshots.params.shape[1], settings.log_length, settings.family)
        self.priors = [prior] * len(features)

    def _misfit(self, targets: Floats, bounds: tuple[float, float]) -> tuple[Floats, Floats, Floats, Floats]:
        attributes = np.ascontiguousarray(self.attributes, dtype=np.float32)
        return loss_and_gradient(
            self.frames,
            attributes.reshape(len(attributes), -1, attributes.shape[3]),
            self.faces,
            self.snapshots.periods,
            self.snapshots.blocks,
            targets,
            self.volumes,
            self.emphasis / self.energies,
            bounds,
        )

    def _fill(self) -> float:
        """The factor that the masses need, since a curved surface or a thin ring fills little of its box."""
        drawn = self._misfit(0 * self.targets, (-2.0, 2.0))[0]
        return min(_BLUR / np.sqrt(np.median(drawn) + 1e-12), 1.0)

    def _masses(self) -> Floats:
        """(F, N, 1) the mean size of each particle's mass."""
        return (
            np.linalg.norm(self.attributes[..., self.first_mass :], axis=3, keepdims=True).mean(axis=0) + 1e-9
        )

    def _fullness(self) -> Floats:
        """(P, F) each feature's mass in its frame, over its most. A lone frame's amount holds any fading."""
        totals = np.linalg.norm(self.attributes[..., self.first_mass :].sum(axis=2), axis=2) + 1e-9
        return totals / totals.max(axis=0) if totals.shape[1] > 1 else np.ones_like(totals)

    def _prior_spreads(self) -> Floats:
        """(F, N, K) how far each attribute is expected to vary. Heavy particles are held more firmly."""
        masses, fullness = self._masses(), self._fullness()
        spreads = np.full(self.attributes.shape[1:], self.settings.shape_spread)
        spreads[..., : self.snapshots.ndim] = self.settings.place_spread
        # The masses of a feature that fades must be free to follow it.
        fading = 4 * fullness.std(axis=0) / fullness.mean(axis=0)
        spreads[..., self.first_mass :] = (
            np.maximum(self.settings.mass_spread, fading)[:, None, None] * masses
        )
        importance = np.sqrt(masses)
        return spreads / np.sqrt(importance / importance.sum(axis=1, keepdims=True))

    def _curvatures(self) -> tuple[Floats, Floats]:
        """Roughly how a snapshot's relative squared error curves with each frame entry and each attribute."""
        ndim, log_spreads = self.snapshots.ndim, self.frames[..., self.snapshots.ndim : -1]
        log_radii = np.clip(self.attributes[..., ndim : 2 * ndim], -6, 6)
        log_sizes = 2 * self.frames[..., -1] - log_spreads.sum(axis=2) - np.log(self.energies[:, None])
        by_mass = (
            0.6**ndim * np.exp(np.median(log_sizes[..., None] - log_radii.sum(axis=3), axis=0)) / self.fill**2
        )
        energy = by_mass * np.square(self.attributes[..., self.first_mass :]).sum(axis=3).mean(axis=0)
        energy += 0.01 * energy.mean() + 1e-12
        attributes = np.repeat(0.5 * energy[..., None], self.attributes.shape[3], axis=2)
        attributes[..., :ndim] = 5 * energy[..., None] * np.exp(-2 * np.median(log_radii, axis=0))
        attributes[..., self.first_mass :] = by_mass[..., None]
        frames = np.ones(self.frames.shape[1:])
        frames[:, :ndim] = np.exp(-2 * np.median(log_spreads, axis=0))
        return frames * energy.sum(axis=1, keepdims=True) / energy.sum(), attributes

    def _recentre(self) -> None:
        """Hand the frames the motion that their particles share, or too stiff a prior would look right."""
        ndim = self.snapshots.ndim
        masses = self._masses()
        drift = (masses * self.attributes[..., :ndim]).sum(axis=2) / masses.sum(axis=1)
        drift -= drift.mean(axis=0)
        self.frames[..., :ndim] += drift * np.exp(self.frames[..., ndim:-1])
        self.attributes[..., :ndim] -= drift[:, :, None]

    def relearn_priors(self) -> None:
        params = self.snapshots.params
        if len(self.priors) > 1:
            self._recentre()
        visible = self.visible & (self._fullness() > _FAINT)
        for index, (rows, priors) in enumerate(zip(visible.T, self.frame_priors, strict=True)):
            self.frames[:, index], priors[:] = regress_frames(params, self.frames[:, index], rows, priors)
        varied = _by_feature((self.attributes - self.attributes.mean(axis=0)) / self.spreads)
        self.priors = [
            fit_hyperparameters(params, values, prior, (self.settings.family,))[0]
            for values, prior in zip(varied, self.priors, strict=True)
        ]

    def _whiten(self, smoothing: float, ridge: float) -> tuple[WhitenedProcesses, WhitenedProcesses]:
        params, priors = self.snapshots.params, [prior for each in self.frame_priors for prior in each]
        by_frames, by_attributes = self._curvatures()
        variances = np.exp([[prior.log_variance] for prior in priors]) + 1e-6
        stiffness = smoothing * self.settings.frame_stiffness / variances
        frames = WhitenedProcesses(
            params, priors, _by_column(self.frames), by_frames.reshape(-1, 1), stiffness, ridge
        )
        curvatures, penalties = (
            each.reshape(len(each), -1) for each in (by_attributes, smoothing / self.spreads**2)
        )
        return frames, WhitenedProcesses(
            params, self.priors, _by_feature(self.attributes), curvatures, penalties, ridge
        )

    def run_round(self, smoothing: float, ridge: float) -> None:
        """One round, after which snapshots are weighed so that the loss is near the mean unsquared error."""
        self.whitened = self._whiten(smoothing, ridge)
        self.mirror_step = (0.02 * len(self.frames)) ** -0.5
        starts = [*(each.start for each in self.whitened), self.faces[:, 1] / self.mirror_step]
        edges = np.cumsum([0, *map(len, starts)])
        self.slices = list(map(slice, edges[:-1], edges[1:]))
        self.variables = lbfgs(self._objective, np.concatenate(starts, dtype=np.float32), self.settings.steps)
        self._objective(self.variables)
        errors = np.sqrt(self.errors / self.emphasis)
        emphasis = np.maximum(errors, 0.3 * np.median(errors) + 1e-9) ** -1.0
        self.emphasis = emphasis / emphasis.mean()

    def _objective(self, variables: Floats) -> tuple[float, Floats]:
        *parts, mirrors = (variables[part] for part in self.slices)
        frames, attributes = map(WhitenedProcesses.values, self.whitened, parts)
        self.frames = np.ascontiguousarray(frames.T, dtype=np.float64).reshape(self.frames.shape)
        self.attributes = attributes.swapaxes(0, 1).reshape(self.attributes.shape)
        self.faces[:, 1] = self.mirror_step * mirrors
        self.errors, by_frames, by_attributes, by_mirrors = self._misfit(self.targets, self.snapshots.bounds)
        by_values = (
            _by_column(by_frames.astype(np.float32)),
            _by_feature(by_attributes.reshape(self.attributes.shape)),
        )
        penalties, gradients = zip(
            *map(WhitenedProcesses.pull_back, self.whitened, parts, by_values), strict=True
        )
        gradient = np.concatenate([*gradients, self.mirror_step * by_mirrors], dtype=np.float32)
        return self.errors.sum() / 2 + sum(penalties), gradient

    def trajectories(self) -> ParticleTrajectories:
        """The fitted functions."""
        (frames, local), snapshots = self.whitened, self.snapshots
        weights, loadings = (
            each.weights(self.variables[part]) for each, part in zip(self.whitened, self.slices, strict=False)
        )
        processes, (features, rank, _) = frames.processes + local.processes, loadings.shape
        regression = Regression(
            np.array([each.hyperparameters.packed() for each in processes]),
            np.array([each.inputs for each in processes]),
            np.cumsum([0] + [1] * len(weights) + [rank] * features),
            np.ascontiguousarray(np.hstack([*(frames.mixing @ weights), *local.mixing]).T),
            np.append(frames.mean, np.zeros(features * rank)),
        )
        return ParticleTrajectories(
            regression,
            local.mean.reshape(-1, self.attributes.shape[3]).astype(np.float32),
            loadings.reshape(features * rank, -1),
            self.faces,
            snapshots.axes,
            snapshots.origin,
            snapshots.lengths,
            snapshots.level,
            snapshots.scale,
            snapshots.periods,
        )


def _by_column(frames: Floats) -> Floats:
    """Frames (P, F, 2 d + 1) as groups of one function each."""
    return frames.reshape(len(frames), -1, 1).swapaxes(0, 1)


def _by_feature(attributes: Floats) -> Floats:
    """Attributes (P, F, N, K) as F groups of N K functions."""
    return attributes.reshape(*attributes.shape[:2], -1).swapaxes(0, 1)
