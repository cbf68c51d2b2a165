"""The published surrogate: its stages put together."""

import copy
import os
from dataclasses import replace
from typing import Any

import numpy as np
from sklearn.base import BaseEstimator, clone

from barchan.geometry import Domain
from barchan.runtime.arrays import Floats, checked_count
from barchan.runtime.errors import InputError
from barchan.storage import stored
from barchan.surrogate.matched.decomposition import decompose
from barchan.surrogate.matched.genetic import match_genetic
from barchan.surrogate.matched.matching import Matching, match
from barchan.surrogate.matched.normalization import background, normalize
from barchan.surrogate.matched.predictor import MatchedField
from barchan.surrogate.matched.reduction import Reduction, reduce_trajectories
from barchan.surrogate.matched.regressors import Refitted, build, describe
from barchan.surrogate.matched.separated import Expansion
from barchan.surrogate.matched.spgd import SparsePGD
from barchan.surrogate.matched.width import particle_width
from barchan.surrogate.model import FieldModel
from barchan.surrogate.parameters import Params
from barchan.surrogate.protocol import Candidate, Effort, Method, OnlineModel
from barchan.surrogate.selection import Trial, compete
from barchan.surrogate.snapshots import Snapshots
from barchan.surrogate.validation import Validation

MAX_PARTICLES = 20_000


