"""How two samples of the same surfaces differ, apart from noise. Points are [N, 3], in metres.

Occupied voxels are kept as bits, in bricks of 8 x 8 x 8: a word for each layer, a byte for each row. A hash table
holds each brick's key and number. Brick 0 stays empty, and stands for all gaps.
"""

from functools import partial

import numpy as np
from numba import njit

from pointscene_core.ops.cpu.threads import POINTS_A_THREAD, in_parallel
from pointscene_core.prepare.thinning import AXIS_MASK, GOLDEN, POINT_SPACING, thin
from pointscene_core.tracking.window import Window

VOXEL = 0.05  # metres: a point with no other in its voxel or the 26 around it is not noise
_CLUMP, _CLUMP_POINTS = 0.3, 8  # metres, and the points in a cube of that side that are more than strays


def strangers(points: np.ndarray, others: np.ndarray, voxel: float = VOXEL) -> np.ndarray:
    """Which `points` have none of `others` near them: any within one `voxel` along each axis counts, none past two."""
    if not len(points) or not len(others):
        return np.ones(len(points), bool)
    points, others = (np.require(each, np.float64, ["C", "W"]) for each in (points, others))
    room, found = len(others) // 4 + 64, np.empty(len(points), bool)
    while True:
        table, bricks = np.zeros((1 << (2 * room).bit_length(), 2), np.int64), np.zeros((room + 1, 8), np.int64)
        if _mark(others, 1 / voxel, table, bricks):
            in_parallel(partial(_unmarked, points, 1 / voxel, table, bricks, found), len(points), POINTS_A_THREAD)
            return found
        room *= 4


def novel(points: np.ndarray, others: np.ndarray) -> np.ndarray:
    """The `strangers` among `points` that come in clumps, as a thing's do."""
    found = points.compress(strangers(points, others), 0)
    clump = thin(found, _CLUMP)[1]
    return found[np.bincount(clump)[clump] >= _CLUMP_POINTS]


def carried(values: np.ndarray, before: np.ndarray, points: np.ndarray, missing: int) -> np.ndarray:
    """For each of `points`, the entry of `values` [M] for a point of `before` [M, 3] beside it, or `missing`."""
    found = np.full(len(points), missing, values.dtype)
    if 0 < 2 * len(points) < len(before):  # a sliver of a tile
        near = np.flatnonzero(Window.around_points(points).grown(2 * VOXEL).holds(before))
        values, before = values.take(near), before.take(near, 0)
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


@njit(cache=True, nogil=True, inline="always")
def _voxel(points: np.ndarray, row: int, per_unit: float) -> tuple[int, int, int]:
    x, y, z = points[row, 0] * per_unit, points[row, 1] * per_unit, points[row, 2] * per_unit
    return int(np.floor(x)), int(np.floor(y)), int(np.floor(z))


@njit(cache=True, nogil=True, inline="always")
def _find(table: np.ndarray, i: int, j: int, k: int) -> tuple[np.uint64, int]:
    """The slot and the key of the brick that holds a voxel. A brick that is not there has a free slot."""
    key, last = (i >> 3 & AXIS_MASK) << 42 | (j >> 3 & AXIS_MASK) << 21 | k >> 3 & AXIS_MASK, len(table) - 1
    slot = (np.uint64(key) * GOLDEN >> np.uint64(32)) * np.uint64(len(table)) >> np.uint64(32)
    while table[slot, 0] != key and table[slot, 1]:
        slot = slot + np.uint64(1) & np.uint64(last)
    return slot, key


@njit(cache=True, nogil=True)
def _mark(points: np.ndarray, per_unit: float, table: np.ndarray, bricks: np.ndarray) -> bool:
    """Returns whether there were bricks enough."""
    used = 0
    for row in range(len(points)):
        i, j, k = _voxel(points, row, per_unit)
        slot, key = _find(table, i, j, k)
        if not table[slot, 1]:
            used += 1
            if used == len(bricks):
                return False
            table[slot, 0], table[slot, 1] = key, used
        bricks[table[slot, 1], k & 7] |= 1 << 8 * (j & 7) + (i & 7)
    return True


@njit(cache=True, nogil=True)
def _unmarked(
    points: np.ndarray, per_unit: float, table: np.ndarray, bricks: np.ndarray, found: np.ndarray, start: int, stop: int
) -> None:
    for row in range(start, stop):
        i, j, k = _voxel(points, row, per_unit)
        brick, layer = table[_find(table, i, j, k)[0], 1], k & 7
        three = 7 << (i & 7) >> 1 & 0xFF
        around = three * 0x010101 << 8 * (j & 7) - 8 if j & 7 else three * 0x0101
        near = around & (bricks[brick, max(layer - 1, 0)] | bricks[brick, layer] | bricks[brick, min(layer + 1, 7)])
        for step in range(0 if near else 27):  # the neighbours may lie in other bricks
            x, y, z = i + step % 3 - 1, j + step // 3 % 3 - 1, k + step // 9 - 1
            if (x ^ i | y ^ j | z ^ k) >> 3:
                near = bricks[table[_find(table, x, y, z)[0], 1], z & 7] >> 8 * (y & 7) + (x & 7) & 1
                if near:
                    break
        found[row] = not near
