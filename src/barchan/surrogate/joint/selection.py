"""Choosing among the recipes and POD by a race on held-out runs."""

from typing import NamedTuple

import numpy as np

from barchan.runtime.arrays import Booleans, Floats, Integers
from barchan.runtime.parallel import parallel_map
from barchan.runtime.progress import task
from barchan.surrogate.baseline import Baseline
from barchan.surrogate.constraints import Constrained, Totals, find_bounds
from barchan.surrogate.covariance import LOG_VARIANCE
from barchan.surrogate.fitted import Fit
from barchan.surrogate.joint.background import find_backgrounds
from barchan.surrogate.joint.corrected import Corrected
from barchan.surrogate.joint.fitting import fit_motion
from barchan.surrogate.joint.particles import Motion, Particles
from barchan.surrogate.joint.recipes import RECIPES, SUPPLE, Recipe
from barchan.surrogate.joint.scene import Scene
from barchan.surrogate.joint.start import transport_start
from barchan.surrogate.joint.walls import reachable_nodes
from barchan.surrogate.snapshots import Snapshots
from barchan.surrogate.validation import SAMPLE_NODES, Fold, Predictor, held_out_error, held_out_errors

# Below this held-out error POD leaves nothing to gain.
_GOOD_ENOUGH = 1e-3
# A costlier model must cut the error to this share.
_WORTHWHILE = 0.9
# After the first heat, a recipe this many times worse than the best drops out.
_OUT_OF_THE_RACE = 1.2
_COST_A_PARTICLE = 1e-3
_FIRST_HEAT = 2
# How much the particles vary within their frame, for weighing their uncertainty against the frame's.
_VARIANCE_IN_FRAME = 0.01
_SCENE_VALUES = 2_000_000
_FEWEST_SCENE_NODES = 4_000


class _Runner(NamedTuple):
    """A recipe on one of the race's scenes."""

    scene: int
    recipe: Recipe


class _Entry(NamedTuple):
    """A runner, with or without modes for the rest."""

    runner: _Runner
    corrected: bool

    @property
    def handicap(self) -> float:
        """The factor on its error, so that a near tie goes to the quicker query."""
        return (1 + _COST_A_PARTICLE * self.runner.recipe.particles) / (_WORTHWHILE if self.corrected else 1)


def fit_best(
    snapshots: Snapshots,
    sample: Snapshots,
    pod: Baseline,
    random_state: int | None,
    n_jobs: int | None,
) -> Fit:
    """The best model of `snapshots`, judged on `sample` with the same folds as POD."""
    race = _Race(snapshots, sample, n_jobs)
    pod_folds = [Fold(fold.held_out, race.constrain_fold(fold.predictor)) for fold in pod.folds]
    if not race.error(pod_folds) < _GOOD_ENOUGH and race.prepare(random_state):
        entry = race.run(pod_folds) if pod_folds else _Entry(_Runner(0, SUPPLE), False)
        if entry is not None:
            return race.finish(entry)
    modes, words, _, priors = pod.fit(snapshots)
    words += f", as moving particles predict no better{race.kept()}"
    return Fit(Constrained(modes, race.bounds, race.totals), words, pod_folds, priors)


