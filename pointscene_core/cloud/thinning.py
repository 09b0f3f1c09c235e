"""Even density: one point for each voxel."""

import numpy as np
from numba import njit

# Voxel faces sit this far, in voxels, below the multiples of the spacing. It is near a half, so that a floor at z = 0
# falls into one layer, and no round number, so that points on a mapper's grid never lie on a face.
GRID_PHASE = 0.4637
_AXIS_MASK = (1 << 21) - 1
_GOLDEN = np.uint64(0x9E3779B97F4A7C15)


def thin(points: np.ndarray, spacing: float) -> tuple[np.ndarray, np.ndarray]:
    """The centroid of the finite `points` [N, 3] in each voxel, and the voxel [N] int32 of each point.

    Centroids [M, 3] come in order of first appearance, as float32 if the points are and as float64 otherwise.
    """
    wide = np.require(points, np.float64, ["C", "W"])
    voxel_of_point, count = _number_voxels(wide, 1.0 / spacing)
    centroids = _means(wide, voxel_of_point, count)
    return centroids.astype(np.float32) if points.dtype == np.float32 else centroids, voxel_of_point


def voxel_means(values: np.ndarray, voxel_of_point: np.ndarray, count: int) -> np.ndarray:
    """The float64 mean [count, D] of `values` [N, D], such as colours, over the voxels that `thin` found."""
    return _means(np.require(values, np.float64, ["C", "W"]), voxel_of_point, count)


@njit(cache=True, nogil=True)
def _number_voxels(points: np.ndarray, per_metre: float) -> tuple[np.ndarray, int]:
    """Open addressing on 21 bits an axis: voxels share a key only if they are two million voxels apart."""
    bits = 4
    while 1 << bits < 2 * len(points):
        bits += 1
    table = np.zeros(1 << bits, np.int32)  # a voxel's number plus one
    keys = np.empty(len(points), np.int64)
    voxel_of_point = np.empty(len(points), np.int32)
    count = 0
    for row in range(len(points)):
        key = np.int64(0)
        for axis in range(3):
            key = key << 21 | np.int64(np.floor(points[row, axis] * per_metre + GRID_PHASE)) & _AXIS_MASK
        slot = np.int64(np.uint64(key) * _GOLDEN >> np.uint64(64 - bits))
        while table[slot] != 0 and keys[table[slot] - 1] != key:
            slot = (slot + 1) & (len(table) - 1)
        if table[slot] == 0:
            keys[count] = key
            count += 1
            table[slot] = count
        voxel_of_point[row] = table[slot] - 1
    return voxel_of_point, count


@njit(cache=True, nogil=True)
def _means(values: np.ndarray, voxel_of_point: np.ndarray, count: int) -> np.ndarray:
    sums = np.zeros((count, values.shape[1]))
    members = np.zeros(count, np.int32)
    for row in range(len(values)):
        voxel = voxel_of_point[row]
        members[voxel] += 1
        for column in range(values.shape[1]):
            sums[voxel, column] += values[row, column]
    for voxel in range(count):
        share = 1.0 / members[voxel]
        for column in range(values.shape[1]):
            sums[voxel, column] *= share
    return sums
