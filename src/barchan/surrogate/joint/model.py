"""The default surrogate."""

from barchan.geometry import Domain
from barchan.storage import storable
from barchan.surrogate.base import FieldModel
from barchan.surrogate.baseline import Baseline
from barchan.surrogate.fitted import Fit
from barchan.surrogate.joint.selection import fit_best
from barchan.surrogate.snapshots import Snapshots


@storable
class Surrogate(FieldModel):
    """A field as particles that move, stretch and fade with the parameters. It needs no tuning.

    Optimal transport starts the particles, and they are then fitted to all snapshots at once. Runs held
    out in turn choose their number, width and smoothness, or POD if that predicts as well. Predictions
    keep the bounds and the conserved totals that the snapshots show.

    Parameters
    ----------
    domain : Grid or Mesh
    random_state : int
        Seeds the particles' first places.
    n_jobs : int
        Threads for validation and for batches; -1 uses every core. The result does not depend on it.

    Examples
    --------
    A bump that is seen at five places is found, whole, between them.

    >>> x, places = np.linspace(0, 1, 201), np.linspace(0.2, 0.8, 5)
    >>> bumps = np.exp(-(((x - places[:, None]) / 0.03) ** 2))
    >>> field = bc.Surrogate(bc.Grid(x)).fit(places, bumps).predict([0.425])
    >>> print(x[field.argmax()].round(3), field.max().round(1))
    0.425 1.0
    """

    def __init__(self, domain: Domain, *, random_state: int | None = 0, n_jobs: int | None = -1) -> None:
        self.domain = domain
        self.random_state = random_state
        self.n_jobs = n_jobs

    def _fit_field(self, snapshots: Snapshots, sample: Snapshots, pod: Baseline) -> Fit:
        return fit_best(snapshots, sample, pod, self.random_state, self.n_jobs)
