"""Autograd for the tuned sparse convolutions."""

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor

from pointscene_core.ops.pyramid import KernelMap


class Convolution(torch.autograd.Function):
    """The input's gradient is the same convolution along the reversed map, with each weight matrix transposed."""

    @staticmethod
    def forward(
        ctx: Any,
        features: Tensor,
        weight: Tensor,
        kernel_map: KernelMap,
        multiply: Callable[[Tensor, Tensor, KernelMap], Tensor],
        weight_gradient: Callable[[Tensor, Tensor, KernelMap], Tensor],
    ) -> Tensor:
        features, weight = features.contiguous(), weight.to(features.dtype).contiguous()
        ctx.save_for_backward(features, weight)
        ctx.kernel_map, ctx.multiply, ctx.weight_gradient = kernel_map, multiply, weight_gradient
        return multiply(features, weight, kernel_map)

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor | None, ...]:
        features, weight = ctx.saved_tensors
        gradient = gradient.contiguous()
        of_features = of_weight = None
        if ctx.needs_input_grad[0]:
            # A centred kernel's table is its own reverse, but for listing the offsets backwards.
            matrices = weight.flip(0) if ctx.kernel_map.centred else weight
            of_features = ctx.multiply(gradient, matrices.mT.contiguous(), ctx.kernel_map.reversed())
        if ctx.needs_input_grad[1]:
            of_weight = ctx.weight_gradient(features, gradient, ctx.kernel_map)
        return of_features, of_weight, None, None, None
