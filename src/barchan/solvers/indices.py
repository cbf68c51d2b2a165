"""Machine integers for kernels, which type checkers read as `int`. Unsigned ones spare Numba a sign test."""

from collections.abc import Callable
from typing import Any, cast

import numpy as np

int64, uint32, uint64 = cast("tuple[Callable[[Any], int], ...]", (np.int64, np.uint32, np.uint64))
