"""Points spread over triangles."""

import numpy as np
from numba import njit


def sample_points(triangles: np.ndarray, density: float, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
    """Points [N, 3] float32 on `triangles` [T, 3, 3], `density` to the square metre, and the triangle [N] of each."""
    counts = (_areas(triangles) * density + rng.random(len(triangles), np.float32)).astype(np.int64)
    rows = np.repeat(np.arange(len(triangles)), counts)
    return _interpolate(triangles, rows, rng.random((len(rows), 2), np.float32)), rows


@njit(cache=True, nogil=True)
def _areas(triangles: np.ndarray) -> np.ndarray:
    areas = np.empty(len(triangles), np.float32)
    for t in range(len(triangles)):
        p, squared = triangles[t], 0.0
        for a, b in ((0, 1), (1, 2), (2, 0)):
            squared += ((p[1, a] - p[0, a]) * (p[2, b] - p[0, b]) - (p[1, b] - p[0, b]) * (p[2, a] - p[0, a])) ** 2
        areas[t] = np.sqrt(squared) / 2
    return areas


@njit(cache=True, nogil=True)
def _interpolate(triangles: np.ndarray, rows: np.ndarray, draws: np.ndarray) -> np.ndarray:
    points = np.empty((len(rows), 3), np.float32)
    for n in range(len(rows)):
        t, low, high = rows[n], min(draws[n, 0], draws[n, 1]), max(draws[n, 0], draws[n, 1])
        for a in range(3):
            points[n, a] = (
                low * triangles[t, 0, a] + (high - low) * triangles[t, 1, a] + (1 - high) * triangles[t, 2, a]
            )
    return points
