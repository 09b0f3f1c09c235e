"""The sparse operators in plain PyTorch, with static shapes. ops/sparse.py states what they compute."""

import torch
from torch import Tensor, nn
from torch.nn.functional import pad

from pointscene_core.ops.pyramid import KernelMap, Level


def convolve(features: Tensor, weight: Tensor, kernel_map: KernelMap) -> Tensor:
    padded = pad(features, (0, 0, 1, 0))  # row 0 stands in for missing neighbours
    total = features.new_zeros(kernel_map.table.shape[1], weight.shape[2], dtype=torch.float32)
    for rows, matrix in zip(kernel_map.table + 1, weight.to(features.dtype), strict=True):
        total = total + padded.index_select(0, rows) @ matrix
    return total.to(features.dtype)


def batch_norm(features: Tensor, level: Level, norm: nn.BatchNorm1d, residual: Tensor | None, relu: bool) -> Tensor:
    assert norm.running_mean is not None and norm.running_var is not None and norm.momentum is not None
    valid = level.valid[:, None]
    values = torch.where(valid, features.float(), 0)
    if norm.training:
        count = level.count.clamp(min=1)
        mean = values.sum(0) / count
        variance = ((values - mean) * valid).square().sum(0) / count
        with torch.no_grad():
            # A batch without a spread, or one that overflowed, must not spoil the running statistics.
            usable = (count > 1) & variance.isfinite()
            for running, seen in (norm.running_mean, mean), (norm.running_var, variance * count / (count - 1)):
                running.copy_(torch.where(usable, running + norm.momentum * (seen - running), running))
    else:
        mean, variance = norm.running_mean, norm.running_var
    values = (values - mean) * (norm.weight * (variance + norm.eps).rsqrt()) + norm.bias
    if residual is not None:
        values = values + residual
    return torch.where(valid, values.relu() if relu else values, 0).to(features.dtype)


def infer(
    features: Tensor, weight: Tensor, kernel_map: KernelMap, norm: nn.BatchNorm1d, residual: Tensor | None, relu: bool
) -> Tensor:
    return batch_norm(convolve(features, weight, kernel_map), kernel_map.target, norm, residual, relu)


def pool(features: Tensor, children: Tensor) -> Tensor:
    padded = pad(features.float(), (0, 0, 1, 0))
    total = sum(padded.index_select(0, rows) for rows in children + 1)
    return (total / (children >= 0).sum(0).clamp(min=1)[:, None]).to(features.dtype)
