"""The classical baseline."""

from barchan.geometry import Domain
from barchan.storage import storable
from barchan.surrogate.base import FieldModel
from barchan.surrogate.baseline import Baseline
from barchan.surrogate.fitted import Fit
from barchan.surrogate.snapshots import Snapshots


@storable
class PODSurrogate(FieldModel):
    """Proper orthogonal decomposition with Gaussian-process regression of the coefficients.

    All modes are kept, in the volume-weighted norm. The process is chosen by marginal likelihood.
    Validation chooses its kernel, and whether to scale the snapshots to unit norm first.

    Parameters
    ----------
    domain : Grid or Mesh
    n_jobs : int
        Threads for validation and for batches; -1 uses every core.

    Examples
    --------
    >>> x, slopes = np.linspace(0, 1, 3), np.array([1.0, 2.0, 3.0, 4.0, 5.0])
    >>> model = bc.PODSurrogate(bc.Grid(x)).fit(slopes, np.outer(slopes, x))
    >>> model.predict([2.5]).round(3).tolist()
    [0.0, 1.25, 2.5]
    """

    def __init__(self, domain: Domain, *, n_jobs: int | None = -1) -> None:
        self.domain = domain
        self.n_jobs = n_jobs

    def _fit_field(self, snapshots: Snapshots, sample: Snapshots, pod: Baseline) -> Fit:
        return pod.fit(snapshots)
