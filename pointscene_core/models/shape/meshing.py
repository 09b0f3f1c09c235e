"""From a shape's planes to one light mesh."""

import math

import numba
import numpy as np

from pointscene_core.models.shape.clipping import clip_convexes
from pointscene_core.models.shape.hiding import outer_faces
from pointscene_core.scene import Convexes, Mesh

MAX_TRIANGLES = 2000
# In sides of the box:
_SLIVER = 0.005  # twice volume over area; a rod one training voxel thick has 0.008
_COVERED = 0.01  # a convex that sticks no further out of another adds nothing
_TOUCHING = 0.02  # bounding boxes this close belong to one part
_CRUMB = 0.25  # a part that is shorter than this in every direction is noise


def unit_box() -> Mesh:
    """[-0.5, 0.5]^3."""
    vertices, triangles, offsets = clip_convexes(np.empty((0, 4)), np.empty(0, np.int64), np.zeros(2, np.int64))
    corners = vertices[: offsets[1, 0]].astype(np.float32)
    return Mesh(corners, triangles[: offsets[1, 1]], (corners,))


class ConvexMesher:
    """Meshes shapes whose C convexes are bounded by the planes that `members`, [C, P] bool, picks."""

    def __init__(self, members: np.ndarray) -> None:
        self._members = np.ascontiguousarray(np.nonzero(members)[1])
        self._starts = np.concatenate([[0], members.sum(1).cumsum()])

    def __call__(self, planes: np.ndarray) -> Mesh:
        """The union of the convexes, stretched to fill [-0.5, 0.5]^3, or the box if nothing is left.

        `planes` [P, 4] float64 keep ax + by + cz + d <= 0. A face that lies within another convex is left out.
        """
        return self.batch(planes[None])[0]

    def batch(self, planes: np.ndarray) -> list[Mesh]:
        """The mesh of each of `planes` [K, P, 4]. All are clipped in one call."""
        shapes, convexes = np.arange(len(planes))[:, None], len(self._starts) - 1
        members = (self._members + planes.shape[1] * shapes).ravel()
        starts = np.append(0, self._starts[1:] + len(self._members) * shapes)
        vertices, triangles, all_offsets = clip_convexes(planes.reshape(-1, 4), members, starts)
        all_bounds, areas = _measure(vertices, triangles, all_offsets)
        areas = areas.reshape(-1, convexes)
        orders, solid = (-areas).argsort(1), np.count_nonzero(areas, 1)
        meshes = []
        for k, bounds in enumerate(all_bounds.reshape(-1, convexes, 2, 3)):
            offsets = all_offsets[k * convexes : (k + 1) * convexes + 1]
            keep = _select(planes[k], self._members, self._starts, vertices, offsets, bounds, orders[k, : solid[k]])
            points, faces = _join(vertices, triangles, offsets, bounds, keep)
            ends, sides, side_ends = _sides(planes[k], self._members, self._starts, offsets, bounds, keep)
            rows = list(map(slice, [0, *ends.tolist()], ends.tolist()))
            mesh = Mesh(*outer_faces(points, faces, ends, sides, side_ends), Convexes(points, rows))
            meshes.append(mesh if len(mesh.faces) else unit_box())
        return meshes


