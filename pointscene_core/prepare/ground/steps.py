"""Telling a step from a slope: a slope goes on to one side of it at least."""

import numpy as np
from numba import njit


@njit(cache=True, nogil=True, error_model="numpy")
def step_between(behind: float, start: float, end: float, beyond: float, cells: int) -> float:
    """The metres of the rise from `start` to `end`, over that many `cells`, that the slope on neither side explains.

    `behind` and `beyond` are the heights one cell farther out. One may be NaN; with both, nothing is a step.
    """
    rise, first, second = end - start, cells * (start - behind), cells * (beyond - end)
    if np.isnan(first) and np.isnan(second):
        return 0.0
    first, second = second if np.isnan(first) else first, first if np.isnan(second) else second
    return max(rise - max(first, second, 0.0), min(first, second, 0.0) - rise, 0.0)