class _Race:
    """What the entries share, and the folds that each has run."""

    def __init__(self, snapshots: Snapshots, sample: Snapshots, n_jobs: int | None) -> None:
        self.snapshots, self.sample, self.n_jobs = snapshots, sample, n_jobs
        self.bounds, self.totals = find_bounds(snapshots), Totals.find(snapshots)
        self.folds: dict[_Entry, list[Fold]] = {}
        self.reachable: Integers | None = None

    def prepare(self, random_state: int | None) -> bool:
        """Find the walls and start the particles. False if there is no feature to follow."""
        self.reachable = reachable_nodes(self.snapshots)
        seen = self.snapshots if self.reachable is None else self.snapshots.at(self.reachable)
        nodes = min(max(_SCENE_VALUES // len(seen), _FEWEST_SCENE_NODES), SAMPLE_NODES)
        sample = seen.thinned(nodes)
        scenes = (Scene.of(sample, background, seen.domain) for background in find_backgrounds(sample))
        self.scenes = [scene for scene in scenes if scene is not None]
        runners = [_Runner(index, recipe) for index in range(len(self.scenes)) for recipe in RECIPES]

        def start(runner: _Runner) -> Floats:
            rng = np.random.default_rng(random_state)
            return transport_start(
                self.scenes[runner.scene], runner.recipe.particles, runner.recipe.width, rng
            )

        self.starts = dict(
            zip(runners, parallel_map(start, runners, self.n_jobs, "Transporting"), strict=True)
        )
        return bool(runners)

    def run(self, pod_folds: list[Fold]) -> _Entry | None:
        """The winner, or None if that is POD."""
        masks = [fold.held_out for fold in pod_folds]
        self._run_heat(list(self.starts), masks[:_FIRST_HEAT], "Trying particles")
        errors = {entry: self.error(folds) for entry, folds in self.folds.items()}
        limit = _OUT_OF_THE_RACE * min(*errors.values(), self.error(pod_folds[:_FIRST_HEAT]))
        runners = list(dict.fromkeys(entry.runner for entry in errors if errors[entry] <= limit))
        self._run_heat(runners, masks[_FIRST_HEAT:], "Validating")
        errors = {
            entry: self.error(folds) * entry.handicap
            for entry, folds in self.folds.items()
            if entry.runner in runners
        }
        best = min(errors, key=errors.__getitem__, default=None)
        return best if best and self._beats(self.folds[best], pod_folds) else None

    def _beats(self, folds: list[Fold], others: list[Fold]) -> bool:
        """On most snapshots too, since one that had to be extrapolated can sway the mean."""
        ours, theirs = (held_out_errors(each, self.sample, self.sample.level) for each in (folds, others))
        return bool(ours.mean() < _WORTHWHILE * theirs.mean() and np.median(ours - theirs) < 0)

    def _run_heat(self, runners: list[_Runner], masks: list[Booleans], description: str) -> None:
        jobs = [(runner, mask) for runner in runners for mask in masks]
        results = parallel_map(self._run_fold, jobs, self.n_jobs, description)
        for (runner, mask), models in zip(jobs, results, strict=True):
            for corrected, model in zip((False, True), models, strict=True):
                fold = Fold(mask, self.constrain_fold(model))
                self.folds.setdefault(_Entry(runner, corrected), []).append(fold)

    def _run_fold(self, job: tuple[_Runner, Booleans]) -> list[Predictor]:
        runner, held_out = job
        scene, start = self.scenes[runner.scene].take(~held_out), self.starts[runner][~held_out]
        particles = self._drawn(fit_motion(scene, start, runner.recipe))
        if self.sample.nodes is not None:
            particles = particles.at(self.sample.nodes)
        return [particles, Corrected.fit(particles, self.sample.take(~held_out))]

    def _drawn(self, motion: Motion) -> Particles:
        return Particles(motion, self.snapshots.domain.points, self.reachable)

    def constrain_fold(self, predictor: Predictor) -> Predictor:
        """Totals hold on the whole domain only, not on a sample of its nodes."""
        return Constrained(predictor, self.bounds, self.totals if self.sample.nodes is None else None)

    def error(self, folds: list[Fold]) -> float:
        """Relative to the departure from the background, so that an offset of the values does not matter."""
        return held_out_error(folds, self.sample, self.sample.level)

    def finish(self, entry: _Entry) -> Fit:
        """Fit the winner to every snapshot."""
        runner = entry.runner
        with task("Fitting", None):
            motion = fit_motion(self.scenes[runner.scene], self.starts[runner], runner.recipe)
        particles, words = self._drawn(motion), f"{len(motion.mean)} moving particles"
        model = Corrected.fit(particles, self.snapshots) if entry.corrected else particles
        if isinstance(model, Corrected):
            words += f" and {len(model.rest.modes)} fixed modes"
        priors = motion.regression.priors.copy()
        priors[-1, LOG_VARIANCE] = np.log(_VARIANCE_IN_FRAME)
        predictor = Constrained(model, self.bounds, self.totals)
        return Fit(predictor, words + self.kept(), self.folds.get(entry, []), priors)

    def kept(self) -> str:
        """What predictions are held to, in words."""
        kept = {
            "total": self.totals is not None,
            "bounds": np.isfinite(self.bounds).any(),
            "walls": self.reachable is not None,
        }
        names = ", ".join(name for name in kept if kept[name])
        return names and f"; keeps {names}"
