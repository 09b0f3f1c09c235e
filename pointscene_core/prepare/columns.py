"""A storey seen from above: for each small cell of the plan, the heights at which it holds points.

A wall is a line of tall columns, so walls are found by reading a few thousand integers and not the points. Cells come
in square blocks that exist only where there are points, so memory follows the scanned area.
"""

from typing import NamedTuple

import numpy as np
from numba import njit

from pointscene_core.prepare.offload import kernels_for

CELL = 0.05  # metres
LAYER = 0.1  # metres of height for each bit; layer 0 is centred on the floor
TOP_LAYER = 61  # also stands for everything above it
BLOCK = 16  # cells along a block's side
ABOVE_FLOOR = ~3  # the layers from 0.15 m up


class Columns(NamedTuple):
    """`blocks` [rows, columns] numbers the blocks from the corner (`x`, `y`); block 0 is empty and stands for all gaps.

    For each cell, `layers` has a bit for each occupied layer, `stats` [cells, 4] the mean x and y (from the corner),
    the number and the greatest height of its points above the floor, and `furnished` whether tall furniture covers it.
    The `points` [N, 3] float64 of block b are the rows `members[starts[b] : starts[b + 1]]`.
    """

    x: float
    y: float
    blocks: np.ndarray
    layers: np.ndarray
    stats: np.ndarray
    furnished: np.ndarray
    starts: np.ndarray
    members: np.ndarray
    points: np.ndarray


def build_columns(points: np.ndarray) -> Columns:
    """The columns of finite `points` [N, 3] in the level frame."""
    points, side = np.ascontiguousarray(points, np.float64), BLOCK * CELL
    low_x, low_y, high_x, high_y = _extent(points) if len(points) else (0.0, 0.0, 0.0, 0.0)
    # Offset so that neither round coordinates nor voxel centres fall on the edges of cells.
    x, y = (np.floor(low_x / side - 0.5) * side + CELL / 4, np.floor(low_y / side - 0.5) * side + CELL / 4)
    shape = int((high_y - y) / side) + 2, int((high_x - x) / side) + 2
    if kernels := kernels_for(points):
        found = kernels.columns(points, (x, y, 1 / CELL, 1 / LAYER), shape, BLOCK, TOP_LAYER, ABOVE_FLOOR)
        blocks, layers, stats, starts, members = found
        return Columns(x, y, blocks, layers, stats, np.zeros(len(layers), bool), starts, members, points)
    blocks = np.zeros(shape, np.int32)
    cell_of, sizes = np.empty(len(points), np.int64), np.zeros(min(len(points), blocks.size) + 1, np.int64)
    count = _number_cells(points, x, y, blocks, cell_of, sizes)
    cells = count * BLOCK * BLOCK
    starts = np.concatenate([[0], sizes[:count].cumsum()])
    layers, stats, furnished = np.zeros(cells, np.int64), np.zeros((cells, 4), np.float32), np.zeros(cells, bool)
    columns = Columns(x, y, blocks, layers, stats, furnished, starts, np.empty(len(points), np.int32), points)
    _fill(columns, points, cell_of, starts.copy())
    return columns


def mark_furniture(columns: Columns, boxes: np.ndarray) -> None:
    """Note the footprints of `boxes` [K, 7], whose tall faces are not to be taken for walls."""
    _mark(columns.blocks, columns.x, columns.y, boxes, columns.furnished)


@njit(cache=True, nogil=True, error_model="numpy")
def cell_at(blocks: np.ndarray, x: float, y: float) -> int:
    """The cell at a place measured from the corner, or an empty one.

    Kernels unpack `Columns` before their loops: Numba would count references to all its arrays at each use. They
    also find a row of cells in a loop of its own, which is then vectorised.
    """
    u, v = x * (1 / CELL), y * (1 / CELL)
    inside = (u >= 0) & (u < blocks.shape[1] * BLOCK) & (v >= 0) & (v < blocks.shape[0] * BLOCK)
    i, j = np.uint32(u if inside else 0.0), np.uint32(v if inside else 0.0)
    return inside * ((blocks[j // BLOCK, i // BLOCK] * BLOCK + j % BLOCK) * BLOCK + i % BLOCK)


@njit(cache=True, nogil=True, error_model="numpy")
def count_layers(bits: int) -> int:
    """The number of set bits."""
    bits -= (bits >> 1) & 0x5555555555555555
    bits = (bits & 0x3333333333333333) + ((bits >> 2) & 0x3333333333333333)
    return (((bits + (bits >> 4)) & 0x0F0F0F0F0F0F0F0F) * 0x0101010101010101) >> 56


@njit(cache=True, nogil=True, error_model="numpy")
def _extent(points: np.ndarray) -> tuple[float, float, float, float]:
    low_x = high_x = points[0, 0]
    low_y = high_y = points[0, 1]
    for k in range(len(points)):
        low_x, high_x = min(low_x, points[k, 0]), max(high_x, points[k, 0])
        low_y, high_y = min(low_y, points[k, 1]), max(high_y, points[k, 1])
    return low_x, low_y, high_x, high_y


@njit(cache=True, nogil=True, error_model="numpy")
def _number_cells(
    points: np.ndarray, x: float, y: float, blocks: np.ndarray, cell_of: np.ndarray, sizes: np.ndarray
) -> int:
    count = 1
    for k in range(len(points)):
        i, j = int((points[k, 0] - x) * (1 / CELL)), int((points[k, 1] - y) * (1 / CELL))
        block = blocks[j // BLOCK, i // BLOCK]
        if block == 0:
            block = blocks[j // BLOCK, i // BLOCK] = count
            count += 1
        sizes[block] += 1
        cell_of[k] = (block * BLOCK + j % BLOCK) * BLOCK + i % BLOCK
    return count


@njit(cache=True, nogil=True, error_model="numpy")
def _fill(columns: Columns, points: np.ndarray, cell_of: np.ndarray, cursor: np.ndarray) -> None:
    layers, stats, members = columns.layers, columns.stats, columns.members
    for k in range(len(points)):
        cell, height = cell_of[k], points[k, 2]
        block = cell // (BLOCK * BLOCK)
        members[cursor[block]] = k
        cursor[block] += 1
        bit = 1 << int(min(max(height * (1 / LAYER) + 0.5, 0.0), TOP_LAYER))
        layers[cell] |= bit
        if bit & ABOVE_FLOOR:
            stats[cell, 0] += points[k, 0] - columns.x
            stats[cell, 1] += points[k, 1] - columns.y
            stats[cell, 2] += 1
            stats[cell, 3] = max(stats[cell, 3], height)
    for cell in range(len(stats)):
        if stats[cell, 2] > 1:
            stats[cell, 0] /= stats[cell, 2]
            stats[cell, 1] /= stats[cell, 2]


@njit(cache=True, nogil=True, error_model="numpy")
def _mark(blocks: np.ndarray, x: float, y: float, boxes: np.ndarray, furnished: np.ndarray) -> None:
    step = CELL / 1.5  # misses no cell at any yaw
    for k in range(len(boxes)):
        cos, sin = step * np.cos(boxes[k, 6]), step * np.sin(boxes[k, 6])
        deep, wide = int((boxes[k, 3] / 2 + CELL) / step + 0.5), int((boxes[k, 4] / 2 + CELL) / step + 0.5)
        for i in range(-deep, deep + 1):
            for j in range(-wide, wide + 1):
                cell = cell_at(blocks, boxes[k, 0] - x + i * cos - j * sin, boxes[k, 1] - y + i * sin + j * cos)
                furnished[cell] = cell >= BLOCK * BLOCK
