"""Fitting the particles' attributes, as functions of the parameters, to all snapshots at once."""

import numpy as np

from barchan.runtime.arrays import Floats
from barchan.solvers.lbfgs import descend
from barchan.solvers.splat.misfit import misfit
from barchan.surrogate.covariance import LOG_VARIANCE, default_prior
from barchan.surrogate.evidence import choose_prior
from barchan.surrogate.joint.particles import Motion
from barchan.surrogate.joint.recipes import Recipe
from barchan.surrogate.joint.scene import Scene
from barchan.surrogate.joint.tracks import MOST_SITES, Tracks
from barchan.surrogate.regression import Regression

# Transport leaves noise in the start, which would blow up between the snapshots unless it were smoothed.
_FIRST_CAUTION = 10.0
_LATER_CAUTION = 1e-3
_BLUR = 1.1


def fit_motion(scene: Scene, start: Floats, recipe: Recipe) -> Motion:
    """Descend from the attributes `start` (P, N, K) in rounds, each with a weaker prior than the last."""
    if len(start) > MOST_SITES:
        order = np.random.default_rng(0).permutation(len(start))
        scene, start = scene.take(order), start[order]
    fit = _JointFit(scene, start, recipe)
    for index, smoothing in enumerate(recipe.smoothing):
        if index > 0 and recipe.relearn:
            fit.relearn_priors()
        fit.descend(smoothing, _FIRST_CAUTION if index == 0 else _LATER_CAUTION)
    return fit.motion()


class _JointFit:
    """The frames (P, F), attributes (P, N, K) and mirrors as they stand, and the priors on them."""

    def __init__(self, scene: Scene, start: Floats, recipe: Recipe) -> None:
        self.scene, self.recipe = scene, recipe
        self.first_mass = scene.ndim * (scene.ndim + 3) // 2
        self.frames, self.attributes = scene.frames, start.copy()
        self.faces = np.column_stack([scene.box.ravel(), np.full(scene.box.size, recipe.mirror)])
        self.targets = np.array([scene.blocks.pack(field) for field in scene.departures])
        self.volumes = scene.blocks.pack(scene.volumes[:, None])
        self.energies, self.emphasis = scene.energies(), np.ones(len(start))
        self.fill = self._fill()
        self.attributes[..., self.first_mass :] *= recipe.overshoot * self.fill
        self.spreads = self._prior_spreads()
        self.frame_priors = [
            choose_prior(scene.params, (column - column.mean())[:, None]) for column in self.frames.T
        ]
        self.prior = default_prior(scene.params.shape[1], recipe.log_length, recipe.family)

    def _fill(self) -> float:
        """The factor that the masses need, since a curved surface or a thin ring fills little of its box."""
        drawn, *_ = misfit(
            self.frames,
            self.attributes.astype(np.float32),
            self.faces * [1, 0],
            self.scene.blocks,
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
        spreads = np.full(self.attributes.shape[1:], self.recipe.shape_spread)
        spreads[:, : self.scene.ndim] = 1.0
        spreads[:, self.first_mass :] = self.recipe.mass_spread * masses[:, None]
        importance = np.sqrt(masses)
        return spreads / np.sqrt(importance / importance.sum())[:, None]

    def _curvatures(self) -> Floats:
        """(N, K) roughly how the relative squared error of a snapshot curves with each attribute."""
        ndim = self.scene.ndim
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
        params = self.scene.params
        self.frame_priors = [
            choose_prior(params, (column - column.mean())[:, None], prior)
            for column, prior in zip(self.frames.T, self.frame_priors, strict=True)
        ]
        varied = ((self.attributes - self.attributes.mean(axis=0)) / self.spreads).reshape(len(params), -1)
        self.prior = choose_prior(params, varied, self.prior, families=(self.recipe.family,))

    def _make_tracks(self, smoothing: float, caution: float) -> list[Tracks]:
        params, ndim = self.scene.params, self.scene.ndim
        curvatures = np.append(np.exp(-2 * np.median(self.frames[:, ndim:-1], axis=0)), np.ones(ndim + 1))
        variances = np.exp([prior[LOG_VARIANCE] for prior in self.frame_priors]) + 1e-6
        stiffness = smoothing * self.recipe.frame_stiffness / variances
        tracks = [
            Tracks(params, prior, self.frames[:, [at]], curvatures[[at]], stiffness[[at]], caution)
            for at, prior in enumerate(self.frame_priors)
        ]
        values, penalties = self.attributes.reshape(len(params), -1), smoothing / self.spreads.ravel() ** 2
        return [*tracks, Tracks(params, self.prior, values, self._curvatures().ravel(), penalties, caution)]

    def descend(self, smoothing: float, caution: float) -> None:
        """One round, after which snapshots are weighed so that the loss is near the mean unsquared error."""
        self.tracks = self._make_tracks(smoothing, caution)
        self.mirror_step = (0.02 * len(self.frames)) ** -0.5
        starts = [*(tracks.start for tracks in self.tracks), self.faces[:, 1] / self.mirror_step]
        edges = np.cumsum([0, *map(len, starts)])
        self.slices = list(map(slice, edges[:-1], edges[1:]))
        self.variables = descend(self._objective, np.concatenate(starts, dtype=np.float32), self.recipe.steps)
        self._objective(self.variables)
        errors = np.sqrt(self.errors / self.emphasis)
        emphasis = np.maximum(errors, 0.3 * np.median(errors) + 1e-9) ** -1.0
        self.emphasis = emphasis / emphasis.mean()

    def _objective(self, variables: Floats) -> tuple[float, Floats]:
        *parts, mirrors = (variables[part] for part in self.slices)
        *columns, attributes = (tracks.values(part) for tracks, part in zip(self.tracks, parts, strict=True))
        self.frames, self.attributes = (
            np.hstack(columns, dtype=np.float64),
            attributes.reshape(self.attributes.shape),
        )
        self.faces[:, 1] = self.mirror_step * mirrors
        scene, weights = self.scene, self.emphasis / self.energies
        self.errors, by_frames, by_attributes, by_mirrors = misfit(
            self.frames,
            self.attributes,
            self.faces,
            scene.blocks,
            self.targets,
            self.volumes,
            weights,
            scene.bounds,
        )
        by_values = [*by_frames.astype(np.float32).T[:, :, None], by_attributes.reshape(len(weights), -1)]
        penalties, gradients = zip(*map(Tracks.pull_back, self.tracks, parts, by_values), strict=True)
        gradient = np.concatenate([*gradients, self.mirror_step * by_mirrors], dtype=np.float32)
        return self.errors.sum() / 2 + sum(penalties), gradient

    def motion(self) -> Motion:
        """The fitted functions."""
        *frames, local = self.tracks
        *weights, loadings = (
            tracks.weights(self.variables[part])
            for tracks, part in zip(self.tracks, self.slices, strict=False)
        )
        columns = [tracks.mixing @ weight for tracks, weight in zip(frames, weights, strict=True)]
        regression = Regression(
            np.array([tracks.prior for tracks in self.tracks]),
            np.array([tracks.sites for tracks in self.tracks]),
            np.append(np.arange(len(self.tracks)), len(frames) + len(loadings)),
            np.hstack([*columns, local.mixing]).T.copy(),
            np.concatenate([*(tracks.mean for tracks in frames), np.zeros(len(loadings))]),
        )
        mean = local.mean.reshape(self.attributes.shape[1:]).astype(np.float32)
        scene = self.scene
        return Motion(
            regression,
            mean,
            loadings,
            self.faces,
            scene.axes,
            scene.origin,
            scene.lengths,
            scene.level,
            scene.scale,
        )
