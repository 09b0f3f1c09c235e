"""Which things lie near each other in plan, without comparing all with all."""

import numpy as np
from numba import njit


def near_pairs(bounds: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The indices i < j of all rectangles in `bounds` [K, 4] (x0, y0, x1, y1) that overlap, by sweep and prune."""
    order = np.argsort(bounds[:, 0], kind="stable")
    ordered = np.ascontiguousarray(bounds[order], np.float64)
    pairs = np.empty((2, 16 * len(bounds)), np.int64)
    while (count := _sweep(ordered, order, pairs)) > pairs.shape[1]:
        pairs = np.empty((2, count), np.int64)
    return pairs[0, :count], pairs[1, :count]


def near_pairs_between(a: np.ndarray, b: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The indices into the rectangles `a` [K, 4] and `b` [L, 4] of all that overlap."""
    i, j = near_pairs(np.concatenate([a, b]))
    across = (i < len(a)) & (j >= len(a))
    return i[across], j[across] - len(a)


@njit(cache=True, nogil=True)
def _sweep(bounds: np.ndarray, names: np.ndarray, pairs: np.ndarray) -> int:
    count = 0
    for i in range(len(bounds)):
        for j in range(i + 1, len(bounds)):
            if bounds[j, 0] > bounds[i, 2]:
                break
            if bounds[j, 1] <= bounds[i, 3] and bounds[i, 1] <= bounds[j, 3]:
                if count < pairs.shape[1]:
                    pairs[0, count], pairs[1, count] = min(names[i], names[j]), max(names[i], names[j])
                count += 1
    return count
