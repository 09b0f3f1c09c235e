"""Leaving out the faces that lie inside a union of convexes."""

import math

import numba
import numpy as np

_HAIRLINE = 0.003  # in sides of the box: a face that is this near to being within a convex does not show


@numba.njit(cache=True, nogil=True, fastmath=True, error_model="numpy")
def outer_faces(
    points: np.ndarray, faces: np.ndarray, ends: np.ndarray, planes: np.ndarray, plane_ends: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """The vertices and faces that remain of `points` [V, 3] and `faces` [F, 3] in [-0.5, 0.5]^3.

    Convex c has the points up to `ends[c]`, and the `planes` [P, 4], with unit normals, up to `plane_ends[c]`. A face
    is hidden if its corners are within one other convex, and so is a place just before it. So no hole is ever opened,
    and of two faces in one plane, both stay.
    """
    xs, ys, zs = np.empty(len(points), np.float32), np.empty(len(points), np.float32), np.empty(len(points), np.float32)
    for v in range(len(points)):
        xs[v], ys[v], zs[v] = points[v, 0], points[v, 1], points[v, 2]
    beyond, hidden = np.empty(len(points), np.float32), np.zeros(len(faces), np.bool_)
    first = first_plane = 0
    for c in range(len(ends)):
        for v in range(len(points)):
            beyond[v] = first <= v < ends[c]
        for m in range(first_plane, plane_ends[c]):
            a, b, g, d = planes[m, 0], planes[m, 1], planes[m, 2], planes[m, 3]
            for v in range(len(points)):
                beyond[v] = max(beyond[v], a * xs[v] + b * ys[v] + g * zs[v] + d)
        for t in range(len(faces)):
            p, q, r = np.uint32(faces[t, 0]), np.uint32(faces[t, 1]), np.uint32(faces[t, 2])
            if max(beyond[p], beyond[q], beyond[r]) > _HAIRLINE or hidden[t]:
                continue
            ux, uy, uz = xs[q] - xs[p], ys[q] - ys[p], zs[q] - zs[p]
            vx, vy, vz = xs[r] - xs[p], ys[r] - ys[p], zs[r] - zs[p]
            nx, ny, nz = uy * vz - uz * vy, uz * vx - ux * vz, ux * vy - uy * vx
            step = _HAIRLINE / math.sqrt(nx * nx + ny * ny + nz * nz + 1e-30)
            x, y = xs[p] + (ux + vx) / 3 + step * nx, ys[p] + (uy + vy) / 3 + step * ny
            z = zs[p] + (uz + vz) / 3 + step * nz
            out = max(abs(x), abs(y), abs(z)) - 0.5
            for m in range(first_plane, plane_ends[c]):
                out = max(out, planes[m, 0] * x + planes[m, 1] * y + planes[m, 2] * z + planes[m, 3])
            hidden[t] = out < 0
        first, first_plane = ends[c], plane_ends[c]

    vertices, shown, numbers = np.empty_like(points), np.empty_like(faces), np.full(len(points), -1)
    count = made = 0
    for t in range(len(faces)):
        for k in range(0 if hidden[t] else 3):
            v = faces[t, k]
            if numbers[v] < 0:
                numbers[v], vertices[count, 0], vertices[count, 1], vertices[count, 2] = count, xs[v], ys[v], zs[v]
                count += 1
            shown[made, k] = numbers[v]
        made += not hidden[t]
    return vertices[:count], shown[:made]
