"""Mask-enhanced box refinement (Eq. 9, with its branches as the paper's prose has them)."""

import numpy as np
from numba import njit

AGREEMENT = 0.1  # metres: d_0


@njit(cache=True, nogil=True)
def refine_boxes(boxes: np.ndarray, points: np.ndarray, owners: np.ndarray) -> np.ndarray:
    """Replace each of `boxes` [K, 7] by the bounds of its points, where the two agree in size.

    `owners` [N] gives the box of each of `points` [N, 3], or -1.
    """
    cos, sin = np.cos(boxes[:, 6]), np.sin(boxes[:, 6])
    low, high = np.full((len(boxes), 3), np.inf), np.full((len(boxes), 3), -np.inf)
    for row in range(len(points)):
        k = owners[row]
        if k >= 0:
            x, y = points[row, 0] - boxes[k, 0], points[row, 1] - boxes[k, 1]
            local = (cos[k] * x + sin[k] * y, cos[k] * y - sin[k] * x, points[row, 2] - boxes[k, 2])
            for axis in range(3):
                low[k, axis], high[k, axis] = min(low[k, axis], local[axis]), max(high[k, axis], local[axis])
    refined = boxes.copy()
    for k in range(len(boxes)):
        size, (x, y, z) = high[k] - low[k], (high[k] + low[k]) / 2
        if size.min() > 0 and np.abs(size - boxes[k, 3:6]).max() <= AGREEMENT:
            for axis, shift in enumerate((cos[k] * x - sin[k] * y, sin[k] * x + cos[k] * y, z)):
                refined[k, axis] += shift
                refined[k, 3 + axis] = size[axis]
    return refined
