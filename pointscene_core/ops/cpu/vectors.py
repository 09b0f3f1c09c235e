"""Work on short rows of floats in vector registers. LLVM does not vectorise loops of 16 or 32 steps by itself."""

from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

LANES = 16  # floats of a vector; LLVM splits it where registers are narrower
_VECTOR = ir.VectorType(ir.FloatType(), LANES)


def _address(context: Any, builder: Any, kind: Any, array: Any, place: Any) -> Any:
    data = context.make_array(kind)(context, builder, array).data
    return builder.bitcast(builder.gep(data, [place]), _VECTOR.as_pointer())


def _dot_code(typing_context: Any, a: Any, i: Any, b: Any, j: Any) -> Any:
    """The dot product of LANES floats from the flat indices i of a and j of b, which are C-contiguous."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        rows = (_address(context, builder, signature.args[n], *arguments[n : n + 2]) for n in (0, 2))
        products = builder.fmul(*(builder.load(row, align=4) for row in rows))
        kind = ir.FunctionType(ir.FloatType(), [ir.FloatType(), _VECTOR])
        add_up = cgutils.get_or_insert_function(builder.module, kind, f"llvm.vector.reduce.fadd.v{LANES}f32")
        return builder.call(add_up, [ir.FloatType()(0), products], fastmath=("reassoc",))

    return types.float32(a, types.int64, b, types.int64), generate


def _add_scaled_code(typing_context: Any, a: Any, i: Any, b: Any, j: Any, factor: Any) -> Any:
    """Add factor times LANES floats from the flat index j of b to those from i of a."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        target, source = (_address(context, builder, signature.args[n], *arguments[n : n + 2]) for n in (0, 2))
        scaled = builder.fmul(builder.load(source, align=4), splat(builder, arguments[4]))
        builder.store(builder.fadd(builder.load(target, align=4), scaled), target, align=4)

    return types.void(a, types.int64, b, types.int64, types.float32), generate


def splat(builder: Any, value: Any) -> Any:
    """A vector with `value` in every lane."""
    first = builder.insert_element(ir.VectorType(value.type, LANES)(None), value, ir.IntType(32)(0))
    return builder.shuffle_vector(first, first, ir.VectorType(ir.IntType(32), LANES)(None))


dot: Any = intrinsic(_dot_code)
add_scaled: Any = intrinsic(_add_scaled_code)
