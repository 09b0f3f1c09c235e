"""Passes over whole clouds. NumPy is several times slower at them, since a row of three is too short for its loops."""

import numpy as np
from numba import njit


@njit(cache=True, nogil=True)
def move_point(matrix: tuple[float, ...], x: float, y: float, z: float) -> tuple[float, float, float]:
    """Apply an affine map, given as the 12 entries of its `matrix` [3, 4], row by row."""
    return (
        matrix[0] * x + matrix[1] * y + matrix[2] * z + matrix[3],
        matrix[4] * x + matrix[5] * y + matrix[6] * z + matrix[7],
        matrix[8] * x + matrix[9] * y + matrix[10] * z + matrix[11],
    )


def move_points(points: np.ndarray, matrix: np.ndarray) -> np.ndarray:
    """`points` [N, 3] under the affine `matrix` [3, 4], as float64."""
    moved = np.empty(points.shape)
    _move(np.require(points, np.float64, ["C", "W"]), tuple(matrix.ravel().tolist()), moved)
    return moved


@njit(cache=True, nogil=True)
def _move(points: np.ndarray, matrix: tuple[float, ...], out: np.ndarray) -> None:
    for row in range(len(points)):
        out[row, 0], out[row, 1], out[row, 2] = move_point(matrix, points[row, 0], points[row, 1], points[row, 2])
