"""Dense products for inference on a CPU that has bfloat16 instructions, where they are four times as fast.

They go to oneDNN directly, which takes packed weights and adds the bias and the ReLU on the way. PyTorch's own route
to it does neither, and its float32 route does not use AVX-512 on AMD's processors.
"""

import torch
from llvmlite import binding
from torch import Tensor

HAS_BFLOAT16 = bool(binding.get_host_cpu_features().get("avx512bf16")) and torch.backends.mkldnn.is_available()
_USUAL_ROWS = 1024


def round_rows(rows: int) -> int:
    """The next of four sizes to each doubling."""
    step = max(64, 1 << max(rows.bit_length() - 3, 0))
    return -(-rows // step) * step


class PackedLinear:
    """The map of `weight` [outputs, inputs] and `bias` [outputs], which gives bfloat16."""

    def __init__(self, weight: Tensor, bias: Tensor | None) -> None:
        self._weight = torch.ops.mkldnn._reorder_linear_weight(weight.bfloat16(), _USUAL_ROWS)
        self._bias = bias if bias is None else bias.bfloat16()

    def __call__(self, features: Tensor, relu: bool = False) -> Tensor:
        activation = "relu" if relu else "none"
        return torch.ops.mkldnn._linear_pointwise(features.bfloat16(), self._weight, self._bias, activation, [], "")


def attend(queries: Tensor, keys: Tensor, values: Tensor, bias: Tensor | None) -> Tensor:
    """Scaled dot-product attention on [B, heads, n, width], in bfloat16. PyTorch's fused kernel gains nothing by it."""
    logits = (queries * queries.shape[-1] ** -0.5).bfloat16() @ keys.bfloat16().mT
    return (logits if bias is None else logits.add_(bias)).softmax(-1) @ values.bfloat16()


def product(a: Tensor, b: Tensor) -> Tensor:
    """`a` [..., M, K] times `b` [..., K, N], in float32."""
    if not HAS_BFLOAT16 or b.shape[:-2].numel() > 1 or not a.numel() or not b.numel():
        return a @ b
    return torch.ops.mkldnn._linear_pointwise(a.contiguous(), b.flatten(0, -2).T.contiguous(), None, "none", [], "")
