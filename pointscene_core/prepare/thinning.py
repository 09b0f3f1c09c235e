"""Even density: one point for each voxel."""

import numpy as np
from numba import njit

from pointscene_core.geometry.points import move_point
from pointscene_core.prepare.offload import kernels_for

POINT_SPACING = 0.04  # metres: networks are given one point per voxel of this size
# Voxel faces sit this far, in voxels, below the multiples of the spacing. It is near a half, so that a floor at z = 0
# falls into one layer, and no round number, so that points on a mapper's grid never lie on a face.
GRID_PHASE = 0.4637
AXIS_MASK = (1 << 21) - 1
GOLDEN = np.uint64(0x9E3779B97F4A7C15)


def thin(points: np.ndarray, spacing: float) -> tuple[np.ndarray, np.ndarray]:
    """The centroid of the finite `points` [N, 3] in each voxel, and the voxel [N] int32 of each point.

    Centroids [M, 3] come in order of first appearance, as float32 if the points are and as float64 otherwise.
    """
    centroids, voxel_of_point = thin_moved(points, spacing, np.eye(3, 4), (-np.inf, np.inf), np.inf)
    return centroids.astype(np.float32) if points.dtype == np.float32 else centroids, voxel_of_point


def thin_moved(
    points: np.ndarray, spacing: float, matrix: np.ndarray, heights: tuple[float, float], reach: float
) -> tuple[np.ndarray, np.ndarray]:
    """As `thin`, in float64, for the points that the affine `matrix` [3, 4] brings between two `heights` and within
    `reach` of the origin along x and y. The voxel of any other point is -1."""
    wide, entries = np.require(points, np.float64, ["C", "W"]), tuple(matrix.ravel().tolist())
    limits = tuple(map(float, (*heights, reach)))
    if kernels := kernels_for(wide):
        return kernels.voxels(wide, matrix, 1.0 / spacing, GRID_PHASE, limits)
    voxel_of_point, count = _number_voxels(_keys(wide, entries, 1.0 / spacing, *limits))
    return _centroids(wide, entries, voxel_of_point, count), voxel_of_point


def voxel_means(values: np.ndarray, voxel_of_point: np.ndarray, count: int) -> np.ndarray:
    """The float64 mean [count, D] of `values` [N, D], such as colours, over the voxels that `thin` found."""
    return _means(np.require(values, np.float64, ["C", "W"]), voxel_of_point, count)


@njit(cache=True, nogil=True)
def _keys(
    points: np.ndarray, matrix: tuple[float, ...], per_metre: float, bottom: float, top: float, reach: float
) -> np.ndarray:
    """21 bits an axis, or -1 out of bounds: voxels share a key only if they are two million voxels apart."""
    keys = np.empty(len(points), np.int64)
    for row in range(len(points)):
        x, y, z = move_point(matrix, points[row, 0], points[row, 1], points[row, 2])
        key = np.int64(np.floor(x * per_metre + GRID_PHASE)) & AXIS_MASK
        key = key << 21 | np.int64(np.floor(y * per_metre + GRID_PHASE)) & AXIS_MASK
        key = key << 21 | np.int64(np.floor(z * per_metre + GRID_PHASE)) & AXIS_MASK
        keys[row] = key if (bottom <= z) & (z < top) & (abs(x) < reach) & (abs(y) < reach) else -1
    return keys


@njit(cache=True, nogil=True)
def _number_voxels(keys: np.ndarray) -> tuple[np.ndarray, int]:
    """Open addressing. The distinct `keys` gather at the front of that array."""
    bits = 4
    while 1 << bits < 2 * len(keys):
        bits += 1
    table = np.zeros(1 << bits, np.uint32)  # a voxel's number plus one
    voxel_of_point = np.empty(len(keys), np.int32)
    count = 0
    for row in range(len(keys)):
        key = keys[row]
        if key < 0:
            voxel_of_point[row] = -1
            continue
        slot = np.uint64(key) * GOLDEN >> np.uint64(64 - bits)
        while table[slot] != 0 and keys[table[slot] - np.uint32(1)] != key:
            slot = (slot + np.uint64(1)) & np.uint64(len(table) - 1)
        if table[slot] == 0:
            keys[count] = key
            count += 1
            table[slot] = count
        voxel_of_point[row] = table[slot] - 1
    return voxel_of_point, count


@njit(cache=True, nogil=True, error_model="numpy")
def _centroids(points: np.ndarray, matrix: tuple[float, ...], voxel_of_point: np.ndarray, count: int) -> np.ndarray:
    sums, members = np.zeros((count, 3)), np.zeros(count, np.int32)
    for row in range(len(points)):
        voxel = voxel_of_point[row]
        if voxel >= 0:
            x, y, z = move_point(matrix, points[row, 0], points[row, 1], points[row, 2])
            members[voxel] += 1
            sums[voxel, 0], sums[voxel, 1], sums[voxel, 2] = sums[voxel, 0] + x, sums[voxel, 1] + y, sums[voxel, 2] + z
    for voxel in range(count):
        share = 1.0 / members[voxel]
        for axis in range(3):
            sums[voxel, axis] *= share
    return sums


@njit(cache=True, nogil=True)
def _means(values: np.ndarray, voxel_of_point: np.ndarray, count: int) -> np.ndarray:
    sums = np.zeros((count, values.shape[1]))
    members = np.zeros(count, np.int32)
    for row in range(len(values)):
        voxel = voxel_of_point[row]
        if voxel >= 0:
            members[voxel] += 1
            for column in range(values.shape[1]):
                sums[voxel, column] += values[row, column]
    for voxel in range(count):
        share = 1.0 / members[voxel]
        for column in range(values.shape[1]):
            sums[voxel, column] *= share
    return sums
