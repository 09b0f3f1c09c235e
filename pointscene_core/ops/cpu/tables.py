"""The pyramid's keys and neighbour tables. reference/tables.py states what they compute."""

import numpy as np
import torch
from numba import njit
from torch import Tensor

from pointscene_core.ops.cpu.threads import in_parallel
from pointscene_core.ops.morton import NO_KEY, ORIGIN, REACH, ROOM_SHIFT, SPREAD


def sorted_keys(cells: Tensor, valid: Tensor) -> tuple[Tensor, Tensor]:
    keys = np.empty(valid.shape, np.int64)
    _keys(cells.numpy(), valid.numpy(), keys)
    order = np.argsort(keys, axis=None)  # NumPy's sort is vectorised
    return torch.from_numpy(keys.take(order)), torch.from_numpy(order)


@njit(cache=True, nogil=True)
def _keys(cells: np.ndarray, valid: np.ndarray, keys: np.ndarray) -> None:
    for room in range(len(keys)):
        for point in range(keys.shape[1]):
            key, usable = room << ROOM_SHIFT, valid[room, point]
            for axis in range(3):
                usable &= abs(cells[room, point, axis]) <= REACH
                bits = int(cells[room, point, axis]) + ORIGIN if usable else 0
                for shift, mask in SPREAD:
                    bits = (bits | bits << shift) & mask
                key |= bits << axis
            keys[room, point] = key if usable else NO_KEY


def neighbour_table(parent: Tensor, octant: Tensor, neighbours: Tensor, children: Tensor, kernel: int) -> Tensor:
    table = octant.new_empty(kernel**3, len(parent))

    def work(start: int, stop: int) -> None:
        _fill(parent.numpy(), octant.numpy(), neighbours.numpy(), children.numpy(), table.numpy(), kernel, start, stop)

    in_parallel(work, len(parent), least=2048)
    return table


@njit(cache=True, nogil=True)
def _fill(
    parents: np.ndarray,
    octants: np.ndarray,
    neighbours: np.ndarray,
    children: np.ndarray,
    table: np.ndarray,
    kernel: int,
    start: int,
    stop: int,
) -> None:
    for offset in range(len(table)):
        dx, dy, dz = offset % kernel, offset // kernel % kernel, offset // (kernel * kernel)
        for row in range(np.uint64(start), np.uint64(stop)):
            parent, octant = parents[row], octants[row]
            x = (octant & 1) + dx - kernel // 2
            y = (octant >> 1 & 1) + dy - kernel // 2
            z = (octant >> 2) + dz - kernel // 2
            # Reading row 0 in place of a missing one, and masking afterwards, leaves no branch to mispredict.
            uncle = neighbours[np.uint64(13 + (x >> 1) + 3 * (y >> 1) + 9 * (z >> 1)), max(parent, 0)]
            cousin = children[(x & 1) + 2 * (y & 1) + 4 * (z & 1), max(uncle, 0)]
            table[offset, row] = cousin | (parent | uncle) >> 63
