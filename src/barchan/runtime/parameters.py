"""scikit-learn's parameter protocol, without the half second that importing scikit-learn takes."""

from inspect import signature
from typing import Any, Self

from barchan.runtime.errors import InputError


class Parametrised:
    """A class that keeps its constructor's arguments as attributes, for cloning and grid searches."""

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        """The parameters by name."""
        return {name: getattr(self, name) for name in signature(type(self)).parameters}

    def set_params(self, **params: Any) -> Self:
        """Change parameters in place."""
        known = self.get_params()
        if unknown := params.keys() - known.keys():
            raise InputError(
                f"{type(self).__name__} has no parameter {min(unknown)}, only {', '.join(known)}."
            )
        vars(self).update(vars(type(self)(**known | params)))
        return self
