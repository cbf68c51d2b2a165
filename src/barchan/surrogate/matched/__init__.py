"""The surrogate of Torregrosa et al. (2022), and each of its stages on its own."""

from barchan.surrogate.matched.decomposition import apportion, decompose, quantized_start
from barchan.surrogate.matched.gaussians import Gaussians
from barchan.surrogate.matched.genetic import match_genetic
from barchan.surrogate.matched.matching import Matching, assign, match
from barchan.surrogate.matched.model import MatchedSurrogate
from barchan.surrogate.matched.normalization import normalize
from barchan.surrogate.matched.reduction import Reduction, cluster_trajectories, reduce_trajectories
from barchan.surrogate.matched.spgd import SparsePGD
from barchan.surrogate.matched.width import particle_width

__all__ = [
    "Gaussians",
    "MatchedSurrogate",
    "Matching",
    "Reduction",
    "SparsePGD",
    "apportion",
    "assign",
    "cluster_trajectories",
    "decompose",
    "match",
    "match_genetic",
    "normalize",
    "particle_width",
    "quantized_start",
    "reduce_trajectories",
]
