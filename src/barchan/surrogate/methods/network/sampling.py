"""Drawing training samples from snapshots, more of them where a field is steep."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy.spatial import KDTree

from barchan.geometry import Domain
from barchan.runtime.arrays import Floats, Integers, round_to_24_bits
from barchan.solvers.perceptron.training import Samples
from barchan.surrogate.methods.network.encoding import Encoding, encode_params

# On a large mesh, a snapshot's samples are chosen among this many times as many nodes.
_NODES_A_SAMPLE = 8
# A nearly uniform snapshot is weighed as if it had this share of the median variance.
_LEAST_VARIANCE = 0.02


class Scaling(NamedTuple):
    """A field is `level` (C,) plus `scale` times the network's output."""

    level: Floats
    scale: float


class _Nodes(NamedTuple):
    """A domain's encoded coordinates, its nodes' shares of the volume, and their nearest neighbours."""

    inputs: Floats
    shares: Floats
    neighbours: Integers

    @classmethod
    def of(cls, domain: Domain, encoding: Encoding) -> "_Nodes":
        inputs, count = encoding(domain.points), min(2 * len(encoding.axes) + 1, len(domain.volumes))
        neighbours = KDTree(inputs, balanced_tree=False).query(inputs, range(1, count + 1))[1]
        return cls(inputs, domain.volumes / domain.volumes.sum(), neighbours.T.astype(np.int32, order="C"))


def draw_samples(
    params: Floats, domains: Sequence[Domain], values: Sequence[Floats], count: int, rng: np.random.Generator
) -> tuple[Samples, Encoding, Scaling]:
    """About `count` samples, whose mean loss estimates the snapshots' mean squared relative error."""
    distinct = {id(domain): domain for domain in domains}
    encoding = Encoding.of(list(distinct.values()))
    nodes = {key: _Nodes.of(domain, encoding) for key, domain in distinct.items()}
    each, drawn = -(-count // len(params)), []
    for domain, field in zip(domains, values, strict=True):
        picks, weights = _draw_nodes(nodes[id(domain)], field, each, rng)
        drawn.append((nodes[id(domain)].inputs[picks], field[picks], weights))
    coordinates, targets, weights = map(np.array, zip(*drawn, strict=True))
    means = np.einsum("ps,psc->pc", weights, targets)
    variances = np.einsum("ps,psc->p", weights, np.square(targets - means[:, None]))
    variances += _LEAST_VARIANCE * (np.median(variances) or variances.mean())
    scaling = Scaling(means.mean(axis=0), float(np.sqrt(variances.mean() + means.var(axis=0).sum())) or 1.0)
    weights *= each * (scaling.scale**2 / variances[:, None] if variances.any() else 1.0)
    shared = np.broadcast_to(encode_params(params)[:, None], (*weights.shape, params.shape[1]))
    order = rng.permutation(weights.size)
    columns = (
        np.concatenate([coordinates, shared], axis=2),
        (targets - scaling.level) / scaling.scale,
        weights,
    )
    shuffled = (column.reshape(weights.size, *column.shape[2:])[order] for column in columns)
    inputs, targets, weights = (round_to_24_bits(each).astype(np.float32) for each in shuffled)
    return Samples(inputs, targets, weights), encoding, scaling


def _draw_nodes(
    nodes: _Nodes, field: Floats, count: int, rng: np.random.Generator
) -> tuple[Integers, Floats]:
    """Nodes, half by volume and half by steepness, and weights that sum to 1 and undo the preference."""
    size, most = len(field), _NODES_A_SAMPLE * count
    among = (
        np.arange(size)
        if size <= most
        else ((np.arange(most) + rng.random(most)) * (size / most)).astype(int)
    )
    around, shares = field[nodes.neighbours[:, among]], nodes.shares[among] / nodes.shares[among].sum()
    steepness = shares * np.ptp(around, axis=0).sum(axis=1)
    chances = shares + steepness / (steepness.sum() or 1.0)
    ends = np.cumsum(chances)
    picks = np.searchsorted(ends[:-1], (np.arange(count) + rng.random()) * (ends[-1] / count))
    weights = shares[picks] / chances[picks]
    return among[picks], weights / weights.sum()
