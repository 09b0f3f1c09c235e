"""The matrix product under all of the CPU's kernels.

Rows go through it six at a time, their sums held in vector registers and their inputs read where they lie. Numba will
not keep a tile in registers by itself, so that loop is written in LLVM's vectors. Operands are float32 or, on a CPU
that multiplies those, pairs of bfloat16 held as int32. Sums are always float32.
"""

from typing import Any

import numpy as np
import torch
from llvmlite import ir
from numba import njit, types
from numba.core import cgutils
from numba.core.registry import cpu_target
from numba.extending import intrinsic
from torch import Tensor
from torch.nn.functional import pad

from pointscene_core.ops.cpu.vectors import LANES, splat

_FEATURES = cpu_target.target_context.codegen().magic_tuple()[2].split(",")  # not the host's, under NUMBA_CPU_NAME
HAS_BFLOAT16 = "+avx512bf16" in _FEATURES
TILE_ROWS = 6
TILE_VECTORS = 4 if "+avx512f" in _FEATURES else 1  # as many as stay in registers


def widened(values: Tensor) -> Tensor:
    """`values` [..., n] with zeros up to a multiple of `LANES`, contiguous."""
    return pad(values, (0, spare)) if (spare := -values.shape[-1] % LANES) else values.contiguous()


def paired(matrix: Tensor) -> Tensor:
    """`matrix` [..., inputs, outputs] as pairs [..., inputs / 2, outputs]."""
    return matrix.bfloat16().unflatten(-2, (-1, 2)).mT.contiguous().view(torch.int32)[..., 0]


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
def add_products(sums: np.ndarray, features: np.ndarray, matrix: np.ndarray, pairs: np.ndarray, count: int) -> None:
    """sums[target] += features[source] @ matrix, for `count` of the `pairs` and those that fill their last tile."""
    width = matrix.shape[1]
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


@njit(cache=True, nogil=True)
def round_to_pairs(values: np.ndarray, floor: np.float32, pairs: np.ndarray) -> None:
    """Write `values` [n, 2 x m], raised to `floor`, to the first rows of `pairs` [>= n, m]. Ties round away from 0."""
    source, target = values.reshape(-1), pairs.reshape(-1).view(np.uint16)
    for k in range(len(source)):
        value = np.float32(floor if source[k] < floor else source[k])
        target[k] = np.uint32(value.view(np.uint32) + np.uint32(0x8000)) >> np.uint32(16)


@njit(cache=True, nogil=True)
def start_rows(sums: np.ndarray, bias: np.ndarray) -> None:
    for row in range(len(sums)):
        for column in range(len(bias)):
            sums[row, column] = bias[column]


def scratch(rows: int, columns: int, dtype: torch.dtype = torch.float32) -> np.ndarray:
    """Zeros that start on a cache line, which NumPy's need not."""
    return torch.zeros(rows, columns, dtype=dtype).numpy()


def same_rows(count: int) -> np.ndarray:
    """The pairs that take each row to itself."""
    return np.arange(count).repeat(2).reshape(-1, 2)
