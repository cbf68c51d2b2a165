"""The errors and warnings that barchan raises on purpose."""

from collections.abc import Iterator
from contextlib import contextmanager
from os import PathLike

DAMAGED = "It is truncated, damaged or not in the format that its name says"


class BarchanError(Exception):
    """An error whose message is meant for the user; the command line prints it without a traceback."""


class InputError(BarchanError, ValueError):
    """A file or argument cannot be used. The message gives the place, the cause and the remedy.

    A caller that knows the place better sets the fields and raises the error again.

    Attributes
    ----------
    reason : str
        The cause and the remedy, in full sentences.
    file : path or None
        The file at fault.
    row : int, tuple of int or None
        The row at fault, or the rows that conflict: as a spreadsheet numbers them in a file, and
        from 0 in an argument.
    column : str or None
        The table's column at fault.
    argument : str or None
        The name of the argument at fault. The message shows it if there is no file.

    Examples
    --------
    >>> print(InputError("The mass is negative.", argument="masses", row=3))
    masses, row 3: The mass is negative.
    """

    def __init__(
        self,
        reason: str,
        *,
        file: str | PathLike[str] | None = None,
        row: int | tuple[int, ...] | None = None,
        column: str | None = None,
        argument: str | None = None,
    ) -> None:
        super().__init__(reason)
        self.reason, self.file, self.row, self.column, self.argument = reason, file, row, column, argument

    def __str__(self) -> str:
        place = [str(source)] if (source := self.file or self.argument) else []
        if isinstance(self.row, tuple):
            place.append(f"rows {' and '.join(map(str, self.row))}")
        elif self.row is not None:
            place.append(f"row {self.row}")
        if self.column is not None:
            place.append(f"column {self.column!r}")
        return f"{', '.join(place)}: {self.reason}" if place else self.reason


@contextmanager
def in_file(file: str | PathLike[str]) -> Iterator[None]:
    """Attribute to `file` any `InputError` that names no file yet."""
    try:
        yield
    except InputError as error:
        error.file = error.file or file
        raise


@contextmanager
def reading_errors(file: str | PathLike[str]) -> Iterator[None]:
    """As `in_file`, and any library's failure to read the file becomes an `InputError`."""
    with in_file(file):
        try:
            yield
        except (BarchanError, MemoryError):
            raise
        except FileNotFoundError as error:
            raise InputError(f"It refers to a file that is missing ({error}). Restore that.") from error
        except PermissionError as error:
            raise InputError(f"It cannot be opened: {error.strerror}.") from error
        except Exception as error:  # Each library has exceptions of its own for a damaged file.
            raise InputError(f"{DAMAGED} ({error}). Export it again.") from error


class ConvergenceError(BarchanError, RuntimeError):
    """A solver could not reach its tolerance, so it gives no answer."""


class MissingExtraError(BarchanError, ImportError):
    """An optional dependency is not installed. The message gives the install command."""


class ExtrapolationWarning(UserWarning):
    """A query lies outside the range of the training parameters, or far from every training run."""


class ValidationWarning(UserWarning):
    """A model or a calibration should not be trusted, for a `reason` that may concern one training `row`."""

    def __init__(self, reason: str, row: int | None = None) -> None:
        super().__init__(reason, row)
        self.reason, self.row = reason, row

    def __str__(self) -> str:
        return self.reason if self.row is None else f"fields, row {self.row}: {self.reason}"
