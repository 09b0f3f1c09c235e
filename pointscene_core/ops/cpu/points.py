"""The point operators on the CPU. ops/points.py states what they compute.

A squared distance and an index share one int64, the float's bits above the index. Integer minima and maxima of those
keys vectorise, and settle ties by index.
"""

from typing import Any

import numpy as np
import torch
from numba import njit
from torch import Tensor

from pointscene_core.ops.cpu.threads import for_each_room
from pointscene_core.ops.morton import morton_keys
from pointscene_core.ops.reference.points import blend

__all__ = ["ball_query", "blend", "farthest_points", "group", "three_nearest"]

BUCKET = 128  # points that farthest-point sampling skips or visits together
GRID = 32  # cells a side of the ball query's grid, which wraps around
LOW_BITS = 0xFFFFFFFF


def farthest_points(xyz: Tensor, gaps: Tensor, count: int) -> Tensor:
    batch, size = gaps.shape
    finite = xyz.nan_to_num(0, 0, 0)
    cells = finite * (1000 / finite.abs().amax((1, 2), keepdim=True).clamp(min=1e-6))
    curve = np.argsort(morton_keys(cells.floor(), torch.zeros((), dtype=torch.long)).numpy())
    order = torch.from_numpy(np.pad(curve, ((0, 0), (0, -size % BUCKET)), mode="edge"))
    keys = (gaps.view(torch.int32).long().gather(1, order) << 32 | LOW_BITS - order).view(batch, -1, BUCKET)
    buckets = group(finite, order.view(batch, -1, BUCKET)).permute(0, 3, 1, 2).contiguous()
    picks = torch.zeros(batch, count, dtype=torch.long)
    for_each_room(_sample, finite, buckets, buckets.amin(3), buckets.amax(3), keys, keys.amax(2), picks)
    return picks


@njit(inline="always")
def _key(dx: float, dy: float, dz: float, low: int) -> Any:
    return np.int64(np.float32(dx * dx + dy * dy + dz * dz).view(np.int32)) << 32 | low


@njit(cache=True, nogil=True)
def _sample(
    xyz: np.ndarray,
    buckets: np.ndarray,
    lows: np.ndarray,
    highs: np.ndarray,
    keys: np.ndarray,
    widest: np.ndarray,
    picks: np.ndarray,
) -> None:
    """A pick only visits the buckets whose bounds are nearer to it than their widest gap."""
    nearest = np.empty(len(widest), np.int64)
    for done in range(1, len(picks)):
        x, y, z = xyz[picks[done - 1], 0], xyz[picks[done - 1], 1], xyz[picks[done - 1], 2]
        for b in range(len(widest)):
            dx = min(max(x, lows[0, b]), highs[0, b]) - x
            dy = min(max(y, lows[1, b]), highs[1, b]) - y
            dz = min(max(z, lows[2, b]), highs[2, b]) - z
            nearest[b] = _key(dx, dy, dz, 0)
        best = -(1 << 63)
        for b in range(len(widest)):
            if nearest[b] < widest[b]:
                top = -(1 << 63)
                for i in range(keys.shape[1]):
                    old = keys[b, i]
                    new = _key(buckets[0, b, i] - x, buckets[1, b, i] - y, buckets[2, b, i] - z, old & LOW_BITS)
                    keys[b, i] = min(old, new)
                    top = max(top, min(old, new))
                widest[b] = top
            best = max(best, widest[b])
        picks[done] = LOW_BITS - (best & LOW_BITS)


def ball_query(xyz: Tensor, centres: Tensor, radius: float, k: int) -> Tensor:
    batch, count = centres.shape[:2]
    side = 1.001 * abs(radius)  # so that rounding cannot put a match two cells away
    cells = [(points.double() / side).floor().long() & GRID - 1 for points in (xyz, centres)]
    index = torch.zeros(batch, count, k, dtype=torch.long)
    for_each_room(_query, xyz, centres, *cells, xyz.new_full((batch,), radius * radius), index)
    return index


@njit(inline="always")
def _cell(cells: np.ndarray, row: int, offset: int) -> int:
    x, y, z = cells[row, 0] + offset % 3 - 1, cells[row, 1] + offset // 3 % 3 - 1, cells[row, 2] + offset // 9 - 1
    return ((z & GRID - 1) * GRID + (y & GRID - 1)) * GRID + (x & GRID - 1)


@njit(cache=True, nogil=True)
def _query(
    xyz: np.ndarray, centres: np.ndarray, cells: np.ndarray, centre_cells: np.ndarray, limit: float, index: np.ndarray
) -> None:
    """Each centre is listed in the 27 cells around it. Points then report in index order, so nothing is sorted."""
    count, k = index.shape
    starts = np.zeros(GRID**3 + 1, np.int64)
    for centre in range(count):
        for offset in range(27):
            starts[_cell(centre_cells, centre, offset)] += 1
    for cell in range(GRID**3):
        starts[cell + 1] += starts[cell]
    listed = np.empty(27 * count, np.int64)
    for centre in range(count):
        for offset in range(27):
            cell = _cell(centre_cells, centre, offset)
            starts[cell] -= 1
            listed[starts[cell]] = centre

    found = np.zeros(count, np.int64)
    for point in range(len(xyz)):
        x, y, z, cell = xyz[point, 0], xyz[point, 1], xyz[point, 2], _cell(cells, point, 13)
        for place in range(starts[cell], starts[cell + 1]):
            centre = listed[place]
            if found[centre] < k:
                dx, dy, dz = centres[centre, 0] - x, centres[centre, 1] - y, centres[centre, 2] - z
                index[centre, found[centre]] = point  # kept only if it matches: this spares an unpredictable branch
                found[centre] += dx * dx + dy * dy + dz * dz < limit
    for centre in range(count):
        for slot in range(found[centre], k):
            index[centre, slot] = index[centre, 0] if found[centre] else 0


def three_nearest(known_xyz: Tensor, xyz: Tensor) -> tuple[Tensor, Tensor]:
    keys = torch.empty(xyz.shape, dtype=torch.long)
    for_each_room(_nearest, known_xyz.mT.contiguous(), xyz, keys)
    return (keys >> 32).int().view(torch.float32).sqrt(), keys & LOW_BITS


@njit(cache=True, nogil=True)
def _nearest(known: np.ndarray, xyz: np.ndarray, nearest: np.ndarray) -> None:
    keys = np.empty(known.shape[1], np.int64)
    nothing = 0x7FFFFFFF << 32
    for point in range(len(xyz)):
        x, y, z = xyz[point, 0], xyz[point, 1], xyz[point, 2]
        for i in range(len(keys)):
            keys[i] = _key(known[0, i] - x, known[1, i] - y, known[2, i] - z, i)
        for rank in range(3):
            best = nothing
            for i in range(len(keys)):
                best = min(best, keys[i])
            nearest[point, rank] = best
            keys[best & LOW_BITS] = nothing


def group(features: Tensor, index: Tensor) -> Tensor:
    batch, size, channels = features.shape
    rows = index + size * torch.arange(batch)[:, None, None]
    return features.reshape(-1, channels).index_select(0, rows.flatten()).view(*index.shape, channels)
