"""What a fitted model offers for deciding: quantities, optima, sensitivities, uncertainty, and export."""

import os
from collections.abc import Mapping, Sequence
from typing import Any

from numpy.typing import ArrayLike

from barchan.runtime.errors import InputError
from barchan.surrogate.analysis.distributions import Distribution, marginals
from barchan.surrogate.analysis.optimisation import Optimum, optimize
from barchan.surrogate.analysis.propagation import Propagation, propagate
from barchan.surrogate.analysis.sensitivity import Sensitivity, field_sensitivity, quantity_sensitivity
from barchan.surrogate.parameters import Params
from barchan.surrogate.prediction import FieldPredictor
from barchan.surrogate.quantities.quantity import Quantities
from barchan.surrogate.quantities.terms import fields_by_name

# A prepared quantity holds its part of the model, so only those of the last few calls are kept.
_KEPT_QUANTITIES = 4


class DecisionMaker(FieldPredictor):
    """The methods of a `FieldModel` that reduce its predictions to numbers."""

    _recent_quantities: Mapping[tuple[str, ...], Quantities] = {}

    def quantity(self, text: str | Sequence[str], params: Params, return_std: bool = False) -> Any:
        """A number that follows from the predicted fields, such as `"max(T)"` or `"force(p, wall).x"`.

        Parameters
        ----------
        text : str, or a list of them
            `min`, `max`, `mean` and `integral` act on the domain, a box or a patch; `value` reads a point;
            `force` sums a pressure over a patch. Arithmetic may join them, results and parameters.
        params
            As for `predict`.
        return_std : bool
            Also return a standard deviation, calibrated for this quantity on held-out runs.

        Returns
        -------
        float or array of shape (M,), or a pair of them with `return_std`. For a list, dicts by text or label.

        Examples
        --------
        >>> x, slopes = np.linspace(0, 1, 5), np.array([1.0, 2.0, 3.0, 4.0, 5.0])
        >>> model = bc.PODSurrogate(bc.Grid(x)).fit({"slope": slopes}, {"T": np.outer(slopes, x)})
        >>> print(model.quantity("max(T) - mean(T, x=0:0.5)", [2.0]).round(3))
        1.5
        """
        quantities, (_, pick) = self.prepared_quantities(text), self._query(params)
        rows = self._space.rows(params).reshape(-1, len(self.parameter_names_))
        parts = [quantities(rows), quantities.std(rows)] if return_std else [quantities(rows)]
        named = [dict(zip(quantities.labels, part[pick].T, strict=True)) for part in parts]
        answers = [each[quantities.labels[0]] for each in named] if isinstance(text, str) else named
        return tuple(answers) if return_std else answers[0]

    def prepared_quantities(self, text: str | Sequence[str]) -> Quantities:
        """The quantities, read and prepared for this model. Those of the last few calls are kept."""
        texts = tuple(_listed(text))
        if not texts:
            raise InputError("Give at least one quantity, such as 'max(T)'.")
        quantities = self._recent_quantities.get(texts) or Quantities.parse(self, texts)
        self._recent_quantities = dict(
            [*self._recent_quantities.items(), (texts, quantities)][-_KEPT_QUANTITIES:]
        )
        return quantities

    def optimize(
        self,
        minimize: str | None = None,
        *,
        maximize: str | None = None,
        subject_to: str | Sequence[str] = (),
        bounds: Mapping[str, float | tuple[float, float]] | None = None,
        random_state: int | None = 0,
    ) -> Optimum:
        """The best parameters within the range that the runs support.

        Parameters
        ----------
        minimize, maximize : str
            A quantity. Give one of the two.
        subject_to : str, or a list of them
            Conditions such as `"max(T) < 350"`, `"1 < lift < 2"` or `"mean(p) = 0"`.
        bounds : dict, optional
            For some parameters, a fixed value or a narrower range (low, high).

        Examples
        --------
        >>> x = np.linspace(0, 1, 9)
        >>> model = bc.Surrogate().fit({"x": x}, results={"cost": (x - 0.3) ** 2, "mass": 1 - x})
        >>> round(model.optimize("cost", subject_to="mass < 0.6").params["x"], 3)
        0.4
        """
        if (minimize is None) == (maximize is None):
            raise InputError("Give one quantity to minimize or to maximize, such as 'max(T)'.")
        objective, sign = (str(maximize), -1) if minimize is None else (minimize, 1)
        return optimize(self, objective, sign, _listed(subject_to), bounds or {}, random_state)

    def sensitivity(
        self,
        quantity: str,
        distributions: Mapping[str, Distribution] | None = None,
        *,
        n: int | None = None,
        random_state: int | None = 0,
    ) -> Sensitivity:
        """The first-order and total Sobol indices of a quantity, or of a field at each node.

        Parameters
        ----------
        quantity : str
            A quantity, or a field's name.
        distributions : dict, optional
            As for `propagate`. A parameter that is left out is uniform over its training range.
        n : int, optional
            The base samples, rounded up to a power of two: 4,096 by default, or 512 for a field. The model
            is evaluated n (F + 2) times for F parameters that vary.

        Examples
        --------
        >>> runs = bc.surrogate.first_design({"a": (0, 1), "b": (0, 1)}, 16)
        >>> model = bc.Surrogate().fit(runs, results={"y": runs.a + 2 * runs.b})
        >>> found = model.sensitivity("y", {"a": (0.2, 0.8), "b": (0.2, 0.8)})
        >>> {name: round(share, 2) for name, share in found.total.items()}
        {'a': 0.2, 'b': 0.8}
        """
        given = marginals(self._space, distributions, required=False)
        if field := fields_by_name(self).get(str(quantity).strip()):
            return field_sensitivity(self, field, given, n, random_state)
        return quantity_sensitivity(self.prepared_quantities([quantity]), given, n, random_state)

    def propagate(
        self,
        quantity: str,
        distributions: Mapping[str, Distribution],
        *,
        limit: float | None = None,
        n: int = 10_000,
        random_state: int | None = 0,
    ) -> Propagation:
        """The distribution of a quantity, given those of the parameters, which are taken as independent.

        Parameters
        ----------
        quantity : str
        distributions : dict
            For each parameter: a number, a range (low, high), a distribution from `scipy.stats`, or one of
            `"normal(mean, std)"`, `"lognormal(mean, std)"`, `"uniform(low, high)"`,
            `"loguniform(low, high)"` and `"triangular(low, mode, high)"`.
        limit : float, optional
            Also give the chance that the quantity exceeds this.
        n : int
            The number of samples.

        Examples
        --------
        >>> x = np.linspace(0, 1, 9)
        >>> model = bc.Surrogate().fit({"x": x}, results={"y": 3 * x})
        >>> found = model.propagate("y", {"x": "normal(0.5, 0.1)"}, limit=1.8)
        >>> round(found.mean, 2), round(found.std, 2), round(found.exceedance, 2)
        (1.5, 0.3, 0.16)
        """
        given = marginals(self._space, distributions, required=True)
        return propagate(self.prepared_quantities([quantity]), given, limit, n, random_state)

    def export(
        self,
        path: str | os.PathLike[str],
        *,
        quantities: str | Sequence[str] = (),
        probes: ArrayLike | Mapping[str, ArrayLike] | None = None,
        fields: str | Sequence[str] | None = None,
        fmi: int | None = None,
        platforms: str | Sequence[str] | None = None,
    ) -> list[str]:
        """Write the model as `.onnx` or `.fmu`, to run without Python, and return the outputs' names.

        Every result is an output. Neither file holds error bars or training snapshots.

        Parameters
        ----------
        quantities : str, or a list of them
            More outputs. `"drag = force(p, wall).x"` names one.
        probes : array of shape (k, d), or a dict of points by name
            Each field's value at these points are outputs too, called `T.probe1` or `T.NAME`.
        fields : str, or a list of them
            The whole fields to include. By default ONNX and FMI 3 have all, and FMI 2 can have none.
        fmi : {2, 3}, optional
            By default 2, which most tools need, unless `fields` are named or there is no other output.
        platforms : list of {"linux", "windows", "macos"}, optional
            Which binaries an FMU carries beside its C source; by default all.

        Examples
        --------
        >>> model.export("wedge.fmu", quantities="drag = force(p, wall).x")  # doctest: +SKIP
        ['drag']
        """
        from barchan.surrogate.exporting import export

        names = None if fields is None else _listed(fields)
        return export(self, path, _listed(quantities), probes, names, fmi, platforms)


def _listed(texts: str | Sequence[str]) -> list[str]:
    return [texts] if isinstance(texts, str) else list(texts)
