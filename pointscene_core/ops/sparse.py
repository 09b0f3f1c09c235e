"""Sparse convolution, normalisation and pooling over a pyramid, with MinkowskiEngine's semantics.

Features are [rows, channels]. Every result is zero on padding rows, and what an input holds there is never used.
"""

import torch
from torch import Tensor, nn

from pointscene_core.ops.backend import compute_dtype, kernels
from pointscene_core.ops.pyramid import KernelMap, Level, Pyramid, build_pyramid
from pointscene_core.ops.reference.convolution import batch_norm as plain_batch_norm

__all__ = ["KernelMap", "Level", "Pyramid", "build_pyramid", "convolve", "convolve_norm", "pool"]


def convolve(features: Tensor, weight: Tensor, kernel_map: KernelMap) -> Tensor:
    """features [source rows, in] and weight [offsets, in, out] -> [target rows, out], differentiable in both."""
    _check(features, weight, kernel_map)
    chosen = kernels("convolution", features.device)
    return chosen.convolve(features.to(compute_dtype(features)), weight, kernel_map)


def convolve_norm(
    features: Tensor,
    weight: Tensor,
    kernel_map: KernelMap,
    norm: nn.BatchNorm1d,
    residual: Tensor | None = None,
    relu: bool = True,
) -> Tensor:
    """relu(norm(convolve(features)) + residual), the batch's statistics taken over valid rows only.

    At inference this is one kernel. It reads the norm's parameters as it runs, so there is no folded copy to go stale.
    """
    chosen = kernels("convolution", features.device)
    if norm.training or torch.is_grad_enabled():
        convolved = convolve(features, weight, kernel_map)
        normalise = chosen.batch_norm if norm.training else plain_batch_norm
        return normalise(convolved, kernel_map.target, norm, residual, relu)
    _check(features, weight, kernel_map)
    return chosen.infer(features.to(compute_dtype(features)), weight, kernel_map, norm, residual, relu)


@torch.no_grad()
def pool(features: Tensor, pyramid: Pyramid, level: int) -> Tensor:
    """Average features [rows of level, C] over each site's occupied children -> [rows of level + 1, C]."""
    return kernels("convolution", features.device).pool(features, pyramid.down(level).table)


def _check(features: Tensor, weight: Tensor, kernel_map: KernelMap) -> None:
    """The kernels trust these shapes, and would read out of bounds."""
    rows, offsets = len(kernel_map.source.valid), len(kernel_map.table)
    if features.shape != (rows, weight.shape[1]) or len(weight) != offsets:
        raise ValueError(f"{features.shape} and {weight.shape} do not fit a map of {rows} rows and {offsets} offsets")
