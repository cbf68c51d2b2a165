"""The error bars in format-1 files, which go on giving what they gave when they were saved."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from barchan.runtime.arrays import Floats, Integers
from barchan.storage import stored
from barchan.surrogate.gaussian_process import GaussianProcess, Hyperparameters
from barchan.surrogate.protocol import OnlineModel
from barchan.surrogate.snapshots import background_level
from barchan.surrogate.uncertainty import HalfWidths, normal_quantile, squared_change


@stored("whole_field_error_bars", "weights scale training hyperparameters")
@dataclass(frozen=True, eq=False)
class WholeFieldErrorBars:
    """A variance of four terms, with `weights` (2, 4): fixed ones, and ones on the posterior variance."""

    weights: Floats
    scale: float
    training: Floats
    hyperparameters: Floats

    @cached_property
    def _processes(self) -> list[GaussianProcess]:
        points = self.training[:: -(-len(self.training) // 1_000)]
        return [GaussianProcess(points, Hyperparameters.unpack(each)) for each in self.hyperparameters]

    def on(self, model: OnlineModel, nodes: Integers | None = None) -> HalfWidths:
        def half_widths(params: Floats, means: Floats, level: float) -> Floats:
            widths = np.empty_like(means)
            for row, point in enumerate(params[:, None]):
                widths[row] = self._std(model, point)[slice(None) if nodes is None else nodes]
            return normal_quantile(level) * widths

        return half_widths

    def _std(self, model: OnlineModel, point: Floats) -> Floats:
        field = model(point)[0]
        departure = np.square(field - background_level(field)).sum(axis=1, keepdims=True)
        terms = departure, squared_change(model, point, field[None])[0], departure.mean(), self.scale**2
        variance = sum(
            np.exp(each.hyperparameters.log_variance) * each.variance(point) for each in self._processes
        )
        return np.sqrt(sum(map(np.multiply, self.weights[0] + variance * self.weights[1], terms)))
