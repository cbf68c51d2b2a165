"""The default surrogate."""

from typing import cast

from barchan.geometry import Domain
from barchan.runtime.errors import InputError
from barchan.storage import stored
from barchan.surrogate.constraints import Constrained, Totals, find_bounds
from barchan.surrogate.methods import METHODS
from barchan.surrogate.model import FieldModel
from barchan.surrogate.protocol import OnlineModel
from barchan.surrogate.selection import Trial, select
from barchan.surrogate.validation import Fold, Validation

# For each value of `method`, the methods that compete. POD's trial is the baseline, which has always run.
_CHOICES = {"auto": tuple(METHODS), "joint": ("pod", "particles"), "network": ("network",)}


@stored(
    "surrogate",
    "domain method random_state n_jobs fields_ results_ parameter_space_ training_params_ shape_ level_sets_",
)
class Surrogate(FieldModel):
    """A field as particles that move, stretch and fade with the parameters. It needs no tuning.

    Optimal transport starts the particles, and they are then fitted to all snapshots at once. Runs held
    out in turn choose their number, width and smoothness, or POD if that predicts as well. Predictions
    keep the bounds and the conserved totals that the snapshots show.

    Parameters
    ----------
    domain : Grid or Mesh
        Leave it out if the study has scalar results and no fields.
    method : {"auto", "joint", "network"}
        Which methods compete: all of them; particles and POD, which answer in microseconds; or the network.
    random_state : int
        Seeds the particles' first places.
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
        random_state: int | None = 0,
        n_jobs: int | None = -1,
    ) -> None:
        self.domain = cast(Domain, domain)
        self.method = method
        self.random_state = random_state
        self.n_jobs = n_jobs

    def _choose(self, validation: Validation, baseline: Trial) -> tuple[OnlineModel, list[Fold]]:
        if self.method not in _CHOICES:
            raise InputError(f"method must be 'auto', 'joint' or 'network', not {self.method!r}.")
        names = _CHOICES[self.method]
        bounds, totals = find_bounds(validation.snapshots), Totals.find(validation.snapshots)
        # Totals hold on the whole domain only, not on a sample of its nodes.
        in_folds = totals if validation.sample.nodes is None else None
        trial = (
            select(
                [METHODS[name] for name in names if name != "pod"],
                validation,
                lambda model: Constrained(model, bounds, in_folds),
                baseline if "pod" in names else None,
            )
            or baseline
        )
        return Constrained(trial.fit(validation), bounds, totals), trial.folds