@stored(
    "matched_surrogate",
    "domain n_particles sigma optimizer matcher center_mass center_particles n_clusters energy regressor "
    "center_regressor n_jobs random_state "
    "fields_ results_ parameter_space_ training_params_ training_labels_ shape_ level_sets_",
)
class MatchedSurrogate(FieldModel, BaseEstimator):
    """The surrogate of Torregrosa et al. (2022), for positive scalar fields.

    Each snapshot is scaled to unit mass and decomposed into equal Gaussians. The particles are matched
    across snapshots, their trajectories are reduced by POD, and the coefficients are regressed on the
    parameters. Each stage can be used alone: see `barchan.surrogate.matched`. `Surrogate` is more
    accurate, and takes any field.

    Parameters
    ----------
    domain : Grid or Mesh
    n_particles : int
    sigma : float, optional
        The particles' standard deviation, in the units of the coordinates. By default, `particle_width`.
    optimizer : {"lbfgs", "descent"}
        What places the particles; the paper uses the descent.
    matcher : {"alternating", "genetic"}
        What matches them; the paper uses the genetic algorithm.
    center_mass, center_particles, n_clusters, energy
        As for `reduce_trajectories`.
    regressor : scikit-learn regressor, optional
        Copied for each POD coefficient, on parameters scaled to the unit cube. By default `SparsePGD()`.
    center_regressor : scikit-learn regressor, optional
        The same for the centre of mass and the total. By default `regressor`.
    n_jobs, random_state : int

    Attributes
    ----------
    sigma_ : float
    matching_ : Matching
        The training snapshots' matched particles, with their `cost` and its `lower_bound`.
    reduction_ : Reduction

    Examples
    --------
    >>> x = np.linspace(0, 1, 101)
    >>> ends = [np.exp(-0.5 * ((x - center) / 0.05) ** 2) for center in (0.2, 0.8)]
    >>> halfway = bc.MatchedSurrogate(bc.Grid(x), n_particles=15).fit([0, 1], ends).predict([0.5])
    >>> print(x[halfway.argmax()], halfway.max().round(1))
    0.5 1.0
    """

    # scikit-learn's own, which reach into the regressors' parameters.
    get_params, set_params = BaseEstimator.get_params, BaseEstimator.set_params

    def __init__(
        self,
        domain: Domain,
        n_particles: int = 300,
        *,
        sigma: float | None = None,
        optimizer: str = "lbfgs",
        matcher: str = "alternating",
        center_mass: bool = True,
        center_particles: bool = True,
        n_clusters: int | None = None,
        energy: float = 0.99,
        regressor: Any = None,
        center_regressor: Any = None,
        n_jobs: int | None = -1,
        random_state: int = 0,
    ) -> None:
        self.domain = domain
        self.n_particles = n_particles
        self.sigma = sigma
        self.optimizer = optimizer
        self.matcher = matcher
        self.center_mass = center_mass
        self.center_particles = center_particles
        self.n_clusters = n_clusters
        self.energy = energy
        # A model file passes specifications of its regressors.
        self.regressor = build(regressor)
        self.center_regressor = build(center_regressor)
        self.n_jobs = n_jobs
        self.random_state = random_state

    def _choose(self, validation: Validation, baseline: Trial) -> tuple[OnlineModel, Trial]:
        method = Method(lambda snapshots, *_: [self._candidate(snapshots, validation.sample)])
        (trial,) = compete([method], validation)
        return trial.fit(validation), trial

    def _candidate(self, snapshots: Snapshots, sample: Snapshots) -> Candidate:
        self._check(snapshots)
        level, params = background(snapshots.values), snapshots.params
        densities, totals = normalize(_scalars(snapshots) - level, snapshots.domain)
        filled = totals > 0
        if not filled.any():
            raise InputError(f"The field is {level:g} everywhere, so nothing moves. Use PODSurrogate.")
        sigma = (
            particle_width(densities, snapshots.domain, self.n_particles)
            if self.sigma is None
            else self.sigma
        )
        matching = self._match(_scalars(sample)[filled] - level, sample.domain, sigma)

        def fit(training: Snapshots, effort: Effort) -> MatchedField:
            """Decomposing and matching never see the parameters, so the folds share them."""
            rows = np.isin(snapshots.rows, training.rows)
            shaped = filled & rows if (filled & rows).any() else filled
            reduction = self._reduce(matching.clouds[shaped[filled]])
            for_centers = self.regressor if self.center_regressor is None else self.center_regressor
            regressions = (
                self._regress(for_centers, params[rows], totals[rows, None]),
                self._regress(for_centers, params[shaped], reduction.centers),
                self._regress(self.regressor, params[shaped], reduction.scores),
            )
            return MatchedField(training.domain, level, float(sigma), matching, reduction, *regressions)

        return Candidate("matched Gaussians", fit, query_seconds=1e-3, fit_seconds=1.0)

    def _check(self, snapshots: Snapshots) -> None:
        if checked_count(self.n_particles, "n_particles", 1) > MAX_PARTICLES:
            raise InputError(f"n_particles is over the limit of {MAX_PARTICLES:,}. A few hundred usually do.")
        if self.matcher not in ("alternating", "genetic"):
            raise InputError(f"matcher must be 'alternating' or 'genetic', not {self.matcher!r}.")
        for regressor in (self.regressor, self.center_regressor):
            if regressor is not None and (isinstance(regressor, type) or not hasattr(regressor, "predict")):
                raise InputError(f"Give a scikit-learn regressor, such as Ridge(), not {regressor!r}.")
        if (components := snapshots.values.shape[2]) > 1:
            raise InputError(
                f"This field has {components} components, but equal Gaussians add up to a positive scalar. "
                "Use Surrogate, which takes vectors."
            )

    def _match(self, fields: Floats, domain: Domain, sigma: float) -> Matching:
        options: dict[str, Any] = {"random_state": self.random_state}
        clouds = decompose(
            fields, domain, self.n_particles, sigma, optimizer=self.optimizer, n_jobs=self.n_jobs, **options
        )
        return match_genetic(clouds, **options) if self.matcher == "genetic" else match(clouds)

    def _reduce(self, clouds: Floats) -> Reduction:
        names = ("center_mass", "center_particles", "n_clusters", "energy", "random_state")
        return reduce_trajectories(clouds, **{name: getattr(self, name) for name in names})

    def _regress(self, regressor: Any, params: Floats, targets: Floats) -> Expansion | Refitted:
        regressor = SparsePGD(random_state=self.random_state) if regressor is None else clone(regressor)
        if type(regressor) is SparsePGD:
            return regressor.fit(params, targets).expansion_
        regression = Refitted(regressor, params, targets, self.random_state)
        regression(params[:1])
        return regression

    def predict_particles(self, params: Params) -> Any:
        """The centres ([M,] N, d) of the Gaussians at new parameters, given as for `predict`."""
        unit, pick = self._query(params)
        return self._by_name([field.particles(unit)[pick] for field in self._matched_fields])

    def save(self, path: str | os.PathLike[str], snapshots: bool = True) -> None:
        """Write the model to one file that `barchan.load` opens.

        A scikit-learn regressor is stored as its settings and training data, and refitted after
        loading. One that could not be rebuilt without running the file's code is refused.
        """
        fields, plain = self._matched_fields, copy.copy(self)
        plain.regressor, plain.center_regressor = describe([self.regressor, self.center_regressor])
        plain.fields_ = [
            replace(field, model=_described(each)) for field, each in zip(self.fields_, fields, strict=True)
        ]
        FieldModel.save(plain, path, snapshots)

    @property
    def _matched_fields(self) -> list[Any]:
        _ = self._space
        return [field.model for field in self.fields_]

    @property
    def sigma_(self) -> Any:
        return self._by_name([field.sigma for field in self._matched_fields])

    @property
    def matching_(self) -> Any:
        return self._by_name([field.matching for field in self._matched_fields])

    @property
    def reduction_(self) -> Any:
        return self._by_name([field.reduction for field in self._matched_fields])


def _scalars(snapshots: Snapshots) -> Floats:
    return snapshots.values.reshape(len(snapshots), *snapshots.domain.shape).astype(np.float64, copy=False)


def _described(field: MatchedField) -> MatchedField:
    changes: dict[str, Any] = {
        name: replace(part, regressor=describe(part.regressor))
        for name, part in vars(field).items()
        if isinstance(part, Refitted)
    }
    return replace(field, **changes)