@numba.njit(cache=True, nogil=True)
def _measure(vertices: np.ndarray, triangles: np.ndarray, offsets: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each convex's bounding box [C, 2, 3] and area [C]; the area of an empty convex or a sliver is 0."""
    count = len(offsets) - 1
    bounds, areas = np.empty((count, 2, 3)), np.zeros(count)
    for c in range(count):
        base = offsets[c, 0]
        for k in range(3):
            low, high = 0.5, -0.5
            for v in range(base, offsets[c + 1, 0]):
                low, high = min(low, vertices[v, k]), max(high, vertices[v, k])
            bounds[c, 0, k], bounds[c, 1, k] = low, high
        area = volume = 0.0
        for t in range(offsets[c, 1], offsets[c + 1, 1]):
            p, q, r = base + triangles[t, 0], base + triangles[t, 1], base + triangles[t, 2]
            square = 0.0
            for k in range(3):
                i, j = (k + 1) % 3, (k + 2) % 3
                normal = (vertices[q, i] - vertices[p, i]) * (vertices[r, j] - vertices[p, j])
                normal -= (vertices[q, j] - vertices[p, j]) * (vertices[r, i] - vertices[p, i])
                square += normal * normal
                volume += normal * (vertices[p, k] - vertices[base, k]) / 6
            area += math.sqrt(square) / 2
        areas[c] = area if 2 * volume > _SLIVER * area else 0.0
    return bounds, areas


@numba.njit(cache=True, nogil=True)
def _select(
    planes: np.ndarray,
    members: np.ndarray,
    starts: np.ndarray,
    vertices: np.ndarray,
    offsets: np.ndarray,
    bounds: np.ndarray,
    order: np.ndarray,
) -> np.ndarray:
    """[C] bool: which convexes of `order`, largest first, are uncovered, within the budget and no crumbs."""
    count = len(bounds)
    keep, part = np.zeros(count, np.bool_), np.full(count, -1)
    budget = MAX_TRIANGLES
    for rank in range(len(order)):
        c = order[rank]
        part[c] = c
        cost = offsets[c + 1, 1] - offsets[c, 1]
        useful = cost <= budget
        for earlier in range(rank):
            other = order[earlier]
            covered = useful and keep[other]
            for k in range(3):
                covered &= max(bounds[other, 0, k] - bounds[c, 0, k], bounds[c, 1, k] - bounds[other, 1, k]) < _COVERED
            m = starts[other]
            while covered and m < starts[other + 1]:
                a, b, g, d = planes[members[m], 0], planes[members[m], 1], planes[members[m], 2], planes[members[m], 3]
                slack = _COVERED * math.sqrt(a * a + b * b + g * g)
                for v in range(offsets[c, 0], offsets[c + 1, 0]):
                    covered &= a * vertices[v, 0] + b * vertices[v, 1] + g * vertices[v, 2] + d <= slack
                m += 1
            useful &= not covered
        if not useful:
            continue
        keep[c] = True
        budget -= cost
        for earlier in range(rank):
            other = order[earlier]
            touching = keep[other] and part[other] != c
            for k in range(3):
                touching &= (
                    max(bounds[other, 0, k] - bounds[c, 1, k], bounds[c, 0, k] - bounds[other, 1, k]) < _TOUCHING
                )
            if touching:
                joined = part[other]
                for before in range(rank):
                    if part[order[before]] == joined:
                        part[order[before]] = c

    for root in range(count):
        if not keep[root] or part[root] != root:
            continue
        longest = 0.0
        for k in range(3):
            low, high = 0.5, -0.5
            for c in range(count):
                if part[c] == root:
                    low, high = min(low, bounds[c, 0, k]), max(high, bounds[c, 1, k])
            longest = max(longest, high - low)
        for c in range(count):
            keep[c] &= part[c] != root or longest >= _CRUMB
    return keep


@numba.njit(cache=True, nogil=True)
def _join(
    vertices: np.ndarray, triangles: np.ndarray, offsets: np.ndarray, bounds: np.ndarray, keep: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Vertices and faces of the kept convexes, stretched to fill the box."""
    points = np.empty((offsets[-1, 0] - offsets[0, 0], 3), np.float32)
    faces = np.empty((offsets[-1, 1] - offsets[0, 1], 3), np.int32)
    base = made = 0
    for k in range(3):
        low, high = _extent(bounds, keep, k)
        scale = 1 / (high - low)
        base = made = 0
        for c in range(len(keep)):
            if keep[c]:
                for t in range(offsets[c, 1], offsets[c + 1, 1]):
                    faces[made, k] = base + triangles[t, k]
                    made += 1
                for v in range(offsets[c, 0], offsets[c + 1, 0]):
                    points[base, k] = (vertices[v, k] - low) * scale - 0.5
                    base += 1
    return points[:base], faces[:made]


@numba.njit(cache=True, nogil=True)
def _extent(bounds: np.ndarray, keep: np.ndarray, axis: int) -> tuple[float, float]:
    low, high = 0.5, -0.5
    for c in range(len(keep)):
        if keep[c]:
            low, high = min(low, bounds[c, 0, axis]), max(high, bounds[c, 1, axis])
    return low, high


@numba.njit(cache=True, nogil=True, error_model="numpy")
def _sides(
    planes: np.ndarray,
    members: np.ndarray,
    starts: np.ndarray,
    offsets: np.ndarray,
    bounds: np.ndarray,
    keep: np.ndarray,
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """For what `_join` gives: where each convex's vertices end, its planes with unit normals, and where those end."""
    ends, side_ends = np.empty(len(keep), np.int64), np.empty(len(keep), np.int64)
    sides = np.empty((len(members), 4), np.float32)
    (x0, x1), (y0, y1), (z0, z1) = _extent(bounds, keep, 0), _extent(bounds, keep, 1), _extent(bounds, keep, 2)
    kept = end = count = 0
    for c in range(len(keep)):
        if not keep[c]:
            continue
        for m in range(starts[c], starts[c + 1]):
            a, b, g, d = planes[members[m], 0], planes[members[m], 1], planes[members[m], 2], planes[members[m], 3]
            d += (a * (x0 + x1) + b * (y0 + y1) + g * (z0 + z1)) / 2
            a, b, g = a * (x1 - x0), b * (y1 - y0), g * (z1 - z0)
            unit = 1 / math.sqrt(a * a + b * b + g * g + 1e-30)
            sides[count, 0], sides[count, 1], sides[count, 2], sides[count, 3] = a * unit, b * unit, g * unit, d * unit
            count += 1
        end += offsets[c + 1, 0] - offsets[c, 0]
        ends[kept], side_ends[kept] = end, count
        kept += 1
    return ends[:kept], sides[:count], side_ends[:kept]
