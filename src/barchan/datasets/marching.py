"""Marching a solution in time, once for all the snapshots of a run."""

from collections.abc import Callable
from dataclasses import dataclass, field

from barchan.runtime.arrays import Floats

# A time this near the end of a step, as a share of the step, is that end.
_SAME_TIME = 1e-9


@dataclass
class TimeMarcher:
    """A solver that goes on from its last whole step if it is asked for a later time of the same run.

    Only the last step to a time is shortened, and that one is not kept, so that a snapshot does not
    depend on which others were asked for.

    Attributes
    ----------
    start : callable
        The first state, from the run's parameters.
    step_length : callable
        The length of a whole step from a state.
    advance : callable
        The next state, from a state, a length of time and the run's parameters.
    observe : callable
        The field in a state.
    """

    start: Callable[..., Floats]
    step_length: Callable[[Floats], float]
    advance: Callable[..., Floats]
    observe: Callable[[Floats], Floats]
    _last: tuple[dict[str, float], float, Floats] | None = field(default=None, init=False)

    def __call__(self, time: float, **run: float) -> Floats:
        last = self._last
        now, state = last[1:] if last and last[0] == run and last[1] <= time else (0.0, self.start(**run))
        while (length := self.step_length(state)) * (1 - _SAME_TIME) <= time - now:
            now, state = now + length, self.advance(state, length, **run)
        self._last = run, now, state
        if time - now > _SAME_TIME * length:
            state = self.advance(state, time - now, **run)
        return self.observe(state)
