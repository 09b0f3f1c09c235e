"""Dense layers for inference on a CPU that has bfloat16 instructions, where they are four times as fast.

PyTorch's route to those compiles a kernel for each new number of rows, and every cloud brings new ones. Its float32
route does not use AVX-512 on AMD's processors.
"""

from functools import partial

import numpy as np
import torch
from numba import njit
from torch import Tensor

from pointscene_core.ops.cpu.threads import in_parallel
from pointscene_core.ops.cpu.tiles import (
    HAS_BFLOAT16,
    TILE_ROWS,
    add_products,
    paired,
    round_to_pairs,
    start_rows,
    widened,
)

__all__ = ["HAS_BFLOAT16", "PackedLinear", "product"]

NARROWEST_PAIRED = 32  # inputs and outputs: narrower layers read or give coordinates, and stay in float32
_BLOCK = 8 * TILE_ROWS
_WORTH_A_THREAD = 50_000_000  # multiplications


class PackedLinear:
    """The map of `weight` [outputs, inputs] and `bias` [outputs]. `matrix` and `bias` are as the kernels take them."""

    def __init__(self, weight: Tensor, bias: Tensor | None, exact: bool = False) -> None:
        self.outputs, self.inputs = weight.shape
        matrix = widened(weight.detach().T)
        self.is_paired = not (exact or min(weight.shape) < NARROWEST_PAIRED or self.inputs % 2)
        self.matrix = (paired(matrix) if self.is_paired else matrix).numpy()
        self.bias = np.zeros(matrix.shape[1], np.float32) if bias is None else widened(bias.detach()).numpy()

    def __call__(self, features: Tensor, relu: bool = False) -> Tensor:
        rows = features.reshape(-1, self.inputs).contiguous().numpy()
        sums = torch.empty(len(rows) + 1, len(self.bias))  # the last row takes what fills a tile
        work = partial(_map_rows, rows, self.matrix, self.bias, relu, sums.numpy())
        in_parallel(work, len(rows), _WORTH_A_THREAD // self.matrix.size + 1)
        return sums[:-1, : self.outputs].unflatten(0, features.shape[:-1])


def product(a: Tensor, b: Tensor) -> Tensor:
    """`a` [..., M, K] times `b` [..., K, N], in float32."""
    if not HAS_BFLOAT16 or b.shape[:-2].numel() > 1 or not a.numel() or not b.numel():
        return a @ b
    return PackedLinear(b.flatten(0, -2).T, None, exact=True)(a)


@njit(cache=True, nogil=True)
def _map_rows(
    features: np.ndarray, matrix: np.ndarray, bias: np.ndarray, relu: bool, sums: np.ndarray, start: int, stop: int
) -> None:
    rounded, pairs = np.empty((_BLOCK, len(matrix)), matrix.dtype), np.zeros((_BLOCK, 2), np.int64)
    for top in range(start, stop, _BLOCK):
        block = features[top : min(top + _BLOCK, stop)]
        for row in range(_BLOCK):
            pairs[row, 0], pairs[row, 1] = (top + row, row) if row < len(block) else (len(features), 0)
        start_rows(sums[top : top + len(block)], bias)
        operands = block.view(matrix.dtype)
        if len(matrix) < features.shape[1]:
            round_to_pairs(block, np.float32(-np.inf), rounded)
            operands = rounded
        add_products(sums, operands, matrix, pairs, len(block))
        if relu:
            done = sums[top : top + len(block)].reshape(-1)
            for k in range(len(done)):
                done[k] = np.float32(0) if done[k] < 0 else done[k]
