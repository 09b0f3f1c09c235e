"""How two samples of the same surfaces differ, apart from noise. Points are [N, 3], z up, in metres."""

import numpy as np
from numba import njit

from pointscene_core.prepare.thinning import POINT_SPACING, thin

VOXEL = 0.05  # metres: a point with no other in its voxel or the 26 around it is not noise
_CLUMP, _CLUMP_POINTS = 0.3, 8  # metres, and the points in a cube of that side that are more than strays
_MOST_WORDS = 1 << 21  # of a grid of bits; a larger place is halved
_LAYERS = 62  # to a word, which also holds the layer under them and the one over them


def strangers(points: np.ndarray, others: np.ndarray) -> np.ndarray:
    """Which `points` have none of `others` near them: any within one `VOXEL` along each axis counts, none past two."""
    if not len(points) or not len(others):
        return np.ones(len(points), bool)
    points, others = (np.require(each, np.float64, ["C", "W"]) for each in (points, others))
    low, high = _voxel_range(points)
    shape = (high - low + 1) // (1, 1, _LAYERS) + (2, 2, 1)
    if shape.prod() <= _MOST_WORDS:
        return _unmarked(points, others, low - 1, *shape.tolist())
    axis = shape.argmax()
    middle, found = (low[axis] + high[axis] + 1) / 2 * VOXEL, np.empty(len(points), bool)
    first = points[:, axis] < middle
    found[first] = strangers(points[first], others[others[:, axis] < middle + 2 * VOXEL])
    found[~first] = strangers(points[~first], others[others[:, axis] > middle - 2 * VOXEL])
    return found


def novel(points: np.ndarray, others: np.ndarray) -> np.ndarray:
    """The `strangers` among `points` that come in clumps, as a thing's do."""
    found = points.compress(strangers(points, others), 0)
    clump = thin(found, _CLUMP)[1]
    return found[np.bincount(clump)[clump] >= _CLUMP_POINTS]


def carried(values: np.ndarray, before: np.ndarray, points: np.ndarray, missing: int) -> np.ndarray:
    """For each of `points`, the entry of `values` [M] for a point of `before` [M, 3] beside it, or `missing`."""
    found = np.full(len(points), missing, values.dtype)
    rows = np.flatnonzero(~strangers(points, before))
    for spacing in (POINT_SPACING, 1.4 * POINT_SPACING):  # the second grid catches what has crossed a face of the first
        voxels, voxel = thin(np.concatenate([before, points.take(rows, 0)]), spacing)
        source = np.full(len(voxels), -1, np.int32)
        source[voxel[: len(before)]] = np.arange(len(before))
        source = source.take(voxel[len(before) :])
        found[rows[source >= 0]] = values.take(source[source >= 0])
        if not len(rows := rows[source < 0]):
            break
    return found


@njit(cache=True, nogil=True, error_model="numpy")
def _voxel_range(points: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    x0, y0, z0 = x1, y1, z1 = points[0, 0], points[0, 1], points[0, 2]
    for row in range(len(points)):
        x, y, z = points[row, 0], points[row, 1], points[row, 2]
        x0, y0, z0, x1, y1, z1 = min(x0, x), min(y0, y), min(z0, z), max(x1, x), max(y1, y), max(z1, z)
    low, high = np.empty(3, np.int64), np.empty(3, np.int64)
    low[0], low[1], low[2] = _voxel(x0), _voxel(y0), _voxel(z0)
    high[0], high[1], high[2] = _voxel(x1), _voxel(y1), _voxel(z1)
    return low, high


@njit(cache=True, nogil=True, error_model="numpy")
def _voxel(coordinate: float) -> int:
    return int(np.floor(coordinate * (1 / VOXEL)))


@njit(cache=True, nogil=True, error_model="numpy")
def _unmarked(points: np.ndarray, others: np.ndarray, low: np.ndarray, wide: int, deep: int, high: int) -> np.ndarray:
    """Columns of bits from the voxel `low`, which is one short of the lowest of `points`."""
    marks, x, y, z = np.zeros((high, wide, deep), np.int64), low[0], low[1], low[2]
    for row in range(len(others)):
        i, j, k = _voxel(others[row, 0]) - x, _voxel(others[row, 1]) - y, _voxel(others[row, 2]) - z
        if 0 <= i < wide and 0 <= j < deep and k >= 0:
            word, bit = k // _LAYERS, k % _LAYERS
            if word < high:
                marks[word, i, j] |= 1 << bit
            if bit < 2 and 0 < word <= high:
                marks[word - 1, i, j] |= 1 << (bit + _LAYERS)
    found = np.empty(len(points), np.bool_)
    for row in range(len(points)):
        i, j, k = _voxel(points[row, 0]) - x, _voxel(points[row, 1]) - y, _voxel(points[row, 2]) - z - 1
        word, three = k // _LAYERS, 7 << (k % _LAYERS)
        near = marks[word, i, j]
        if not near & three:
            for across in range(i - 1, i + 2):
                near |= marks[word, across, j - 1] | marks[word, across, j] | marks[word, across, j + 1]
        found[row] = not near & three
    return found
