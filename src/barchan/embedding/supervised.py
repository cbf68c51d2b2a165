"""What the classifier and the regressor share: a sweep over kappa and methods, which keeps the best."""

import math
from collections.abc import Callable, Sequence
from dataclasses import KW_ONLY, asdict, dataclass
from numbers import Real
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from sklearn.utils.validation import check_is_fitted

from barchan.embedding.base import SHARED_KEYS, CollectionEstimator
from barchan.embedding.linear import LinearEmbedding
from barchan.embedding.tuning import Tuner, make_folds
from barchan.geometry import Domain
from barchan.geometry.alignment import oriented, period_after
from barchan.geometry.collection import Samples
from barchan.geometry.period import PeriodLike
from barchan.geometry.signed import Sample, magnitude
from barchan.runtime.arrays import Floats
from barchan.runtime.errors import InputError
from barchan.runtime.progress import task
from barchan.spaces import HellingerKantorovich, Wasserstein

SWEEP_KEYS = (
    SHARED_KEYS + "kappas mirror period reference domain_ signed_ results_ best_index_ embedding_ rule_ "
)
# The distances between all training samples are held in memory: 12 bytes a pair at the peak.
MAX_TRAINING_SAMPLES = 30_000
_KAPPAS_PER_RADIUS = (4, 2, 1, 0.5, 0.25)


@dataclass(eq=False, repr=False)
class SupervisedEstimator(CollectionEstimator):
    """Embeds the samples at each kappa, and tunes each method on the vectors by cross-validation."""

    kappas: Sequence[float] | None = None
    _: KW_ONLY
    mirror: bool = False
    period: PeriodLike = None
    reference: Sample | ArrayLike | None = None
    grid: Domain | None = None

    def _sweep(
        self,
        samples: list[Sample],
        targets: np.ndarray,
        methods: tuple[str, list[str]],
        tests: list[Sample],
        figures: Callable[[Floats], dict[str, float]],
    ) -> None:
        """Fill `results_` and keep the winner.

        `methods` is the key under which results name their method, and the names to try. `figures` scores
        a method's outputs on `tests`.
        """
        if len(samples) > MAX_TRAINING_SAMPLES:
            raise InputError(
                f"{len(samples):,} training samples are more than the limit of {MAX_TRAINING_SAMPLES:,}. "
                "Hold out more of them, or embed them and train a model of your own on the vectors."
            )
        (key, names), folds = methods, make_folds(targets, self.random_state)
        embeddings = self._embeddings(samples)
        self.results_: list[dict[str, Any]] = []
        with task("Sweeping kappa", len(embeddings)) as advance:
            for embedding in embeddings:
                vectors = np.asarray(embedding.fit(samples).transform(samples + tests))
                tuner = Tuner(vectors[: len(samples)], targets, folds, self.n_jobs)
                for rule, score in map(tuner.tune, names):
                    if all(score > row["validation"] for row in self.results_):
                        self.best_index_, self.embedding_, self.rule_ = len(self.results_), embedding, rule
                    row = {"kappa": embedding.space_.kappa, key: rule.method.name}
                    row |= {"settings": asdict(rule.method), "validation": score}
                    self.results_.append(row | (figures(rule(vectors[len(samples) :])) if tests else {}))
                advance(1)

    def _embeddings(self, samples: list[Sample]) -> list[LinearEmbedding]:
        """One for each kappa, not yet fitted. The samples come to them aligned already."""
        kappas = _default_kappas(samples) if self.kappas is None else np.ravel(self.kappas).tolist()
        if not kappas or not all(isinstance(kappa, Real) for kappa in kappas):
            raise InputError(
                f"kappas must be a list of lengths, with inf for Wasserstein, not {self.kappas}."
            )
        period = period_after(self.align, self.period)
        spaces = [
            Wasserstein(period=period) if kappa == math.inf else HellingerKantorovich(kappa, period=period)
            for kappa in kappas
        ]
        options: dict[str, Any] = self._shared_params(LinearEmbedding) | {"align": False}
        return [LinearEmbedding(space, **options) for space in spaces]

    def _outputs(self, X: Samples) -> Floats:
        check_is_fitted(self, "rule_")
        return self.rule_(np.asarray(self.embedding_.transform(self._prepared(X))))

    def _prepared(self, X: Samples, reset: bool = False) -> list[Sample]:
        samples = self._samples(self._validated(X, reset), self.period, reset)
        period = period_after(self.align, self.period)
        return [oriented(sample, period) for sample in samples] if self.mirror else samples


def checked_methods(chosen: Sequence[str], known: Sequence[str], argument: str) -> list[str]:
    """The names of the methods to try."""
    names = [chosen] if isinstance(chosen, str) else list(chosen)
    if not names or not set(names) <= set(known):
        raise InputError(f"Choose {argument} from {', '.join(known)}, not {names}.")
    return names


def _default_kappas(samples: list[Sample]) -> list[float]:
    """Round lengths about the root mean square radius of the mean sample."""
    measures = [magnitude(sample) for sample in samples[:: len(samples) // 500 + 1] if sample.total]
    origin = magnitude(samples[0]).points[:1].sum(0)
    offsets = ((each.masses / each.total, each.points - origin) for each in measures)
    first, second = np.mean([(shares @ points, shares @ points**2) for shares, points in offsets], axis=0)
    radius = math.sqrt(max((second - first**2).sum(), 0)) or 1.0
    return [math.inf, *(float(f"{radius * factor:.2g}") for factor in _KAPPAS_PER_RADIUS)]
