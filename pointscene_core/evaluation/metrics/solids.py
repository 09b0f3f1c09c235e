"""How closely two meshes, or a mesh and points, agree: DIMR's voxel IoU, Chamfer distance and point coverage."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numba import njit
from scipy.spatial import KDTree

from pointscene_core.geometry.boxes import turn_about_z
from pointscene_core.geometry.triangles import sample_points
from pointscene_core.models.shape.voxels import SIDE, voxelize
from pointscene_core.scene import Mesh

VOXEL = 0.047  # metres: the grid of mesh IoU, and the reach of point coverage
CHAMFER_SAMPLES = 4096


@dataclass(frozen=True, eq=False)
class Solid:
    """A `mesh` in [-0.5, 0.5]^3, stretched into a `box` [7]. Solids that are compared need different `seed`s."""

    mesh: Mesh
    box: np.ndarray
    seed: int = 0

    @cached_property
    def triangles(self) -> np.ndarray:
        """[F, 3, 3] float32 in metres, in the box's own frame."""
        return (self.mesh.vertices * self.box[3:6]).astype(np.float32)[self.mesh.faces]

    def sample(self, count: int) -> np.ndarray:
        """About `count` points, spread evenly over the surface, in the room's frame."""
        a, b, c = self.triangles.swapaxes(0, 1)
        area = float(np.linalg.norm(np.cross(b - a, c - a), axis=1).sum()) / 2
        return self.to_room(sample_points(self.triangles, count / max(area, 1e-9), np.random.default_rng(self.seed))[0])

    @cached_property
    def surface(self) -> KDTree:
        return KDTree(self.sample(CHAMFER_SAMPLES), leafsize=32, balanced_tree=False, compact_nodes=False)

    @cached_property
    def voxels(self) -> tuple[np.ndarray, float]:
        """Which cubes of a grid centred on the box hold any of the solid, and their side: `VOXEL` or a little more."""
        size = self.box[3:6].astype(np.float64)
        side = size.max() / max(int(size.max() / VOXEL), 2)
        filled = voxelize(self.mesh)
        for axis, count in enumerate(np.ceil(size / side - 1e-6).clip(1).astype(int)):
            starts = ((np.arange(count) - count / 2) * side / size[axis] + 0.5) * SIDE
            filled = np.logical_or.reduceat(filled, np.rint(starts).clip(0, SIDE - 1).astype(int), axis)
        return filled, side

    def to_room(self, points: np.ndarray) -> np.ndarray:
        return turn_about_z(points, self.box[6]) + self.box[:3]

    def to_own(self, points: np.ndarray) -> np.ndarray:
        return turn_about_z(points - self.box[:3], -self.box[6])

    def gaps(self, points: np.ndarray) -> np.ndarray:
        """How far each of `points` [N, 3] is outside the box, which the mesh can be no nearer than."""
        return np.linalg.norm(np.maximum(np.abs(self.to_own(points)) - self.box[3:6] / 2, 0), axis=1)


def voxel_iou(first: Solid, second: Solid) -> float:
    """ab / (a + b - ab), where a and b are the shares of each solid's voxel centres that lie in the other's voxels."""
    a, b = _share_inside(first, second), _share_inside(second, first)
    return a * b / (a + b - a * b) if a and b else 0.0


def chamfer(first: Solid, second: Solid, limit: float = np.inf, every: int = 1) -> float:
    """The mean of the two mean distances between surface samples, in metres.

    One past `limit` may come out infinite. Measuring from only `every` n-th sample adds noise, but no bias.
    """
    a, b = first.surface, second.surface
    if not (a.n and b.n) or first.gaps(b.data).mean() + second.gaps(a.data).mean() > 2 * limit:
        return np.inf
    return float(a.query(b.data[::every])[0].mean() + b.query(a.data[::every])[0].mean()) / 2


def coverage(solid: Solid, points: np.ndarray) -> float:
    """The share of `points` [N, 3] that lie within `VOXEL` of the surface."""
    near = solid.to_own(points[solid.gaps(points) < VOXEL])
    return _count_near(near, solid.triangles.astype(np.float64), VOXEL) / max(len(points), 1)


def _share_inside(solid: Solid, other: Solid) -> float:
    (filled, side), (other_filled, other_side) = solid.voxels, other.voxels
    centres = solid.to_room((np.argwhere(filled) + 0.5 - np.divide(filled.shape, 2)) * side)
    cells = np.floor(other.to_own(centres) / other_side + np.divide(other_filled.shape, 2)).astype(int)
    cells = cells[((cells >= 0) & (cells < other_filled.shape)).all(1)]
    return int(other_filled[tuple(cells.T)].sum()) / max(len(centres), 1)


@njit(cache=True, nogil=True)
def _count_near(points: np.ndarray, triangles: np.ndarray, reach: float) -> int:
    near = np.zeros(len(points), np.bool_)
    for t in triangles:
        x0, x1 = min(t[0, 0], t[1, 0], t[2, 0]) - reach, max(t[0, 0], t[1, 0], t[2, 0]) + reach
        y0, y1 = min(t[0, 1], t[1, 1], t[2, 1]) - reach, max(t[0, 1], t[1, 1], t[2, 1]) + reach
        z0, z1 = min(t[0, 2], t[1, 2], t[2, 2]) - reach, max(t[0, 2], t[1, 2], t[2, 2]) + reach
        for n in range(len(points)):
            if not near[n] and x0 < points[n, 0] < x1 and y0 < points[n, 1] < y1 and z0 < points[n, 2] < z1:
                near[n] = _squared_distance(points[n], t) < reach * reach
    return int(near.sum())


@njit(cache=True, nogil=True)
def _squared_distance(point: np.ndarray, triangle: np.ndarray) -> float:
    """To the nearest of the triangle's edges, or to its plane where the point is over its inside."""
    best = np.inf
    for corner in range(3):
        a, b, c = triangle[corner], triangle[(corner + 1) % 3], triangle[(corner + 2) % 3]
        uu = uv = vv = pu = pv = pp = 0.0
        for axis in range(3):
            u, v, p = b[axis] - a[axis], c[axis] - a[axis], point[axis] - a[axis]
            uu, uv, vv, pu, pv, pp = uu + u * u, uv + u * v, vv + v * v, pu + p * u, pv + p * v, pp + p * p
        along = min(max(pu / (uu + 1e-30), 0.0), 1.0)
        best = min(best, pp - 2 * along * pu + along * along * uu)
        area, s, t = uu * vv - uv * uv, vv * pu - uv * pv, uu * pv - uv * pu
        if area > 1e-10 * uu * vv and s >= 0 and t >= 0 and s + t <= area:
            return pp - (s * pu + t * pv) / area
    return best
