"""Sparse convolution on the CPU, over only the neighbours that exist.

Output rows are taken a cache-sized block at a time. For each offset, the rows that have that neighbour go through a
matrix product six at a time, their sums held in vector registers and their inputs read where they lie: nothing is
gathered or scattered. Numba will not keep a tile in registers by itself, so that loop is written in LLVM's vectors.
"""

from functools import partial
from typing import Any

import numpy as np
import torch
from llvmlite import binding, ir
from numba import njit, types
from numba.core import cgutils
from numba.extending import intrinsic
from torch import Tensor, nn
from torch.nn.functional import embedding_bag, pad

from pointscene_core.ops.adjoint import Convolution
from pointscene_core.ops.cpu.dense import round_rows
from pointscene_core.ops.cpu.threads import in_parallel
from pointscene_core.ops.cpu.vectors import LANES, splat
from pointscene_core.ops.pyramid import KernelMap
from pointscene_core.ops.reference.convolution import batch_norm

__all__ = ["batch_norm", "convolve", "infer", "pool"]

BLOCK_ROWS = 256
TILE_ROWS = 6
TILE_VECTORS = 4 if binding.get_host_cpu_features().get("avx512f") else 1  # as many as stay in registers


def convolve(features: Tensor, weight: Tensor, kernel_map: KernelMap) -> Tensor:
    weight_gradient = partial(_weight_gradient, features.dtype)
    return Convolution.apply(features.float(), weight, kernel_map, _multiply, weight_gradient).to(features.dtype)


def infer(
    features: Tensor, weight: Tensor, kernel_map: KernelMap, norm: nn.BatchNorm1d, residual: Tensor | None, relu: bool
) -> Tensor:
    return _multiply(features, weight, kernel_map, _affine(norm), residual, relu).to(features.dtype)


class PackedKernel:
    """`infer` with fixed `weight` [offsets, in, out] in bfloat16, on a CPU that multiplies those in pairs.

    It takes two inputs a step, and adds up in float32. `in` must be even, and `out` a multiple of `LANES`.
    """

    def __init__(self, weight: Tensor) -> None:
        self._pairs = weight.bfloat16().unflatten(1, (-1, 2)).mT.contiguous().view(torch.int32)[..., 0]

    def __call__(
        self, features: Tensor, kernel_map: KernelMap, norm: nn.BatchNorm1d, residual: Tensor | None, relu: bool
    ) -> Tensor:
        pairs = features.bfloat16().contiguous().view(torch.int32)
        return _multiply(pairs, self._pairs, kernel_map, _affine(norm), residual, relu)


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
    if outputs % LANES:
        weight = pad(weight, (0, -outputs % LANES))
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
        pairs = np.zeros((2, round_rows(len(targets))), np.int64)
        pairs[:, : len(targets)] = sources[targets] + 1, targets + 1
        source_rows, target_rows = torch.from_numpy(pairs)
        matrices.append(features.index_select(0, source_rows).T @ gradient.index_select(0, target_rows))
    return torch.stack(matrices).float()


def _tile_code(
    typing_context: Any, sums: Any, features: Any, matrix: Any, pairs: Any, first: Any, column: Any, vectors: Any
) -> Any:
    """For (target, source) in TILE_ROWS pairs from first: sums[target] += features[source] @ matrix.

    It covers `vectors`, a literal, times LANES columns from column. The four arrays are C-contiguous matrices.
    """

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        sums, features, matrix, pairs = (
            context.make_array(kind)(context, builder, array)
            for kind, array in zip(signature.args[:4], arguments[:4], strict=True)
        )
        first, column = arguments[4:6]
        inputs, outputs = cgutils.unpack_tuple(builder, matrix.shape)
        number, vector = first.type, ir.VectorType(ir.FloatType(), LANES)
        paired = signature.args[2].dtype == types.int32
        operand = ir.VectorType(ir.IntType(32), LANES) if paired else vector

        def multiply_add(value: Any, weight: Any, total: Any) -> Any:
            name = "llvm.x86.avx512bf16.dpbf16ps.512" if paired else f"llvm.fmuladd.v{LANES}f32"
            given = [total, value, weight] if paired else [value, weight, total]
            kind = ir.FunctionType(vector, [each.type for each in given])
            return builder.call(cgutils.get_or_insert_function(builder.module, kind, name), given)

        def element(array: Any, row: Any, length: Any, place: Any) -> Any:
            return builder.gep(array.data, [builder.add(builder.mul(row, length), place)])

        def panel(array: Any, row: Any, kind: Any) -> list[Any]:
            places = (builder.add(column, number(LANES * v)) for v in range(vectors.literal_value))
            return [builder.bitcast(element(array, row, outputs, place), kind.as_pointer()) for place in places]

        homes, sources = [], []
        for row in range(TILE_ROWS):
            pair = builder.add(first, number(row))
            target, source = (builder.load(element(pairs, pair, number(2), number(side))) for side in range(2))
            homes.append(panel(sums, target, vector))
            sources.append(element(features, source, inputs, number(0)))
        tile = [[cgutils.alloca_once_value(builder, builder.load(home, align=4)) for home in row] for row in homes]
        with cgutils.for_range(builder, inputs) as loop:
            weights = [builder.load(address, align=4) for address in panel(matrix, loop.index, operand)]
            for source, registers in zip(sources, tile, strict=True):
                value = splat(builder, builder.load(builder.gep(source, [loop.index])))
                for weight, register in zip(weights, registers, strict=True):
                    builder.store(multiply_add(value, weight, builder.load(register)), register)
        for addresses, registers in zip(homes, tile, strict=True):
            for home, register in zip(addresses, registers, strict=True):
                builder.store(builder.load(register), home, align=4)

    return types.void(sums, features, matrix, pairs, types.int64, types.int64, vectors), generate


_add_tile: Any = intrinsic(prefer_literal=True)(_tile_code)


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
    width = weight.shape[2]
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
            for column in range(0, width, TILE_VECTORS * LANES):
                vectors = min(TILE_VECTORS, (width - column) // LANES)
                for first in range(0, count, TILE_ROWS):
                    if vectors == 4:
                        _add_tile(sums, features, matrix, pairs, first, column, 4)
                    elif vectors == 3:
                        _add_tile(sums, features, matrix, pairs, first, column, 3)
                    elif vectors == 2:
                        _add_tile(sums, features, matrix, pairs, first, column, 2)
                    else:
                        _add_tile(sums, features, matrix, pairs, first, column, 1)
        for row in range(height):
            place = np.uint64(top + row)
            for column in range(result.shape[1]):
                value = sums[row, column] * affine[0, column] + affine[1, column]
                if len(residual):
                    value += residual[place, column]
                result[place, column] = floor if value < floor else value
