"""Passes over whole clouds. NumPy is several times slower at them, since a row of three is too short for its loops."""

import numpy as np
from numba import njit

_GOLDEN = 0.6180339887498949


def spread_rows(total: int, count: int) -> np.ndarray:
    """Up to `count` ascending rows of `total`, one from each equal stretch, in step with no image or scan line."""
    if total <= count:
        return np.arange(total)
    turns = np.arange(count) * _GOLDEN
    return ((np.arange(count) + turns - np.floor(turns)) * (total / count)).astype(np.int64)


def own_frame(points: np.ndarray, origin: np.ndarray, scale: float) -> np.ndarray:
    """An affine map [3, 4] to arbitrary axes that move with `points` [N, 3], scaled, with `origin` [3] at zero.

    A grid in that frame cuts the cloud alike wherever it is put. The axes are two fixed mixtures of the points.
    """
    probe = points[spread_rows(len(points), 64)] - origin
    mixtures = np.sin(np.outer(np.arange(len(probe)) ** 2, (1.0, 2.0)))
    axes, triangle = np.linalg.qr(probe.T @ mixtures, mode="complete")
    axes[:, :2] *= np.where(triangle.diagonal() < 0, -1, 1)
    axes[:, 2] *= np.sign(np.linalg.det(axes))
    return scale * np.column_stack([axes.T, -axes.T @ origin])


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
