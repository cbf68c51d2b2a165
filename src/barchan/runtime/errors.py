"""The errors and warnings that barchan raises on purpose."""


class BarchanError(Exception):
    """An error whose message is meant for the user; the command line prints it without a traceback."""


class InputError(BarchanError, ValueError):
    """A file or argument cannot be used. The message names it and the remedy."""


class ConvergenceError(BarchanError, RuntimeError):
    """A solver could not reach its tolerance, so it gives no answer."""


class MissingExtraError(BarchanError, ImportError):
    """An optional dependency is not installed. The message gives the install command."""


class ExtrapolationWarning(UserWarning):
    """A query lies outside the range of the training parameters."""
