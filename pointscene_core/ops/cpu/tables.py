"""The pyramid's keys and neighbour tables. reference/tables.py states what they compute."""

import numpy as np
import torch
from numba import njit
from torch import Tensor

from pointscene_core.ops.cpu.threads import in_parallel
from pointscene_core.ops.reference.tables import point_keys


def sorted_keys(cells: Tensor, valid: Tensor) -> tuple[Tensor, Tensor]:
    keys = point_keys(cells, valid)
    order = torch.from_numpy(np.argsort(keys.numpy()))  # NumPy's sort is vectorised
    return keys[order], order


def neighbour_table(parent: Tensor, octant: Tensor, neighbours: Tensor, children: Tensor, kernel: int) -> Tensor:
    table = octant.new_empty(kernel**3, len(parent))
    arrays = [tensor.numpy() for tensor in (parent, octant, neighbours, children, table)]
    in_parallel(lambda start, stop: _fill(*arrays, kernel, start, stop), len(parent), least=2048)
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
