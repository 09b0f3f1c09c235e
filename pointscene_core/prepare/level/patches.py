"""A cloud summed up as a few thousand small pieces of surface, from which its level frame is estimated."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numba import njit

from pointscene_core.geometry.points import move_points
from pointscene_core.prepare.thinning import thin

SIZES = (0.3, 0.6, 1.0)  # metres; the larger ones serve coarse voxels and thick surfaces
SAMPLE = 20_000  # points that a room's patches are fitted to
_FEWEST = 4  # points in a patch
_FLATNESS = 0.3  # a flat patch is at most this thick for its width
_GOLDEN = 0.6180339887498949


@dataclass(frozen=True, eq=False)
class Patches:
    """`centres` [P, 3] and `areas` [P], in metres. `normals` [P, 3] have either sign, and are zero unless flat."""

    centres: np.ndarray
    normals: np.ndarray
    areas: np.ndarray

    def turned(self, axes: np.ndarray) -> "Patches":
        """The same patches in the frame whose x, y and z are the rows of `axes` [3, 3]."""
        return Patches(self.centres @ axes.T, self.normals @ axes.T, self.areas)

    @cached_property
    def flat(self) -> np.ndarray:
        return np.einsum("ij,ij->i", self.normals, self.normals) > 0

    @property
    def flat_area(self) -> float:
        return float(self.areas @ self.flat)


def spread_rows(total: int, count: int) -> np.ndarray:
    """Up to `count` ascending rows of `total`, one from each equal stretch, in step with no image or scan line."""
    if total <= count:
        return np.arange(total)
    turns = np.arange(count) * _GOLDEN
    return ((np.arange(count) + turns - np.floor(turns)) * (total / count)).astype(np.int64)


def find_patches(points: np.ndarray, origin: np.ndarray, scale: float) -> Patches:
    """The patches of `(points - origin) * scale`: voxels of a grid that moves with the cloud, wherever it is put."""
    axes = _own_axes(points[spread_rows(len(points), 64)] - origin)
    matrix = scale * np.column_stack([axes, -axes @ origin])
    fitted = []
    for size in SIZES:
        count = SAMPLE
        while True:
            sample = move_points(points.take(spread_rows(len(points), count), axis=0), matrix)
            centres, voxel_of_point = thin(sample, size)
            members = np.bincount(voxel_of_point)
            if count >= len(points) or np.mean(members >= _FEWEST) > 0.55:
                break
            count *= 4
        normals, areas = _fit_planes(sample, centres, voxel_of_point, members)
        kept = np.flatnonzero(areas > 0.02 * size**2)
        patches = Patches(centres.take(kept, axis=0), normals.take(kept, axis=0), areas[kept]).turned(axes.T)
        # A handful of a mapper's voxels lies in a plane of its grid, whatever the surface does.
        if count < len(points) or len(points) > 6 * len(centres) or size == SIZES[-1]:
            fitted.append(patches)
            if len(kept) > 0.4 * len(centres) and patches.flat_area > 0.35 * patches.areas.sum():
                break
    return max(fitted, key=lambda patches: patches.flat_area)


def _own_axes(probe: np.ndarray) -> np.ndarray:
    """Arbitrary axes, as rows, that turn with the points: two fixed mixtures of them, made orthonormal."""
    mixtures = np.sin(np.outer(np.arange(len(probe)) ** 2, (1.0, 2.0)))
    axes, triangle = np.linalg.qr(probe.T @ mixtures, mode="complete")
    axes[:, :2] *= np.where(triangle.diagonal() < 0, -1, 1)
    axes[:, 2] *= np.sign(np.linalg.det(axes))
    return axes.T


@njit(cache=True, nogil=True)
def _fit_planes(
    points: np.ndarray, centres: np.ndarray, voxel_of_point: np.ndarray, members: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Each voxel's normal, if it is flat, and the area of the rectangle that has the same covariance."""
    moments = np.zeros((len(centres), 3, 3))
    for row in range(len(points)):
        voxel = voxel_of_point[row]
        for i in range(3):
            for j in range(i, 3):
                moments[voxel, i, j] += (points[row, i] - centres[voxel, i]) * (points[row, j] - centres[voxel, j])
    normals, areas = np.zeros((len(centres), 3)), np.zeros(len(centres))
    for voxel in range(len(centres)):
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
