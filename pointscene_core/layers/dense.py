"""Pointwise layers, channels last."""

from collections.abc import Sequence
from itertools import pairwise

from torch import Tensor, nn
from torch.nn.utils.fusion import fuse_linear_bn_eval

from pointscene_core.ops.points import norm_relu


class Dense(nn.Module):
    """Linear, BatchNorm, ReLU."""

    def __init__(self, inputs: int, outputs: int, bias: bool = False) -> None:
        super().__init__()
        self.linear = nn.Linear(inputs, outputs, bias)
        self.norm: nn.Module = nn.BatchNorm1d(outputs)

    def forward(self, features: Tensor) -> Tensor:
        return self.activate(self.linear(features))

    def activate(self, features: Tensor) -> Tensor:
        """The part after the linear map."""
        return norm_relu(features.flatten(0, -2), self.norm).view(features.shape)


def dense_stack(widths: Sequence[int], bias: bool = False) -> nn.Sequential:
    return nn.Sequential(*(Dense(inputs, outputs, bias) for inputs, outputs in pairwise(widths)))


def two_layers(inputs: int, hidden: int, outputs: int) -> nn.Sequential:
    return nn.Sequential(nn.Linear(inputs, hidden), nn.ReLU(inplace=True), nn.Linear(hidden, outputs))


def fold_norms(network: nn.Module) -> None:
    """Fold every `Dense` layer's BatchNorm into its weights. The network can no longer be trained."""
    for layer in network.eval().modules():
        if isinstance(layer, Dense) and isinstance(layer.norm, nn.BatchNorm1d):
            layer.linear, layer.norm = fuse_linear_bn_eval(layer.linear, layer.norm), nn.Identity()
