"""How much of a mesh the network may skip, found by comparing with the network at every node."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from barchan.runtime.arrays import Floats, Integers
from barchan.solvers.perceptron.hierarchy import Hierarchy, build_hierarchy
from barchan.solvers.perceptron.multilevel import adaptive_fields
from barchan.storage import stored
from barchan.surrogate.methods.network.encoding import encode_params
from barchan.surrogate.methods.network.field import NetworkModel

# No interpolated value is off by more than this share of the range of the training values.
TOLERANCE = 5e-3
# The trials must keep within this share of it, so that other parameters keep within all of it.
_MARGIN = 0.4
# The error that interpolating adds, as a share of the network's own on its training snapshots.
_ADDED_ERROR = 1 / 3
_THRESHOLDS = 2 * TOLERANCE * 0.7 ** np.arange(16)
# The trials hold about this many values, within limits on their number.
_TRIAL_VALUES, _TRIALS = 12_000_000, (12, 128)
# At least this many nodes, and this share of them, are always evaluated.
_WHOLE_NODES, _WHOLE_SHARE = 400, 0.01
# With a level less, errors may be this much larger, short of losing a feature.
_COARSER_SLACK = 10.0
# If more of the nodes than this are evaluated, interpolating the rest gains nothing.
_WORTHWHILE = 0.7


@stored("adaptive_network", "exact order edges parents weights whole_levels threshold")
@dataclass(frozen=True, eq=False)
class AdaptiveModel:
    """The `exact` model where its field is rough, and interpolation elsewhere: see `adaptive_fields`."""

    exact: NetworkModel
    order: Integers
    edges: Integers
    parents: Integers
    weights: Floats
    whole_levels: int
    threshold: float

    @cached_property
    def _features(self) -> Floats:
        return self.exact.features[self.order]

    def counted(self, params: Floats) -> tuple[Floats, int]:
        """The fields at `params`, and the number of nodes at which the network ran."""
        hierarchy = Hierarchy(self.order, self.edges, self.parents, self.weights)
        inputs = self._features, encode_params(params)
        return adaptive_fields(
            *self.exact.field.arrays, *inputs, hierarchy, self.whole_levels, self.threshold
        )

    def __call__(self, params: Floats) -> Floats:
        return self.counted(params)[0]

    def jacobian(self, params: Floats) -> Floats:
        return self.exact.jacobian(params)

    def formula(self, point: Floats) -> Floats:
        return self.exact.formula(point)

    def at(self, nodes: Integers) -> NetworkModel:
        return self.exact.at(nodes)

    def describe(self) -> str:
        return self.exact.describe()


def skip_smooth_regions(exact: NetworkModel, unseen: Floats, span: float) -> AdaptiveModel | NetworkModel:
    """The quickest model that agrees with `exact` at the parameters `unseen` (M, Q).

    `span` is the range of the training values.
    """
    nodes, hierarchy = len(exact.points), build_hierarchy(exact.features[:, 1:])
    count = int(np.clip(_TRIAL_VALUES // (nodes * len(exact.field.level)), *_TRIALS))
    params, error = unseen[:count], exact.field.training_error
    true = exact(params)
    variations = np.sqrt(true.var(axis=1).sum(axis=1))

    def agrees(model: AdaptiveModel, slack: float = 1.0) -> bool:
        added = 0.0
        for point, field in zip(params, true, strict=True):
            misses = model(point[None])[0] - field
            if abs(misses).max() > slack * _MARGIN * TOLERANCE * span:
                return False
            added += np.sqrt(np.vdot(misses, misses) / nodes)
        return added <= slack * _ADDED_ERROR * error * variations.sum()

    first = int(np.searchsorted(hierarchy.edges, max(_WHOLE_NODES, _WHOLE_SHARE * nodes)))
    for whole_levels in range(max(first, 3), len(hierarchy.edges) - 1):
        for threshold in _THRESHOLDS:
            model = AdaptiveModel(exact, *hierarchy, whole_levels, float(threshold))
            if model.counted(params[:4])[1] > _WORTHWHILE * 4 * nodes:
                break
            # A small feature may hide between coarse nodes. None does, if half as many find them all.
            if agrees(model) and agrees(replace(model, whole_levels=whole_levels - 1), _COARSER_SLACK):
                return model
    return exact
