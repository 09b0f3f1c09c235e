"""Pointwise layers, channels last."""

from collections.abc import Callable, Sequence
from itertools import pairwise
from typing import Any, cast

import torch
from torch import Tensor, nn
from torch.nn import functional as F
from torch.nn.utils.fusion import fuse_linear_bn_eval

from pointscene_core.ops.backend import infers_on_cpu, kernels
from pointscene_core.ops.points import norm_relu, norm_relu_max


class Linear(nn.Linear):
    """In mixed-precision training, sums the bias's gradient by a matrix product: PyTorch's sum is ten times slower.

    Once it has been `packed` for a CPU, that runs in its place.
    """

    packed: Callable[..., Tensor] | None = None

    def forward(self, features: Tensor) -> Tensor:
        if self.packed:
            return self.packed(features)
        if self.bias is None or not self.training:
            return super().forward(features)
        return _affine(features, self.weight, self.bias)

    def pack(self) -> None:
        """See `pack_for_cpu`."""
        self.packed = kernels("dense", self.weight.device).PackedLinear(self.weight, self.bias)


def _affine(features: Tensor, weight: Tensor, bias: Tensor) -> Tensor:
    if not torch.is_autocast_enabled(kind := features.device.type):
        return F.linear(features, weight, bias)
    return _Affine.apply(*(t.to(torch.get_autocast_dtype(kind)) for t in (features, weight, bias)))


class _Affine(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, features: Tensor, weight: Tensor, bias: Tensor) -> Tensor:
        ctx.save_for_backward(features, weight)
        result = features.new_empty(*features.shape[:-1], len(bias))  # no view, so that a ReLU may work in place
        torch.addmm(bias, features.flatten(0, -2), weight.T, out=result.flatten(0, -2))
        return result

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor | None, Tensor, Tensor]:
        (features, weight), rows = ctx.saved_tensors, gradient.flatten(0, -2)
        of_features = (rows @ weight).view(features.shape) if ctx.needs_input_grad[0] else None
        return of_features, rows.T @ features.flatten(0, -2), (rows.new_ones(8, len(rows)) @ rows)[0]


class Dense(nn.Module):
    """Linear, BatchNorm, ReLU."""

    def __init__(self, inputs: int, outputs: int, bias: bool = False) -> None:
        super().__init__()
        self.linear = Linear(inputs, outputs, bias)
        self.norm: nn.Module = nn.BatchNorm1d(outputs)

    def forward(self, features: Tensor) -> Tensor:
        if self.linear.packed:
            return self.linear.packed(features, relu=True)
        return self._frozen(features).relu_() if self._is_frozen() else self.activate(self.linear(features))

    def activate(self, features: Tensor) -> Tensor:
        """The part after the linear map."""
        return norm_relu(features.flatten(0, -2), self.norm).view(features.shape)

    def pooled(self, features: Tensor) -> Tensor:
        """The layer on [..., k, inputs], then the maximum over k."""
        if self._is_frozen():
            images = self._frozen(features).flatten(0, -3).unsqueeze(2).permute(0, 3, 1, 2)  # pooling beats `max`
            return F.max_pool2d(images, (features.shape[-2], 1)).view(*features.shape[:-2], -1).relu()
        return norm_relu_max(self.linear(features).flatten(0, -3), self.norm).unflatten(0, features.shape[:-2])

    def _is_frozen(self) -> bool:
        """Whether the layer learns with the norm's statistics left as they are."""
        return self.training and not self.norm.training

    def _frozen(self, features: Tensor) -> Tensor:
        """The linear map and the norm as one product, which spares two passes over the features each way."""
        linear, norm = self.linear, cast(Any, self.norm)
        scale = norm.weight * (norm.running_var + norm.eps).rsqrt()
        centre = norm.running_mean if linear.bias is None else norm.running_mean - linear.bias
        return _affine(features, linear.weight * scale[:, None], norm.bias - centre * scale)


def dense_stack(widths: Sequence[int], bias: bool = False) -> nn.Sequential:
    return nn.Sequential(*(Dense(inputs, outputs, bias) for inputs, outputs in pairwise(widths)))


def two_layers(inputs: int, hidden: int, outputs: int) -> nn.Sequential:
    return nn.Sequential(Linear(inputs, hidden), nn.ReLU(inplace=True), Linear(hidden, outputs))


def exact_product(a: Tensor, b: Tensor) -> Tensor:
    """`a @ b` in full precision, whatever autocast says: mask logits hold differences of squared coordinates."""
    if infers_on_cpu(a):
        return kernels("dense", a.device).product(a.float(), b.float())
    with torch.autocast(a.device.type, enabled=False):
        return a.float() @ b.float()


def fold_norms(network: nn.Module) -> None:
    """Fold every `Dense` layer's BatchNorm into its weights. The network can no longer be trained."""
    for layer in network.eval().modules():
        if isinstance(layer, Dense) and isinstance(layer.norm, nn.BatchNorm1d):
            layer.linear, layer.norm = fuse_linear_bn_eval(layer.linear, layer.norm), nn.Identity()


def pack_for_cpu(network: nn.Module) -> None:
    """Give a network whose norms are folded the kernels of a CPU that has bfloat16 instructions, if this is one."""
    if kernels("dense", torch.device("cpu")).HAS_BFLOAT16:
        for layer in reversed(list(network.modules())):  # inner ones first
            if callable(pack := getattr(layer, "pack", None)):
                pack()
