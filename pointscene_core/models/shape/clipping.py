"""Convex polytopes, cut out of [-0.5, 0.5]^3 one plane at a time.

As in Ray et al., "Meshless Voronoi on the GPU" (2018), a vertex is the triple of faces that meet at it, anticlockwise
seen from outside. `owner[a, b]` is the vertex whose triple has b straight after a, so the edge between faces a and b
runs from `owner[a, b]` to `owner[b, a]`. Faces 0 to 5 are the cube's.
"""

import numba
import numpy as np

_CUBE = np.array([[x, y, z] for x in (-0.5, 0.5) for y in (-0.5, 0.5) for z in (-0.5, 0.5)])
_CUBE_FACES = np.array([[0, 4, 2], [0, 2, 5], [0, 3, 4], [0, 5, 3], [1, 2, 4], [1, 5, 2], [1, 4, 3], [1, 3, 5]])
_ON_PLANE = 1e-9


@numba.njit(cache=True, nogil=True)
def clip_convexes(
    planes: np.ndarray, members: np.ndarray, starts: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Mesh the C convexes of one shape. Convex c is bounded by `planes[members[starts[c]:starts[c + 1]]]`.

    Returns vertices [V, 3], outward triangles [F, 3] that count from their convex's first vertex, and [C + 1, 2]
    offsets of each convex's vertices and triangles. An empty convex has none.
    """
    convexes = len(starts) - 1
    most = 6
    for c in range(convexes):
        most = max(most, 6 + starts[c + 1] - starts[c])
    vertices = np.empty((2 * (len(members) + 6 * convexes), 3))
    triangles = np.empty((2 * len(vertices), 3), np.int32)
    offsets = np.zeros((convexes + 1, 2), np.int64)

    room = 4 * most  # 2 * most vertices at a time, and as many while a cut is made
    position, height = np.empty((room, 3)), np.empty(room)
    triple, owner = np.empty((room, 3), np.uint32), np.empty((most, most), np.uint32)
    first, lost = np.empty(most, np.int64), np.empty(room, np.uint32)  # lost: the vertices that a cut removes
    for c in range(convexes):
        count = 8
        for v in range(8):
            for k in range(3):
                position[v, k], triple[v, k] = _CUBE[v, k], _CUBE_FACES[v, k]
                owner[_CUBE_FACES[v, k], _CUBE_FACES[v, (k + 1) % 3]] = v
        faces = 6
        for m in range(starts[c], starts[c + 1]):
            p = members[m]
            a, b, g, d = planes[p, 0], planes[p, 1], planes[p, 2], planes[p, 3]
            beyond = 0
            for v in range(count):
                height[v] = a * position[v, 0] + b * position[v, 1] + g * position[v, 2] + d - _ON_PLANE
                lost[beyond] = v
                beyond += height[v] > 0
            if beyond == 0:
                continue
            end = count
            for n in range(beyond):
                v = lost[n]
                for k in range(3):
                    left, right = triple[v, k], triple[v, (k + 1) % 3]
                    w = owner[right, left]
                    if w < count and height[w] <= 0 and end < room:
                        t = min((height[v] + _ON_PLANE) / (height[v] - height[w]), 1.0)
                        for axis in range(3):
                            position[end, axis] = position[v, axis] + t * (position[w, axis] - position[v, axis])
                        triple[end, 0], triple[end, 1], triple[end, 2] = left, right, faces
                        owner[left, right] = owner[right, faces] = owner[faces, left] = end
                        height[end] = 0.0
                        end += 1
            faces += 1
            for n in range(beyond - 1, -1, -1):
                v, end = lost[n], end - 1
                if v < end:
                    for k in range(3):
                        position[v, k], triple[v, k] = position[end, k], triple[end, k]
                        owner[triple[end, k], triple[end, (k + 1) % 3]] = v
            # A polytope has at most 2 * faces - 4 vertices; more means that rounding broke it.
            count = end if end <= 2 * faces - 4 else 0

        first[:faces] = -1
        base, made = offsets[c, 0], offsets[c, 1]
        limit = made + 2 * count
        for v in range(count):
            for k in range(3):
                vertices[base + v, k] = position[v, k]
                face = triple[v, k]
                if first[face] < 0:
                    first[face] = v
                following = owner[face, triple[v, (k + 2) % 3]]
                if first[face] != v and first[face] != following and following < count and made < limit:
                    triangles[made, 0], triangles[made, 1], triangles[made, 2] = first[face], v, following
                    made += 1
        offsets[c + 1, 0], offsets[c + 1, 1] = base + count, made
    return vertices, triangles, offsets
