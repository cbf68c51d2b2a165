"""What a model reports about each of its fields."""

from dataclasses import dataclass
from math import isnan, nan

from barchan.runtime.display import percent
from barchan.runtime.errors import ValidationWarning
from barchan.storage import stored

# A model whose error is over this share of the mean field's has learned next to nothing.
_USELESS = 0.7


@stored(
    "summary",
    "name components method validation_error pod_error low high relative_l2 run_error time_error "
    "time_parameter mean_field_error suspect_rows two_runs",
)
@dataclass(frozen=True)
class Summary:
    """How one field was fitted, and how well.

    Errors are fractions. Each is the mean to expect of new queries within the ranges, as held-out runs and
    times show it, and is NaN with fewer than three runs. All but `relative_l2` are relative to the field's
    variation, so an offset such as 273.15 does not change them.

    Attributes
    ----------
    name : str or None
        None for a bare array.
    components : int
        1 for a scalar.
    method : str
        The model that was chosen, in words.
    validation_error, pod_error : float
        The error of this model and of POD, between the saved times if runs have several.
    low, high : float
        The least and the greatest training value.
    relative_l2 : float
        `validation_error` relative to the field itself, as `errors` measures by default.
    run_error, time_error : float
        The error of a new run at the saved times, and of a known run between them.
    time_parameter : str or None
        The parameter along which all runs have the same saved times, if there is one.
    mean_field_error : float
        The error of always answering with the mean snapshot.
    suspect_rows : tuple of int
        The training rows of a run that spoils the predictions of the others.
    two_runs : bool
        Whether the study is just two series in time. The errors are then those of other times of these runs.
    """

    name: str | None
    components: int
    method: str
    validation_error: float
    pod_error: float
    low: float
    high: float
    relative_l2: float = nan
    run_error: float = nan
    time_error: float = nan
    time_parameter: str | None = None
    mean_field_error: float = nan
    suspect_rows: tuple[int, ...] = ()
    two_runs: bool = False

    @property
    def advice(self) -> str | None:
        """Whether the runs or the saved times limit the model, in words.

        None without validated times, and for a constant field.
        """
        if isnan(self.time_error) or self.low == self.high:
            return None
        scarce = f"saved values of {self.time_parameter}" if self.time_error > self.run_error else "runs"
        return (
            f"New runs at the saved values of {self.time_parameter}: {percent(self.run_error)}. Known runs "
            f"between them: {percent(self.time_error)}. More {scarce} would help most."
        )

    def warnings(self) -> list[ValidationWarning]:
        """The reasons not to trust this model."""
        name, found = self.name or "the field", []
        if self.suspect_rows:
            reason = (
                f"This run does not fit the others: {name} is predicted far better without it. "
                "Check that it converged and that its file and parameters belong together, or leave it out."
            )
            found.append(ValidationWarning(reason, self.suspect_rows[0]))
        elif self.validation_error > _USELESS * self.mean_field_error > 1e-6:
            reason = (
                f"The model predicts next to nothing of {name}: its error is "
                f"{percent(self.validation_error)}, and the mean snapshot's is "
                f"{percent(self.mean_field_error)}. Add runs or saved times, and "
                "check that no parameter is missing and that each row has its own file."
            )
            found.append(ValidationWarning(reason))
        if self.two_runs:
            reason = (
                f"There are two runs only, so the error and the error bars of {name} hold for other times "
                "of those runs, and not between them. Add a run."
            )
            found.append(ValidationWarning(reason))
        elif self.time_parameter and isnan(self.time_error):
            reason = f"{self.time_parameter} takes two values only, so errors between them are unknown."
            found.append(ValidationWarning(reason))
        return found
