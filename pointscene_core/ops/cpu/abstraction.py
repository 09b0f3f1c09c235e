"""A set abstraction of three layers in one pass, on a CPU that has bfloat16 instructions.

One centre's neighbours are taken at a time, so their features never leave the cache, and the repeats that fill a
ball's spare slots are skipped. `SetAbstraction` is its plain twin.
"""

import numpy as np
import torch
from numba import njit
from torch import Tensor

from pointscene_core.ops.cpu.dense import PackedLinear
from pointscene_core.ops.cpu.threads import in_parallel
from pointscene_core.ops.cpu.tiles import TILE_ROWS, add_products, round_to_pairs, same_rows, scratch, start_rows
from pointscene_core.ops.cpu.vectors import LANES


class PackedAbstraction:
    """The first layer has `weight` [width, geometry + channels] and `bias`. Geometry is each neighbour's offset, in
    units of `radius`, and if there is a fourth entry its height."""

    def __init__(
        self, weight: Tensor, bias: Tensor, geometry: int, radius: float, second: PackedLinear, third: PackedLinear
    ) -> None:
        placing = torch.nn.functional.pad(weight[:, :geometry], (0, 4 - geometry)) / torch.tensor([radius] * 3 + [1])
        self._place, self._second, self._third = PackedLinear(placing, bias), second, third
        self._project = PackedLinear(weight[:, geometry:], None) if weight.shape[1] > geometry else None

    @staticmethod
    def suits(*layers: PackedLinear) -> bool:
        """Whether these can be the layers after the first."""
        return len(layers) == 2 and all(x.is_paired and x.inputs % LANES == x.outputs % LANES == 0 for x in layers)

    def __call__(self, xyz: Tensor, features: Tensor | None, centres: Tensor, index: Tensor) -> Tensor:
        """[B, M, width] from `xyz` [B, N, 3], `features` [B, N, C], `centres` [B, M, 3] and their balls [B, M, k]."""
        layers = self._place, self._second, self._third
        matrices, biases = (self._second.matrix, self._third.matrix), tuple(layer.bias for layer in layers)
        projected = self._project(features) if self._project and features is not None else xyz[:, :0]
        pooled, rows = torch.empty(*index.shape[:2], self._third.outputs), index.shape[2] + TILE_ROWS
        for room in zip(*(t.contiguous().numpy() for t in (xyz, projected, centres, index, pooled)), strict=True):

            def work(start: int, stop: int, room: tuple[np.ndarray, ...] = room) -> None:
                sums = tuple(scratch(rows, layer.outputs) for layer in layers)
                operands = tuple(scratch(rows, layer.outputs // 2, torch.int32) for layer in layers[:2])
                _pool(self._place.matrix, matrices, biases, sums, operands, same_rows(rows), start, stop, *room)

            in_parallel(work, index.shape[1], least=64)
        return pooled


@njit(cache=True, nogil=True)
def _pool(
    placing: np.ndarray, matrices: tuple[np.ndarray, ...], biases: tuple[np.ndarray, ...], sums: tuple[np.ndarray, ...],
    operands: tuple[np.ndarray, ...], pairs: np.ndarray, start: int, stop: int,
    xyz: np.ndarray, projected: np.ndarray, centres: np.ndarray, index: np.ndarray, pooled: np.ndarray,
) -> None:  # fmt: skip
    first, last, geometry = sums[0], sums[2], np.zeros((len(pairs), 4), np.float32)
    for centre in range(start, stop):
        ball, count, best = index[centre], 1, pooled[centre]
        while count < len(ball) and ball[count] != ball[0]:
            count += 1
        filled = count + -count % TILE_ROWS
        start_rows(first[:filled], biases[0])
        for slot in range(count):
            point = ball[slot]
            for axis in range(3):
                geometry[slot, axis] = xyz[point, axis] - centres[centre, axis]
            geometry[slot, 3] = xyz[point, 2]
            if len(projected):
                for column in range(first.shape[1]):
                    first[slot, column] += projected[point, column]
        add_products(first, geometry, placing, pairs, count)
        for layer in range(2):
            round_to_pairs(sums[layer][:count], np.float32(0), operands[layer])
            start_rows(sums[layer + 1][:filled], biases[layer + 1])
            add_products(sums[layer + 1], operands[layer], matrices[layer], pairs, count)
        best[:] = 0
        for slot in range(count):
            for column in range(len(best)):
                best[column] = last[slot, column] if last[slot, column] > best[column] else best[column]
