"""From a distance field to triangles."""

import numpy as np
from numba import njit

from pointscene_core.data.simulator.volume import Volume


def extract(volume: Volume) -> tuple[np.ndarray, np.ndarray]:
    """The zero level as triangles [T, 3, 3] float32 with their owners [T], by surface nets (Gibson, 1998)."""
    field, strides = volume.field.reshape(-1), np.array(volume.field.strides) // volume.field.itemsize
    inner = np.zeros(volume.field.shape, bool)
    inner[1:-1, 1:-1, 1:-1] = True
    solid, free, within = field < 0, field >= 0, inner.reshape(-1)
    edges = [np.flatnonzero((solid[:-s] & free[s:] | free[:-s] & solid[s:]) & within[:-s]) for s in strides]
    starts, axes = np.concatenate(edges), np.repeat(np.arange(3), [len(e) for e in edges])
    owners = volume.owner.take(np.where(solid[starts], starts, starts + strides[axes]))
    return _join_cells(field, strides, starts, axes, volume.origin, volume.voxel), np.repeat(owners, 2)


@njit(cache=True, nogil=True, error_model="numpy")
def _join_cells(
    field: np.ndarray, strides: np.ndarray, starts: np.ndarray, axes: np.ndarray, origin: np.ndarray, voxel: float
) -> np.ndarray:
    """A cell's vertex is the mean of the crossings on its edges; a crossed edge joins the four cells around it."""
    vertex_of_cell = np.zeros(len(field), np.int32)
    quads = np.empty((len(starts), 4), np.int32)
    sums = np.zeros((4 * len(starts) + 1, 4), np.float32)
    count = 0
    for e in range(len(starts)):
        start, axis = starts[e], axes[e]
        share = field[start] / (field[start] - field[start + strides[axis]])
        x, rest = divmod(start, strides[0])
        y, z = divmod(rest, strides[1])
        b, c = strides[(axis + 1) % 3], strides[(axis + 2) % 3]
        for corner, cell in enumerate((start, start - b, start - b - c, start - c)):
            if vertex_of_cell[cell] == 0:
                count += 1
                vertex_of_cell[cell] = count
            vertex = quads[e, corner] = vertex_of_cell[cell]
            sums[vertex, 0] += x
            sums[vertex, 1] += y
            sums[vertex, 2] += z
            sums[vertex, 3] += 1
            sums[vertex, axis] += share
    for vertex in range(1, count + 1):
        for a in range(3):
            sums[vertex, a] = origin[a] + voxel * sums[vertex, a] / sums[vertex, 3]
    triangles = np.empty((2 * len(starts), 3, 3), np.float32)
    for e in range(len(starts)):
        for half in range(2):
            for corner in range(3):
                for a in range(3):
                    triangles[2 * e + half, corner, a] = sums[quads[e, (2 * half + corner) % 4], a]
    return triangles
