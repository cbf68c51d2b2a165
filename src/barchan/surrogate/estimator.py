"""The default surrogate."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any, TypeAlias, cast

import numpy as np

from barchan.geometry import Domain
from barchan.runtime.errors import InputError
from barchan.storage import stored
from barchan.surrogate.blending import combinations
from barchan.surrogate.bounds import declared_bounds, find_bounds
from barchan.surrogate.constraints import Constrained
from barchan.surrogate.fitting import TrainingField
from barchan.surrogate.methods import METHODS
from barchan.surrogate.model import FieldModel
from barchan.surrogate.protocol import OnlineModel
from barchan.surrogate.selection import Trial, compete, winner
from barchan.surrogate.totals import Totals
from barchan.surrogate.validation import Validation

# For each value of `method`, the methods that compete. POD's trial is the baseline, which has always run.
_CHOICES = {"auto": tuple(METHODS), "joint": ("pod", "oscillation", "particles"), "network": ("network",)}
# A probe of a field with a conserved total computes the whole field, unless that takes longer than this.
_QUICK_SECONDS = 3e-5

Bounds: TypeAlias = str | tuple[float | None, float | None] | None


@stored(
    "surrogate",
    "domain method bounds conserve random_state n_jobs fields_ results_ parameter_space_ "
    "training_params_ training_labels_ shape_ level_sets_",
)
class Surrogate(FieldModel):
    """A field as a function of its parameters, by whichever method predicts it best. It needs no tuning.

    Runs and times held out in turn choose among POD, particles that move with the parameters, a neural
    field, and blends of these. Predictions keep the bounds and the conserved totals that the snapshots show.

    Parameters
    ----------
    domain : Grid or Mesh
        Leave it out if the study has scalar results and no fields.
    method : {"auto", "joint", "network"}
        Which methods compete: all of them; particles and POD, which answer in microseconds; or the network.
    bounds : "auto", None or (low, high), or a dict of those by field
        By default they are guessed from the snapshots. None turns them off, and either end may be None.
    conserve : "auto" or bool, or a dict of those by field
        Whether predictions keep the field's integral, as regressed on the parameters.
    random_state : int
        Seeds the particles' first places and the network's first weights.
    n_jobs : int
        Threads for validation and for batches; -1 uses every core. The result does not depend on it.

    Examples
    --------
    A bump that is seen at five places is found, whole, between them.

    >>> x, places = np.linspace(0, 1, 201), np.linspace(0.2, 0.8, 5)
    >>> bumps = np.exp(-(((x - places[:, None]) / 0.03) ** 2))
    >>> field = bc.Surrogate(bc.Grid(x), "joint").fit(places, bumps).predict([0.425])
    >>> print(x[field.argmax()].round(3), field.max().round(1))
    0.425 1.0
    """

    def __init__(
        self,
        domain: Domain | None = None,
        method: str = "auto",
        *,
        bounds: Bounds | Mapping[str, Bounds] = "auto",
        conserve: str | bool | Mapping[str, str | bool] = "auto",
        random_state: int | None = 0,
        n_jobs: int | None = -1,
    ) -> None:
        self.domain = cast(Domain, domain)
        self.method = method
        self.bounds = bounds
        self.conserve = conserve
        self.random_state = random_state
        self.n_jobs = n_jobs

    def _declare(self, fields: list[TrainingField]) -> list[TrainingField]:
        if self.method not in _CHOICES:
            raise InputError(f"method must be 'auto', 'joint' or 'network', not {self.method!r}.")
        names, declared = [field.name for field in fields], []
        for field, bounds, conserve in zip(
            fields, self._each("bounds", names), self._each("conserve", names), strict=True
        ):
            if conserve not in ("auto", True, False):
                raise InputError(f'Give "auto", True or False, not {conserve!r}.', argument="conserve")
            snapshots = replace(
                field.snapshots,
                bounds=declared_bounds(field.snapshots, bounds, field.name),
                conserved=None if conserve == "auto" else conserve,
            )
            declared.append(field._replace(snapshots=snapshots))
        return declared

    def _each(self, option: str, names: list[str | None]) -> list[Any]:
        """The value of an option for each field."""
        value = getattr(self, option)
        if not isinstance(value, Mapping):
            return [value] * len(names)
        for name in value.keys() - set(names):
            raise InputError(f"There is no field {name!r}, only {names}.", argument=option)
        return [value.get(name, "auto") for name in names]

    def _choose(self, validation: Validation, baseline: Trial) -> tuple[OnlineModel, Trial]:
        names, snapshots = _CHOICES[self.method], validation.snapshots
        methods = [METHODS[name] for name in names if name != "pod"]
        trials = compete(methods, validation, True, [baseline] * ("pod" in names)) or [baseline]
        if self.method == "auto":
            trials += combinations(trials, validation)
        trial = winner(trials, validation)
        totals = None if snapshots.conserved is False else Totals.find(snapshots, bool(snapshots.conserved))
        model = Constrained.of(trial.fit(validation), find_bounds(snapshots), totals)
        if trial.query_seconds > _QUICK_SECONDS:
            model = model.with_rates(snapshots.params.shape[1], float(np.ptp(snapshots.values)))
        return model, trial
