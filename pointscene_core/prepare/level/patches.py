"""A cloud summed up as a few thousand small pieces of surface, from which its level frame is estimated."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numba import njit

from pointscene_core.geometry.points import move_points, own_frame, spread_rows
from pointscene_core.prepare.offload import kernels_for
from pointscene_core.prepare.thinning import thin

SIZES = (0.3, 0.6, 1.0)  # metres; the larger ones serve coarse voxels and thick surfaces
SAMPLE = 20_000  # points that a room's patches are fitted to
_FEWEST = 4  # points in a patch
_FLATNESS = 0.3  # a flat patch is at most this thick for its width


@dataclass(frozen=True, eq=False)
class Patches:
    """`centres` [P, 3] and `areas` [P], in metres. `normals` [P, 3] have either sign, and are zero unless flat.

    `counts` [P] are the numbers of points that they were fitted to.
    """

    centres: np.ndarray
    normals: np.ndarray
    areas: np.ndarray
    counts: np.ndarray

    def take(self, rows: np.ndarray) -> "Patches":
        return Patches(self.centres[rows], self.normals[rows], self.areas[rows], self.counts[rows])

    def turned(self, axes: np.ndarray) -> "Patches":
        """The same patches in the frame whose x, y and z are the rows of `axes` [3, 3]."""
        return Patches(self.centres @ axes.T, self.normals @ axes.T, self.areas, self.counts)

    @cached_property
    def flat(self) -> np.ndarray:
        return np.einsum("ij,ij->i", self.normals, self.normals) > 0

    @property
    def flat_area(self) -> float:
        return float(self.areas @ self.flat)


def find_patches(points: np.ndarray, origin: np.ndarray, scale: float) -> Patches:
    """The patches of `(points - origin) * scale`: voxels of a grid that moves with the cloud, wherever it is put."""
    matrix, fitted = own_frame(points, origin, scale), []
    for size in SIZES:
        count = SAMPLE
        while True:
            sample = move_points(points.take(spread_rows(len(points), count), axis=0), matrix)
            centres, voxel_of_point = thin(sample, size)
            members = np.bincount(voxel_of_point)
            if count >= len(points) or np.mean(members >= _FEWEST) > 0.55:
                break
            count *= 4
        sum_moments = kernels.moments if (kernels := kernels_for(sample)) else _moments
        normals, areas = _fit_planes(sum_moments(sample, centres, voxel_of_point), members)
        kept = np.flatnonzero(areas > 0.02 * size**2)
        patches = Patches(centres, normals, areas, members).take(kept).turned(matrix[:, :3].T / scale)
        # A handful of a mapper's voxels lies in a plane of its grid, whatever the surface does.
        if count < len(points) or len(points) > 6 * len(centres) or size == SIZES[-1]:
            fitted.append(patches)
            if len(kept) > 0.4 * len(centres) and patches.flat_area > 0.35 * patches.areas.sum():
                break
    return max(fitted, key=lambda patches: patches.flat_area)


@njit(cache=True, nogil=True)
def _moments(points: np.ndarray, centres: np.ndarray, voxel_of_point: np.ndarray) -> np.ndarray:
    moments = np.zeros((len(centres), 3, 3))
    for row in range(len(points)):
        voxel = voxel_of_point[row]
        for i in range(3):
            for j in range(i, 3):
                moments[voxel, i, j] += (points[row, i] - centres[voxel, i]) * (points[row, j] - centres[voxel, j])
    return moments


@njit(cache=True, nogil=True)
def _fit_planes(moments: np.ndarray, members: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each voxel's normal, if it is flat, and the area of the rectangle that has the same covariance."""
    normals, areas = np.zeros((len(moments), 3)), np.zeros(len(moments))
    for voxel in range(len(moments)):
        m = moments[voxel]
        xx, xy, xz, yy, yz, zz = m[0, 0], m[0, 1], m[0, 2], m[1, 1], m[1, 2], m[2, 2]
        # The adjugate has the same eigenvectors, and the normal is its dominant one.
        a, b, c = yy * zz - yz * yz, xz * yz - xy * zz, xy * yz - xz * yy
        d, e, f = xx * zz - xz * xz, xy * xz - xx * yz, xx * yy - xy * xy
        if members[voxel] < _FEWEST or a + d + f < 1e-12:
            continue
        x, y, z = (a, b, c) if a >= d and a >= f else (b, d, e) if d >= f else (c, e, f)
        for _ in range(3):
            x, y, z = a * x + b * y + c * z, b * x + d * y + e * z, c * x + e * y + f * z
        length = np.sqrt(x * x + y * y + z * z)
        x, y, z = x / length, y / length, z / length
        thickness = x * (xx * x + 2 * xy * y + 2 * xz * z) + y * (yy * y + 2 * yz * z) + z * zz * z
        spread = xx + yy + zz - thickness
        product = max(a + d + f - thickness * spread, 0.0)  # of the two larger eigenvalues
        areas[voxel] = 12 * np.sqrt(product) / (members[voxel] - 1)
        if thickness * spread < 2 * _FLATNESS**2 * product:
            normals[voxel, 0], normals[voxel, 1], normals[voxel, 2] = x, y, z
    return normals, areas
