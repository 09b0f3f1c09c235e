"""Sparse convolution on the CPU, over only the neighbours that exist.

Output rows are taken a cache-sized block at a time. For each offset, the rows that have that neighbour go through a
matrix product where they lie: nothing is gathered or scattered.
"""

from functools import cache, partial

import numpy as np
import torch
from numba import njit
from torch import Tensor, nn
from torch.nn.functional import embedding_bag, pad

from pointscene_core.ops.adjoint import Convolution
from pointscene_core.ops.cpu.threads import in_parallel
from pointscene_core.ops.cpu.tiles import TILE_ROWS, add_products, paired, widened
from pointscene_core.ops.pyramid import KernelMap
from pointscene_core.ops.reference.convolution import batch_norm

__all__ = ["batch_norm", "convolve", "infer", "pool"]

BLOCK_ROWS = 256


def convolve(features: Tensor, weight: Tensor, kernel_map: KernelMap) -> Tensor:
    weight_gradient = partial(_weight_gradient, features.dtype)
    return Convolution.apply(features.float(), weight, kernel_map, _multiply, weight_gradient).to(features.dtype)


def infer(
    features: Tensor, weight: Tensor, kernel_map: KernelMap, norm: nn.BatchNorm1d, residual: Tensor | None, relu: bool
) -> Tensor:
    return _multiply(features, weight, kernel_map, _affine(norm), residual, relu).to(features.dtype)


class PackedKernel:
    """`infer` with a fixed `weight` [offsets, in, out] in bfloat16 and a fixed norm. `in` must be even."""

    def __init__(self, weight: Tensor) -> None:
        self._pairs, self._affine = paired(weight), cache(_affine)

    def __call__(
        self, features: Tensor, kernel_map: KernelMap, norm: nn.BatchNorm1d, residual: Tensor | None, relu: bool
    ) -> Tensor:
        pairs = features.bfloat16().contiguous().view(torch.int32)
        return _multiply(pairs, self._pairs, kernel_map, self._affine(norm), residual, relu)


def _affine(norm: nn.BatchNorm1d) -> Tensor:
    assert norm.running_var is not None and norm.running_mean is not None
    scale = norm.weight * (norm.running_var + norm.eps).rsqrt()
    return torch.stack([scale, norm.bias - norm.running_mean * scale])


def pool(features: Tensor, children: Tensor) -> Tensor:
    sizes = (children >= 0).sum(0)  # a site's children are adjacent rows
    return embedding_bag(torch.arange(int(sizes.sum())), features, sizes.cumsum(0) - sizes, mode="mean")


def _multiply(
    features: Tensor,
    weight: Tensor,
    kernel_map: KernelMap,
    affine: Tensor | None = None,
    residual: Tensor | None = None,
    relu: bool = False,
) -> Tensor:
    """The convolution, times affine[0], plus affine[1] and the residual, in float32. Integers are pairs of bfloat16."""
    outputs, sites = weight.shape[2], int(kernel_map.target.count)
    weight = widened(weight)
    affine = torch.eye(2, 1).expand(2, outputs) if affine is None else affine
    residual = torch.empty(0, 0) if residual is None else residual
    operands = (t.float() if t.is_floating_point() else t for t in (features, weight, affine, residual))
    x, w, scales, extra = (t.detach().contiguous().numpy() for t in operands)
    table, floor = kernel_map.table.numpy(), np.float32(0 if relu else -np.inf)
    result = torch.empty(table.shape[1], outputs)
    result[sites:] = 0

    def work(start: int, stop: int) -> None:
        sums = torch.empty(BLOCK_ROWS + 1, weight.shape[2])  # PyTorch aligns it to cache lines
        _convolve(x, w, scales, extra, floor, table, sums.numpy(), result.numpy(), start, stop)

    in_parallel(work, sites, least=48)
    return result


def _weight_gradient(precision: torch.dtype, features: Tensor, gradient: Tensor, kernel_map: KernelMap) -> Tensor:
    """Each offset's pairs are padded with zeros to one of a few lengths, since oneDNN compiles a kernel for each."""
    features, gradient = (pad(t.to(precision), (0, 0, 1, 0)) for t in (features, gradient))
    matrices = []
    for sources in kernel_map.table.numpy():
        targets = np.flatnonzero(sources >= 0)
        pairs = np.zeros((2, _round_up(len(targets))), np.int64)
        pairs[:, : len(targets)] = sources[targets] + 1, targets + 1
        source_rows, target_rows = torch.from_numpy(pairs)
        matrices.append(features.index_select(0, source_rows).T @ gradient.index_select(0, target_rows))
    return torch.stack(matrices).float()


def _round_up(rows: int) -> int:
    """The next of four sizes to each doubling."""
    step = max(64, 1 << max(rows.bit_length() - 3, 0))
    return -(-rows // step) * step


@njit(cache=True, nogil=True)
def _convolve(
    features: np.ndarray,
    weight: np.ndarray,
    affine: np.ndarray,
    residual: np.ndarray,
    floor: np.float32,
    table: np.ndarray,
    sums: np.ndarray,
    result: np.ndarray,
    start: int,
    stop: int,
) -> None:
    pairs = np.zeros((BLOCK_ROWS + TILE_ROWS, 2), np.int64)
    for top in range(start, stop, BLOCK_ROWS):
        height = min(BLOCK_ROWS, stop - top)
        sums[:] = 0
        for offset in range(len(table)):
            count, sources, matrix = 0, table[offset, top:], weight[offset]
            for row in range(height):
                pairs[count, 0], pairs[count, 1] = row, sources[row]
                count += sources[row] >= 0
            for spare in range(count, count + TILE_ROWS):  # fill the last tile with work on a spare row
                pairs[spare, 0], pairs[spare, 1] = BLOCK_ROWS, 0
            add_products(sums, features, matrix, pairs, count)
        for row in range(height):
            place = np.uint64(top + row)
            for column in range(result.shape[1]):
                value = sums[row, column] * affine[0, column] + affine[1, column]
                if len(residual):
                    value += residual[place, column]
                result[place, column] = floor if value < floor else value
